"""``fitted``: this package's own extension of LocalScore, with weights fitted on the gallery."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from localscore._types import Bools, Floats, Ints
from localscore.scoring.comparison import Comparison
from localscore.scoring.enrolled import Enrolled, EnrolledEmbeddings
from localscore.scoring.pooling import Pooling, depends_on_others
from localscore.scoring.shortlist import Shortlist
from localscore.scoring.summary import Summary

COHORTS = (10,)
LEADERS = max(COHORTS) + 1
"""How many leading subjects a summary needs for this method."""

_MOST_PROBES = 4096
_FEWEST_PROBES = 100
_FEWEST_SUBJECTS = 8


@dataclass(frozen=True)
class Fit:
    """The top score s becomes (1 − a)·s + a·knn − b·(mean of the runners-up) + offset.

    Attributes:
        knn_share: a.
        cohort_share: b.
        cohort: How many runner-up subjects are averaged.
        offset: One constant for the gallery, large enough to keep the top subject on top.
        fallback: Why the scores stay the baseline's, or "" if they don't.
    """

    knn_share: float = 0.0
    cohort_share: float = 0.0
    cohort: int = 0
    offset: float = 0.0
    fallback: str = ""

    def boost(self, leaders: Floats, knn: Floats) -> Floats:
        """(probes,) what is added to the top score, given the leading subjects' scores."""
        if self.fallback:
            return np.zeros(len(leaders))
        cohort = leaders[:, 1 : self.cohort + 1].mean(axis=1)
        change = self.knn_share * (knn - leaders[:, 0]) - self.cohort_share * cohort
        boosts: Floats = np.maximum(change + self.offset, 0.0)
        return boosts


class Rehearsal:
    """A gallery's own samples as probes: mated with themselves left out, and non-mated.

    One scoring serves the whole gallery and each smaller one in ``splits``.
    """

    def __init__(
        self, gallery: Enrolled, pooling: Pooling, k: int, splits: Sequence[Bools] = ()
    ) -> None:
        self._everyone = np.ones(len(gallery.subjects), bool)
        self._obstacle = _obstacle(gallery, pooling)
        if self._obstacle:
            return
        assert isinstance(gallery, EnrolledEmbeddings)
        # With its hash as its camera, a sample is hidden from itself, and so are its copies.
        hashes = np.unique(gallery.samples.fingerprints, return_inverse=True)[1]
        probes = Comparison(gallery.with_cameras(hashes), gallery.samples, gallery.owner, hashes)
        order = np.argsort(hashes, kind="stable")
        order = order[~probes.stranded()[order]]
        self._owners = gallery.owner[order]
        self._sizes = np.diff(gallery.starts)
        self._span = 2.0 if gallery.samples.cosine else 1.0
        used = max(self._rows(present).max(initial=-1) for present in (self._everyone, *splits)) + 1
        if used < _FEWEST_PROBES or k > len(gallery) - self._sizes.max():
            self._obstacle = _TOO_SMALL
            return
        absent = max((1 - present.mean() for present in splits), default=0.0)
        self._shortlist = Shortlist(
            probes[order[:used]],
            lambda some: some.blocks(pooling),
            k=k,
            depth=LEADERS,
            absent=absent,
        )

    def _rows(self, present: Bools) -> Ints:
        return np.flatnonzero(present[self._owners])[:_MOST_PROBES]

    def fits(self, ks: Sequence[int], present: Bools | None = None) -> list[Fit]:
        """The fit for each k, on the subjects marked True alone."""
        present = self._everyone if present is None else present
        if self._obstacle:
            return [Fit(fallback=self._obstacle)] * len(ks)
        rows, sizes = self._rows(present), self._sizes[present]
        if (
            len(rows) < _FEWEST_PROBES
            or len(sizes) < _FEWEST_SUBJECTS
            or max(ks) > sizes.sum() - sizes.max()
        ):
            return [Fit(fallback=_TOO_SMALL)] * len(ks)
        mated = self._shortlist.only(present, rows)
        strangers = self._shortlist.only(present, rows, unmated=True)
        return [_choose(mated, strangers, k, self._span) for k in ks]


_TOO_SMALL = (
    f"the gallery is too small to fit on: it takes {_FEWEST_SUBJECTS} subjects, and "
    f"{_FEWEST_PROBES} samples that are not their subject's only one"
)


def _obstacle(gallery: Enrolled, pooling: Pooling) -> str:
    if not isinstance(gallery, EnrolledEmbeddings):
        return "a score matrix holds no gallery-to-gallery scores to fit on"
    if depends_on_others(pooling) or pooling == "template":
        return f"a sample cannot be left out of the pooling '{pooling}'"
    return ""


def _choose(mated: Summary, strangers: Summary, k: int, span: float) -> Fit:
    best = (2.0, Fit())
    for a in np.linspace(0, 1, 5):
        for b in np.linspace(0, 1, 5):
            fit = Fit(a, b, min(10, strangers.subjects - 1), span * a + b)
            own = mated.genuine(fit.boost(mated.leaders, mated.nearest[:, k - 1]), 1)
            others = strangers.non_mated(fit.boost(strangers.leaders, strangers.nearest[:, k - 1]))
            best = min(best, ((own <= np.quantile(others, 0.99)).mean(), fit), key=lambda x: x[0])
    return best[1]


def fit_of(gallery: Enrolled, pooling: Pooling, k: int) -> Fit:
    """The gallery's fit, made on first use."""
    key = ("fitted", pooling, k)
    if key not in gallery.models:
        gallery.models[key] = Rehearsal(gallery, pooling, k).fits([k])[0]
    found: Fit = gallery.models[key]
    return found
