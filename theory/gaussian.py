"""The Gaussian score model of Sec. 3.4, solved by quadrature and not by Theorem 1's shortcuts.

Genuine and impostor scores are independent normals. A probe's k-NN score is
``mu + sigma * (rho * z + sqrt(1 - rho**2) * noise)``, where z is the standardised genuine score of
a mated probe, or the standardised top score of a non-mated one. An unknown ``rho`` is 0, which is
the paper's model. Only the top score is boosted, and a negative k-NN score counts as 0.
"""

import dataclasses
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr, ndtri, roots_legendre

from localscore.theory import _values
from localscore.theory._normal import both_below, density, residual, threshold_rates
from localscore.theory._values import Value
from localscore.theory.stats import ScoreStats

_REACH = 9.0  # Standard deviations past which a normal holds no mass that matters.
_NEGLIGIBLE_GAIN = 1e-3
_NODES, _WEIGHTS = roots_legendre(8)
_PANELS = 48
_UNIT_NODES = ((np.arange(_PANELS)[:, None] + (_NODES + 1) / 2) / _PANELS).ravel()
_UNIT_WEIGHTS = np.tile(_WEIGHTS, _PANELS) / (2 * _PANELS)


@dataclass(frozen=True)
class ExactRates:
    """The expected FNIR or TAR of the Gaussian model, as fractions.

    Attributes:
        baseline: The rate without LocalScore.
        localscore: The rate with it.
        gain: Their difference, positive where LocalScore is better.
        model: What was solved, so that a printed result says so.
    """

    baseline: Value
    localscore: Value
    gain: Value
    model: str = "Gaussian"


@dataclass(frozen=True)
class BreakEven:
    """The μ3 above which LocalScore helps in the Gaussian model.

    Attributes:
        mu3: The break-even, or NaN where there is no meaningful one.
        meaningful: Whether some positive μ3 loses 0.1 point, and a larger one gains as much.
        reason: Why there is no meaningful break-even, or "" where there is one.
    """

    mu3: Value
    meaningful: Value
    reason: Value


def _integral(function: Callable[[Value], Value], low: float, high: float) -> float:
    low, high = np.clip([low, high], -_REACH, _REACH)
    return float((high - low) * (function(low + (high - low) * _UNIT_NODES) @ _UNIT_WEIGHTS))


def _maximum_density(z: Value, count: float) -> Value:
    return count * density(z) * np.exp((count - 1) * log_ndtr(z))


def maximum_moments(count: float) -> tuple[float, float]:
    """The mean and standard deviation of the largest of ``count`` standard normals."""
    mean = _integral(lambda z: z * _maximum_density(z, count), -_REACH, _REACH)
    variance = _integral(lambda z: (z - mean) ** 2 * _maximum_density(z, count), -_REACH, _REACH)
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

        return _integral(lifted, -_REACH, self._genuine_z(t))

    def _non_mated_lifted(self, t: float) -> float:
        s, rho = self.stats, self.rho_non_mated

        def lifted(z: Value) -> Value:
            knn = s.mu4 + s.sigma4 * rho * (z - self.top_mean) / self.top_spread
            excess = s.mu2 + s.sigma2 * z + knn - t
            return _maximum_density(z, s.subjects) * ndtr(excess / (s.sigma4 * residual(rho)))

        return _integral(lifted, -_REACH, self._impostor_z(t))

    def _usurper_lifted(self, t: float) -> float:
        """The chance that an impostor outranks a probe's mate and is then lifted."""
        s = self.stats

        def lifted(z: Value) -> Value:
            top = s.mu2 + s.sigma2 * z
            chance = both_below(self._genuine_z(top), (top + s.mu3 - t) / s.sigma3, -self.rho_mated)
            return _maximum_density(z, s.subjects - 1) * chance

        return _integral(lifted, -_REACH, self._impostor_z(t))

    def fpir(self, t: float, boost: bool) -> float:
        plain = -np.expm1(self.stats.subjects * log_ndtr(self._impostor_z(t)))
        return float(plain + (self._non_mated_lifted(t) if boost else 0))

    def fnir(self, t: float, boost: bool) -> float:
        plain = _integral(self._winning_density, self._genuine_z(t), _REACH)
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
        low = s.mu2 - _REACH * s.sigma2
        high = s.mu2 + (1 - ndtri(rate / s.subjects / 4)) * s.sigma2
        high += max(0, s.mu3, s.mu4) + 3 * _REACH * max(s.sigma3, s.sigma4)
        return float(brentq(lambda t: false_rate(t, boost) - rate, low, high, xtol=1e-7 * s.sigma2))


