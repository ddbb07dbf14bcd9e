"""From the scores of rehearsed strangers to a threshold and p-values.

A score that j of n independent negatives reach has the p-value (j + 1)/(n + 1). Negatives are not
independent: one subject's samples score alike, and if A resembles B then B resembles A. Where the
highest come in clumps of mean size D, the p-value is (j + D)/(n + D).
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from localscore._display.text import target
from localscore._threads import cached_property
from localscore._types import Floats, Ints
from localscore.metrics.thresholds import allowed_false_accepts

LOOK_AHEAD = 500
"""How far past a threshold, in negatives, its clumps are measured at most."""

_EXTREMES = 20  # The negatives that show how quickly the tail thins out.
# The places that are kept: each of the first thousand, then one in every half per cent.
_PLACES = np.r_[np.arange(1000), 1000 * 1.005 ** np.arange(4000)].astype(np.int64)


class UnresolvedError(ValueError):
    """There are too few strangers for a target rate."""


@dataclass(frozen=True, eq=False)
class Survival:
    """The share of strangers who would score as high as any given score.

    Attributes:
        scores: (m,) falling.
        shares: (m,) the share at just above each, rising.
        decay: Past the highest score, the share falls by a factor of e over this distance,
        least: but not below this.
    """

    scores: Floats
    shares: Floats
    decay: float
    least: float

    def __post_init__(self) -> None:
        if self.scores.shape != self.shares.shape or self.scores.ndim != 1 or not len(self.scores):
            raise ValueError("each score needs one share")

    def __call__(self, scores: Floats) -> Floats:
        """The p-value of each score."""
        steps = np.append(self.shares, 1.0)[np.searchsorted(-self.scores, -scores, "right")]
        beyond = np.maximum(scores - self.scores[0], 0) / (self.decay or np.inf)
        shares: Floats = np.maximum(steps * np.exp(-beyond), self.least)
        return shares

    def threshold(self, rate: float) -> float:
        """The score above which the p-value is at most ``rate``."""
        if passing := int(np.searchsorted(self.shares, rate * (1 + 1e-12), "right")):
            return float(self.scores[passing - 1])
        return float(self.scores[0] + self.decay * math.log(self.shares[0] / rate))

    def continued(self, coarse: Self) -> Self:
        """This upper tail, and below it the shares of a smaller sample."""
        below = coarse.scores < self.scores[-1]
        shares = np.maximum.accumulate(np.r_[self.shares, coarse.shares[below]])
        return type(self)(np.r_[self.scores, coarse.scores[below]], shares, self.decay, self.least)


def _earlier_equals(keys: Ints) -> Ints:
    """For each key, how many before it are the same."""
    places, bits = np.arange(len(keys)), len(keys).bit_length()
    packed = np.sort((keys << bits) | places)  # Several times quicker than a stable argsort.
    firsts = np.maximum.accumulate(places * (np.diff(packed >> bits, prepend=-1) != 0))
    counts = np.empty(len(keys), np.int64)
    counts[packed & ((1 << bits) - 1)] = places - firsts
    return counts


@dataclass(frozen=True, eq=False)
class Negatives:
    """The highest scores that strangers reached.

    Attributes:
        kind: "FPIR" for strangers' top scores, or "FAR" for their scores for every subject.
        scores: (m,) falling.
        weights: (m,) how much each counts.
        person: (m,) who the stranger was.
        rival: (m,) who they were taken for, in the same numbering.
        total: How many negatives there were in all.
        people: How many subjects played strangers.
        each: How many negatives one stranger gives.
        fitted: How many weights were fitted on these strangers. Each hides about half a negative.
    """

    kind: str
    scores: Floats
    weights: Floats
    person: Ints
    rival: Ints
    total: int
    people: int
    each: float
    fitted: int = 0

    @cached_property
    def _clumps(self) -> Floats:
        """(m,) the mean size of the clumps among the highest one, two, three... negatives."""
        a, b = self.person, self.rival
        people = max(a.max(), b.max()) + 1
        either_way = _earlier_equals(np.minimum(a, b) * people + np.maximum(a, b))
        linked = _earlier_equals(a) + either_way - _earlier_equals(a * people + b)
        sizes: Floats = np.cumsum(1 + 2 * linked) / np.arange(1, len(a) + 1)
        return sizes

    def survival(self, confidence: float | None = None) -> Survival:
        """The expected shares, or their upper (Clopper–Pearson) bounds on n/D independent draws."""
        places = _PLACES[: np.searchsorted(_PLACES, len(self.scores))]
        above = (np.cumsum(self.weights) - self.weights)[places] + self.fitted / 2
        # A few negatives understate their clumps, so these are measured deeper: for a bound, more.
        ahead = np.minimum((places + 10) * (1 if confidence is None else 3), LOOK_AHEAD)
        clumps = self._clumps[np.minimum(places + ahead, len(self.scores) - 1)]
        if confidence is None:
            shares = (above + clumps) / (self.total + clumps)
        else:
            from scipy.special import betaincinv

            draws = np.maximum(self.total / clumps, self.people)
            hits = np.minimum(above / self.total, 1 - 1e-9) * draws
            shares = betaincinv(hits + 1, draws - hits, confidence)
        extremes = self.scores[: _EXTREMES + 1]
        decay = float(np.sum(extremes - extremes[-1])) / max(len(extremes) - 1, 1)
        shares = np.minimum(np.maximum.accumulate(shares), 1.0)
        return Survival(self.scores[places], shares, decay, 1 / (self.total + 1))

    def share_above(self, level: float) -> float | None:
        """The share of the negatives above a score. None if those kept do not reach that low."""
        above = self.scores > level
        if above.all() and self.weights.sum() < self.total:
            return None
        return min(float(self.weights[above].sum()) / self.total, 1.0)

    def threshold(self, rate: float, confidence: float | None) -> float:
        """The score that strangers pass at ``rate``: on average, or at most with ``confidence``."""
        if confidence is None:
            lowest, have, needed = 1 / (self.total + 1), float(self.total), 1 / rate - 1
            enough, what = allowed_false_accepts(rate, self.total + 1) > 0, "samples or probes"
        else:
            have, needed = self.people * self.each, math.log(1 - confidence) / math.log(1 - rate)
            lowest, enough, what = 1 - (1 - confidence) ** (1 / have), have >= needed, "subjects"
        if enough:
            return self.survival(confidence).threshold(rate)
        sure = "" if confidence is None else f" with {target(confidence)} confidence"
        raise UnresolvedError(
            f"{self.kind} {target(rate)} cannot be resolved{sure} from {have / self.each:,.0f} "
            f"{what} as strangers. The lowest {self.kind} that they resolve is "
            f"{target(1.001 * lowest)}; {target(rate)} takes {math.ceil(needed / self.each):,}"
        )
