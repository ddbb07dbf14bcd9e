"""1:1 metrics from genuine and impostor scores."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from localscore._machine import in_threads, spans, thread_count
from localscore._needs import Needs
from localscore._types import Floats
from localscore.metrics._inputs import score_list, target_rates, without_nan
from localscore.metrics.base import Metric, Rates
from localscore.metrics.curves import Curve, curve_of
from localscore.metrics.direction import check_direction
from localscore.metrics.thresholds import OperatingPoint, allowed_false_accepts, operating_point

if TYPE_CHECKING:
    from localscore.protocol.bootstrap import Bootstrap
    from localscore.scoring.summaries.summary import Summary

_SAMPLE = 1 << 15
_CHUNK = 1 << 19


@dataclass(frozen=True)
class Tar(Metric):
    """`tar_at_far` as an object."""

    targets: tuple[float, ...] = (1e-3,)
    rule: str = "strict"
    name, needs, false_rate = "tar", Needs(impostors=True), "FAR"

    def __call__(self, summary: "Summary", boosts: Floats) -> Rates:
        return Rates.at(summary.tar(boosts, self.targets, self.rule))

    def replicates(self, summary: "Summary", boosts: Floats, bootstrap: "Bootstrap") -> Floats:
        return bootstrap.verified(summary, boosts, self.targets)


def upper_tail(scores: Floats, rate: float) -> Floats:
    """Every score from some level up, with one at least below the threshold for ``rate``.

    A sample suggests the level. If it proves too high, all the scores are returned.
    """
    if len(scores) < 8 * _SAMPLE or rate > 0.25:
        return without_nan(scores, "impostor")
    sample = scores[:: len(scores) // _SAMPLE]
    expected = rate * len(sample)
    level = np.sort(sample)[-int(expected + 5 * expected**0.5 + 8)]

    def keep(part: slice) -> Floats:
        chunks = (scores[part][chunk] for chunk in spans(part.stop - part.start, _CHUNK))
        # "Not below" keeps NaN too, so this one pass also finds bad input.
        return np.concatenate([chunk[np.flatnonzero(~(chunk < level))] for chunk in chunks])

    parts = spans(len(scores), max(4 * _CHUNK, len(scores) // thread_count() + 1))
    tail = np.concatenate(in_threads(keep, parts))
    deepest = allowed_false_accepts(rate, len(scores)) + 1
    enough = np.count_nonzero(tail > level) > deepest
    return tail if enough and tail.max() < np.inf else without_nan(scores, "impostor")


def score_lists(
    genuine: ArrayLike, impostor: ArrayLike, distance: bool | None
) -> tuple[Floats, Floats]:
    """Both as similarities. NaN is not looked for among the impostor scores."""
    positives = without_nan(score_list(genuine, "genuine", distance), "genuine")
    negatives = score_list(impostor, "impostor", distance)
    if distance is None:
        check_direction(positives, negatives)
    return positives, negatives


def tar_at_far(
    genuine: ArrayLike,
    impostor: ArrayLike,
    far: ArrayLike = 1e-3,
    *,
    rule: str = "strict",
    distance: bool | None = None,
) -> OperatingPoint:
    """The true accept rate at a target false accept rate.

    With n impostor scores, r = floor(far × n) may be accepted. By default the threshold is the
    (r+1)-th largest and a score is accepted strictly above it, so the achieved rate never exceeds
    the target, ties included.

    Args:
        genuine: Scores of mated pairs. -inf is a failure that is never accepted.
        impostor: Scores of non-mated pairs.
        far: The target, as a fraction. A list gives array fields, in one pass.
        rule: ``strict``, ``inclusive`` (Su et al.) or ``nearest`` (InsightFace).
        distance: Whether lower scores are more alike. If that is not said, scores that look
            reversed are refused.

    Returns:
        The TAR as ``value``, with its threshold and counts.

    Examples:
        >>> point = tar_at_far([0.9, 0.8, 0.35, 0.2], [0.5, 0.3, 0.1, 0.0], far=0.25)
        >>> point.value, point.threshold
        (0.75, 0.3)
    """
    rates = target_rates(far, "far")
    positives, negatives = score_lists(genuine, impostor, distance)
    tail = upper_tail(negatives, float(rates.max()))
    point = operating_point(positives, tail, rates, rule, total=len(negatives))
    return point.as_distances(distance)


def roc(genuine: ArrayLike, impostor: ArrayLike, *, distance: bool | None = None) -> Curve:
    """TAR against FAR at every threshold. Tied scores are accepted together.

    Returns:
        Every corner of the curve.
    """
    positives, negatives = score_lists(genuine, impostor, distance)
    return curve_of(positives, without_nan(negatives, "impostor"), distance)


def eer(genuine: ArrayLike, impostor: ArrayLike, *, distance: bool | None = None) -> float:
    """The equal error rate: where the ROC, joined by straight lines, has FAR = 1 − TAR.

    Returns:
        That rate, as a fraction.

    Examples:
        >>> eer([0.9, 0.8, 0.7, 0.2], [0.5, 0.3, 0.1, 0.0])
        0.25
    """
    return roc(genuine, impostor, distance=distance).equal_error_rate()
