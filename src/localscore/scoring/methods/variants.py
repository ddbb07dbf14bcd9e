"""The alternatives that the LocalScore paper compares itself with."""

from dataclasses import dataclass

import numpy as np

from localscore._needs import Needs
from localscore._types import Floats
from localscore.scoring.methods.base import Context, Method, Ranking


@dataclass(frozen=True)
class Constant(Method):
    """Tab. 8: adds 1 to the top score."""

    name = "constant"

    def boost(self, ranking: Ranking) -> Floats:
        return np.ones(len(ranking.top))


@dataclass(frozen=True)
class Double(Method):
    """Tab. 8: adds the top score to itself."""

    name = "double"

    def boost(self, ranking: Ranking) -> Floats:
        return ranking.top


@dataclass(frozen=True)
class KnnMean(Method):
    """Tab. 8: adds the mean score of the k nearest samples."""

    name, needs = "knn-mean", Needs(neighbours=True)

    def boost(self, ranking: Ranking) -> Floats:
        mean: Floats = ranking.nearest.mean(axis=1)
        return mean


@dataclass(frozen=True)
class OneToOne(Method):
    """Fig. 8: adds to each subject its own k-th nearest sample's score, or its farthest's."""

    name, needs = "one-to-one", Needs(others=False)

    @property
    def uses_k(self) -> bool:
        return True

    def rescore(self, block: Floats, context: Context) -> Floats:
        return block + np.maximum(context.comparison.own_knn(context.k), 0.0)


@dataclass(frozen=True)
class Naive(Method):
    """Sec. 3.2: averages every subject's score with the k-th nearest sample's."""

    name = "naive"
    needs = Needs(others=False, neighbours=True, nearer=False, keeps_ranks=True)

    def rescore(self, block: Floats, context: Context) -> Floats:
        return (block + context.nearest[:, -1:]) / 2
