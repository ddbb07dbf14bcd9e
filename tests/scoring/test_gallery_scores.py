import naive_scoring as naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import localscore as ls
from localscore.scoring import comparison, samples
from localscore.scoring.galleries import building
from localscore.scoring.poolings import by_samples as pooling

SIMILARITIES = ["cosine", "euclidean"]
POOLINGS = ["center", "mean", "max", "min", "evm", "rerank"]
METHODS = ["baseline", "localscore", "one-to-one", "naive", "constant", "double", "knn-mean"]


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("pool", POOLINGS)
@pytest.mark.parametrize("shape", [{}, {"dimensions": 2, "noise": 0.2}, {"parts": 3}])
def test_every_pooling_and_method_matches_its_twin(similarity, pool, shape):
    x, y, probes, _ = naive.clouds(1, **shape)
    gallery = ls.Gallery(x, y, similarity=similarity)
    for method in METHODS if pool in ("center", "max") else ["baseline", "one-to-one"]:
        got = gallery.score(probes, pooling=pool, method=method, k=3)
        assert_allclose(got, naive.score(probes, x, y, similarity, pool, method, 3), atol=2e-5)
        found = gallery.search(probes, pooling=pool, method=method, k=3, top=4)
        assert_array_equal(found.scores, np.sort(got)[:, :-5:-1])
        assert_array_equal(found.labels, np.argsort(-got, kind="stable")[:, :4])


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("pool", POOLINGS)
def test_row_order_batches_and_block_sizes_leave_no_trace(similarity, pool, monkeypatch):
    x, y, probes, _ = naive.clouds(2, subjects=30)
    expected = ls.Gallery(x, y, similarity=similarity).score(probes, pooling=pool)
    monkeypatch.setattr(samples, "_CACHED_VALUES", 100)
    monkeypatch.setattr(samples, "_CHUNK_VALUES", 700)
    monkeypatch.setattr(comparison, "BLOCK_SCORES", 1)
    monkeypatch.setattr(pooling, "_CHUNK_SAMPLES", 9)
    order = np.random.default_rng(0).permutation(len(x))
    gallery = ls.Gallery(x[order], y[order], similarity=similarity)
    assert_array_equal(gallery.score(probes, pooling=pool), expected)
    assert_array_equal(
        [gallery.score(probe, pooling=pool)[0] for probe in probes[:9]], expected[:9]
    )


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("pool", ["center", "mean", "max", "min"])
@pytest.mark.parametrize("method", ["localscore", "one-to-one"])
def test_a_probe_ignores_its_own_subject_on_its_own_camera(similarity, pool, method):
    x, y, probes, truth = naive.clouds(3)
    rng = np.random.default_rng(0)
    cameras, probe_cameras = rng.integers(3, size=len(x)), rng.integers(4, size=len(probes))
    gallery = ls.Gallery(x, y, similarity=similarity, cameras=cameras)
    keep = ~gallery.compare(probes, truth, probe_cameras).stranded()
    assert 0 < keep.sum() < len(keep)
    options = {"pooling": pool, "method": method, "k": 2}
    with pytest.raises(ValueError, match="only on their own camera"):
        gallery.score(probes, probe_labels=truth, probe_cameras=probe_cameras)
    probes, truth, probe_cameras = probes[keep], truth[keep], probe_cameras[keep]
    assert_allclose(
        gallery.score(probes, probe_labels=truth, probe_cameras=probe_cameras, **options),
        naive.score_with_cameras(
            probes, truth, probe_cameras, x, y, cameras, similarity=similarity, **options
        ),
        atol=1e-9,
    )


