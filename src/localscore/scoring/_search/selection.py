"""Kernels that keep each probe's best rows: from exact scores, or from upper bounds on them.

A list is sorted by falling score, then by rising position, and padded with -inf and -1.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from localscore._jit import filling_kernel, inner_kernel, kernel
from localscore._types import Array, Bools, Floats, Ints
from localscore.scoring.arithmetic import pair_score

TILE = 4096
"""Gallery rows whose bounds are held at once."""
_BUCKETS = 256


class Rules(NamedTuple):
    """Which rows may enter a probe's list. Empty arrays switch a rule off."""

    groups: Ints  # (rows,) ascending
    cameras: Ints  # (rows,)
    present: Bools  # (groups,) rows of other groups are skipped
    own_group: Ints  # (probes,) whose rows are skipped,
    own_camera: Ints  # (probes,) or only those from this camera
    cap: int  # the most entries from one group; 0 for any number


class Exact(NamedTuple):
    """What it takes to score a row exactly: the fields of ``Samples``, and where to look."""

    rows: Floats
    scales: Floats
    hashes: Array
    order: Ints
    cosine: bool
    places: Ints  # (screened rows,) each one's position, ascending, or -1 if it has left


_NONE = np.empty(0, np.int64)
NO_RULES = Rules(_NONE, _NONE, np.empty(0, np.bool_), _NONE, _NONE, 0)


@inner_kernel
def _last_of_group(found: Ints, probe: int, groups: Ints, group: int, cap: int) -> int:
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
def _insert(scores: Floats, found: Ints, probe: int, slot: int, score: float, row: int) -> bool:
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
def _slot(found: Ints, probe: int, row: int, rules: Rules) -> int:
    """The slot that ``row`` must beat, or -1 if the rules keep it out."""
    if _skipped(probe, row, rules):
        return -1
    if rules.cap:
        return _last_of_group(found, probe, rules.groups, rules.groups[row], rules.cap)
    return int(found.shape[1] - 1)


@inner_kernel
def _bucket_maxima(values: Floats, maxima: Floats) -> None:
    """``maxima[b]`` is the largest of ``values[b::len(maxima)]``."""
    maxima[:] = -np.inf
    for start in range(0, len(values), len(maxima)):
        chunk = values[start : start + len(maxima)]
        for bucket in range(len(chunk)):
            maxima[bucket] = chunk[bucket] if chunk[bucket] > maxima[bucket] else maxima[bucket]


@inner_kernel
def _next_level(maxima: Floats, wanted: int, needed: float) -> float:
    """How far down to look next: to what is ``needed``, once a list is full.

    Until then, to a level that at least ``wanted`` maxima reach and not many more, by bisection.
    """
    if needed > -np.inf or wanted >= len(maxima):
        return needed
    low, high = np.inf, -np.inf
    for value in maxima:
        low, high = min(low, value if value > -np.inf else np.inf), max(high, value)
    for _ in range(12 if low < high else 0):
        middle, reached = 0.5 * (low + high), 0
        for bucket in range(len(maxima)):
            reached += maxima[bucket] >= middle
        if reached < wanted:
            high = middle
        else:
            low = middle
            if reached <= wanted + wanted // 4:
                break
    return low


@inner_kernel
def _between(line: Floats, maxima: Floats, low: float, high: float, picked: Ints) -> int:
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
        _bucket_maxima(line, maxima)
        # The likely winners go first, so that few others pass the list's last score.
        high, wanted = np.inf, depth
        while high > scores[probe, depth - 1]:
            low = _next_level(maxima, wanted, scores[probe, depth - 1])
            for row in picked[: _between(line, maxima, low, high, picked)]:
                slot = _slot(found, probe, row, rules) if ruled else depth - 1
                if slot >= 0:
                    _insert(scores, found, probe, slot, line[row], row)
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
    return np.full((probes, depth), -np.inf), np.full((probes, depth), -1, np.int64)


def leading(block: Floats, depth: int, rules: Rules = NO_RULES) -> tuple[Floats, Ints]:
    """The ``depth`` highest float64 scores of each row, and their columns."""
    scores, found = empty_lists(len(block), depth)
    if worth_sorting(depth, block.shape[1]):
        _take_in_order(block, np.argsort(-block, kind="stable"), rules, scores, found)
    else:
        _select(block, rules, scores, found, *scratch(block.shape[1], block))
    return scores, found


def joined(lists: Iterable[tuple[Floats, Ints]]) -> tuple[Floats, Ints]:
    """The lists of consecutive blocks of probes, as one."""
    scores, found = zip(*lists, strict=True)
    return np.concatenate(scores), np.concatenate(found)


@filling_kernel
def _bound_needed(score: float, half_square: float, cosine: bool) -> float:
    """The least q·x − ‖x‖²/2 of a row x that scores ``score``, with room for rounding."""
    if score == -np.inf:
        return -np.inf
    half_gap = 1.0 - score + 1e-9 if cosine else 0.5 * ((1.0 + 1e-9) / score - 1.0) ** 2
    return half_square * (1.0 - 1e-12) - half_gap


@inner_kernel
def rescore(
    bounds: Floats, width: int, first_probe: int, first_row: int, probes: Floats, norms: Floats,
    exact: Exact, rules: Rules, scores: Floats, found: Ints, allowance: Ints,
    maxima: Floats, picked: Ints,
) -> None:  # fmt: skip
    """Score exactly each row whose upper bound could enter a list.

    ``bounds[i, :width]`` belongs to probe ``first_probe + i`` and a screen's rows from
    ``first_row``. ``probes`` are prepared, and ``norms`` are their distances from its origin.
    Each exact score costs the probe one of its ``allowance``; below 0, the probe is given up.
    """
    depth, ruled = scores.shape[1], len(rules.groups) > 0
    rows, scales, hashes, order, cosine, places = exact
    head, tail = places[first_row], places[first_row + width - 1]
    one_group = rules.cap > 0 and min(head, tail) >= 0 and rules.groups[head] == rules.groups[tail]
    for probe in range(first_probe, min(first_probe + len(bounds), len(scores))):
        if allowance[probe] < 0:
            continue
        line, half_square = bounds[probe - first_probe][:width], 0.5 * norms[probe] ** 2
        _bucket_maxima(line, maxima)
        last = depth - 1
        if one_group:
            last = _last_of_group(found, probe, rules.groups, rules.groups[head], rules.cap)
        needed = _bound_needed(scores[probe, last], half_square, cosine)
        high, wanted = np.inf, depth
        known_hash, score = np.uint64(0), np.nan  # Copies of a row share one exact score.
        while high > needed:
            low = _next_level(maxima, wanted, needed)
            for column in picked[: _between(line, maxima, low, high, picked)]:
                row, slot = places[first_row + column], depth - 1
                if line[column] < needed or allowance[probe] < 0 or row < 0:
                    continue
                if ruled:
                    slot = _slot(found, probe, row, rules)
                    if slot < 0 or line[column] < _bound_needed(
                        scores[probe, slot], half_square, cosine
                    ):
                        continue
                if np.isnan(score) or hashes[order[row]] != known_hash:
                    known_hash = hashes[order[row]]
                    score = pair_score(probes, probe, rows, scales, order[row], cosine)
                    allowance[probe] -= 1
                if _insert(scores, found, probe, slot, score, row):
                    last = slot if one_group else last
                    needed = _bound_needed(scores[probe, last], half_square, cosine)
            high, wanted = min(high, low), 3 * wanted
