"""From score statistics to a prediction, by the best model that the statistics allow."""

from dataclasses import replace

import numpy as np

from localscore import _checks
from localscore._display.verdicts import CANT_TELL, HELPS
from localscore.theory import theorem
from localscore.theory._profile.model import RESOLVED, ProfileModel
from localscore.theory._profile.rivals import ANY_RANK
from localscore.theory._profile.shapes import Profile
from localscore.theory.anchored import PLAUSIBLE_CORRELATIONS, anchored_fnir, anchored_tar
from localscore.theory.gain import Gain
from localscore.theory.prediction import Gains, Prediction, Theorem1
from localscore.theory.stats import ScoreStats

_ROUNDING = 0.02  # A paper's rank-1 may be of the whole gallery, and its FNIR of smaller splits.
_LOWEST_RATE = 1e-8
_LARGEST_GROWTH = 1e6
_AS_GOOD = 0.0025
_FEW_PROBES = 30
_NARROWING = ("rho_mated", "rho_non_mated", "mu_top", "sigma_top")


def predict(
    stats: ScoreStats,
    *,
    fpir: float = 0.01,
    far: float = 1e-3,
    k: int | None = None,
    rank: int = 1,
    subjects: float | None = None,
    baseline_fnir: float | None = None,
    baseline_tar: float | None = None,
    baseline_rank1: float | None = None,
) -> Prediction:
    """Predict FNIR and TAR, with and without LocalScore, from score statistics alone.

    With statistics from ``localscore.measure``, the values predict ``evaluate``'s figures, and each
    95% interval is for the pilot's population at the stated gallery size. Typed moments give a
    range for each metric whose baseline is known, and otherwise only Theorem 1's answer.

    Args:
        stats: The statistics, with no arrays among them.
        fpir: The target FPIR. It may be lower than the statistics' probes could resolve.
        far: The target FAR, likewise.
        k: Which of ``stats.measured_k`` to lead with. All of them are compared.
        rank: The worst rank at which a mate counts as found, for FNIR.
        subjects: A larger number of enrolled subjects to plan for. By default it is as measured:
            an average split's for FNIR, and the whole gallery's for TAR.
        baseline_fnir: For typed moments, the system's FNIR without LocalScore at this ``fpir`` and
            ``rank``, as a fraction.
        baseline_tar: Likewise, its TAR at ``far``.
        baseline_rank1: Likewise, its rank-1 rate, in place of ``stats.rank1``. It narrows TAR's
            range most.

    Returns:
        The gains with their intervals and verdicts, and Theorem 1 on the same statistics.

    Examples:
        >>> stats = ScoreStats(
        ...     mu1=0.7, sigma1=0.1, mu2=0.1, sigma2=0.1, mu3=0.5, sigma3=0.1, mu4=0.42,
        ...     sigma4=0.07, mated=2000, non_mated=500, subjects=400,
        ... )
        >>> predict(stats, baseline_fnir=0.14).fnir_gain.verdict
        'hurts'
    """
    fpir, far = check_targets(fpir, far, subjects)
    rank = min(_checks.count(rank, "rank"), ANY_RANK)
    _check_statistics(stats, subjects)
    stats = stats if k is None else stats.for_k(k)
    given = {"fnir": baseline_fnir, "tar": baseline_tar, "rank1": baseline_rank1}
    known = {name: _baseline(rate, name) for name, rate in given.items() if rate is not None}
    if rank == 1 and known.get("fnir", 1) + known.get("rank1", 1) < 1 - _ROUNDING:
        raise ValueError(
            "baseline_fnir cannot be below 1 − baseline_rank1, as a mate that is not first is a "
            "miss; check that both come from one test"
        )
    by_k: dict[int, Gains] = {}
    by_correlation: dict[float, Gains] = {}
    if stats.profile and stats.k:
        for one in stats.measured_k:
            measured = ProfileModel(stats.for_k(one))
            by_k[one] = Gains(
                measured.fnir_gain(fpir, rank, subjects), measured.tar_gain(far, subjects)
            )
        model, gains = "profile", by_k[stats.k]
        notes = _profile_notes(stats, stats.profile, fpir, far, subjects)
        if known:
            notes.append("A measured profile has its own baselines; those given were not used.")
    else:
        stats = replace(stats, rank1=known.get("rank1", stats.rank1))
        model = "anchored" if known.keys() - {"rank1"} else "theorem"
        if model == "anchored" and subjects not in (None, stats.subjects):
            raise ValueError(
                f"typed moments and their baseline describe a gallery of {stats.subjects:,.0f}; "
                "to plan for other subjects, measure a pilot"
            )
        gains, notes = _anchored(stats, fpir, far, rank, known, None), _moment_notes(stats)
        if model == "anchored" and None in (stats.rho_mated, stats.rho_non_mated):
            by_correlation = {
                rho: _anchored(stats, fpir, far, rank, known, rho) for rho in PLAUSIBLE_CORRELATIONS
            }
    sized = replace(stats, subjects=subjects or stats.subjects)
    return Prediction(
        fnir_gain=gains.fnir,
        tar_gain=gains.tar,
        fpir=fpir,
        far=far,
        k=stats.k,
        rank=rank,
        subjects=sized.subjects,
        model=model,
        theorem=_theorem(sized, fpir, far),
        by_k=by_k,
        by_correlation=by_correlation,
        recommended_k=_recommended(by_k, gains.fnir),
        missing=_missing(stats, gains),
        notes=tuple(notes),
    )


