"""Several modalities as one: a weighted sum of their z-normalised final scores (Tab. 3)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from localscore import _checks
from localscore._types import Floats, Ints
from localscore.protocol.experiment import Experiment
from localscore.scoring.comparison import Comparison
from localscore.scoring.loop import Trial
from localscore.scoring.poolings.base import Pooling
from localscore.scoring.scorer import Scoring
from localscore.scoring.summaries.summary import summarise


def checked_weights(given: Any, names: list[str]) -> dict[str, float]:
    """Each modality's share of the sum. Empty where there is only one."""
    if given is None:
        return dict.fromkeys(names, 1 / len(names)) if len(names) > 1 else {}
    if len(names) < 2 or not isinstance(given, Mapping) or set(given) != set(names):
        raise ValueError("fusion_weights needs several modalities, and one weight for each by name")
    weights = {name: _checks.number(given[name], f"the weight of {name}") for name in names}
    if min(weights.values()) < 0 or not (total := sum(weights.values())):
        raise ValueError("fusion weights cannot be negative, or all 0")
    return {name: weight / total for name, weight in weights.items()}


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


class Fusion:
    """The modalities under one pooling each, with the scales that all methods share."""

    def __init__(
        self, experiment: Experiment, poolings: Mapping[str, Pooling], weights: Mapping[str, float]
    ) -> None:
        self.experiment, self.poolings = experiment, list(poolings.values())
        self.name = "+".join(dict.fromkeys(map(str, self.poolings)))
        self.weights = list(weights.values())
        self._scales: dict[int | None, list[tuple[float, float]]] = {}

    def comparisons(self, split: int | None) -> list[Comparison]:
        """Each modality's probes against a split, or with None the whole gallery."""
        whole = list(self.experiment.modalities.values())
        return (
            whole if split is None else [one.only(self.experiment.splits[split]) for one in whole]
        )

    def scales(self, split: int | None) -> list[tuple[float, float]]:
        """Each modality's mean and standard deviation there."""
        if split not in self._scales:
            self._scales[split] = list(map(_scale, self.comparisons(split), self.poolings))
        return self._scales[split]


class FusedLoop:
    """One method, applied to each modality before the sum. It offers what a ``Loop`` does."""

    costly = True

    def __init__(self, fusion: Fusion, arm: Scoring, far: float | None, split_far: bool) -> None:
        self._fusion, self._split_far = fusion, far if split_far else None
        self.arms, self.comparisons = [arm], fusion.comparisons(None)
        others = any(pooling.needs.others for pooling in fusion.poolings)
        self.depends_on_others = others or arm.method.depends_on_others
        self.whole = self.again(self.comparisons, far)

    def split(self, number: int) -> Trial:
        return self.again(self._fusion.comparisons(number), self._split_far, number)

    def again(
        self, comparisons: Sequence[Comparison], far: float | None, split: int | None = None
    ) -> Trial:
        first, blocks = comparisons[0], self._summed(comparisons, split)
        return Trial.final(
            summarise(blocks, first.nearest(0), first.mates, far=far or 0.0, depth=2)
        )

    def as_strangers(self, rows: Ints, far: float | None) -> None:
        return None

    def blocks(self, arm: int) -> Iterator[Floats]:
        return self._summed(self.comparisons, None)

    def _summed(self, comparisons: Sequence[Comparison], split: int | None) -> Iterator[Floats]:
        fusion, terms, streams = self._fusion, [], []
        each = zip(comparisons, fusion.poolings, fusion.weights, fusion.scales(split), strict=True)
        for comparison, pooling, weight, (mean, spread) in each:
            if weight:
                terms.append((mean, weight / spread))
                streams.append(self.arms[0]._replace(pooling=pooling).blocks(comparison))
        for blocks in _in_step(streams):
            pairs = zip(blocks, terms, strict=True)
            yield np.sum([(block - mean) * share for block, (mean, share) in pairs], axis=0)
