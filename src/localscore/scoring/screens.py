"""Cheap upper bounds on every pair's score, so that few pairs need an exact one.

Both similarities rank rows x by q·x − ‖x‖²/2, measured from an origin amid the gallery (cosine on
unit vectors). Each screen computes that in low precision and adds a bound on its own error.
"""

from collections.abc import Iterator

import numpy as np

from localscore._jit import summing_kernel
from localscore._machine import in_threads, require_memory, spans
from localscore._types import Array, Floats, Ints
from localscore.scoring import selection
from localscore.scoring.samples import Samples
from localscore.scoring.selection import TILE, Exact, Rules
from localscore.scoring.vnni import PANEL, PROBES

_TYPICAL_ERROR = 0.007
"""The usual share of a vector's norm that int8 rounding loses. It sets speed, not correctness."""


@summing_kernel
def _quantise(vectors: Floats, origin: Floats, factor: float, codes: Array, stats: Floats) -> None:
    """Round (vector − origin) × factor to int8. ``stats`` gets its step, norm and error's norm."""
    for row in range(len(vectors)):
        peak, square = 0, 0.0
        for channel in range(len(origin)):
            value = (vectors[row, channel] - origin[channel]) * factor
            # Positive floats order as their bits do, and an integer maximum vectorises.
            peak = max(peak, np.float64(abs(value)).view(np.int64))
            square += value * value
        step = np.float64(np.float32(np.int64(peak).view(np.float64) / 127.0 + 1e-30))
        inverse, error = 1.0 / step, 0.0
        for channel in range(len(origin)):
            value = (vectors[row, channel] - origin[channel]) * factor
            code = np.rint(value * inverse)
            codes[row, channel] = np.int32(code)
            error += (value - code * step) * (value - code * step)
        stats[0, row], stats[1, row], stats[2, row] = step, np.sqrt(square), np.sqrt(error)


def _factor(samples: Samples) -> float:
    """Makes the unit parts of one sample into one unit vector."""
    return float(samples.parts**-0.5)


def _encoded(prepared: Floats, gallery: Samples, group: int) -> tuple[Array, Floats]:
    """int8 codes (groups, words, group, 4) and their statistics (3, groups × group)."""
    padded, words = -(-len(prepared) // group) * group, -(-gallery.width // 4)
    codes, stats = np.zeros((padded, 4 * words), np.int8), np.zeros((3, padded))
    flat = prepared.reshape(len(prepared), -1)
    _quantise(flat, gallery.origin.ravel(), _factor(gallery), codes, stats)
    return codes, stats


def _interleaved(codes: Array, group: int) -> Array:
    words = codes.view(np.int32).reshape(-1, group, codes.shape[1] // 4).transpose(0, 2, 1)
    return np.ascontiguousarray(words)[..., None].view(np.int8)


def _exact(samples: Samples, prepared: Floats, norms: Floats) -> Exact:
    return Exact(
        samples.rows, samples.scales, samples.hashes, samples.order, samples.cosine, prepared,
        0.5 * norms**2,
    )  # fmt: skip


def _aligned(shape: tuple[int, ...]) -> Array:
    """Bytes that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    raw = np.empty(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].reshape(shape)


class Int8Screen:
    """One byte a value. By Cauchy–Schwarz, q·x errs by at most ‖q‖‖x − x̂‖ + ‖q − q̂‖‖x̂‖."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        shape = (-(-len(samples) // PANEL), -(-samples.width // 4), PANEL, 4)
        require_memory(np.prod(shape, dtype=float), "the search index", "cluster the gallery")
        self.codes = _aligned(shape)
        self.terms = np.empty((shape[0], 3, PANEL), np.float32)
        step = PANEL * max(1, (1 << 18) // (PANEL * samples.width))
        in_threads(self._encode, spans(len(samples), step))

    def _encode(self, span: slice) -> None:
        codes, (step, norm, error) = _encoded(self._samples[span].prepared(), self._samples, PANEL)
        panels = slice(span.start // PANEL, span.start // PANEL + len(codes) // PANEL)
        np.bitwise_xor(_interleaved(codes, PANEL).view(np.uint8), 128, out=self.codes[panels])
        # The terms in 1e-6 cover float32 rounding of the bound itself.
        slack = error + (_TYPICAL_ERROR + 2e-6) * (norm + error)
        terms = np.stack([step, -0.5 * (1 - 1e-6) * norm**2, slack])
        self.terms[panels] = terms.reshape(3, -1, PANEL).transpose(1, 0, 2)

    def encoded_probes(self, prepared: Floats) -> tuple[Array, Floats, Floats]:
        """Probes' codes and terms as ``panel_bounds`` takes them, and their norms."""
        codes, (step, norm, error) = _encoded(prepared, self._samples, PROBES)
        terms = np.empty((len(codes), 3), np.float32)
        terms[:, 0] = step
        terms[:, 1] = np.maximum(norm, error / _TYPICAL_ERROR)
        terms[:, 2] = -128 * codes.sum(axis=1, dtype=np.int32)
        return _interleaved(codes, PROBES), terms, norm

    def search(
        self, probes: Samples, rules: Rules, scores: Floats, found: Ints, allowance: Ints
    ) -> None:
        """Fill the lists of a block of probes, in this thread."""
        prepared = probes.prepared()
        codes, terms, norms = self.encoded_probes(prepared)
        exact = _exact(self._samples, prepared, norms)
        selection.search_codes(
            self.codes, self.terms, codes, terms, exact, rules, scores, found, allowance
        )


class FloatScreen:
    """float32 BLAS. Two more columns carry −‖x‖²/2 and a bound on the rounding error."""

    def __init__(self, samples: Samples, *, keep: bool = True) -> None:
        self._samples = samples
        if keep:
            size = 4 * len(samples) * (samples.width + 2)
            require_memory(size, "the search index", "cluster the gallery")
        self._kept = list(self._tiles()) if keep else None

    def _centred(self, prepared: Floats) -> tuple[Floats, Floats]:
        vectors = ((prepared - self._samples.origin) * _factor(self._samples)).reshape(
            len(prepared), -1
        )
        wide = np.empty((len(vectors), vectors.shape[1] + 2), np.float32)
        wide[:, :-2] = vectors
        return wide, np.sqrt(np.einsum("ij,ij->i", vectors, vectors))

    def _tiles(self) -> Iterator[tuple[int, Floats]]:
        rounding = (self._samples.width + 8) * 2.0**-23
        for span in spans(len(self._samples), TILE):
            wide, norms = self._centred(self._samples[span].prepared())
            wide[:, -2], wide[:, -1] = -0.5 * (1 - rounding) * norms**2, rounding * norms
            yield span.start, wide

    def search(self, probes: Samples, rules: Rules, scores: Floats, found: Ints) -> None:
        """Fill the lists of a block of probes. BLAS brings its own threads."""
        prepared = probes.prepared()
        wide, norms = self._centred(prepared)
        wide[:, -2], wide[:, -1] = 1.0, norms
        exact = _exact(self._samples, prepared, norms)
        allowance = np.full(len(probes), 1 << 62)
        buffer = np.empty(min(len(probes), 1024) * min(len(self._samples), TILE), np.float32)
        for first_row, tile in self._kept or self._tiles():
            for span in spans(len(probes), 1024):
                bounds = buffer[: (span.stop - span.start) * len(tile)].reshape(-1, len(tile))
                np.matmul(wide[span], tile.T, out=bounds)
                selection.rescore(
                    bounds, len(tile), span.start, first_row, exact, rules, scores, found, allowance
                )
