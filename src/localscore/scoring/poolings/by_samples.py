"""Poolings that reduce the scores of a subject's samples: the mean, the best, or a user's rule."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from localscore._jit import kernel
from localscore._machine import spans
from localscore._needs import Needs
from localscore._types import Floats, Ints
from localscore.scoring._search.index import BLOCK_SCORES, Index, Skip
from localscore.scoring._search.selection import runs
from localscore.scoring.enrolled import Enrolled, EnrolledEmbeddings
from localscore.scoring.poolings.base import Pooler, Pooling

_MEAN, _MIN = 0, -1
_CHUNK_SAMPLES = 1024


@dataclass(frozen=True)
class _ByPlace(Pooling):
    place: ClassVar[int]
    needs = Needs(others=False)

    def bind(self, gallery: Enrolled) -> Pooler:
        return partial(by_subject, gallery, place=self.place)


class Mean(_ByPlace):
    """The mean of a subject's sample scores: under cosine, both Eq. 1 and Eq. 2."""

    name, place = "mean", _MEAN


class Min(_ByPlace):
    """A subject's worst sample score."""

    name, place = "min", _MIN


class Max(_ByPlace):
    """A subject's best sample score."""

    name, place = "max", 1

    def index(self, gallery: Enrolled) -> Index | None:
        return gallery.index if isinstance(gallery, EnrolledEmbeddings) else None


@dataclass(frozen=True)
class Pool(Pooling):
    """Your own pooling, from one function of a subject's sample scores.

    Attributes:
        name: Its name in tables and plots.
        function: Takes (rows, samples) scores, each row one probe's for one subject, in no
            particular order. Gives (rows,) finite scores.

    Examples:
        >>> Pool("median", lambda scores: np.median(scores, axis=-1)).name
        'median'
    """

    name: str
    function: Callable[[Floats], Floats]
    needs = Needs(others=False)

    def bind(self, gallery: Enrolled) -> Pooler:
        return partial(by_subject, gallery, place=self._reduce)

    def _reduce(self, block: Floats, starts: Ints, out: Floats) -> None:
        visible = ~np.isnan(block)
        sizes = np.add.reduceat(visible, starts[:-1], axis=1, dtype=np.int64).ravel()
        values, firsts = block[visible], np.cumsum(sizes) - sizes
        out[:] = -np.inf
        for size in np.unique(sizes[sizes > 0]):
            cells = np.flatnonzero(sizes == size)
            found = np.asarray(self.function(values[firsts[cells, None] + np.arange(size)]))
            if found.shape != cells.shape or not np.isfinite(found).all():
                raise ValueError(
                    f"the pooling '{self}' must give one finite score for each of {len(cells):,} "
                    f"rows, reducing the last axis, but gave shape {found.shape}, or NaN"
                )
            out.flat[cells] = found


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
    place: int | Callable[[Floats, Ints, Floats], None],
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
            block = block if change is None else change(block, samples)
            if callable(place):
                place(block, starts, reduced)
            else:
                pool_runs(block, starts, place, reduced)
            out[rows, subjects] = reduced
    return out
