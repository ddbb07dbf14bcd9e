"""The upper tail of the impostor scores, gathered block by block."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from localscore._jit import filling_kernel, kernel
from localscore._types import Floats, Ints
from localscore.scoring._search import WIDTH, lanes
from localscore.scoring.summaries.reductions import rivals

_LONGEST_RUN = 1 << 20


@dataclass(frozen=True)
class Tail:
    """The largest impostor scores other than each probe's top score, in no order.

    Attributes:
        scores: (n,) reaching at least one distinct value below the depth asked for, if any is.
        counts: (n,) how often each occurs, or None for once each. Very many ties at the cut share
            one entry.
        pairs: (m,) probe × subjects + subject for the first m scores, which lie above the cut.
    """

    scores: Floats
    counts: Ints | None
    pairs: Ints

    def multiplicities(self) -> Ints:
        """(n,) the counts, written out."""
        return np.ones(len(self.scores), np.int64) if self.counts is None else self.counts


@filling_kernel
def _count_above(block: Floats, second: Floats, floor: float) -> int:
    found = 0
    for probe in range(len(block)):
        if second[probe] > floor:
            for subject in range(block.shape[1]):
                found += block[probe, subject] > floor
    return found


@kernel
def _collect(
    block: Floats,
    mates: Ints,
    top: Floats,
    second: Floats,
    floor: float,
    scores: Floats,
    pairs: Ints,
) -> tuple[int, int, float]:
    """Copy out entries above ``floor``. Also count those at it, and find the largest below it."""
    found, ties, below, subjects = 0, 0, -np.inf, block.shape[1]
    for probe in range(len(block)):
        if second[probe] < floor:
            below = second[probe] if second[probe] > below else below
            continue
        for start in range(0, subjects, WIDTH):
            used, level = rivals(start, subjects, mates[probe]), lanes.repeat(below)
            part = lanes.load_some(block, probe * subjects + start, used, level)
            bits = used & ~lanes.less(part, level) & lanes.less(part, lanes.repeat(top[probe]))
            while bits:
                subject, bits = start + lanes.first(bits), bits & bits - 1
                score = block[probe, subject]
                if score > floor:
                    scores[found], pairs[found] = score, probe * subjects + subject
                    found += 1
                elif score == floor:
                    ties += 1
                elif score > below:
                    below = score
    return found, ties, below


def _above(
    block: Floats, mates: Ints, top: Floats, second: Floats, floor: float, dtype: DTypeLike
) -> tuple[Floats, Ints, int, float]:
    room = _count_above(block, second, floor)
    scores, pairs = np.empty(room), np.empty(room, dtype)
    found, ties, below = _collect(block, mates, top, second, floor, scores, pairs)
    return scores[:found], pairs[:found], ties, below


def shared_tail(
    block: Floats, mates: Ints, top: Floats, second: Floats, depth: int, draws: int, first: int
) -> tuple[Floats, Ints]:
    """The scores and pairs of a `Tail` that holds ``depth`` scores of each equal run of probes.

    They are in the order of the pairs, which are counted from probe ``first``.
    """
    probes = len(block) // draws
    # Among all the scores, each probe's own and its top score may stand above the tail.
    scores, place = (second, depth) if depth <= probes else (block, depth + 2 * probes)
    runs = scores.reshape(draws, -1)
    lowest = np.partition(runs, -place)[:, -place].min() if place <= runs.shape[1] else -np.inf
    found, pairs, _, _ = _above(block, mates, top, second, np.nextafter(lowest, -np.inf), np.int32)
    return found, pairs + np.int64(first * block.shape[1])


class TailCollector:
    """Keeps the ``depth`` largest of ``pairs`` scores, in memory that ties cannot inflate."""

    def __init__(self, depth: int, pairs: int) -> None:
        self._depth, self._dtype = depth, np.int32 if pairs < 2**31 else np.int64
        self._scores: list[Floats] = [np.empty(0)]
        self._pairs: list[Ints] = [np.empty(0, self._dtype)]
        self._floor, self._ties, self._below = -np.inf, 0, -np.inf
        self._seen = 0

    def add(self, block: Floats, mates: Ints, top: Floats, second: Floats) -> None:
        """Take the next probes' scores. ``second`` is each one's best impostor below its top."""
        if len(second) >= self._depth:
            self._raise_floor(self._cut(second.copy()))
            self._take(block, mates, top, second)
            return
        # A short first run sets a floor, so that no run adds much more than the tail's own size.
        done = 0
        while done < len(block):
            size = min(max(4 * self._depth, 7 * self._seen), _LONGEST_RUN)
            run = slice(done, done + size // block.shape[1] + 1)
            self._take(block[run], mates[run], top[run], second[run])
            done = run.stop

    def _take(self, block: Floats, mates: Ints, top: Floats, second: Floats) -> None:
        scores, pairs, ties, below = _above(block, mates, top, second, self._floor, self._dtype)
        pairs += self._seen
        self._scores.append(scores)
        self._pairs.append(pairs)
        self._ties += ties
        self._below = max(self._below, below)
        self._seen += block.size
        if sum(map(len, self._scores)) > 1.3 * self._depth:
            self._raise_floor(self._cut(np.concatenate(self._scores)))

    def _cut(self, scores: Floats) -> float:
        """The score at the tail's depth. It reorders ``scores``."""
        scores.partition(-self._depth)
        return float(scores[-self._depth])

    def _raise_floor(self, floor: float) -> None:
        if floor <= self._floor:
            return
        if self._ties:
            self._below = self._floor
        self._floor, self._ties = floor, 0
        for chunk, scores in enumerate(self._scores):
            if len(scores):
                kept = np.flatnonzero(scores > floor)
                self._ties += int(np.count_nonzero(scores == floor))
                self._below = float(
                    np.where(scores < floor, scores, -np.inf).max(initial=self._below)
                )
                self._scores[chunk], self._pairs[chunk] = scores[kept], self._pairs[chunk][kept]

    def tail(self) -> Tail:
        """What has been gathered."""
        copies = self._ties if self._ties <= self._depth else 1
        last = [self._floor] * copies + ([self._below] if self._below > -np.inf else [])
        scores, pairs = np.concatenate([*self._scores, last]), np.concatenate(self._pairs)
        if copies == self._ties:
            return Tail(scores, None, pairs)
        counts = np.ones(len(scores), np.int64)
        counts[len(pairs)] = self._ties
        return Tail(scores, counts, pairs)
