"""1:N metrics from a probes × subjects score matrix. Rank ties count against the mate."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._types import Floats, Ints
from localscore.metrics._inputs import target_rates, without_nan
from localscore.metrics.base import Metric, Rates
from localscore.metrics.curves import Curve, curve_of
from localscore.metrics.direction import check_direction, some_pairs
from localscore.metrics.thresholds import OperatingPoint, measure_at, operating_point

if TYPE_CHECKING:
    from localscore.protocol.bootstrap import Bootstrap
    from localscore.scoring.summaries.summary import Summary


@dataclass(frozen=True)
class Fnir(Metric):
    """`fnir_at_fpir` as an object."""

    targets: tuple[float, ...] = (0.01,)
    rank: int = 1
    rule: str = "strict"
    name, higher_is_better, false_rate = "fnir", False, "FPIR"

    def __call__(self, summary: "Summary", boosts: Floats) -> Rates:
        return Rates.at(summary.fnir(boosts, self.targets, self.rank, self.rule))

    def replicates(self, summary: "Summary", boosts: Floats, bootstrap: "Bootstrap") -> Floats:
        return 1 - bootstrap.identified(summary, boosts, self.targets, self.rank)


def checked_mates(mates: ArrayLike, probes: int, subjects: int) -> Ints:
    """Each probe's column, or -1 if it is non-mated."""
    columns = _checks.labels(mates, "mates", probes)
    if columns.dtype.kind != "i" or columns.min() < -1 or columns.max() >= subjects:
        raise ValueError(
            f"mates must give each probe's column, from 0 to {subjects - 1}, or -1 if non-mated"
        )
    return columns


def require_mated(mates: Ints) -> None:
    """Refuse probes among which none is mated."""
    if mates.max() < 0:
        raise ValueError("no probe is mated: none has its subject in the gallery")


def require_non_mated(mates: Ints) -> None:
    """Refuse probes among which none is non-mated."""
    if mates.min() >= 0:
        raise ValueError("no probe is non-mated, so FPIR is undefined; leave some subjects out")


def _matrix(scores: ArrayLike, mates: ArrayLike, distance: bool | None) -> tuple[Floats, Ints]:
    matrix = _checks.floats(scores, "scores")
    if matrix.ndim != 2 or matrix.size == 0:
        raise ValueError(f"scores must have shape (probes, subjects), not {matrix.shape}")
    columns = checked_mates(mates, *matrix.shape)
    require_mated(columns)
    if distance is None:
        check_direction(*some_pairs(matrix, columns, np.arange(matrix.shape[1])))
    return without_nan(-matrix if distance else matrix, "scores"), columns


def _mate_scores_and_ranks(scores: Floats, mates: Ints) -> tuple[Floats, Ints]:
    own = scores[np.arange(len(scores)), mates]
    return own[mates >= 0], np.count_nonzero(scores >= own[:, None], axis=1)[mates >= 0]


def _open_set(
    scores: ArrayLike, mates: ArrayLike, rank: int, distance: bool | None
) -> tuple[Floats, Floats]:
    """Mates' scores, -inf where ranked too low, and non-mated probes' highest scores."""
    _checks.count(rank, "rank")
    matrix, columns = _matrix(scores, mates, distance)
    require_non_mated(columns)
    own, ranks = _mate_scores_and_ranks(matrix, columns)
    return np.where(ranks <= rank, own, -np.inf), matrix.max(axis=1)[columns < 0]


def fnir_at_fpir(
    scores: ArrayLike,
    mates: ArrayLike,
    fpir: ArrayLike = 0.01,
    rank: int = 1,
    *,
    rule: str = "strict",
    distance: bool | None = None,
) -> OperatingPoint:
    """The false negative identification rate at a target false positive identification rate.

    The negatives are each non-mated probe's highest score. A mated probe is a hit if its mate
    passes the threshold and is within ``rank``.

    Args:
        scores: (probes, subjects).
        mates: (probes,) each row's column, or -1 if non-mated.
        fpir: The target, as a fraction. A list gives array fields.
        rank: The worst rank that counts as a hit.
        rule: As in ``tar_at_far``.
        distance: Whether lower scores are more alike. If that is not said, scores that look
            reversed are refused.

    Returns:
        The FNIR as ``value``, with its threshold and counts.

    Examples:
        >>> fnir_at_fpir([[0.9, 0.1], [0.2, 0.4], [0.5, 0.3]], [0, 1, -1], fpir=0.1).value
        0.5
    """
    rates = target_rates(fpir, "fpir")
    point = operating_point(*_open_set(scores, mates, rank, distance), rates, rule)
    return point.as_misses().as_distances(distance)


def identification_at(
    scores: ArrayLike,
    mates: ArrayLike,
    threshold: float,
    rank: int = 1,
    *,
    distance: bool | None = None,
) -> OperatingPoint:
    """FNIR (``value``) and FPIR (``achieved``) when scores strictly beyond ``threshold`` pass.

    Returns:
        Both rates, with their counts.
    """
    cut = np.array([_checks.number(threshold, "threshold") * (-1 if distance else 1)])
    positives, negatives = _open_set(scores, mates, rank, distance)
    point = measure_at(positives, negatives, np.array(np.nan), cut, cut, len(negatives))
    return point.as_misses().as_distances(distance)


def open_set_curve(
    scores: ArrayLike, mates: ArrayLike, rank: int = 1, *, distance: bool | None = None
) -> Curve:
    """1 − FNIR against FPIR at every threshold.

    Returns:
        Every corner of the curve.
    """
    return curve_of(*_open_set(scores, mates, rank, distance), distance)


def cmc_of_ranks(own: Floats, ranks: Ints, subjects: int) -> Floats:
    """The CMC from mates' scores and ranks. A score of -inf is found at no rank."""
    found = np.bincount(ranks[own > -np.inf], minlength=subjects + 1)
    return np.cumsum(found[1:]) / len(ranks)


def cmc(scores: ArrayLike, mates: ArrayLike, *, distance: bool | None = None) -> Floats:
    """The share of mated probes whose mate is within each rank, rank 1 first.

    Non-mated probes (``mates`` of -1) are ignored.

    Returns:
        (subjects,) shares.

    Examples:
        >>> cmc([[0.9, 0.1], [0.6, 0.4]], [0, 1], distance=False).tolist()
        [0.5, 1.0]
    """
    matrix, columns = _matrix(scores, mates, distance)
    return cmc_of_ranks(*_mate_scores_and_ranks(matrix, columns), matrix.shape[1])
