"""``fitted``: this package's own extension of LocalScore, with weights fitted on the gallery."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from localscore._machine import serial_blas, spans
from localscore._needs import Needs
from localscore._types import Bools, Floats
from localscore.scoring.enrolled import Enrolled
from localscore.scoring.methods.base import Method, Ranking
from localscore.scoring.poolings.base import Pooling
from localscore.scoring.rehearsal import Rehearsal, obstacle
from localscore.scoring.summaries.summary import Summary

COHORTS = (3, 10)
KNN_SHARES = np.linspace(0, 1, 9)
COHORT_SHARES = np.linspace(0, 1.25, 9)
LEADERS = max(COHORTS) + 1
"""How many leading subjects a summary needs for this method."""

_NEEDS = Needs(others=False, neighbours=True, nearer=False, leaders=LEADERS)
_FPIRS = np.array([0.005, 0.01, 0.02, 0.04])  # Their mean FNIR is steadier than any one's.
_BOOSTS = 1 << 17
_FEWEST_PROBES = 150
_FEWEST_SUBJECTS = 8
_TOO_SMALL = (
    f"the gallery is too small to fit on: it takes {_FEWEST_SUBJECTS} subjects, and "
    f"{_FEWEST_PROBES} samples that are not their subject's only one"
)


@dataclass(frozen=True)
class Fit(Method):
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
    name, needs = "fitted", _NEEDS

    def __post_init__(self) -> None:
        if not 0 <= self.cohort < LEADERS:
            raise ValueError(f"cohort must be from 0 to {LEADERS - 1}, not {self.cohort}")

    def boost(self, ranking: Ranking) -> Floats:
        leaders, knn = ranking.leaders, ranking.nearest[:, -1]
        if self.fallback:
            return np.zeros(len(leaders))
        # Subjects may have left since the fit, so that a cohort is short, or empty.
        rivals = leaders[:, 1 : self.cohort + 1]
        known = rivals > -np.inf
        pull = knn - leaders[:, 0]
        cohort = rivals.sum(axis=1, where=known) / np.maximum(known.sum(axis=1), 1)
        boost: Floats = self.knn_share * pull - self.cohort_share * cohort + self.offset
        return boost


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
    weights = np.column_stack([a, -b[:, None] * np.eye(len(cohorts))[which]])
    both = Summary.joined([mated, strangers])
    terms = np.array(_terms(both.leaders, both.nearest[:, k - 1], cohorts))
    parts = spans(len(weights), _BOOSTS // len(both.top))  # Each stays in the processor's cache.
    with serial_blas():
        hits = np.vstack([both.fnir(weights[part] @ terms, _FPIRS).hits for part in parts])
    fnir = 1 - hits.mean(axis=1) / len(mated.top)
    error = np.sqrt(fnir[0] * (1 - fnir[0]) / len(mated.top))
    best = np.argmin(fnir + min(k, 2) * error * (a + b))
    if fnir[best] < fnir[0] - error:
        knn_share, cohort_share = float(a[best]), float(b[best])
        return Fit(knn_share, cohort_share, cohorts[which[best]], span * knn_share + cohort_share)
    return Fit(fallback="no weights clearly beat the baseline on the gallery's own samples")


@dataclass(frozen=True)
class Fitted(Method):
    """This package's extension: LocalScore with fitted weights, less the runners-up's scores."""

    name, needs, fit_type, weights = "fitted", _NEEDS, Fit, 2

    def fit(self, gallery: Enrolled, pooling: Pooling, k: int) -> Fit:
        return _Chooser(gallery, pooling, [k], ())(None)[0]

    def fitter(
        self, gallery: Enrolled, pooling: Pooling, ks: Sequence[int], splits: Sequence[Bools]
    ) -> Callable[[Bools | None], list[Method]]:
        choose = _Chooser(gallery, pooling, ks, splits)

        def fits(present: Bools | None) -> list[Method]:
            keys = [(self, pooling, k) for k in ks]
            if present is not None:
                return list(choose(present))
            if not gallery.fits.keys() >= set(keys):
                gallery.fits.update(dict(zip(keys, choose(None), strict=True)) | gallery.fits)
            return [gallery.fits[key] for key in keys]

        return fits


class _Chooser:
    """One rehearsal, made when first needed, for every k, the whole gallery and each split."""

    def __init__(
        self, gallery: Enrolled, pooling: Pooling, ks: Sequence[int], splits: Sequence[Bools]
    ) -> None:
        self._gallery, self._ks, self._obstacle = gallery, ks, obstacle(gallery, pooling)
        if not self._obstacle:
            self._rehearsal = Rehearsal(gallery, pooling, max(ks), LEADERS, splits)

    def __call__(self, present: Bools | None) -> list[Fit]:
        fits = dict.fromkeys(self._ks, Fit(fallback=self._obstacle or _TOO_SMALL))
        present = np.ones(len(self._gallery.subjects), bool) if present is None else present
        sizes = np.diff(self._gallery.starts)[present]
        if self._obstacle or len(sizes) < _FEWEST_SUBJECTS:
            return list(fits.values())
        ks = [k for k in self._ks if k <= sizes.sum() - sizes.max()]
        if ks and len(self._rehearsal.rows(present)) >= _FEWEST_PROBES:
            span = 2.0 if self._rehearsal.cosine else 1.0  # The range of the similarity.
            mated, strangers = self._rehearsal.play(present)
            fits |= {k: _choose(mated, strangers, k, span) for k in ks}
        return list(fits.values())
