import dataclasses
import functools
import types

import joblib
import naive_sim
import numpy as np
import pytest

import localscore as ls
from localscore import sim, theory

sweep = functools.partial(sim.sweep, rng=0, n_jobs=1, progress=False)
SMALL = sim.UnitCircle(classes=30, samples=5, sigma=0.08)
STATS = dataclasses.replace(sim.ScoreMatrices().stats, mated=300, non_mated=300, subjects=10)
RATES = {"fpir": 0.1, "far": 0.01}


@pytest.mark.parametrize("rank", [1, 3])
def test_circle_trials_equal_the_naive_algorithm(rank):
    grid = {"k": [7, 1, 120], "sigma": [0.05, 0.2]}
    result = sweep(SMALL, grid, trials=3, rng=5, rank=rank, **RATES)
    for trial in range(3):
        expected = []
        for k in grid["k"]:
            for sigma in grid["sigma"]:
                data = dataclasses.replace(SMALL, sigma=sigma).draw(naive_sim.stream(5, trial))
                expected.append(naive_sim.trial(naive_sim.scored(data, k), **RATES, rank=rank))
        np.testing.assert_allclose(result.values[trial], expected, atol=1e-7)


def test_matrix_trials_equal_the_naive_algorithm_with_negative_knn_scores():
    grid = {"mu3": [0.0, 0.6], "subjects": [3, 12], "rho_mated": [0.0, 0.9]}
    result = sweep(sim.ScoreMatrices(STATS), grid, trials=2, **RATES)
    rows = result.gains().query("metric == 'fnir'")[list(grid)].to_dict("records")
    for point, changes in enumerate(rows):
        data = sim.ScoreMatrices(dataclasses.replace(STATS, **changes)).draw(naive_sim.stream(0, 1))
        np.testing.assert_allclose(result.values[1, point], naive_sim.trial(data, **RATES))


@pytest.mark.parametrize("pooling", ["center", "mean", "max"])
def test_a_trial_equals_scoring_its_draw_with_the_public_api(pooling):
    data = SMALL.draw(naive_sim.stream(0, 0))
    gallery = ls.Gallery(data.gallery, data.gallery_labels, similarity=data.similarity)
    scores = gallery.score(data.probes, pooling=pooling, k=4)
    mates = naive_sim.scored(data, 1).mates
    result = sweep(SMALL, {"pooling": [pooling]}, k=4, trials=1, **RATES)
    assert result.values[0, 0, 0, 1] == ls.metrics.fnir_at_fpir(scores, mates, fpir=0.1).value


def test_correlated_matrices_agree_with_quadrature_and_defeat_the_theorem():
    stats = dataclasses.replace(STATS, rho_non_mated=0.9)
    rhos = [0.0, 0.9]
    result = sweep(sim.ScoreMatrices(stats), {"rho_mated": rhos}, trials=600, **RATES)
    exact = dataclasses.replace(stats, rho_mated=np.array(rhos))
    gains = result.gains()
    for metric, expected in (
        ("fnir", theory.exact_fnir(exact, fpir=0.1).gain),
        ("tar", theory.exact_tar(exact, far=0.01).gain),
    ):
        rows = gains[gains["metric"] == metric]
        assert (abs(rows["mean"] - expected) < 0.75 * (rows["high"] - rows["low"])).all()
    assert result.sides().query("metric == 'fnir'")["low"].min() > 0
    assert gains.query("metric == 'fnir' and rho_mated == 0.9")["high"].item() < 0


def test_one_seed_gives_the_same_numbers_on_any_workers():
    run = functools.partial(sweep, SMALL, {"k": [1, 9], "sigma": [0.05, 0.1]}, trials=23)
    serial = run().values
    np.testing.assert_array_equal(run(n_jobs=2).values, serial)
    with joblib.parallel_config(backend="loky"):
        np.testing.assert_array_equal(run(n_jobs=2).values, serial)
    assert not np.array_equal(run(rng=1).values, serial)


