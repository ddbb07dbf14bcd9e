"""Cheap upper bounds on every pair's score, so that few pairs need an exact one.

Both similarities rank rows x by q·x − ‖x‖²/2, measured from an origin amid the gallery (cosine on
unit vectors). Each screen computes that in low precision and adds a bound on its own error.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from localscore._machine import require_memory, spans
from localscore._types import Floats, Ints
from localscore.scoring._search import passes
from localscore.scoring._search.rescoring import TILE, Exact, rescore
from localscore.scoring._search.selection import Rules, scratch
from localscore.scoring.samples import Samples

UNLIMITED = 1 << 62
"""An allowance of exact scores that never runs out."""


@functools.cache
def int8_screen() -> Callable[[Samples], Any] | None:
    """The class ``Int8Screen``, if this processor has an int8 product and numba can emit it."""
    usable = []

    def trial() -> bool:
        from localscore.scoring._search import int8_product, int8_screen

        if int8_product.FEATURE:
            usable.append(int8_screen.Int8Screen)
        return not usable or int8_screen.product_is_right()

    return usable[0] if passes("the int8 search", trial) and usable else None


class FloatScreen:
    """float32 BLAS. Two more columns carry −‖x‖²/2 and a bound on the rounding error."""

    def __init__(self, samples: Samples, *, keep: bool = True) -> None:
        self._origin = samples.origin
        self._tiles: Callable[[], Iterable[tuple[int, Floats]]]
        self._tiles = functools.partial(self._encode, samples)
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
        room = scratch(TILE)
        for first_row, tile in self._tiles():
            bounds = buffer[: len(probes) * len(tile)].reshape(-1, len(tile))
            np.matmul(wide, tile.T, out=bounds)
            rescore(
                bounds, len(tile), 0, first_row, probes, norms, exact, rules, scores, found,
                allowance, *room,
            )  # fmt: skip
