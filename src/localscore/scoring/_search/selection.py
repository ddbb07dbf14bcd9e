"""Kernels that keep each probe's best rows.

A list is sorted by falling score, then by rising position, and padded with -inf and -1.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from localscore._jit import inner_kernel, kernel
from localscore._types import Bools, Floats, Ints

_BUCKETS = 256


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
    """``maxima[b]`` is the largest of ``values[b::len(maxima)]``."""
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

    Until then, to a level that at least ``wanted`` maxima reach and not many more, by bisection.
    """
    if needed > -np.inf or wanted >= len(maxima):
        return needed
    total, spread, finite = 0.0, 0.0, 0  # Unlike a least and a greatest, these sums vectorise.
    for bucket in range(len(maxima)):
        total += maxima[bucket] if maxima[bucket] > -np.inf else 0.0
        finite += maxima[bucket] > -np.inf
    if wanted >= finite:
        return needed
    for bucket in range(len(maxima)):
        spread += abs(maxima[bucket] - total / finite) if maxima[bucket] > -np.inf else 0.0
    # By Markov's inequality, enough maxima lie above the one and too few above the other.
    low = total / finite - 0.5 * spread / (finite - wanted)
    high = total / finite + 0.5 * spread / wanted
    for _ in range(16 if low < high else 0):
        middle, reached = 0.5 * (low + high), 0
        for bucket in range(len(maxima)):
            reached += maxima[bucket] >= middle
        if reached < wanted:
            high = middle
        else:
            low = middle
            if reached <= wanted + wanted // 4:
                break
    return low if low <= high else needed  # The sums may have overflowed.


@inner_kernel
def between(line: Floats, maxima: Floats, low: float, high: float, picked: Ints) -> int:
    """List the positions whose value is from ``low`` to below ``high``, with few branches.

    ``picked`` has room for every position, and after those for every bucket.
    """
    buckets, count = picked[len(line) + 1 :], 0
    for bucket in range(len(maxima)):
        buckets[np.uint64(count)] = bucket
        count += maxima[bucket] >= low
    found = 0
    for bucket in buckets[:count]:
        for position in range(bucket, len(line), len(maxima)):
            value = line[np.uint64(position)]
            picked[np.uint64(found)] = position
            found += (value >= low) & (value < high)
    return found


def scratch(width: int, like: Floats) -> tuple[Floats, Ints]:
    """Room for the bucket maxima and the candidates of lines up to ``width`` long."""
    return np.empty(_BUCKETS, like.dtype), np.empty(width + _BUCKETS + 2, np.int64)


@inner_kernel
def _select(
    block: Floats, rules: Rules, scores: Floats, found: Ints, maxima: Floats, picked: Ints
) -> None:
    depth, ruled = scores.shape[1], len(rules.groups) > 0
    for probe in range(len(block)):
        line = block[probe]
        bucket_maxima(line, maxima)
        # The likely winners go first, so that few others pass the list's last score.
        high, wanted = np.inf, depth
        while high > scores[probe, depth - 1]:
            low = next_level(maxima, wanted, scores[probe, depth - 1])
            for row in picked[: between(line, maxima, low, high, picked)]:
                slot = slot_for(found, probe, row, rules) if ruled else depth - 1
                if slot >= 0:
                    insert(scores, found, probe, slot, line[row], row)
            high, wanted = min(high, low), 3 * wanted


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
        _select(block, rules, scores, found, *scratch(block.shape[1], block))
    return scores, found


def runs(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """The ranges ``starts[i]:stops[i]`` joined, and where each begins in the result."""
    edges = np.concatenate([[0], np.cumsum(stops - starts)])
    return np.arange(edges[-1]) + np.repeat(starts - edges[:-1], stops - starts), edges


def joined(lists: Iterable[tuple[Floats, Ints]]) -> tuple[Floats, Ints]:
    """The lists of consecutive blocks of probes, as one."""
    scores, found = zip(*lists, strict=True)
    return np.concatenate(scores), np.concatenate(found)
