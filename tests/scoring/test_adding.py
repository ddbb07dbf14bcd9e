import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import localscore as ls
from localscore.scoring._search import index
from localscore.scoring.galleries.building import as_arrays


def rows(size, seed=0):
    return np.random.default_rng(seed).standard_normal((size, 32), "f4")


def assert_same(gallery, fresh, probes, poolings=("center", "max")):
    ours, theirs = as_arrays(gallery.enrolled), as_arrays(fresh.enrolled)
    assert ours.keys() == theirs.keys()
    for name in ours:
        # A cluster's sources are a set.
        order = np.sort if name.startswith("source") else np.asarray
        assert_array_equal(order(ours[name]), order(theirs[name]), strict=True)
    for pooling in poolings:
        found, expected = (
            one.search(probes, k=3, top=4, pooling=pooling) for one in (gallery, fresh)
        )
        assert_array_equal(found.labels, expected.labels)
        assert_array_equal(found.scores, expected.scores)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sets(st.sampled_from(["text", "cameras", "weights", "euclidean"])))
def test_adding_between_searches_equals_building_afresh(seed, traits):
    rng = np.random.default_rng(seed)
    x = rows(500, seed)[rng.integers(500, size=800)]  # Copies tie, within subjects and across.
    y = np.r_[2 * rng.integers(150, size=600), rng.integers(-3, 320, size=200)]
    columns = {"labels": y.astype("U3").astype(object) if "text" in traits else y}
    if "cameras" in traits:
        columns["cameras"] = np.r_[2 * rng.integers(2, size=600), rng.integers(-1, 4, size=200)]
        columns["labels"] = np.where(y == -1, columns["labels"][0], columns["labels"])
    if "weights" in traits:
        columns["weights"] = rng.random(800) + 0.1
    similarity = "euclidean" if "euclidean" in traits else "cosine"

    def some(span):
        return {"embeddings": x[span]} | {name: values[span] for name, values in columns.items()}

    gallery, done = ls.Gallery(**some(slice(600)), similarity=similarity), 600
    for size in rng.choice([1, 2, 7, 33], 6):
        if rng.random() < 0.7:
            fresh = ls.Gallery(**some(slice(done)), similarity=similarity)
            assert_same(gallery, fresh, x[done - 9 : done + 3])
        gallery.add(**some(slice(done, done + size)))
        done += size
    assert_same(gallery, ls.Gallery(**some(slice(done)), similarity=similarity), x[590:])


@pytest.mark.parametrize("clusters", [None, 2])
def test_adding_templates_and_clusters(clusters):
    x, y, templates = rows(900), np.arange(900) // 3, rows(300, 1)
    late, poolings = np.isin(y, (0, 150, 299)), ("center", "template")
    gallery = ls.Gallery(
        x[~late], y[~late], templates=templates[np.unique(y[~late])], clusters=clusters
    )
    for subject in (150, 0, 299):
        for pooling in poolings:
            gallery.search(x[0], pooling=pooling)
        gallery.add(x[y == subject], subject, templates=templates[subject])
    fresh = ls.Gallery(x, y, templates=templates, clusters=clusters)
    assert_same(gallery, fresh, np.r_[x[late], templates[::50]], poolings)


def test_a_small_addition_copies_and_screens_only_itself(monkeypatch):
    x, y = rows(2003), np.arange(2003) // 4
    gallery, screened = ls.Gallery(x[:2000], y[:2000]), []
    gallery.search(x[0])
    before, part = gallery.enrolled, index._Part
    monkeypatch.setattr(index, "_Part", lambda *made: screened.append(made[0]) or part(*made))
    gallery.add(x[2000:], 500)
    assert gallery.search(x[2000:].sum(axis=0)).labels.item() == 500
    assert np.shares_memory(gallery.enrolled.samples.rows, before.samples.rows)
    assert np.shares_memory(gallery.enrolled.centres.samples.rows, before.centres.samples.rows)
    for old in (before.index, before.centres):
        assert next(iter(old._built.values()))[0].screen in screened
    assert before.search(before.accept(x[-1]), 1, ls.scoring.Skip())[0] < 0.9


@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))]
)
def test_copies_of_a_gallery_grow_apart(twin):
    x = rows(402)
    first = ls.Gallery(x[:400], np.arange(400))
    first.search(x[0])
    second = twin(first)
    first.add(x[400], 400)
    second.add(x[401], 400)
    assert_same(first, ls.Gallery(x[:401], np.arange(401)), x[398:])
    assert_same(second, ls.Gallery(np.delete(x, 400, axis=0), np.arange(401)), x[398:])


def test_adding_owns_the_new_rows_and_keeps_their_precision():
    x, fine = rows(400), np.random.default_rng(1).normal(size=(2, 32))
    gallery, fresh = ls.Gallery(x, np.arange(400)), ls.Gallery(np.r_[x, fine], np.arange(402))
    for row in (0, 1):
        gallery.search(x[0])
        gallery.add(fine[row], 400 + row)
    fine[:] = 1
    assert_same(gallery, fresh, x[:9])


def test_a_twin_of_an_added_label_is_noticed():
    x = rows(4)
    gallery = ls.Gallery(x[:2], ["Bo", "zed 7"])
    gallery.add(x[2], "Ann")
    for twin in ("ann", "BO", "Zed 007"):
        with pytest.raises(ValueError, match="almost alike"):
            gallery.add(x[3], twin)
