"""Baseline against LocalScore at one target rate: thresholds, and the hits above them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, ndtri

from localscore._types import Floats
from localscore.metrics.thresholds import allowances, allowed_false_accepts
from localscore.theory._profile.shapes import Group
from localscore.theory._profile.weighted_points import Cloud
from localscore.theory._values import Value

_SIZE_QUANTILES = ndtri((np.arange(25) + 0.5) / 25)


def split_rates(
    target: float, negatives: float, scatter: float, group: Group
) -> tuple[Floats, Floats]:
    """Nodes and weights for the population's FPIR at the threshold that one split sets.

    The threshold is below a score exactly when at most r of the split's negatives exceed that
    score. Their number is negative binomial, since one subject's probes rise and fall together.
    ``scatter`` is the standard deviation of ``negatives`` over splits, with which r jumps.
    """
    sizes = np.maximum(negatives + scatter * _SIZE_QUANTILES, 1)[:, None]
    r = allowances(target, sizes)
    centre = min((allowed_false_accepts(target, negatives) + 1) / negatives, 0.999)
    width = min(np.sqrt(group.design_effect(centre) / (r.min() + 1)), 1.5)
    edges = np.geomspace(centre * np.exp(-5 * width), min(centre * np.exp(5 * width), 1), 61)
    dispersion = group.design_effect(edges) + 1e-6
    below = betainc(sizes * edges / (dispersion - 1), r + 1, 1 / dispersion).mean(axis=0)
    weights = -np.diff(np.minimum.accumulate(below))
    return np.sqrt(edges[1:] * edges[:-1]), weights / weights.sum()


@dataclass(frozen=True)
class Contest:
    """The scores and thresholds that decide one metric. Method 0 is the baseline, 1 LocalScore.

    Attributes:
        negatives: The scores that set the threshold, of total weight 1.
        positives: The scores that count as hits above it, as shares of the mated probes.
        rates: The false rates at which the threshold may land, rising.
        chances: The chance of each.
    """

    negatives: Cloud
    positives: Cloud
    rates: Floats
    chances: Floats

    @classmethod
    def at(cls, rate: float, negatives: Cloud, positives: Cloud) -> "Contest":
        """The contest at a threshold whose false rate is known."""
        return cls(negatives, positives, np.array([rate]), np.ones(1))

    def thresholds(self, method: int, factor: Value = 1.0) -> Value:
        """The falling thresholds that give ``factor`` times the false rates."""
        return self.negatives.survivals[method].threshold(np.multiply.outer(factor, self.rates))

    def hits(self, method: int, factor: Value = 1.0) -> Value:
        """The expected share of mated probes accepted, at ``factor`` times the false rates."""
        above = self.positives.survivals[method].above(self.thresholds(method, factor))
        return np.clip(above @ self.chances, 0, 1)

    def passing(self, cloud: Cloud, worth: Floats) -> Floats:
        """(2, points) for each method, the total ``worth`` of the thresholds below each point."""
        totals = np.r_[0, np.cumsum(worth[::-1])]
        return np.array(
            [
                totals[np.searchsorted(self.thresholds(method)[::-1], scores)]
                for method, scores in enumerate([cloud.plain, cloud.boosted])
            ]
        )
