"""The detection costs of speaker recognition: minimum DCF, actual DCF and Cllr."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._machine import spans
from localscore.metrics._inputs import score_list, without_nan
from localscore.metrics.direction import check_direction
from localscore.metrics.tar import score_lists, upper_tail

_CHUNK = 1 << 15
_FACTORS = 16


@dataclass(frozen=True)
class Cost:
    """A detection cost, and where it is paid.

    Attributes:
        value: The cost, divided by that of always accepting or always rejecting, whichever is
            lower. So 1 is no better than ignoring the scores.
        threshold: Scores strictly above it are accepted.
        miss_rate: The share of genuine scores rejected there.
        false_alarm_rate: The share of impostor scores accepted there.
    """

    value: float
    threshold: float
    miss_rate: float
    false_alarm_rate: float


def _weights(prior: float, miss_cost: float, false_alarm_cost: float) -> tuple[float, float]:
    """What the miss rate and the false alarm rate count for. The lower weight is 1."""
    prior = _checks.rate(prior, "prior")
    miss = prior * _checks.positive(miss_cost, "miss_cost")
    false_alarm = (1 - prior) * _checks.positive(false_alarm_cost, "false_alarm_cost")
    return miss / min(miss, false_alarm), false_alarm / min(miss, false_alarm)


def min_dcf(
    genuine: ArrayLike,
    impostor: ArrayLike,
    prior: float = 0.01,
    *,
    miss_cost: float = 1.0,
    false_alarm_cost: float = 1.0,
    distance: bool | None = None,
) -> Cost:
    """The lowest normalised detection cost at any threshold, as NIST and VoxSRC report it.

    The cost is miss_cost × prior × miss rate + false_alarm_cost × (1 − prior) × false alarm rate.
    Tied scores are accepted together, and of equally good thresholds the highest is taken.

    Args:
        genuine: Similarities of target trials. -inf is a failure that is never accepted.
        impostor: Similarities of non-target trials.
        prior: The probability of a target trial where the system is used.
        miss_cost: The cost of rejecting a target.
        false_alarm_cost: The cost of accepting a non-target.
        distance: Whether lower scores are more alike. If that is not said, scores that look
            reversed get a warning.

    Returns:
        The cost, with its threshold and both error rates.

    Examples:
        >>> min_dcf([0.9, 0.8, 0.4, 0.3], [0.5, 0.2, 0.1])
        Cost(value=0.5, threshold=0.5, miss_rate=0.5, false_alarm_rate=0.0)
    """
    per_miss, per_alarm = _weights(prior, miss_cost, false_alarm_cost)
    positives, negatives = score_lists(genuine, impostor, bool(distance))
    if distance is None:
        try:
            check_direction(positives, negatives)
        except ValueError as error:  # The cost, about 1, is still right for such similarities.
            warnings.warn(str(error), stacklevel=2)
    # Rejecting everything costs per_miss, so a false alarm rate above this one cannot be best.
    tail = np.sort(upper_tail(negatives, per_miss / per_alarm))
    levels = tail[np.flatnonzero(np.r_[tail[1:] > tail[:-1], True])]
    if len(tail) == len(negatives):
        levels = np.r_[-np.inf, levels]
    above = positives > levels[0]
    between = np.sort(positives.compress(above & (positives <= levels[-1])))
    missed = len(positives) - np.count_nonzero(above) + np.searchsorted(between, levels, "right")
    misses = missed / len(positives)
    alarms = (len(tail) - np.searchsorted(tail, levels, "right")) / len(negatives)
    costs = per_miss * misses + per_alarm * alarms
    best = len(costs) - 1 - int(costs[::-1].argmin())
    levels = -levels if distance else levels
    return Cost(*(float(values[best]) for values in (costs, levels, misses, alarms)))


def actual_dcf(
    genuine: ArrayLike,
    impostor: ArrayLike,
    prior: float = 0.01,
    *,
    miss_cost: float = 1.0,
    false_alarm_cost: float = 1.0,
) -> Cost:
    """The normalised detection cost of trusting the scores as natural log-likelihood ratios.

    A score is accepted strictly above Bayes' threshold, which is
    log(false_alarm_cost × (1 − prior) / (miss_cost × prior)). The arguments are those of `min_dcf`,
    and what this cost exceeds that one by is the loss from poor calibration.

    Returns:
        The cost, with its threshold and both error rates. It can be above 1.

    Examples:
        >>> actual_dcf([6.0, 5.0, 2.0, 1.0], [-3.0, 0.0]).value
        0.5
    """
    per_miss, per_alarm = _weights(prior, miss_cost, false_alarm_cost)
    threshold = math.log(per_alarm / per_miss)
    positives = without_nan(score_list(genuine, "genuine"), "genuine")
    negatives = without_nan(score_list(impostor, "impostor"), "impostor")
    misses = int(np.count_nonzero(positives <= threshold)) / len(positives)
    alarms = int(np.count_nonzero(negatives > threshold)) / len(negatives)
    return Cost(per_miss * misses + per_alarm * alarms, threshold, misses, alarms)


def cllr(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """The log-likelihood-ratio cost of Brümmer and du Preez (2006), in bits.

    It is the average of log2(1 + exp(−s)) over genuine scores and log2(1 + exp(s)) over impostor
    scores, each kind counting for half.

    Args:
        genuine: Natural log-likelihood ratios of target trials.
        impostor: Those of non-target trials.

    Returns:
        0 for perfect scores, 1 for scores that are all 0, and more for misleading ones.

    Examples:
        >>> cllr([0.0], [0.0, 0.0])
        1.0
    """
    losses = _mean_loss(genuine, "genuine", -1.0) + _mean_loss(impostor, "impostor", 1.0)
    return losses / (2 * math.log(2))


def _mean_loss(values: ArrayLike, name: str, sign: float) -> float:
    """The mean of log(1 + exp(sign × score)), in chunks that stay in the cache."""
    scores, total = score_list(values, name), 0.0
    buffer = np.empty(_CHUNK)
    for span in spans(len(scores), _CHUNK):
        part = scores[span]
        whole = len(part) // _FACTORS * _FACTORS
        terms = buffer[:whole]
        with np.errstate(over="ignore", invalid="ignore"):
            signed = part[:whole] if sign > 0 else np.negative(part[:whole], out=terms)
            np.exp(signed, out=terms, dtype=np.float64)
            terms += 1
            # One logarithm serves a product of several terms, unless that overflows.
            loss = np.log(terms.reshape(_FACTORS, -1).prod(axis=0)).sum()
            if not loss < np.inf:
                loss, whole = 0.0, 0
            total += loss + np.logaddexp(0, sign * part[whole:].astype(float)).sum()
    if not total < np.inf:
        without_nan(scores, name)
    return float(total / len(scores))
