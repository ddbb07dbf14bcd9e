"""Reading a curve of gains: its best point, and where it breaks even."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from localscore._types import Floats
from localscore.sim.record import interval


def best_of(gains: Floats) -> tuple[int, int, int]:
    """The position of the highest mean of (trials, places) gains, and of the ends of its rivals.

    A rival's paired difference from the best has an interval that holds 0.
    """
    best = int(gains.mean(axis=0).argmax())
    rivals = np.flatnonzero(~(interval(gains[:, [best]] - gains)[1] > 0))
    return best, int(rivals[0]), int(rivals[-1])


def break_evens(places: Floats, gains: Floats) -> Iterator[tuple[float, float, float, bool]]:
    """Each place where the gain changes sign, with its interval and whether the gain rises there.

    Only a change from a clear gain to a clear loss counts, or the reverse. The mean and the ends of
    its interval are joined by straight lines.
    """
    mean, low, high = interval(gains)
    for first, last in pairwise(np.flatnonzero((low > 0) | (high < 0))):
        if (mean[first] > 0) != (mean[last] > 0):
            part = slice(first, last + 1)
            middle, *ends = (_zeros(places[part], line[part]) for line in (mean, low, high))
            edges = np.concatenate(ends)
            yield float(np.median(middle)), edges.min(), edges.max(), bool(mean[last] > 0)


def _zeros(x: Floats, y: Floats) -> Floats:
    at = np.flatnonzero(np.diff(np.sign(y)))
    zeros: Floats = x[at] + np.diff(x)[at] * y[at] / (y[at] - y[at + 1])
    return zeros
