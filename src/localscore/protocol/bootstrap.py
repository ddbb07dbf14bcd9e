"""The paired bootstrap over subjects, which gives each gain its interval.

A replicate draws the probes' subjects with replacement. Each probe then counts as often as its
subject was drawn, and each impostor pair as often as the product for its two subjects. Scores stay
as they are; thresholds are chosen anew. Every method sees the same replicates.
"""

from collections.abc import Iterable

import numpy as np

from localscore._jit import kernel
from localscore._machine import require_memory
from localscore._types import Array, Floats, Ints
from localscore.protocol.experiment import Experiment
from localscore.protocol.systems import Trial


def tail_depth(far: float, pairs: int) -> float:
    """A FAR whose tail reaches past every replicate's threshold for ``far``."""
    return min(2 * far + 2000 / pairs, 1.2 * far + 1e6 / pairs, 1.0)


@kernel
def weighted_totals(counts: Ints, draws: Array, power: int, out: Floats) -> None:
    """Σ counts × draws ** power over people, for each replicate."""
    out[:] = 0.0
    for person in range(len(counts)):
        if counts[person]:
            for replicate in range(len(out)):
                drawn = np.float64(draws[person, replicate])
                out[replicate] += counts[person] * (drawn if power == 1 else drawn * drawn)


@kernel
def weighted_hits(
    positives: Floats, owners: Ints, negatives: Floats, pairs: Ints, counts: Ints, draws: Array,
    allowed: Floats, hits: Floats,
) -> None:  # fmt: skip
    """The weight of positives that no more than ``allowed`` weight of negatives reaches or passes.

    Both lists fall. ``owners`` (m,) and ``pairs`` (n, 2) are rows of ``draws``; ``allowed`` and
    ``hits`` are (replicates,).
    """
    room, found = np.floor(allowed * (1 + 1e-12)), np.zeros(len(hits), np.int32)
    open_now = np.ones(len(hits), np.uint8)
    done = 0
    for positive in range(len(positives)):
        if positives[positive] == -np.inf:
            break
        if done < len(negatives) and negatives[done] >= positives[positive]:
            while done < len(negatives) and negatives[done] >= positives[positive]:
                first, second = draws[pairs[done, 0]], draws[pairs[done, 1]]
                times = np.float64(counts[done])
                for replicate in range(len(hits)):
                    room[replicate] -= times * (
                        np.int32(first[replicate]) * np.int32(second[replicate])
                    )
                done += 1
            still = 0
            for replicate in range(len(hits)):
                open_now[replicate] = room[replicate] >= 0
                still += room[replicate] >= 0
            if not still:
                break
        drawn = draws[owners[positive]]
        for replicate in range(len(hits)):
            found[replicate] += np.int32(drawn[replicate]) * np.int32(open_now[replicate])
    for replicate in range(len(hits)):
        hits[replicate] = found[replicate]


class Bootstrap:
    """Replicated rates under the default threshold rule. Column 0 is the data's own."""

    def __init__(self, experiment: Experiment, replicates: int) -> None:
        people, comparison = len(experiment.people), experiment.comparison
        require_memory(people * replicates, f"{replicates:,} replicates", "ask for fewer")
        rng = np.random.default_rng(experiment.seed)
        # The last row stands for gallery subjects with no probes, which are never resampled.
        self._draws = np.ones((people + 1, replicates + 1), np.uint8)
        for replicate in range(1, replicates + 1):
            self._draws[:-1, replicate] = np.bincount(
                rng.integers(people, size=people), minlength=people
            )
        self._person, self._fixed = experiment.person, people
        self._of_column = np.full(len(comparison.gallery.subjects), people)
        mated = comparison.mates >= 0
        self._of_column[comparison.mates[mated]] = self._person[mated]

    def _total(self, people: Ints, power: int = 1) -> Floats:
        out = np.empty(self._draws.shape[1])
        weighted_totals(np.bincount(people, minlength=len(self._draws)), self._draws, power, out)
        return out

    def _shares(
        self, positives: Floats, owners: Ints, negatives: Floats, pairs: Ints, counts: Ints,
        allowed: Floats,
    ) -> Floats:  # fmt: skip
        """(targets, replicates + 1) the share of positives accepted; NaN where none was drawn."""
        up, down = np.argsort(-positives), np.argsort(-negatives)
        ordered = (positives[up], owners[up], negatives[down], pairs[down], counts[down])
        hits = np.empty(allowed.shape)
        for limit, out in zip(allowed, hits, strict=True):
            weighted_hits(*ordered, self._draws, limit, out)
        total = self._total(owners)
        return hits / np.where((total > 0) & (allowed > 0), total, np.nan)

    def identified(self, trial: Trial, arm: int, fpir: list[float], rank: int) -> Floats:
        """(targets, replicates + 1) 1 − FNIR."""
        summary, boost = trial.summary, trial.boosts[arm]
        strangers = self._person[summary.mates < 0]
        pairs = np.column_stack([strangers, np.full_like(strangers, self._fixed)])
        return self._shares(
            summary.genuine(boost, rank), self._person[summary.mates >= 0],
            summary.non_mated(boost), pairs, np.ones_like(strangers),
            np.outer(fpir, self._total(strangers)),
        )  # fmt: skip

    def over_splits(
        self, trials: Iterable[Trial], arms: list[int], fpir: list[float], rank: int
    ) -> Floats:
        """(arms, targets, replicates + 1) the mean of ``identified`` where it is defined."""
        total, counted = np.zeros((2, len(arms), len(fpir), self._draws.shape[1]))
        for trial in trials:
            shares = np.array([self.identified(trial, arm, fpir, rank) for arm in arms])
            total += np.nan_to_num(shares)
            counted += ~np.isnan(shares)
        return total / np.where(counted > 0, counted, np.nan)

    def verified(self, trial: Trial, arm: int, far: list[float]) -> Floats:
        """(targets, replicates + 1) TAR on the whole gallery."""
        summary, boost, known = trial.summary, trial.boosts[arm], trial.summary.impostors
        assert known is not None
        rows, tail = np.flatnonzero(known.at_top), known.tail
        rivals = summary.columns[
            rows, (summary.columns[rows, 0] == summary.mates[rows]).astype(int)
        ]
        probes, columns = np.divmod(tail.pairs, summary.subjects)
        pairs = np.full((len(rows) + len(tail.scores), 2), self._fixed, np.int32)
        named = slice(len(rows) + len(probes))  # Ties at the tail's cut have no pairs.
        pairs[named, 0] = self._person[np.concatenate([rows, probes])]
        pairs[named, 1] = self._of_column[np.concatenate([rivals, columns])]
        owners = self._person[summary.mates >= 0]
        total = self._total(self._person) * self._total(self._of_column) - self._total(owners, 2)
        negatives = np.concatenate([(summary.top + boost)[rows], tail.scores])
        counts = np.concatenate([known.at_top[rows], tail.multiplicities()])
        allowed = np.outer(far, total)
        return self._shares(summary.genuine(boost), owners, negatives, pairs, counts, allowed)
