import naive_recognizability as naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from localscore import recognizability as recog
from localscore.io import ijb
from localscore.recognizability import _kernels
from localscore.recognizability.assessment import pairs

ROWS = np.array([[2.0, 0], [0, 4], [8, 8], [1, 0], [0, 3]])
IDS = ["b", "b", "b", "a", "a"]
CCS, CCAS = [0.25, 0.75, 1, -1, 0], [1, 1, 0, -1, -1]


@pytest.mark.parametrize(
    ("given_scores", "b"),
    [
        ({}, [10 / 3, 4]),
        ({"ccas": CCAS}, [1, 2]),
        ({"ccs": CCS}, [4.25, 5.5]),
        ({"ccs": CCS, "ccas": CCAS}, [0.5, 3]),
        ({"ccs": CCS, "ccas": [3, 1, 0, -1, -1], "calibrated": True}, [1.5, 1]),
    ],
)
def test_small_case(given_scores, b):
    built = recog.build_templates(ROWS, IDS, **given_scores)
    np.testing.assert_allclose(built.embeddings, [[0.5, 1.5], b])
    assert built.ids.tolist() == ["a", "b"]
    assert built.emptied == ("ccas" in given_scores)


@given(st.integers(0, 999), st.sampled_from(recog.AGGREGATIONS), st.booleans())
def test_aggregation_matches_the_twin(seed, method, pooled):
    rng = np.random.default_rng(seed)
    rows, ids = rng.normal(size=(60, 4, 2)), rng.integers(-6, 6, 60)
    ccs, ccas = rng.normal(-0.5, 1, (2, 60))
    media = rng.integers(0, 3, 60) if pooled else np.arange(60)
    found = recog.aggregate(
        rows, ids, ccs=ccs, ccas=ccas, method=method, media=media if pooled else None
    )
    np.testing.assert_allclose(
        found, naive.aggregate(rows, ids, ccs, ccas, method, media), atol=1e-12
    )


def test_threads_change_nothing(monkeypatch):
    rows, ids = np.random.default_rng(0).normal(size=(99, 5)), np.arange(99) % 7
    serial = recog.aggregate(rows, ids), recog.labels(rows, ids).ccs
    monkeypatch.setattr(_kernels, "_SERIAL_WORK", 0)
    monkeypatch.setattr(_kernels, "thread_count", lambda: 3)
    np.testing.assert_array_equal(recog.aggregate(rows, ids), serial[0])
    np.testing.assert_array_equal(recog.labels(rows, ids).ccs, serial[1])


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS, {"method": "both", "ccs": CCS}, "needs ccas"),
        (ROWS, {"method": "median"}, "choose from"),
        (ROWS, {"ccs": CCS[1:]}, "each of 5 rows"),
        (ROWS, {"ccas": [np.nan] * 5}, "NaN"),
        (np.where(ROWS == 8, np.inf, ROWS), {"ccas": CCAS}, "rows 2"),
    ],
)
def test_bad_input(rows, options, message):
    with pytest.raises(ValueError, match=message):
        recog.aggregate(rows, IDS, **options)


@pytest.mark.parametrize("shape", [(7,), (4, 3)])
def test_pair_scores_are_cosines(shape):
    rows = np.random.default_rng(0).normal(size=(3, *shape))
    found = recog.score_pairs(rows, [30, 10, 20], [10, 30], [20, 10])
    np.testing.assert_allclose(found, [naive.cosine(*rows[1:]), naive.cosine(*rows[:2])])
    with pytest.raises(ValueError, match="no samples: 11"):
        recog.score_pairs(rows, [30, 10, 20], [10], [11])


@pytest.mark.parametrize(("most", "expected"), [(10**6, 435), (20, 40)])
def test_pairs_are_distinct_and_rightly_marked(monkeypatch, most, expected):
    monkeypatch.setattr(pairs, "MOST_MATED", most)
    monkeypatch.setattr(pairs, "MOST_IMPOSTORS", most)
    rng = np.random.default_rng(0)
    names = rng.integers(0, 5, 30)
    found = pairs.Pairs.among(names, rng)
    distinct = {frozenset(pair) for pair in zip(found.first, found.second, strict=True)}
    assert len(distinct) == len(found.first) == expected
    assert (found.first != found.second).all()
    np.testing.assert_array_equal(found.mated, names[found.first] == names[found.second])


def test_random_templates_give_every_identity_a_pair():
    names = np.repeat([0, 1, 2], [1, 3, 24])
    ids = recog.random_templates(names, size=8)
    sizes = [sorted(np.unique(ids[names == n], return_counts=True)[1]) for n in range(3)]
    assert sizes == [[1], [1, 2], [8, 8, 8]]
    assert len(set(ids)) == 6


@pytest.mark.parametrize("text", ["1 11 1\n1 12 0\n", "1\t11  1 \r\n\r\n 1 12 0"])
def test_ijb_pairs(tmp_path, text):
    (path := tmp_path / "pairs.txt").write_text(text)
    assert [c.tolist() for c in ijb.read_pairs(path)] == [[1, 1], [11, 12], [True, False]]


@pytest.mark.parametrize(
    "text", ["", "\n", "a b c\n1 2 0\n", "1 2\n", "1 2 2\n", "1 2 \n", "1 NA 0"]
)
def test_bad_ijb_pairs(tmp_path, text):
    (path := tmp_path / "pairs.txt").write_text(text)
    with pytest.raises(ValueError, match=r"pairs\.txt"):
        ijb.read_pairs(path)


def test_ijb_images_are_matched_by_name(tmp_path):
    (path := tmp_path / "meta.txt").write_text("2.jpg 5 50\n10.jpg 5 51\n2.jpg 6 50\n")
    listed = ijb.read_membership(path)
    assert listed.rows_in(np.array(["crop/10.jpg", "crop/2.jpg"]), 2).tolist() == [1, 0, 1]
    with pytest.raises(ValueError, match=r"10\.jpg have no embedding"):
        listed.rows_in(np.array(["2.jpg"]), 1)
    with pytest.raises(ValueError, match="2 embeddings for 3"):
        listed.rows_in(None, 2)
