"""The metrics' compiled loops. They are imported late, since most metrics need no numba."""

import numpy as np

from localscore._jit import kernel
from localscore._types import Bools, Floats, Ints

_RUN = 32


@kernel
def _rivals(row: Floats, ignored: Bools, lowest: float, out: Floats) -> int:
    """Copy the scores from ``lowest`` up to ``out``, and count them. -1 for NaN or infinity."""
    found = 0
    for start in range(0, len(row), _RUN):
        run, skip, reached = row[start : start + _RUN], ignored[start : start + _RUN], False
        for column in range(len(run)):  # This look is vectorised, and clears most runs.
            reached |= not run[column] < lowest
        if reached:
            for column in range(len(run)):
                out[found] = run[column]
                found += (not run[column] < lowest) & (not skip[column])
    bad = False
    for place in range(found):
        bad |= not out[place] < np.inf
    return -1 if bad else found


@kernel
def _keep_from(values: Floats, count: int, level: float) -> int:
    """Move those of the first ``count`` values that reach ``level`` to the front."""
    kept = 0
    for place in range(count):
        value = values[place]
        values[kept] = value
        kept += value >= level
    return kept


@kernel
def rank_mates(
    scores: Floats, junk: Bools, order: Ints, seen_by: Ints, starts: Ints, stops: Ints, own: Ints,
    trapezoid: bool, precisions: Floats, first: Ints,
) -> None:  # fmt: skip
    """Fill in each row's average precision, and the rank of its best mate.

    Row i's subject has the columns ``order[starts[i]:stops[i]]``, and the row ignores those that
    are ``seen_by`` its ``own`` camera. ``first`` is 0 for no mate, and -1 for a bad score.
    """
    ignored = junk.copy()
    mated, rivals = np.empty(len(junk), scores.dtype), np.empty(len(junk), scores.dtype)
    for probe in range(len(scores)):
        row, columns, count = scores[probe], order[starts[probe] : stops[probe]], 0
        sound = True
        for column in columns:
            ignored[column] = True
            mated[count] = row[column]
            if seen_by[column] != own[probe]:
                sound &= row[column] < np.inf
                count += 1
        levels = np.sort(mated[:count])
        left = _rivals(row, ignored, levels[0], rivals) if count else 0
        total, rank = 0.0, 0
        for place in range(count):  # From the worst mate up, so that ever fewer rivals matter.
            level, hits, ahead = levels[place], count - place, 0
            for rival in range(left):
                ahead += rivals[rival] >= level
            if 8 * ahead < left:
                left = _keep_from(rivals, left, level)
            rank = hits + ahead
            earlier = (hits - 1) / (rank - 1) if rank > 1 else 1.0
            total += (hits / rank + earlier) / 2 if trapezoid else hits / rank
        precisions[probe] = total / count if count else np.nan
        first[probe] = rank if sound and left >= 0 else -1
        for column in columns:
            ignored[column] = False


@kernel
def tally_pairs(
    accepted: Bools, mated: Bools, groups: Ints, first: Ints, second: Ints, counts: Ints
) -> None:
    """Count each pair in ``counts[mated, accepted, subject, group]``, once for each subject in it.

    The last subject stands for the whole group, and counts every pair once.
    """
    for pair in range(len(mated)):
        kind, passed, group = int(mated[pair]), int(accepted[pair]), groups[pair]
        counts[kind, passed, -1, group] += 1
        counts[kind, passed, first[pair], group] += 1
        counts[kind, passed, second[pair], group] += first[pair] != second[pair]
