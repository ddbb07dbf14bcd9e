"""``fitted``: this package's own extension of LocalScore, with weights fitted on the gallery."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from localscore._types import Bools, Floats, Ints
from localscore.metrics.thresholds import operating_point
from localscore.scoring.comparison import Comparison
from localscore.scoring.enrolled import Enrolled, EnrolledEmbeddings
from localscore.scoring.poolings.base import Pooling, depends_on_others
from localscore.scoring.shortlist import Shortlist
from localscore.scoring.summaries.summary import Summary

COHORTS = (3, 10)
KNN_SHARES = np.linspace(0, 1, 9)
COHORT_SHARES = np.linspace(0, 1.25, 9)
LEADERS = max(COHORTS) + 1
"""How many leading subjects a summary needs for this method."""

_FPIRS = np.array([0.005, 0.01, 0.02, 0.04])  # Their mean FNIR is steadier than any one's.
_MOST_PROBES = 4096
_FEWEST_PROBES = 150
_FEWEST_SUBJECTS = 8
_TOO_SMALL = (
    f"the gallery is too small to fit on: it takes {_FEWEST_SUBJECTS} subjects, and "
    f"{_FEWEST_PROBES} samples that are not their subject's only one"
)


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

    def __post_init__(self) -> None:
        if not 0 <= self.cohort < LEADERS:
            raise ValueError(f"cohort must be from 0 to {LEADERS - 1}, not {self.cohort}")

    def boost(self, leaders: Floats, knn: Floats) -> Floats:
        """(probes,) what is added to the top score, given the leading subjects' scores."""
        if self.fallback:
            return np.zeros(len(leaders))
        # Subjects may have left since the fit, so that a cohort is short, or empty.
        rivals = leaders[:, 1 : self.cohort + 1]
        known = rivals > -np.inf
        pull = knn - leaders[:, 0]
        cohort = rivals.sum(axis=1, where=known) / np.maximum(known.sum(axis=1), 1)
        return np.maximum(self.knn_share * pull - self.cohort_share * cohort + self.offset, 0.0)


def _terms(leaders: Floats, knn: Floats, cohorts: Sequence[int]) -> list[Floats]:
    """The k-NN score's lead over the top score, and the mean of each cohort."""
    return [knn - leaders[:, 0], *(leaders[:, 1 : size + 1].mean(axis=1) for size in cohorts)]


def _choose(mated: Summary, strangers: Summary, k: int, span: float) -> Fit:
    """The grid point with the lowest FNIR, if it beats the baseline by a standard error.

    Each unit of weight costs a standard error too, which pulls a noisy fit towards the baseline.
    Past k = 1 it costs two: there is less to gain, and more of it is noise.
    """
    cohorts = [min(size, strangers.subjects - 1) for size in COHORTS]
    grid = np.indices((len(KNN_SHARES), len(COHORT_SHARES), len(cohorts))).reshape(3, -1)
    a, b, which = KNN_SHARES[grid[0]], COHORT_SHARES[grid[1]], grid[2]
    weights = np.column_stack([np.ones(len(a)), a, -b[:, None] * np.eye(len(cohorts))[which]])

    def scores(summary: Summary, rows: Bools | slice) -> Floats:
        leaders = summary.leaders[rows]
        terms = _terms(leaders, summary.nearest[rows, k - 1], cohorts)
        mixed: Floats = weights @ np.array([leaders[:, 0], *terms])
        return mixed

    found = mated.rank == 1
    if found.any():
        hits = operating_point(scores(mated, found), scores(strangers, slice(None)), _FPIRS).hits
        fnir = 1 - hits.mean(axis=1) / len(found)
        error = np.sqrt(fnir[0] * (1 - fnir[0]) / len(found))
        best = np.argmin(fnir + min(k, 2) * error * (a + b))
        if fnir[best] < fnir[0] - error:
            knn_share, cohort_share = float(a[best]), float(b[best])
            return Fit(
                knn_share, cohort_share, cohorts[which[best]], span * knn_share + cohort_share
            )
    return Fit(fallback="no weights clearly beat it on the gallery's own samples")


class Rehearsal:
    """A gallery's own samples as probes: mated with themselves left out, and non-mated.

    One scoring, for ks up to ``k``, serves the whole gallery and each smaller one in ``splits``.
    A gallery plays its 4,096 samples of lowest hash, so the choice ignores their order.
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
        self._owners, self._sizes = gallery.owner[order], np.diff(gallery.starts)
        self._span = 2.0 if gallery.samples.cosine else 1.0  # The range of the similarity.
        if not self._supports(self._everyone, 1):
            self._obstacle = _TOO_SMALL
            return
        used = max(self._rows(present).max(initial=0) for present in (self._everyone, *splits)) + 1
        self._shortlist = Shortlist(
            probes[order[:used]],
            pooling,
            k=min(k, len(gallery) - int(self._sizes.max())),
            depth=LEADERS,
            absent=max((1 - float(present.mean()) for present in splits), default=0.0),
        )

    def _rows(self, present: Bools) -> Ints:
        return np.flatnonzero(present[self._owners])[:_MOST_PROBES]

    def _supports(self, present: Bools, k: int) -> bool:
        sizes = self._sizes[present]
        enough = len(sizes) >= _FEWEST_SUBJECTS and len(self._rows(present)) >= _FEWEST_PROBES
        return bool(enough and k <= sizes.sum() - sizes.max())

    def fits(self, ks: Sequence[int], present: Bools | None = None) -> dict[int, Fit]:
        """The fit for each k, on the subjects marked True alone."""
        present = self._everyone if present is None else present
        fits = dict.fromkeys(ks, Fit(fallback=self._obstacle or _TOO_SMALL))
        if not self._obstacle and (ks := [k for k in ks if self._supports(present, k)]):
            mated = self._shortlist.only(present, self._rows(present))
            strangers = self._shortlist.only(present, self._rows(present), unmated=True)
            fits |= {k: _choose(mated, strangers, k, self._span) for k in ks}
        return fits


def _obstacle(gallery: Enrolled, pooling: Pooling) -> str:
    if not isinstance(gallery, EnrolledEmbeddings):
        return "a score matrix holds no gallery-to-gallery scores to fit on"
    if depends_on_others(pooling) or pooling == "template":
        return f"a sample cannot be left out of the pooling '{pooling}'"
    return ""


def fit_of(gallery: Enrolled, pooling: Pooling, k: int) -> Fit:
    """The gallery's fit, made on first use."""
    if (pooling, k) not in gallery.fits:
        gallery.fits[pooling, k] = Rehearsal(gallery, pooling, k).fits([k])[k]
    found: Fit = gallery.fits[pooling, k]
    return found
