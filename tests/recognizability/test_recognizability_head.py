import pickle
from pathlib import Path

import naive_recognizability as naive
import numpy as np
import pytest
from scipy.stats import spearmanr

import localscore as ls
from localscore import recognizability as recog
from localscore.recognizability.heads import regression
from localscore.sim import ViewClusters
from localscore.sim.models import views

STORED = Path(__file__).parents[1] / "stored"
MODEL = ViewClusters(classes=30, samples=10, dimensions=64, spread=0.3, sigma=0.4)
TRAIN, TEST = MODEL.identities(0)[:2], MODEL.identities(1)[:2]


@pytest.mark.parametrize("kind", ["kernel", "linear"])
@pytest.mark.parametrize("calibrate", [False, True])
def test_head_generalises_and_survives_saving(tmp_path, kind, calibrate):
    head = recog.Head(kind, calibrate=calibrate).fit(*TRAIN)
    true = recog.labels(*TEST)
    true = true.calibrated(head.calibration) if calibrate else true
    found = head.predict(TEST[0])
    assert spearmanr(found.ccas, true.ccas).statistic > 0.5
    assert np.square(found.ccas - true.ccas).mean() < 0.8 * true.ccas.var()
    assert found.calibrated == calibrate
    head.save(tmp_path / "head")
    loaded = recog.Head.load(tmp_path / "head")
    np.testing.assert_allclose(loaded.predict(TEST[0][:1]).ccs, found.ccs[:1])
    assert (loaded.validation, loaded.calibration) == (head.validation, head.calibration)
    assert loaded.has_seen(TRAIN[0][:3])
    assert not loaded.has_seen(TEST[0])


def test_validation_does_not_reward_knowing_the_identity():
    rng = np.random.default_rng(0)
    names = np.arange(60).repeat(6)
    rows = rng.normal(size=(60, 40))[names] + 0.01 * rng.normal(size=(360, 40))
    targets = rng.normal(size=(60, 2))[names]
    kernel, held_out = regression.fit_kernel(rows, targets, names % 5, np.arange(0, 360, 2))
    assert spearmanr(kernel.predict(rows)[:, 0], targets[:, 0]).statistic > 0.8
    assert spearmanr(held_out[:, 0], targets[:, 0]).statistic < 0.35


def test_linear_fit_recovers_a_linear_map():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(50, 3, (200, 5)), rng.normal(size=(5, 2))
    linear, _ = regression.fit_linear(rows, rows @ weights + 7, np.arange(200) % 5)
    np.testing.assert_allclose(linear.predict(rows + 1), (rows + 1) @ weights + 7, atol=1e-2)


def test_single_samples_are_left_out_of_training():
    rows, names = np.r_[TRAIN[0], TEST[0][:20]], np.r_[TRAIN[1], 100 + np.arange(20)]
    validation = recog.Head("linear").fit(rows, names).validation
    assert (validation.identities, validation.samples) == (30, 300)


def test_smallest_and_subsampled_training_sets():
    rows = np.random.default_rng(0).normal(size=(6, 4, 2))
    assert np.isfinite(recog.Head().fit(rows, [0, 0, 1, 1, 2, 2]).predict(rows).ccs).all()
    assert recog.Head(max_samples=100, landmarks=1).fit(*TRAIN).validation.samples == 100


def test_errors_say_what_to_do(tmp_path):
    with pytest.raises(ValueError, match="not fitted"):
        recog.Head().predict(TEST[0])
    with pytest.raises(ValueError, match=r"too few identities.*add identities"):
        recog.Head().fit(TRAIN[0][:21], TRAIN[1][:21])
    with pytest.raises(ValueError, match=r"dimension 64, not 63.*fit a new head"):
        recog.Head("linear").fit(*TRAIN).predict(TEST[0][:, 1:])
    with pytest.raises(ValueError, match="GB"):
        recog.Head(landmarks=10**7).fit(*TRAIN)
    (tmp_path / "pickle").write_bytes(pickle.dumps({}))
    with pytest.raises(ValueError, match="pickle"):
        recog.Head.load(tmp_path / "pickle")


