from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from localscore import theory

PAPER = theory.ScoreStats(
    mu1=0.6, sigma1=0.1, mu2=0.2, sigma2=0.1, mu3=0.6, sigma3=0.1, mu4=0.4, sigma4=0.1,
    mated=2000, non_mated=2000, subjects=100,
)  # fmt: skip


def test_sides_follow_the_printed_equations():
    s = replace(PAPER, sigma1=0.12, sigma3=0.07, sigma4=0.05)
    total, alpha = 2000 * 99 + 2000 * 100, np.pi / 8
    order = norm.ppf((total - 1e-3 * total - alpha) / (total - 2 * alpha + 1))
    for sides, q in [
        (theory.open_set_sides(s, fpir=0.01), -np.log(-np.log(0.99))),
        (theory.verification_sides(s, far=1e-3), order),
    ]:
        lhs = (0.2 + 0.4 + q * np.hypot(0.1, 0.05) - 1.2) / np.hypot(0.12, 0.07)
        assert tuple(sides) == pytest.approx((lhs, (0.2 + q * 0.1 - 0.6) / 0.12))


def test_stars_balance_the_sides_and_broadcast():
    assert theory.mu3_star(PAPER) == pytest.approx(0.566, abs=5e-4)
    assert theory.mu3_double_star(PAPER) == pytest.approx(0.566, abs=5e-4)
    grid = replace(PAPER, sigma3=np.array([[0.05], [0.2]]))
    rates = np.array([1e-3, 1e-2, 0.1])
    open_set = replace(grid, mu3=theory.mu3_star(grid, fpir=rates))
    verification = replace(grid, mu3=theory.mu3_double_star(grid, far=rates))
    assert theory.open_set_sides(open_set, fpir=rates).gap == pytest.approx(np.zeros((2, 3)))
    assert theory.verification_sides(verification, far=rates).gap == pytest.approx(np.zeros((2, 3)))


def test_break_evens():
    stats = replace(PAPER, subjects=[10, 100])
    assert theory.fnir_break_even(stats).mu3 == pytest.approx([0.559, 0.552], abs=2e-3)
    assert theory.tar_break_even(stats).mu3 == pytest.approx([0.550, 0.517], abs=2e-3)


def test_tar_has_no_break_even_in_a_large_gallery():
    found = theory.tar_break_even(replace(PAPER, subjects=1000))
    assert not found.meaningful
    assert np.isnan(found.mu3)
    assert "no meaningful break-even" in found.reason


def simulate(s, fpir, far, rng):
    """One trial: baseline and LocalScore FNIR, then baseline and LocalScore TAR."""
    n = s.mated
    scores = rng.normal(s.mu2, s.sigma2, (n + s.non_mated, s.subjects))
    z = rng.normal(size=len(scores))
    scores[:n, 0] = s.mu1 + s.sigma1 * z[:n]
    mean, spread = theory.maximum_moments(s.subjects)
    z[n:] = ((scores[n:].max(axis=1) - s.mu2) / s.sigma2 - mean) / spread
    mu, sigma, rho = np.repeat(
        [[s.mu3, s.sigma3, s.rho_mated or 0], [s.mu4, s.sigma4, s.rho_non_mated or 0]],
        [n, s.non_mated],
        axis=0,
    ).T
    knn = mu + sigma * (rho * z + np.sqrt(1 - rho**2) * rng.normal(size=len(z)))
    top = scores == scores.max(axis=1, keepdims=True)
    fnir, tar = [], []
    for final in (scores, scores + top * np.maximum(knn, 0)[:, None]):
        threshold = np.sort(final[n:].max(axis=1))[::-1][int(fpir * s.non_mated)]
        fnir.append(1 - np.mean(top[:n, 0] & (final[:n, 0] > threshold)))
        impostors = np.sort(np.r_[final[:n, 1:].ravel(), final[n:].ravel()])[::-1]
        tar.append(np.mean(final[:n, 0] > impostors[int(far * len(impostors))]))
    return *fnir, *tar


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"mu3": 0.05, "mu4": 0.0},
        {"mu1": 0.45, "rho_mated": 0.9, "rho_non_mated": 0.6},
        {"subjects": 1, "mu1": 0.4, "rho_mated": -0.5},
    ],
)
def test_quadrature_agrees_with_simulation(changes):
    stats = replace(PAPER, **{"mated": 300, "non_mated": 200, "subjects": 20, **changes})
    rng = np.random.default_rng(0)
    trials = np.array([simulate(stats, 0.01, 0.005, rng) for _ in range(600)])
    fnir, tar = theory.exact_fnir(stats, fpir=0.01), theory.exact_tar(stats, far=0.005)
    error = trials.mean(axis=0) - [fnir.baseline, fnir.localscore, tar.baseline, tar.localscore]
    assert (abs(error) < 3.5 * trials.std(axis=0) / np.sqrt(len(trials))).all()


def test_exact_rates_broadcast():
    gains = theory.exact_fnir(replace(PAPER, mu3=[0.5, 0.6]), fpir=[[0.01], [0.05]]).gain
    assert gains.shape == (2, 2)
    assert gains[0, 0] < 0 < gains[0, 1] == theory.exact_fnir(PAPER).gain


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("sigma2", -0.1), ("sigma3", [0.1, 0]), ("mu1", np.nan), ("mu4", "high"), ("mu2", None),
        ("non_mated", 0), ("subjects", True), ("rho_mated", 1.01),
    ],
)  # fmt: skip
def test_impossible_statistics_name_the_field(field, value):
    with pytest.raises(ValueError, match=field):
        replace(PAPER, **{field: value})


@pytest.mark.parametrize("rate", [0, 1, -0.1, np.nan, [0.1, 2]])
def test_rates_outside_the_unit_interval_are_refused(rate):
    with pytest.raises(ValueError, match="fpir"):
        theory.open_set_sides(PAPER, fpir=rate)
    with pytest.raises(ValueError, match="far"):
        theory.exact_tar(PAPER, far=rate)
