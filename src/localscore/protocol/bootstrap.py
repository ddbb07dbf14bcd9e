"""The paired bootstrap over subjects, which gives each gain its interval.

A replicate draws the probes' subjects with replacement. Each probe then counts as often as its
subject was drawn, and each impostor pair as often as the product for its two subjects. Scores stay
as they are; thresholds are chosen anew. Every method sees the same replicates.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from localscore._jit import filling_kernel
from localscore._machine import in_threads, require_memory
from localscore._types import Array, Floats, Ints
from localscore.metrics.thresholds import allowances
from localscore.protocol.experiment import Experiment
from localscore.scoring.summaries.summary import Summary


def tail_depth(far: float, pairs: int) -> float:
    """A FAR whose tail reaches past every replicate's threshold for ``far``."""
    return min(2 * far + 2000 / pairs, 1.1 * far + 3e5 / pairs, 1.0)


class Falling(NamedTuple):
    """Scores, the order in which they fall, and whose they are."""

    scores: Floats
    order: Ints
    pairs: Ints  # probe × columns + column; a score past their end is nobody's, and counts once
    counts: Ints  # how often each score occurs; empty for once each

    @classmethod
    def of(cls, scores: Floats, pairs: Ints, counts: Ints | None = None) -> "Falling":
        order = np.ascontiguousarray(np.argsort(scores)[::-1])
        pairs = pairs.astype(np.int64, copy=False)  # Another type would be compiled for anew.
        return cls(scores, order, pairs, order[:0] if counts is None else counts)


@filling_kernel
def weighted_totals(counts: Ints, draws: Array, power: int, out: Floats) -> None:
    """Σ counts × draws ** power over people, for each replicate."""
    out[:] = 0.0
    for person in range(len(counts)):
        if counts[person]:
            for replicate in range(len(out)):
                drawn = np.float64(draws[person, replicate])
                out[replicate] += counts[person] * (drawn if power == 1 else drawn * drawn)


