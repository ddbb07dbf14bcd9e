"""Small draws, stacked so that one run of the scoring loop serves many trials.

Python takes longer to set up a small trial than the kernels take to score it. A trial's numbers do
not depend on which others share its stack.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from localscore._jit import kernel
from localscore._types import Floats
from localscore.metrics.fnir import Fnir
from localscore.metrics.tar import Tar
from localscore.scoring._search import lowdim
from localscore.scoring.arithmetic import direct_closeness, finish
from localscore.scoring.poolings.by_vector import Center
from localscore.scoring.samples import Samples
from localscore.sim._run.draws import Drawn, GivenScores, compared
from localscore.sim._run.plan import Job, Plan
from localscore.sim.models.circle import UnitCircle
from localscore.sim.models.datasets import ScoreSet
from localscore.sim.models.matrices import SharedScores

_Streams = Sequence[np.random.Generator]

_SCORES = 1 << 20  # Of a stack, k-NN scores included. It then stays in the processor's cache.
_SMALL_MATRIX = 1 << 16  # Past this, copying a draw costs more than stacking it saves.


def stacking(job: Job, plan: Plan) -> tuple[int, Callable[[_Streams], Drawn]]:
    """How many of the job's trials may go together, and the function that draws them."""
    model, k = job.model, max(job.ks)
    if (
        plan.ours
        and plan.settings.rule == "strict"
        and all(isinstance(metric, Fnir | Tar) for metric in plan.metrics)
        and not any(method.learns or method.rescores for method in job.methods)
        and (job.pooling, job.clusters) == (Center(), None)
    ):
        if type(model) is UnitCircle:
            k = min(k, model.gallery_size)
            scores = model.classes * (model.probes or model.samples) * (model.classes + k)
            if scores <= _SCORES and lowdim.by_rings(model.gallery_size, 2, k):
                return _SCORES // scores, partial(_circles, model, k)
        if isinstance(model, SharedScores) and not model.profiled and model.size <= _SMALL_MATRIX:
            return _SCORES // model.size, partial(_matrices, model)
    return 1, lambda streams: compared(job, *streams)


def _matrices(model: SharedScores, streams: _Streams) -> Drawn:
    drawn = [model.draw(stream) for stream in streams]
    scores, mates = (
        np.concatenate([getattr(one, n) for one in drawn]) for n in ("scores", "mates")
    )
    knn = np.hstack([one.knn.T for one in drawn]).T
    return Drawn(GivenScores.of(ScoreSet(scores, knn, mates), len(drawn)), None, knn.shape[1])


def _circles(model: UnitCircle, k: int, streams: _Streams) -> Drawn:
    points, enrolled, probes = model.draw_each(streams)
    (draws, subjects), cosine = enrolled.shape, model.similarity == "cosine"
    samples, queries = (
        Samples.of(one.reshape(-1, 2), model.similarity) for one in (points, probes)
    )
    centres = samples.means(np.arange(0, len(samples) + 1, model.samples))
    points, probes, means = (
        one.prepared().reshape(draws, -1, 2) for one in (samples, queries, centres)
    )
    means, scores = means.transpose(0, 2, 1).copy(), np.empty((*probes.shape[:2], subjects))
    if cosine:
        finish(np.matmul(probes, means, out=scores).reshape(-1, subjects), 1, cosine)
    else:
        _score_each(probes, means, scores)
    columns = np.full((draws, model.classes), -1)
    np.put_along_axis(columns, enrolled, np.arange(subjects), axis=1)
    mates = columns.repeat(model.probes or model.samples)
    nearest = lowdim.nearest_in_each(points, probes, k, cosine)
    data = ScoreSet(scores.reshape(-1, subjects), nearest, mates)
    return Drawn(GivenScores.of(data, draws), None, model.gallery_size)


@kernel
def _score_each(probes: Floats, columns: Floats, out: Floats) -> None:
    for draw in range(len(probes)):
        direct_closeness(probes[draw], columns[draw], out[draw])
