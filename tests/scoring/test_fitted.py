import naive_scoring as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import localscore as ls
from localscore.scoring import METHODS, POOLINGS, rehearsal


@pytest.fixture(scope="module")
def data():
    """Samples of uneven quality, where cohort normalisation has much to gain."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(100), 10)
    noise = rng.lognormal(0, 0.35, (1000, 1)) * rng.normal(size=(1000, 48))
    values = rng.normal(size=(100, 48))[labels] + noise
    enrol = (np.arange(1000) % 10 < 5) & (labels < 70)
    return values[enrol], labels[enrol], values[~enrol], np.where(labels < 70, labels, -1)[~enrol]


def test_it_follows_its_formula_keeps_ranks_and_lowers_fnir(data):
    x, y, probes, mates = data
    gallery = ls.Gallery(x, y, similarity="euclidean")
    plain, scores = gallery.score(probes, method="baseline"), gallery.score(probes, method="fitted")
    fit, ordered = gallery.fit(), np.sort(plain)[:, ::-1]
    knn = naive.similarities(probes, x, "euclidean").max(axis=1)
    mix = (1 - fit.knn_share) * ordered[:, 0] + fit.knn_share * knn
    cohort = ordered[:, 1 : fit.cohort + 1].mean(axis=1)
    assert_allclose(scores.max(axis=1), mix - fit.cohort_share * cohort + fit.offset)
    assert_array_equal(np.argsort(scores), np.argsort(plain))
    assert_array_equal(np.sort(scores)[:, :-1], np.sort(plain)[:, :-1])
    assert_array_equal(gallery.score(probes[7], method="fitted")[0], scores[7])
    assert_array_equal(gallery.search(probes, method="fitted").scores[:, 0], scores.max(axis=1))
    fnir = [ls.metrics.fnir_at_fpir(matrix, mates).value for matrix in (plain, scores)]
    assert fnir[1] < fnir[0] - 0.1


@pytest.mark.parametrize("pooling", ["center", "max"])
def test_each_sample_rehearses_with_itself_left_out(data, pooling):
    enrolled = ls.Gallery(*data[:2]).enrolled
    x, y = enrolled.samples.values(), enrolled.owner
    mated, _ = rehearsal.Rehearsal(enrolled, POOLINGS[pooling](), 2, 3).play(np.ones(70, bool))
    for place, row in enumerate(np.argsort(enrolled.samples.fingerprints)[:5]):
        rest = np.delete(x, row, axis=0), np.delete(y, row)
        scores = naive.score(x[row : row + 1], *rest, pooling=pooling, method="baseline")[0]
        assert mated.mate[place] == pytest.approx(scores[y[row]])
        assert_allclose(
            mated.nearest[place], np.sort(naive.similarities(x[[row]], rest[0])[0])[:-3:-1]
        )


def test_a_split_fits_as_its_own_gallery_would_even_on_a_subsample(data, monkeypatch):
    monkeypatch.setattr(rehearsal, "_MOST_PROBES", 200)
    x, y = data[:2]
    splits = list(np.random.default_rng(0).random((6, 70)) < 0.8)
    enrolled = ls.Gallery(x, y, similarity="euclidean").enrolled
    fits = METHODS["fitted"]().fitter(enrolled, POOLINGS["center"](), [1, 2], splits)
    for present in splits:
        rows = np.flatnonzero(present[y])[::-1]
        smaller = ls.Gallery(x[rows], y[rows], similarity="euclidean")
        assert fits(present) == [smaller.fit(k=k) for k in (1, 2)]
        assert not smaller.fit().fallback


def test_weights_are_saved_and_kept_until_a_refit(data, tmp_path):
    gallery = ls.Gallery(*data[:2], similarity="euclidean")
    fit = gallery.fit()
    gallery.save(tmp_path / "gallery.npz")
    assert list(ls.Gallery.load(tmp_path / "gallery.npz").enrolled.fits.values()) == [fit]
    gallery.remove(range(65))
    assert gallery.fit() == fit
    assert np.isfinite(gallery.score(data[2], method="fitted")).all()
    gallery.refit()
    assert "too small" in gallery.fit().fallback


@pytest.mark.parametrize("labels", [np.arange(300), np.zeros(300, int), np.arange(300) // 100])
def test_a_gallery_that_cannot_support_a_fit_says_so(labels):
    x = np.random.default_rng(0).normal(size=(300, 8))
    gallery = ls.Gallery(x, labels)
    with pytest.warns(UserWarning, match="falls back here: the gallery is too small"):
        scores = gallery.score(x[:5] + 0.1, method="fitted")
    assert_array_equal(scores, gallery.score(x[:5] + 0.1, method="baseline"))
