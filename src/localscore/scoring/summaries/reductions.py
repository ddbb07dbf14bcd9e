"""The kernels behind ``Summary``: from rows of scores to probes, and from probes to counts."""

import numpy as np

from localscore._jit import filling_kernel, kernel
from localscore._types import Floats, Ints
from localscore.scoring._search import lanes
from localscore.scoring._search.lanes import WIDTH

_ALL = (1 << WIDTH) - 1


@filling_kernel
def rivals(start: int, subjects: int, column: int) -> int:
    """The lanes from ``start`` on that hold a subject other than the one in ``column``."""
    used = _ALL if start + WIDTH <= subjects else _ALL >> (start + WIDTH - subjects)
    return used & ~(1 << (column - start)) if start <= column < start + WIDTH else used


@kernel
def reduce_rows(
    block: Floats, mates: Ints, mate: Floats, rank: Ints, top: Floats, second: Floats,
    at_top: Ints, sums: Floats,
) -> None:  # fmt: skip
    """Fill the per-probe outputs, and add to ``sums``.

    ``sums`` has a row for each equal run of probes: a pivot, and the sums of the impostors' gaps
    from it and of their squares.
    """
    subjects, probes = block.shape[1], len(block) // len(sums)
    nothing, zero = lanes.repeat(-np.inf), lanes.repeat(0.0)
    for draw in range(len(sums)):
        centre, total, squares = lanes.repeat(sums[draw, 0]), zero, zero
        for probe in range(draw * probes, (draw + 1) * probes):
            column, row, best = mates[probe], probe * subjects, nothing
            own = block[probe, column] if column >= 0 else -np.inf
            for start in range(0, subjects, WIDTH):
                used = rivals(start, subjects, column)
                scores = lanes.load_some(block, row + start, used, nothing)
                gaps, best = lanes.where(used, scores - centre, zero), lanes.larger(best, scores)
                total, squares = total + gaps, squares + gaps * gaps
            rival, ahead, ties = lanes.highest(best), 0, 0
            mate[probe], top[probe] = own, own if own > rival else rival
            if not own > rival:
                level, best = lanes.repeat(rival), nothing
                for start in range(0, subjects, WIDTH):
                    used = rivals(start, subjects, column)
                    scores = lanes.load_some(block, row + start, used, nothing)
                    below = lanes.less(scores, level)
                    best = lanes.larger(best, lanes.where(below, scores, nothing))
                    ties += lanes.count(used & ~below)
                    ahead += lanes.count(used & ~lanes.less(scores, lanes.repeat(own)))
                rival = lanes.highest(best)
            rank[probe], second[probe], at_top[probe] = (ahead + 1) * (column >= 0), rival, ties
        sums[draw, 1] += lanes.total(total)
        sums[draw, 2] += lanes.total(squares)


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
    boosts: Floats, own: Floats, top: Floats, rows: Ints, tail: Floats, edges: Ints, allowed: Ints,
    room: Floats, thresholds: Floats, counts: Ints,
) -> None:  # fmt: skip
    """Fill the outputs by the strict rule of ``operating_point``, for each equal run of probes.

    Args:
        boosts: (variants, probes) what is added to each top score.
        own: (probes,) the genuine scores, or -inf. One equal to ``top`` is boosted.
        top: (probes,) the top scores.
        rows: The probes whose boosted top score is a negative, once for each time that it is.
        tail: The other negatives.
        edges: (2, draws + 1) where each run's ``rows`` begin, and where its ``tail`` does.
        allowed: (rates,) false accepts, each fewer than the negatives given.
        room: For one run's negatives and a vector more.
        thresholds: (draws, variants, rates) an output.
        counts: (2, draws, variants, rates) the outputs of hits and false accepts.
    """
    probes = len(own) // len(thresholds)
    for draw in range(len(thresholds)):
        raised, others = rows[edges[0, draw] : edges[0, draw + 1]], tail[edges[1, draw] :]
        size = len(raised) + edges[1, draw + 1] - edges[1, draw]
        negatives, run = room[: size + -size % WIDTH], slice(draw * probes, (draw + 1) * probes)
        for slot in range(len(raised), len(negatives)):
            negatives[slot] = others[slot - len(raised)] if slot < size else -np.inf
        for variant in range(len(boosts)):
            boost = boosts[variant]
            for slot in range(len(raised)):
                at = np.uint64(raised[slot])
                negatives[slot] = top[at] + boost[at]
            for rate in range(len(allowed)):
                # Neighbouring variants have close thresholds. The guess changes only the speed.
                guess = thresholds[draw, variant - 1, rate] if variant else negatives[0]
                guess = guess if guess > -np.inf else 0.0
                cut, counts[1, draw, variant, rate] = _at_place(
                    negatives, allowed[rate], guess, 1e-3 * abs(guess) + 1e-9
                )
                thresholds[draw, variant, rate] = cut
                counts[0, draw, variant, rate] = _hits(own[run], top[run], boost[run], cut)


@filling_kernel
def _hits(own: Floats, top: Floats, boost: Floats, cut: float) -> int:
    accepted = 0
    for probe in range(len(own)):
        score, lifted = own[probe], own[probe] + boost[probe]
        accepted += (lifted if score == top[probe] else score) > cut
    return accepted
