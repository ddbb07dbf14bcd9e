"""Score matrices: normal as Theorem 1 assumes (Sec. 5.1), or with a measured profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from localscore._jit import filling_kernel, kernel
from localscore._machine import require_memory
from localscore._types import Floats, Seed
from localscore.scoring._search import WIDTH, lanes
from localscore.scoring.summaries.reductions import rivals
from localscore.sim.models.datasets import ScoreSet
from localscore.sim.models.normals import fill_normal, standard_normal
from localscore.sim.models.profiled import ProfiledScores
from localscore.theory import ScoreStats, maximum_moments
from localscore.theory._profile.shapes import Profile

_COUNTS = ("mated", "non_mated", "subjects")
KNN_STATISTICS = ("mu3", "sigma3", "mu4", "sigma4", "rho_mated", "rho_non_mated")
STATISTICS = ("mu1", "sigma1", "mu2", "sigma2", *KNN_STATISTICS, *_COUNTS)
PROFILE_STATISTICS = ("mu_top", "sigma_top", "rank1")

_FIGURE_5A = ScoreStats(
    mu1=0.6, sigma1=0.1, mu2=0.2, sigma2=0.1, mu3=0.6, sigma3=0.1, mu4=0.4, sigma4=0.1,
    mated=2000, non_mated=2000, subjects=100,
)  # fmt: skip


@dataclass(frozen=True)
class ScoreMatrices:
    """Subject scores and one k-NN score per probe, with the given statistics.

    Statistics from ``localscore.measure`` are drawn from their profile, so that a sweep agrees
    with ``theory.predict`` and ``evaluate``. Typed ones give independent normal scores.
    With ``stats.rho_mated`` the k-NN score correlates with a mated probe's genuine score, and with
    ``stats.rho_non_mated`` with a non-mated probe's top score. Theorem 1 assumes that both are 0.
    ``sweep`` varies the statistics by their own names, such as ``"mu3"``, and a profile's ``"k"``
    over the values that were measured.

    Attributes:
        stats: One number for each statistic. Counts are rounded. The default is that of Fig. 5a.
        gaussian: Draw normal scores even if there is a profile.

    Examples:
        >>> ScoreMatrices().draw(rng=0)
        ScoreSet(100 subjects, 2,000 mated and 2,000 non-mated probes)
    """

    stats: ScoreStats = _FIGURE_5A
    gaussian: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.stats, ScoreStats):
            raise ValueError(f"stats must be a theory.ScoreStats, not {self.stats!r:.60}")
        if arrays := [name for name in STATISTICS if np.ndim(getattr(self.stats, name))]:
            raise ValueError(f"{arrays[0]} must be one number; give its values to sweep's grid")
        mated, non_mated, subjects = _counts(self.stats)
        if self.profile and subjects < math.floor(self.profile.subjects):
            raise ValueError(
                f"subjects is {subjects:,}, but a profile extrapolates only upwards from "
                f"{self.profile.subjects:,.0f}; sweep sim.Resampled for a smaller gallery"
            )
        require_memory(
            (32 if self.profile else 8) * (mated + non_mated) * subjects,
            f"drawing {mated + non_mated:,} × {subjects:,} scores",
            f"theory.{'predict' if self.profile else 'exact_fnir'} solves this model at any size",
        )

    @property
    def profile(self) -> Profile | None:
        """The profile that scores are drawn from, or None if they are normal."""
        return None if self.gaussian else self.stats.profile

    def draw(self, rng: Seed = None) -> ScoreSet:
        """Draw the scores. One seed gives the same noise at any μ, σ and ρ.

        Returns:
            One matrix, mated probes first, with each probe's k-NN score.
        """
        drawn = SharedScores([self]).draw(np.random.default_rng(rng))
        whole = drawn.whole and replace(drawn.whole, knn=drawn.whole.knn[:, 0])
        return replace(drawn, knn=drawn.knn[:, 0], whole=whole)


class SharedScores:
    """Models that differ in their k-NN scores alone, drawn as one matrix with a column of each."""

    def __init__(self, models: Sequence[ScoreMatrices]) -> None:
        probes, profiled = sum(_counts(models[0].stats)[:2]), bool(models[0].profile)
        require_memory(
            (8 * probes + 2**20 * profiled) * len(models),
            f"drawing the k-NN scores of {len(models):,} points",
            "use a coarser grid",
        )
        self.scores = (ProfiledScores if profiled else NormalScores)([m.stats for m in models])

    def draw(self, rng: np.random.Generator) -> ScoreSet:
        """One matrix, whose ``knn`` has shape (probes, models)."""
        return self.scores.draw(rng)


class NormalScores:
    """Independent normal scores, with a k-NN score for each of several variants.

    Attributes:
        mates: (probes,) the same in every draw, mated probes first.
        shape: The numbers of probes, subjects and variants.
    """

    def __init__(self, variants: Sequence[ScoreStats]) -> None:
        stats = variants[0]
        self._mated, non_mated, subjects = _counts(stats)
        self.mates = np.concatenate([np.arange(self._mated) % subjects, np.full(non_mated, -1)])
        self.shape = len(self.mates), subjects, len(variants)
        moments = stats.mu1, stats.sigma1, stats.mu2, stats.sigma2, *maximum_moments(subjects)
        self._moments = np.array(moments, dtype=np.float64)
        self._knn = np.array(
            [[getattr(stats, name) or 0.0 for name in KNN_STATISTICS] for stats in variants],
            dtype=np.float64,
        )

    def draw(self, rng: np.random.Generator) -> ScoreSet:
        """One matrix, whose ``knn`` has shape (probes, variants)."""
        probes, subjects, variants = self.shape
        scores, knn = np.empty((probes, subjects)), np.empty((variants, probes))
        self.fill(rng, scores, knn, 0)
        return ScoreSet(scores, knn.T, self.mates.copy())

    def fill(self, rng: np.random.Generator, scores: Floats, knn: Floats, first: int) -> None:
        """Draw into ``scores``, and into each variant's row of ``knn`` from ``first`` on."""
        fill_normal(rng, scores)
        noise = standard_normal(rng, len(scores))
        _fill_knn(
            _to_scores(scores, self._moments, self._mated),
            noise,
            self._knn,
            self._mated,
            first,
            knn,
        )


