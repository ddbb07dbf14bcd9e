"""Fitting a profile's parts to scores in standard units."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from localscore._types import Floats, Ints
from localscore.theory._normal import both_above, density
from localscore.theory._profile.shapes import Bands, Group, Quantiles
from localscore.theory._values import Value

FEWEST_PROBES = 8
_FEWEST_IN_BAND = 4
_DECIMALS = 3


@dataclass(frozen=True)
class Focus:
    """Where a group's distribution decides the rates, and so where its knots go.

    Attributes:
        low: The lowest inner knot, as a normal score, if the probes reach that far.
        high: The highest.
        knots: How many inner knots there are at most.
        tail: The share of top scores in which clustering is measured; negative for the lowest.
    """

    low: float
    high: float
    knots: int
    tail: float


NON_MATED = Focus(0.0, 5.0, 8, 0.05)
CORRECT = Focus(-2.6, 1.4, 8, -0.2)
WRONG = Focus(-1.0, 5.0, 6, 0.2)
COARSE = Focus(-2.2, 1.4, 5, -0.2)


def _rounded(values: Value) -> tuple[float, ...]:
    return tuple(round(float(value), _DECIMALS) + 0.0 for value in values)


def _inner_knots(probes: int, focus: Focus) -> Floats:
    """Evenly spaced normal scores, as many as leave a few probes in every band."""
    reach = -ndtri(_FEWEST_IN_BAND / probes)
    for count in range(focus.knots, 1, -1):
        knots = np.linspace(max(focus.low, -reach), min(focus.high, reach), count)
        if np.diff(ndtr(knots)).min() * probes >= _FEWEST_IN_BAND:
            return np.round(knots, 2)
    return np.zeros(1)


def _outer_knot(z: float, score: float, beyond: Floats, probes: int) -> tuple[float, float]:
    """Where the line that has the mean of the scores ``beyond`` a knot meets the sample's end."""
    mean_z = density(z) / ndtr(-z)
    slope = max(float(beyond.mean()) - score, 0) / (mean_z - z)
    end = max(-ndtri(0.5 / probes), mean_z)
    return end, score + slope * (end - z)


def _banded(ordered: Floats, probes: int, focus: Focus) -> tuple[Quantiles, Ints]:
    """The quantiles of sorted scores, and the positions at which their bands meet."""
    z = _inner_knots(probes, focus)
    cuts = np.rint(ndtr(z) * len(ordered)).astype(np.int64)
    scores = (ordered[cuts - 1] + ordered[cuts]) / 2
    low_z, low = _outer_knot(-z[0], -scores[0], -ordered[: cuts[0]], probes)
    high_z, high = _outer_knot(z[-1], scores[-1], ordered[cuts[-1] :], probes)
    return Quantiles(_rounded([-low_z, *z, high_z]), _rounded([-low, *scores, high])), cuts


def fit_quantiles(scores: Floats) -> Quantiles | None:
    """The distribution of one standard score per probe, or None from too few to share."""
    return (
        _banded(np.sort(scores), len(scores), COARSE)[0] if len(scores) >= FEWEST_PROBES else None
    )


def fit_upper_tail(scores: Floats, counts: Ints, total: int) -> Quantiles:
    """The distribution of ``total`` standard scores, of which only the highest are given.

    Args:
        scores: The highest scores, in any order.
        counts: How many times each occurs.
        total: The number of scores, given or not.
    """
    order = np.argsort(-scores)
    above = np.cumsum(counts[order])
    if above[-1:].sum() < FEWEST_PROBES:
        return Quantiles((0.0, 1.0), (0.0, 1.0))
    ends = -ndtri(np.array([min(above[-1], 0.7 * total), _FEWEST_IN_BAND / 2]) / total)
    z = np.round(np.linspace(ends[0], min(ends[1], 6.0), 12), 2)
    values = np.interp(ndtr(-z) * total, above - counts[order] / 2, scores[order])
    if z[0] > 0.5:  # Below the given tail, take the median to be the mean.
        z, values = np.r_[0, z], np.r_[min(0, values[0]), values]
    return Quantiles(_rounded(z), _rounded(values))


def _line_and_scatter(x: Floats, y: Floats) -> tuple[float, float, float, float]:
    across, mean = x - x.mean(), float(y.mean())
    slope = float(across @ y / (across @ across + 1e-6 * len(x)))
    rest = y - mean - slope * across
    squares = rest * rest
    spread = float(np.sqrt(squares.mean()))
    return mean, slope, spread, float(squares @ rest) / len(x) / max(spread**3, 1e-18)


def _clustering(in_tail: Ints, cluster_sizes: Ints) -> float:
    """The correlation at which two normals share a tail as often as one subject's probes do."""
    pairs = cluster_sizes @ (cluster_sizes - 1)
    if pairs == 0:
        return 0.0
    correlations = np.linspace(0, 0.99, 100)
    rate = np.clip(in_tail @ (cluster_sizes - 1) / pairs, 1e-6, 1 - 1e-6)
    expected = both_above(rate, correlations)
    return float(np.interp(in_tail @ (in_tail - 1) / pairs, expected, correlations))


def fit_group(
    top: Floats, remainders: dict[int, Floats], clusters: Ints, probes: int, focus: Focus
) -> Group | None:
    """The joint distribution of top and k-NN scores, or None from too few probes to share.

    Args:
        top: (searches,) standard top scores. A probe comes once for each split that it is in.
        remainders: For each k, the (searches,) remainders of the k-NN scores.
        clusters: (searches,) small integers, equal for one subject's probes in one split.
        probes: The number of different probes.
        focus: Where to put the knots.
    """
    if probes < FEWEST_PROBES:
        return None
    order = np.argsort(top)
    quantiles, cuts = _banded(top[order], probes, focus)
    bands = np.split(order, cuts)
    knn = {}
    for k, remainder in remainders.items():
        fits = np.array([_line_and_scatter(top[band], remainder[band]) for band in bands])
        knn[k] = Bands(*map(_rounded, fits.T))
    sizes = np.bincount(clusters)
    extreme = (order[::-1] if focus.tail > 0 else order)[: int(abs(focus.tail) * len(top)) + 1]
    clustering = _clustering(np.bincount(clusters[extreme], minlength=len(sizes)), sizes)
    per_subject, clustering = _rounded([sizes @ sizes / sizes.sum(), clustering])
    return Group(probes, per_subject, clustering, quantiles, knn)
