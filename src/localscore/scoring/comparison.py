"""Probes against one gallery, block by block."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from localscore._machine import spans
from localscore._types import Bools, Floats, Ints
from localscore.scoring.enrolled import Enrolled
from localscore.scoring.methods import checked_k
from localscore.scoring.neighbours import BLOCK_SCORES, Skip
from localscore.scoring.pooling import Pooling, by_subject, pooled
from localscore.scoring.summary import Summary, summarise


@dataclass(frozen=True, eq=False)
class Comparison:
    """Checked probes, and the gallery that they are scored against. See ``Gallery.compare``.

    Attributes:
        gallery: The enrolled samples.
        probes: ``Samples``, or rows of a score matrix.
        mates: (probes,) each probe's column, or -1.
        cameras: (probes,) positions among the gallery's cameras (-1 for another), or None. A probe
            is not compared with its own subject's samples from its own camera.
    """

    gallery: Enrolled
    probes: Any
    mates: Ints
    cameras: Ints | None = None

    def __len__(self) -> int:
        return len(self.mates)

    def __getitem__(self, rows: Any) -> Self:
        cameras = None if self.cameras is None else self.cameras[rows]
        return type(self)(self.gallery, self.probes[rows], self.mates[rows], cameras)

    @property
    def skip(self) -> Skip:
        """The samples that the camera rule hides."""
        return Skip() if self.cameras is None else Skip(self.mates, self.cameras)

    def hidden(self) -> Ints:
        """(probes,) how many samples the camera rule hides from each probe."""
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
        return spans(len(self), min(2048, max(32, BLOCK_SCORES // len(self.gallery.subjects))))

    def pooled(self, pooling: Pooling) -> Floats:
        """(probes, subjects) scores, all at once."""
        return pooled(self.gallery, self.probes, pooling, self.skip)

    def blocks(self, pooling: Pooling) -> Iterator[Floats]:
        """The pooled scores of each of ``spans``."""
        return (self[span].pooled(pooling) for span in self.spans())

    def own_knn(self, k: int) -> Floats:
        """(probes, subjects) each subject's k-th nearest sample, or the farthest of fewer."""
        return by_subject(self.gallery, self.probes, self.skip, k)

    def checked_k(self, k: Any) -> int:
        """A k that every probe has that many samples for."""
        return checked_k(k, len(self.gallery) - int(self.hidden().max()))

    def nearest(self, k: int) -> Floats:
        """(probes, k) the nearest samples' scores, highest first. k may be 0."""
        if k == 0:
            return np.empty((len(self), 0))
        return self.gallery.nearest(self.probes, self.checked_k(k), self.skip)

    def summary(
        self, pooling: Pooling = "center", *, k: int = 1, far: float = 0.0, depth: int = 0
    ) -> Summary:
        """Reduce each probe, for every k up to ``k``, FARs up to ``far`` and ``depth`` leaders."""
        return summarise(self.blocks(pooling), self.nearest(k), self.mates, far=far, depth=depth)


def renumbered(columns: Ints, present: Bools) -> Ints:
    """Columns as they are once only the ``present`` subjects remain; -1 for the rest."""
    return np.append(np.where(present, np.cumsum(present) - 1, -1), -1)[columns]
