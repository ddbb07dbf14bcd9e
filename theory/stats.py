"""The score statistics that Theorem 1 and the predictor start from."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from localscore import _checks
from localscore._types import FilePath
from localscore.theory import _storage, _values
from localscore.theory._profile.shapes import KnnMoments, Profile, Units
from localscore.theory._values import Value

_REQUIRED = {
    "mu1": _values.mean, "sigma1": _values.spread, "mu2": _values.mean, "sigma2": _values.spread,
    "mu3": _values.mean, "sigma3": _values.spread, "mu4": _values.mean, "sigma4": _values.spread,
    "mated": _values.size, "non_mated": _values.size, "subjects": _values.size,
}  # fmt: skip
_OPTIONAL = {
    "rho_mated": _values.correlation, "rho_non_mated": _values.correlation,
    "mu_top": _values.mean, "sigma_top": _values.spread, "rank1": _values.share,
}  # fmt: skip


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
        mu_top: Mean of the non-mated probes' top scores, or None if unknown.
        sigma_top: Their standard deviation, or None if unknown.
        rank1: The share of mated probes whose mate is on top, or None if unknown.
        k: The k of the k-NN scores, or None if unknown.
        profile: The shapes of the distributions, which ``localscore.measure`` fills in.

    Examples:
        >>> stats = ScoreStats(
        ...     mu1=0.6, sigma1=0.1, mu2=0.2, sigma2=0.1, mu3=0.6, sigma3=0.1, mu4=0.4,
        ...     sigma4=0.1, mated=20, non_mated=10, subjects=5,
        ... )
        >>> stats.impostor_scores
        130.0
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
    mu_top: Value = None
    sigma_top: Value = None
    rank1: Value = None
    k: int | None = None
    profile: Profile | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        known = {
            name: check for name, check in _OPTIONAL.items() if getattr(self, name) is not None
        }
        _values.settle(self, **_REQUIRED, **known)
        shapes = {name: np.shape(value) for name, value in self.numbers().items() if np.ndim(value)}
        try:
            np.broadcast_shapes(*shapes.values())
        except ValueError:
            raise ValueError(f"the shapes of these statistics do not broadcast: {shapes}") from None
        if ("mu_top" in known) != ("sigma_top" in known):
            raise ValueError("give both mu_top and sigma_top, or neither")
        if self.k is not None or self.profile:
            _values.settle(self, k=_checks.count)
        if self.profile and self.k:
            self.profile.require(self.k)
            if missing := [name for name in _OPTIONAL if name not in known]:
                raise ValueError(f"statistics with a profile also need {', '.join(missing)}")

    @property
    def impostor_scores(self) -> Value:
        """N3, the number of probe-subject scores other than the mates'."""
        return self.mated * (self.subjects - 1.0) + self.non_mated * self.subjects

    @property
    def measured_k(self) -> list[int]:
        """The values of k that ``for_k`` accepts, in order."""
        others = self.profile.other_k if self.profile else {}
        return sorted({self.k, *others}) if self.k else []

    def numbers(self) -> dict[str, Value]:
        """The moments, counts and other known numbers by name, without k and the profile."""
        values = {name: getattr(self, name) for name in _REQUIRED | _OPTIONAL}
        return {name: value for name, value in values.items() if value is not None}

    def for_k(self, k: int) -> "ScoreStats":
        """The same statistics at another of the values of k that were measured.

        Returns:
            Statistics that lead with ``k``, and keep the others in their profile.
        """
        if _checks.count(k, "k") == self.k:
            return self
        if not (self.profile and self.k and k in self.profile.other_k):
            have = _checks.listing(self.measured_k, 10) or "unknown"
            raise ValueError(f"these statistics are for k = {have}; measure again with k = {k}")
        own = KnnMoments(**{f.name: getattr(self, f.name) for f in dataclasses.fields(KnnMoments)})
        others = self.profile.other_k | {self.k: own}
        moments = dataclasses.asdict(others.pop(k))
        profile = dataclasses.replace(self.profile, other_k=others)
        return dataclasses.replace(self, k=k, profile=profile, **moments)

    def genuine_units(self) -> Units:
        """The moments of a genuine score and its probe's k-NN score."""
        return Units(self.mu1, self.sigma1, self.mu3, self.sigma3, self.rho_mated)

    def top_impostor_units(self) -> Units:
        """The moments of a non-mated probe's top score and its k-NN score."""
        return Units(self.mu_top, self.sigma_top, self.mu4, self.sigma4, self.rho_non_mated)

    def to_dict(self) -> dict[str, Any]:
        """What ``save`` writes, as plain values."""
        return _storage.encode(self)

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Write a small JSON file with no per-probe data. ``force`` replaces another kind."""
        _storage.write(self.to_dict(), path, force)

    @classmethod
    def load(cls, path: FilePath) -> "ScoreStats":
        """Read a file from ``save``, or a JSON object of the fields written by hand.

        Returns:
            The statistics, with their profile if the file has one.
        """
        return _storage.read(cls, path)
