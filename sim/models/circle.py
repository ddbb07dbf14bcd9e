"""Eq. 9 of the LocalScore paper: Gaussian classes spaced evenly on the unit circle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from localscore import _checks
from localscore._jit import kernel
from localscore._machine import require_memory
from localscore._types import Floats, Ints, Seed
from localscore.scoring.samples import SIMILARITIES
from localscore.sim.models.classes import absent_classes
from localscore.sim.models.datasets import EmbeddingSet

_BYTES_PER_SAMPLE = 40  # A point, its noise and its label.


@dataclass(frozen=True)
class UnitCircle:
    """Class i is N([cos(2πi/classes), sin(2πi/classes)], σ²I).

    The paper states no parameters. These defaults are inferred from its text.

    Attributes:
        classes: Number of classes, mated and non-mated.
        samples: Gallery samples of each mated class.
        sigma: Standard deviation of each coordinate.
        non_mated: Share of the classes left out of the gallery, rounded down. Each draw
            chooses them anew.
        probes: Probes of each class; by default as many as ``samples``.
        similarity: ``"euclidean"`` for 1/(1 + distance), or ``"cosine"``. The first is the default
            because TAR then loses about 3 points at worst, near the paper's 2; cosine loses 12.

    Examples:
        >>> UnitCircle(probes=3).draw(rng=0)
        EmbeddingSet(800 samples of 80 subjects, 240 mated and 60 non-mated probes, euclidean)
    """

    classes: int = 100
    samples: int = 10
    sigma: float = 0.03
    non_mated: float = 0.2
    probes: int | None = None
    similarity: str = "euclidean"

    def __post_init__(self) -> None:
        absent_classes(self.classes, self.non_mated)
        samples = _checks.count(self.samples, "samples")
        probes = samples if self.probes is None else _checks.count(self.probes, "probes")
        _checks.positive(self.sigma, "sigma")
        _checks.choice(self.similarity, "similarity", SIMILARITIES)
        size = self.classes * (samples + probes)
        require_memory(size * _BYTES_PER_SAMPLE, f"drawing {size:,} points", "use fewer samples")

    @property
    def gallery_size(self) -> int:
        """Samples in the gallery, which is the largest possible k."""
        return (self.classes - absent_classes(self.classes, self.non_mated)) * self.samples

    def draw(self, rng: Seed = None) -> EmbeddingSet:
        """Draw the samples. One seed gives the same noise at every ``sigma``.

        Returns:
            A gallery and its probes, labelled by their class's place on the circle.
        """
        gallery, enrolled, probes = self.draw_each([np.random.default_rng(rng)])
        probe_labels = np.arange(self.classes).repeat(self.probes or self.samples)
        labels = enrolled[0].repeat(self.samples)
        return EmbeddingSet(gallery[0], labels, probes[0], probe_labels, self.similarity)

    def draw_each(self, generators: Sequence[np.random.Generator]) -> tuple[Floats, Ints, Floats]:
        """`draw` with each generator in turn, into shared arrays.

        Returns:
            The galleries (draws, samples, 2), their sorted classes (draws, mated classes), and the
            probes (draws, probes, 2). Each class's points lie together, in the classes' order.
        """
        size, absent = self.gallery_size, absent_classes(self.classes, self.non_mated)
        every = np.tile(np.arange(self.classes), (len(generators), 1))
        noise = np.empty((len(every), size + self.classes * (self.probes or self.samples), 2))
        for generator, classes, values in zip(
            generators, shuffled := every.copy(), noise, strict=True
        ):
            generator.shuffle(classes)
            generator.standard_normal(out=values)
        enrolled, angles = np.sort(shuffled[:, absent:]), 2 * math.pi / self.classes * every[0]
        centres = np.column_stack([np.cos(angles), np.sin(angles)])
        gallery, probes = noise[:, :size].copy(), noise[:, size:].copy()
        _place(gallery.reshape(-1, 2), centres, enrolled.ravel(), float(self.sigma))
        _place(probes.reshape(-1, 2), centres, every.ravel(), float(self.sigma))
        return gallery, enrolled, probes


@kernel
def _place(points: Floats, centres: Floats, classes: Ints, sigma: float) -> None:
    """Turn standard normal ``points`` into samples of ``classes``, equally many of each."""
    samples = len(points) // len(classes)
    for index in range(len(classes)):
        x, y = centres[classes[index], 0], centres[classes[index], 1]
        for row in range(index * samples, (index + 1) * samples):
            points[row, 0] = x + sigma * points[row, 0]
            points[row, 1] = y + sigma * points[row, 1]
