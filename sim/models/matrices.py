"""Score matrices: normal as Theorem 1 assumes (Sec. 5.1), or with a measured profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from localscore._jit import kernel
from localscore._machine import require_memory
from localscore._types import Floats, Seed
from localscore.sim.models.datasets import ScoreSet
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
        *kinds, subjects = _counts(models[0].stats)
        probes, profiled = sum(kinds), bool(models[0].profile)
        self.size, self.profiled = probes * (subjects + len(models)), profiled
        require_memory(
            (8 * probes + 2**20 * profiled) * len(models),
            f"drawing the k-NN scores of {len(models):,} points",
            "use a coarser grid",
        )
        self._scores = (ProfiledScores if profiled else _NormalScores)([m.stats for m in models])

    def draw(self, rng: np.random.Generator) -> ScoreSet:
        """One matrix, whose ``knn`` has shape (probes, models)."""
        return self._scores.draw(rng)


class _NormalScores:
    def __init__(self, variants: Sequence[ScoreStats]) -> None:
        self._stats = variants[0]
        # Shape (6, variants), in the order of KNN_STATISTICS.
        self._knn = np.array(
            [[getattr(stats, name) or 0.0 for stats in variants] for name in KNN_STATISTICS],
            dtype=np.float64,
        )
        self._top_moments = maximum_moments(_counts(self._stats)[2])

    def draw(self, rng: np.random.Generator) -> ScoreSet:
        stats, (mated, non_mated, subjects) = self._stats, _counts(self._stats)
        mates = np.concatenate([np.arange(mated) % subjects, np.full(non_mated, -1)])
        scores = np.empty((len(mates), subjects))
        moments = np.array([stats.mu1, stats.sigma1, stats.mu2, stats.sigma2], dtype=np.float64)
        anchor = _fill_scores(rng, moments, mated, scores)
        anchor[mated:] = (anchor[mated:] - self._top_moments[0]) / self._top_moments[1]
        knn = np.empty((self._knn.shape[1], len(mates)))  # Sweeps read a variant at a time.
        mu3, sigma3, mu4, sigma4, rho_mated, rho_non_mated = self._knn
        noise = rng.standard_normal(len(mates))
        _fill_knn(anchor[:mated], noise[:mated], mu3, sigma3, rho_mated, 0, knn)
        _fill_knn(anchor[mated:], noise[mated:], mu4, sigma4, rho_non_mated, mated, knn)
        return ScoreSet(scores, knn.T, mates)


def _counts(stats: ScoreStats) -> tuple[int, int, int]:
    return round(stats.mated), round(stats.non_mated), round(stats.subjects)


@kernel
def _fill_scores(rng: np.random.Generator, moments: Floats, mated: int, scores: Floats) -> Floats:
    """Return each row's standardised genuine score or, if it has no mate, its highest one."""
    mu1, sigma1, mu2, sigma2 = moments
    probes, subjects = scores.shape
    anchor = np.empty(probes)
    for row in range(probes):
        line, top = scores[row], -np.inf
        for column in range(subjects):
            line[column] = z = rng.standard_normal()
            top = z if z > top else top
        anchor[row] = line[row % subjects] if row < mated else top
        for column in range(subjects):
            line[column] = mu2 + sigma2 * line[column]
        if row < mated:
            line[row % subjects] = mu1 + sigma1 * anchor[row]
    return anchor


@kernel
def _fill_knn(
    anchor: Floats, noise: Floats, mu: Floats, sigma: Floats, rho: Floats, first: int, knn: Floats
) -> None:
    """From probe ``first`` on, give each variant scores that correlate with ``anchor``."""
    for variant in range(len(rho)):
        line, own = knn[variant, first:], math.sqrt(1 - rho[variant] ** 2)
        centre, spread, shared = mu[variant], sigma[variant], rho[variant]
        for probe in range(len(anchor)):
            line[probe] = centre + spread * (shared * anchor[probe] + own * noise[probe])
