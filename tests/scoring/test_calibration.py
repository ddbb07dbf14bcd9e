import dataclasses
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import localscore as ls

pytestmark = pytest.mark.filterwarnings("ignore:.*falls back")
METHODS = ["baseline", "localscore", "fitted"]


def people(rng, subjects, samples, first=0):
    """Subjects whose samples score much alike, and who differ in how noisy they are."""
    centres = rng.normal(size=(subjects, 1, 24))
    noise = 0.6 * rng.lognormal(0, 0.3, (subjects, 1, 1))
    x = centres + noise * rng.normal(size=(subjects, samples, 24))
    return x.reshape(-1, 24), first + np.arange(subjects).repeat(samples)


@pytest.fixture
def data():
    return people(np.random.default_rng(0), 100, 6)


def false_rates(gallery, strangers):
    far = (gallery.score(strangers[:1000]) > gallery.calibration.far_threshold).mean()
    return gallery.identify(strangers).accepted.mean(), far


@pytest.mark.parametrize("method", METHODS)
def test_targets_hold_for_unseen_people_after_saving_and_tripling(method, tmp_path):
    found = []
    for rng in map(np.random.default_rng, range(30)):
        gallery, strangers = ls.Gallery(*people(rng, 100, 5)), people(rng, 4000, 1)[0]
        gallery.calibrate(fpir=0.01, far=1e-3, method=method)
        gallery.save(tmp_path / "people.npz")
        gallery = ls.Gallery.load(tmp_path / "people.npz")
        before = false_rates(gallery, strangers)
        gallery.add(*people(rng, 200, 5, first=100))
        found.append([before, false_rates(gallery, strangers)])
    ratios = np.mean(found, axis=0) / [0.01, 1e-3]
    assert ((ratios > 0.6) & (ratios < 1.15)).all(), ratios


@pytest.mark.parametrize(("subjects", "fpir"), [(100, 0.05), (400, 0.01)])
def test_confidence_makes_the_target_an_upper_bound(subjects, fpir):
    strangers, found = people(np.random.default_rng(99), 100_000, 1)[0], []
    for rng in map(np.random.default_rng, range(20)):
        gallery = ls.Gallery(*people(rng, subjects, 6))
        gallery.calibrate(fpir, method="baseline", confidence=0.95)
        found.append(gallery.identify(strangers).accepted.mean() / fpir)
    assert np.mean(np.less_equal(found, 1)) >= 0.9
    assert np.mean(found) >= 0.2


def test_a_refusal_says_what_can_be_resolved_and_changes_nothing(data):
    gallery = ls.Gallery(data[0][:98], data[1][:98])
    with pytest.raises(ValueError, match=r"lowest FPIR .* is 1.011%; 1% takes 99"):
        gallery.calibrate(0.01)
    assert gallery.calibration is None
    assert ls.Gallery(data[0][:99], data[1][:99]).calibrate(0.01).threshold > 0
    with pytest.raises(ValueError, match=r"100 subjects .* takes 299"):
        ls.Gallery(*data).calibrate(0.01, confidence=0.95)


def test_decisions_name_nobody_who_was_rejected_and_agree_with_their_p_values(data):
    gallery, strangers = ls.Gallery(*data), people(np.random.default_rng(1), 5000, 1)[0]
    gallery.calibrate(0.05, 0.01)
    for decisions, rate in (
        (gallery.identify(strangers), 0.05),
        (gallery.authenticate(strangers, 3), 0.01),
    ):
        assert_array_equal(decisions.labels == "unknown", ~decisions.accepted)
        assert_array_equal(decisions.p_values <= rate, decisions.accepted)
        assert np.mean(decisions.p_values < 0.4) == pytest.approx(0.4, abs=0.1)
    assert gallery.identify(data[0][:12] + 0.01).labels.tolist() == data[1][:12].tolist()


