import subprocess
import sys

import naive_recognizability as naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from localscore import recognizability as recog


@given(st.integers(0, 999), st.sampled_from([(3,), (40,), (5, 3)]), st.booleans())
def test_labels_match_the_definition(seed, shape, leave_one_out):
    rng = np.random.default_rng(seed)
    names = np.r_[0, 1, rng.integers(0, 25, 40)] * 1000 ** (seed % 2)
    embeddings = (rng.normal(size=(42, *shape)).T * rng.uniform(0.1, 9, 42)).T + 20 * (seed % 3)
    found = recog.labels(embeddings, names, leave_one_out=leave_one_out)
    ccs, nnccs = naive.labels(embeddings, names, leave_one_out)
    np.testing.assert_allclose(
        [found.ccs, found.nnccs, found.ccas], [ccs, nnccs, ccs - nnccs], atol=1e-9
    )
    assert found.usable.tolist() == [(names == name).sum() > 1 for name in names]


def test_centres_are_means_of_raw_embeddings():
    found = recog.labels([[3, 0], [0, 4], [-1, 0], [-2, 0]], ["a", "a", "b", "b"])
    np.testing.assert_allclose(found.ccs, [0.6, 0.8, 1, 1])
    np.testing.assert_allclose(found.nnccs, [-1, 0, -0.6, -0.6], atol=1e-7)


def test_gallery_gives_the_centres():
    gallery = {"gallery": [[1, 0], [0, 1]], "gallery_labels": ["a", "b"]}
    found = recog.labels([[4, 3], [0, 1], [3, 4]], ["a", "b", "stranger"], **gallery)
    np.testing.assert_allclose(found.ccs, [0.8, 1, np.nan])
    np.testing.assert_allclose(found.nnccs, [0.6, 0, 0.8], atol=1e-7)
    assert found.usable.tolist() == [True, False, False]  # The second is its own gallery.


def test_leave_one_out_removes_only_samples_that_the_gallery_holds():
    gallery = {"gallery": [[1, 0], [0, 1], [-1, 0]], "gallery_labels": [0, 0, 1]}
    found = recog.labels([[1, 0], [2, 0]], [0, 0], leave_one_out=True, **gallery)
    np.testing.assert_allclose(found.ccs, [0, 0.5**0.5])


def test_identical_identities_have_no_margin():
    rows = np.random.default_rng(0).normal(size=(20, 33)).astype(np.float32)
    assert recog.labels(np.r_[rows, rows], np.arange(40) // 5).ccas.max() == 0


@pytest.mark.parametrize(
    ("embeddings", "names", "options", "message"),
    [
        (np.eye(2), [0, 0], {}, "too few identities"),
        (np.eye(2), [0], {}, "one per row"),
        ([[1, 0], [0, 0]], [0, 1], {}, "zero vectors in rows 1"),
        ([[1, 0], [np.nan, 0]], [0, 1], {}, "rows 1"),
        (np.eye(2), [0, 1], {"gallery": np.eye(2)}, "together"),
        (np.eye(2), [0, 1], {"gallery": np.eye(2), "gallery_labels": ["0", "1"]}, "no label"),
        (np.eye(2), [0, 1], {"gallery": np.eye(3), "gallery_labels": [0, 1, 2]}, "same encoder"),
    ],
)
def test_bad_input(embeddings, names, options, message):
    with pytest.raises(ValueError, match=message):
        recog.labels(embeddings, names, **options)


def test_calibration_recovers_the_log_odds_of_crowded_scores():
    ccs, nnccs = np.random.default_rng(0).normal([[0.98], [0.97]], 0.005, (2, 20_000))
    f = recog.Calibration.fit(ccs, nnccs)
    assert f.slope == pytest.approx(0.01 / 0.005**2, rel=0.03)
    assert f(0.975) == pytest.approx(0.5, abs=0.01)


def test_calibration_of_separated_scores_meets_platts_targets():
    f = recog.Calibration.fit([0.9] * 8, [0.8] * 8)
    np.testing.assert_allclose(f([0.9, 0.8]), [0.9, 0.1], atol=1e-6)
    with pytest.raises(ValueError, match="check the labels"):
        recog.Calibration.fit([0.8], [0.9])


def test_calibration_keeps_the_sign_of_ccas():
    rng = np.random.default_rng(1)
    names = np.arange(200) % 20
    true = recog.labels(rng.normal(size=(20, 8))[names] + rng.normal(9, 1, (200, 8)), names)
    calibrated = true.calibrated()
    assert 0 < (true.ccas > 0).mean() < 1
    np.testing.assert_array_equal(calibrated.ccas > 0, true.ccas > 0)
    assert calibrated.ccas.std() > 10 * true.ccas.std()


def test_no_name_imports_torch():
    code = (
        "import sys, localscore.recognizability as r; [getattr(r, name) for name in r.__all__];"
        "assert not {'torch', 'timm', 'onnxruntime'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