def test_the_toy_example_of_figure_2():
    # The text gives: a top score of 0.7 with a k-NN score of 0.95; a genuine 0.9 with 0.65; an
    # impostor 0.7 with 0.85; and a non-mated maximum that goes from 0.8 to 1.4.
    subject = np.array([[0.7, 0.3, 0.2], [0.2, 0.9, 0.3], [0.7, 0.1, 0.75], [0.8, 0.2, 0.1]])
    media = np.array([[0.95, 0.4], [0.3, 0.65], [0.85, 0.2], [0.6, 0.1]])
    scores = ls.local_score(subject, media)
    assert_allclose(scores, [[1.65, 0.3, 0.2], [0.2, 1.55, 0.3], [0.7, 0.1, 1.6], [1.4, 0.2, 0.1]])
    mates = [0, 1, 2, -1]
    assert ls.metrics.fnir_at_fpir(subject, mates).hits == 1
    assert ls.metrics.fnir_at_fpir(scores, mates).hits == 3
    averaged = ls.scoring.METHODS["naive"]().rescore(
        subject, ls.scoring.Context(None, media.max(axis=1, keepdims=True), 1, None)
    )
    assert averaged[2, 0] == pytest.approx(0.775) == averaged[1, 1]


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_theorem_2_ranks_never_change(seed, k):
    rng = np.random.default_rng(seed)
    subject, media = rng.integers(-3, 4, (20, 6)) / 4, rng.uniform(-1, 0.5, (20, 5))
    before, mates = subject.copy(), rng.integers(6, size=20)
    scores = ls.local_score(subject, media, k)
    assert_array_equal(subject, before)
    assert_array_equal(ls.metrics.cmc(scores, mates), ls.metrics.cmc(subject, mates))
    assert_array_equal(np.argsort(scores, kind="stable"), np.argsort(subject, kind="stable"))


def test_every_subject_tied_for_the_top_is_boosted():
    x = np.random.default_rng(0).normal(size=(400, 67)).astype("f4")
    x[399] = x[0]
    gallery = ls.Gallery(x, np.arange(400))
    probe = x[0] + 0.1
    scores = gallery.score(probe)[0]
    assert scores[0] == scores[399] > 1.9
    assert_array_equal(gallery.search(probe, top=2).scores[0], scores[[0, 399]])


def test_half_precision_does_not_overflow():
    twelves = np.full((1, 512), 12, np.float16)
    assert ls.Gallery(twelves, [0]).score(twelves, method="baseline") == 1


@pytest.mark.parametrize("dimensions", [2, 128])
def test_distances_far_from_the_origin_do_not_cancel(dimensions):
    x = np.full((300, dimensions), 10_000, np.float32)
    x[1:] += np.random.default_rng(0).normal(0, 5000, (299, dimensions)).astype("f4")
    probe = x[0].copy()
    probe[0] += 1
    gallery = ls.Gallery(x, np.arange(300), similarity="euclidean")
    assert gallery.score(probe, method="baseline")[0, 0] == 0.5
    assert gallery.search(probe).scores[0, 0] == 1.0


def test_a_score_matrix_gives_what_its_embeddings_give():
    x, y, probes, _ = naive.clouds(4)
    apart = 1 / naive.similarities(probes, x, "euclidean") - 1
    for pool in ("mean", "max", "min"):
        assert_allclose(
            ls.ScoreGallery(y, distance=True).score(apart, pooling=pool, k=2),
            ls.Gallery(x, y, similarity="euclidean").score(probes, pooling=pool, k=2),
        )
    with pytest.raises(ValueError, match="needs embeddings"):
        ls.ScoreGallery(y).score(apart, pooling="center")
    with pytest.raises(ValueError, match="one column for each"):
        ls.ScoreGallery(y).score(apart.T)


