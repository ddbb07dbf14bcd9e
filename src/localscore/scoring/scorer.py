"""Final scores under a pooling and a method: whole rows, or each probe's best few."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from localscore import _checks
from localscore._types import Floats, Ints
from localscore.scoring._search.selection import joined, leading
from localscore.scoring.comparison import Comparison
from localscore.scoring.enrolled import Enrolled
from localscore.scoring.methods import base as methods
from localscore.scoring.methods import fitted
from localscore.scoring.poolings.base import Pooling, checked_pooling, prototypes
from localscore.scoring.summaries.summary import Summary


class Scoring(NamedTuple):
    """A method, pooling and k."""

    method: str
    pooling: Pooling
    k: int

    @classmethod
    def checked(
        cls, gallery: Enrolled, method: Any = "localscore", pooling: Any = None, k: Any = 1
    ) -> "Scoring":
        method = _checks.choice(method, "method", methods.METHODS)
        return cls(method, checked_pooling(pooling, gallery), _checks.count(k, "k"))

    def but(self, gallery: Enrolled, method: Any, pooling: Any, k: Any) -> "Scoring":
        """These settings, with those that are not None in their place."""
        if k is not None:
            methods.checked_k(k, len(gallery))
        given = zip((method, pooling, k), self, strict=True)
        return self.checked(gallery, *(old if new is None else new for new, old in given))

    def __str__(self) -> str:
        return f"{self.method} ({self.pooling}, k = {self.k})"


def played(
    comparison: Comparison, pooling: Pooling, arms: list[tuple[str, int]], far: float | None
) -> list[tuple[Summary, Floats]]:
    """Each method's summary and boost."""
    deepest = max(0 if method in methods.WITHOUT_K else k for method, k in arms)
    depth = max(leaders_needed(method) for method, _ in arms)
    shared = comparison.summary(pooling, k=deepest, far=far, depth=depth)

    def one(method: str, k: int) -> tuple[Summary, Floats]:
        if method not in methods.EVERY_SCORE:
            nearest = shared.nearest[:, :k]
            return shared, _boosts(comparison, pooling, method, k, shared.leaders, nearest)
        scoring = Scoring(method, pooling, k)
        final = comparison.summary(lambda some: final_blocks(some, scoring), k=0, far=far, depth=1)
        return final, np.zeros(len(comparison))

    return [one(*arm) for arm in arms]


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


def final_blocks(comparison: Comparison, scoring: Scoring) -> Iterator[Floats]:
    """The (probes, subjects) scores of each of ``comparison.spans()``."""
    method, pooling, k = scoring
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


def final_leaders(comparison: Comparison, scoring: Scoring, top: int) -> tuple[Floats, Ints]:
    """The ``top`` highest final scores of each probe, and their columns."""
    method, pooling, k = scoring
    index = prototypes(comparison.gallery, pooling)
    if index is None or method in methods.EVERY_SCORE:
        blocks = final_blocks(comparison, scoring)
        return joined(leading(block, top) for block in blocks)
    leaders, found = index.search(comparison.probes, max(top, leaders_needed(method)))
    boosts = _boosts(comparison, pooling, method, k, leaders, _nearest(comparison, method, k))
    return methods.add_to_top(leaders, boosts)[:, :top], found[:, :top]
