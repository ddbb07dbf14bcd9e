"""Final scores under a method, a pooling and a k: whole rows, or each probe's best few."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from localscore import _checks
from localscore._types import Floats, Ints
from localscore.scoring._search.selection import joined, leading
from localscore.scoring.comparison import Comparison, checked_k
from localscore.scoring.enrolled import Enrolled
from localscore.scoring.methods import METHODS
from localscore.scoring.methods.base import Baseline, Context, Method, Ranking, add_to_top
from localscore.scoring.poolings import POOLINGS
from localscore.scoring.poolings.base import Pooling, checked_pooling


class Scoring(NamedTuple):
    """A method, pooling and k."""

    method: Method
    pooling: Pooling
    k: int

    @classmethod
    def checked(
        cls, gallery: Enrolled, method: Any = "localscore", pooling: Any = None, k: Any = 1
    ) -> "Scoring":
        """The settings for names or objects."""
        return cls(
            METHODS.resolve(method), checked_pooling(pooling, gallery), _checks.count(k, "k")
        )

    def but(self, gallery: Enrolled, method: Any, pooling: Any, k: Any) -> "Scoring":
        """These settings, with those that are not None in their place."""
        if method is None and pooling is None and k is None:
            return self
        if k is not None:
            checked_k(k, len(gallery))
        given = zip((self.own(method), pooling, k), self, strict=True)
        return self.checked(gallery, *(old if new is None else new for new, old in given))

    def own(self, method: Any) -> Any:
        """A method as given. The name of this one stands for it with its options and background."""
        return self.method if isinstance(method, str) and method == self.method.name else method

    def __str__(self) -> str:
        return f"{self.method} ({self.pooling}, k = {self.k})"

    def fitted(self, gallery: Enrolled) -> Method:
        """The method as fitted on a gallery."""
        return self.method.fitted(gallery, self.pooling, self.k)

    def distance(self, gallery: Enrolled, threshold: float | None) -> float | None:
        """The d for which a threshold is 1/(1+d), where scores are such a plain similarity."""
        plain = POOLINGS.holds(self.pooling) and not self.pooling.needs.others
        if (
            threshold
            and threshold > 0
            and plain
            and self.method == Baseline()
            and gallery.by_distance
        ):
            return 1 / threshold - 1
        return None

    def blocks(self, comparison: Comparison) -> Iterator[Floats]:
        """The (probes, subjects) scores of each of ``comparison.spans()``."""
        method = self.fitted(comparison.gallery)
        nearest = comparison.nearest(self.k * method.needs.neighbours)
        for span, scores in zip(comparison.spans(), comparison.blocks(self.pooling), strict=True):
            if method.rescores:
                context = Context(comparison[span], nearest[span], self.k, self.pooling)
                yield rescored(method, scores, context)
            elif method == Baseline():
                yield scores
            else:
                found = leading(scores, max(method.needs.leaders, 1))
                yield add_to_top(scores, self._boosts(method, *found, nearest[span]))

    def leaders(self, comparison: Comparison, top: int) -> tuple[Floats, Ints]:
        """The ``top`` highest final scores of each probe, and their columns."""
        method = self.fitted(comparison.gallery)
        if found := method.search(comparison, self.pooling, top):
            return found
        depth = max(top, method.needs.leaders)
        if method.rescores or not (found := comparison.search(self.pooling, depth)):
            return joined(leading(block, top) for block in self.blocks(comparison))
        nearest = comparison.nearest(self.k * method.needs.neighbours)
        scores = add_to_top(found[0], self._boosts(method, *found, nearest))
        return scores[:, :top], found[1][:, :top]

    def probabilities(
        self, comparison: Comparison, scores: Floats, enrolled_share: float
    ) -> Floats | None:
        """The chance that each probe is the subject that it has this score for, or None."""
        share = _checks.rate(enrolled_share, "enrolled_share")
        return self.fitted(comparison.gallery).probabilities(
            scores, comparison, self.pooling, share
        )

    def _boosts(self, method: Method, leaders: Floats, columns: Ints, nearest: Floats) -> Floats:
        return method.boosts(Ranking(leaders[:, 0], leaders, columns, nearest), [self.k])


def rescored(method: Method, block: Floats, context: Context) -> Floats:
    """A method's new scores, checked. It is not told who the probes are, where it need not be."""
    comparison, shape, hidden = context.comparison, block.shape, block == -np.inf
    if comparison.cameras is None and not comparison.strangers:
        context = context._replace(comparison=comparison.unlabelled())
    scores = np.require(method.rescore(block, context), np.float64, ["C", "W"])
    if scores.shape == shape:
        scores[hidden] = -np.inf
        if scores.max() < np.inf:
            return scores
    raise ValueError(
        f"the method '{method}' must give {shape} finite scores, but gave {scores.shape}, or NaN"
    )