@filling_kernel
def _spend(
    negatives: Falling, done: int, level: float, of_probe: Ints, of_column: Ints, draws: Array,
    room: Floats,
) -> int:  # fmt: skip
    """Take the weight of the next negatives down to ``level`` from ``room``. Returns the place."""
    scores, order, pairs, counts = negatives
    while done < len(order) and scores[order[done]] >= level:
        entry, first, second = order[done], len(draws) - 1, len(draws) - 1
        if entry < len(pairs):
            first = of_probe[pairs[entry] // len(of_column)]
            second = of_column[pairs[entry] % len(of_column)]
        times, left, right = float(counts[entry] if len(counts) else 1), draws[first], draws[second]
        for replicate in range(len(room)):
            room[replicate] -= times * np.int32(np.int32(left[replicate]) * right[replicate])
        done += 1
    return done


def weighted_hits(
    positives: Falling, tops: Falling, others: Falling, of_probe: Ints, of_column: Ints,
    draws: Array, allowed: Ints,
) -> Ints:  # fmt: skip
    """The weight of positives that no more than ``allowed`` weight of negatives reaches or passes.

    The negatives are ``tops`` and ``others``. A positive's pair is just its probe. ``of_probe`` and
    ``of_column`` give rows of ``draws``. ``allowed`` and the result are (replicates,).
    """
    room, hits = allowed.astype(np.float64), np.zeros(len(allowed), np.int32)
    passing = np.ones(len(allowed), np.uint8)
    _count_hits(positives, tops, others, of_probe, of_column, draws, room, passing, hits)
    return hits


@filling_kernel
def _count_hits(
    positives: Falling, tops: Falling, others: Falling, of_probe: Ints, of_column: Ints,
    draws: Array, room: Floats, passing: Array, hits: Ints,
) -> None:  # fmt: skip
    places = (0, 0)
    for entry in positives.order:
        level = positives.scores[entry]
        if level == -np.inf:
            break
        reached = (
            _spend(tops, places[0], level, of_probe, of_column, draws, room),
            _spend(others, places[1], level, of_probe, of_column, draws, room),
        )
        if reached != places:
            places, still = reached, 0
            for replicate in range(len(hits)):
                passing[replicate] = room[replicate] >= 0
                still += room[replicate] >= 0
            if not still:
                break
        drawn = draws[of_probe[positives.pairs[entry]]]
        for replicate in range(len(hits)):
            hits[replicate] += np.int32(drawn[replicate]) * np.int32(passing[replicate])


class Bootstrap:
    """Replicated rates under the default threshold rule. Column 0 is the data's own."""

    def __init__(self, experiment: Experiment, replicates: int) -> None:
        people, comparison = int(experiment.person.max()) + 1, experiment.comparison
        require_memory(people * replicates, f"{replicates:,} replicates", "ask for fewer")
        self.replicates, rng = replicates, np.random.default_rng(experiment.seed)
        # The last row stands for gallery subjects with no probes, which are never resampled.
        self._draws = np.ones((people + 1, replicates + 1), np.uint8)
        for replicate in range(1, replicates + 1):
            drawn = rng.integers(people, size=people)
            self._draws[:-1, replicate] = np.bincount(drawn, minlength=people)
        self._person, self._nobody = experiment.person, np.array([people])
        self._of_column = np.full(len(comparison.gallery.subjects), people)
        mated = comparison.mates >= 0
        self._of_column[comparison.mates[mated]] = self._person[mated]

    def rows(self) -> Iterator[Ints]:
        """The data's own probes, then each replicate's, each as often as its subject was drawn."""
        probes = np.arange(len(self._person))
        return (probes.repeat(drawn[self._person]) for drawn in self._draws.T)

    def _total(self, people: Ints, power: int = 1) -> Floats:
        out = np.empty(self._draws.shape[1])
        weighted_totals(np.bincount(people, minlength=len(self._draws)), self._draws, power, out)
        return out

    def _shares(
        self,
        positives: Falling,
        tops: Falling,
        others: Falling,
        of_column: Ints,
        rates: Sequence[float],
        negatives: Floats,
    ) -> Floats:
        """(targets, replicates + 1) the share of positives accepted; NaN where none was drawn."""
        lists = (positives, tops, others, self._person, of_column, self._draws)
        hits = np.array([weighted_hits(*lists, allowances(rate, negatives)) for rate in rates])
        total = self._total(self._person[positives.pairs])
        shares: Floats = hits / np.where((total > 0) & (negatives > 0), total, np.nan)
        return shares

    def identified(
        self, summary: Summary, boosts: Floats, fpir: Sequence[float], rank: int
    ) -> Floats:
        """(arms, targets, replicates + 1) 1 − FNIR."""
        mated, strangers = np.flatnonzero(summary.mates >= 0), np.flatnonzero(summary.mates < 0)
        negatives = self._total(self._person[strangers])
        nothing = Falling.of(np.empty(0), mated[:0])

        def shares(boost: Floats) -> Floats:
            positives = Falling.of(summary.genuine(boost, rank), mated)
            tops = Falling.of(summary.non_mated(boost), strangers)
            return self._shares(positives, tops, nothing, self._nobody, fpir, negatives)

        return np.array([shares(boost) for boost in boosts])

    def verified(self, summary: Summary, boosts: Floats, far: Sequence[float]) -> Floats:
        """(arms, targets, replicates + 1) TAR on the whole gallery."""
        known = summary.impostors
        assert known is not None
        mated, rows = np.flatnonzero(summary.mates >= 0), np.flatnonzero(known.at_top)
        first, second = summary.columns[rows, :2].T
        rivals = rows * summary.subjects + np.where(first == summary.mates[rows], second, first)
        others = Falling.of(known.tail.scores, known.tail.pairs, known.tail.counts)
        pairs = self._total(self._person) * self._total(self._of_column)
        negatives = pairs - self._total(self._person[mated], 2)

        def shares(boost: Floats) -> Floats:
            positives = Falling.of(summary.genuine(boost), mated)
            tops = Falling.of((summary.top + boost)[rows], rivals, known.at_top[rows])
            return self._shares(positives, tops, others, self._of_column, far, negatives)

        return np.array(in_threads(shares, list(boosts)))
