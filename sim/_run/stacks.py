"""Small draws, stacked so that one run of the scoring loop serves many trials.

Python takes longer to set up a small trial than the kernels take to score it. A trial's numbers do
not depend on which others share its stack. Alone, only the rounding of its moments would differ.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from localscore._jit import filling_kernel
from localscore._machine import spans
from localscore._types import Floats, Ints
from localscore.metrics.fnir import Fnir
from localscore.metrics.tar import Tar
from localscore.scoring._search import lowdim
from localscore.scoring._search.index import Index
from localscore.scoring.arithmetic import direct_scores
from localscore.scoring.poolings.by_vector import Center
from localscore.scoring.samples import Samples
from localscore.sim._run.draws import Drawn, GivenScores, columns_of, compared
from localscore.sim._run.plan import Job, Plan
from localscore.sim._run.resampling import dealer
from localscore.sim.models.circle import UnitCircle
from localscore.sim.models.matrices import NormalScores, SharedScores
from localscore.sim.models.resampled import Resampled
from localscore.sim.models.sphere import Sphere
from localscore.sim.settings import Settings

_SCORES = 1 << 20  # Held at once, so that they stay in the processor's cache.
_POINT_VALUES = 12  # What a stack holds for each point, beside k-NN scores.
_WIDEST_CIRCLE = 1e12  # A larger σ is left to the checks that a gallery makes.


@dataclass(frozen=True)
class Streams:
    """The random streams of some trials, and the noise that `sharing` jobs have drawn so far."""

    settings: Settings
    trials: range
    noises: dict[range, tuple[Ints, Floats]]

    def __iter__(self) -> Iterator[np.random.Generator]:
        return map(self.settings.generator, self.trials)


def sharing(jobs: list[Job]) -> list[list[Job]]:
    """Groups of jobs that draw the same noise: circles of one size, and any other job alone."""
    groups: dict[object, list[Job]] = {}
    for job in jobs:
        model, key = job.model, object()
        if type(model) is UnitCircle:
            key = model.classes, model.samples, model.probes, model.non_mated
        groups.setdefault(key, []).append(job)
    return list(groups.values())


def stacking(job: Job, plan: Plan) -> tuple[int, Callable[[Streams], Drawn]]:
    """How many of the job's trials may go together, and the function that draws them."""
    model, k = job.model, max(job.ks)
    if (
        plan.ours
        and plan.settings.rule == "strict"
        and all(isinstance(metric, Fnir | Tar) for metric in plan.metrics)
        and not any(method.learns or method.rescores for method in job.methods)
        and (job.pooling, job.clusters) == (Center(), None)
    ):
        if type(model) is UnitCircle and model.sigma < _WIDEST_CIRCLE:
            k, probes = min(k, model.gallery_size), model.classes * (model.probes or model.samples)
            if probes * model.classes <= _SCORES and lowdim.by_rings(model.gallery_size, 2, k):
                return _together(probes + model.gallery_size, probes * k), partial(
                    _circles, model, k
                )
        if isinstance(model, SharedScores) and isinstance(model.scores, NormalScores):
            probes, subjects, variants = model.scores.shape
            if probes * subjects <= _SCORES:
                return _together(probes, probes * variants), partial(_matrices, model.scores)
        if type(model) is Sphere and model.probes * model.classes**2 <= _SCORES:
            k, probes = min(k, model.gallery_size), model.classes * model.probes
            return _together(probes, probes * (k + model.dimensions)), partial(_spheres, model, k)
        if type(model) is Resampled and (deal := dealer(model, k, plan.trials, plan.kept)):
            return 1, deal
    return 1, lambda streams: compared(job, *streams)


def _together(points: int, more: int) -> int:
    return max(1, _SCORES // (_POINT_VALUES * points + more))


@dataclass(frozen=True, eq=False)
class _Stack(GivenScores):
    """Draws whose subject scores are made a few at a time, by ``fill(draws, out)``.

    It has no ``probes``, so it can only be summarised. Each block overwrites the one before.
    """

    fill: Callable[[slice, Floats], None] = field(kw_only=True)

    def scored(self, pooling: Any) -> Iterator[Floats]:
        shape = len(self) // self.draws, len(self.gallery.subjects)
        room = np.empty((min(self.draws, _SCORES // 2 // math.prod(shape) or 1), *shape))
        for some in spans(self.draws, len(room)):
            self.fill(some, out := room[: some.stop - some.start])
            yield out.reshape(-1, shape[1])


def _matrices(model: NormalScores, streams: Streams) -> Drawn:
    """A stream gives its k-NN scores last, so they are filled in along with the subject scores."""
    (probes, subjects, variants), trials = model.shape, streams.trials
    knn, mates = np.empty((variants, len(trials) * probes)), np.tile(model.mates, len(trials))

    def fill(draws: slice, out: Floats) -> None:
        for draw, scores in enumerate(out, draws.start):
            model.fill(streams.settings.generator(trials[draw]), scores, knn, draw * probes)

    stack = _Stack(columns_of(subjects), None, mates, knn=knn.T, draws=len(trials), fill=fill)
    return Drawn(stack, None, variants)


def _spheres(model: Sphere, k: int, streams: Streams) -> Drawn:
    sides, nearest = [], []
    for stream in streams:
        data = model.draw(stream)
        gallery, probes = (Samples.of(x, model.similarity) for x in (data.gallery, data.probes))
        starts = np.bincount(data.gallery_labels + 1).cumsum()
        sides.append((gallery.means(starts), probes))
        nearest.append(Index(gallery).nearest(probes, k).T)
    subjects, knn = len(starts) - 1, np.hstack(nearest).T
    mates = np.tile(np.where(data.probe_labels < subjects, data.probe_labels, -1), len(sides))

    def fill(draws: slice, out: Floats) -> None:
        for (centres, probes), scores in zip(sides[draws], out, strict=True):
            scores[:] = centres.scores(probes)

    stack = _Stack(columns_of(subjects), None, mates, knn=knn, draws=len(sides), fill=fill)
    return Drawn(stack, None, model.gallery_size)


def _circles(model: UnitCircle, k: int, streams: Streams) -> Drawn:
    if streams.trials not in streams.noises:
        streams.noises[streams.trials] = model.noise_of(list(streams))
    enrolled, noise = streams.noises[streams.trials]
    (draws, subjects), cosine = enrolled.shape, model.similarity == "cosine"

    def scaled(points: Floats) -> Floats:
        return points / np.sqrt(np.square(points) @ [[1.0], [1.0]]) if cosine else points

    points, probes = map(scaled, model.placed(enrolled, noise))
    centres = np.add.reduceat(points, np.arange(subjects) * model.samples, axis=1) / model.samples
    columns = np.full((draws, model.classes), -1)
    np.put_along_axis(columns, enrolled, np.arange(subjects), axis=1)
    order = lowdim.close_together(probes)
    mates = columns.repeat(model.probes or model.samples).take(order)
    probes = probes.reshape(-1, 2).take(order, axis=0).reshape(probes.shape)
    nearest = lowdim.nearest_in_each(points, probes, k, cosine)
    across = scaled(centres).transpose(0, 2, 1).copy()

    def fill(some: slice, out: Floats) -> None:
        _score_each(probes[some], across[some], cosine, out)

    stack = _Stack(columns_of(subjects), None, mates, knn=nearest, draws=draws, fill=fill)
    return Drawn(stack, None, model.gallery_size)


@filling_kernel
def _score_each(probes: Floats, columns: Floats, cosine: bool, out: Floats) -> None:
    for draw in range(len(probes)):
        direct_scores(probes[draw], columns[draw], cosine, out[draw])
