"""Eq. 9 of the LocalScore paper: Gaussian classes spaced evenly on the unit circle."""

import math
from dataclasses import dataclass

import numpy as np

from localscore import _checks
from localscore._jit import kernel
from localscore._machine import require_memory
from localscore._types import Floats, Ints, Seed
from localscore.sim.models.datasets import EmbeddingSet

_BYTES_PER_SAMPLE = 48  # A gallery point and a probe, each with its label.


@dataclass(frozen=True)
class UnitCircle:
    """Class i is N([cos(2πi/classes), sin(2πi/classes)], σ²I), scored by 1/(1 + distance).

    The paper states no parameters. These defaults are inferred from its text.

    Attributes:
        classes: Number of classes, mated and non-mated.
        samples: Probes of each class, and gallery samples of each mated class.
        sigma: Standard deviation of each coordinate.
        non_mated: Share of the classes left out of the gallery, rounded down. Each draw
            chooses them anew.
    """

    classes: int = 100
    samples: int = 10
    sigma: float = 0.03
    non_mated: float = 0.2

    def __post_init__(self) -> None:
        size = _checks.count(self.classes, "classes", 2) * _checks.count(self.samples, "samples")
        _checks.positive(self.sigma, "sigma")
        if not 0 < self._absent < self.classes:
            raise ValueError(
                f"non_mated={self.non_mated} of {self.classes} classes leaves no "
                f"{'mated' if self._absent else 'non-mated'} class; use more classes or "
                "another share"
            )
        require_memory(size * _BYTES_PER_SAMPLE, f"drawing {size:,} probes", "use fewer samples")

    @property
    def _absent(self) -> int:
        return math.floor(round(_checks.rate(self.non_mated, "non_mated") * self.classes, 9))

    @property
    def gallery_size(self) -> int:
        """Samples in the gallery, which is the largest possible k."""
        return (self.classes - self._absent) * self.samples

    def draw(self, rng: Seed = None) -> EmbeddingSet:
        """One gallery and its probes. One seed gives the same noise at every ``sigma``."""
        generator = np.random.default_rng(rng)
        enrolled = np.sort(generator.permutation(self.classes)[self._absent :])
        gallery, gallery_labels = self._scatter(enrolled, generator)
        probes, probe_labels = self._scatter(np.arange(self.classes), generator)
        return EmbeddingSet(gallery, gallery_labels, probes, probe_labels, "euclidean")

    def _scatter(self, classes: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
        points = rng.standard_normal((len(classes) * self.samples, 2))
        _place(points, classes, 2 * math.pi / self.classes, float(self.sigma))
        return points, classes.repeat(self.samples)


@kernel
def _place(points: Floats, classes: Ints, spacing: float, sigma: float) -> None:
    """Turn standard normal ``points`` into samples of ``classes``, equally many of each."""
    samples = len(points) // len(classes)
    for index in range(len(classes)):
        x, y = math.cos(spacing * classes[index]), math.sin(spacing * classes[index])
        for row in range(index * samples, (index + 1) * samples):
            points[row, 0] = x + sigma * points[row, 0]
            points[row, 1] = y + sigma * points[row, 1]
