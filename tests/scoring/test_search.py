import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import naive_scoring as naive
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import localscore as ls
from localscore.scoring import Index, Samples, Skip
from localscore.scoring._search import index as index_module
from localscore.scoring._search import int8_product, int8_screen, selection
from localscore.scoring.comparison import Comparison


def awkward(kind, rng, size, width):
    values = rng.normal(size=(size, width))
    if kind == "uncentred":
        values = 0.05 * values + 1
    if kind == "duplicates":
        values = values[rng.integers(7, size=size)]
    if kind == "near duplicates":
        values = values[rng.integers(3, size=size)] + 1e-4 * values
    if kind == "outliers":
        values *= rng.lognormal(0, 3, (size, 1)) * rng.lognormal(0, 2, width)
    if kind == "extremes":  # Equal sizes fill the sums, and lone pairs the products.
        values = np.sign(values[rng.integers(2, size=size)]) * rng.choice([-1, 1], (size, 1))
        values[::3] *= np.arange(width) // 2 == 1
    if kind == "whole numbers":
        values = np.sign(values)
    return values.astype("f4")


@pytest.mark.parametrize("int8", [True, False])
@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "uncentred",
        "duplicates",
        "near duplicates",
        "outliers",
        "whole numbers",
        "extremes",
    ],
)
def test_screening_is_exact(kind, similarity, int8, monkeypatch):
    if not int8:
        monkeypatch.setattr(index_module, "int8_screen", lambda: None)
    values = awkward(kind, np.random.default_rng(0), 4500 + 70, 45)
    gallery, probes = Samples.of(values[:4500], similarity), Samples.of(values[4500:], similarity)
    full = gallery.scores(probes)
    assert_allclose(
        full[:5], naive.similarities(values[4500:4505], values[:4500], similarity), atol=1e-9
    )
    index, expected = Index(gallery), np.argsort(-full, kind="stable")
    for some, depth in ((slice(None), 1), (slice(None), 12), (slice(3, 4), 5), (slice(7), 280)):
        scores, found = index.search(probes[some], depth)
        assert_array_equal(found, expected[some, :depth])
        assert_array_equal(scores, np.take_along_axis(full[some], found, 1))


