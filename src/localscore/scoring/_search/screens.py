"""Cheap upper bounds on every pair's score, so that few pairs need an exact one.

Both similarities rank rows x by q·x − ‖x‖²/2, measured from an origin amid the gallery (cosine on
unit vectors). Each screen computes that in low precision and adds a bound on its own error.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from localscore._jit import kernel, summing_kernel
from localscore._machine import in_threads, require_memory, spans
from localscore._types import Array, Floats, Ints
from localscore.scoring._search.selection import TILE, Exact, Rules, rescore, scratch
from localscore.scoring._search.vnni import PANEL, PROBES, panel_bounds
from localscore.scoring.samples import Samples

UNLIMITED = 1 << 62
"""An allowance of exact scores that never runs out."""

_TYPICAL_ERROR = 0.007  # The share of a norm that int8 loses. It sets speed, not correctness.
_INT8_BLOCK = 48  # Probes whose bounds on one tile stay in the second-level cache.


@summing_kernel
def quantise(prepared: Floats, origin: Floats, multiple: int) -> tuple[Array, Floats]:
    """Round each sample, as one vector measured from ``origin``, to int8.

    Returns:
        The codes, padded with zeros to a ``multiple`` of rows and of 4 columns, and (3, rows):
        each one's step, norm, and rounding error's norm.
    """
    vectors, middle = prepared.reshape(len(prepared), -1), origin.reshape(-1)
    factor = 1.0 / np.sqrt(prepared.shape[1])  # Unit parts then make one unit vector.
    padded = -(-len(vectors) // multiple) * multiple
    codes, stats = np.zeros((padded, -(-len(middle) // 4) * 4), np.int8), np.zeros((3, padded))
    for row in range(len(vectors)):
        peak, square = np.int64(0), 0.0
        for channel in range(len(middle)):
            value = (vectors[row, channel] - middle[channel]) * factor
            # Positive floats order as their bits do, and an integer maximum vectorises.
            peak = np.maximum(peak, np.float64(abs(value)).view(np.int64))
            square += value * value
        step = np.float64(np.float32(np.int64(peak).view(np.float64) / 127.0 + 1e-30))
        inverse, error = 1.0 / step, 0.0
        for channel in range(len(middle)):
            value = (vectors[row, channel] - middle[channel]) * factor
            code = np.rint(value * inverse)
            codes[row, channel] = np.int32(code)
            error += (value - code * step) * (value - code * step)
        stats[0, row], stats[1, row], stats[2, row] = step, np.sqrt(square), np.sqrt(error)
    return codes, stats


@kernel
def probe_terms(codes: Array, stats: Floats) -> Floats:
    """What ``panel_bounds`` needs to know of each quantised probe."""
    terms = np.empty((len(codes), 3), np.float32)
    for probe in range(len(codes)):
        total = 0
        for channel in range(codes.shape[1]):
            total += codes[probe, channel]
        terms[probe, 0], terms[probe, 2] = stats[0, probe], -128 * total
        terms[probe, 1] = max(stats[1, probe], stats[2, probe] / _TYPICAL_ERROR)
    return terms


@kernel
def _search_codes(
    codes: Array, terms: Floats, origin: Floats, probes: Floats, exact: Exact, rules: Rules,
    scores: Floats, found: Ints, allowance: Ints,
) -> None:  # fmt: skip
    """Bound every pair with the int8 product, a tile at a time, and rescore what could matter."""
    own_codes, stats = quantise(probes, origin, PROBES)
    own_terms, size, words = probe_terms(own_codes, stats), len(exact.places), codes.shape[1]
    stride = TILE + 16  # Rows a multiple of 4 kB apart would share cache sets.
    bounds = np.empty((min(_INT8_BLOCK, len(own_codes)), stride), np.float32)
    maxima, picked = scratch(TILE, terms)
    for first_row in range(0, size, TILE):
        width = min(TILE, size - first_row)
        for first in range(0, len(scores), _INT8_BLOCK):
            block, waiting = min(_INT8_BLOCK, len(scores) - first), 0
            for probe in range(first, first + block):
                waiting += allowance[probe] >= 0
            for column in range(0, width if waiting else 0, PANEL):
                for probe in range(0, block, PROBES):
                    panel_bounds(
                        codes, terms, own_codes, own_terms, bounds, (first_row + column) // PANEL,
                        (first + probe) // PROBES, words, probe * stride + column, stride,
                    )  # fmt: skip
            rescore(
                bounds, width, first, first_row, probes, stats[1], exact, rules, scores, found,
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
        words = (codes.view(np.uint8) ^ 128).view(np.uint32).reshape(-1, PANEL, codes.shape[1] // 4)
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
        index = self.codes, self.terms, self._origin
        _search_codes(*index, probes, exact, rules, scores, found, allowance)


class FloatScreen:
    """float32 BLAS. Two more columns carry −‖x‖²/2 and a bound on the rounding error."""

    def __init__(self, samples: Samples, *, keep: bool = True) -> None:
        self._origin = samples.origin
        self._tiles: Callable[[], Iterable[tuple[int, Floats]]] = partial(self._encode, samples)
        if keep:
            size = 4 * len(samples) * (samples.width + 2)
            require_memory(size, "the search index", "cluster the gallery")
            self._tiles = list(self._tiles()).copy

    def _centred(self, prepared: Floats) -> tuple[Floats, Floats]:
        vectors = (prepared - self._origin).reshape(len(prepared), -1)
        vectors *= len(self._origin) ** -0.5
        wide = np.empty((len(vectors), vectors.shape[1] + 2), np.float32)
        wide[:, :-2] = vectors
        return wide, np.sqrt(np.einsum("ij,ij->i", vectors, vectors))

    def _encode(self, samples: Samples) -> Iterator[tuple[int, Floats]]:
        rounding = (samples.width + 8) * 2.0**-23
        for span in spans(len(samples), TILE):
            wide, norms = self._centred(samples[span].prepared())
            wide[:, -2], wide[:, -1] = -0.5 * (1 - rounding) * norms**2, rounding * norms
            yield span.start, wide

    def search(
        self, probes: Floats, exact: Exact, rules: Rules, scores: Floats, found: Ints,
        allowance: Ints,
    ) -> None:  # fmt: skip
        """Improve the lists of a block of prepared probes."""
        wide, norms = self._centred(probes)
        wide[:, -2], wide[:, -1] = 1.0, norms
        buffer = np.empty(len(probes) * min(len(exact.places), TILE), np.float32)
        room = scratch(TILE, buffer)
        for first_row, tile in self._tiles():
            bounds = buffer[: len(probes) * len(tile)].reshape(-1, len(tile))
            np.matmul(wide, tile.T, out=bounds)
            rescore(
                bounds, len(tile), 0, first_row, probes, norms, exact, rules, scores, found,
                allowance, *room,
            )  # fmt: skip
