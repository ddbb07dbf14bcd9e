"""Summaries for many smaller galleries, from one multiplication with the whole one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from localscore._jit import filling_kernel
from localscore._types import Bools, Floats, Ints
from localscore.scoring._search.index import Skip
from localscore.scoring._search.selection import joined, leading
from localscore.scoring.comparison import Comparison, Scorer, renumbered
from localscore.scoring.poolings.base import Pooling
from localscore.scoring.summaries.summary import Summary
from localscore.scoring.summaries.tail import Tail


def with_spare(needed: int, absent: float) -> int:
    """A list length that seldom runs out when a share ``absent`` of the subjects leaves."""
    absent = min(absent, 0.6)
    return int((needed + 4 * (needed * absent) ** 0.5 + 15 * absent) / (1 - absent)) + 2


@filling_kernel
def _surviving(
    scores: Floats, owners: Ints, present: Bools, own: Ints, kept: Floats, kept_owners: Ints,
    short: Bools,
) -> None:  # fmt: skip
    """Copy the entries whose owner is present and not ``own``. Mark lists that ran out."""
    for probe in range(len(scores)):
        filled = 0
        for slot in range(scores.shape[1]):
            owner = owners[probe, slot]
            if owner < 0 or filled == kept.shape[1]:
                break
            kept[probe, filled], kept_owners[probe, filled] = scores[probe, slot], owner
            filled += present[owner] & (owner != own[probe])
        short[probe] |= filled < kept.shape[1] and owners[probe, -1] >= 0
        for slot in range(filled, kept.shape[1]):
            kept[probe, slot], kept_owners[probe, slot] = -np.inf, -1


class Shortlist:
    """Each probe's leading subjects and nearest samples, with some to spare.

    Args:
        comparison: The probes and the whole gallery.
        pooling: One in which a subject's score does not depend on which others are enrolled.
        splits: Who stays in each of the smaller galleries.
        k: The largest k that will be used, or 0.
        depth: How many leading subjects each summary keeps. Ranks below that number are exact.
        far: The highest FAR to be measured on the whole gallery, if any.
    """

    def __init__(
        self,
        comparison: Comparison,
        pooling: Pooling | Scorer,
        splits: Sequence[Bools],
        *,
        k: int,
        depth: int,
        far: float | None = None,
    ) -> None:
        self._comparison, self._pooling, self._k, self._depth = comparison, pooling, k, depth
        gallery = comparison.gallery
        absent = max((1 - float(present.mean()) for present in splits), default=0.0)
        self._scores, self._owners = _lists(len(comparison), 0)
        if k:
            # No subject can supply more than k of the k nearest, so its other samples are not kept.
            spare = max(with_spare(k, absent), k * min(with_spare(1, absent), 6) * (k < 16), 3 * k)
            skip = replace(comparison.skip, cap=comparison.checked_k(k))
            self._scores, found = gallery.search(comparison.probes, spare, skip)
            self._owners = np.where(found < 0, -1, gallery.owner[found])
        leaders = min(with_spare(depth, absent), len(gallery.subjects) + 1)
        whole = comparison.summary(pooling, k=0, far=far, depth=leaders)
        self.whole = replace(whole, nearest=self._scores[:, :k])

    def only(self, present: Bools, rows: Ints | None = None, *, unmated: bool = False) -> Summary:
        """The summary against just the subjects marked True. It equals scoring that gallery afresh.

        Args:
            present: (subjects,) who stays.
            rows: Which probes, if not all.
            unmated: Whether each probe's own subject leaves too, for that probe alone.
        """
        pick = slice(None) if rows is None else rows
        whole, mates = self.whole, self.whole.mates[pick]
        own, short = mates if unmated else np.full(len(mates), -1), np.zeros(len(mates), bool)
        leaders, columns = _lists(len(mates), self._depth)
        _surviving(whole.leaders[pick], whole.columns[pick], present, own, leaders, columns, short)
        if (again := np.flatnonzero(short)).size:
            probes = self._comparison[again if rows is None else rows[again]]
            leaders[again], columns[again] = self._leaders_afresh(probes, present, unmated)
        nearest, owners = _lists(len(mates), self._k)
        if self._k:
            short[:] = False
            _surviving(self._scores[pick], self._owners[pick], present, own, nearest, owners, short)
            if (again := np.flatnonzero(short)).size:
                probes = self._comparison[again if rows is None else rows[again]]
                skip = replace(Skip(probes.mates) if unmated else probes.skip, present=present)
                nearest[again] = probes.gallery.nearest(probes.probes, self._k, skip)
        mates = np.full(len(mates), -1) if unmated else renumbered(mates, present)
        mate = np.where(mates >= 0, whole.mate[pick], -np.inf)
        _fill_ranks(leaders, mate, rank := np.zeros(len(mate), np.int64))
        subjects = int(present.sum()) - unmated
        top = leaders[:, 0].copy()
        return Summary(
            mates, mate, rank, top, nearest, leaders, renumbered(columns, present), subjects
        )

    def as_strangers(self, rows: Ints, pairs: bool) -> Summary:
        """Some probes with their own subjects left out, with their impostor scores if ``pairs``.

        Those are the whole summary's, but each probe's best is now its top score.
        """
        whole, subjects = self.whole, self.whole.subjects
        found = replace(self.only(np.ones(subjects, bool), rows, unmated=True), subjects=subjects)
        if not pairs or (known := whole.impostors) is None:
            return found
        place = np.full(len(whole.mates), -1)
        place[rows] = np.arange(len(rows))
        probes, columns = np.divmod(known.tail.pairs, subjects)
        probes, scores = place[probes], known.tail.scores[: len(probes)]
        on_top = (probes >= 0) & (scores == found.top[probes])
        kept = (probes >= 0) & ~on_top
        ties = known.at_top[rows] + np.bincount(probes[on_top], minlength=len(rows))
        listed = np.count_nonzero(found.leaders == found.top[:, None], axis=1)
        scores = np.r_[scores[kept], known.tail.scores[len(probes) :]]
        tail = Tail(scores, None, probes[kept] * subjects + columns[kept])
        return replace(found, impostors=replace(known, at_top=np.maximum(ties, listed), tail=tail))

    def _leaders_afresh(
        self, probes: Comparison, present: Bools, unmated: bool
    ) -> tuple[Floats, Ints]:
        skip = Skip(probes.mates if unmated else None, present=present)
        subjects = np.arange(len(present))
        return joined(
            leading(block, self._depth, skip[span].rules(subjects, None))
            for span, block in zip(probes.spans(), probes.scored(self._pooling), strict=True)
        )


def _lists(probes: int, depth: int) -> tuple[Floats, Ints]:
    return np.empty((probes, depth)), np.empty((probes, depth), np.int64)


@filling_kernel
def _fill_ranks(leaders: Floats, mate: Floats, ranks: Ints) -> None:
    for probe in range(len(mate)):
        if mate[probe] > -np.inf:
            while ranks[probe] < leaders.shape[1] and leaders[probe, ranks[probe]] >= mate[probe]:
                ranks[probe] += 1
