"""Theorem 1 of the LocalScore paper, in closed form. Everything broadcasts over arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from localscore.theory import _values
from localscore.theory._values import Value
from localscore.theory.stats import ScoreStats

_ALPHA = np.pi / 8


class Sides(NamedTuple):
    """The two sides of Eq. 7 or 8. The theorem says that LocalScore helps if ``lhs < rhs``."""

    lhs: Value
    rhs: Value

    @property
    def gap(self) -> Value:
        """``rhs - lhs``, the horizontal axis of Figs. 4, 5b and 9b."""
        return self.rhs - self.lhs

    @property
    def gain(self) -> Value:
        """The gain that the theorem's proof implies, Φ(rhs) − Φ(lhs)."""
        return ndtr(self.rhs) - ndtr(self.lhs)


def _gumbel_quantile(fpir: Value) -> Value:
    return -np.log(-np.log1p(-_values.rates(fpir, "fpir")))


def _order_quantile(stats: ScoreStats, far: Value) -> Value:
    """Eq. 16's normal quantile, written from the upper tail so that tiny rates keep precision."""
    total = stats.impostor_scores
    allowed = np.minimum(_values.rates(far, "far") * total, total - 1)
    return -ndtri((allowed + 1 - _ALPHA) / (total - 2 * _ALPHA + 1))


def _sides(stats: ScoreStats, quantile: Value) -> Sides:
    boosted = stats.mu2 + stats.mu4 + quantile * np.hypot(stats.sigma2, stats.sigma4)
    lhs = (boosted - stats.mu1 - stats.mu3) / np.hypot(stats.sigma1, stats.sigma3)
    rhs = (stats.mu2 + quantile * stats.sigma2 - stats.mu1) / stats.sigma1
    return Sides(lhs, rhs + np.zeros_like(lhs))


def _balance(stats: ScoreStats, sides: Sides) -> Value:
    return stats.mu3 - sides.gap * np.hypot(stats.sigma1, stats.sigma3)


def open_set_sides(stats: ScoreStats, *, fpir: ArrayLike = 0.01) -> Sides:
    """Both sides of Eq. 7, with δ = −ln(−ln(1 − fpir)).

    Args:
        stats: The eight moments. The theorem uses no correlation.
        fpir: The target rate r1/N2, or an array of them.

    Returns:
        ``lhs`` and ``rhs``, in the shape that the statistics and the rate broadcast to.

    Examples:
        >>> from localscore.sim import ScoreMatrices
        >>> print(f"{open_set_sides(ScoreMatrices().stats).gap:.2f}")
        0.24
    """
    return _sides(stats, _gumbel_quantile(fpir))


def verification_sides(stats: ScoreStats, *, far: ArrayLike = 1e-3) -> Sides:
    """Both sides of Eq. 8, with r2 = far · N3 and α = π/8.

    Args:
        stats: The eight moments and the counts that give N3.
        far: The target rate r2/N3, or an array of them.

    Returns:
        ``lhs`` and ``rhs``, in the shape that the statistics and the rate broadcast to.
    """
    return _sides(stats, _order_quantile(stats, far))


def mu3_star(stats: ScoreStats, *, fpir: ArrayLike = 0.01) -> Value:
    """μ3*, at which the sides of Eq. 7 are equal.

    Returns:
        The μ3 above which the theorem expects a lower FNIR: a number, or an array if any input is.
    """
    return _balance(stats, open_set_sides(stats, fpir=fpir))


def mu3_double_star(stats: ScoreStats, *, far: ArrayLike = 1e-3) -> Value:
    """μ3**, at which the sides of Eq. 8 are equal.

    Returns:
        The μ3 above which the theorem expects a higher TAR: a number, or an array if any input is.
    """
    return _balance(stats, verification_sides(stats, far=far))
