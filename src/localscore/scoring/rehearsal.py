"""Labelled samples as probes: mated with themselves left out, strangers with their subject out.

Fitting a method and calibrating a threshold both start here.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from localscore._threads import cached_property
from localscore._types import Bools, Ints
from localscore.scoring.comparison import Comparison
from localscore.scoring.enrolled import Enrolled, EnrolledEmbeddings
from localscore.scoring.poolings.base import Pooling
from localscore.scoring.shortlist import Shortlist
from localscore.scoring.summaries.summary import Summary

WHOLE = "whole"
"""The key, among a smaller gallery's ``models``, of the one for which it sets a threshold."""
FOLDS = 10
"""The subjects leave in so many turns, by their column modulo this."""

_MOST_PROBES = 4096


def obstacle(gallery: Enrolled, pooling: Pooling) -> str:
    """Why the gallery's samples cannot play mated probes, or ""."""
    if not isinstance(gallery, EnrolledEmbeddings):
        return "a score matrix holds no gallery-to-gallery scores to fit on"
    if pooling.needs.others or not pooling.from_samples:
        return f"a sample cannot be left out of the pooling '{pooling}'"
    return ""


class Rehearsal:
    """A gallery's own samples in both roles, where there is no `obstacle`.

    One scoring, for ``k`` neighbours and ``depth`` leaders, serves the whole gallery and each
    smaller one in ``splits``. A gallery plays its 4,096 samples of lowest hash, so the choice
    ignores their order.
    """

    def __init__(
        self, gallery: Any, pooling: Pooling, k: int, depth: int, splits: Sequence[Bools] = ()
    ) -> None:
        self._pooling, self._k, self._depth, self._splits = pooling, k, depth, splits
        self.cosine: bool = gallery.samples.cosine
        # With its hash as its camera, a sample is hidden from itself, and so are its copies.
        hashes = np.unique(gallery.samples.fingerprints, return_inverse=True)[1]
        probes = Comparison(gallery.with_cameras(hashes), gallery.samples, gallery.owner, hashes)
        order = np.argsort(hashes, kind="stable")
        self._probes = probes[order[~probes.stranded()[order]]]

    def rows(self, present: Bools) -> Ints:
        """The samples that play, among those of the subjects marked True."""
        return np.flatnonzero(present[self._probes.mates])[:_MOST_PROBES]

    @cached_property
    def _shortlist(self) -> Shortlist:
        gallery = self._probes.gallery
        galleries = (np.ones(len(gallery.subjects), bool), *self._splits)
        used = max(self.rows(present).max(initial=0) for present in galleries) + 1
        k = min(self._k, len(gallery) - int(np.diff(gallery.starts).max()))
        return Shortlist(self._probes[:used], self._pooling, self._splits, k=k, depth=self._depth)

    def play(self, present: Bools) -> tuple[Summary, Summary]:
        """Those samples as mated probes, and as strangers, against the subjects marked True."""
        shortlist, rows = self._shortlist, self.rows(present)
        return shortlist.only(present, rows), shortlist.only(present, rows, unmated=True)


def as_strangers(
    comparisons: Sequence[Comparison], afresh: bool
) -> Iterator[tuple[Ints, Ints, list[Comparison]]]:
    """Some probes, the subjects enrolled for them, and comparisons in which none has a mate.

    With ``afresh``, scores depend on who else is enrolled. The subjects then leave a tenth at a
    time, and all that was built on them is built again.
    """
    mates, subjects = comparisons[0].mates, np.arange(len(comparisons[0].gallery.subjects))
    plain = [replace(one, cameras=None) for one in comparisons]
    yield (rows := np.flatnonzero(mates < 0)), subjects, [one[rows] for one in plain]
    if len(subjects) > 1 and not afresh:
        rows = np.flatnonzero(mates >= 0)
        yield rows, subjects, [replace(one[rows], strangers=True) for one in plain]
    elif len(subjects) > 1:
        for fold in np.unique(mates[mates >= 0] % FOLDS):
            rows, present = (
                np.flatnonzero((mates >= 0) & (mates % FOLDS == fold)),
                subjects % FOLDS != fold,
            )
            staged = [one[rows].only(present) for one in plain]
            for smaller, one in zip(staged, plain, strict=True):
                smaller.gallery.models[WHOLE] = one.gallery
            yield rows, subjects[present], staged
