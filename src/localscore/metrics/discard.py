"""Error-versus-discard (error-versus-reject) curves, which judge a quality score."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._types import Floats
from localscore.metrics._inputs import score_list, without_nan


@dataclass(frozen=True)
class DiscardCurve:
    """The false non-match rate that remains as the lowest-quality pairs are discarded.

    Attributes:
        discarded: The share of pairs discarded, from 0, one step per distinct quality.
        error: The error rate among the pairs that remain, from that step to the next.
    """

    discarded: Floats
    error: Floats

    def area(self, limit: float = 0.2) -> float:
        """The step integral of the error from 0 to a discard share of ``limit``."""
        if not 0 < _checks.number(limit, "limit") <= 1:
            raise ValueError(f"limit must be a share above 0 and at most 1, not {limit}")
        steps = int(np.searchsorted(self.discarded, limit))
        return float((np.diff(self.discarded[:steps], append=limit) * self.error[:steps]).sum())


def edc(pair_scores: ArrayLike, pair_quality: ArrayLike, threshold: float) -> DiscardCurve:
    """The error-versus-discard curve. An error is a score below ``threshold``.

    Pairs of equal quality are discarded together.

    Args:
        pair_scores: (pairs,) similarities of mated pairs.
        pair_quality: (pairs,), or (pairs, 2) for both samples, of which the lower counts.
        threshold: Fixed throughout.

    Returns:
        The share of errors among the pairs that remain, at each share discarded.
    """
    scores = without_nan(score_list(pair_scores, "pair_scores"), "pair_scores")
    quality = _checks.floats(pair_quality, "pair_quality")
    if quality.shape not in (scores.shape, (len(scores), 2)):
        raise ValueError(
            f"pair_quality must have shape ({len(scores)},) or ({len(scores)}, 2) to match "
            f"pair_scores, not {quality.shape}"
        )
    _checks.finite(quality, "pair_quality")
    if quality.ndim == 2:
        quality = np.minimum(quality[:, 0], quality[:, 1])
    wrong = np.sort(quality[scores < np.float64(_checks.number(threshold, "threshold"))])
    ordered = np.sort(quality)
    # Two plain sorts and one short search cost far less than an argsort of every pair.
    leaving = np.searchsorted(ordered, wrong, "right")
    left = np.repeat(np.arange(len(wrong), -1, -1), np.diff(leaving, prepend=0, append=len(scores)))
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    if len(starts) < len(left):
        left = left[starts]
    return DiscardCurve(starts / len(scores), left / (len(scores) - starts))
