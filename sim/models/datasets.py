"""What a model's ``draw`` returns: embeddings with labels, or a ready score matrix."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from localscore._types import Array, Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class EmbeddingSet:
    """A gallery and its probes. A probe whose label is not in the gallery is non-mated.

    Attributes:
        gallery: Shape (samples, dimensions).
        gallery_labels: The subject of each gallery sample.
        probes: Shape (probes, dimensions).
        probe_labels: The subject of each probe.
        similarity: ``"cosine"`` or ``"euclidean"``.
        gallery_weights: Optional weight of each gallery sample, as in ``Gallery(weights=)``.
    """

    gallery: Floats
    gallery_labels: Array
    probes: Floats
    probe_labels: Array
    similarity: str = "cosine"
    gallery_weights: Floats | None = None

    def __repr__(self) -> str:
        mated = int(np.isin(self.probe_labels, self.gallery_labels).sum())
        return (
            f"EmbeddingSet({len(self.gallery):,} samples of "
            f"{len(np.unique(self.gallery_labels)):,} subjects, {mated:,} mated and "
            f"{len(self.probes) - mated:,} non-mated probes, {self.similarity})"
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Scatter the samples, on their two principal axes if they have more dimensions."""
        from localscore.figures.dataset import plot_embeddings

        return plot_embeddings(self, ax=ax)


@dataclass(frozen=True, eq=False)
class ScoreSet:
    """Subject scores and k-NN scores of probes, with no embeddings behind them.

    Attributes:
        scores: Shape (probes, subjects). Higher is more alike.
        knn: Each probe's k-NN score, shape (probes,). To sweep ``k``, give shape
            (probes, neighbours) with the nearest sample's score first.
        mates: Each probe's column in ``scores``, or -1 if it is non-mated.
        whole: Optional scores with every subject enrolled. As in ``evaluate``, TAR and any other
            metric that needs no non-mated probes are then measured on these.
    """

    scores: Floats
    knn: Floats
    mates: Ints
    whole: "ScoreSet | None" = None

    def __repr__(self) -> str:
        probes, subjects = np.shape(self.scores)
        mated = int((np.asarray(self.mates) >= 0).sum())
        return (
            f"ScoreSet({subjects:,} subjects, {mated:,} mated and "
            f"{probes - mated:,} non-mated probes)"
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Scatter each probe's k-NN score against its top subject score."""
        from localscore.figures.dataset import plot_scores

        return plot_scores(self, ax=ax)


class Model(Protocol):
    """Anything that ``sweep`` can run."""

    def draw(self, rng: np.random.Generator, /) -> Any:
        """One data set, with all of its randomness taken from ``rng``."""


def as_dataset(drawn: Any) -> EmbeddingSet | ScoreSet:
    """Accept any object or mapping that has the fields of one of the two kinds of data set."""
    if isinstance(drawn, EmbeddingSet | ScoreSet):
        return drawn
    for kind in (EmbeddingSet, ScoreSet):
        fields = dataclasses.fields(kind)
        found = {field.name: _member(drawn, field.name) for field in fields}
        given = {name: value for name, value in found.items() if value is not None}
        if all(field.name in given for field in fields if field.default is dataclasses.MISSING):
            return kind(**given)
    raise ValueError(
        f"draw(rng) returned a {type(drawn).__name__}; return a sim.EmbeddingSet (gallery, "
        "gallery_labels, probes, probe_labels) or a sim.ScoreSet (scores, knn, mates)"
    )


def _member(drawn: Any, name: str) -> Any:
    return drawn.get(name) if isinstance(drawn, Mapping) else getattr(drawn, name, None)
