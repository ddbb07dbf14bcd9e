"""From score statistics to a prediction, by the best model that the statistics allow."""

from dataclasses import replace

import numpy as np

from localscore import _checks
from localscore.theory import moments, theorem
from localscore.theory._profile.model import RESOLVED, ProfileModel
from localscore.theory._profile.shapes import Profile
from localscore.theory.prediction import Gains, Prediction, Theorem1
from localscore.theory.stats import ScoreStats

_LOWEST_RATE = 1e-8
_LARGEST_GROWTH = 1e6
_AS_GOOD = 0.0025
_FEW_PROBES = 30
_SETTLING = ("rho_mated", "rho_non_mated", "mu_top", "sigma_top")


def predict(
    stats: ScoreStats,
    *,
    fpir: float = 0.01,
    far: float = 1e-3,
    k: int | None = None,
    subjects: float | None = None,
) -> Prediction:
    """Predict rank-1 FNIR and TAR, with and without LocalScore, from score statistics alone.

    With statistics from ``localscore.measure``, the values predict ``evaluate``'s figures, and each
    95% interval is for a test on other subjects of the same population, in a gallery of up to
    twice the size. With moments only, the Gaussian model gives a range instead.

    Args:
        stats: The statistics, with no arrays among them.
        fpir: The target FPIR. It may be lower than the statistics' probes could resolve.
        far: The target FAR, likewise.
        k: Which of ``stats.measured_k`` to lead with. All of them are compared.
        subjects: A larger number of enrolled subjects to plan for. By default it is as measured:
            an average split's for FNIR, and the whole gallery's for TAR.
    """
    fpir, far = check_targets(fpir, far, subjects)
    _check_statistics(stats, subjects)
    stats = stats if k is None else stats.for_k(k)
    enrolled = subjects or stats.subjects
    by_k: dict[int, Gains] = {}
    by_correlation: dict[float, Gains] = {}
    if stats.profile and stats.k:
        by_k = {k: _profile_gains(stats.for_k(k), fpir, far, subjects) for k in stats.measured_k}
        model, gains = "profile", by_k[stats.k]
    else:
        gains, by_correlation = moments.gaussian_gains(stats, fpir, far, enrolled)
        model = "moments" if by_correlation else "gaussian"
    return Prediction(
        fnir_gain=gains.fnir,
        tar_gain=gains.tar,
        fpir=fpir,
        far=far,
        k=stats.k,
        subjects=enrolled,
        model=model,
        theorem=_theorem(replace(stats, subjects=enrolled), fpir, far),
        by_k=by_k,
        by_correlation=by_correlation,
        recommended_k=_recommended(by_k),
        missing=tuple(name for name in _SETTLING if getattr(stats, name) is None),
        notes=_profile_notes(stats, stats.profile, fpir, far, subjects)
        if stats.profile
        else _moment_notes(stats),
    )


def check_targets(fpir: float, far: float, subjects: float | None) -> tuple[float, float]:
    """The two rates, once they and the planned gallery size are known to be usable."""
    for name, rate in {"fpir": fpir, "far": far}.items():
        if not _LOWEST_RATE <= _checks.rate(rate, name) <= 0.5:
            raise ValueError(f"{name} must be from {_LOWEST_RATE:g} to 0.5 to predict, not {rate}")
    if subjects is not None and not 2 <= _checks.number(subjects, "subjects") <= 1e12:
        raise ValueError(f"subjects must be from 2 to 1e12, not {subjects}")
    return _checks.rate(fpir, "fpir"), _checks.rate(far, "far")


def _check_statistics(stats: ScoreStats, subjects: float | None) -> None:
    if not isinstance(stats, ScoreStats):
        raise ValueError(
            "stats must be a ScoreStats, from localscore.measure or ScoreStats.load, "
            f"not {type(stats).__name__}"
        )
    if arrays := [name for name, value in stats.numbers().items() if np.ndim(value)]:
        raise ValueError(
            f"predict takes one set of statistics, but {_checks.listing(arrays)} holds an array; "
            "exact_fnir and exact_tar broadcast"
        )
    if stats.profile:
        wanted, measured = subjects or stats.subjects, stats.profile.subjects
        if not np.floor(measured) <= wanted <= _LARGEST_GROWTH * measured:
            raise ValueError(
                f"subjects is {wanted:,.0f}, but these statistics extrapolate only from "
                f"{measured:,.0f} up to a million times that; measure a gallery nearer that size"
            )


def _profile_gains(stats: ScoreStats, fpir: float, far: float, subjects: float | None) -> Gains:
    model = ProfileModel(stats)
    return Gains(model.fnir_gain(fpir, subjects), model.tar_gain(far, subjects))


def _theorem(stats: ScoreStats, fpir: float, far: float) -> Theorem1:
    return Theorem1(
        theorem.Sides(*map(float, theorem.open_set_sides(stats, fpir=fpir))),
        theorem.Sides(*map(float, theorem.verification_sides(stats, far=far))),
        stats.mu3,
        float(theorem.mu3_star(stats, fpir=fpir)),
        float(theorem.mu3_double_star(stats, far=far)),
    )


def _recommended(by_k: dict[int, Gains]) -> int | None:
    best = max((gains.fnir.value for gains in by_k.values()), default=0)
    return min(
        (k for k, gains in by_k.items() if gains.fnir.value >= best - _AS_GOOD), default=None
    )


def _moment_notes(stats: ScoreStats) -> tuple[str, ...]:
    notes = ["Real tails are seldom Gaussian, so this is a first guess."]
    if min(stats.mated, stats.non_mated) < _FEW_PROBES:
        notes.append(
            f"It rests on only {stats.mated:,.0f} mated and {stats.non_mated:,.0f} non-mated "
            "probes; measure more subjects."
        )
    return tuple(notes)


def _profile_notes(
    stats: ScoreStats, profile: Profile, fpir: float, far: float, subjects: float | None
) -> tuple[str, ...]:
    whole, notes = profile.whole, []
    if subjects is None and whole.subjects != profile.subjects:
        notes.append(f"TAR is for the whole gallery of {whole.subjects:,.0f}.")
    if subjects not in (None, whole.subjects) or stats.subjects != profile.subjects:
        notes.append(f"Extrapolated from a gallery of {whole.subjects:,.0f} subjects.")
    for name, rate, negatives in [
        ("FPIR", fpir, stats.non_mated),
        ("FAR", far, whole.impostor_scores()),
    ]:
        if rate * negatives < RESOLVED:
            notes.append(
                f"The {name} is extrapolated past what {negatives:,.0f} negatives resolve."
            )
        elif rate * negatives < 1 and subjects is None:
            notes.append(
                f"{negatives:,.0f} negatives barely resolve the {name}: as in evaluate, the "
                "threshold is the largest of them."
            )
    return tuple(notes)
