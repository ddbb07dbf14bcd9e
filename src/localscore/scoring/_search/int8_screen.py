"""The screen of one byte a value, for processors that multiply bytes. See ``screens``."""

from functools import partial

import numpy as np

from localscore._jit import filling_kernel, inner_kernel
from localscore._machine import in_threads, require_memory, spans
from localscore._types import Array, Floats, Ints
from localscore.scoring._search.int8_product import NARROW, PANEL, PROBES, RUN, SHIFT, panel_bounds
from localscore.scoring._search.rescoring import TILE, Exact, rescore
from localscore.scoring._search.selection import Rules, scratch
from localscore.scoring.samples import Samples

# The share of a norm that rounding loses. It sets speed, not correctness.
_TYPICAL_ERROR = 0.011 if NARROW else 0.007
_INT8_BLOCK = 48  # Probes whose bounds on one tile stay in the second-level cache.
# Rounding lengthens the 2 × RUN codes of a 16-bit sum by at most half a step each.
_LONGEST = 32767**0.5 - 0.5 * (2 * RUN) ** 0.5 - 0.01


@inner_kernel
def _finest_step(values: Floats) -> float:
    """The least step at which the codes fit in a byte, and no sum of their products overflows.

    For 16-bit sums, a pair of codes times 255 must fit, so their sizes add up to 128 at most. By
    Cauchy–Schwarz, a whole sum then fits if its codes, on each side, have a norm under √32767.
    """
    if not NARROW:
        peak = np.int64(0)
        for channel in range(len(values)):
            # Positive floats order as their bits do, and an integer maximum vectorises.
            peak = np.maximum(peak, np.float64(abs(values[channel])).view(np.int64))
        return float(np.int64(peak).view(np.float64)) / 127.0
    pair = square = 0.0
    for start in range(0, len(values), 4 * RUN):
        run, low, high = values[start : start + 4 * RUN], 0.0, 0.0
        for word in range(len(run) // 4):
            a, b, c, d = run[4 * word], run[4 * word + 1], run[4 * word + 2], run[4 * word + 3]
            pair = max(pair, max(abs(a) + abs(b), abs(c) + abs(d)))
            low, high = low + (a * a + b * b), high + (c * c + d * d)
        square = max(square, max(low, high))
    return float(max(pair / 127.0, np.sqrt(square) / _LONGEST))


def quantise(prepared: Floats, origin: Floats, multiple: int) -> tuple[Array, Floats]:
    """Round each sample, as one vector measured from ``origin``, to int8.

    Returns:
        The codes, padded with zeros to a ``multiple`` of rows and of 4 columns, and (3, rows):
        each one's step, norm, and rounding error's norm.
    """
    padded, width = -(-len(prepared) // multiple) * multiple, -(-origin.size // 4) * 4
    codes, stats = np.zeros((padded, width), np.int8), np.zeros((3, padded))
    factor = prepared.shape[1] ** -0.5  # Unit parts then make one unit vector.
    vectors = prepared.reshape(len(prepared), -1)
    _quantise(vectors, origin.ravel(), factor, np.zeros(width), codes, stats)
    return codes, stats


@inner_kernel
def _quantise(
    vectors: Floats, middle: Floats, factor: float, values: Floats, codes: Array, stats: Floats
) -> None:
    for row in range(len(vectors)):
        square = 0.0
        for channel in range(len(middle)):
            value = values[channel] = (vectors[row, channel] - middle[channel]) * factor
            square += value * value
        step = np.float64(np.float32(_finest_step(values) + 1e-30))
        inverse, error = 1.0 / step, 0.0
        for channel in range(len(middle)):
            value = values[channel]
            code = np.rint(value * inverse)
            codes[row, channel] = np.int32(code)
            error += (value - code * step) * (value - code * step)
        stats[0, row], stats[1, row], stats[2, row] = step, np.sqrt(square), np.sqrt(error)


def probe_terms(codes: Array, stats: Floats) -> tuple[Floats, Array]:
    """The terms and offsets that ``panel_bounds`` needs of each quantised probe."""
    terms = np.empty((len(codes), 2), np.float32)
    offsets = np.empty((len(codes), -(-codes.shape[1] // (4 * RUN))), np.int32)
    _fill_terms(codes, stats, terms, offsets)
    return terms, offsets


@filling_kernel
def _fill_terms(codes: Array, stats: Floats, terms: Floats, offsets: Array) -> None:
    for probe in range(len(codes)):
        for run in range(offsets.shape[1]):
            some, total, high = codes[probe, 4 * RUN * run : 4 * RUN * (run + 1)], 0, 0
            for channel in range(len(some)):
                total -= SHIFT * some[channel]
                high -= SHIFT * some[channel] * (channel >> 1 & 1)
            # The sums wrap around, so an offset needs only its low bits.
            offsets[probe, run] = (high << 16) | (total - high) & 0xFFFF if NARROW else total
        terms[probe, 0] = stats[0, probe]
        terms[probe, 1] = max(stats[1, probe], stats[2, probe] / _TYPICAL_ERROR)


@filling_kernel
def _search_codes(
    codes: Array, terms: Floats, own_codes: Array, own_terms: Floats, offsets: Array,
    probes: Floats, norms: Floats, exact: Exact, rules: Rules, scores: Floats, found: Ints,
    allowance: Ints, bounds: Floats, maxima: Floats, picked: Ints,
) -> None:  # fmt: skip
    """Bound every pair with the int8 product, a tile at a time, and rescore what could matter."""
    size, words, stride = len(exact.places), codes.shape[1], bounds.shape[1]
    for first_row in range(0, size, TILE):
        width = min(TILE, size - first_row)
        for first in range(0, len(scores), _INT8_BLOCK):
            block, waiting = min(_INT8_BLOCK, len(scores) - first), 0
            for probe in range(first, first + block):
                waiting += allowance[probe] >= 0
            for column in range(0, width if waiting else 0, PANEL):
                for probe in range(0, block, PROBES):
                    panel_bounds(
                        codes, terms, own_codes, own_terms, offsets, bounds,
                        (first_row + column) // PANEL, (first + probe) // PROBES, words,
                        probe * stride + column, stride,
                    )  # fmt: skip
            rescore(
                bounds, width, first, first_row, probes, norms, exact, rules, scores, found,
                allowance, maxima, picked,
            )  # fmt: skip


def _aligned(shape: tuple[int, ...]) -> Array:
    """Bytes that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    raw = np.empty(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].reshape(shape)


class Int8Screen:
    """One byte a value. By Cauchy–Schwarz, q·x errs by at most ‖q‖‖x − x̂‖ + ‖q − q̂‖‖x̂‖."""

    def __init__(self, samples: Samples) -> None:
        self._origin = samples.origin
        shape = (-(-len(samples) // PANEL), -(-samples.width // 4), PANEL, 4)
        require_memory(np.prod(shape, dtype=float), "the search index", "cluster the gallery")
        self.codes, self.terms = _aligned(shape), np.empty((shape[0], 3, PANEL), np.float32)
        step = PANEL * max(1, (1 << 19) // (PANEL * samples.width))
        in_threads(partial(self._encode, samples), spans(len(samples), step))

    def _encode(self, samples: Samples, span: slice) -> None:
        codes, (step, norm, error) = quantise(samples[span].prepared(), self._origin, PANEL)
        panels = slice(span.start // PANEL, (span.start + len(codes)) // PANEL)
        words = (
            (codes.view(np.uint8) ^ SHIFT).view(np.uint32).reshape(-1, PANEL, codes.shape[1] // 4)
        )
        self.codes[panels].view(np.uint32)[..., 0] = words.transpose(0, 2, 1)
        # The terms in 1e-6 cover float32 rounding of the bound itself.
        slack = error + (_TYPICAL_ERROR + 2e-6) * (norm + error)
        terms = np.stack([step, -0.5 * (1 - 1e-6) * norm**2, slack])
        self.terms[panels] = terms.reshape(3, -1, PANEL).transpose(1, 0, 2)

    def search(
        self, probes: Floats, exact: Exact, rules: Rules, scores: Floats, found: Ints,
        allowance: Ints,
    ) -> None:  # fmt: skip
        """Improve the lists of a block of prepared probes."""
        codes, stats = quantise(probes, self._origin, PROBES)
        # Rows a multiple of 4 kB apart would share cache sets.
        bounds = np.empty((min(_INT8_BLOCK, len(codes)), TILE + 16), np.float32)
        _search_codes(
            self.codes, self.terms, codes, *probe_terms(codes, stats), probes, stats[1], exact,
            rules, scores, found, allowance, bounds, *scratch(TILE),
        )  # fmt: skip


def product_is_right() -> bool:
    """Try the product on codes whose answer is known."""
    rows = np.arange(PANEL * 4).reshape(PANEL, 4) % 61 - 30
    own, out = rows[:PROBES].astype(np.int8), np.zeros((PROBES, PANEL), np.float32)
    codes, terms = (rows + SHIFT).astype(np.uint8), np.ones((3, PANEL), np.float32)
    offsets = -SHIFT * own.reshape(PROBES, 2 if NARROW else 1, -1).sum(axis=2)
    offsets = offsets.astype(np.int16 if NARROW else np.int32).view(np.int32)
    _one_panel(codes, terms, own, offsets, out)
    return np.array_equal(out, own @ rows.T + 2)


@filling_kernel
def _one_panel(codes: Array, ones: Floats, own: Array, offsets: Array, out: Floats) -> None:
    panel_bounds(codes, ones, own, ones, offsets, out, 0, 0, 1, 0, PANEL)
