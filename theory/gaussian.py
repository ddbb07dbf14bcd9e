"""Exact rates and break-evens of the Gaussian score model of Sec. 3.4."""

import dataclasses
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from localscore.theory import _values
from localscore.theory._quadrature import REACH, expected_rate
from localscore.theory._values import Value
from localscore.theory.stats import ScoreStats

_NEGLIGIBLE_GAIN = 1e-3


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
        return expected_rate(point, metric, rate, False), expected_rate(point, metric, rate, True)

    baseline, localscore = _each(both, [float, float], stats, target)
    return ExactRates(baseline, localscore, _gain(metric, baseline, localscore))


def exact_fnir(stats: ScoreStats, *, fpir: ArrayLike = 0.01) -> ExactRates:
    """The expected rank-1 FNIR@FPIR of the Gaussian model, with and without LocalScore.

    This is no forecast for real data, which ``predict`` gives: it uses the eight moments and two
    correlations alone, and warns if ``stats`` has a measured profile.

    The expectation includes the scatter of a threshold set on ``stats.non_mated`` probes, so it is
    what the mean of many simulated trials tends to. Arrays in ``stats`` and ``fpir`` broadcast.

    Returns:
        Both rates and the gain, as fractions.

    Examples:
        >>> from localscore.sim import ScoreMatrices
        >>> print(f"{exact_fnir(ScoreMatrices().stats).gain:.3f}")
        0.110
    """
    return _exact(stats, "fnir", _values.rates(fpir, "fpir"))


def exact_tar(stats: ScoreStats, *, far: ArrayLike = 1e-3) -> ExactRates:
    """The expected TAR@FAR of the Gaussian model, with and without LocalScore.

    Like ``exact_fnir``, it is no forecast for real data.

    The negatives are the N3 impostor scores of mated and non-mated probes, of which only each
    probe's top one can be boosted. Arrays in ``stats`` and ``far`` broadcast.

    Returns:
        Both rates and the gain, as fractions.
    """
    return _exact(stats, "tar", _values.rates(far, "far"))


def _break_even(stats: ScoreStats, metric: str, target: float) -> tuple[float, bool, str]:
    baseline = expected_rate(stats, metric, target, False)

    def gain(mu3: float) -> float:
        moved = dataclasses.replace(stats, mu3=mu3)
        return float(_gain(metric, baseline, expected_rate(moved, metric, target, True)))

    reach = REACH * max(stats.sigma1, stats.sigma2, stats.sigma3, stats.sigma4)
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


def fnir_break_even(stats: ScoreStats, *, fpir: ArrayLike = 0.01) -> BreakEven:
    """The μ3 at which FNIR gains nothing in the Gaussian model, which μ3* approximates.

    Returns:
        That μ3, or NaN and the reason why there is none.
    """
    return _break_evens(stats, "fnir", _values.rates(fpir, "fpir"))


def tar_break_even(stats: ScoreStats, *, far: ArrayLike = 1e-3) -> BreakEven:
    """The μ3 at which TAR gains nothing in the Gaussian model, which μ3** approximates.

    Returns:
        That μ3, or NaN and the reason why there is none.
    """
    return _break_evens(stats, "tar", _values.rates(far, "far"))
