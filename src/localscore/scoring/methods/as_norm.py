"""Adaptive symmetric score normalisation, with the other enrolled subjects as the cohort."""

from dataclasses import dataclass

import numpy as np

from localscore import _checks
from localscore._types import Floats
from localscore.scoring.comparison import Comparison
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.methods.base import Context, Method
from localscore.scoring.poolings.base import Pooling

_MOST_IMPOSTORS = 2000
_LEAST_SPREAD = 1e-9


@dataclass(frozen=True)
class AsNorm(Method):
    """The mean of two z-scores: among the probe's best other subjects, and the subject's impostors.

    A subject's impostors are the centres of the other subjects, or of 2,000 of them. A score
    matrix has no such scores, so there the first z-score stands alone.

    Attributes:
        cohort: How many of the highest scores give each mean and standard deviation.
    """

    cohort: int = 100
    name = "as-norm"

    def __post_init__(self) -> None:
        _checks.count(self.cohort, "cohort", 2)

    def __str__(self) -> str:
        return self.name if self == AsNorm() else f"as-norm({self.cohort})"

    def rescore(self, block: Floats, context: Context) -> Floats:
        gallery, key = context.comparison.gallery, (self, context.pooling)
        if (size := min(self.cohort, block.shape[1] - 1)) < 2:
            raise ValueError("the method 'as-norm' needs at least three subjects in the gallery")
        by_probe = _among_rivals(block, size)
        if not isinstance(gallery, EnrolledEmbeddings):
            return by_probe
        if key not in gallery.models:
            gallery.models[key] = _impostor_moments(gallery, context.pooling, size)
        mean, spread = gallery.models[key]
        scores: Floats = (by_probe + (block - mean) / spread) / 2
        return scores


def _among_rivals(block: Floats, size: int) -> Floats:
    """Each score's z-score among the ``size`` highest of the others in its row."""
    best = np.sort(np.partition(block, -size - 1, axis=1)[:, -size - 1 :], axis=1)
    middle = best[:, size // 2, None]
    best = best - middle
    # Of those size + 1, a score leaves out itself, or the lowest if it is not among them.
    left_out = np.maximum(block - middle, best[:, :1])
    mean = (best.sum(axis=1, keepdims=True) - left_out) / size
    variance = ((best**2).sum(axis=1, keepdims=True) - left_out**2) / size - mean**2
    scores: Floats = (block - middle - mean) / np.sqrt(np.maximum(variance, _LEAST_SPREAD**2))
    return scores


def _impostor_moments(
    gallery: EnrolledEmbeddings, pooling: Pooling, size: int
) -> tuple[Floats, Floats]:
    """(subjects,) the mean and standard deviation of each one's highest impostor scores."""
    centres = gallery.centres.samples
    chosen = np.argsort(centres.fingerprints, kind="stable")[: max(_MOST_IMPOSTORS, size + 1)]
    best = np.empty((0, len(centres)))
    for block in Comparison(gallery, centres[chosen], chosen, strangers=True).blocks(pooling):
        best = np.concatenate([best, block])
        best = np.partition(best, -size, axis=0)[-size:] if len(best) > size else best
    best = np.sort(best, axis=0)
    return best.mean(axis=0), np.maximum(best.std(axis=0), _LEAST_SPREAD)
