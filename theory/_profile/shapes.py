"""The shape of the score distributions: what the moments leave out, and prediction needs.

A profile is in standard units, so it moves with the moments beside it: raising ``mu3`` raises the
mated k-NN scores that it describes. Its size is bounded, whatever the number of probes, and it
refers to no target rate or threshold.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from localscore import _checks
from localscore.theory import _values
from localscore.theory._normal import both_above, residual
from localscore.theory._values import Value, settle

TREND_KNOTS = 4


@dataclass(frozen=True)
class Units:
    """The five moments of a score and its k-NN score, which turn them into standard units."""

    mean: float
    spread: float
    knn_mean: float
    knn_spread: float
    rho: float

    def standard(self, score: Value) -> Value:
        """A score in standard deviations from its mean."""
        return (score - self.mean) / self.spread

    def remainder(self, score: Value, knn: Value) -> Value:
        """What a straight line through the scores leaves of the k-NN score, standardised."""
        standard_knn = (knn - self.knn_mean) / self.knn_spread
        return (standard_knn - self.rho * self.standard(score)) / residual(self.rho)

    def score(self, standard: Value) -> Value:
        """The inverse of ``standard``."""
        return self.mean + self.spread * standard

    def knn(self, standard: Value, remainder: Value) -> Value:
        """The k-NN score that has this ``remainder`` at this standard score."""
        standard_knn = self.rho * standard + residual(self.rho) * remainder
        return self.knn_mean + self.knn_spread * standard_knn


@dataclass(frozen=True)
class Quantiles:
    """A distribution as a normal Q-Q curve: a share Φ(z) of the standard scores is below ``score``.

    The stretches between neighbouring knots are *bands*. The outer two are open-ended.
    """

    z: tuple[float, ...]
    score: tuple[float, ...]

    def __post_init__(self) -> None:
        settle(self, z=_values.vector)
        settle(self, score=partial(_values.vector, length=len(self.z)))
        if (np.diff(self.z) <= 0).any() or max(map(abs, self.z[1:-1]), default=0) > 6.2:
            raise ValueError("z must increase, with its inner knots between -6.2 and 6.2")
        if (np.diff(self.score) < 0).any():
            raise ValueError("score must not decrease")

    def at(self, z: Value) -> Value:
        """The curve, continued past each end along the trend of its last knots."""
        knots, scores = np.array(self.z), np.array(self.score)
        reach = min(TREND_KNOTS, len(knots) - 1)
        below = (scores[reach] - scores[0]) / (knots[reach] - knots[0])
        above = (scores[-1] - scores[-1 - reach]) / (knots[-1] - knots[-1 - reach])
        beyond = below * np.minimum(z - knots[0], 0) + above * np.maximum(z - knots[-1], 0)
        return np.interp(z, knots, scores) + beyond


@dataclass(frozen=True)
class Bands:
    """The k-NN score's remainder in each band of the score. Jointly normal data give 0, 0, 1, 0.

    Attributes:
        mean: Its mean.
        slope: Its slope against the standard score.
        spread: Its standard deviation about that line.
        skew: Its skewness about that line.
    """

    mean: tuple[float, ...]
    slope: tuple[float, ...]
    spread: tuple[float, ...]
    skew: tuple[float, ...]

    def __post_init__(self) -> None:
        settle(self, mean=_values.vector)
        alike = partial(_values.vector, length=len(self.mean))
        settle(self, slope=alike, spread=alike, skew=alike)
        if min(self.spread) < 0:
            raise ValueError(f"spread must not be negative, not {min(self.spread)}")


@dataclass(frozen=True)
class Group:
    """One kind of probe: the joint distribution of its top score and its k-NN scores.

    Attributes:
        probes: How many different probes it was measured on.
        per_subject: How many of them a probe's subject has, on average.
        clustering: The correlation between two probes of one subject, in the tail that matters.
        top: The top score's distribution.
        knn: For each k, the k-NN score given the top score.
    """

    probes: float
    per_subject: float
    clustering: float
    top: Quantiles
    knn: dict[int, Bands]

    def __post_init__(self) -> None:
        size = _values.single(_values.size)
        settle(self, probes=size, per_subject=size, clustering=_values.single(_values.share))
        for k, bands in self.knn.items():
            if len(bands.mean) != len(self.top.z) - 1:
                raise ValueError(f"knn.{k} must have one value for each band between top's knots")

    def design_effect(self, rate: Value) -> Value:
        """How much sharing subjects inflates the variance of a count of events of this rate."""
        rate = np.clip(rate, 1e-9, 1 - 1e-9)
        together = (both_above(rate, self.clustering) - rate**2) / (rate * (1 - rate))
        return 1 + (self.per_subject - 1) * np.clip(together, 0, 1)


@dataclass(frozen=True)
class WholeGallery:
    """What TAR needs, measured with every subject enrolled.

    Attributes:
        subjects: The number of enrolled subjects.
        mated: The number of mated probes.
        non_mated: The number of probes whose subject was never enrolled.
        rank1: The share of mated probes whose mate is on top.
        others: The impostor scores that are not a probe's top score, and so are never boosted.
        correct: Mated probes with the mate on top; None if as in the splits.
        wrong: Mated probes with an impostor on top; None if too few to describe.
        missed: The genuine scores of those probes; None if too few to describe.
    """

    subjects: float
    mated: float
    non_mated: int
    rank1: float
    others: Quantiles
    correct: Group | None = None
    wrong: Group | None = None
    missed: Quantiles | None = None

    def __post_init__(self) -> None:
        size = _values.single(_values.size)
        settle(self, subjects=size, mated=size, rank1=_values.single(_values.share))
        settle(self, non_mated=partial(_checks.count, minimum=0))
        _values.size(self.mated + min(self.non_mated, 1e13), "mated + non_mated")
        if self.subjects < 2:
            raise ValueError(f"subjects must be at least 2, not {self.subjects}")

    def impostor_scores(self, growth: float = 1) -> float:
        """N3, for these probes against a gallery ``growth`` times as large."""
        return (self.mated + self.non_mated) * max(self.subjects * growth, 2) - self.mated


@dataclass(frozen=True)
class KnnMoments:
    """The fields of ``ScoreStats`` that depend on k."""

    mu3: float
    sigma3: float
    mu4: float
    sigma4: float
    rho_mated: float
    rho_non_mated: float

    def __post_init__(self) -> None:
        mean, spread, rho = map(_values.single, (_values.mean, _values.spread, _values.correlation))
        settle(self, mu3=mean, sigma3=spread, mu4=mean, sigma4=spread)
        settle(self, rho_mated=rho, rho_non_mated=rho)


@dataclass(frozen=True)
class Profile:
    """Everything that ``measure`` keeps beyond the moments.

    Attributes:
        subjects: The number of subjects enrolled in an average split.
        correct: Mated probes with the mate on top, over all splits.
        non_mated: Non-mated probes, over all splits.
        whole: The same for the whole gallery.
        other_k: The k-NN moments at the other values of k that were measured.
    """

    subjects: float
    correct: Group
    non_mated: Group
    whole: WholeGallery
    other_k: dict[int, KnnMoments]

    def __post_init__(self) -> None:
        settle(self, subjects=_values.single(_values.size))

    def require(self, k: int) -> None:
        """Refuse a profile that lacks the bands of ``k`` or of one of its other values of k."""
        groups = {"correct": self.correct, "non_mated": self.non_mated}
        whole = {"whole.correct": self.whole.correct, "whole.wrong": self.whole.wrong}
        for name, group in (groups | whole).items():
            if group and (missing := {k, *self.other_k} - set(group.knn)):
                raise ValueError(
                    f"profile.{name}.knn has no entry for k = {min(missing)}; measure that k"
                )
