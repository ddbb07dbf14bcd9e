"""Probes against one gallery, block by block."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from localscore import _checks
from localscore._machine import in_threads, shares, spans, thread_count
from localscore._types import Bools, Floats, Ints
from localscore.scoring._search.index import BLOCK_SCORES, KEEP_ALL, Skip
from localscore.scoring.enrolled import Enrolled
from localscore.scoring.poolings.base import Pooling
from localscore.scoring.poolings.by_samples import by_subject
from localscore.scoring.summaries.summary import Summary, summarise

_SCORES_OF_A_THREAD = 1 << 20


@dataclass(frozen=True, eq=False)
class Comparison:
    """Checked probes, and the gallery that they are scored against. See ``Gallery.compare``.

    Attributes:
        gallery: The enrolled samples.
        probes: ``Samples``, or rows of a score matrix.
        mates: (probes,) each probe's column, or -1.
        cameras: (probes,) positions among the gallery's cameras (-1 for another), or None. A probe
            is not compared with its own subject's samples from its own camera.
        strangers: Whether each probe's own subject is hidden altogether, and scores -inf.
    """

    gallery: Enrolled
    probes: Any
    mates: Ints
    cameras: Ints | None = None
    strangers: bool = False

    def __len__(self) -> int:
        return len(self.mates)

    def __getitem__(self, rows: Any) -> Self:
        cameras = None if self.cameras is None else self.cameras[rows]
        return replace(self, probes=self.probes[rows], mates=self.mates[rows], cameras=cameras)

    def unlabelled(self) -> Self:
        """The same probes, with nothing to say whose they are."""
        return replace(self, mates=np.full(len(self), -1))

    @property
    def skip(self) -> Skip:
        """The samples that the camera rule hides, or that strangers don't see."""
        if self.strangers:
            return Skip(self.mates)
        return KEEP_ALL if self.cameras is None else Skip(self.mates, self.cameras)

    def hidden(self) -> Ints:
        """(probes,) how many samples are hidden from each probe."""
        if self.strangers:
            return np.diff(self.gallery.starts)[self.mates]
        if self.cameras is None:
            return np.zeros(len(self), np.int64)
        _, starts, stops = self.gallery.from_camera(self.mates, self.cameras)
        return stops - starts

    def stranded(self) -> Bools:
        """(probes,) whether the camera rule hides all of a probe's own subject."""
        stranded: Bools = self.hidden() == np.diff(self.gallery.starts)[self.mates]
        return stranded

    def only(self, present: Bools) -> Self:
        """The same probes against a gallery of just the subjects marked True."""
        mates = renumbered(self.mates, present)
        return replace(self, gallery=self.gallery.only(present), mates=mates)

    def spans(self) -> list[slice]:
        """Blocks of probes whose subject scores are held at once."""
        subjects = len(self.gallery.subjects)
        # Blocks stay in cache if they can, but need enough probes to keep the product efficient.
        most = max(min(2048, BLOCK_SCORES // 4 // subjects), min(128, BLOCK_SCORES // subjects), 32)
        return shares(len(self), most, fewest=max(32, _SCORES_OF_A_THREAD // len(self.gallery)))

    def blocks(self, pooling: Pooling) -> Iterator[Floats]:
        """The pooled scores of each of ``spans``."""
        pool, every = pooling.bound(self.gallery), self.spans()

        def pooled(span: slice) -> Floats:
            block = pool(self.probes[span], self.skip[span])
            if self.strangers:
                block[np.arange(len(block)), self.mates[span]] = -np.inf
            return block

        for some in spans(len(every), thread_count()):
            yield from in_threads(pooled, every[some], blas=True)

    def own_knn(self, k: int) -> Floats:
        """(probes, subjects) each subject's k-th nearest sample, or the farthest of fewer."""
        return by_subject(self.gallery, self.probes, self.skip, k)

    def checked_k(self, k: int) -> int:
        """A k that every probe has that many samples for."""
        hidden = 0 if self.skip is KEEP_ALL else int(self.hidden().max())
        return checked_k(k, len(self.gallery) - hidden)

    def nearest(self, k: int) -> Floats:
        """(probes, k) the nearest samples' scores, highest first. k may be 0."""
        if k == 0:
            return np.empty((len(self), 0))
        return self.gallery.nearest(self.probes, self.checked_k(k), self.skip)

    def summary(
        self,
        pooling: "Pooling | Scorer",
        *,
        k: int = 1,
        far: float | None = 0.0,
        depth: int = 0,
    ) -> Summary:
        """Reduce each probe, for every k up to ``k``, FARs up to ``far`` and ``depth`` leaders.

        ``pooling`` may be a function that gives other subject scores. With ``far`` None, the
        impostor scores are not wanted, and most of them may never be computed.
        """
        nearest = self.nearest(k)
        wanted = max(depth, 8)
        if far is None and (found := self.search(pooling, wanted, fewest=16 * wanted)):
            return self._from_leaders(pooling, nearest, *found)
        return summarise(self.scored(pooling), nearest, self.mates, far=far or 0.0, depth=depth)

    def scored(self, pooling: "Pooling | Scorer") -> Iterable[Floats]:
        """The blocks of a pooling, or of a function in its place."""
        return self.blocks(pooling) if isinstance(pooling, Pooling) else pooling(self)

    def search(
        self, pooling: "Pooling | Scorer", depth: int, fewest: int = 0
    ) -> tuple[Floats, Ints] | None:
        """The leading scores and columns, if the pooling has an index of ``fewest`` rows."""
        if not isinstance(pooling, Pooling) or (index := pooling.index(self.gallery)) is None:
            return None
        few = len(index.samples) < fewest
        return None if few else pooling.best_subjects(self.gallery, self.probes, depth, self.skip)

    def _from_leaders(
        self, pooling: "Pooling | Scorer", nearest: Floats, leaders: Floats, columns: Ints
    ) -> Summary:
        mated = (self.mates >= 0) & (not self.strangers)
        own = (columns == self.mates[:, None]) & mated[:, None]
        mate = np.where(own, leaders, -np.inf).max(axis=1)
        rank = np.count_nonzero(leaders >= mate[:, None], axis=1) * mated
        if (beyond := np.flatnonzero(rank == leaders.shape[1])).size:
            mate[beyond], rank[beyond] = self[beyond]._ranks(pooling)
        top, subjects = leaders[:, 0].copy(), len(self.gallery.subjects)
        return Summary(self.mates, mate, rank, top, nearest, leaders, columns, subjects)

    def _ranks(self, pooling: "Pooling | Scorer") -> tuple[Floats, Ints]:
        """The mates' scores and ranks, where every probe has one."""
        index = pooling.index(self.gallery) if isinstance(pooling, Pooling) else None
        if index and (found := index.ranks(self.probes, self.mates, self.skip)):
            return found
        whole = self.summary(pooling, k=0)
        return whole.mate, whole.rank


Scorer: TypeAlias = Callable[[Comparison], Iterable[Floats]]
"""Gives subject scores, in the blocks of ``Comparison.spans``."""


def renumbered(columns: Ints, present: Bools) -> Ints:
    """Columns as they are once only the ``present`` subjects remain; -1 for the rest."""
    return np.append(np.where(present, np.cumsum(present) - 1, -1), -1)[columns]


def checked_k(k: Any, samples: int) -> int:
    """A k from 1 to the number of gallery samples."""
    if _checks.count(k, "k") > samples:
        raise ValueError(f"k is {k}, but the gallery has only {samples:,} samples to search")
    return int(k)
