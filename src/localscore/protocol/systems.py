"""Grouping the settings to evaluate into as few passes over the scores as possible."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from localscore._types import Floats
from localscore.protocol.experiment import FUSED, Experiment
from localscore.scoring import Comparison, Fit, Summary
from localscore.scoring.methods import base as methods
from localscore.scoring.methods.fitted import Rehearsal
from localscore.scoring.poolings.base import Pooling, depends_on_others
from localscore.scoring.scorer import Scoring, final_blocks, leaders_needed
from localscore.scoring.summaries.summary import summarise


class Arm(NamedTuple):
    """One method at one k."""

    method: str
    k: int


class Trial(NamedTuple):
    """One gallery's summary, and (arms, probes) what each arm adds to the top scores."""

    summary: Summary
    boosts: Floats


@dataclass(frozen=True)
class Plan:
    """What is to be measured. ``far`` is the depth of the impostor tail to keep."""

    experiment: Experiment
    arms: list[Arm]
    rank: int
    far: float | None
    split_tar: bool


@dataclass(frozen=True, eq=False)
class System:
    """Arms that share one pass over the scores.

    Attributes:
        modality: Its name.
        pooling: Its pooling.
        arms: The methods and ks.
        whole: The trial on the whole gallery.
        of_split: The trial of a split, by number.
        blocks: An arm's final scores on the whole gallery.
        costly: Whether ``of_split`` scores from scratch, so that its result is worth keeping.
        fits: The weights of ``fitted`` for each k, by split; None is the whole gallery.
    """

    modality: str
    pooling: Pooling
    arms: list[Arm]
    whole: Trial
    of_split: Callable[[int], Trial]
    blocks: Callable[[Arm], Iterator[Floats]]
    costly: bool
    fits: Callable[[int | None], dict[int, Fit]] = lambda _: {}


def _unboosted(summary: Summary) -> Trial:
    return Trial(summary, np.zeros((1, len(summary.top))))


def _fitter(
    plan: Plan, comparison: Comparison, pooling: Pooling
) -> Callable[[int | None], dict[int, Fit]]:
    ks, splits = [k for method, k in plan.arms if method == "fitted"], plan.experiment.splits
    if not ks:
        return lambda _: {}
    gallery = comparison.gallery
    rehearsal = Rehearsal(gallery, pooling, max(ks), splits)

    @cache
    def fits(split: int | None) -> dict[int, Fit]:
        if split is not None:
            return rehearsal.fits(ks, splits[split])
        # Weights saved with the gallery are the ones that it scores with.
        return {
            k: gallery.fits.setdefault((pooling, k), fit) for k, fit in rehearsal.fits(ks).items()
        }

    return fits


def _top_only(plan: Plan, modality: str, pooling: Pooling) -> System:
    comparison = plan.experiment.modalities[modality]
    arms = [arm for arm in plan.arms if arm.method not in methods.EVERY_SCORE]
    summaries = plan.experiment.summaries(
        pooling,
        k=max(0 if method in methods.WITHOUT_K else k for method, k in arms),
        far=plan.far,
        depth=max(plan.rank + 1, *(leaders_needed(arm.method) for arm in arms)),
        modality=modality,
        afresh=plan.split_tar,
    )
    fits = _fitter(plan, comparison, pooling)

    def trial(split: int | None) -> Trial:
        summary = summaries.whole if split is None else summaries.of_split(split)
        boosts = [
            fits(split)[k].boost(summary.leaders, summary.nearest[:, k - 1])
            if method == "fitted"
            else methods.boost(method, summary.top, summary.nearest, k)
            for method, k in arms
        ]
        return Trial(summary, np.array(boosts))

    costly = plan.split_tar or depends_on_others(pooling)
    blocks = partial(_blocks, comparison, pooling)
    return System(modality, pooling, arms, trial(None), trial, blocks, costly, fits)


def _blocks(comparison: Comparison, pooling: Pooling, arm: Arm) -> Iterator[Floats]:
    return final_blocks(comparison, Scoring(arm.method, pooling, arm.k))