@pytest.mark.skipif(not int8_product.FEATURE, reason="the processor has no int8 product")
@pytest.mark.parametrize("width", [26, 130, 512])
@pytest.mark.parametrize("kind", ["plain", "uncentred", "outliers", "extremes"])
def test_the_int8_product_bounds_every_pair_from_above(kind, width):
    size, count = int8_product.PANEL, int8_product.PROBES
    values = awkward(kind, np.random.default_rng(1), size // 2, width)
    gallery = Samples.of(np.r_[values, -values] if kind == "extremes" else values, "euclidean")
    screen, out = int8_screen.Int8Screen(gallery), np.empty((count, size), "f4")
    probes = np.r_[values[:2], awkward(kind, np.random.default_rng(2), 2, width)][:, None]
    codes, stats = int8_screen.quantise(probes.astype(float), gallery.origin, count)
    panel(screen.codes, screen.terms, codes, *int8_screen.probe_terms(codes, stats), out)
    q, x = probes[:, 0] - gallery.origin, gallery.prepared()[:, 0] - gallery.origin
    gap = out[:, : len(x)] - (q @ x.T - (x**2).sum(axis=1) / 2)
    scale = np.outer(np.linalg.norm(q, axis=1), np.linalg.norm(x, axis=1)) + (x**2).sum(axis=1)
    assert gap.min() >= 0
    assert (gap / scale).max() < 0.1


@numba.njit
def panel(codes, terms, own_codes, own_terms, offsets, out):
    int8_product.panel_bounds(
        codes, terms, own_codes, own_terms, offsets, out, 0, 0, codes.shape[1], 0, out.shape[1]
    )


def test_this_processor_uses_its_int8_product():
    assert os.environ.get("EXPECTED_FEATURE", int8_product.FEATURE) == int8_product.FEATURE
    assert index_module.int8_screen() is (int8_product.FEATURE and int8_screen.Int8Screen)


@pytest.mark.parametrize("feature", ["+avxvnni", "+avx2"])
def test_other_processors_give_the_same_answer(feature):
    if feature not in int8_product.FEATURES or int8_product.FEATURE in (feature, None):
        pytest.skip("this processor cannot run that code, or has just done so")
    settings = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": f"+avx2,+fma,{feature}"}
    chosen = "int8_product or (screening and plain-cosine-True)"
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", chosen],
        env=os.environ | settings | {"EXPECTED_FEATURE": feature},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout


@given(
    st.integers(0, 10**6), st.integers(0, 3), st.integers(1, 9), st.sampled_from([60, 600, 9000])
)
def test_skipped_groups_cameras_and_caps(seed, cap, depth, size):
    rng = np.random.default_rng(seed)
    groups = np.sort(np.minimum(rng.integers(400, size=size), rng.integers(3, 40)))
    cameras, present = rng.integers(2, size=size), rng.random(40) < 0.8
    values = rng.normal(size=(size + 5, 32))
    gallery, probes = Samples.of(values[5:]), Samples.of(values[:5])
    own, camera = rng.choice(groups, 5), rng.integers(2, size=5) if seed % 2 else None
    hidden = (groups == own[:, None]) & (True if camera is None else cameras == camera[:, None])
    expected = naive.best_rows(
        gallery.scores(probes), depth, present[groups] & ~hidden, groups, cap
    )
    found = Index(gallery, groups, cameras).search(probes, depth, Skip(own, camera, present, cap))[
        1
    ]
    assert_array_equal(found, expected)


@given(st.integers(0, 10**6), st.integers(1, 300), st.integers(1, 700))
def test_leading_entries_of_tied_scores(seed, depth, width):
    block = np.random.default_rng(seed).integers(20, size=(3, width)).astype(float)
    assert_array_equal(selection.leading(block, depth)[1], naive.best_rows(block, depth))


@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(1, 200))
def test_few_dimensions(seed, width, k):
    values = np.random.default_rng(seed).normal(size=(230, width)).round(1)
    index = Index(Samples.of(values[:200], "euclidean"))
    expected = np.sort(naive.similarities(values[200:], values[:200], "euclidean"))[:, ::-1]
    assert_allclose(index.nearest(Samples.of(values[200:], "euclidean"), k), expected[:, :k], 1e-9)


def test_threads_agree_with_serial_searches():
    x, y, probes, _ = naive.clouds(0, subjects=900)
    expected, shared = ls.Gallery(x, y).search(probes, k=2, top=3), ls.Gallery(x, y)
    with ThreadPoolExecutor(6) as pool:
        parts = list(
            pool.map(lambda some: shared.search(some, k=2, top=3), np.array_split(probes, 24))
        )
    assert_array_equal(np.concatenate([part.scores for part in parts]), expected.scores)
    assert_array_equal(np.concatenate([part.labels for part in parts]), expected.labels)
    sent = pickle.loads(pickle.dumps(shared))
    assert_array_equal(sent.search(probes, k=2, top=3).scores, expected.scores)


