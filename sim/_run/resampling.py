"""Trials of `Resampled`, which all deal from one pool, so its neighbours are found only once."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from localscore._jit import filling_kernel
from localscore._types import Bools, Floats, Ints
from localscore.scoring._search.index import Index
from localscore.scoring.comparison import Comparison, renumbered
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.samples import FEW_DIMENSIONS, Samples
from localscore.scoring.shortlist import with_spare
from localscore.sim._run.draws import Drawn, KnownNeighbours
from localscore.sim.models.resampled import Resampled

_LEAST_ENROLLED = 0.35  # Of the pool. With less, its lists would often run out.
_LARGEST_K = 32  # Longer lists take too long to fill.
_LIST_COST = 3  # Of one pair in the pool's search, where a pair in a draw's costs 1.
_MOST_ENTRIES = 1 << 23


def dealer(
    model: Resampled, k: int, trials: int, kept: dict[Any, Any]
) -> Callable[[Iterable[np.random.Generator]], Drawn] | None:
    """What draws one trial, or None if so many ``trials`` would not repay the pool's search.

    ``kept`` holds the pool's neighbours from one call to the next.
    """
    (rows, owners, counts), depth = model.pool, with_spare(k, 1 - _LEAST_ENROLLED)
    enrolled, asked = model.typical_sizes
    if (
        k > _LARGEST_K
        or enrolled < _LEAST_ENROLLED * len(rows)
        or model.embeddings[0].size <= FEW_DIMENSIONS  # A draw's own search skips most pairs.
        or _LIST_COST * len(rows) ** 2 > trials * enrolled * asked
        or depth * len(rows) > _MOST_ENTRIES
    ):
        return None
    samples = Samples.of(model.embeddings, model.similarity)[rows]
    if (key := (model.similarity, depth)) not in kept:
        kept[key] = Index(samples).search(samples, depth)
    scores, found = kept[key]

    def draw(streams: Iterable[np.random.Generator]) -> Drawn:
        chosen, asked = model.deal(*streams)
        enrolled, present = np.zeros(len(owners), bool), np.zeros(len(counts), bool)
        enrolled[chosen] = present[owners[chosen]] = True
        gallery = EnrolledEmbeddings(
            subjects=np.flatnonzero(present),
            owner=renumbered(owners[enrolled], present),
            samples=samples[enrolled],
        )
        sides = gallery, samples[asked], renumbered(owners[asked], present)
        knn = np.empty((len(asked), min(k, len(gallery))))
        _first_enrolled(scores, found, asked, enrolled, knn)
        if (short := np.flatnonzero(np.isnan(knn[:, -1]))).size:
            knn[short] = Comparison(*sides)[short].nearest(knn.shape[1])
        return Drawn(KnownNeighbours(*sides, knn=knn), None, len(gallery))

    return draw


@filling_kernel
def _first_enrolled(scores: Floats, found: Ints, asked: Ints, enrolled: Bools, out: Floats) -> None:
    """Copy each probe's best scores among the enrolled. Too few leave NaN at the end."""
    for probe in range(len(asked)):
        row, filled = asked[probe], 0
        for slot in range(scores.shape[1]):
            if filled == out.shape[1] or found[row, slot] < 0:
                break
            out[probe, filled] = scores[row, slot]  # Kept only if enrolled, with no branch.
            filled += enrolled[found[row, slot]]
        if filled < out.shape[1]:
            out[probe, -1] = np.nan
