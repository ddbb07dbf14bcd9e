import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from naive_prediction import evaluated, halves, views
from scipy.special import ndtr

import localscore as ls
from localscore import sim, theory

QUIET = {"rng": 0, "n_jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def data():
    return halves(*views(0))


@pytest.fixture(scope="module")
def stats(data):
    return ls.measure(*data)


def rates_of(result, metric):
    return result.summary().query("metric == @metric")["mean"].to_numpy()


@pytest.mark.parametrize("k", [1, 4])
def test_a_measured_profile_sweeps_as_evaluate_measures(data, stats, k):
    result = sim.sweep(sim.ScoreMatrices(stats.for_k(k)), fpir=0.05, far=2e-3, trials=80, **QUIET)
    for metric, rates in evaluated(data, k, fpir=0.05, far=2e-3).items():
        assert rates_of(result, metric) == pytest.approx(rates, abs=0.015)


def test_a_larger_gallery_sweeps_as_predict_says(stats):
    grown = replace(stats, subjects=3 * stats.subjects)
    result = sim.sweep(sim.ScoreMatrices(grown), fpir=0.05, trials=60, **QUIET)
    predicted = theory.predict(grown, fpir=0.05)
    for metric, gain in {"fnir": predicted.fnir_gain, "tar": predicted.tar_gain}.items():
        assert rates_of(result, metric) == pytest.approx([gain.baseline, gain.localscore], abs=0.02)


def test_points_that_share_a_draw_equal_separate_sweeps(stats):
    mu3s = [stats.mu3, stats.mu3 + stats.sigma3]
    shared = sim.sweep(sim.ScoreMatrices(stats), {"mu3": mu3s}, trials=2, **QUIET)
    alone = sim.sweep(sim.ScoreMatrices(replace(stats, mu3=mu3s[1])), trials=2, **QUIET)
    np.testing.assert_array_equal(shared.values[:, 1], alone.values[:, 0])


def test_a_profile_sweeps_the_ks_that_it_measured(stats):
    both = sim.sweep(sim.ScoreMatrices(stats), {"k": [1, 4, 9]}, trials=2, **QUIET)
    alone = sim.sweep(sim.ScoreMatrices(stats.for_k(4)), trials=2, **QUIET)
    np.testing.assert_array_equal(both.values[:, 1], alone.values[:, 0])
    fixed = sim.sweep(sim.ScoreMatrices(stats), k=4, trials=2, **QUIET)
    np.testing.assert_array_equal(fixed.values, alone.values)
    assert both.skipped.tolist() == [False, False, True]
    assert "measure again with k = 9" in str(both)
    with pytest.raises(ValueError, match="nearer neighbours"):
        sim.sweep(sim.ScoreMatrices(stats.for_k(4)), method="knn-mean", trials=2, **QUIET)


def test_the_other_impostors_follow_their_curve_below_each_top(stats):
    drawn = sim.ScoreMatrices(stats).draw(0).whole
    others = drawn.scores[drawn.scores < drawn.scores.max(axis=1, keepdims=True)]
    z = np.array([1.5, 2, 2.5])
    expected = stats.mu2 + stats.sigma2 * stats.profile.whole.others.at(z)
    assert np.quantile(others, ndtr(z)) == pytest.approx(expected, abs=0.1 * stats.sigma2)
    assert (drawn.scores.argmax(axis=1) == drawn.mates).mean() == pytest.approx(
        stats.profile.whole.rank1, abs=0.02
    )


def test_a_version_1_sweep_resumes_with_the_newer_parameters(tmp_path):
    path = tmp_path / "old.npz"
    path.write_bytes((Path(__file__).parents[1] / "stored" / "sweep-v1.npz").read_bytes())
    old = sim.SweepResult.load(path)
    longer = old.extend(1, checkpoint=path, n_jobs=1, progress=False)
    np.testing.assert_array_equal(longer.values[:-1], old.values)


def test_the_command_draws_from_embeddings_or_statistics(cli, stats, tmp_path):
    embeddings, labels = views(0, subjects=30)
    np.savez(tmp_path / "own.npz", embeddings=embeddings, labels=labels)
    stats.save(tmp_path / "stats.json")
    (tmp_path / "own.toml").write_text('data = "own.npz"\n[parameters]\nsubjects = 20')
    resampled = sim.Resampled(embeddings, labels, subjects=20), {"samples": [2, 4]}
    for flags, (model, grid) in {
        "--data own.npz --set subjects=20 --vary samples=2,4": resampled,
        "own.toml --model resampled --vary samples=2,4": resampled,
        "--data stats.json --vary k=1,2": (sim.ScoreMatrices(stats), {"k": [1, 2]}),
    }.items():
        found = json.loads(cli("sweep", *flags.split(), "--trials", 2, "--json").stdout)
        expected = sim.sweep(model, grid, trials=2, **QUIET)
        assert [row["mean"] for row in found["summary"]] == expected.summary()["mean"].tolist()
        assert found["notes"] == expected.notes
    for flags, message in {
        "--model resampled": "--data",
        "own.npz": "--data",
        "--model circle --data own.npz": "not circle",
        "--data own.npz --set sigma=1": "unknown resampled parameter",
        "--data stats.json --label-column id": "needs embeddings",
        "--data own.npz --out own.npz --force": "also an input",
    }.items():
        assert message in cli("sweep", *flags.split(), code=2).stderr


def test_gaussian_draws_ignore_the_profile_and_are_another_sweep(stats, tmp_path):
    plain = sim.ScoreMatrices(replace(stats, profile=None))
    first = sim.sweep(plain, trials=2, checkpoint=tmp_path / "run.npz", **QUIET)
    with pytest.raises(ValueError, match="gaussian=True"):
        sim.sweep(sim.ScoreMatrices(stats), trials=3, checkpoint=tmp_path / "run.npz", **QUIET)
    gaussian = sim.ScoreMatrices(stats, gaussian=True)
    resumed = sim.sweep(gaussian, trials=3, checkpoint=tmp_path / "run.npz", **QUIET)
    np.testing.assert_array_equal(resumed.values[:2], first.values)


def test_a_saved_sweep_of_a_profile_needs_that_profile(stats, tmp_path):
    sim.sweep(sim.ScoreMatrices(stats), trials=2, **QUIET).save(tmp_path / "run.npz")
    stats.save(tmp_path / "stats.json")
    loaded = sim.SweepResult.load(tmp_path / "run.npz")
    assert loaded.model is None
    again = sim.ScoreMatrices(theory.ScoreStats.load(tmp_path / "stats.json"))
    assert loaded.extend(1, model=again, n_jobs=1, progress=False).trials == 3
    with pytest.raises(ValueError, match="only upwards"):
        sim.ScoreMatrices(replace(stats, subjects=20))


def numbered(sizes):
    """Embeddings whose first value is their row, and text labels."""
    labels = np.repeat([f"s{number}" for number in range(len(sizes))], sizes)
    return np.c_[np.arange(len(labels)), np.ones(len(labels))], labels


def test_resampling_deals_each_sample_once_under_its_own_label():
    embeddings, labels = numbered([3] * 5 + [9] * 15)
    model = sim.Resampled(embeddings, labels, subjects=10, samples=4, probes=2)
    drawn = model.draw(0)
    rows = np.r_[drawn.gallery[:, 0], drawn.probes[:, 0]].astype(int)
    assert len(set(rows)) == len(rows) == 8 * 4 + 10 * 2
    assert labels[rows].tolist() == [*drawn.gallery_labels, *drawn.probe_labels]
    assert len(set(drawn.probe_labels) - set(drawn.gallery_labels)) == 2
    assert rows.min() >= 15
    assert model.gallery_size == 32
    assert set(drawn.gallery[:, 0]) < set(replace(model, samples=6).draw(0).gallery[:, 0])
    assert set(model.draw(1).probe_labels) != set(drawn.probe_labels)


def test_copies_of_a_sample_never_meet():
    embeddings, labels = numbered([3] * 10)
    drawn = sim.Resampled(embeddings.repeat(2, axis=0), labels.repeat(2)).draw(0)
    assert (len(drawn.gallery), len(drawn.probes)) == (16, 10)
    assert not set(drawn.gallery[:, 0]) & set(drawn.probes[:, 0])


def test_the_order_of_the_rows_and_samples_of_nobody_change_no_draw():
    embeddings, labels = numbered([4] * 10)
    more = np.r_[embeddings[::-1], [[99, 1], [98, 1]]], [*labels[::-1], "unknown", "unknown"]
    plain, other = sim.Resampled(embeddings, labels), sim.Resampled(*more)
    np.testing.assert_array_equal(plain.draw(0).probes, other.draw(0).probes)
    assert "of nobody: 2" in other.notes[1]


def test_a_resampled_sweep_says_what_its_intervals_leave_out():
    model = sim.Resampled(*views(0, subjects=30))
    result = sim.sweep(model, {"samples": [2, 8], "k": [1, 2]}, trials=3, **QUIET)
    assert "leave out how other people would differ" in str(result)
    assert "sha256" not in str(result)
    assert "these subjects only" in result.plot(ax=Figure().subplots()).get_title("right")


def test_yale_b_loses_with_few_samples_and_gains_with_many(real_data):
    with np.load(real_data / "embeddings" / "yaleb_dlib.npz") as stored:
        model = sim.Resampled(stored["embeddings"], stored["labels"])
    gains = sim.sweep(model, {"samples": [2, 32]}, trials=60, **QUIET).gains()
    few, many = gains.query("metric == 'fnir'").itertuples()
    assert few.high < 0 < many.low


def test_sphere_has_the_asked_sizes_noise_and_wrong_labels():
    model = sim.Sphere(
        classes=200, probes=3, dimensions=128, sigma=0.3, probe_sigma=0.6, uneven=0.7,
        label_noise=0.1,
    )  # fmt: skip
    drawn, clean = model.draw(0), replace(model, label_noise=0).draw(0)
    sizes = np.bincount(drawn.gallery_labels)
    assert (len(sizes), sizes.sum(), len(drawn.probes)) == (160, model.gallery_size, 600)
    assert (sizes.mean(), np.log(sizes).std()) == pytest.approx((10, 0.7), rel=0.05)
    assert (drawn.gallery != clean.gallery).any(axis=1).mean() == pytest.approx(0.1, abs=0.02)
    for points, labels, sigma in [
        (clean.gallery, clean.gallery_labels, 0.3),
        (clean.probes, clean.probe_labels, 0.6),
    ]:
        cosines = (points[1:] * points[:-1]).sum(axis=1)[labels[1:] == labels[:-1]]
        assert cosines.mean() == pytest.approx(1 / (1 + sigma**2), abs=0.01)


def test_views_are_what_localscore_gains_from():
    model = sim.Sphere(classes=60, sigma=0.6, spread=1.2)
    gains = sim.sweep(model, {"views": [1, 4]}, fpir=0.05, trials=10, **QUIET).gains()
    one, four = gains.query("metric == 'fnir'").itertuples()
    assert one.low <= 0 < four.low


def test_the_circle_takes_a_probe_count_and_a_similarity():
    drawn = sim.UnitCircle(probes=3, similarity="cosine").draw(0)
    np.testing.assert_array_equal(drawn.gallery, sim.UnitCircle().draw(0).gallery)
    assert (len(drawn.probes), drawn.similarity) == (300, "cosine")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sim.Resampled(*numbered([4] * 10), samples=4), "5 or more samples"),
        (lambda: sim.Resampled(*numbered([4] * 10), subjects=11), "the data has 10"),
        (lambda: sim.Resampled(*numbered([4] * 4)), "no non-mated"),
        (lambda: sim.Resampled(*numbered([4] * 10), samples=0), "samples must be"),
        (lambda: sim.Resampled(np.ones((5, 2)), [1, 2]), "one per row"),
        (lambda: sim.Resampled(np.full((5, 2), np.nan), range(5)), "NaN"),
        (lambda: sim.Sphere(dimensions=1), "dimensions must be"),
        (lambda: sim.Sphere(label_noise=5), "label_noise must be"),
        (lambda: sim.Sphere(uneven=-1), "uneven must be"),
        (lambda: sim.Sphere(probe_sigma=0), "probe_sigma must be"),
        (lambda: sim.Sphere(classes=10**12), "GB"),
        (lambda: sim.UnitCircle(probes=0), "probes must be"),
        (lambda: sim.UnitCircle(similarity="dot"), "unknown similarity"),
    ],
)
def test_bad_models_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
