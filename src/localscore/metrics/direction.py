"""Noticing distances that were given as similarities, or the reverse."""

import warnings

import numpy as np

from localscore._types import Array, Floats

_SAMPLE = 1000


def check_direction(
    genuine: Floats, impostor: Floats, distance: bool = False, *, errors: float = 3.0
) -> None:
    """Refuse scores of undeclared direction if genuine ones are mostly the less alike.

    Args:
        genuine: Scores of mated pairs.
        impostor: Scores of other pairs.
        distance: Whether they would otherwise be taken for distances.
        errors: By how many standard errors (Mann and Whitney's) chance must be ruled out.
    """
    samples = (scores[:: len(scores) // _SAMPLE + 1] for scores in (genuine, impostor))
    mated, others = (np.sort(scores[np.isfinite(scores)]) for scores in samples)
    if not (pairs := len(mated) * len(others)):
        return
    below = np.searchsorted(others, mated, "left") + np.searchsorted(others, mated, "right")
    lead = below.sum() / (2 * pairs)
    wrong = lead if distance else 1 - lead
    if wrong > 0.5 + errors * ((len(mated) + len(others) + 1) / (12 * pairs)) ** 0.5:
        raise ValueError(
            f"the scores look reversed: the genuine one is {'higher' if distance else 'lower'} in "
            f"{wrong:.0%} of pairs. Pass --distance (distance=True in Python) if lower is more "
            "alike, or --no-distance (distance=False) if higher is"
        )


def some_pairs(matrix: Floats, rows: Array, columns: Array) -> tuple[Floats, Floats]:
    """Genuine and impostor scores of up to 100 mated rows, given each row's and column's label."""
    some = np.flatnonzero(np.isin(rows, columns))
    some = some[:: len(some) // 100 + 1]
    block, mated = matrix[some], rows[some, None] == columns
    return block[mated], block[~mated]


def are_distances(genuine: Floats, impostor: Floats, declared: bool | None, named: bool) -> bool:
    """Whether a file's scores are distances: as declared, or as named unless they look reversed."""
    distance = named if declared is None else declared
    try:
        check_direction(genuine, impostor, distance, errors=0)
    except ValueError as error:
        if declared is None:
            raise
        warnings.warn(str(error).partition(". ")[0], stacklevel=2)
    return distance
