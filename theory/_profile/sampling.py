"""How far a contest's result may lie from that of the pilot's population.

Three errors are drawn together: the one that both methods' false rates share, the one between
them, and that of counting the mated probes. docs/theory.md derives their variances.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from localscore._display.verdicts import CANT_TELL
from localscore._types import Floats
from localscore.theory._profile.shapes import Group
from localscore.theory._profile.thresholding import Contest
from localscore.theory.gain import SMALLEST_GAIN, Gain

_LEVEL, _POWER = 0.975, 0.8
# Three independent standard normals on a fixed, even lattice, so that a result has no random
# element. The steps are powers of the root of x^4 = x + 1, and each point has its mirror image.
_STEPS = 1.2207440846057596 ** -np.arange(1.0, 4.0)
_NORMALS = np.kron([1, -1], ndtri((0.5 + np.outer(_STEPS, np.arange(1, 513))) % 1))


@dataclass(frozen=True)
class Pilot:
    """How much the statistics saw of what decides a metric.

    Attributes:
        subjects: The number of subjects.
        mated: The mated probes.
        non_mated: The non-mated probes, whose clustering stands for that of all false accepts.
        searches: The number of probes that could give a false accept.
        share: The share of them that do, at the threshold.
    """

    subjects: float
    mated: Group
    non_mated: Group
    searches: float
    share: float


def gain_in_hits(contest: Contest, pilot: Pilot) -> Gain:
    """The gain in hits and the baseline, each with a 95% interval for the pilot's population."""
    shared, between, counting = (
        _NORMALS * stdtrit(max(pilot.subjects - 1, 2), _LEVEL) / ndtri(_LEVEL)
    )
    spreads = _false_rate_errors(contest, pilot)
    before, after = (
        contest.hits(method, np.exp(np.minimum(spreads @ [shared, sign * between], 50)))
        for method, sign in enumerate([1, -1])
    )
    baseline, localscore = float(contest.hits(0)), float(contest.hits(1))
    gain, passing = localscore - baseline, contest.passing(contest.positives, contest.chances)
    changed = float(contest.positives.weight @ (passing[1] - passing[0]) ** 2)
    gains = after - before + counting * _counting_error(gain, changed, pilot.mated)
    baselines = before + counting * _counting_error(baseline, baseline, pilot.mated)
    low, high = _interval(gain, gains, -1)
    found = Gain(gain, low, high, baseline, localscore, *_interval(baseline, baselines, 0))
    if found.verdict != CANT_TELL:
        return found
    return replace(found, subjects_to_settle=_subjects_to_settle(found, pilot.subjects))


def _false_rate_errors(contest: Contest, pilot: Pilot) -> Floats:
    """The standard errors of the mean of the two methods' log false rates, and of half their gap.

    A negative moves a false rate r by 1/r of its weight, at each threshold that it passes. That
    influence gives the covariance of the two rates, which are taken as log-normal.
    """
    negatives, rate = contest.negatives, contest.rates @ contest.chances
    influence = contest.passing(negatives, contest.chances / contest.rates)
    products = rate * (influence * negatives.weight) @ influence.T
    scale = max(np.sqrt(products[0, 0] * products[1, 1]), 1)
    apart = max(1 - products[0, 1] / scale, 0)
    # A false accept needs a probe and a gallery subject, and the pilot drew both: hence 2.
    inflation = 2 * pilot.non_mated.design_effect(min(pilot.share, 0.5))
    events = max(pilot.searches * pilot.share / scale / inflation, 1e-12)
    # Past the last event, the tail's slope errs too, and that error acts over the distance.
    variance = 1 / events if events > 1 else 1 + math.log(events) ** 2
    between = apart / inflation / (events + 1) / 2
    spreads: Floats = np.sqrt([variance - between, between])
    return spreads


def _counting_error(mean: float, square: float, mated: Group) -> float:
    """The standard error of a ``mean`` over the mated probes, given their mean ``square``.

    Changes in opposite directions cancel within a subject, so only the net change clusters.
    """
    net = abs(mean)
    clustered = (mated.design_effect(net) - 1) * min(net, square) * (1 - net)
    # One probe is added: to see no such event among a few does not show that there are none.
    variance = max(square - net**2, 0) + clustered + 1 / mated.probes
    return math.sqrt(variance / mated.probes)


def _interval(value: float, draws: Floats, least: float) -> tuple[float, float]:
    low, high = np.clip(np.quantile(draws, [1 - _LEVEL, _LEVEL]), least, 1).tolist()
    return min(low, value), max(high, value)


def _subjects_to_settle(gain: Gain, subjects: float) -> int:
    """To two figures, the pilot that finds this gain, as its standard error falls by √size."""
    error = (gain.high - gain.low) / 2 / ndtri(_LEVEL)
    wanted = max(abs(gain.value), SMALLEST_GAIN) / (ndtri(_LEVEL) + ndtri(_POWER))
    # Doubling is the least that is worth a new pilot.
    return math.ceil(float(f"{subjects * max((error / wanted) ** 2, 2):.2g}"))
