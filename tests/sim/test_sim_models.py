import dataclasses

import naive_sim
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from localscore import sim
from localscore.scoring._search.lowdim import LowDimensionalSearch


def stats(**changes):
    return dataclasses.replace(sim.ScoreMatrices().stats, **changes)


@given(st.integers(5, 40), st.integers(1, 5), st.floats(0.001, 1), st.integers(0, 99))
def test_circle_equals_its_twin(classes, samples, sigma, seed):
    model = sim.UnitCircle(classes, samples, sigma)
    ours, twin = model.draw(seed), naive_sim.circle(model, np.random.default_rng(seed))
    for name in ("gallery", "gallery_labels", "probes", "probe_labels"):
        np.testing.assert_allclose(getattr(ours, name), getattr(twin, name), atol=1e-12)
    assert len(ours.gallery) == model.gallery_size


def test_a_fifth_of_the_classes_is_chosen_anew_to_be_non_mated():
    draws = [sim.UnitCircle().draw(rng=seed) for seed in (0, 1)]
    absent = [set(data.probe_labels) - set(data.gallery_labels) for data in draws]
    assert [len(classes) for classes in absent] == [20, 20]
    assert absent[0] != absent[1]
    assert "800 mated and 200 non-mated" in repr(draws[0])


@given(st.integers(1, 30), st.integers(1, 12), st.floats(-1, 1), st.integers(0, 99))
def test_matrices_equal_their_twin(mated, subjects, rho, seed):
    chosen = stats(mated=mated, non_mated=7, subjects=subjects, rho_mated=rho, rho_non_mated=0.4)
    ours = sim.ScoreMatrices(chosen).draw(seed)
    twin = naive_sim.matrices(chosen, np.random.default_rng(seed))
    for name in ("scores", "knn", "mates"):
        np.testing.assert_allclose(getattr(ours, name), getattr(twin, name), atol=1e-9)


def test_matrices_have_the_requested_moments_and_correlations():
    chosen = stats(mated=20_000, non_mated=20_000, subjects=20, rho_mated=0.8, rho_non_mated=-0.5)
    data = sim.ScoreMatrices(chosen).draw(0)
    mated = data.mates >= 0
    own, top = data.scores[mated, data.mates[mated]], data.scores[~mated].max(axis=1)
    groups = (own, data.scores[~mated], data.knn[mated], data.knn[~mated])
    assert [group.mean() for group in groups] == pytest.approx([0.6, 0.2, 0.6, 0.4], abs=0.003)
    assert [group.std() for group in groups] == pytest.approx([0.1] * 4, abs=0.003)
    assert np.corrcoef(own, data.knn[mated])[0, 1] == pytest.approx(0.8, abs=0.02)
    assert np.corrcoef(top, data.knn[~mated])[0, 1] == pytest.approx(-0.5, abs=0.02)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sim.UnitCircle(sigma=0), "sigma must be above 0"),
        (lambda: sim.UnitCircle(sigma=np.nan), "sigma must be a finite"),
        (lambda: sim.UnitCircle(classes=4), "no non-mated class"),
        (lambda: sim.UnitCircle(non_mated=0), "non_mated must lie between"),
        (lambda: sim.UnitCircle(samples=2.5), "samples must be a whole"),
        (lambda: sim.UnitCircle(classes=10**12), "GB"),
        (lambda: sim.ScoreMatrices(stats(subjects=10**10)), "exact_fnir solves"),
        (lambda: sim.ScoreMatrices(stats(mu3=[0.5, 0.6])), "mu3 must be one number"),
        (lambda: sim.ScoreMatrices({"mu3": 0.5}), "ScoreStats"),
    ],
)
def test_bad_models_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("layout", ["normal", "ties", "far", "identical", "clumps"])
@given(st.integers(1, 4), st.integers(1, 300), st.integers(1, 70), st.integers(0, 999))
def test_low_dimensional_search_equals_a_full_sort(layout, dimensions, size, count, seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((size + count, dimensions))
    values = {
        "normal": values,
        "ties": np.round(2 * values),
        "far": values + 1e9,
        "identical": np.ones_like(values),
        "clumps": 1e-6 * values + 1e3 * rng.integers(3, size=(len(values), 1)),
    }[layout]
    points, probes = values[:size], values[size:]
    expected = -np.sort(-naive_sim.similarities(probes, points), axis=1)
    for k in {1, int(rng.integers(1, size + 1)), size}:
        found = LowDimensionalSearch(points).nearest(probes, k)
        np.testing.assert_allclose(found, expected[:, :k], rtol=2e-10)
