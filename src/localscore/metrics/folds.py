"""Verification accuracy with a cross-validated threshold, as LFW reports it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._codes import encode
from localscore._types import Floats, Ints
from localscore.metrics._inputs import flagged_scores

MOST_FOLDS = 100
_GRID = 512


@dataclass(frozen=True)
class FoldAccuracy:
    """The share of pairs decided correctly.

    Attributes:
        value: The mean over the folds.
        deviation: The sample standard deviation over the folds.
        standard_error: That over the root of their number, which is LFW's own ±.
        accuracies: (folds,) each fold's share.
        thresholds: (folds,) each fold's threshold. Scores strictly above it are accepted.
    """

    value: float
    deviation: float
    standard_error: float
    accuracies: Floats
    thresholds: Floats


def fold_accuracy(
    scores: ArrayLike, mated: ArrayLike, folds: ArrayLike = 10, *, distance: bool | None = None
) -> FoldAccuracy:
    """Each fold's accuracy at the threshold that is most accurate on all the other folds.

    That threshold lies midway between two neighbouring scores of the other folds. Of equally good
    ones, the lowest is taken.

    Args:
        scores: (pairs,) similarities. -inf is a failure that is never accepted.
        mated: (pairs,) 1 or True where both samples are of one subject.
        folds: How many equal runs of consecutive pairs there are, or (pairs,) each pair's fold.
        distance: Whether lower scores are more alike. If that is not said, scores that look
            reversed are refused.

    Returns:
        The mean accuracy, its spread, and each fold's accuracy and threshold.

    Examples:
        >>> fold_accuracy([0.9, 0.1, 0.4, 0.2], [1, 0, 1, 0], folds=2).accuracies.tolist()
        [1.0, 0.5]
    """
    values, flags = flagged_scores(scores, mated, distance)
    fold, count = _fold_numbers(folds, len(values))
    kind = 2 * fold.astype(np.uint8) + flags
    order = np.argsort(kind, kind="stable")
    runs = np.split(values[order], np.searchsorted(kind[order], np.arange(1, 2 * count)))
    for run in runs:
        run.sort()

    def errors(misses_at: Floats, alarms_at: Floats) -> Ints:
        """(folds, thresholds) misses at the first thresholds, plus false accepts at the second."""
        misses = [np.searchsorted(run, misses_at, "right") for run in runs[1::2]]
        alarms = [len(run) - np.searchsorted(run, alarms_at, "right") for run in runs[::2]]
        return np.array(misses) + np.array(alarms)

    def of_others(counts: Ints) -> Ints:
        others: Ints = counts.sum(axis=0) - counts
        return others

    # Misses only rise and false accepts only fall, which bounds the errors between two points of a
    # coarse grid. Only the scores where that bound could beat the grid's best need trying.
    grid = np.r_[-np.inf, np.sort(values[:: len(values) // _GRID + 1]), np.inf]
    reached = of_others(errors(grid, grid)).min(axis=1, keepdims=True)
    cells = np.flatnonzero((of_others(errors(grid[:-1], grid[1:])) <= reached).any(axis=0))
    ends = grid[[cells[0], cells[-1] + 1]]
    inside = [run[slice(*np.searchsorted(run, ends, "right"))] for run in runs]
    levels = np.unique(np.concatenate([ends[:1], *inside]))
    best = levels[of_others(errors(levels, levels)).argmin(axis=1)]

    thresholds = np.array([_midway(runs, held, level) for held, level in enumerate(best)])
    sizes = np.array([len(run) for run in runs]).reshape(count, 2).sum(axis=1)
    accuracies = 1 - errors(thresholds, thresholds).diagonal() / sizes
    deviation = float(accuracies.std(ddof=1))
    mean = float(accuracies.mean())
    thresholds = -thresholds if distance else thresholds
    return FoldAccuracy(mean, deviation, deviation / count**0.5, accuracies, thresholds)


def _fold_numbers(folds: ArrayLike, pairs: int) -> tuple[Ints, int]:
    if np.ndim(folds) == 0:
        count = _checks.count(folds, "folds", 2)
        if pairs % count:
            raise ValueError(f"{pairs:,} pairs make no {count} equal folds; give each pair's fold")
        numbers: Ints = np.arange(count, dtype=np.int32).repeat(pairs // count)
    else:
        names, numbers = encode(_checks.labels(folds, "folds", pairs))
        count = len(names)
    if not 2 <= count <= MOST_FOLDS:
        raise ValueError(f"there must be from 2 to {MOST_FOLDS} folds, not {count:,}")
    return numbers, count


def _midway(runs: list[Floats], held: int, level: float) -> float:
    """Halfway from ``level`` to the next higher score outside the fold ``held``."""
    others = (run for place, run in enumerate(runs) if place // 2 != held)
    higher = (run[np.searchsorted(run, level, "right") :] for run in others)
    following = min((float(run[0]) for run in higher if len(run)), default=np.inf)
    return level if level == -np.inf else (level + following) / 2
