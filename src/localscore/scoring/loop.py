"""The one loop: probes are pooled, reduced to a summary and passed through methods.

``sweep`` runs it on each draw, ``evaluate`` and ``measure`` on a gallery and its splits, and
calibration on rehearsed strangers. A metric then reads each `Trial`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from localscore._types import Bools, Floats, Ints
from localscore.scoring.comparison import Comparison
from localscore.scoring.methods.base import Context, Method, Ranking, clamp
from localscore.scoring.poolings.base import Pooling
from localscore.scoring.scorer import Scoring, rescored
from localscore.scoring.shortlist import Shortlist
from localscore.scoring.summaries.summary import Summary


class Trial(NamedTuple):
    """One gallery's summary, and what each arm, a method at one k, makes of it.

    Attributes:
        summary: Of the pooled scores, or of the final ones where a method rescores.
        boosts: (arms, probes) what is added to the top scores.
        clamped: (arms,) how many boosts were negative, and count as 0. Where the summary is of
            several draws, each arm has a count for each in turn.
        fallbacks: Why an arm gave a simpler method's scores, by its position.
    """

    summary: Summary
    boosts: Floats
    clamped: Ints
    fallbacks: dict[int, str]

    @classmethod
    def final(cls, summary: Summary, fallback: str = "") -> "Trial":
        """The trial of one arm whose scores need no boost."""
        fallbacks = {0: fallback} if fallback else {}
        return cls(summary, np.zeros((1, len(summary.top))), np.zeros(1, np.int64), fallbacks)


class Pass:
    """Arms that share one pass over the scores: any boosts, or one method that rescores."""

    def __init__(self, pooling: Pooling, ks: dict[Method, list[int]]) -> None:
        self.pooling, self.ks = pooling, ks
        self.arms = [Scoring(method, pooling, k) for method in ks for k in ks[method]]
        self.neighbours = max(arm.k * arm.method.needs.neighbours for arm in self.arms)
        self.leaders = max(method.needs.leaders for method in ks)
        self.rescores = any(method.rescores for method in ks)
        self.depends_on_others = pooling.needs.others or any(m.depends_on_others for m in ks)


def passes(pooling: Pooling, methods: Iterable[Method], ks: Sequence[int]) -> list[Pass]:
    """The fewest passes that cross methods with ks. A method that uses no k runs once, at k = 1."""
    shared: dict[object, dict[Method, list[int]]] = {}
    for method in methods:
        for k in ks if method.uses_k else [1]:
            group = (method, k) if method.rescores else method.depends_on_others
            shared.setdefault(group, {}).setdefault(method, []).append(k)
    return [Pass(pooling, group) for group in shared.values()]


class Loop:
    """One pass over a gallery, and over each of its splits.

    Args:
        comparison: The probes and the whole gallery.
        shared: The pooling, methods and ks.
        splits: For each, which subjects stay.
        far: The highest FAR to be measured, or None if the impostor scores are not wanted.
        depth: The fewest leading subjects to keep. In a split, ranks below this are exact.
        split_far: Whether splits keep their impostor scores too, for which each is scored afresh.
        strangers: Whether `as_strangers` will be called.

    Attributes:
        shared: As given.
        arms: What the rows of a trial's boosts stand for.
        whole: The trial on the whole gallery.
        costly: Whether each split is scored afresh, so that its trial is worth keeping.
    """

    def __init__(
        self, comparison: Comparison, shared: Pass, splits: Sequence[Bools] = (), *,
        far: float | None = None, depth: int = 0, split_far: bool = False,
        strangers: bool = False,
    ) -> None:  # fmt: skip
        self._comparison, self.shared, self._splits = comparison, shared, splits
        self.arms, self._split_far = shared.arms, far if split_far else None
        self.comparisons, self.depends_on_others = [comparison], shared.depends_on_others
        method, pooling, _ = arm = self.arms[0]
        self._scores = arm.blocks if shared.rescores else pooling
        self._k = 0 if shared.rescores else shared.neighbours
        self._depth = max(depth, shared.leaders)
        self._fitters = {
            one: one.fitter(comparison.gallery, pooling, ks, splits)
            for one, ks in shared.ks.items()
            if one.learns
        }
        # New scores that draw on the neighbours change with the split, in ways that only
        # ``keeps_ranks`` makes known.
        relative = shared.rescores and method.needs.neighbours
        opaque = method.needs.others or method.learns or (relative and not method.needs.keeps_ranks)
        self.costly = split_far or pooling.needs.others or (shared.rescores and opaque)
        self._kept: dict[int, dict[Method, list[Method]]] = {}
        fits = self._fits(None)
        shortlist = partial(Shortlist, comparison, splits=splits, depth=self._depth)
        self._shortlist: Shortlist | None = None
        if (splits or strangers) and not self.costly and not relative:
            self._shortlist = shortlist(self._scores, k=self._k, far=far)
            whole = self._shortlist.whole
        else:
            whole = comparison.summary(self._scores, k=self._k, far=far, depth=self._depth)
            if splits and not self.costly:
                self._shortlist = shortlist(pooling, k=shared.neighbours)
        self.whole = self._trial(whole, fits)

    def split(self, number: int) -> Trial:
        """The trial of one split. It equals scoring that smaller gallery from nothing."""
        present = self._splits[number]
        fits = self._fits(present)
        if self._shortlist is None:
            smaller = self._comparison.only(present)
            for method, found in fits.items():
                for k, fit in zip(self.shared.ks[method], found, strict=True):
                    smaller.gallery.fits[method, self.shared.pooling, k] = fit
            summary = smaller.summary(
                self._scores, k=self._k, far=self._split_far, depth=self._depth
            )
            return self._trial(summary, fits)
        summary = self._shortlist.only(present)
        if self.shared.rescores and self.shared.neighbours:
            method, pooling, k = self.arms[0]
            kept = np.column_stack([summary.mate, summary.leaders])
            kept = rescored(method, kept, Context(self._comparison, summary.nearest, k, pooling))
            summary = replace(summary, mate=kept[:, 0], top=kept[:, 1], leaders=kept[:, 1:])
        return self._trial(summary, fits)

    def again(self, comparisons: Sequence[Comparison], far: float | None) -> Trial:
        """The trial of other probes, such as rehearsed strangers."""
        return Loop(comparisons[0], self.shared, far=far, depth=1).whole

    def as_strangers(self, rows: Ints, far: float | None) -> Trial | None:
        """Some of its own probes as strangers, if what it has kept is enough for that FAR."""
        known = self.whole.summary.impostors
        enough = far is None or (known is not None and 1.1 * far <= known.far)
        if self._shortlist is None or self.shared.rescores or self.depends_on_others or not enough:
            return None
        return self._trial(self._shortlist.as_strangers(rows, far is not None), self._fits(None))

    def blocks(self, arm: int) -> Iterator[Floats]:
        """An arm's final scores on the whole gallery."""
        return self.arms[arm].blocks(self._comparison)

    def _fits(self, present: Bools | None) -> dict[Method, list[Method]]:
        known = self._kept.get(id(present))
        fits = known or {method: fit(present) for method, fit in self._fitters.items()}
        if not self.costly:  # The bootstrap will ask for each split again.
            self._kept[id(present)] = fits
        return fits

    def _trial(self, summary: Summary, fits: dict[Method, list[Method]]) -> Trial:
        if self.shared.rescores:
            return Trial.final(summary, "".join(found[0].fallback for found in fits.values()))
        ranking = Ranking(summary.top, summary.leaders, summary.columns, summary.nearest)
        rows: list[Floats] = []
        fallbacks = {}
        for method, ks in self.shared.ks.items():
            if method not in fits:
                rows.append(method.boosts(ranking, ks))
                continue
            for fit, k in zip(fits[method], ks, strict=True):
                if fit.fallback:
                    fallbacks[sum(map(len, rows))] = fit.fallback
                rows.append(fit.boosts(ranking, [k]))
        boosts, clamped = np.empty((len(self.arms), len(summary.top))), []
        runs, done = boosts.reshape(len(boosts) * summary.draws, -1), 0
        for some in rows:
            out = runs[done : done + len(some) * summary.draws]
            done += len(out)
            clamped.append(clamp(some.reshape(out.shape), out))
        return Trial(summary, boosts, np.concatenate(clamped), fallbacks)
