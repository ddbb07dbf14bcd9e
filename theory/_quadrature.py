"""The Gaussian score model of Sec. 3.4, solved by quadrature and not by Theorem 1's shortcuts.

Genuine and impostor scores are independent normals. A probe's k-NN score is
``mu + sigma * (rho * z + sqrt(1 - rho**2) * noise)``, where z is the standardised genuine score of
a mated probe, or the standardised top score of a non-mated one. An unknown ``rho`` is 0, which is
the paper's model. Only the top score is boosted, and a negative k-NN score counts as 0.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr, ndtri, roots_legendre

from localscore.theory._normal import both_below, density, residual, threshold_rates
from localscore.theory._values import Value
from localscore.theory.stats import ScoreStats

REACH = 9.0  # Standard deviations past which a normal holds no mass that matters.
_NODES, _WEIGHTS = roots_legendre(8)
_PANELS = 48
_UNIT_NODES = ((np.arange(_PANELS)[:, None] + (_NODES + 1) / 2) / _PANELS).ravel()
_UNIT_WEIGHTS = np.tile(_WEIGHTS, _PANELS) / (2 * _PANELS)


def _integral(function: Callable[[Value], Value], low: float, high: float) -> float:
    low, high = np.clip([low, high], -REACH, REACH)
    return float((high - low) * (function(low + (high - low) * _UNIT_NODES) @ _UNIT_WEIGHTS))


def _maximum_density(z: Value, count: float) -> Value:
    return count * density(z) * np.exp((count - 1) * log_ndtr(z))


def maximum_moments(count: float) -> tuple[float, float]:
    """Describe the largest of ``count`` standard normals.

    Returns:
        Its mean and standard deviation.
    """
    mean = _integral(lambda z: z * _maximum_density(z, count), -REACH, REACH)
    variance = _integral(lambda z: (z - mean) ** 2 * _maximum_density(z, count), -REACH, REACH)
    return mean, variance**0.5


class _Model:
    """Chances of passing a threshold t. A score is "lifted" if it passes only with its boost."""

    def __init__(self, stats: ScoreStats) -> None:
        self.stats = stats
        self.rho_mated = stats.rho_mated or 0.0
        self.rho_non_mated = stats.rho_non_mated or 0.0
        self.top_mean, self.top_spread = maximum_moments(stats.subjects)

    def _genuine_z(self, score: Value) -> Value:
        return (score - self.stats.mu1) / self.stats.sigma1

    def _impostor_z(self, score: Value) -> Value:
        return (score - self.stats.mu2) / self.stats.sigma2

    def _winning_density(self, z: Value) -> Value:
        beats_one = log_ndtr(self._impostor_z(self.stats.mu1 + self.stats.sigma1 * z))
        return density(z) * np.exp((self.stats.subjects - 1) * beats_one)

    def _mate_lifted(self, t: float) -> float:
        s, rho = self.stats, self.rho_mated

        def lifted(z: Value) -> Value:
            excess = s.mu1 + s.sigma1 * z + s.mu3 + s.sigma3 * rho * z - t
            return self._winning_density(z) * ndtr(excess / (s.sigma3 * residual(rho)))

        return _integral(lifted, -REACH, self._genuine_z(t))

    def _non_mated_lifted(self, t: float) -> float:
        s, rho = self.stats, self.rho_non_mated

        def lifted(z: Value) -> Value:
            knn = s.mu4 + s.sigma4 * rho * (z - self.top_mean) / self.top_spread
            excess = s.mu2 + s.sigma2 * z + knn - t
            return _maximum_density(z, s.subjects) * ndtr(excess / (s.sigma4 * residual(rho)))

        return _integral(lifted, -REACH, self._impostor_z(t))

    def _usurper_lifted(self, t: float) -> float:
        """The chance that an impostor outranks a probe's mate and is then lifted."""
        s = self.stats

        def lifted(z: Value) -> Value:
            top = s.mu2 + s.sigma2 * z
            chance = both_below(self._genuine_z(top), (top + s.mu3 - t) / s.sigma3, -self.rho_mated)
            return _maximum_density(z, s.subjects - 1) * chance

        return _integral(lifted, -REACH, self._impostor_z(t))

    def fpir(self, t: float, boost: bool) -> float:
        plain = -np.expm1(self.stats.subjects * log_ndtr(self._impostor_z(t)))
        return float(plain + (self._non_mated_lifted(t) if boost else 0))

    def fnir(self, t: float, boost: bool) -> float:
        plain = _integral(self._winning_density, self._genuine_z(t), REACH)
        return max(0.0, 1 - plain - (self._mate_lifted(t) if boost else 0))

    def far(self, t: float, boost: bool) -> float:
        s, plain = self.stats, float(ndtr(-self._impostor_z(t)))
        if not boost:
            return plain
        lifted = s.non_mated * self._non_mated_lifted(t) + s.mated * self._usurper_lifted(t)
        return float(plain + lifted / s.impostor_scores)

    def tar(self, t: float, boost: bool) -> float:
        return min(1.0, float(ndtr(-self._genuine_z(t))) + (self._mate_lifted(t) if boost else 0))

    def threshold(
        self, false_rate: Callable[[float, bool], float], rate: float, boost: bool
    ) -> float:
        s = self.stats
        low = s.mu2 - REACH * s.sigma2
        high = s.mu2 + (1 - ndtri(rate / s.subjects / 4)) * s.sigma2
        high += max(0, s.mu3, s.mu4) + 3 * REACH * max(s.sigma3, s.sigma4)
        return float(brentq(lambda t: false_rate(t, boost) - rate, low, high, xtol=1e-7 * s.sigma2))


def expected_rate(stats: ScoreStats, metric: str, target: float, boost: bool) -> float:
    """The "fnir" or "tar" at a target rate, averaged over the threshold's scatter."""
    model = _Model(stats)
    if metric == "fnir":
        false_rate, outcome, negatives = model.fpir, model.fnir, stats.non_mated
    else:
        false_rate, outcome, negatives = model.far, model.tar, stats.impostor_scores
    rates, weights = threshold_rates(target, negatives)
    return float(weights @ [outcome(model.threshold(false_rate, r, boost), boost) for r in rates])
