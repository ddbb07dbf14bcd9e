"""A mate's rivals: the impostors that score above it, whose number sets its rank.

Some probes lie in crowded places and some do not. So at one genuine score, the number of rivals is
geometric: a Poisson count whose mean is spread exponentially over probes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from localscore._types import Floats
from localscore.theory._profile.weighted_points import Cloud

ANY_RANK = 10**12  # Verification counts a mate however many impostors are above it.
_LOG_SCALES = (-30.0, 30.0)


@dataclass(frozen=True)
class Rivals:
    """The mean number of rivals at a genuine score g is −``scale`` · ln G(g).

    G is the distribution of ``tops``, the non-mated probes' top scores. Independent scores have a
    ``scale`` of 1.
    """

    tops: Cloud
    scale: float = 1.0

    @classmethod
    def fitted(cls, tops: Cloud, genuine: Cloud, rank1: float | None) -> "Rivals":
        """Rivals at the scale that gives ``genuine`` this rank-1 rate, if it is known."""
        if rank1 is None:
            return cls(tops)
        independent = cls(tops).above(genuine.plain)

        def excess(log_scale: float) -> float:
            return float(genuine.weight @ (1 / (1 + np.exp(log_scale) * independent)) - rank1)

        least, most = _LOG_SCALES
        if excess(least) <= 0 or rank1 == 1:
            return cls(tops, 0.0)
        return cls(tops, np.exp(most if excess(most) >= 0 else brentq(excess, least, most)))

    def above(self, scores: Floats) -> Floats:
        """The mean number above each genuine score."""
        below = np.clip(1 - self.tops.survivals[0].above(scores), 1e-6, 1 - 1e-12)
        means: Floats = -self.scale * np.log(below)
        return means

    def newcomers(self, scores: Floats, growth: float) -> Floats:
        """The mean number that ``growth`` times the gallery brings to a mate that has none now."""
        means = self.above(scores)
        return means / (1 + means) * max(growth - 1, 0)


def at_least(count: float, means: Floats) -> Floats:
    """The chance of ``count`` rivals or more."""
    return (means / (1 + means)) ** count


def ranked(genuine: Cloud, means: Floats, rank: float) -> Cloud:
    """The mates within ``rank``, given their mean numbers of rivals. Only the top is boosted."""
    if not means.any():
        return genuine
    beaten = at_least(1, means)
    lower = beaten if rank >= ANY_RANK else beaten - at_least(rank, means)
    return genuine * (1 - beaten) + genuine.unboosted() * lower
