"""The measurements of each setting."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from localscore._types import Floats
from localscore.metrics import Curve, OperatingPoint
from localscore.metrics.curves import CurveCounter
from localscore.metrics.fnir import cmc_of_ranks
from localscore.protocol.systems import Plan, System, Trial
from localscore.scoring import Fit

_HISTOGRAM_SCORES = 200_000


class Setting(NamedTuple):
    """One row of a results table. ``modality`` is "" where there is only one."""

    modality: str
    pooling: str
    method: str
    k: int


@dataclass(frozen=True)
class Targets:
    """The rates at which to measure, the rank that counts as a hit, and the threshold rule."""

    fpir: list[float]
    far: list[float]
    rank: int
    rule: str


@dataclass(frozen=True)
class Rates:
    """One metric on one or more galleries. Each field is (galleries, targets).

    Attributes:
        value: The FNIR or TAR.
        threshold: The threshold.
        achieved: The FPIR or FAR at it.
        resolved: Whether there were enough negatives for the target.
        positives: How many mated probes there were.
    """

    value: Floats
    threshold: Floats
    achieved: Floats
    resolved: Floats
    positives: Floats

    @classmethod
    def of(cls, points: list[OperatingPoint], arm: int) -> "Rates | None":
        """One arm's part of each gallery's point; None where nothing was measured."""
        if not points:
            return None
        return cls(
            value=np.array([point.value[arm] for point in points]),
            threshold=np.array([point.threshold[arm] for point in points]),
            achieved=np.array([point.achieved[arm] for point in points]),
            resolved=np.array([point.resolved for point in points]),
            positives=np.array([[point.positives] * len(point.target) for point in points]),
        )


@dataclass(frozen=True)
class Curves:
    """Whole curves of one setting.

    Attributes:
        roc: TAR against FAR on the whole gallery.
        fpir: FPIRs from the lowest that the probes resolve; empty if FNIR was not measured.
        fnir: The mean FNIR over splits at each.
        cmc: The share of mates within each rank, rank 1 first.
        genuine: Every genuine score.
        impostor: At most about 200,000 impostor scores, chosen at random, for histograms.
    """

    roc: Curve
    fpir: Floats
    fnir: Floats
    cmc: Floats
    genuine: Floats
    impostor: Floats


@dataclass(frozen=True, eq=False)
class Outcome:
    """What was measured for one arm of a system.

    Attributes:
        system: The system.
        arm: The arm's position in it.
        open_set: Gives each open-set trial again: one for each split, or the whole gallery's.
        fnir: On each of those.
        tar: On the whole gallery.
        split_tar: On each split, where that was asked for.
    """

    system: System
    arm: int
    open_set: Callable[[], Iterator[Trial]]
    fnir: Rates | None
    tar: Rates | None
    split_tar: Rates | None

    @property
    def cmc(self) -> Floats:
        """The share of mates within each rank of the whole gallery, rank 1 first."""
        whole = self.system.whole.summary
        mated = whole.mates >= 0
        return cmc_of_ranks(whole.mate[mated], whole.rank[mated], whole.subjects)

    def fit(self, split: int | None = None) -> Fit | None:
        """The weights of ``fitted`` on the whole gallery or a split; None for other methods."""
        method, k = self.system.arms[self.arm]
        return self.system.fits(split).get(k) if method == "fitted" else None

    def curves(self, targets: Targets) -> Curves:
        """Make one more pass over the scores, for whole curves."""
        summary, boosts = self.system.whole
        genuine = summary.genuine(boosts[self.arm])
        total = len(summary.mates) * summary.subjects - len(genuine)
        counter, sample, done, rng = CurveCounter(genuine), [], 0, np.random.default_rng(0)
        for block in self.system.blocks(self.system.arms[self.arm]):
            mates = summary.mates[done : done + len(block)]
            block[np.flatnonzero(mates >= 0), mates[mates >= 0]] = -np.inf
            counter.add(block)
            share = min(1.0, _HISTOGRAM_SCORES / max(total, 1))
            sample.append(rng.choice(block.ravel(), round(share * block.size), replace=False))
            done += len(block)
        impostor = np.concatenate(sample)
        return Curves(
            counter.curve(max(total, 1)), *self._open_set_curve(targets), self.cmc, genuine,
            impostor[impostor > -np.inf],
        )  # fmt: skip

    def _open_set_curve(self, targets: Targets) -> tuple[Floats, Floats]:
        if not targets.fpir:
            return np.empty(0), np.empty(0)
        strangers = int(np.count_nonzero(next(self.open_set()).summary.mates < 0))
        grid = np.geomspace(1 / max(strangers, 2), 0.99, 60)
        fnir = [
            summary.fnir(boosts[self.arm], grid, targets.rank, targets.rule).value
            for summary, boosts in self.open_set()
        ]
        return grid, np.mean(fnir, axis=0)


def measure_system(
    system: System, plan: Plan, targets: Targets, step: Callable[[], object]
) -> list[Outcome]:
    """Measure every arm. ``step`` is called after each gallery."""
    splits = range(len(plan.experiment.splits))
    kept: list[Trial] = []

    def open_set() -> Iterator[Trial]:
        return iter(kept or (map(system.of_split, splits) if splits else [system.whole]))

    def tar(trial: Trial) -> OperatingPoint:
        return trial.summary.tar(trial.boosts, targets.far, targets.rule)

    fnir, split_tar = [], []
    for trial in open_set() if targets.fpir or plan.split_tar else ():
        if targets.fpir:
            fnir.append(trial.summary.fnir(trial.boosts, targets.fpir, targets.rank, targets.rule))
        if plan.split_tar:
            split_tar.append(tar(trial))
        if system.costly:
            kept.append(trial._replace(summary=replace(trial.summary, impostors=None)))
        step()
    whole = [tar(system.whole)] if targets.far else []
    return [
        Outcome(
            system, arm, open_set, *(Rates.of(points, arm) for points in (fnir, whole, split_tar))
        )
        for arm in range(len(system.arms))
    ]
