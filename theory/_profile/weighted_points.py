"""Profiles unfolded into weighted points, on which any rate is a sum."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaincinv, log_ndtr, ndtr

from localscore._types import Floats, Ints
from localscore.theory._normal import density
from localscore.theory._profile.shapes import TREND_KNOTS, Bands, Group, Quantiles, Units
from localscore.theory._values import Value

# A Fibonacci lattice over two normal scores: one for the top score, one for the k-NN score's noise.
_POINTS, _STRIDE = 10946, 6765
_Z = np.linspace(-5.0, 7.0, _POINTS)
_NOISE = 8 * ((np.arange(_POINTS) * _STRIDE % _POINTS + 0.5) / _POINTS) - 4
_WEIGHT = density(_Z) * density(_NOISE) / (density(_Z) @ density(_NOISE))
_LOG_BELOW = log_ndtr(_Z)
_NOISE_GRID = np.linspace(-4, 4, 33)


class Survival:
    """The weight above any score, and its inverse."""

    def __init__(self, scores: Floats, weight: Floats) -> None:
        order = np.argsort(-scores)
        self._negated = -scores[order]
        self._above = np.cumsum(weight[order]) - weight[order] / 2

    def above(self, score: Value) -> Value:
        """The weight of the points above ``score``."""
        return np.interp(-score, self._negated, self._above)

    def threshold(self, weight: Value) -> Value:
        """The score with ``weight`` above it."""
        return -np.interp(weight, self._above, self._negated)


@dataclass(frozen=True)
class Cloud:
    """Weighted points, each with a subject score and the k-NN score that LocalScore adds."""

    plain: Floats
    knn: Floats
    weight: Floats

    def __add__(self, other: "Cloud") -> "Cloud":
        return Cloud(
            np.r_[self.plain, other.plain],
            np.r_[self.knn, other.knn],
            np.r_[self.weight, other.weight],
        )

    def __mul__(self, factor: Value) -> "Cloud":
        return replace(self, weight=self.weight * factor)

    @property
    def boosted(self) -> Floats:
        """The scores after Alg. 1. A negative k-NN score counts as 0."""
        return self.plain + np.maximum(self.knn, 0)

    def unboosted(self) -> "Cloud":
        """The same points, left alone by LocalScore."""
        return replace(self, knn=np.zeros_like(self.knn))

    def at(self, shares: Floats) -> Ints:
        """The points that have these ``shares`` of the weight before them."""
        before = np.cumsum(self.weight)
        points: Ints = np.searchsorted(before, shares * before[-1])
        return points

    @functools.cached_property
    def survivals(self) -> tuple[Survival, Survival]:
        """The distributions of the plain and of the boosted scores."""
        return Survival(self.plain, self.weight), Survival(self.boosted, self.weight)


def _skewed(noise: Floats, skew: float) -> Floats:
    """Normal ``noise`` as a gamma variable of mean 0, variance 1 and this skew (Pearson III)."""
    if abs(skew) < 0.01:
        return noise
    shape = 4 / skew**2
    quantiles = gammaincinv(shape, ndtr(np.sign(skew) * _NOISE_GRID))
    skewed: Floats = np.interp(noise, _NOISE_GRID, (quantiles - shape) * skew / 2)
    return skewed


def _remainders(top: Quantiles, bands: Bands, standard: Floats) -> Floats:
    """The k-NN remainder at each lattice point. Past the highest knot it follows the last bands."""
    inside = np.clip(standard, top.score[0], top.score[-1])
    edges = [0, *np.searchsorted(_Z, top.z[1:-1]), _POINTS]
    remainders, centres = np.zeros(_POINTS), np.zeros(len(bands.mean))
    for band, rows in enumerate(map(slice, edges, edges[1:])):
        centres[band] = inside[rows] @ _WEIGHT[rows] / max(_WEIGHT[rows].sum(), 1e-300)
        line = bands.mean[band] + bands.slope[band] * (inside[rows] - centres[band])
        remainders[rows] = line + bands.spread[band] * _skewed(_NOISE[rows], bands.skew[band])
    across = centres[-TREND_KNOTS:] - centres[-TREND_KNOTS:].mean()
    trend = across @ bands.mean[-TREND_KNOTS:] / (across @ across + 1e-6)
    remainders += trend * np.maximum(standard - inside, 0)
    return remainders


def group_cloud(group: Group, k: int, units: Units) -> Cloud:
    """A group's top scores in rising order, of total weight 1."""
    standard = group.top.at(_Z)
    knn = units.knn(standard, _remainders(group.top, group.knn[k], standard))
    return Cloud(units.score(standard), knn, _WEIGHT)


def assumed_cloud(curve: Callable[[Floats], Floats], units: Units, offset: float) -> Cloud:
    """Scores with this normal Q-Q ``curve``, and a normal remainder whose mean is ``offset``."""
    standard = curve(_Z)
    return Cloud(units.score(standard), units.knn(standard, _NOISE + offset), _WEIGHT)


def score_cloud(curve: Callable[[Floats], Floats], mean: float, spread: float) -> Cloud:
    """Scores with this normal Q-Q ``curve`` that are never on top, of total weight 1."""
    z = _Z[::8]
    return Cloud(mean + spread * curve(z), np.zeros_like(z), density(z) / density(z).sum())


def best_of(cloud: Cloud, growth: float) -> Cloud:
    """A ``group_cloud`` of top impostors, in ``growth`` times the gallery: F becomes F^growth."""
    factor = np.exp((growth - 1) * (_LOG_BELOW - _LOG_BELOW[-1]))
    return replace(cloud, weight=cloud.weight * factor / (factor @ cloud.weight))
