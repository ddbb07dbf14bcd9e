"""The compiled loops of labels, templates and pair scores. Callers check every index first."""

import numpy as np

from localscore._jit import summing_kernel
from localscore._machine import in_threads, spans, thread_count
from localscore._types import Floats, Ints

_SERIAL_WORK = 1 << 21


def _shares(total: int, work: int) -> list[slice]:
    """One slice of ``range(total)`` per thread, or a single one for a small job."""
    return spans(total, total if work < _SERIAL_WORK else -(-total // thread_count()))


def weighted_sums(
    rows: Floats, groups: Ints, weights: Floats, count: int, dtype: type | np.dtype[np.floating]
) -> tuple[Floats, bool]:
    """Each group's Σ weight · row, added in double precision, and whether all rows are finite."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))])
    order = _by_group(groups, starts)
    sums = np.empty((count, rows.shape[1]), dtype)

    def fill(span: slice) -> bool:
        return _add(rows, weights, order, starts[span.start : span.stop + 1], sums[span])

    return sums, all(in_threads(fill, _shares(count, rows.size)))


@summing_kernel
def _by_group(groups: Ints, starts: Ints) -> Ints:
    order = np.empty(len(groups), np.int64)
    filled = starts.copy()
    for row in range(len(groups)):
        order[filled[groups[row]]] = row
        filled[groups[row]] += 1
    return order


@summing_kernel
def _add(rows: Floats, weights: Floats, order: Ints, starts: Ints, sums: Floats) -> bool:
    total = np.empty(rows.shape[1])
    faults = 0
    for group in range(len(sums)):
        total[:] = 0.0
        last = starts[group + 1] - 1
        # Four rows at a time keep four reads from memory in flight; a short run repeats its last
        # row at weight 0. That weight is multiplied too, so infinity still shows, as NaN.
        for at in range(starts[group], last + 1, 4):
            i, j = order[at], order[min(at + 1, last)]
            k, m = order[min(at + 2, last)], order[min(at + 3, last)]
            a, b = weights[i], weights[j] * (at + 1 <= last)
            c, d = weights[k] * (at + 2 <= last), weights[m] * (at + 3 <= last)
            for column in range(len(total)):
                near = a * rows[i, column] + b * rows[j, column]
                total[column] += near + c * rows[k, column] + d * rows[m, column]
        for column in range(len(total)):
            sums[group, column] = total[column]
            faults += not abs(total[column]) < np.inf
    return faults == 0


def part_cosines(
    left: Floats, first: Ints, right: Floats, second: Ints, *, without_left: bool = False
) -> Floats:
    """cos(left[first], right[second]) for each pair, averaged over parts; 0 for a zero vector.

    Both sides have shape (n, parts, channels). With ``without_left``, the right side is
    right[second] − left[first]. Nothing is gathered, so only the result takes memory.
    """
    found = np.empty(len(first))

    def fill(span: slice) -> None:
        _cosines(left, first[span], right, second[span], float(without_left), found[span])

    in_threads(fill, _shares(len(first), len(first) * left[0].size))
    return found


@summing_kernel
def _cosines(
    left: Floats, first: Ints, right: Floats, second: Ints, removed: float, found: Floats
) -> None:
    _, parts, channels = left.shape
    for pair in range(len(found)):
        total = 0.0
        for part in range(parts):
            one, other = left[first[pair], part], right[second[pair], part]
            dot = one_square = other_square = 0.0
            for channel in range(channels):
                a = np.float64(one[channel])
                b = other[channel] - removed * a
                dot += a * b
                one_square += a * a
                other_square += b * b
            if one_square * other_square > 0:
                total += dot / np.sqrt(one_square * other_square)
        found[pair] = min(1.0, max(-1.0, total / parts))
