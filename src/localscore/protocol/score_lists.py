"""Metrics of comparison scores that another system produced."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from localscore import _checks, metrics
from localscore._codes import linked
from localscore._types import Floats, Ints
from localscore.io.containers import ScoreLists, Trials
from localscore.metrics import GroupErrors, OperatingPoint
from localscore.metrics.direction import check_direction
from localscore.metrics.thresholds import cuts_of, measure_at
from localscore.protocol.list_result import ListResult


def measure_lists(
    lists: ScoreLists,
    *,
    far: float | Sequence[float] = (1e-3, 1e-2),
    fpir: float | Sequence[float] = (0.01, 0.05),
    thresholds: Sequence[float] = (),
    rank: int = 1,
    rule: str = "strict",
    distance: bool | None = None,
    prior: float = 0.01,
    miss_cost: float = 1.0,
    false_alarm_cost: float = 1.0,
    folds: int | None = None,
) -> ListResult:
    """Every metric that a file of scores allows, as ``localscore metrics`` prints them.

    Args:
        lists: From `localscore.io.read_scores` or `localscore.io.read_score_lists`.
        far: Target false accept rates.
        fpir: Target false positive identification rates.
        thresholds: Fixed thresholds to measure at. A score must lie strictly beyond one to pass,
            or at it too under the ``inclusive`` rule.
        rank: The worst rank that counts as a hit. A subject scores as its best model.
        rule: How a target becomes a threshold, as in `localscore.metrics.tar_at_far`.
        distance: Whether lower is more alike. By default, what the file declares.
        prior: As in `localscore.metrics.min_dcf`.
        miss_cost: Likewise.
        false_alarm_cost: Likewise.
        folds: Cut the trials into this many equal runs, in place of any folds of their own.

    Returns:
        TAR, EER and the detection costs; FNIR and the CMC where every probe met every model; and
        accuracy by fold, and rates by group, where the trials have those.

    Examples:
        >>> lists = ScoreLists(np.array([0.9, 0.8, 0.3]), np.array([0.5, 0.1]), genuine_failures=1)
        >>> result = measure_lists(lists, far=0.01)
        >>> result.verification[0].hits, result.tar_with_failures
        (2, [0.5])
    """
    if distance is None:
        distance = lists.distance
        check_direction(lists.genuine, lists.impostor, distance)
    sign = -1.0 if distance else 1.0
    fpirs = [_checks.rate(rate, "fpir") for rate in _checks.several(fpir, "fpir")]
    _checks.count(rank, "rank")
    fixed = [sign * _checks.number(value, "threshold") for value in thresholds]

    cuts = [np.nextafter(at, -np.inf) if rule == "inclusive" else at for at in fixed]
    sides = (-lists.genuine, -lists.impostor) if distance else (lists.genuine, lists.impostor)
    verification = [
        metrics.tar_at_far(*sides, rate, rule=rule, distance=False)
        for rate in _checks.several(far, "far")
    ] + [
        measure_at(*sides, np.array(np.nan), np.array([cut]), np.array([at]), len(sides[1]))
        for at, cut in zip(fixed, cuts, strict=True)
    ]
    costs = {"prior": prior, "miss_cost": miss_cost, "false_alarm_cost": false_alarm_cost}
    result = ListResult(
        lists=lists,
        settings={"rule": rule, "rank": rank, "distance": distance, **costs},
        verification=[point.as_distances(distance) for point in verification],
        roc=metrics.roc(lists.genuine, lists.impostor, distance=distance),
        min_dcf=metrics.min_dcf(lists.genuine, lists.impostor, **costs, distance=distance),
        actual_dcf=None if distance else metrics.actual_dcf(*sides, **costs),
        cllr=None if distance else metrics.cllr(*sides),
    )
    if lists.trials is not None:
        shared = [float(cuts_of(point, rule)) for point in verification]
        result = _with_trials(result, lists.trials, sign, shared, folds)
    elif folds is not None:
        raise ValueError("folds need one list of trials, not separate lists of scores")
    if lists.matrix is None or lists.model_subjects is None or lists.mates is None:
        return result
    scores, mates = _best_models(sign * lists.matrix, lists.model_subjects), lists.mates
    result = replace(result, cmc=metrics.cmc(scores, mates, distance=False))
    if mates.min() >= 0:
        return result
    points: list[OperatingPoint] = [
        metrics.fnir_at_fpir(scores, mates, rate, rank, rule=rule, distance=False) for rate in fpirs
    ] + [
        replace(metrics.identification_at(scores, mates, cut, rank, distance=False), threshold=at)
        for at, cut in zip(fixed, cuts, strict=True)
    ]
    return replace(
        result,
        identification=[point.as_distances(distance) for point in points],
        open_set=metrics.open_set_curve(sign * scores, mates, rank, distance=distance),
    )


def _with_trials(
    result: ListResult, trials: Trials, sign: float, cuts: list[float], count: int | None
) -> ListResult:
    """Add what needs each trial's own row: accuracy by fold, and rates by group."""
    if trials.scores is None or trials.mated is None:
        return result
    runs = trials.folds if count is None else count
    if runs is not None and (count or len(np.unique(runs)) > 1):
        scores = np.where(np.isnan(trials.scores), -sign * np.inf, trials.scores)
        folds = metrics.fold_accuracy(scores, trials.mated, runs, distance=sign < 0)
        result = replace(result, folds=folds)
    if trials.groups is None:
        return result
    kept = ~np.isnan(trials.scores)
    given = sign * trials.scores[kept], trials.mated[kept], trials.groups[kept]
    first, second = _subjects(trials)[:, kept]
    groups: list[GroupErrors] = [
        replace(
            metrics.group_rates(*given, (first, second), threshold=cut, distance=False),
            threshold=at.threshold,
        )
        for cut, at in zip(np.nan_to_num(cuts), result.verification, strict=True)
    ]
    return replace(result, groups=groups)


def _subjects(trials: Trials) -> Ints:
    """(2, trials) both sides' subjects: as named, or as genuine trials link the samples."""
    if trials.subjects is not None:
        return trials.subjects
    if trials.ids is None or trials.pairs is None:
        return np.tile(np.arange(len(trials)), (2, 1))
    return linked(len(trials.ids), *trials.pairs[:, trials.mated])[trials.pairs]


def _best_models(matrix: Floats, subjects: Ints) -> Floats:
    """Each subject's best score. A failure to acquire is -inf, which is never accepted."""
    order = np.argsort(subjects, kind="stable")
    starts = np.flatnonzero(np.diff(subjects[order], prepend=-1))
    best: Floats = np.fmax.reduceat(matrix[:, order], starts, axis=1)
    return np.where(np.isnan(best), -np.inf, best)
