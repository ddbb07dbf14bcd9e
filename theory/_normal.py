"""Normal-distribution helpers that the models share."""

import numpy as np
from scipy.special import betainccinv, ndtr, owens_t

from localscore.theory._values import Value

_TINY = 1e-12


def density(z: Value) -> Value:
    """The standard normal density."""
    return np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)


def residual(rho: Value) -> Value:
    """The spread that a correlation leaves unexplained, kept above 0."""
    return np.sqrt(np.maximum(1 - rho * rho, _TINY))


def both_below(h: Value, k: Value, rho: Value) -> Value:
    """P(X < h, Y < k) for standard normals with correlation ``rho``, by Owen's T function."""
    h, k = (np.where(abs(x) < _TINY, _TINY, x) for x in (h, k))
    rest = residual(rho)
    wedges = owens_t(h, (k / h - rho) / rest) + owens_t(k, (h / k - rho) / rest)
    return np.maximum((ndtr(h) + ndtr(k)) / 2 - wedges - (h * k < 0) / 2, 0)


def threshold_rates(target: float, negatives: float, nodes: int = 7) -> tuple[Value, Value]:
    """Quadrature nodes and weights for the true false rate at a threshold set on a sample.

    The threshold is the (r+1)-th largest of n negatives, with r = floor(target · n), so the share
    of the population above it follows Beta(r + 1, n − r).
    """
    allowed = np.floor(target * negatives * (1 + _TINY))
    z, weights = np.polynomial.hermite_e.hermegauss(nodes)
    return betainccinv(allowed + 1, negatives - allowed, ndtr(z)), weights / weights.sum()
