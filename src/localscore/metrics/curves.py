"""Whole trade-off curves, from negatives that may arrive in blocks."""

from dataclasses import dataclass

import numpy as np

from localscore._types import Floats


@dataclass(frozen=True)
class Curve:
    """Every corner of an ROC curve, from accepting nothing to accepting everything.

    Attributes:
        thresholds: Each distinct positive score, twice: accepting above it, then at it too.
        false_rate: The FAR or FPIR at each.
        true_rate: The TAR, or 1 − FNIR, at each.
    """

    thresholds: Floats
    false_rate: Floats
    true_rate: Floats

    def equal_error_rate(self) -> float:
        """Where the line through the corners has equal false accept and false reject rates."""
        false = np.append(self.false_rate, 1.0)
        true = np.append(self.true_rate, self.true_rate[-1])
        return float(np.interp(0.0, false + true - 1, false))


class CurveCounter:
    """Counts negatives against each positive score, in memory that the positives alone set."""

    def __init__(self, positives: Floats) -> None:
        self._positives = len(positives)
        self._levels, self._at_level = np.unique(positives[positives > -np.inf], return_counts=True)
        self._above = np.zeros(len(self._levels), np.int64)
        self._at_or_above = np.zeros_like(self._above)
        self._accepted = 0

    def add(self, negatives: Floats) -> None:
        """Count a block of negatives. Entries of -inf are never accepted."""
        self._accepted += int(np.count_nonzero(negatives > -np.inf))
        ordered = negatives[negatives >= self._levels.min(initial=np.inf)]
        ordered.sort()
        self._above += len(ordered) - np.searchsorted(ordered, self._levels, "right")
        self._at_or_above += len(ordered) - np.searchsorted(ordered, self._levels, "left")

    def curve(self, negatives: int) -> Curve:
        """The curve, given how many negatives there were in all."""
        at_level = self._at_level[::-1]
        hits = np.cumsum(at_level)
        true = np.column_stack([hits - at_level, hits]).ravel()
        false = np.column_stack([self._above[::-1], self._at_or_above[::-1]]).ravel()
        return Curve(
            thresholds=np.r_[np.inf, np.repeat(self._levels[::-1], 2), -np.inf],
            false_rate=np.r_[0, false, self._accepted] / negatives,
            true_rate=np.r_[0, true, at_level.sum()] / self._positives,
        )


def curve_of(positives: Floats, negatives: Floats, distance: bool | None = False) -> Curve:
    """The curve of two vectors. ``distance`` says that they are negated distances."""
    counter = CurveCounter(positives)
    counter.add(negatives)
    found = counter.curve(len(negatives))
    return Curve(-found.thresholds, found.false_rate, found.true_rate) if distance else found
