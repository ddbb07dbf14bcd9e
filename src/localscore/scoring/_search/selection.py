"""Kernels that keep each probe's best rows.

A list is sorted by falling score, then by rising position, and padded with -inf and -1.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from localscore._jit import inner_kernel, kernel
from localscore._types import Bools, Floats, Ints
from localscore.scoring._search import WORD, lanes

_BUCKETS = 256
_AT_ONCE = 3
_LARGEST = 1e38  # Within float32.


class Rules(NamedTuple):
    """Which rows may enter a probe's list. Empty arrays switch a rule off."""

    groups: Ints  # (rows,) ascending
    cameras: Ints  # (rows,)
    present: Bools  # (groups,) rows of other groups are skipped
    own_group: Ints  # (probes,) whose rows are skipped,
    own_camera: Ints  # (probes,) or only those from this camera
    cap: int  # the most entries from one group; 0 for any number


_NONE = np.empty(0, np.int64)
NO_RULES = Rules(_NONE, _NONE, np.empty(0, np.bool_), _NONE, _NONE, 0)


@inner_kernel
def last_of_group(found: Ints, probe: int, groups: Ints, group: int, cap: int) -> int:
    """The slot that a new entry of ``group`` must beat, and replaces."""
    seen = 0
    for slot in range(found.shape[1]):
        if found[probe, slot] < 0:
            break
        seen += groups[found[probe, slot]] == group
        if seen == cap:
            return slot
    return int(found.shape[1] - 1)


@inner_kernel
def insert(scores: Floats, found: Ints, probe: int, slot: int, score: float, row: int) -> bool:
    """Put a row in its place, if it beats the entry at ``slot``, which then drops out."""
    if score < scores[probe, slot] or (score == scores[probe, slot] and row > found[probe, slot]):
        return False
    while slot > 0:
        above = scores[probe, slot - 1]
        if above > score or (above == score and found[probe, slot - 1] < row):
            break
        scores[probe, slot], found[probe, slot] = above, found[probe, slot - 1]
        slot -= 1
    scores[probe, slot], found[probe, slot] = score, row
    return True


@inner_kernel
def _skipped(probe: int, row: int, rules: Rules) -> bool:
    group = rules.groups[row]
    if len(rules.present) and not rules.present[group]:
        return True
    own = len(rules.own_group) > 0 and rules.own_group[probe] == group
    return bool(own and (len(rules.cameras) == 0 or rules.cameras[row] == rules.own_camera[probe]))


@inner_kernel
def slot_for(found: Ints, probe: int, row: int, rules: Rules) -> int:
    """The slot that ``row`` must beat, or -1 if the rules keep it out."""
    if _skipped(probe, row, rules):
        return -1
    if rules.cap:
        return last_of_group(found, probe, rules.groups, rules.groups[row], rules.cap)
    return int(found.shape[1] - 1)


@inner_kernel
def bucket_maxima(values: Floats, maxima: Floats) -> None:
    """``maxima[b]`` is the largest of ``values[b::_BUCKETS]``."""
    for bucket in range(_BUCKETS):
        maxima[bucket] = -np.inf
    whole = len(values) - len(values) % (4 * _BUCKETS)
    for start in range(0, whole, 4 * _BUCKETS):  # Four at a time, as stores are the slow part.
        chunk = values[start:]
        for bucket in range(_BUCKETS):
            best = maxima[bucket]
            for row in range(4):
                value = chunk[np.uint64(row * _BUCKETS + bucket)]
                best = value if value > best else best
            maxima[bucket] = best
    for start in range(whole, len(values), _BUCKETS):
        chunk = values[start : start + _BUCKETS]
        for bucket in range(len(chunk)):
            maxima[bucket] = chunk[bucket] if chunk[bucket] > maxima[bucket] else maxima[bucket]


@inner_kernel
def next_level(maxima: Floats, wanted: int, needed: float) -> float:
    """How far down to look next: to what is ``needed``, once a list is full.

    Until then, to a level that at least ``wanted`` buckets reach and not many more, by quickselect.
    """
    if needed > -np.inf or wanted >= _BUCKETS:
        return needed
    low, high, turn = needed, np.inf, 0
    for start in range(0, _BUCKETS, WORD):
        undecided = lanes.below(maxima, start, high) & ~lanes.below(
            maxima, start, max(low, -_LARGEST)
        )
        while undecided:
            turn = (turn + 25) % WORD  # So that sorted values take no longer.
            lane = lanes.first(undecided >> turn << turn or undecided)
            pivot, reached = np.float64(maxima[start + lane]), _BUCKETS
            for word in range(0, _BUCKETS, WORD):
                reached -= lanes.count(lanes.below(maxima, word, pivot))
            if wanted <= reached <= wanted + wanted // 4 + 1:
                return pivot
            if reached < wanted:
                high, undecided = pivot, undecided & lanes.below(maxima, start, pivot)
            else:  # What lies below the next float32 up is decided, the pivot and its ties too.
                low = pivot
                undecided &= ~lanes.below(maxima, start, pivot + 2e-7 * abs(pivot) + 1e-30)
    return low