def test_damaged_head_is_refused(tmp_path):
    arrays = dict(np.load(STORED / "head-v1.npz"))
    np.savez(tmp_path / "short.npz", **{**arrays, "weights": arrays["weights"][1:]})
    with pytest.raises(ValueError, match="damaged head"):
        recog.Head.load(tmp_path / "short.npz")


def test_version_1_head_opens_whole():
    head = recog.Head.load(STORED / "head-v1.npz")
    found = head.predict([[0.5, -0.5, 0.5, 0.5]])
    np.testing.assert_allclose([*found.ccs, *found.ccas], [0.5487331, 0.1408827], atol=1e-6)
    assert found.calibrated
    assert head.calibration.slope > 0
    assert (head.validation.identities, head.validation.samples) == (10, 60)


def test_yale_b_on_unseen_identities(real_data):
    data = np.load(real_data / "embeddings/yaleb_dlib.npz")
    rows, names = data["embeddings"], data["labels"]
    held = recog.hold_out(names)
    found = recog.Head().fit(rows[~held], names[~held]).predict(rows[held])
    assert spearmanr(found.ccs, recog.labels(rows, names).ccs[held]).statistic >= 0.62


def test_weighting_never_empties_a_subject():
    weighting = recog.Weighting(recog.Head("linear").fit(*TRAIN))
    predicted = weighting.head.predict(TEST[0])
    names = np.where(predicted.ccas < np.quantile(predicted.ccas, 0.02), -1, TEST[1])
    weights = weighting.gallery_weights(TEST[0], names)
    np.testing.assert_allclose(np.bincount(names + 1, weights), 1)
    np.testing.assert_array_equal((weights > 0)[names >= 0], (predicted.ccas > 0)[names >= 0])
    templates, emptied = weighting.templates(TEST[0], names)
    np.testing.assert_array_equal(templates, recog.aggregate(TEST[0], names, **vars(predicted)))
    assert emptied == 1


def test_view_kernel_matches_its_twin():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((9, 6), np.float32)
    rest = rng.normal(size=(4, 6)), rng.integers(4, size=9), rng.random(9), 0.7
    expected = naive.place(points, *rest)
    views._place(points, *rest)
    np.testing.assert_allclose(points, expected, atol=1e-6)


def test_a_sweep_shows_what_the_head_gains():
    model = ViewClusters(classes=40, dimensions=64)
    swept = {"aggregation": ["average", "both"]}
    table = ls.sim.sweep(model, swept, far=0.01, trials=4, rng=0, n_jobs=1).summary()
    tar = table.query("metric == 'tar' and method == 'baseline'").set_index("aggregation")["mean"]
    assert tar["both"] > tar["average"] + 0.01


@pytest.mark.parametrize("bad", [{"poor": 2}, {"views": 0}, {"classes": 3}, {"classes": 10**11}])
def test_bad_view_models(bad):
    with pytest.raises(ValueError, match=r"poor|views|non_mated|GB"):
        ViewClusters(**bad)


def test_the_kernel_fit_keeps_blas_serial_and_ignores_the_thread_count(monkeypatch):
    from threadpoolctl import threadpool_info

    rng = np.random.default_rng(0)
    labels = np.arange(10).repeat(6)
    embeddings = rng.normal(size=(10, 8))[labels] + rng.normal(size=(60, 8))
    threads, cholesky = set(), np.linalg.cholesky

    def watched(matrix):
        if not threads:
            threads.add(min(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"))
        return cholesky(matrix)

    monkeypatch.setattr(np.linalg, "cholesky", watched)
    found = []
    for count in (3, 1):
        monkeypatch.setattr("localscore._machine.thread_count", lambda count=count: count)
        found.append(recog.Head().fit(embeddings, labels).predict(embeddings).ccs)
    assert threads == {1}
    np.testing.assert_allclose(*found, atol=1e-9)


def test_one_embedding_needs_no_batch_axis():
    head = recog.Head("linear").fit(*TRAIN)
    assert head.predict(TEST[0][0].tolist()).ccs == pytest.approx(head.predict(TEST[0][:1]).ccs)