@pytest.mark.parametrize(
    "rng", [None, np.random.default_rng(1), np.random.SeedSequence(4).spawn(1)[0]]
)
def test_the_recorded_seed_repeats_the_sweep(rng):
    first = sweep(SMALL, trials=3, rng=rng)
    again = sweep(SMALL, trials=3, rng=first.settings.entropy)
    np.testing.assert_array_equal(first.values, again.values)


def test_extending_equals_one_longer_run(tmp_path):
    run = functools.partial(sweep, sim.ScoreMatrices(STATS), {"mu3": [0.5, 0.6]})
    run(trials=4).save(tmp_path / "short.npz")
    longer = sim.SweepResult.load(tmp_path / "short.npz").extend(7, progress=False)
    np.testing.assert_array_equal(longer.values, run(trials=11).values)


def test_running_until_a_width_stops_at_the_same_trial_on_any_workers():
    result = sweep(SMALL, {"k": [5]}, width=0.045, **RATES)
    assert 50 < result.trials < 1000
    assert 0.03 < result.width <= 0.045
    parallel = sweep(SMALL, {"k": [5]}, width=0.045, n_jobs=2, **RATES)
    np.testing.assert_array_equal(parallel.values, result.values)
    with pytest.warns(UserWarning, match="allow more trials"):
        assert sweep(SMALL, width=1e-4, trials=60).trials == 60


def test_intervals_cover_the_true_mean():
    result = sweep(sim.ScoreMatrices(dataclasses.replace(STATS, subjects=3)), trials=3000, **RATES)
    truth = theory.exact_fnir(result.model.stats, fpir=0.1).baseline
    parts = (dataclasses.replace(result, values=v) for v in np.split(result.values, 100))
    rows = [part.summary().iloc[0] for part in parts]
    assert sum(row["low"] <= truth <= row["high"] for row in rows) >= 95


def test_tables_are_tidy_and_agree():
    result = sweep(SMALL, {"k": [1, 9], "sigma": [0.05, 0.1]}, trials=5, fpir=[0.1, 0.2])
    summary, trials = result.summary(), result.per_trial()
    assert list(summary)[:8] == ["k", "sigma", "method", "metric", "target", "mean", "low", "high"]
    assert len(summary) == 4 * 2 * 3
    keys = ["k", "sigma", "metric", "target"]
    means = trials.groupby(keys, sort=False).mean()
    for method in ("baseline", "localscore"):
        np.testing.assert_allclose(means[method], summary[summary["method"] == method]["mean"])
    np.testing.assert_allclose(means["gain"], result.gains()["mean"])
    np.testing.assert_allclose(means["rhs"] - means["lhs"], result.sides()["mean"])
    fnir = trials[trials["metric"] == "fnir"]
    np.testing.assert_array_equal(fnir["gain"], fnir["baseline"] - fnir["localscore"])


def test_an_unresolvable_rate_is_noted():
    assert "too few" in repr(sweep(SMALL, trials=2, fpir=0.001))
    assert sweep(SMALL, trials=2, **RATES).notes == []


class Blobs:
    """A plain class whose constructor derives state, with text labels and a plain data set."""

    def __init__(self, spread=0.5, mean=0.0):
        self.spread, self.mean = spread, mean
        self._scale = 2 * spread

    def draw(self, rng):
        centres = rng.normal(self.mean, 1, (12, 6)).repeat(4, axis=0)
        gallery, probes = centres + self._scale * rng.standard_normal((2, 48, 6))
        labels = np.array(list("abcdefghijkl")).repeat(4)
        return types.SimpleNamespace(
            gallery=gallery[:32], gallery_labels=labels[:32], probes=probes, probe_labels=labels
        )


def test_a_users_class_is_rebuilt_for_each_value():
    result = sweep(Blobs(), {"spread": [0.1, 0.6], "mean": [0.0]}, trials=4, **RATES)
    alone = sweep(Blobs(0.6), trials=4, **RATES)
    np.testing.assert_array_equal(result.values[:, 1:], alone.values)
    assert list(result.summary())[:2] == ["spread", "model.mean"]


