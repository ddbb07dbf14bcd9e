"""Fig. 1 of the LocalScore paper as a generator: identities with views, samples with qualities."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from localscore import _checks
from localscore._jit import summing_kernel
from localscore._machine import require_memory
from localscore._types import Floats, Ints, Seed
from localscore.recognizability import AGGREGATIONS, Head, Weighting
from localscore.sim.models.classes import absent_classes
from localscore.sim.models.datasets import EmbeddingSet
from localscore.sim.models.normals import standard_normal

_TRAINING_CLASSES, _TRAINING_SAMPLES, _TRAINING_SEED = 150, 20, 0x7F1A


@dataclass(frozen=True)
class ViewClusters:
    """High-dimensional identities, each a few view clusters, weighted by a recognizability head.

    A sample of quality q is the unit vector along q · view + ½(1 − q) · u + (2 − q) · noise.
    A view is the identity's direction plus a random offset, and u is one direction shared by
    all identities, where unrecognizable samples gather. The head never sees q: it is a `Head`
    fitted to 150 other identities from the same model, once per set of parameters.

    Attributes:
        classes: Number of identities, mated and non-mated.
        samples: Gallery samples of each mated identity.
        probes: Probe templates of each identity.
        frames: Samples in a probe template, which share one view.
        dimensions: Length of an embedding.
        views: View clusters of each identity.
        spread: Length of a view's offset, where the identity's direction has length 1.
        sigma: Length of the noise of a perfect sample.
        poor: Share of the samples with q uniform on 0 to 0.4; the others have 0.6 to 1.
        non_mated: Share of the identities left out of the gallery, rounded down.
        aggregation: How the head shapes the gallery's weights and the probe templates:
            ``"average"`` (not at all), ``"filter"``, ``"weight"`` or ``"both"``.
    """

    classes: int = 100
    samples: int = 12
    probes: int = 5
    frames: int = 4
    dimensions: int = 128
    views: int = 3
    spread: float = 1.0
    sigma: float = 0.7
    poor: float = 0.4
    non_mated: float = 0.2
    aggregation: str = "both"

    def __post_init__(self) -> None:
        for name in ("samples", "probes", "frames", "views"):
            _checks.count(getattr(self, name), name)
        _checks.positive(self.sigma, "sigma")
        _checks.count(self.dimensions, "dimensions", 2)
        _checks.choice(self.aggregation, "aggregation", AGGREGATIONS)
        if _checks.number(self.spread, "spread") < 0:
            raise ValueError(f"spread must be 0 or more, not {self.spread}")
        if not 0 <= _checks.number(self.poor, "poor") <= 1:
            raise ValueError(f"poor must be a share from 0 to 1, not {self.poor}")
        rows = self.gallery_size + self.classes * (self.probes * self.frames + self.views)
        rows += _TRAINING_CLASSES * (_TRAINING_SAMPLES + self.views)
        require_memory(16 * rows * self.dimensions, f"drawing {rows:,} samples", "use fewer")

    @property
    def gallery_size(self) -> int:
        """Samples in the gallery before any are filtered out."""
        return (self.classes - absent_classes(self.classes, self.non_mated)) * self.samples

    def identities(self, rng: Seed = None) -> tuple[Floats, Ints, Floats]:
        """Plain data to experiment on: embeddings, labels and each sample's hidden quality.

        Every one of ``classes`` identities gets ``samples`` samples, with no head involved.

        Returns:
            Embeddings (n, dimensions), labels (n,) and qualities (n,) from 0 to 1.
        """
        generator = np.random.default_rng(rng)
        labels = np.arange(self.classes).repeat(self.samples)
        embeddings, quality = self._sample(self._views(generator), labels, 1, generator)
        return embeddings, labels, quality

    def draw(self, rng: Seed = None) -> EmbeddingSet:
        """Draw new identities. ``aggregation`` does not change the samples.

        Returns:
            A weighted gallery and probe templates.
        """
        generator = np.random.default_rng(rng)
        views = self._views(generator)
        enrolled = np.arange(self.gallery_size) // self.samples
        owners = np.arange(self.classes).repeat(self.probes)
        gallery = self._sample(views, enrolled, 1, generator)[0]
        frames = self._sample(views, owners, self.frames, generator)[0]
        head = _head(self.dimensions, self.views, self.spread, self.sigma, self.poor)
        weighting = Weighting(head, self.aggregation)
        probes = weighting.templates(frames, np.arange(len(owners)).repeat(self.frames))[0]
        weights = weighting.gallery_weights(gallery, enrolled)
        return EmbeddingSet(gallery, enrolled, probes, owners, "cosine", weights)

    def _views(self, rng: np.random.Generator) -> Floats:
        """Shape (classes, views, dimensions), each of about unit length."""
        centres = standard_normal(rng, (self.classes, 1, self.dimensions))
        offsets = standard_normal(rng, (self.classes, self.views, self.dimensions))
        return (centres + self.spread * offsets) / math.sqrt(self.dimensions * (1 + self.spread**2))

    def _sample(
        self, views: Floats, owners: Ints, frames: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """``frames`` samples of one random view for each owner, and their qualities."""
        chosen = (owners * self.views + rng.integers(self.views, size=len(owners))).repeat(frames)
        quality = 0.4 * rng.random(len(chosen)) + 0.6 * (rng.random(len(chosen)) >= self.poor)
        points = standard_normal(rng, (len(chosen), self.dimensions), np.float32)
        _place(points, views.reshape(-1, self.dimensions), chosen, quality, float(self.sigma))
        return points, quality


@functools.lru_cache(maxsize=256)
def _head(dimensions: int, views: int, spread: float, sigma: float, poor: float) -> Head:
    model = ViewClusters(
        _TRAINING_CLASSES, _TRAINING_SAMPLES, 1, 1, dimensions, views, spread, sigma, poor
    )
    embeddings, labels, _ = model.identities(_TRAINING_SEED)
    with threadpool_limits(1):  # So that every worker gets the same head, to the last bit.
        return Head(landmarks=128).fit(embeddings, labels, leave_one_out=True)


@summing_kernel
def _place(points: Floats, views: Floats, chosen: Ints, quality: Floats, sigma: float) -> None:
    """Turn standard normal ``points`` into unit samples of the ``chosen`` views."""
    unit = 1 / math.sqrt(points.shape[1])
    for row in range(len(points)):
        point, view, q = points[row], views[chosen[row]], quality[row]
        square = 0.0
        for column in range(len(point)):
            value = q * view[column] + unit * ((1 - q) / 2 + (2 - q) * sigma * point[column])
            point[column] = value
            square += value * value
        scale = 1 / math.sqrt(square)
        for column in range(len(point)):
            point[column] *= scale
