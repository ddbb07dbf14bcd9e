"""How a subject's samples become one score."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from localscore import _checks
from localscore._jit import kernel
from localscore._machine import spans
from localscore._types import Floats, Ints
from localscore.scoring._search.index import BLOCK_SCORES, Index, Skip
from localscore.scoring.enrolled import Enrolled, EnrolledEmbeddings, runs
from localscore.scoring.poolings.evm import Evm, EvmModel, probabilities
from localscore.scoring.poolings.rerank import Rerank, RerankModel
from localscore.scoring.samples import Samples

POOLINGS = ("center", "mean", "max", "min", "evm", "rerank", "template")
Pooling: TypeAlias = str | Evm | Rerank

_M = TypeVar("_M")
_MEAN, _MIN = 0, -1
_PLACES = {"mean": _MEAN, "min": _MIN, "max": 1}
_CHUNK_SAMPLES = 1024


def checked_pooling(pooling: Any, gallery: Enrolled) -> Pooling:
    """The pooling's settled form. None is ``center``, or ``mean`` where there are only scores."""
    embedded = isinstance(gallery, EnrolledEmbeddings)
    if pooling is None:
        return "center" if embedded else "mean"
    if not isinstance(pooling, Evm | Rerank):
        name = _checks.choice(pooling, "pooling", POOLINGS)
        pooling = Evm() if name == "evm" else Rerank() if name == "rerank" else name
    if not embedded and pooling not in _PLACES:
        raise ValueError(
            f"the pooling '{pooling}' needs embeddings; with a score matrix, use mean, max or min"
        )
    settled: Pooling = pooling
    return settled


def depends_on_others(pooling: Pooling) -> bool:
    """Whether one subject's score changes when other subjects leave the gallery."""
    return not isinstance(pooling, str)


def prototypes(gallery: Enrolled, pooling: Pooling) -> Index | None:
    """The one vector a subject that the pooling compares with, if it works that way."""
    if isinstance(gallery, EnrolledEmbeddings) and pooling in ("center", "template"):
        return gallery.centres if pooling == "center" else gallery.template_index
    return None


@kernel
def pool_runs(block: Floats, starts: Ints, place: int, out: Floats) -> None:
    """Reduce each run of columns to its mean (0), its least (-1) or its ``place``-th largest.

    A shorter run gives its least. NaN is skipped, and a run with nothing else gives -inf.
    """
    best = np.empty(max(place, 1))
    for probe in range(len(block)):
        line = block[probe]
        for run in range(len(starts) - 1):
            values, total, seen = line[starts[run] : starts[run + 1]], 0.0, 0
            if place == _MEAN:
                for value in values:
                    seen += value == value
                    total += value if value == value else 0.0
                total /= max(seen, 1)
            elif place in (_MIN, 1):
                total = -np.inf
                for value in values:
                    seen += value == value
                    total = place * value if place * value > total else total
                total *= place
            else:
                for value in values:
                    if value == value and (seen < place or value > best[place - 1]):
                        slot = min(seen, place - 1)
                        while slot > 0 and best[slot - 1] < value:
                            best[slot] = best[slot - 1]
                            slot -= 1
                        best[slot], seen = value, min(seen + 1, place)
                total = best[max(seen, 1) - 1]
            out[probe, run] = total if seen else -np.inf


def _hide(block: Floats, gallery: Enrolled, skip: Skip, first_sample: int) -> None:
    """Set each probe's scores for its own subject's samples from its own camera to NaN."""
    if skip.groups is not None and skip.cameras is not None:
        order, starts, stops = gallery.from_camera(skip.groups, skip.cameras)
        probes = np.repeat(np.arange(len(block)), stops - starts)
        columns = order[runs(starts, stops)[0]] - first_sample
        inside = (columns >= 0) & (columns < block.shape[1])
        block[probes[inside], columns[inside]] = np.nan


def by_subject(
    gallery: Enrolled,
    probes: Any,
    skip: Skip,
    place: int,
    change: Callable[[Floats, slice], Floats] | None = None,
    chunk: int | None = None,
) -> Floats:
    """(probes, subjects) ``pool_runs`` of the sample scores, after an optional ``change``."""
    out = np.empty((len(probes), len(gallery.subjects)))
    for subjects in gallery.subject_spans(chunk or _CHUNK_SAMPLES):
        samples = gallery.samples_of(subjects)
        starts = gallery.starts[subjects.start : subjects.stop + 1] - samples.start
        scores = gallery.scorer(samples)
        for rows in spans(len(probes), min(256, max(32, BLOCK_SCORES // starts[-1]))):
            block = scores(probes[rows])
            _hide(block, gallery, skip[rows], samples.start)
            reduced = np.empty((len(block), len(starts) - 1))
            pool_runs(block if change is None else change(block, samples), starts, place, reduced)
            out[rows, subjects] = reduced
    return out


def _against_centres(
    gallery: EnrolledEmbeddings, centres: Samples, probes: Samples, skip: Skip
) -> Floats:
    out = centres.scores(probes)
    if skip.groups is not None and skip.cameras is not None:
        _, starts, stops = gallery.from_camera(skip.groups, skip.cameras)
        if (rows := np.flatnonzero(stops > starts)).size:
            own = gallery.centres_without(skip.groups[rows], skip.cameras[rows])
            out[rows, skip.groups[rows]] = own.paired(probes[rows])
    return out


def pooler(gallery: Enrolled, pooling: Pooling) -> Callable[[Any, Skip], Floats]:
    """Gives (probes, subjects) scores for any block of probes. What it needs is built now."""
    if pooling in _PLACES:
        return partial(by_subject, gallery, place=_PLACES[str(pooling)])
    assert isinstance(gallery, EnrolledEmbeddings)
    if isinstance(pooling, Evm):
        evm = _model(gallery, pooling, EvmModel)
        return lambda probes, skip: probabilities(
            by_subject(gallery, probes, skip, 1, evm.strengths)
        )
    if isinstance(pooling, Rerank):
        rerank = _model(gallery, pooling, RerankModel)
        return partial(
            by_subject,
            gallery,
            place=1,
            change=lambda block, _: rerank.scores(block),
            chunk=len(gallery),
        )
    if pooling == "template":
        templates = gallery.template_index.samples
        return lambda probes, _: templates.scores(probes)
    return partial(_against_centres, gallery, gallery.centres.samples)


def _model(gallery: EnrolledEmbeddings, settings: Any, build: Callable[[Any, Any], _M]) -> _M:
    if settings not in gallery.models:
        gallery.models[settings] = build(gallery, settings)
    model: _M = gallery.models[settings]
    return model