def _counts(stats: ScoreStats) -> tuple[int, int, int]:
    return round(stats.mated), round(stats.non_mated), round(stats.subjects)


@kernel
def _to_scores(scores: Floats, moments: Floats, mated: int) -> Floats:
    """Scale standard normal scores. Give each row's genuine one, or else its top, standardised."""
    mu1, sigma1, mu2, sigma2, mu_top, sigma_top = moments
    probes, subjects = scores.shape
    anchor = np.empty(probes)
    for row in range(probes):
        line, own, top = scores[row], scores[row, row % subjects], lanes.repeat(-np.inf)
        for start in range(0, subjects if row >= mated else 0, WIDTH):
            top = lanes.larger(top, lanes.load_some(line, start, rivals(start, subjects, -1), top))
        for column in range(subjects):
            line[column] = mu2 + sigma2 * line[column]
        if row < mated:
            anchor[row], line[row % subjects] = own, mu1 + sigma1 * own
        else:
            anchor[row] = (lanes.highest(top) - mu_top) / sigma_top
    return anchor


@filling_kernel
def _fill_knn(
    anchor: Floats, noise: Floats, variants: Floats, mated: int, first: int, knn: Floats
) -> None:
    """Give each variant, a row of ``KNN_STATISTICS``, scores that correlate with ``anchor``."""
    for variant in range(len(variants)):
        mu3, sigma3, mu4, sigma4, rho3, rho4 = variants[variant]
        line, own3, own4 = knn[variant, first:], math.sqrt(1 - rho3**2), math.sqrt(1 - rho4**2)
        for probe in range(np.uint64(mated)):
            line[probe] = mu3 + sigma3 * (rho3 * anchor[probe] + own3 * noise[probe])
        for probe in range(np.uint64(mated), np.uint64(len(anchor))):
            line[probe] = mu4 + sigma4 * (rho4 * anchor[probe] + own4 * noise[probe])
