"""One loop's trials under the metrics: their rates, their replicates and their curves."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from localscore._machine import in_threads, one_of_many, spans, thread_count
from localscore._types import Floats
from localscore.metrics.base import Metric, Rates
from localscore.metrics.curves import CurveCounter
from localscore.protocol.bootstrap import Bootstrap
from localscore.protocol.fusion import FusedLoop
from localscore.protocol.outcomes import Curves, Outcome, Reading, Targets
from localscore.scoring.discriminant import is_small
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.loop import Loop, Trial
from localscore.scoring.methods import METHODS
from localscore.scoring.poolings import POOLINGS

_HISTOGRAM_SCORES = 200_000
_MOST_TOGETHER, _MOST_PAIRS = 8, 1 << 28  # Each split holds its own models and tail meanwhile.


def _suits_threads(loop: Loop | FusedLoop) -> bool:
    """Whether splits are each fitted afresh, by our own code, and too small to share out alone."""
    gallery, probes = loop.comparisons[0].gallery, len(loop.comparisons[0])
    ours = all(METHODS.holds(arm.method) and POOLINGS.holds(arm.pooling) for arm in loop.arms)
    small = isinstance(gallery, EnrolledEmbeddings) and is_small(gallery)
    small = small and probes * len(gallery.subjects) <= _MOST_PAIRS
    return isinstance(loop, Loop) and loop.costly and ours and small


class Series:
    """A loop's trials. A metric that needs strangers reads each split, and others the whole."""

    def __init__(
        self, loop: Loop | FusedLoop, splits: int, metrics: Sequence[Metric], targets: Targets
    ) -> None:
        self.loop, self._splits, self._metrics, self._targets = loop, splits, metrics, targets
        self._kept: list[Trial] = []
        self._curves: dict[int, Curves] = {}

    def open_set(self) -> Iterator[Trial]:
        """The trial of each split, or the whole gallery's where there are none."""
        return iter(self._kept or (self._each_split() if self._splits else [self.loop.whole]))

    def _each_split(self) -> Iterator[Trial]:
        together = min(thread_count(), _MOST_TOGETHER) if _suits_threads(self.loop) else 1

        def split(number: int) -> Trial:
            with one_of_many() if together > 1 else nullcontext():
                return self.loop.split(number)

        for some in spans(self._splits, together):
            yield from in_threads(split, range(self._splits)[some], blas=True)

    def measured(self, split_tar: bool, step: Callable[[], object]) -> list[Outcome]:
        """Each arm's outcome. ``step`` is called after each gallery."""
        whole = self.loop.whole
        in_splits: dict[Metric, list[Rates]] = {
            one: []
            for one in self._metrics
            if one.needs.strangers or (split_tar and one.needs.impostors)
        }
        fallbacks, kept = [whole.fallbacks], []
        for trial in self.open_set() if in_splits else ():
            for metric, found in in_splits.items():
                found.append(metric.measure(trial.summary, trial.boosts))
            fallbacks += [trial.fallbacks] * (trial is not whole)
            if self.loop.costly:
                kept.append(trial._replace(summary=replace(trial.summary, impostors=None)))
            step()
        self._kept = kept
        rates = [in_splits[m] if m.needs.strangers else [self._whole(m)] for m in self._metrics]
        return [
            Outcome(
                [
                    _reading(found, in_splits.get(metric, []), arm, column)
                    for metric, found in zip(self._metrics, rates, strict=True)
                    for column in range(len(metric.targets))
                ],
                int(whole.clamped[arm]),
                [reasons[arm] for reasons in fallbacks if arm in reasons],
            )
            for arm in range(len(self.loop.arms))
        ]

    def _whole(self, metric: Metric) -> Rates:
        if not metric.reads_curve:
            return metric.measure(self.loop.whole.summary, self.loop.whole.boosts)
        curves = [self.curves(arm) for arm in range(len(self.loop.arms))]
        values = np.array([[metric.of_curve(one.roc)] for one in curves])
        return Rates(values, positives=len(curves[0].genuine))

    def replicates(self, bootstrap: Bootstrap) -> Floats:
        """(arms, columns, replicates + 1) means over the galleries. NaN where not ``compared``."""
        means = []
        for metric in self._metrics:
            shape = len(self.loop.arms), len(metric.targets), bootstrap.replicates + 1
            total, counted = np.zeros((2, *shape))
            trials = self.open_set() if metric.needs.strangers else [self.loop.whole]
            for trial in trials if metric.compared else ():
                values = metric.replicates(trial.summary, trial.boosts, bootstrap)
                total += np.nan_to_num(values)
                counted += ~np.isnan(values)
            means.append(total / np.where(counted > 0, counted, np.nan))
        return np.concatenate(means, axis=1)

    def curves(self, arm: int) -> Curves:
        """Whole curves, which take one more pass over the scores."""
        if arm in self._curves:
            return self._curves[arm]
        summary = self.loop.whole.summary
        genuine = summary.genuine(self.loop.whole.boosts[arm])
        total = max(len(summary.mates) * summary.subjects - len(genuine), 1)
        counter, sample, done, rng = CurveCounter(genuine), [], 0, np.random.default_rng(0)
        for block in self.loop.blocks(arm):
            mates = summary.mates[done : done + len(block)]
            block[np.flatnonzero(mates >= 0), mates[mates >= 0]] = -np.inf
            counter.add(block)
            share = min(1.0, _HISTOGRAM_SCORES / total)
            sample.append(rng.choice(block.ravel(), round(share * block.size), replace=False))
            done += len(block)
        impostor = np.concatenate(sample)
        self._curves[arm] = Curves(
            counter.curve(total), *self._open_set_curve(arm), summary.cmc(), genuine,
            impostor[impostor > -np.inf],
        )  # fmt: skip
        return self._curves[arm]

    def _open_set_curve(self, arm: int) -> tuple[Floats, Floats]:
        if not (targets := self._targets).fpir:
            return np.empty(0), np.empty(0)
        strangers = int(np.count_nonzero(next(self.open_set()).summary.mates < 0))
        grid = np.geomspace(1 / max(strangers, 2), 0.99, 60)
        fnir = [
            trial.summary.fnir(trial.boosts[arm], grid, targets.rank, targets.rule).value
            for trial in self.open_set()
        ]
        return grid, np.mean(fnir, axis=0)


def _reading(found: list[Rates], in_splits: list[Rates], arm: int, column: int) -> Reading:
    achieved = [one.achieved[arm, column] for one in found if one.achieved is not None]
    return Reading(
        np.array([one.value[arm, column] for one in found]),
        np.array([one.value[arm, column] for one in in_splits]),
        float(np.mean(achieved)) if achieved else None,
        all(one.resolved is None or one.resolved[column] for one in found),
        found[0].positives,
    )
