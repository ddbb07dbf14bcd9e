"""The Extreme Value Machine (Rudd et al.), as a pooling."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from localscore import _checks
from localscore._jit import filling_kernel
from localscore._machine import in_threads, spans
from localscore._needs import Needs
from localscore._types import Floats
from localscore.scoring import arithmetic
from localscore.scoring._search.index import Skip
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.poolings.base import Pooler, Pooling
from localscore.scoring.poolings.by_samples import by_subject
from localscore.scoring.samples import Samples

_SMALLEST_DISTANCE = 1e-12
_STEEPEST = 1e4
_NO_CHANCE = -6.7  # At this strength and below, exp(−exp(−strength)) is 0 in float64.


@dataclass(frozen=True)
class Evm(Pooling):
    """Score a subject by the highest of its samples' inclusion probabilities, exp(−(d/λ)^κ).

    Each sample's λ and κ are a Weibull fit to its distances to the nearest samples of other
    subjects. The distance d is 1 − cosine, or the Euclidean distance.

    Attributes:
        tail: How many distances each fit uses.
        multiplier: What they are multiplied by; 0.5 puts the margin halfway.
    """

    tail: int = 50
    multiplier: float = 0.5
    name, needs = "evm", Needs(embeddings=True)

    def __post_init__(self) -> None:
        _checks.count(self.tail, "tail")
        _checks.positive(self.multiplier, "multiplier")

    def __str__(self) -> str:
        return "evm" if self == Evm() else f"evm({self.tail}, {self.multiplier:g})"

    def bind(self, gallery: EnrolledEmbeddings) -> Pooler:
        return partial(_scores, gallery, EvmModel(gallery, self))


def fit_weibulls(distances: Floats) -> tuple[Floats, Floats]:
    """Maximum-likelihood shape and log scale for each row, by Newton's method. NaN is padding."""
    valid = ~np.isnan(distances)
    size = valid.sum(axis=1)
    logs = np.log(np.maximum(distances, _SMALLEST_DISTANCE))
    peak = np.nanmax(logs, axis=1)
    logs = np.where(valid, logs - peak[:, None], 0.0)
    mean, squares = logs.sum(axis=1) / size, logs * logs
    spread = np.sqrt(np.maximum(squares.sum(axis=1) / size - mean**2, _STEEPEST**-2))
    shape, padding = 1.0 / spread, valid.shape[1] - size  # Each padded entry adds 1 to a total.
    active = np.arange(len(logs))
    for _ in range(100):
        now, rows = shape[active], logs[active]
        powers = np.exp(now[:, None] * rows)
        total = powers.sum(axis=1) - padding[active]
        first = np.einsum("ij,ij->i", powers, rows) / total
        second = np.einsum("ij,ij->i", powers, squares[active]) / total
        step = (first - 1 / now - mean[active]) / (second - first**2 + now**-2)
        shape[active] = np.minimum(np.clip(now - step, now / 2, now * 2), _STEEPEST)
        active = active[np.abs(shape[active] - now) > 1e-6 * now]
        if not active.size:
            break
    total = np.exp(shape[:, None] * logs).sum(axis=1) - padding
    return shape, peak + np.log(total / size) / shape


class EvmModel:
    """The Weibull fits of one gallery."""

    def __init__(self, gallery: EnrolledEmbeddings, settings: Evm) -> None:
        if len(gallery.subjects) < 2:
            raise ValueError("the pooling 'evm' needs at least two subjects in the gallery")
        self._samples: Samples = gallery.samples
        self.shape, self.log_scale = np.empty((2, len(gallery)))
        depth = min(settings.tail, len(gallery))
        for span in spans(len(gallery), (1 << 21) // depth):
            scores = gallery.search(gallery.samples[span], depth, Skip(gallery.owner[span]))[0]
            scores[scores == -np.inf] = np.nan
            margins = settings.multiplier * gallery.samples.distances(scores)
            fits = in_threads(fit_weibulls, [margins[part] for part in spans(len(margins), 2048)])
            self.shape[span], self.log_scale[span] = np.concatenate(fits, axis=1)

    def strengths(self, scores: Floats, samples: slice) -> Floats:
        """Replace similarities to some samples by −κ ln(d/λ), which rises with the probability."""
        arithmetic.to_distances(scores.reshape(-1), self._samples.cosine, _SMALLEST_DISTANCE**2)
        _weigh(np.log(scores, out=scores), self.shape[samples], self.log_scale[samples])
        return scores


@filling_kernel
def _weigh(logs: Floats, shape: Floats, log_scale: Floats) -> None:
    for line in logs:
        for sample in range(len(line)):
            line[sample] = (log_scale[sample] - line[sample]) * shape[sample]


def _scores(gallery: EnrolledEmbeddings, model: EvmModel, probes: Samples, skip: Skip) -> Floats:
    values = by_subject(gallery, probes, skip, 1, model.strengths)
    live = np.flatnonzero(values > _NO_CHANCE)  # An exponential that underflows is slow.
    chances = np.zeros_like(values)
    chances.put(live, np.exp(-np.exp(-values.take(live))))
    return chances