@inner_kernel
def between(line: Floats, low: float, high: float, picked: Ints) -> int:
    """List the positions whose value is from ``low`` to below ``high``, with few branches.

    The line is float32, and both limits are rounded to that. ``picked`` is from `scratch`.
    """
    found, whole = 0, len(line) - len(line) % WORD
    for start in range(0, whole, WORD):
        bits = lanes.below(line, start, high) & ~lanes.below(line, start, low)
        slot, found = found, found + lanes.count(bits)
        while True:  # A few too many, as the processor cannot foresee where to stop.
            for _ in range(_AT_ONCE):
                picked[np.uint64(slot)] = start + lanes.first(bits)
                slot, bits = slot + 1, bits & bits - 1
            if not bits:
                break
    for position in range(whole, len(line)):
        value = line[np.uint64(position)]
        picked[np.uint64(found)] = position
        found += (value >= np.float32(low)) & (value < np.float32(high))
    return found


@inner_kernel
def best_first(line: Floats, picked: Ints, count: int, room: Floats) -> None:
    """Sort a few positions by falling value. Each then enters a list near its end, if at all."""
    if not 2 < count <= 2 * WORD:
        return
    values, order = room[_BUCKETS:], picked[len(picked) - 2 * WORD :]
    for slot in range(2 * WORD):
        values[slot], order[slot] = np.inf, -1
    for slot in range(count):
        values[slot] = line[np.uint64(picked[slot])]
    for slot in range(count):
        value = np.float64(values[slot])
        rank = lanes.count(lanes.below(values, 0, value))
        rank += lanes.count(lanes.below(values, WORD, value)) if count > WORD else 0
        while order[rank] >= 0:
            rank += 1
        order[rank] = picked[slot]
    for slot in range(count):
        picked[slot] = order[count - 1 - slot]


def scratch(width: int) -> tuple[Floats, Ints]:
    """Room for the bucket maxima and the candidates of lines up to ``width`` long.

    Each ends in a part that `best_first` works in.
    """
    return np.empty(_BUCKETS + 2 * WORD, np.float32), np.empty(
        width + _AT_ONCE + 2 * WORD, np.int64
    )


@inner_kernel
def _select(
    block: Floats, rules: Rules, scores: Floats, found: Ints, line: Floats, maxima: Floats,
    picked: Ints,
) -> None:  # fmt: skip
    """Candidates are found in a float32 ``line``, since rounding keeps the scores' order.

    It is measured from the first score, so that scores which lie close together stay apart.
    """
    depth, ruled = scores.shape[1], len(rules.groups) > 0
    for probe in range(len(block)):
        origin = block[probe, 0] if abs(block[probe, 0]) < _LARGEST else 0.0
        for row in range(len(line)):
            value = block[probe, row] - origin
            line[row] = _LARGEST if value > _LARGEST else value
        bucket_maxima(line, maxima)
        # The likely winners go first, so that few others pass the list's last score.
        high, wanted, needed = np.inf, depth, -np.inf
        free = 0  # The list's first empty slot, or its last one.
        while high > needed:
            low = next_level(maxima, wanted, needed)
            count = between(line, low, high, picked)
            best_first(line, picked, count, maxima)
            for row in picked[:count]:
                slot = slot_for(found, probe, row, rules) if ruled else depth - 1
                if slot >= 0:
                    insert(scores, found, probe, min(slot, free), block[probe, row], row)
                    free += (free < depth - 1) & (found[probe, free] >= 0)
            high, wanted = min(high, low), 3 * wanted
            needed = min(scores[probe, -1] - origin, _LARGEST)


@kernel
def _take_in_order(block: Floats, order: Ints, rules: Rules, scores: Floats, found: Ints) -> None:
    """Fill the lists from each row's columns, given best first."""
    taken = np.empty(rules.groups[-1] + 1 if rules.cap else 0, np.int64)
    for probe in range(len(block)):
        taken[:], slot = 0, 0
        for row in order[probe]:
            if slot == scores.shape[1] or not block[probe, row] > -np.inf:
                break
            if len(rules.groups) and _skipped(probe, row, rules):
                continue
            if rules.cap:
                taken[rules.groups[row]] += 1
                if taken[rules.groups[row]] > rules.cap:
                    continue
            scores[probe, slot], found[probe, slot] = block[probe, row], row
            slot += 1


def worth_sorting(depth: int, rows: int) -> bool:
    """Whether sorting all the rows beats filling a list by insertion, which takes depth² steps."""
    return min(depth, rows) ** 2 > 256 * rows


def empty_lists(probes: int, depth: int) -> tuple[Floats, Ints]:
    """Lists that hold only padding."""
    scores, found = np.empty((probes, depth)), np.empty((probes, depth), np.int64)
    scores.fill(-np.inf)  # For one probe, np.full would take thrice as long.
    found.fill(-1)
    return scores, found


def leading(block: Floats, depth: int, rules: Rules = NO_RULES) -> tuple[Floats, Ints]:
    """The ``depth`` highest float64 scores of each row, and their columns."""
    scores, found = empty_lists(len(block), depth)
    if worth_sorting(depth, block.shape[1]):
        _take_in_order(block, np.argsort(-block, kind="stable"), rules, scores, found)
    else:
        line = np.empty(block.shape[1], np.float32)
        _select(block, rules, scores, found, line, *scratch(len(line)))
    return scores, found


def runs(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """The ranges ``starts[i]:stops[i]`` joined, and where each begins in the result."""
    edges = np.concatenate([[0], np.cumsum(stops - starts)])
    return np.arange(edges[-1]) + np.repeat(starts - edges[:-1], stops - starts), edges


def joined(lists: Iterable[tuple[Floats, Ints]]) -> tuple[Floats, Ints]:
    """The scores and positions of consecutive blocks of probes, as one."""
    scores, found = zip(*lists, strict=True)
    return np.concatenate(scores), np.concatenate(found)
