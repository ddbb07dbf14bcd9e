"""Baseline against LocalScore at one target rate: the expected hits, and how far they may stray."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, stdtrit

from localscore._types import Floats
from localscore.theory._normal import allowed
from localscore.theory._profile.shapes import Group
from localscore.theory._profile.weighted_points import Cloud
from localscore.theory._values import Value
from localscore.theory.gain import Gain

_DIRECTIONS = np.linspace(0, 2 * np.pi, 24, endpoint=False)

# Allowances at 95%, set so that intervals from pilots keep their coverage (see docs/theory.md).
# The model's own error: a floor, again for each doubling extrapolated, and a share of the gain.
_MISFIT, _RELATIVE_MISFIT = 0.005, 0.15
# Look-alikes that a pilot missed shift the gain, and magnify it. Both fade as 1 / √(false accepts).
_UNSEEN_SHIFT, _UNSEEN_MAGNIFICATION = 0.1, 3.0


def split_rates(target: float, negatives: float, group: Group) -> tuple[Floats, Floats]:
    """Nodes and weights for the population's FPIR at the threshold that one split sets.

    The threshold is below a score exactly when at most r of the split's negatives exceed that
    score. Their number is negative binomial, since one subject's probes rise and fall together.
    """
    r = allowed(target, negatives)
    centre = min((r + 1) / negatives, 0.999)
    width = min(np.sqrt(group.design_effect(centre) / (r + 1)), 1.5)
    edges = np.geomspace(centre * np.exp(-5 * width), min(centre * np.exp(5 * width), 1), 61)
    dispersion = group.design_effect(edges) + 1e-6
    below = betainc(negatives * edges / (dispersion - 1), r + 1, 1 / dispersion)
    weights = -np.diff(np.minimum.accumulate(below))
    return np.sqrt(edges[1:] * edges[:-1]), weights / weights.sum()


@dataclass(frozen=True)
class Contest:
    """The scores and thresholds that decide one metric.

    Attributes:
        negatives: The scores that set the threshold, of total weight 1.
        positives: The scores that count as hits above it, as shares of the mated probes.
        rates: The false rates at which the threshold may land.
        chances: The chance of each.
        false_events: How many independent negatives the statistics saw above the threshold.
        mated: The group of mated probes that the statistics saw.
    """

    negatives: Cloud
    positives: Cloud
    rates: Floats
    chances: Floats
    false_events: float
    mated: Group

    def _thresholds(self, method: int, factor: Value = 1.0) -> Value:
        return self.negatives.survivals[method].threshold(np.multiply.outer(factor, self.rates))

    def _hits(self, method: int, factor: Value = 1.0) -> Value:
        above = self.positives.survivals[method].above(self._thresholds(method, factor))
        return np.clip(above @ self.chances, 0, 1)

    def hits(self) -> tuple[float, float]:
        """The expected share of mated probes accepted, without and with LocalScore."""
        return float(self._hits(0)), float(self._hits(1))

    def threshold_error(self, deviations: float) -> tuple[float, float]:
        """How far below and above its value the gain goes as the two thresholds err.

        Each threshold's false rate errs by a log-normal factor, and the two factors correlate as
        far as the same negatives exceed both. The result spans that ellipse, so it stays right
        where TAR falls off a cliff.
        """
        rate, negatives = self.rates @ self.chances, self.negatives
        plain, boosted = (survival.threshold(rate) for survival in negatives.survivals)
        shared = negatives.weight @ ((negatives.plain > plain) & (negatives.boosted > boosted))
        angle = np.arccos(min(shared / rate, 1))
        radius = deviations * np.sqrt(np.log1p(1 / self.false_events))
        factors = np.exp(radius * np.cos([_DIRECTIONS, _DIRECTIONS + angle]))
        change = self._hits(1, factors[1]) - self._hits(0, factors[0]) - np.diff(self.hits())
        return max(0, -change.min()), max(0, change.max())

    def mated_error(self) -> float:
        """The gain's standard error from the mated probes, on which the methods rarely disagree."""
        passing = np.cumsum(self.chances[::-1]) - self.chances[::-1] / 2
        before, after = (
            np.interp(scores, self._thresholds(method)[::-1], passing, left=0, right=1)
            for method, scores in enumerate([self.positives.plain, self.positives.boosted])
        )
        gain, disagreement = self.positives.weight @ np.c_[after - before, (after - before) ** 2]
        probes = self.mated.probes / self.mated.design_effect(disagreement)
        # One disagreement is added: to see none among few probes does not show there are none.
        return float(np.sqrt((max(disagreement - gain**2, 0) + 1 / self.mated.probes) / probes))


def gain_in_hits(contest_at: Callable[[float], Contest], growth: float, subjects: float) -> Gain:
    """The gain in hits, with a 95% interval for what a test on other subjects would measure.

    Args:
        contest_at: The contest in a gallery of so many times the measured size.
        growth: The size to predict for. The interval also covers a gallery of twice that.
        subjects: The number of subjects that the statistics were measured on.
    """
    contest = contest_at(growth)
    baseline, localscore = contest.hits()
    gain = localscore - baseline
    doubled = np.diff(contest_at(2 * growth).hits())[0] - gain
    extrapolated = 0 if growth == 1 else np.diff(contest_at(1).hits())[0] - gain
    # The subjects that were measured and those of the new test are two samples: hence √2.
    deviations = np.sqrt(2) * stdtrit(max(subjects - 1, 2), 0.975)
    unseen = 1 / np.sqrt(1 + contest.false_events)
    doublings = abs(np.log2(growth)) + np.log2(1 + 1 / contest.false_events)
    # A gain goes roughly as rate × (1 − rate), so it has no room to grow at a baseline of 50%.
    room = 0.25 / max(baseline * (1 - baseline), 1e-9) - 1
    magnification = min(unseen * _UNSEEN_MAGNIFICATION, room)
    sides = np.array([-1, 1])
    errors = [
        np.array(contest.threshold_error(deviations)),
        deviations * contest.mated_error(),
        _MISFIT * (1 + doublings) + _RELATIVE_MISFIT * abs(gain),
        unseen * _UNSEEN_SHIFT,
        magnification * np.maximum(sides * gain, 0),
        extrapolated,
    ]
    reach = np.sqrt(sum(error**2 for error in errors)) + np.maximum(sides * doubled, 0)
    low, high = np.clip(gain + sides * reach, -1, 1).tolist()
    return Gain(gain, low, high, baseline, localscore)
