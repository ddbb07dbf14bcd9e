from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import naive_scoring as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import localscore as ls
from localscore import _files

STORED = Path(__file__).parents[1] / "stored"


def modes(seed=0):
    """Four subjects, each with three tight clusters of unequal size."""
    rng = np.random.default_rng(seed)
    mode = np.repeat(np.arange(12), np.tile([2, 5, 9], 4))
    return (
        rng.normal(size=(12, 16))[mode] + 0.01 * rng.normal(size=(len(mode), 16)),
        mode // 3,
        mode,
    )


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
def test_clusters_find_the_modes_and_keep_the_centre(similarity):
    x, y, mode = modes()
    rows = naive.unit(x) if similarity == "cosine" else x
    centroids = [rows[mode == one].mean(axis=0) for one in range(12)]
    probes = np.random.default_rng(1).normal(size=(9, 16))
    gallery = ls.Gallery(x, y, similarity=similarity, clusters=3)
    assert (len(gallery), gallery.original_size) == (12, 64)
    centres = naive.score(probes, x, y, similarity, method="baseline")
    expected = ls.local_score(centres, naive.similarities(probes, centroids, similarity), k=2)
    assert_allclose(gallery.score(probes, k=2), expected, atol=1e-9)


def test_clusters_are_a_fixed_point_of_lloyd_and_ignore_row_order_and_other_subjects():
    x, y, probes, _ = naive.clouds(0, most=40)
    gallery = ls.Gallery(x, y, similarity="euclidean", clusters=4)
    own = gallery.enrolled.samples.values()[gallery.enrolled.owner == 3]
    closest = naive.similarities(x[y == 3], own, "euclidean").argmax(axis=1)
    assert_allclose(own, [x[y == 3][closest == one].mean(axis=0) for one in range(len(own))])
    order = np.random.default_rng(0).permutation(np.flatnonzero(y > 0))
    gallery.remove(0)
    other = ls.Gallery(x[order], y[order], similarity="euclidean", clusters=4)
    assert_array_equal(gallery.score(probes), other.score(probes))
    assert gallery.original_size == len(order)


def test_more_clusters_than_samples_keeps_them_all():
    x, y, probes, _ = naive.clouds(1)
    assert_allclose(
        ls.Gallery(x, y, clusters=10**9).score(probes), ls.Gallery(x, y).score(probes), atol=1e-9
    )


def test_adding_and_removing_equal_building_afresh():
    x, y, probes, _ = naive.clouds(2)
    names = np.array([f"s{'x' * label}" for label in y])
    gallery = ls.Gallery(x[:9], names[:9].tolist())
    gallery.search(probes)
    gallery.add(x[9:-1], names[9:-1])
    gallery.add(x[-1], names[-1])
    assert_array_equal(gallery.score(probes), ls.Gallery(x, names).score(probes))
    gallery.remove(["s", "sxx"])
    keep = (y != 0) & (y != 2)
    expected = ls.Gallery(x[keep], names[keep]).score(probes)
    assert_array_equal(gallery.score(probes), expected)
    assert_array_equal(gallery.verify(probes, "sx"), expected[:, 0])
    for refused, message in (
        (lambda: gallery.remove("nobody"), "not in the gallery"),
        (lambda: gallery.remove(gallery.subjects), "left empty"),
        (lambda: gallery.add(x[0], 7), "integers but the gallery's are text"),
        (lambda: gallery.add(x[0], "s", cameras=[1]), "give cameras"),
    ):
        with pytest.raises(ValueError, match=message):
            refused()
    assert_array_equal(gallery.score(probes), expected)


def test_a_gallery_owns_its_data_unless_told_to_share(tmp_path):
    x, y, probes, _ = naive.clouds(3)
    np.save(tmp_path / "x.npy", x)
    mapped, read = np.load(tmp_path / "x.npy", mmap_mode="r+"), ls.io.read_embeddings
    samples = read(tmp_path / "x.npy", require_labels=False)
    galleries = (
        ls.Gallery(x, y),
        ls.Gallery(mapped, y),
        ls.Gallery(samples.embeddings, y, copy=False),
    )
    expected = galleries[0].score(probes)
    assert np.shares_memory(ls.Gallery(mapped, y, copy=False).enrolled.samples.rows, mapped)
    x[:] = mapped[:] = 1
    for gallery in galleries:
        assert_array_equal(gallery.score(probes, pooling="center"), expected)


