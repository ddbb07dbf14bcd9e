"""The kernels behind ``Summary``: from rows of scores to probes, and from probes to counts."""

import numpy as np

from localscore._jit import kernel
from localscore._types import Floats, Ints
from localscore.scoring._search import lanes
from localscore.scoring._search.lanes import WIDTH

_ALL = (1 << WIDTH) - 1


@kernel
def reduce_rows(
    block: Floats, mates: Ints, pivot: float, mate: Floats, rank: Ints, top: Floats,
    second: Floats, at_top: Ints,
) -> tuple[float, float]:  # fmt: skip
    """Fill the per-probe outputs; return the impostors' sum and sum of squares about ``pivot``."""
    subjects = block.shape[1]
    nothing, zero, centre = lanes.repeat(-np.inf), lanes.repeat(0.0), lanes.repeat(pivot)
    total = squares = zero
    last = (subjects - 1) // WIDTH * WIDTH
    for probe in range(len(block)):
        column, row = mates[probe], probe * subjects
        own = block[probe, column] if column >= 0 else -np.inf
        own_start, own_bit = column - column % WIDTH, 1 << (column % WIDTH)
        best, behind = nothing, 0
        for start in range(0, subjects, WIDTH):
            used = _ALL if start < last else _ALL >> (last + WIDTH - subjects)
            used &= ~own_bit if start == own_start else _ALL
            scores = lanes.load_some(block, row + start, used, nothing)
            gaps = lanes.where(used, scores - centre, zero)
            best, total, squares = lanes.larger(best, scores), total + gaps, squares + gaps * gaps
            behind += lanes.count(lanes.less(scores, lanes.repeat(own)) & used)
        mate[probe], top[probe] = own, max(own, lanes.highest(best))
        rank[probe] = subjects - behind if column >= 0 else 0
        level, best, ties = lanes.repeat(top[probe]), nothing, 0
        for start in range(0, subjects, WIDTH):
            used = _ALL if start < last else _ALL >> (last + WIDTH - subjects)
            used &= ~own_bit if start == own_start else _ALL
            scores = lanes.load_some(block, row + start, used, nothing)
            below = lanes.less(scores, level)
            best = lanes.larger(best, lanes.where(below, scores, nothing))
            ties += lanes.count(used & ~below)
        second[probe], at_top[probe] = lanes.highest(best), ties
    return lanes.total(total), lanes.total(squares)


@kernel
def _reaching(values: Floats, level: float) -> int:
    """How many of the values are at least ``level``."""
    below = 0
    for start in range(0, len(values), WIDTH):
        below += lanes.count(lanes.less(lanes.load(values, start), lanes.repeat(level)))
    return len(values) - below


@kernel
def _highest_below(values: Floats, level: float) -> float:
    best = nothing = lanes.repeat(-np.inf)
    for start in range(0, len(values), WIDTH):
        part = lanes.load(values, start)
        best = lanes.larger(best, lanes.where(lanes.less(part, lanes.repeat(level)), part, nothing))
    return lanes.highest(best)


@kernel
def _at_place(values: Floats, place: int, guess: float, step: float) -> tuple[float, int]:
    """The value at ``place`` (0 is the largest), and how many lie strictly above it.

    Steps of growing length from ``guess`` bracket it, and bisection closes in. Every eighth turn
    tries the next value down, which settles ties. ``values`` fills whole vectors.
    """
    low, high, above, level, turn = -np.inf, np.inf, 0, guess, 0
    while True:
        reached = _reaching(values, level)
        if reached > place:
            low = level
        elif level < high:
            high, above = level, reached
        turn += 1
        if above == place or turn % 8 == 0:
            value = _highest_below(values, high)
            reached = _reaching(values, value)
            if reached > place:
                return value, above
            high, above = value, reached
        step *= 4
        if low == -np.inf:
            level = high - step
        else:
            level = low + step if high == np.inf else 0.5 * low + 0.5 * high


@kernel
def strict_counts(
    boosts: Floats, own: Floats, top: Floats, rows: Ints, tail: Floats, allowed: Ints,
    thresholds: Floats, hits: Ints, false_accepts: Ints,
) -> None:  # fmt: skip
    """Fill the (variants, rates) outputs by the strict rule of ``operating_point``.

    Args:
        boosts: (variants, probes) what is added to each top score.
        own: (probes,) the genuine scores, or -inf. One equal to ``top`` is boosted.
        top: (probes,) the top scores.
        rows: The probes whose boosted top score is a negative.
        tail: The other negatives.
        allowed: (rates,) false accepts, each fewer than the negatives given.
    """
    size = len(rows) + len(tail)
    negatives = np.empty(size + -size % WIDTH)
    for slot in range(len(rows), len(negatives)):
        negatives[slot] = tail[slot - len(rows)] if slot < size else -np.inf
    for variant in range(len(boosts)):
        boost = boosts[variant]
        for slot in range(len(rows)):
            at = np.uint64(rows[slot])
            negatives[slot] = top[at] + boost[at]
        for rate in range(len(allowed)):
            # Neighbouring variants have close thresholds. The guess changes only the speed.
            guess = thresholds[variant - 1, rate] if variant else negatives[0]
            guess = guess if guess > -np.inf else 0.0
            cut, false_accepts[variant, rate] = _at_place(
                negatives, allowed[rate], guess, 1e-3 * abs(guess) + 1e-9
            )
            accepted = 0
            for probe in range(len(own)):
                score, lifted = own[probe], own[probe] + boost[probe]
                accepted += (lifted if score == top[probe] else score) > cut
            thresholds[variant, rate], hits[variant, rate] = cut, accepted
