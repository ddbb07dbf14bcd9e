"""Eq. 9 of the LocalScore paper: Gaussian classes spaced evenly on the unit circle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from localscore import _checks
from localscore._jit import filling_kernel
from localscore._machine import require_memory
from localscore._types import Floats, Ints, Seed
from localscore.scoring.samples import SIMILARITIES
from localscore.sim.models.classes import absent_classes
from localscore.sim.models.datasets import EmbeddingSet
from localscore.sim.models.normals import fill_normal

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
        enrolled, noise = self.noise_of([np.random.default_rng(rng)])
        gallery, probes = self.placed(enrolled, noise)
        probe_labels = np.arange(self.classes).repeat(self.probes or self.samples)
        labels = enrolled[0].repeat(self.samples)
        return EmbeddingSet(gallery[0], labels, probes[0], probe_labels, self.similarity)

    def noise_of(self, generators: Sequence[np.random.Generator]) -> tuple[Ints, Floats]:
        """What `draw` takes from each generator, whatever the ``sigma`` and ``similarity``.

        Returns:
            The sorted classes of each gallery (draws, mated classes), and standard normal points.
        """
        shuffled = np.tile(np.arange(self.classes), (len(generators), 1))
        points = self.gallery_size + self.classes * (self.probes or self.samples)
        noise = np.empty((len(generators), points, 2))
        for generator, classes, values in zip(generators, shuffled, noise, strict=True):
            generator.shuffle(classes)
            fill_normal(generator, values)
        return np.sort(shuffled[:, absent_classes(self.classes, self.non_mated) :]), noise

    def placed(self, enrolled: Ints, noise: Floats) -> tuple[Floats, Floats]:
        """The samples that `noise_of` stands for.

        Returns:
            The galleries (draws, samples, 2) and the probes (draws, probes, 2). Each class's points
            lie together, in the classes' order.
        """
        draws, size, every = len(noise), self.gallery_size, np.arange(self.classes)
        angles = 2 * math.pi / self.classes * every
        centres = np.column_stack([np.cos(angles), np.sin(angles)])
        gallery, probes = np.empty((draws, size, 2)), np.empty((draws, noise.shape[1] - size, 2))
        _place(noise, 0, centres, enrolled, float(self.sigma), gallery)
        _place(noise, size, centres, np.tile(every, (draws, 1)), float(self.sigma), probes)
        return gallery, probes


@filling_kernel
def _place(
    noise: Floats, first: int, centres: Floats, classes: Ints, sigma: float, out: Floats
) -> None:
    """Make each draw's ``noise``, from ``first`` on, equally many samples of each class."""
    samples = out.shape[1] // classes.shape[1]
    for draw in range(len(out)):
        points, normal = out[draw], noise[draw, first:]
        for index in range(classes.shape[1]):
            x, y = centres[classes[draw, index], 0], centres[classes[draw, index], 1]
            for row in range(np.uint64(index * samples), np.uint64((index + 1) * samples)):
                points[row, 0] = x + sigma * normal[row, 0]
                points[row, 1] = y + sigma * normal[row, 1]