@pytest.mark.parametrize("parts", [None, 3])
@pytest.mark.parametrize("clusters", [None, 2])
def test_a_saved_gallery_opens_whole(tmp_path, parts, clusters):
    x, y, probes, truth = naive.clouds(4, parts=parts)
    rng = np.random.default_rng(0)
    gallery = ls.Gallery(
        x.astype("f4"), y.astype(str), clusters=clusters, cameras=np.arange(len(x)) % 2,
        weights=rng.random(len(x)), templates=rng.normal(size=(12, *x.shape[1:])),
    )  # fmt: skip
    gallery.save(tmp_path / "gallery")
    loaded = ls.Gallery.load(tmp_path / "gallery")
    assert (loaded.clusters, loaded.original_size) == (clusters, len(x))
    cameras = {"probe_labels": truth.astype(str), "probe_cameras": np.full(len(probes), 5)}
    for pooling in ("center", "template"):
        assert_allclose(
            loaded.score(probes, pooling=pooling, **cameras),
            gallery.score(probes, pooling=pooling),
            atol=1e-7,
        )


def test_the_version_1_file_opens_whole():
    gallery = ls.Gallery.load(STORED / "gallery-v1.npz")
    x, y, _ = modes()
    fresh = ls.Gallery(x, y.astype(str), clusters=3, cameras=y % 2, templates=x[::16])
    assert gallery.fit() == ls.scoring.Fit(0.25, 0.5, 3, 1.0)
    assert (gallery.clusters, gallery.original_size) == (3, 64)
    assert gallery.enrolled.camera_names.tolist() == [0, 1]
    for pooling in ("center", "template"):
        assert_allclose(
            gallery.score(x, pooling=pooling), fresh.score(x, pooling=pooling), atol=1e-9
        )


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "file.npz"
    for write, message in (
        (lambda: np.savez(path, embeddings=np.eye(2)), "not a saved localscore gallery"),
        (lambda: np.savez(path, labels=np.array([{}])), "Pickles are never loaded"),
        (lambda: _files.save_archive(path, "gallery", 99, {}, {}), "upgrade localscore"),
        (lambda: _files.save_archive(path, "gallery", 1, {}, {}), "damaged gallery"),
        (lambda: path.write_bytes((STORED / "gallery-v1.npz").read_bytes()[:999]), "truncated"),
    ):
        path.unlink(missing_ok=True)
        write()
        with pytest.raises(ValueError, match=message):
            ls.Gallery.load(path)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "gallery.npz"
    ls.Gallery(np.eye(2), [0, 1]).save(path)

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(_files.os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        ls.Gallery(np.eye(3), [0, 1, 2]).save(path)
    assert len(ls.Gallery.load(path)) == 2
    assert list(tmp_path.iterdir()) == [path]


def test_threads_that_add_at_once_lose_nothing():
    rows = np.random.default_rng(0).normal(size=(5000, 16))
    gallery = ls.Gallery(rows, np.arange(5000))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: gallery.add(rows[row], 5000 + row), range(24)))
    assert_array_equal(gallery.subjects, np.arange(5024))


def test_a_centroid_of_opposite_samples_can_be_saved_and_added_to(tmp_path):
    gallery = ls.Gallery([[1, 0], [-1, 0], [0, 1]], [0, 0, 1], clusters=1)
    gallery.add([1, 0], 2)
    gallery.save(tmp_path / "gallery.npz")
    assert ls.Gallery.load(tmp_path / "gallery.npz").score([0, 3]).tolist() == [[0, 2, 0]]


FIT = {"pooling": "center", "k": 1, "knn_share": 0, "cohort_share": 0, "offset": 0, "fallback": ""}


@pytest.mark.parametrize(
    ("fields", "members"),
    [
        ({"fits": ["center"]}, {}),
        ({"fits": [FIT | {"cohort": 11}]}, {}),
        ({"fits": [FIT | {"cohort": 3, "offset": None}]}, {}),
        ({"clusters": "three"}, {}),
        ({"clusters": None}, {}),
        ({"junk": None}, {}),
        ({}, {"source_hashes": np.zeros(64)}),
        ({}, {"source_labels": np.full(64, "nobody")}),
        ({}, {"labels": np.array(["0"])}),
    ],
)
def test_a_wrong_field_is_refused_on_loading(tmp_path, fields, members):
    with _files.open_archive(STORED / "gallery-v1.npz", "gallery", 1) as (header, arrays):
        _files.save_archive(tmp_path / "bad.npz", "gallery", 1, header | fields, arrays | members)
    with pytest.raises(ValueError, match=r"bad\.npz is a damaged gallery"):
        ls.Gallery.load(tmp_path / "bad.npz")


def test_damage_that_hides_an_optional_array_is_noticed(tmp_path):
    path = tmp_path / "gallery.npz"
    ls.Gallery(np.eye(2), [0, 0], weights=[1, 9]).save(path)
    data = bytearray(path.read_bytes())
    data[data.rindex(b"labels.npy") - 13] = 1  # Its comment now swallows the next directory entry.
    path.write_bytes(data)
    with pytest.raises(ValueError, match=r"damaged.*weights"):
        ls.Gallery.load(path)
