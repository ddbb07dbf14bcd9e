"""From what a model draws to a comparison that the scoring loop takes."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from localscore import _checks
from localscore._types import Floats
from localscore.metrics.fnir import checked_mates
from localscore.scoring.comparison import Comparison, Scorer
from localscore.scoring.enrolled import Enrolled
from localscore.scoring.galleries.building import enrol_columns
from localscore.scoring.galleries.gallery import Gallery
from localscore.scoring.poolings.base import Pooling
from localscore.scoring.poolings.by_vector import Center
from localscore.scoring.summaries.summary import Summary, summarise
from localscore.sim._run.plan import Job
from localscore.sim.models.datasets import ScoreSet, as_dataset
from localscore.sim.models.matrices import SharedScores


@dataclass(frozen=True, eq=False)
class KnownNeighbours(Comparison):
    """Probes whose k-NN scores are found already, for methods that leave the gallery as it is."""

    knn: Floats = field(kw_only=True)

    def __getitem__(self, rows: Any) -> Self:
        return replace(super().__getitem__(rows), knn=self.knn[rows])

    def nearest(self, k: int) -> Floats:
        return self.knn[:, :k]


@dataclass(frozen=True, eq=False)
class GivenScores(KnownNeighbours):
    """Probes whose subject scores, in ``probes``, and k-NN scores were drawn ready made.

    They may be several ``draws``, one after another, as in a `Summary`.
    """

    draws: int = field(kw_only=True, default=1)

    def spans(self) -> list[slice]:
        return [slice(0, len(self))]

    def blocks(self, pooling: Pooling) -> Iterator[Floats]:
        yield self.probes.copy()

    def scored(self, pooling: Pooling | Scorer) -> Iterable[Floats]:
        return [self.probes] if isinstance(pooling, Pooling) else pooling(self)

    def summary(
        self, pooling: Pooling | Scorer, *, k: int = 1, far: float | None = 0.0, depth: int = 0
    ) -> Summary:
        given = self.scored(pooling), self.nearest(k), self.mates
        return summarise(*given, far=far or 0.0, depth=depth, draws=self.draws)

    def own_knn(self, k: int) -> Floats:
        raise ValueError(
            "this model draws subject scores, so no method can see a subject's samples"
        )


@functools.lru_cache(16)
def columns_of(subjects: int) -> Enrolled:
    """A gallery that stands for so many subjects' scores. It is shared, so fit nothing on it."""
    return enrol_columns(np.arange(subjects), None, False)[0]


class Drawn(NamedTuple):
    """Probes with their gallery, the whole gallery if that differs, and the largest k allowed."""

    comparison: Comparison
    whole: Comparison | None
    samples: int


def compared(job: Job, rng: np.random.Generator) -> Drawn:
    """One draw of the job's model."""
    data = as_dataset(job.model.draw(rng))
    if isinstance(data, ScoreSet):
        if job.pooling != Center() or job.clusters is not None:
            raise ValueError("this model draws subject scores, so it has no pooling or clusters")
        given = _given(data, job)
        whole = None if data.whole is None else _given(data.whole, job)
        return Drawn(given, whole, given.knn.shape[1])
    enrolled = Gallery(
        data.gallery,
        data.gallery_labels,
        similarity=data.similarity,
        weights=data.gallery_weights,
        clusters=job.clusters,
        similar_labels="distinct",
        copy=False,
    )
    return Drawn(enrolled.compare(data.probes, data.probe_labels), None, len(enrolled))


def _given(data: ScoreSet, job: Job) -> GivenScores:
    data = data if isinstance(job.model, SharedScores) else _checked_scores(data)
    gallery = columns_of(data.scores.shape[1]).without_fits()
    return GivenScores(gallery, data.scores, data.mates, knn=data.knn)


def _checked_scores(data: ScoreSet) -> ScoreSet:
    scores, knn = _checks.floats(data.scores, "scores"), _checks.floats(data.knn, "knn")
    if scores.ndim != 2 or not scores.size or knn.ndim > 2 or knn.shape[:1] != scores.shape[:1]:
        raise ValueError(
            "scores must have shape (probes, subjects), and knn (probes,) or (probes, neighbours), "
            f"not {scores.shape} and {knn.shape}"
        )
    knn = knn.reshape(len(knn), -1)
    scores, knn = (
        np.require(_checks.finite(values, name), np.float64, ["C", "W"])
        for name, values in (("scores", scores), ("knn", knn))
    )
    return ScoreSet(scores, knn, checked_mates(data.mates, *scores.shape))
