"""Checks that the metrics share."""

from typing import Any

import numpy as np

from localscore import _checks
from localscore._types import Bools, Floats
from localscore.metrics.direction import check_direction

_GLANCE = 4000


def score_list(values: Any, name: str, distance: bool | None = False) -> Floats:
    """A non-empty vector in which higher is more alike. NaN is not looked for."""
    scores = _checks.floats(values, name)
    if scores.size == 0:
        raise ValueError(f"{name} is empty, so the rate is undefined")
    return -scores.ravel() if distance else scores.ravel()


def without_nan(scores: Floats, name: str) -> Floats:
    """The same scores, once none is NaN or a perfect infinity."""
    if not scores.max() < np.inf:
        bad = np.flatnonzero(~(scores < np.inf).reshape(len(scores), -1).all(axis=1))
        raise ValueError(
            f"{name} has NaN or infinite values in rows {_checks.listing(bad)} (from 0); mark a "
            "failure to acquire with -inf (+inf for a distance), which is never accepted"
        )
    return scores


def flagged_scores(scores: Any, mated: Any, distance: bool | None = False) -> tuple[Floats, Bools]:
    """Each pair's similarity and whether it is mated, once there are pairs of both kinds."""
    values = without_nan(score_list(scores, "scores", distance), "scores")
    flags = _checks.array(mated, "mated")
    if flags.size != len(values) or (flags.dtype != bool and not np.isin(flags, (0, 1)).all()):
        raise ValueError(f"mated must hold 0 or 1 for each of the {len(values):,} scores")
    if flags.all() or not flags.any():
        raise ValueError("there must be both mated and non-mated pairs")
    flags = flags.ravel().astype(bool, copy=False)
    if distance is None:
        some = slice(None, None, len(values) // _GLANCE * 2 + 1)  # Odd, as kinds may alternate.
        check_direction(values[some][flags[some]], values[some][~flags[some]])
    return values, flags


def target_rates(values: Any, name: str) -> Floats:
    """One rate or a list of them, as an array of the same shape."""
    if np.ndim(values) == 0:
        return np.array(
            _checks.rate(values[()] if isinstance(values, np.ndarray) else values, name)
        )
    if not len(values):
        raise ValueError(f"{name} needs at least one value")
    return np.array([_checks.rate(value, name) for value in values])
