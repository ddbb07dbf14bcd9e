"""The sigmoid calibration for encoders whose similarities crowd near 1, as body encoders' do."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from localscore import _checks
from localscore._types import Floats

_MOST_SAMPLES = 200_000


@dataclass(frozen=True)
class Calibration:
    """Platt scaling f(s) = 1 / (1 + exp(−(slope · s + intercept))). Call it on similarities."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, ccs: ArrayLike, nnccs: ArrayLike) -> "Calibration":
        """Fit with CCS as the positives and NNCCS as the negatives.

        Platt's smoothed targets, (n + 1) / (n + 2) and 1 / (n + 2), keep the slope finite when
        the two do not overlap. Past 200,000 of each, evenly spaced ranks stand in for the rest.
        """
        from sklearn.linear_model import LogisticRegression

        positives, negatives = _ranked(ccs, "ccs"), _ranked(nnccs, "nnccs")
        if positives.mean() <= negatives.mean():
            raise ValueError(
                "cannot calibrate: CCS is no higher than NNCCS on average, so the embeddings do "
                "not tell these identities apart; check the labels"
            )
        scores = np.concatenate([positives, negatives])
        sizes = len(positives), len(negatives)
        targets = np.repeat([(sizes[0] + 1) / (sizes[0] + 2), 1 / (sizes[1] + 2)], sizes)
        centre, spread = scores.mean(), scores.std()
        # A soft target t is a positive of weight t plus a negative of weight 1 − t.
        model = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10).fit(
            np.tile((scores - centre) / spread, 2)[:, None],
            np.repeat([1, 0], len(scores)),
            sample_weight=np.concatenate([targets, 1 - targets]),
        )
        slope = float(model.coef_[0, 0] / spread)
        return cls(slope, float(model.intercept_[0] - slope * centre))

    def __call__(self, similarities: ArrayLike) -> Floats:
        """f of each similarity, between 0 and 1."""
        return np.asarray(expit(self.slope * np.asarray(similarities, float) + self.intercept))


def _ranked(values: ArrayLike, name: str) -> Floats:
    found = _checks.finite(_checks.floats(values, name).ravel(), name).astype(np.float64)
    if not len(found):
        raise ValueError(f"{name} is empty")
    step = -(-len(found) // _MOST_SAMPLES)
    return np.sort(found)[step // 2 :: step]
