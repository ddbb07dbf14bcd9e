"""How a subject's samples become one score."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from localscore import _checks
from localscore._jit import kernel
from localscore._machine import spans
from localscore._types import Floats, Ints
from localscore.scoring.enrolled import Enrolled, EnrolledEmbeddings, runs
from localscore.scoring.evm import Evm, EvmModel, probabilities
from localscore.scoring.neighbours import BLOCK_SCORES, Index, Skip
from localscore.scoring.rerank import Rerank, RerankModel

POOLINGS = ("center", "mean", "max", "min", "evm", "rerank", "template")
Pooling: TypeAlias = str | Evm | Rerank

_MEAN, _MIN = 0, -1
_PLACES = {"mean": _MEAN, "min": _MIN, "max": 1}
_CHUNK_SAMPLES = 4096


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
        for rows in spans(len(probes), max(16, BLOCK_SCORES // starts[-1])):
            block = gallery.scores(probes[rows], samples)
            _hide(block, gallery, skip[rows], samples.start)
            reduced = np.empty((len(block), len(starts) - 1))
            pool_runs(block if change is None else change(block, samples), starts, place, reduced)
            out[rows, subjects] = reduced
    return out


def _without_own_camera(gallery: EnrolledEmbeddings, probes: Any, skip: Skip, out: Floats) -> None:
    if skip.groups is not None and skip.cameras is not None:
        _, starts, stops = gallery.from_camera(skip.groups, skip.cameras)
        if (rows := np.flatnonzero(stops > starts)).size:
            centres = gallery.centres_without(skip.groups[rows], skip.cameras[rows])
            out[rows, skip.groups[rows]] = centres.paired(probes[rows])


def pooled(gallery: Enrolled, probes: Any, pooling: Pooling, skip: Skip) -> Floats:
    """(probes, subjects) scores for one block of probes."""
    if pooling in _PLACES:
        return by_subject(gallery, probes, skip, _PLACES[str(pooling)])
    assert isinstance(gallery, EnrolledEmbeddings)
    if (index := prototypes(gallery, pooling)) is not None:
        out = index.samples.scores(probes)
        if pooling == "center":
            _without_own_camera(gallery, probes, skip, out)
        return out
    if pooling not in gallery.models:
        gallery.models[pooling] = (
            EvmModel(gallery, pooling)
            if isinstance(pooling, Evm)
            else RerankModel(gallery, pooling)  # type: ignore[arg-type]
        )
    model = gallery.models[pooling]
    if isinstance(pooling, Evm):
        return probabilities(by_subject(gallery, probes, skip, 1, model.strengths))
    return by_subject(gallery, probes, skip, 1, lambda block, _: model.scores(block), len(gallery))