def _expected(stats: ScoreStats, metric: str, target: float, boost: bool) -> float:
    model = _Model(stats)
    if metric == "fnir":
        false_rate, outcome, negatives = model.fpir, model.fnir, stats.non_mated
    else:
        false_rate, outcome, negatives = model.far, model.tar, stats.impostor_scores
    rates, weights = threshold_rates(target, negatives)
    return float(weights @ [outcome(model.threshold(false_rate, r, boost), boost) for r in rates])


def _gain(metric: str, baseline: Value, localscore: Value) -> Value:
    return baseline - localscore if metric == "fnir" else localscore - baseline


def _each(
    function: Callable[[ScoreStats, float], tuple[Value, ...]],
    types: list[type],
    stats: ScoreStats,
    target: Value,
) -> list[Value]:
    """Broadcast a function of scalar statistics. Scalars in give scalars out."""
    if stats.profile:
        warnings.warn(
            "this solves the Gaussian model with the moments of these statistics and ignores their "
            "measured profile, so it can be far from the real system; use theory.predict for that, "
            "or pass dataclasses.replace(stats, profile=None)",
            stacklevel=4,
        )
    mapped = np.vectorize(lambda rate, **point: function(ScoreStats(**point), rate), otypes=types)
    return [
        found.item() if found.ndim == 0 else found for found in mapped(target, **stats.numbers())
    ]


def _exact(stats: ScoreStats, metric: str, target: Value) -> ExactRates:
    def both(point: ScoreStats, rate: float) -> tuple[float, float]:
        return _expected(point, metric, rate, False), _expected(point, metric, rate, True)

    baseline, localscore = _each(both, [float, float], stats, target)
    return ExactRates(baseline, localscore, _gain(metric, baseline, localscore))


def exact_fnir(stats: ScoreStats, *, fpir: Value = 0.01) -> ExactRates:
    """The expected rank-1 FNIR@FPIR of the Gaussian model, with and without LocalScore.

    This is no forecast for real data, which ``predict`` gives: it uses the eight moments and two
    correlations alone, and warns if ``stats`` has a measured profile.

    The expectation includes the scatter of a threshold set on ``stats.non_mated`` probes, so it is
    what the mean of many simulated trials tends to. Arrays in ``stats`` and ``fpir`` broadcast.
    """
    return _exact(stats, "fnir", _values.rates(fpir, "fpir"))


def exact_tar(stats: ScoreStats, *, far: Value = 1e-3) -> ExactRates:
    """The expected TAR@FAR of the Gaussian model, with and without LocalScore.

    Like ``exact_fnir``, it is no forecast for real data.

    The negatives are the N3 impostor scores of mated and non-mated probes, of which only each
    probe's top one can be boosted. Arrays in ``stats`` and ``far`` broadcast.
    """
    return _exact(stats, "tar", _values.rates(far, "far"))


def _break_even(stats: ScoreStats, metric: str, target: float) -> tuple[float, bool, str]:
    baseline = _expected(stats, metric, target, False)

    def gain(mu3: float) -> float:
        moved = dataclasses.replace(stats, mu3=mu3)
        return float(_gain(metric, baseline, _expected(moved, metric, target, True)))

    reach = _REACH * max(stats.sigma1, stats.sigma2, stats.sigma3, stats.sigma4)
    centre = max(stats.mu4, 0)
    grid = np.linspace(max(centre - reach, 0), centre + reach, 19)
    gains = np.array([gain(mu3) for mu3 in grid])
    best = gains.argmax()
    losing = np.flatnonzero(gains[:best] <= -_NEGLIGIBLE_GAIN)
    if losing.size and gains[best] >= _NEGLIGIBLE_GAIN:
        return float(brentq(gain, grid[losing[-1]], grid[best], xtol=1e-6 * reach)), True, ""
    reason = (
        f"no meaningful break-even: for μ3 from {grid[0]:.3g} to {grid[-1]:.3g}, the gain in "
        f"{metric.upper()} stays between {100 * gains.min():+.2f} and "
        f"{100 * gains[best]:+.2f} points"
    )
    return np.nan, False, reason


def _break_evens(stats: ScoreStats, metric: str, target: Value) -> BreakEven:
    def one(point: ScoreStats, rate: float) -> tuple[float, bool, str]:
        return _break_even(point, metric, rate)

    return BreakEven(
        *_each(one, [float, bool, object], dataclasses.replace(stats, mu3=0.0), target)
    )


def fnir_break_even(stats: ScoreStats, *, fpir: Value = 0.01) -> BreakEven:
    """The μ3 at which ``exact_fnir`` gains nothing: the value that μ3* approximates."""
    return _break_evens(stats, "fnir", _values.rates(fpir, "fpir"))


def tar_break_even(stats: ScoreStats, *, far: Value = 1e-3) -> BreakEven:
    """The μ3 at which ``exact_tar`` gains nothing: the value that μ3** approximates."""
    return _break_evens(stats, "tar", _values.rates(far, "far"))
