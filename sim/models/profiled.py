"""Score matrices drawn from a measured profile: the model that ``theory.predict`` solves."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from localscore._jit import kernel
from localscore._types import Floats, Ints
from localscore.sim.models.datasets import ScoreSet
from localscore.theory import ScoreStats
from localscore.theory._profile.model import ProfileModel
from localscore.theory._profile.rivals import at_least
from localscore.theory._profile.shapes import Group
from localscore.theory._profile.weighted_points import Cloud, best_of

_REACH, _KNOTS_PER_UNIT = 8.0, 100  # The table of a Q-Q curve, in standard deviations.


class ProfiledScores:
    """Statistics that differ in their k-NN scores alone, drawn as one matrix with a column of each.

    As in ``evaluate``, FNIR is for a split, and TAR for the whole gallery, which is drawn as well.
    """

    def __init__(self, variants: Sequence[ScoreStats]) -> None:
        self._models = [ProfileModel(stats) for stats in variants]
        self._first, stats = self._models[0], variants[0]
        knots = np.arange(2 * _REACH * _KNOTS_PER_UNIT + 2) / _KNOTS_PER_UNIT - _REACH
        self._others = stats.mu2 + stats.sigma2 * self._first.profile.whole.others.at(knots)

    def draw(self, rng: np.random.Generator) -> ScoreSet:
        """One matrix, mated probes first, whose ``knn`` has shape (probes, variants)."""
        stats, profile = self._first.stats, self._first.profile
        whole, growth = profile.whole, stats.subjects / profile.subjects
        correct = [model.correct for model in self._models]
        non_mated = max(rng.normal(stats.non_mated, self._first.scatter(stats.non_mated)), 1)
        sizes = stats.mated, non_mated, stats.subjects
        split = self._gallery(rng, correct, stats.rank1, *map(round, sizes))
        if whole.subjects == profile.subjects:
            return split
        correct = [model.whole_correct for model in self._models]
        scale = (stats.mated + stats.non_mated) / (whole.mated + whole.non_mated)
        sizes = scale * whole.mated, scale * whole.non_mated, growth * whole.subjects
        return replace(split, whole=self._gallery(rng, correct, whole.rank1, *map(round, sizes)))

    def _gallery(
        self,
        rng: np.random.Generator,
        correct: list[Cloud],
        rank1: float,
        mated: int,
        non_mated: int,
        subjects: int,
    ) -> ScoreSet:
        first, profile = self._first, self._first.profile
        growth = max(first.stats.subjects / profile.subjects, 1)
        tops = [best_of(model.non_mated, growth) for model in self._models]
        stranger, stranger_knn = _points(tops, _clustered(rng, profile.non_mated, non_mated))
        shares = _clustered(rng, profile.correct, mated)
        mate, knn = _points(correct, shares)
        # A mate loses the top as often as was measured, or to a subject that growth adds.
        missed, toppled = rng.random((2, mated))
        missed = missed >= rank1
        lost = missed | (toppled < at_least(1, first.rivals.newcomers(mate, growth)))
        wrong, wrong_knn = _points([model.wrong for model in self._models], shares)
        mate[missed], knn[lost] = _points([first.missed], shares[missed])[0], wrong_knn[lost]
        top = np.r_[np.where(lost, np.maximum(wrong, np.nextafter(mate, np.inf)), mate), stranger]

        scores = self._below(top, subjects, rng)
        rows = np.arange(len(top))
        columns = rows % subjects
        scores[rows, (columns + np.r_[lost, np.zeros(non_mated, bool)]) % subjects] = top
        scores[rows[:mated], columns[:mated]] = mate
        return ScoreSet(scores, np.r_[knn, stranger_knn], np.where(rows < mated, columns, -1))

    def _below(self, top: Floats, subjects: int, rng: np.random.Generator) -> Floats:
        """The other impostor scores. The highest rows go to the highest tops, to fit under them."""
        z = rng.standard_normal((len(top), subjects), np.float32)
        rows = np.argsort(z.max(axis=1))[np.argsort(np.argsort(top))]
        scores = np.empty(z.shape)
        _look_up(z, rows, self._others, np.nextafter(top, -np.inf), scores)
        return scores


@kernel
def _look_up(z: Floats, rows: Ints, curve: Floats, limits: Floats, scores: Floats) -> None:
    """Fill each row of ``scores`` with a Q-Q curve at one row of ``z``, up to its limit."""
    for row in range(len(rows)):
        source, limit = z[rows[row]], limits[row]
        for column in range(len(source)):
            place = (min(max(source[column], -_REACH), _REACH) + _REACH) * _KNOTS_PER_UNIT
            knot = np.uint64(place)
            low, high = curve[knot], curve[knot + np.uint64(1)]
            scores[row, column] = min(low + (place - knot) * (high - low), limit)


def _clustered(rng: np.random.Generator, group: Group, probes: int) -> Floats:
    """Uniform shares, correlated within each subject's probes as the group's top scores are."""
    shared, own = rng.standard_normal((2, probes))
    subject = (np.arange(probes) / group.per_subject).astype(np.int64)
    z = math.sqrt(group.clustering) * shared[subject] + math.sqrt(1 - group.clustering) * own
    return np.asarray(ndtr(z))


def _points(clouds: list[Cloud], shares: Floats) -> tuple[Floats, Floats]:
    """The scores at these quantiles, and each cloud's k-NN scores there."""
    at = clouds[0].at(shares)
    return clouds[0].plain[at], np.stack([cloud.knn[at] for cloud in clouds], axis=1)
