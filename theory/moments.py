"""Prediction from moments with no profile: the Gaussian model, over what the moments leave open."""

from dataclasses import replace

import numpy as np

from localscore.theory.gain import Gain
from localscore.theory.gaussian import ExactRates, exact_fnir, exact_tar, maximum_moments
from localscore.theory.prediction import Gains
from localscore.theory.stats import ScoreStats

# From the theorem's independence, through the values usual in real systems.
PLAUSIBLE_CORRELATIONS = (0.0, 0.5, 0.7, 0.85, 0.97)
USUAL_CORRELATION = 0.85
# How far each of the two correlations may lie from their common value.
_DIFFERENCE = 0.08
# The Gaussian model's error on real tails: a floor, and a share of the gain. Without the top
# score's own moments it passes the gain itself, so such a range never gives a bare yes.
_MISFIT, _RELATIVE_MISFIT, _RELATIVE_MISFIT_KNOWING_TOP = 0.06, 1.25, 0.75
# Moments of a handful of probes say next to nothing: the floor is at least this many probes' worth.
_UNSURE_PROBES = 2


def _with_top_moments(stats: ScoreStats) -> ScoreStats:
    """Impostor moments whose maximum over the gallery has the known top-score moments."""
    if stats.mu_top is None:
        return stats
    mean, spread = maximum_moments(stats.subjects)
    sigma2 = stats.sigma_top / spread
    return replace(stats, mu2=stats.mu_top - mean * sigma2, sigma2=sigma2)


def _first_of(scenarios: ExactRates) -> Gain:
    """The first scenario's gain, with a range that spans them all."""
    gains, baseline, localscore = (
        np.ravel(rates).tolist()
        for rates in (scenarios.gain, scenarios.baseline, scenarios.localscore)
    )
    return Gain(gains[0], min(gains), max(gains), baseline[0], localscore[0])


def _solved(stats: ScoreStats, fpir: float, far: float, subjects: float) -> Gains:
    return Gains(
        _first_of(exact_fnir(replace(_with_top_moments(stats), subjects=subjects), fpir=fpir)),
        _first_of(exact_tar(replace(stats, subjects=subjects), far=far)),
    )


def _assuming(stats: ScoreStats, rho: float) -> ScoreStats:
    """The statistics with each unknown correlation at ``rho``, and then a little either side."""
    shifts = np.array([0, _DIFFERENCE, -_DIFFERENCE])
    guesses = {"rho_mated": rho + shifts, "rho_non_mated": rho - shifts}
    unknown = [name for name in guesses if getattr(stats, name) is None]
    return replace(stats, **{name: np.minimum(guesses[name], 0.99) for name in unknown})


def _widened(gain: Gain, floor: float, relative_misfit: float, others: list[Gain]) -> Gain:
    misfit = floor + relative_misfit * abs(gain.value)
    low = min([gain.value - misfit, *(other.low for other in others)])
    high = max([gain.value + misfit, *(other.high for other in others)])
    return replace(gain, low=max(low, -1.0), high=min(high, 1.0))


def gaussian_gains(
    stats: ScoreStats, fpir: float, far: float, subjects: float
) -> tuple[Gains, dict[float, Gains]]:
    """The gains, and those at each plausible value of a correlation that is unknown.

    The first spans the second, and allows for the tails of real scores as well.
    """
    scenarios: dict[float, Gains] = {}
    if stats.rho_mated is None or stats.rho_non_mated is None:
        for rho in PLAUSIBLE_CORRELATIONS:
            scenarios[rho] = _solved(_assuming(stats, rho), fpir, far, subjects)
    usual = scenarios.get(USUAL_CORRELATION) or _solved(stats, fpir, far, subjects)
    informed = stats.mu_top is not None and not scenarios
    fnir_misfit = _RELATIVE_MISFIT_KNOWING_TOP if informed else _RELATIVE_MISFIT
    floor = max(_MISFIT, _UNSURE_PROBES / min(stats.mated, stats.non_mated))
    fnir = _widened(usual.fnir, floor, fnir_misfit, [gains.fnir for gains in scenarios.values()])
    tar = _widened(usual.tar, floor, _RELATIVE_MISFIT, [gains.tar for gains in scenarios.values()])
    return Gains(fnir, tar), scenarios
