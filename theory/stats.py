"""The score statistics that Theorem 1 and the predictor start from."""

from dataclasses import dataclass

import numpy as np

from localscore.theory import _values
from localscore.theory._values import Value

MEANS = ("mu1", "mu2", "mu3", "mu4")
SPREADS = ("sigma1", "sigma2", "sigma3", "sigma4")
COUNTS = ("mated", "non_mated", "subjects")
CORRELATIONS = ("rho_mated", "rho_non_mated")


@dataclass(frozen=True, kw_only=True)
class ScoreStats:
    """The moments and counts of Sec. 3.4. Means may come in any order.

    Every number may be an array, and the arrays broadcast. Vary one with
    ``dataclasses.replace(stats, mu3=np.linspace(0.4, 0.8))``.

    Attributes:
        mu1: Mean of the genuine subject scores.
        sigma1: Their standard deviation.
        mu2: Mean of the impostor subject scores.
        sigma2: Their standard deviation.
        mu3: Mean of the mated probes' k-NN scores.
        sigma3: Their standard deviation.
        mu4: Mean of the non-mated probes' k-NN scores.
        sigma4: Their standard deviation.
        mated: Number of mated probes, N1.
        non_mated: Number of non-mated probes, N2.
        subjects: Number of gallery subjects, M.
        rho_mated: Pearson correlation of a mated probe's genuine score with its k-NN score,
            or None if unknown.
        rho_non_mated: Pearson correlation of a non-mated probe's top score with its k-NN score,
            or None if unknown.
    """

    mu1: Value
    sigma1: Value
    mu2: Value
    sigma2: Value
    mu3: Value
    sigma3: Value
    mu4: Value
    sigma4: Value
    mated: Value
    non_mated: Value
    subjects: Value
    rho_mated: Value = None
    rho_non_mated: Value = None

    def __post_init__(self) -> None:
        clean = {name: _values.checked(getattr(self, name), name, "a number") for name in MEANS}
        clean |= {name: _values.spread(getattr(self, name), name) for name in SPREADS}
        clean |= {name: _values.size(getattr(self, name), name) for name in COUNTS}
        for name in CORRELATIONS:
            if getattr(self, name) is not None:
                clean[name] = _values.correlation(getattr(self, name), name)
        shapes = {name: np.shape(value) for name, value in clean.items() if np.ndim(value)}
        try:
            np.broadcast_shapes(*shapes.values())
        except ValueError:
            raise ValueError(f"the shapes of these statistics do not broadcast: {shapes}") from None
        for name, value in clean.items():
            object.__setattr__(self, name, value)

    @property
    def impostor_scores(self) -> Value:
        """N3, the number of probe-subject scores other than the mates'."""
        return self.mated * (self.subjects - 1.0) + self.non_mated * self.subjects

    def numbers(self) -> dict[str, Value]:
        """The moments, the counts and any known correlations, by name."""
        moments = [name for pair in zip(MEANS, SPREADS, strict=True) for name in pair]
        values = {name: getattr(self, name) for name in (*moments, *COUNTS, *CORRELATIONS)}
        return {name: value for name, value in values.items() if value is not None}
