"""From a screen's upper bounds to exact answers: only rows that could matter are scored."""

from typing import NamedTuple

import numpy as np

from localscore._jit import filling_kernel, inner_kernel
from localscore._types import Array, Floats, Ints
from localscore.scoring._search.selection import (
    Rules,
    best_first,
    between,
    bucket_maxima,
    insert,
    last_of_group,
    next_level,
    slot_for,
)
from localscore.scoring.arithmetic import pair_score

TILE = 4096
"""Gallery rows whose bounds are held at once."""
TALLY = -1
"""As a cap: count the groups that reach a score, in place of listing rows. See ``_tally``."""


class Exact(NamedTuple):
    """What it takes to score a row exactly: the fields of ``Samples``, and where to look."""

    rows: Floats
    scales: Floats
    hashes: Array
    order: Ints
    cosine: bool
    places: Ints  # (screened rows,) each one's position, ascending, or -1 if it has left


@filling_kernel
def _bound_needed(score: float, half_square: float, cosine: bool) -> float:
    """The least q·x − ‖x‖²/2 of a row x that scores ``score``, with room for rounding."""
    if score == -np.inf:
        return -np.inf
    half_gap = 1.0 - score + 1e-9 if cosine else 0.5 * ((1.0 + 1e-9) / score - 1.0) ** 2
    return half_square * (1.0 - 1e-12) - half_gap


@inner_kernel
def _tally(
    line: Floats, first_row: int, probes: Floats, probe: int, half_square: float, exact: Exact,
    rules: Rules, level: float, tally: Ints, picked: Ints,
) -> None:  # fmt: skip
    """Count other groups with a row that reaches ``level``: ``tally`` is (count, last group)."""
    rows, scales, _hashes, order, cosine, places = exact
    needed = _bound_needed(level, half_square, cosine)
    for column in picked[: between(line, needed, np.inf, picked)]:
        if places[first_row + column] < 0:
            continue
        row = places[first_row + column]
        group = rules.groups[row]
        if group != tally[1] and group != rules.own_group[probe]:
            score = pair_score(probes, probe, rows, scales, order[row], cosine)
            if score >= level:
                tally[0], tally[1] = tally[0] + 1, group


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
        if rules.cap == TALLY:
            level, tally = scores[probe, 0], found[probe]
            _tally(line, first_row, probes, probe, half_square, exact, rules, level, tally, picked)
            continue
        last = depth - 1
        if one_group:
            last = last_of_group(found, probe, rules.groups, rules.groups[head], rules.cap)
        needed = _bound_needed(scores[probe, last], half_square, cosine)
        if needed == -np.inf:
            bucket_maxima(line, maxima)
        high, wanted = np.inf, depth
        free = 0 if found[probe, 0] < 0 else depth - 1  # No entry lies past this slot.
        known_hash, score = np.uint64(0), np.nan  # Copies of a row share one exact score.
        while high > needed:
            low = next_level(maxima, wanted, needed)
            count = between(line, low, high, picked)
            best_first(line, picked, count, maxima)
            for column in picked[:count]:
                row, slot = places[first_row + column], depth - 1
                if line[column] < needed or allowance[probe] < 0 or row < 0:
                    continue
                if ruled:
                    slot = slot_for(found, probe, row, rules)
                    if slot < 0 or line[column] < _bound_needed(
                        scores[probe, slot], half_square, cosine
                    ):
                        continue
                if np.isnan(score) or hashes[order[row]] != known_hash:
                    known_hash = hashes[order[row]]
                    score = pair_score(probes, probe, rows, scales, order[row], cosine)
                    allowance[probe] -= 1
                if insert(scores, found, probe, min(slot, free), score, row):
                    free += free < depth - 1 and found[probe, free] >= 0
                    last = slot if one_group else last
                    needed = _bound_needed(scores[probe, last], half_square, cosine)
            high, wanted = min(high, low), 3 * wanted