def test_a_class_that_cannot_be_rebuilt_is_refused():
    changed = Blobs()
    changed.extra = 1
    with pytest.raises(ValueError, match="Make it a dataclass"):
        sweep(changed, {"spread": [0.1]}, trials=2)


def test_a_loaded_sweep_of_a_users_model_needs_that_model(tmp_path):
    sweep(Blobs(), trials=2).save(tmp_path / "own.npz")
    loaded = sim.SweepResult.load(tmp_path / "own.npz")
    for wrong in (None, Blobs(0.2)):
        with pytest.raises(ValueError, match="pass the model"):
            loaded.extend(2, model=wrong)
    longer = loaded.extend(2, model=Blobs(), n_jobs=1, progress=False)
    np.testing.assert_array_equal(longer.values, sweep(Blobs(), trials=4).values)


def returning(data):
    return types.SimpleNamespace(draw=lambda rng: data)


SCORES, KNN, MATES = np.array([[0.9, 0.1], [0.2, 0.3]]), np.array([0.5, 0.4]), np.array([0, -1])


def test_constant_scores_leave_only_the_theorem_undefined():
    result = sweep(returning({"scores": SCORES, "knn": KNN, "mates": MATES}), trials=2)
    assert result.summary()["mean"].tolist() == [0, 0, 1, 1]
    assert result.sides()["mean"].isna().all()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (SMALL, {"grid": {"k": [0]}}, "k must be a whole number"),
        (SMALL, {"grid": {"k": [1.5]}}, "k must be a whole number"),
        (SMALL, {"grid": {"k": [121]}}, "gallery's 120"),
        (SMALL, {"grid": {"k": []}}, "at least one value"),
        (SMALL, {"grid": {"sigma": [0, -1]}}, "sigma must be above 0"),
        (SMALL, {"grid": {"sigma": [np.nan]}}, "sigma must be a finite"),
        (SMALL, {"grid": {"sigam": [0.1]}}, "unknown sweep name 'sigam'.*sigma"),
        (SMALL, {"grid": {"classes": [4]}}, "no non-mated class"),
        (SMALL, {"grid": {"k": range(10**30)}}, "coarser grid"),
        (SMALL, {"grid": {"k": range(10**6), "sigma": np.ones(10**6)}}, "1,000,000,000,000 p"),
        (SMALL, {"grid": [1, 2]}, "must map names"),
        (SMALL, {"trials": 10**13}, "fewer trials"),
        (SMALL, {"trials": 0}, "trials must be"),
        (SMALL, {"fpir": 1}, "fpir must lie"),
        (SMALL, {"far": [[0.1]]}, "far must be"),
        (SMALL, {"far": np.nan}, "far must be"),
        (SMALL, {"width": 0}, "width must lie"),
        (SMALL, {"n_jobs": 0}, "n_jobs must"),
        (SMALL, {"rng": -1}, "seed must"),
        (SMALL, {"pooling": "best"}, "unknown pooling"),
        (sim.UnitCircle, {}, "draw"),
        (sim.ScoreMatrices(STATS), {"grid": {"k": [1, 2]}}, "has no k"),
        (sim.ScoreMatrices(STATS), {"pooling": "max"}, "no pooling"),
        (sim.ScoreMatrices(STATS), {"grid": {"rho_mated": [2]}}, "rho_mated must"),
        (Blobs(), {"k": 33}, "32"),
        (returning(3), {}, "return a sim.EmbeddingSet"),
        (returning(sim.ScoreSet(SCORES * np.nan, KNN, MATES)), {}, "scores has NaN"),
        (returning(sim.ScoreSet(SCORES, KNN[:1], MATES)), {}, "knn"),
        (returning(sim.ScoreSet(SCORES, KNN, MATES + 2)), {}, "mates"),
        (returning(sim.ScoreSet(SCORES, KNN, MATES * 0)), {}, "non-mated"),
        (returning(sim.ScoreSet(SCORES, KNN, MATES)), {"k": 2}, "k=2"),
    ],
)
def test_bad_input_is_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        sweep(model, **options)