def test_it_works_where_no_cache_folder_is_writable(tmp_path):
    script = (
        "import numba.core.caching as caching\n"
        "def refuse(self): raise OSError('read-only')\n"
        "caching._CacheLocator.ensure_cache_path = refuse\n"
        "import localscore as ls\n"
        "print(ls.Gallery([[1, 0], [0, 1]], [0, 1]).score([1, 0]).tolist())"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.stdout == "[[2.0, 0.0]]\n", run.stderr


@pytest.mark.parametrize("cap", [0, 2])
def test_deep_lists_come_from_a_sort_with_the_same_rules(cap):
    rng = np.random.default_rng(0)
    block = rng.integers(50, size=(3, 400)).astype(float)
    block[:, ::9], block[:, 1::31] = np.nan, -np.inf
    groups, cameras = np.arange(400) // 4, rng.integers(2, size=400)
    skip = Skip(np.array([3, -1, 99]), np.array([0, 0, 1]), np.arange(100) % 10 > 0, cap)
    hidden = (groups == skip.groups[:, None]) & (cameras == skip.cameras[:, None])
    allowed = (block > -np.inf) & skip.present[groups] & ~hidden
    assert selection.worth_sorting(330, 400)
    scores, found = selection.leading(block, 330, skip.rules(groups, cameras))
    assert_array_equal(found, naive.best_rows(block, 330, allowed, groups, cap))
    assert_array_equal(scores, np.where(found < 0, -np.inf, np.take_along_axis(block, found, 1)))


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
@pytest.mark.parametrize("kind", ["plain", "duplicates", "whole numbers"])
def test_ranks_far_down_the_list_equal_those_of_whole_rows(kind, similarity):
    rng = np.random.default_rng(0)
    values, labels = awkward(kind, rng, 4540, 32), np.r_[rng.integers(600, size=4500), :600]
    values, truth = np.r_[values, awkward(kind, rng, 600, 32)], rng.integers(600, size=40)
    cameras = np.r_[rng.integers(2, size=4500), [2] * 600]
    gallery = ls.Gallery(values[40:], labels, similarity=similarity, cameras=cameras)
    for seen_by in (None, rng.integers(2, size=40)):
        known = {"probe_labels": truth, "probe_cameras": seen_by}
        full = gallery.score(values[:40], pooling="max", method="baseline", **known)
        comparison = gallery.compare(values[:40], truth, seen_by)
        found = comparison.summary(ls.scoring.POOLINGS.resolve("max"), far=None)
        assert_array_equal(found.mate, full[np.arange(40), truth])
        assert_array_equal(found.rank, (full >= found.mate[:, None]).sum(axis=1))
        assert found.rank.max() > 100


@pytest.mark.parametrize("scale", [1e-300, 1e307])
def test_leading_entries_of_any_size(scale):
    block = scale * np.random.default_rng(0).random((3, 2100))
    assert_array_equal(selection.leading(block, 5)[1], naive.best_rows(block, 5))


@given(st.integers(0, 10**6), st.integers(1, 140), st.sampled_from([63, 64, 200, 1100]))
def test_leading_entries_that_float32_cannot_tell_apart(seed, depth, width):
    rng = np.random.default_rng(seed)
    block = rng.integers(-3, 4, (4, width)) * (1 + 1e-8 * rng.standard_normal((4, width)))
    block[1], block[2] = np.sort(block[1]), rng.choice([-1e300, -1e39, 1e39, 1e300, 0], width)
    assert_array_equal(selection.leading(block, depth)[1], naive.best_rows(block, depth))


@given(st.integers(0, 10**6), st.integers(1, 300), st.integers(1, 2000), st.sampled_from([3, 999]))
def test_the_steps_of_a_selection_equal_numpy(seed, wanted, width, levels):
    line = np.random.default_rng(seed).integers(-levels, levels, width).astype("f4")
    maxima, picked = selection.scratch(width)
    selection.bucket_maxima(line, maxima)
    low = selection.next_level(maxima, wanted, -np.inf)
    assert low == -np.inf or np.count_nonzero(line >= low) >= wanted
    assert low > -np.inf or wanted >= min(width, 256)
    count = selection.between(line, low, levels - 1.0, picked)
    expected = np.flatnonzero((line >= low) & (line < levels - 1))
    assert_array_equal(picked[:count], expected)
    selection.best_first(line, picked, count, maxima)
    assert_array_equal(np.sort(picked[:count]), expected)
    assert not 2 < count <= 128 or (np.diff(line[picked[:count]]) <= 0).all()


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
@pytest.mark.parametrize("depth", [1, 8, 400])
def test_centres_are_searched_under_the_camera_rule(similarity, depth):
    rng = np.random.default_rng(0)
    labels, cameras = np.arange(1200) // 4, np.tile([0, 0, 1, 2], 300)
    x = rng.normal(size=(1200, 32)) + 0.4 * rng.normal(size=(300, 32))[labels]
    x[600:] = x[:600]  # Each subject has a twin to tie with.
    gallery = ls.Gallery(x, labels, cameras=cameras, similarity=similarity).enrolled
    mates, seen_by = rng.integers(-1, 300, 200), rng.integers(-1, 3, 200)
    probes = Samples.of(x[4 * mates] + rng.normal(size=(200, 32)), similarity)
    comparison, centre = (
        Comparison(gallery, probes, mates, seen_by),
        ls.scoring.POOLINGS["center"](),
    )
    expected = selection.leading(np.vstack(list(comparison.blocks(centre))), depth)
    np.testing.assert_equal(comparison.search(centre, depth), expected)
