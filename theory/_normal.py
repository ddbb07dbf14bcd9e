"""Normal-distribution helpers that the models share."""

import numpy as np
from scipy.special import betainccinv, ndtr, ndtri, owens_t, roots_hermitenorm

from localscore.metrics.thresholds import allowed_false_accepts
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


def both_above(rate: Value, rho: Value) -> Value:
    """The chance that two normals with correlation ``rho`` both fall in their top ``rate``."""
    return both_below(ndtri(rate), ndtri(rate), rho)


def threshold_rates(target: float, negatives: float, nodes: int = 7) -> tuple[Value, Value]:
    """Quadrature nodes and weights for the true false rate at a threshold set on a sample.

    The threshold is the (r+1)-th largest of n negatives, with r = floor(target · n), so the share
    of the population above it follows Beta(r + 1, n − r).
    """
    r = allowed_false_accepts(target, negatives)
    z, weights = roots_hermitenorm(nodes)
    return betainccinv(r + 1, negatives - r, ndtr(z)), weights / weights.sum()
