"""Choosing a threshold for a target false rate, and measuring at it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from localscore import _checks
from localscore._types import Floats, Ints

RULES = ("strict", "inclusive", "nearest")


@dataclass(frozen=True)
class OperatingPoint:
    """A rate measured at one threshold. Fields are arrays where several rates were asked for.

    Attributes:
        value: The TAR, or the FNIR.
        threshold: Scores above it are accepted; under the ``inclusive`` rule, those at it too.
        achieved: The FAR or FPIR at the threshold.
        target: The FAR or FPIR asked for.
        hits: Genuine scores accepted, or mated probes identified.
        positives: Genuine scores, or mated probes, in all.
        false_accepts: Negatives accepted.
        negatives: Impostor scores, or non-mated probes, in all.
        resolved: False where the negatives are too few for the target to allow even one.
    """

    value: Any
    threshold: Any
    achieved: Any
    target: Any
    hits: Any
    positives: int
    false_accepts: Any
    negatives: int
    resolved: Any

    def as_misses(self) -> Self:
        """The same point, with the share of positives missed as its value."""
        return replace(self, value=(self.positives - self.hits) / self.positives)

    def as_distances(self, distance: bool | None) -> Self:
        """The same point, with its threshold back on the scale of distances if ``distance``."""
        return replace(self, threshold=-self.threshold) if distance else self


def cuts_of(point: OperatingPoint, rule: str) -> Any:
    """What the scores that were accepted at a point, under its rule, lie strictly above."""
    lower = np.nextafter(point.threshold, -np.inf)
    return np.where(np.logical_and(rule == "inclusive", point.resolved), lower, point.threshold)


def allowances(rates: Any, negatives: Any) -> Ints:
    """floor(rate × negatives), safe from rounding: 0.29 of 100 is 29. The two are broadcast."""
    allowed: Ints = (np.multiply(rates, negatives) * (1 + 1e-14)).astype(np.int64)
    return allowed


def allowed_false_accepts(rate: float, negatives: float) -> int:
    """`allowances` of one rate."""
    return int(allowances(rate, negatives))


def nth_largest(values: Floats, places: Ints, counts: Ints | None = None) -> Floats:
    """The values at ``places`` (0 is the largest) along the last axis, each ``counts`` times."""
    if counts is not None:
        order = np.argsort(-values, axis=-1)
        reached = np.cumsum(counts[order], axis=-1)
        slots = np.stack([(reached <= place).sum(axis=-1) for place in places], axis=-1)
        return np.take_along_axis(values, np.take_along_axis(order, slots, -1), -1)
    found = np.empty((*values.shape[:-1], len(places)))
    for column in np.argsort(-places):  # Each partition leaves a shorter top for the next.
        cut = values.shape[-1] - 1 - places[column]
        values = np.partition(values, cut, axis=-1)[..., cut:]
        found[..., column] = values[..., 0]
    return found


def _count_above(values: Floats, cuts: Floats, counts: Ints | None = None) -> Ints:
    found = np.empty(cuts.shape, np.int64)
    for column in range(cuts.shape[-1]):
        above = values > cuts[..., column, None]
        if counts is not None:
            found[..., column] = above @ counts
        else:
            # Several times quicker than count_nonzero along an axis.
            found[..., column] = np.bitwise_count(np.packbits(above, axis=-1)).sum(axis=-1)
    return found


def _choose(
    negatives: Floats, counts: Ints | None, total: int, rates: Floats, allowed: Ints, rule: str
) -> tuple[Floats, Floats]:
    """The thresholds to report, and the cuts that an accepted score lies strictly above."""
    if rule == "inclusive":
        threshold = nth_largest(negatives, np.maximum(allowed - 1, 0), counts)
        return threshold, np.where(allowed > 0, np.nextafter(threshold, -np.inf), threshold)
    threshold = nth_largest(negatives, allowed, counts)
    if rule == "nearest":
        next_lower = np.stack(
            [
                negatives.max(axis=-1, where=negatives < cut[..., None], initial=-np.inf)
                for cut in np.moveaxis(threshold, -1, 0)
            ],
            axis=-1,
        )
        under = rates - _count_above(negatives, threshold, counts) / total
        over = _count_above(negatives, next_lower, counts) / total - rates
        threshold = np.where(over <= under, next_lower, threshold)
    return threshold, threshold


def measure_at(
    positives: Floats,
    negatives: Floats,
    rates: Floats,
    cuts: Floats,
    thresholds: Floats,
    total: int,
    counts: Ints | None = None,
) -> OperatingPoint:
    """Count the scores strictly above ``cuts`` (..., rates). One rate alone drops the last axis."""
    hits, false_accepts = _count_above(positives, cuts), _count_above(negatives, cuts, counts)
    return counted(hits, positives.shape[-1], false_accepts, total, rates, thresholds)


def counted(
    hits: Ints, positives: int, false_accepts: Ints, total: int, rates: Floats, thresholds: Floats
) -> OperatingPoint:
    """The point with these (..., rates) counts. One rate alone drops the last axis."""

    def shaped(values: Any) -> Any:
        values = values if rates.ndim else values[..., 0]
        return values if values.ndim else values.item()

    return OperatingPoint(
        value=shaped(hits / positives),
        threshold=shaped(thresholds),
        achieved=shaped(false_accepts / total),
        target=shaped(rates.ravel()),
        hits=shaped(hits),
        positives=positives,
        false_accepts=shaped(false_accepts),
        negatives=total,
        resolved=shaped(allowances(np.fmin(rates.ravel(), 1), total) > 0),
    )


def operating_point(
    positives: Floats,
    negatives: Floats,
    rates: Floats,
    rule: str = "strict",
    *,
    total: int | None = None,
    counts: Ints | None = None,
) -> OperatingPoint:
    """The share of positives accepted at each target false rate.

    With r = floor(rate × total): ``strict`` accepts above the (r+1)-th largest negative;
    ``inclusive`` accepts at or above the r-th largest, and only above the largest if r = 0;
    ``nearest`` takes the ROC point whose rate is nearest, the higher on a tie.

    Args:
        positives: (..., m) scores. Leading axes are separate systems.
        negatives: (..., n) scores: all, or an upper tail that reaches below every threshold.
        rates: A 0-d array, or a vector.
        rule: One of ``RULES``.
        total: The number of negatives, where only a tail is given.
        counts: (n,) how many times each negative occurs, if not once each.
    """
    _checks.choice(rule, "rule", RULES)
    total = negatives.shape[-1] if total is None else total
    allowed = np.minimum(allowances(rates.ravel(), total), total - 1)
    thresholds, cuts = _choose(negatives, counts, total, rates.ravel(), allowed, rule)
    return measure_at(positives, negatives, rates, cuts, thresholds, total, counts)
