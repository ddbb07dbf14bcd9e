"""One small summary per probe, from which every method that changes only the top score follows."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from localscore._machine import require_memory, spans
from localscore._types import Floats, Ints
from localscore.metrics._inputs import target_rates
from localscore.metrics.fnir import cmc_of_ranks, require_mated, require_non_mated
from localscore.metrics.thresholds import OperatingPoint, allowances, counted, operating_point
from localscore.scoring._search.lanes import WIDTH
from localscore.scoring._search.selection import joined, leading
from localscore.scoring.summaries.reductions import reduce_rows, strict_counts
from localscore.scoring.summaries.tail import Tail, TailCollector, shared_tail

_BLOCK_VALUES = 1 << 22
_FEW_NEGATIVES = 1 << 15  # Up to here, one fused kernel beats NumPy's partition.
_NO_TAIL = Tail(np.empty(0), None, np.empty(0, np.int32))


@dataclass(frozen=True)
class Impostors:
    """What verification needs to know of all the probe–subject scores other than the mates'.

    Of several draws, ``count`` is each one's, and ``mean`` and ``std`` are (draws,).

    Attributes:
        count: How many there are.
        mean: Their mean.
        std: Their standard deviation.
        at_top: (probes,) how many of each probe's are tied for its top score.
        tail: The largest of the others.
        far: The highest false accept rate that the tail reaches.
    """

    count: int
    mean: Any
    std: Any
    at_top: Ints
    tail: Tail
    far: float


@dataclass(frozen=True)
class Summary:
    """Each probe's scores against a gallery, reduced to what the metrics need.

    A *boost* is what a method adds to each probe's top score: (probes,) values of at least 0, or
    (variants, probes) to measure many at once. The baseline's is 0.

    Attributes:
        mates: (probes,) the mate's column, or -1 if non-mated.
        mate: (probes,) the mate's score, or -inf.
        rank: (probes,) the mate's rank, ties against it, or 0. In a split, ranks past the one
            asked for are lower bounds.
        top: (probes,) the highest subject score.
        nearest: (probes, k) the nearest samples' scores, highest first.
        leaders: (probes, depth) the highest subject scores in order, padded with -inf.
        columns: (probes, depth) the columns of ``leaders``, padded with -1.
        subjects: The number of subjects in the gallery.
        impostors: None in a split, where only open-set rates are measured.
        draws: How many equal runs of probes there are, each against a gallery of its own, with
            equally many mated. Past 1, only `fnir` and `tar` apply, under the strict rule, and
            their values gain a first axis.
    """

    mates: Ints
    mate: Floats
    rank: Ints
    top: Floats
    nearest: Floats
    leaders: Floats
    columns: Ints
    subjects: int
    impostors: Impostors | None = None
    draws: int = 1

    def __getitem__(self, rows: Ints) -> "Summary":
        """The summary of some probes, without the impostor scores."""
        each = {name: v[rows] for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return Summary(**each, subjects=self.subjects)  # type: ignore[arg-type]

    @classmethod
    def joined(cls, parts: list["Summary"]) -> "Summary":
        """The summary of all their probes, without the impostor scores."""
        names = [name for name, v in vars(parts[0]).items() if isinstance(v, np.ndarray)]
        each = {name: np.concatenate([getattr(one, name) for one in parts]) for name in names}
        return cls(**each, subjects=parts[0].subjects)  # type: ignore[arg-type]

    def cmc(self) -> Floats:
        """The share of mates within each rank, rank 1 first."""
        mated = self.mates >= 0
        return cmc_of_ranks(self.mate[mated], self.rank[mated], self.subjects)

    def genuine(self, boost: Floats, rank: int | None = None) -> Floats:
        """(..., mated) the mates' boosted scores; -inf where ranked below ``rank``."""
        require_mated(self.mates)
        mated = np.flatnonzero(self.mates >= 0)
        own = self.mate[mated]
        scores: Floats = boost.take(mated, axis=-1) * (own == self.top[mated])
        scores += own if rank is None else np.where(self.rank[mated] <= rank, own, -np.inf)
        return scores

    def non_mated(self, boost: Floats) -> Floats:
        """(..., non-mated) the non-mated probes' boosted top scores."""
        require_non_mated(self.mates)
        rows = np.flatnonzero(self.mates < 0)
        return boost.take(rows, axis=-1) + self.top[rows]

    def fnir(
        self, boost: Floats, fpir: ArrayLike, rank: int = 1, rule: str = "strict"
    ) -> OperatingPoint:
        """FNIR at one FPIR, or along a last axis at a list of them."""
        rates = target_rates(fpir, "fpir")
        rows = (self.mates < 0).nonzero()[0]
        if self._fused(rule, len(rows)) and 0 < len(rows) < len(self.mates):
            own, total = np.where(self.rank <= rank, self.mate, -np.inf), len(rows) // self.draws
            return self._strict(boost, own, rows, _NO_TAIL, rates, total).as_misses()
        point = operating_point(self.genuine(boost, rank), self.non_mated(boost), rates, rule)
        return point.as_misses()

    def tar(self, boost: Floats, far: ArrayLike, rule: str = "strict") -> OperatingPoint:
        """TAR at one FAR, or along a last axis at a list of them."""
        rates, known = target_rates(far, "far"), self.impostors
        if known is None or rates.max() > known.far:
            raise ValueError(f"this summary does not reach a FAR of {rates.max()}")
        if known.count == 0:
            raise ValueError(
                "there are no impostor scores, so FAR is undefined; enrol two subjects"
            )
        rows, tail, tops = known.at_top.nonzero()[0], known.tail, int(known.at_top.sum())
        ties = tail.counts is not None or tops > len(rows)
        if tail.counts is None and self._fused(rule, tops + len(tail.scores)):
            require_mated(self.mates)
            rows = rows.repeat(known.at_top[rows]) if ties else rows
            return self._strict(boost, self.mate, rows, tail, rates, known.count)
        step = max(1, _BLOCK_VALUES // (len(rows) + len(tail.scores)))
        if boost.ndim == 2 and len(boost) > step:
            return _stacked([self.tar(boost[span], far, rule) for span in spans(len(boost), step)])
        negatives = np.empty((*boost.shape[:-1], len(rows) + len(tail.scores)))
        np.add(boost.take(rows, axis=-1), self.top[rows], out=negatives[..., : len(rows)])
        negatives[..., len(rows) :] = tail.scores
        counts = np.concatenate([known.at_top[rows], tail.multiplicities()]) if ties else None
        return operating_point(
            self.genuine(boost), negatives, rates, rule, total=known.count, counts=counts
        )

    def _fused(self, rule: str, negatives: int) -> bool:
        return rule == "strict" and (negatives < _FEW_NEGATIVES or self.draws > 1)

    def _strict(
        self, boost: Floats, own: Floats, rows: Ints, tail: Tail, rates: Floats, total: int
    ) -> OperatingPoint:
        """What ``operating_point`` gives, with no boosted copy of the scores."""
        boosts = np.ascontiguousarray(boost, np.float64).reshape(-1, len(own))
        allowed = np.minimum(allowances(rates.ravel(), total), total - 1)
        shape = (*boost.shape[:-1], rates.size)
        edges = np.array([[0, len(rows)], [0, len(tail.scores)]])
        if self.draws > 1:
            shape, firsts = (self.draws, *shape), np.arange(0, len(own) + 1, len(own) // self.draws)
            edges = np.array(
                [rows.searchsorted(firsts), tail.pairs.searchsorted(firsts * self.subjects)]
            )
        thresholds = np.empty((self.draws, len(boosts), rates.size))
        counts = np.empty((2, *thresholds.shape), np.int64)
        strict_counts(
            boosts, own, np.ascontiguousarray(self.top), rows, tail.scores, edges, allowed,
            np.empty(len(rows) + len(tail.scores) + WIDTH), thresholds, counts,
        )  # fmt: skip
        hits, false_accepts = counts.reshape(2, *shape)
        mated = int(np.count_nonzero(self.mates >= 0)) // self.draws
        return counted(hits, mated, false_accepts, total, rates, thresholds.reshape(shape))


def _stacked(points: list[OperatingPoint]) -> OperatingPoint:
    values = {field.name: getattr(points[0], field.name) for field in fields(OperatingPoint)}
    for name in ("value", "threshold", "achieved", "hits", "false_accepts"):
        values[name] = np.concatenate([getattr(point, name) for point in points])
    return OperatingPoint(**values)


def summarise(
    scores: Floats | Iterable[Floats],
    nearest: Floats,
    mates: Ints,
    *,
    far: float = 0.0,
    depth: int = 0,
    draws: int = 1,
) -> Summary:
    """Reduce finite float64 subject scores. Nothing is checked.

    Args:
        scores: (probes, subjects), or that matrix as consecutive blocks of rows.
        nearest: (probes, k) the nearest samples' scores, highest first.
        mates: (probes,) int64 columns, -1 if non-mated.
        far: The highest false accept rate that will be asked for.
        depth: How many leading subjects to keep for each probe.
        draws: As in `Summary`. A block then holds whole draws.

    Returns:
        One row for each probe, and the impostors' upper tail.
    """
    probes = len(mates)
    mate, top, second = np.empty((3, probes))
    rank, at_top = np.empty((2, probes), np.int64)
    leaders, columns = np.empty((probes, depth)), np.empty((probes, depth), np.int64)
    done, sums, tails = 0, np.zeros((draws, 3)), []
    for block in [scores] if isinstance(scores, np.ndarray) else scores:
        if done == 0:
            subjects, each = block.shape[1], probes // draws
            count = (probes * subjects - int(np.count_nonzero(mates >= 0))) // draws
            require_memory(48 * far * count, f"a FAR of {far:g} here", "ask for a lower FAR")
            collector = TailCollector(kept := int(far * count) + 2, probes * subjects)
        rows = slice(done, done := done + len(block))
        own = sums[rows.start // each : (done - 1) // each + 1]  # Of the draws that it touches.
        if rows.start % each == 0:
            own[:, 0] = block[::each, 0]
        reduce_rows(
            block, mates[rows], mate[rows], rank[rows], top[rows], second[rows], at_top[rows], own
        )
        reduced = block, mates[rows], top[rows], second[rows]
        if draws == 1:
            collector.add(*reduced)
        else:
            tails.append(shared_tail(*reduced, kept, len(own), rows.start))
        if depth:
            leaders[rows], columns[rows] = leading(block, depth)
    if draws == 1:
        tail = collector.tail()
    else:
        found, pairs = joined(tails)
        tail = Tail(found, None, pairs)
    pivot, total, squares = sums.T if draws > 1 else sums[0].tolist()
    shift = total / max(count, 1)
    std = np.sqrt(np.maximum(squares / max(count, 1) - shift * shift, 0.0))
    impostors = Impostors(count, pivot + shift, std, at_top, tail, far)
    return Summary(mates, mate, rank, top, nearest, leaders, columns, subjects, impostors, draws)
