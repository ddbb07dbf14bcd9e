"""Nearest-sample scores in few dimensions, where most of the gallery need not be looked at."""

import numpy as np

from localscore._types import Floats
from localscore.scoring import arithmetic


class LowDimensionalSearch:
    """Euclidean k-nearest neighbours among float64 ``points`` of shape (n, dimensions)."""

    def __init__(self, points: Floats) -> None:
        from scipy.spatial import KDTree

        self._tree = KDTree(points)

    def nearest(self, probes: Floats, k: int) -> Floats:
        """(probes, k) similarities 1/(1+d), highest first."""
        scores = np.asarray(self._tree.query(probes, k)[0]).reshape(len(probes), k)
        arithmetic.finish(scores, 1, False)
        return scores