def _baseline(rate: float, name: str) -> float:
    if not 0 <= _checks.number(rate, f"baseline_{name}") <= 1:
        raise ValueError(f"baseline_{name} must be from 0 to 1 (write 14% as 0.14), not {rate}")
    return float(rate)


def _anchored(
    stats: ScoreStats,
    fpir: float,
    far: float,
    rank: int,
    known: dict[str, float],
    rho: float | None,
) -> Gains:
    return Gains(
        anchored_fnir(stats, fpir, known["fnir"], rank, rho) if "fnir" in known else Gain(),
        anchored_tar(stats, far, known["tar"], rho) if "tar" in known else Gain(),
    )


def _missing(stats: ScoreStats, gains: Gains) -> tuple[str, ...]:
    absent = {"baseline_fnir": not gains.fnir.known, "baseline_tar": not gains.tar.known}
    absent["baseline_rank1"] = stats.rank1 is None
    absent |= {name: getattr(stats, name) is None for name in _NARROWING}
    return tuple(name for name in absent if absent[name])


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


def _theorem(stats: ScoreStats, fpir: float, far: float) -> Theorem1:
    return Theorem1(
        theorem.Sides(*map(float, theorem.open_set_sides(stats, fpir=fpir))),
        theorem.Sides(*map(float, theorem.verification_sides(stats, far=far))),
        stats.mu3,
        float(theorem.mu3_star(stats, fpir=fpir)),
        float(theorem.mu3_double_star(stats, far=far)),
    )


def _recommended(by_k: dict[int, Gains], lead: Gain) -> int | None:
    floor = lead.high if lead.verdict == CANT_TELL else 0.0
    gains = {k: one.fnir for k, one in by_k.items()}
    helping = {
        k: one.value for k, one in gains.items() if one.verdict == HELPS and one.value > floor
    }
    best = max(helping.values(), default=0)
    return min((k for k, gain in helping.items() if gain >= best - _AS_GOOD), default=None)


def _moment_notes(stats: ScoreStats) -> list[str]:
    if min(stats.mated, stats.non_mated) >= _FEW_PROBES:
        return []
    return [
        f"It rests on only {stats.mated:,.0f} mated and {stats.non_mated:,.0f} non-mated probes; "
        "measure more subjects."
    ]


def _profile_notes(
    stats: ScoreStats, profile: Profile, fpir: float, far: float, subjects: float | None
) -> list[str]:
    whole, notes = profile.whole, []
    if subjects is None and whole.subjects != profile.subjects:
        notes.append(
            "FNIR is for an average split, in which some subjects leave to play strangers. "
            f"TAR is for the whole gallery of {whole.subjects:,.0f}."
        )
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
    return notes