def test_templates_replace_centres_and_weights_shape_them():
    x, y, probes, _ = naive.clouds(5)
    templates = np.random.default_rng(0).normal(size=(12, 32))
    gallery = ls.Gallery(x, y, templates=templates[::-1], template_labels=np.arange(12)[::-1])
    assert_allclose(
        gallery.score(probes, pooling="template"),
        ls.local_score(naive.similarities(probes, templates), naive.similarities(probes, x)),
        atol=1e-9,
    )
    weights = np.random.default_rng(1).integers(3, size=len(x))
    weights[np.unique(y, return_index=True)[1]] += 1
    repeated = ls.Gallery(x.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(ls.Gallery(x, y, weights=weights).score(probes), repeated.score(probes))


def test_data_frames_lists_and_text_labels():
    x, y, probes, _ = naive.clouds(6)
    gallery = ls.Gallery(pd.DataFrame(x), pd.Series([f"{label:04d}" for label in y]))
    assert gallery.subjects[2] == "0002"
    assert_array_equal(gallery.score(probes.tolist()), ls.Gallery(x, y).score(probes))
    with pytest.raises(ValueError, match='"0002" is not 2'):
        gallery.verify(probes[0], 2)


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    x, y, probes, _ = naive.clouds(6)
    gallery = ls.Gallery(torch.tensor(x, requires_grad=True), torch.tensor(y))
    assert_array_equal(gallery.score(torch.tensor(probes)), ls.Gallery(x, y).score(probes))


GOOD = np.eye(4)


def spoiled(value):
    values = GOOD.copy()
    values[2] = value
    return values


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ls.Gallery(spoiled(np.nan), range(4)), "NaN or infinite values in rows 2"),
        (lambda: ls.Gallery(spoiled(np.inf), range(4)), "NaN or infinite values in rows 2"),
        (lambda: ls.Gallery(spoiled(0), range(4)), "zero vectors in rows 2"),
        (lambda: ls.Gallery(spoiled(1e200), range(4)), "norms past 1e15 in rows 2"),
        (lambda: ls.Gallery(GOOD, range(3)), "3 values for 4 rows"),
        (lambda: ls.Gallery(GOOD, ["a", None, "b", "c"]), "rows 1"),
        (lambda: ls.Gallery(GOOD, [0, 1, np.nan, 2]), "rows 2"),
        (lambda: ls.Gallery(GOOD[:0], []), "no empty axis"),
        (lambda: ls.Gallery(GOOD, range(4), similarity="dot"), "unknown similarity"),
        (lambda: ls.Gallery(GOOD, range(4), clusters=0), "clusters must be"),
        (lambda: ls.Gallery(GOOD, range(4), weights=[1, 0, 1, 1]), "0 for subjects 1"),
        (lambda: ls.Gallery(GOOD, range(4), templates=GOOD[:3]), "3 templates for 4"),
        (lambda: ls.Gallery(GOOD, range(4)).score(spoiled(np.nan)), "probes has NaN"),
        (lambda: ls.Gallery(GOOD, range(4)).score(np.eye(3)), "same encoder"),
        (lambda: ls.Gallery(GOOD, range(4)).score(GOOD, k=0), "k must be"),
        (lambda: ls.Gallery(GOOD, range(4)).score(GOOD, k=5), "only 4 samples"),
        (lambda: ls.Gallery(GOOD, range(4)).score(GOOD, method="best"), "unknown method"),
        (lambda: ls.Gallery(GOOD, range(4)).score(GOOD, pooling="template"), "with templates"),
        (lambda: ls.Gallery(GOOD, range(4)).search(GOOD, top=5), "only 4 subjects"),
        (lambda: ls.Gallery(GOOD, range(4)).verify(GOOD, 9), "9 are not in the gallery"),
        (lambda: ls.Gallery(GOOD, [0] * 4).score(GOOD, pooling="evm"), "two subjects"),
        (lambda: ls.local_score(GOOD, GOOD, k=5), "only 4 samples"),
        (lambda: ls.local_score(GOOD, GOOD[:2]), "same probes"),
        (lambda: ls.local_score(GOOD, spoiled(np.nan)), "rows 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_matrix_past_memory_is_refused_with_the_alternative():
    points = np.random.default_rng(0).normal(size=(400_000, 2))
    with pytest.raises(ValueError, match=r"1,280\.0 GB.*use search"):
        ls.Gallery(points, np.arange(len(points))).score(points)


def test_a_centre_is_right_when_the_hidden_camera_holds_nearly_all_the_weight():
    x = np.random.default_rng(0).normal(size=(6, 8))
    labels, cameras = np.repeat([0, 1], 3), np.tile([0, 1, 2], 2)
    weights = np.array([1e-30, 1, 3e-30, 2e-15, 1e-15, 1])
    gallery = ls.Gallery(x, labels, similarity="euclidean", cameras=cameras, weights=weights)
    got = gallery.score(x, method="baseline", probe_labels=labels, probe_cameras=cameras)
    for probe, label in enumerate(labels):
        rest = (labels == label) & (cameras != cameras[probe])
        centre = np.average(x[rest], axis=0, weights=weights[rest])
        assert got[probe, label] == pytest.approx(1 / (1 + np.linalg.norm(x[probe] - centre)))


def test_magnitudes_that_would_spoil_a_score_are_refused():
    with pytest.raises(ValueError, match="norm under 1e-150"):
        ls.Gallery([[3e-162, 1e-162]], [0])
    with pytest.raises(ValueError, match="weights cannot exceed"):
        ls.Gallery(np.eye(2), [0, 0], weights=[1e308, 1e308])


@given(st.integers(0, 10**6), st.sampled_from([1, 3, 500]), st.sampled_from([0, 8, 60]))
def test_the_quick_order_of_samples_is_lexsorts(seed, subjects, dropped):
    rng = np.random.default_rng(seed)
    hashes = rng.integers(2**64, size=40, dtype=np.uint64) >> dropped
    keys = [rng.integers(3, size=40), hashes, rng.integers(subjects, size=40)]
    np.testing.assert_array_equal(building._lexsorted(keys), np.lexsort(keys))