def test_settings_are_kept_and_a_threshold_never_serves_others(data, tmp_path):
    gallery = ls.Gallery(*data, similarity="euclidean")
    first = gallery.calibrate(0.05, method="baseline", pooling="max")
    assert first.distance == pytest.approx(1 / first.threshold - 1)
    gallery.save(tmp_path / "people.npz")
    gallery = ls.Gallery.load(tmp_path / "people.npz")
    assert gallery.calibration.threshold == first.threshold
    assert_array_equal(
        gallery.score(data[0][:3]), gallery.score(data[0][:3], method="baseline", pooling="max")
    )
    assert gallery.calibrate(far=0.01).threshold == first.threshold
    gallery.use(method="double")
    assert gallery.calibration.threshold == pytest.approx(2 * first.threshold)


def test_a_change_is_kept_even_where_decisions_must_stop(data, tmp_path):
    gallery = ls.Gallery(*data)
    gallery.calibrate(0.01)
    gallery.remove(range(95))
    gallery.save(tmp_path / "people.npz")
    gallery = ls.Gallery.load(tmp_path / "people.npz")
    assert len(gallery.subjects) == 5
    with pytest.raises(ValueError, match="no decision can be made: FPIR 1% cannot be resolved"):
        gallery.identify(data[0])
    gallery.add(data[0][:300], data[1][:300])
    assert gallery.identify(data[0][:1]).accepted.all()


def test_removing_a_subject_erases_their_calibration_probes(data, tmp_path):
    x, y = data
    gallery = ls.Gallery(x[::2], y[::2], clusters=2)
    with pytest.raises(ValueError, match="calibrate with labelled probes"):
        gallery.calibrate()
    gallery.calibrate(probes=x[1::2], probe_labels=y[1::2])
    gallery.remove(7)
    gallery.save(tmp_path / "people.npz")
    with np.load(tmp_path / "people.npz") as stored:
        assert set(stored["calibration_labels"]) == set(y) - {7}
        assert len(stored["calibration_probes"]) == 297


@pytest.mark.parametrize("pooling", ["center", "max", "evm"])
def test_evaluate_gives_the_thresholds_that_calibration_sets(data, pooling):
    x, y = data
    enrolled = (np.arange(600) % 2 == 0) & (y < 80)
    gallery, probes, labels = ls.Gallery(x[enrolled], y[enrolled]), x[1::2], y[1::2]
    methods = [*METHODS, "naive", "one-to-one"]
    report = ls.evaluate(
        gallery, probes, labels, method=methods, pooling=pooling, fpir=[0.05, 1e-4], far=0.01
    )
    found = report.summary().set_index(["method", "target"])["threshold"]
    for method in methods:
        calibration = gallery.calibrate(0.05, 0.01, method, pooling, 1, probes, labels)
        assert found[method][[0.05, 0.01]].tolist() == [
            calibration.threshold,
            calibration.far_threshold,
        ]
        assert np.isnan(found[method, 1e-4])
    assert any("no threshold to deploy: FPIR 0.01%" in note for note in report.notes)
    assert_array_equal(report.gains()["resolved"], report.gains()["target"] != 1e-4)


@pytest.mark.parametrize("threshold", [1.3, 0.2])
def test_an_audit_counts_what_a_fixed_threshold_admits(data, threshold):
    x, y = data
    gallery, probes, labels = ls.Gallery(x[::2], y[::2]), x[1::2], y[1::2]
    (audit,) = (
        ls.evaluate(gallery, probes, labels, threshold=threshold, splits=2)
        .audit()
        .to_dict("records")
    )
    strangers = np.concatenate([
        ls.Gallery(x[::2][y[::2] != one], y[::2][y[::2] != one]).score(probes[labels == one])
        for one in range(100)
    ])  # fmt: skip
    own = gallery.verify(probes, labels)
    assert_allclose(
        [audit["fpir"], audit["far"], audit["tar"]],
        [
            min(1, (strangers.max(axis=1) > threshold).mean() * 100 / 99),  # One more is enrolled.
            (strangers > threshold).mean(),
            (own > threshold).mean(),
        ],
    )


