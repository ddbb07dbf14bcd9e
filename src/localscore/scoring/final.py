"""Final scores under a pooling and a method: whole rows, or each probe's best few."""

from collections.abc import Iterator

import numpy as np

from localscore._types import Floats, Ints
from localscore.scoring import fitted, methods
from localscore.scoring.comparison import Comparison
from localscore.scoring.pooling import Pooling, prototypes
from localscore.scoring.selection import joined, leading


def _boosts(
    comparison: Comparison, pooling: Pooling, method: str, k: int, leaders: Floats, nearest: Floats
) -> Floats:
    if method == "fitted":
        return fitted.fit_of(comparison.gallery, pooling, k).boost(leaders, nearest[:, -1])
    return methods.boost(method, leaders[:, 0], nearest, k)


def _nearest(comparison: Comparison, method: str, k: int) -> Floats:
    return comparison.nearest(0 if method in (*methods.WITHOUT_K, "one-to-one") else k)


def leaders_needed(method: str) -> int:
    """How many leading subjects' scores a method looks at."""
    return fitted.LEADERS if method == "fitted" else 1


def final_blocks(comparison: Comparison, pooling: Pooling, method: str, k: int) -> Iterator[Floats]:
    """The (probes, subjects) scores of each of ``comparison.spans()``."""
    nearest = _nearest(comparison, method, k)
    for span, scores in zip(comparison.spans(), comparison.blocks(pooling), strict=True):
        if method == "baseline":
            yield scores
        elif method == "one-to-one":
            yield scores + np.maximum(comparison[span].own_knn(k), 0.0)
        elif method == "naive":
            yield methods.naive_average(scores, nearest[span, -1:])
        else:
            leaders = leading(scores, leaders_needed(method))[0]
            boosts = _boosts(comparison, pooling, method, k, leaders, nearest[span])
            yield methods.add_to_top(scores, boosts)


def final_leaders(
    comparison: Comparison, pooling: Pooling, method: str, k: int, top: int
) -> tuple[Floats, Ints]:
    """The ``top`` highest final scores of each probe, and their columns."""
    index = prototypes(comparison.gallery, pooling)
    if index is None or method in methods.EVERY_SCORE:
        blocks = final_blocks(comparison, pooling, method, k)
        return joined(leading(block, top) for block in blocks)
    leaders, found = index.search(comparison.probes, max(top, leaders_needed(method)))
    boosts = _boosts(comparison, pooling, method, k, leaders, _nearest(comparison, method, k))
    return methods.add_to_top(leaders, boosts)[:, :top], found[:, :top]