def _every_score(plan: Plan, modality: str, pooling: Pooling, arm: Arm) -> System:
    experiment, comparison = plan.experiment, plan.experiment.modalities[modality]
    costly = plan.split_tar or depends_on_others(pooling)
    summaries = partial(experiment.summaries, pooling, depth=plan.rank + 1, modality=modality)
    scores = partial(_blocks, pooling=pooling, arm=arm)
    final = summaries(k=0, far=plan.far, blocks=scores, afresh=plan.split_tar)
    of_split = final.of_split
    if arm.method == "naive" and experiment.splits and not costly:
        # The k-NN score changes with the split, so it is averaged in after the subjects leave.
        plain = summaries(k=arm.k)

        def of_split(split: int) -> Summary:
            summary = plain.of_split(split)
            average = partial(methods.naive_average, knn=summary.nearest[:, -1])
            return replace(summary, mate=average(summary.mate), top=average(summary.top))

    def trial(split: int) -> Trial:
        return _unboosted(of_split(split))

    blocks = partial(_blocks, comparison, pooling)
    return System(modality, pooling, [arm], _unboosted(final.whole), trial, blocks, costly)


def systems(plan: Plan, modality: str, pooling: Pooling) -> Iterator[System]:
    """Every arm of one modality under one pooling. The first holds the baseline."""
    yield _top_only(plan, modality, pooling)
    for arm in plan.arms:
        if arm.method in methods.EVERY_SCORE:
            yield _every_score(plan, modality, pooling, arm)


def _scale(comparison: Comparison, pooling: Pooling) -> tuple[float, float]:
    """The mean and standard deviation of all the pooled scores. It uses no labels."""
    sizes, means, variances = np.array(
        [(block.size, block.mean(), block.var()) for block in comparison.blocks(pooling)]
    ).T
    mean = np.average(means, weights=sizes)
    return mean, np.sqrt(np.average(variances + (means - mean) ** 2, weights=sizes)) or 1.0


def _in_step(streams: list[Iterator[Floats]]) -> Iterator[list[Floats]]:
    """The same probes' rows from every stream, though each cuts its blocks to suit its gallery."""
    held: list[Floats] = [np.empty(0)] * len(streams)
    while True:
        pairs = zip(held, streams, strict=True)
        held = [rest if len(rest) else next(stream, rest) for rest, stream in pairs]
        if not (rows := min(map(len, held))):
            return
        yield [block[:rows] for block in held]
        held = [block[rows:] for block in held]


def fused_systems(
    plan: Plan, poolings: Mapping[str, Pooling], weights: Mapping[str, float]
) -> Iterator[System]:
    """Every arm applied to each modality, then a weighted sum of the z-normalised scores."""
    experiment, scales = plan.experiment, {}

    def fused(arm: Arm, split: int | None = None) -> Iterator[Floats]:
        terms, streams = [], []
        for name, comparison in experiment.modalities.items():
            some = comparison if split is None else comparison.only(experiment.splits[split])
            if (name, split) not in scales:
                scales[name, split] = _scale(some, poolings[name])
            mean, spread = scales[name, split]
            terms.append((mean, weights[name] / spread))
            streams.append(final_blocks(some, Scoring(arm.method, poolings[name], arm.k)))
        for blocks in _in_step(streams):
            parts = [
                (block - mean) * share for block, (mean, share) in zip(blocks, terms, strict=True)
            ]
            yield np.sum(parts, axis=0)

    def trial(arm: Arm, split: int | None) -> Trial:
        first = experiment.comparison
        mates = first.mates if split is None else first.only(experiment.splits[split]).mates
        far = plan.far if plan.far and (split is None or plan.split_tar) else 0.0
        return _unboosted(summarise(fused(arm, split), first.nearest(0), mates, far=far, depth=2))

    name = "+".join(dict.fromkeys(map(str, poolings.values())))
    for arm in plan.arms:
        yield System(FUSED, name, [arm], trial(arm, None), partial(trial, arm), fused, True)