def test_a_score_matrix_and_a_fusion_calibrate_on_their_probes(data):
    x, y = data
    matrix = x[1::2] @ x[::2].T
    gallery = ls.ScoreGallery(y[::2])
    gallery.calibrate(0.05, probes=matrix, probe_labels=y[1::2])
    strangers = people(np.random.default_rng(1), 3000, 1)[0] @ x[::2].T
    assert 0.02 < gallery.identify(strangers).accepted.mean() < 0.08
    both = {"a": gallery, "b": ls.Gallery(x[::2], y[::2])}
    report = ls.evaluate(
        both,
        {"a": matrix, "b": x[1::2]},
        y[1::2],
        method="baseline",
        splits=2,
        fusion_weights={"a": 0, "b": 1},
    )
    found = report.summary().query("metric == 'fnir'").set_index("modality")["threshold"]
    mean, spread = report.protocol["fusion_scales"]["mean+center"]["b"]
    assert_allclose(found["fused"], (found["b"] - mean) / spread)


def test_the_version_2_file_opens_whole():
    with warnings.catch_warnings(action="error"):
        gallery = ls.Gallery.load(Path(__file__).parents[1] / "stored" / "gallery-v2.npz")
    stored = gallery.calibration
    assert (str(gallery.scoring), dataclasses.astuple(stored.targets)) == (
        "localscore (max, k = 2)",
        (0.05, 0.01, None),
    )
    again = gallery.calibrate()
    assert_allclose(
        [again.threshold, again.far_threshold], [stored.threshold, stored.far_threshold]
    )


@pytest.mark.parametrize("splits", [0, 3])
def test_thresholds_recalled_from_an_evaluation_are_exact_with_ties_and_cameras(data, splits):
    x, y = data[0][:, :5].round(), data[1]
    enrolled, cameras = (np.arange(600) % 2 == 0) & (y < 80), np.arange(300) % 2
    gallery = ls.Gallery(x[enrolled], y[enrolled], similarity="euclidean", cameras=cameras[:240])
    options = {"method": "localscore", "pooling": "max", "k": 2, "fpir": 0.3, "far": 0.02}
    report = ls.evaluate(
        gallery,
        x[1::2],
        y[1::2],
        probe_cameras=cameras,
        splits=splits,
        allow_overlap=True,
        **options,
    )
    calibration = gallery.calibrate(probes=x[1::2], probe_labels=y[1::2], **options)
    assert report.summary()["threshold"][:2].tolist() == [
        calibration.threshold,
        calibration.far_threshold,
    ]


def test_strangers_may_have_names_beside_integer_labels_and_nobody_is_enrolled_as_unknown():
    x, y = ls.sim.demo_embeddings(60)
    gallery, names = ls.Gallery(x[y < 30], y[y < 30]), np.where(y < 50, y.astype(str), "unknown")
    numbered = gallery.calibrate(probes=x, probe_labels=np.where(y < 50, y, -1)).threshold
    assert gallery.calibrate(probes=x, probe_labels=names).threshold == numbered
    names = np.where(y == 40, "ann", names)
    assert gallery.calibrate(probes=x, probe_labels=names).threshold == numbered
    gallery = ls.Gallery(x, y.astype(str))
    gallery.calibrate()
    with pytest.raises(ValueError, match="for rejected probes"):
        gallery.add(x[0] + 1, "unknown")


def test_a_decision_just_after_a_change_warns_once_of_a_fallback():
    x, y = ls.sim.demo_embeddings()
    gallery = ls.Gallery(x[y < 60], y[y < 60], clusters=2)
    with pytest.warns(UserWarning, match="falls back"):
        gallery.calibrate(0.1, method="learned", probes=x[y >= 70], probe_labels=y[y >= 70])
    gallery.remove([0])
    with pytest.warns(UserWarning, match="falls back") as said:
        gallery.identify(x[0])
    assert [one.filename for one in said] == [__file__]
