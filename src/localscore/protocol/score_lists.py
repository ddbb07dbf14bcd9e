"""Metrics of comparison scores that another system produced."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from localscore import _checks, metrics
from localscore._types import Floats, Ints
from localscore.io.containers import ScoreLists
from localscore.metrics import Curve, OperatingPoint
from localscore.metrics.direction import check_direction
from localscore.metrics.thresholds import measure_at


@dataclass(frozen=True)
class ListResult:
    """What `measure_lists` finds. The 1:N fields are empty unless the scores form a matrix.

    Attributes:
        verification: TAR at each target FAR and each threshold, among acquired comparisons.
        roc: The whole trade-off, among acquired comparisons.
        identification: FNIR at each target FPIR and each threshold. A failure is a miss.
        open_set: The whole open-set trade-off.
        cmc: The share of mated probes found within each rank, rank 1 first.
    """

    verification: list[OperatingPoint]
    roc: Curve
    identification: list[OperatingPoint]
    open_set: Curve | None
    cmc: Floats | None


def measure_lists(
    lists: ScoreLists,
    *,
    far: Any = (1e-3, 1e-2),
    fpir: Any = (0.01, 0.05),
    thresholds: Any = (),
    rank: int = 1,
    rule: str = "strict",
    distance: bool | None = None,
) -> ListResult:
    """Verification metrics, and identification metrics where every probe met every model.

    Args:
        lists: From `localscore.io.read_scores` or `localscore.io.read_score_lists`.
        far: Target false accept rates.
        fpir: Target false positive identification rates.
        thresholds: Fixed thresholds to measure at. A score must lie strictly beyond one to pass,
            or at it too under the ``inclusive`` rule.
        rank: The worst rank that counts as a hit. A subject scores as its best model.
        rule: How a target becomes a threshold, as in `localscore.metrics.tar_at_far`.
        distance: Whether lower is more alike. By default, what the file declares.
    """
    if distance is None:
        distance = lists.distance
        check_direction(lists.genuine, lists.impostor, distance)
    sign = -1.0 if distance else 1.0
    fpirs = [_checks.rate(rate, "fpir") for rate in _checks.several(fpir, "fpir")]
    _checks.count(rank, "rank")
    fixed = [sign * _checks.number(value, "threshold") for value in thresholds]
    cuts = [np.nextafter(value, -np.inf) if rule == "inclusive" else value for value in fixed]

    def at_thresholds(positives: Floats, negatives: Floats) -> list[OperatingPoint]:
        no_target, total = np.array(np.nan), len(negatives)
        return [
            measure_at(positives, negatives, no_target, np.array([cut]), np.array([value]), total)
            for value, cut in zip(fixed, cuts, strict=True)
        ]

    genuine, impostor = (
        (-lists.genuine, -lists.impostor) if distance else (lists.genuine, lists.impostor)
    )
    verification = [
        metrics.tar_at_far(genuine, impostor, rate, rule=rule, distance=False)
        for rate in _checks.several(far, "far")
    ] + at_thresholds(genuine, impostor)
    roc = metrics.roc(lists.genuine, lists.impostor, distance=distance)
    identification: list[OperatingPoint] = []
    open_set = cmc = None
    if lists.matrix is not None and lists.model_subjects is not None and lists.mates is not None:
        scores, mates = _best_models(sign * lists.matrix, lists.model_subjects), lists.mates
        cmc = metrics.cmc(scores, mates, distance=False)
        if mates.min() < 0:
            open_set = metrics.open_set_curve(sign * scores, mates, rank, distance=distance)
            identification = [
                metrics.fnir_at_fpir(scores, mates, f, rank, rule=rule, distance=False)
                for f in fpirs
            ]
            identification += [
                replace(
                    metrics.identification_at(scores, mates, cut, rank, distance=False),
                    threshold=value,
                )
                for value, cut in zip(fixed, cuts, strict=True)
            ]
    return ListResult(
        [point.as_distances(distance) for point in verification],
        roc,
        [point.as_distances(distance) for point in identification],
        open_set,
        cmc,
    )


def _best_models(matrix: Floats, subjects: Ints) -> Floats:
    """Each subject's best score. A failure to acquire is -inf, which is never accepted."""
    order = np.argsort(subjects, kind="stable")
    starts = np.flatnonzero(np.diff(subjects[order], prepend=-1))
    best: Floats = np.fmax.reduceat(matrix[:, order], starts, axis=1)
    return np.where(np.isnan(best), -np.inf, best)
