"""Plain classes on a sphere of any dimension, with the flaws of real galleries as options."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, softmax

from localscore import _checks
from localscore._jit import summing_kernel
from localscore._machine import require_memory
from localscore._threads import cached_property
from localscore._types import Floats, Ints, Seed
from localscore.scoring.samples import SIMILARITIES
from localscore.sim.models.classes import absent_classes
from localscore.sim.models.datasets import EmbeddingSet
from localscore.sim.models.normals import standard_normal


@dataclass(frozen=True)
class Sphere:
    """Classes in random directions. A sample is the unit vector along a view plus normal noise.

    Attributes:
        classes: Number of classes, mated and non-mated.
        samples: Gallery samples of a mated class, on average.
        sigma: Root mean square length of a gallery sample's noise, where a view has length 1.
        non_mated: Share of the classes left out of the gallery, rounded down.
        probes: Probes of each class.
        similarity: ``"cosine"`` or ``"euclidean"``.
        dimensions: Length of an embedding.
        views: Clusters of each class. Each sample is of one, at random.
        spread: Root mean square length of a view's offset from its class's direction.
        uneven: Standard deviation of the logarithm of the classes' sizes. Each has 1 at least.
        label_noise: Chance that a gallery sample is really of another enrolled class.
        probe_sigma: The probes' ``sigma``, if it is not the gallery's.

    Examples:
        >>> Sphere(classes=50, views=3, uneven=0.5, probe_sigma=1.0).draw(rng=0)
        EmbeddingSet(400 samples of 40 subjects, 400 mated and 100 non-mated probes, cosine)
    """

    classes: int = 100
    samples: int = 10
    sigma: float = 0.9
    non_mated: float = 0.2
    probes: int = 10
    similarity: str = "cosine"
    dimensions: int = 32
    views: int = 1
    spread: float = 0.8
    uneven: float = 0.0
    label_noise: float = 0.0
    probe_sigma: float | None = None

    def __post_init__(self) -> None:
        absent_classes(self.classes, self.non_mated)
        each = sum(_checks.count(getattr(self, n), n) for n in ("samples", "probes", "views"))
        _checks.choice(self.similarity, "similarity", SIMILARITIES)
        _checks.positive(self.sigma, "sigma")
        if self.probe_sigma is not None:
            _checks.positive(self.probe_sigma, "probe_sigma")
        for name in ("spread", "uneven"):
            if _checks.number(getattr(self, name), name) < 0:
                raise ValueError(f"{name} must be 0 or more, not {getattr(self, name)}")
        if not 0 <= _checks.number(self.label_noise, "label_noise") <= 1:
            raise ValueError(f"label_noise must be a share from 0 to 1, not {self.label_noise}")
        rows, width = self.classes * each, _checks.count(self.dimensions, "dimensions", 2)
        require_memory(32 * rows * width, f"drawing {rows:,} samples", "use fewer")

    @cached_property
    def _sizes(self) -> Ints:
        """The enrolled classes' numbers of samples: the quantiles of a log-normal."""
        enrolled = self.classes - absent_classes(self.classes, self.non_mated)
        shares = softmax(self.uneven * ndtri((np.arange(enrolled) + 0.5) / enrolled))
        return np.maximum(np.rint(shares * enrolled * self.samples), 1).astype(np.int64)

    @property
    def gallery_size(self) -> int:
        """Samples in the gallery, which is the largest possible k."""
        return int(self._sizes.sum())

    def draw(self, rng: Seed = None) -> EmbeddingSet:
        """Draw new classes and their samples.

        Returns:
            A gallery and its probes. Labels count up from 0, and the last ones are non-mated.
        """
        generator, sizes = np.random.default_rng(rng), self._sizes

        def around(centres: Floats, chosen: Ints, length: float) -> Floats:
            points = standard_normal(generator, (len(chosen), self.dimensions))
            _place(points, centres, chosen, length / math.sqrt(self.dimensions))
            return points

        def samples_of(classes: Ints, sigma: float) -> Floats:
            seen = classes * self.views + generator.integers(self.views, size=len(classes))
            return around(views, seen, sigma)

        centres = around(np.zeros((1, self.dimensions)), np.zeros(self.classes, np.int64), 1)
        views = around(centres, np.arange(self.classes).repeat(self.views), self.spread)
        probe_labels = np.arange(self.classes).repeat(self.probes)
        probes = samples_of(probe_labels, self.probe_sigma or self.sigma)
        labels = np.arange(len(sizes)).repeat(sizes)
        wrong = generator.random(len(labels)) < self.label_noise
        shifts = generator.integers(1, max(len(sizes), 2), size=len(labels))
        gallery = samples_of((labels + wrong * shifts) % len(sizes), self.sigma)
        return EmbeddingSet(gallery, labels, probes, probe_labels, self.similarity)


@summing_kernel
def _place(points: Floats, centres: Floats, chosen: Ints, sigma: float) -> None:
    """Turn standard normal ``points`` into unit vectors around the ``chosen`` centres."""
    for row in range(len(points)):
        centre, square = chosen[row], 0.0
        for column in range(points.shape[1]):
            value = points[row, column] = centres[centre, column] + sigma * points[row, column]
            square += value * value
        scale = 1 / math.sqrt(square)
        for column in range(points.shape[1]):
            points[row, column] *= scale
