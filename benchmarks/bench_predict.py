"""Speed of ``measure``, of ``localscore predict``, and of sweeps of embeddings."""

import functools
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import bench_sweeps
import harness
import numpy as np
import populations

import localscore as ls


def numpy_moments(gallery, labels, probes, probe_labels, splits):
    """Only the moments at k = 1, from NumPy that scores once and slices for each split."""
    gallery, probes = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (gallery, probes))
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    centres = np.add.reduceat(gallery, starts)
    scores = probes @ (centres / np.linalg.norm(centres, axis=1, keepdims=True)).T
    nearest = np.maximum.reduceat(probes @ gallery.T, starts, axis=1)
    knn, top, mated = [], [], []
    for leaving in splits:
        present = np.ones(len(centres), bool)
        present[leaving] = False
        mated.append(present[probe_labels])
        knn.append(nearest.compress(present, axis=1).max(axis=1))
        top.append(scores[~mated[-1]].compress(present, axis=1).max(axis=1))
    knn, mated = np.concatenate(knn), np.concatenate(mated)
    return knn[mated].mean(), knn[~mated].mean(), np.concatenate(top).mean()


def measure_race(subjects: int) -> tuple[harness.Race, ls.theory.ScoreStats]:
    rng = np.random.default_rng(0)
    embeddings, labels = populations.views(rng, subjects=subjects, samples=10, dimensions=128)
    embeddings = embeddings.astype(np.float32)
    enrolled, asked = (embeddings[::2], labels[::2]), (embeddings[1::2], labels[1::2])
    splits = [rng.choice(subjects, subjects // 5, replace=False) for _ in range(50)]

    def ours():
        return ls.measure(ls.Gallery(*enrolled), *asked, splits=splits)

    race = harness.race(
        "Score statistics over 50 splits",
        f"{subjects:,} subjects × 10 samples, 128-d",
        ours,
        {"NumPy, moments at one k only": lambda: numpy_moments(*enrolled, *asked, splits)},
        lambda stats, means: np.allclose((stats.mu3, stats.mu4, stats.mu_top), means, atol=1e-4),
    )
    return race, ours()


def command_race(stats: ls.theory.ScoreStats) -> harness.Race:
    expected = ls.theory.predict(stats).fnir_gain.value
    with tempfile.TemporaryDirectory() as folder:
        stats.save(path := Path(folder, "stats.json"))
        return harness.race(
            "`localscore predict`, start-up included",
            "a statistics file, 3 values of k",
            lambda: harness.python("-m", "localscore", "predict", path, "--json"),
            {"importing scipy.stats": lambda: harness.python("-c", "import scipy.stats")},
            lambda printed, _: np.isclose(json.loads(printed)["fnir_gain"]["value"], expected),
        )


def embedding_trial(rng, model, ks):
    """The model's own draw, scored in NumPy."""
    drawn = model.draw(rng)
    gallery, probes = (
        x / np.linalg.norm(x, axis=1, keepdims=True) for x in (drawn.gallery, drawn.probes)
    )
    subjects, starts = np.unique(drawn.gallery_labels, return_index=True)
    centres = np.add.reduceat(gallery, starts)
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    columns = np.searchsorted(subjects, drawn.probe_labels).clip(max=len(subjects) - 1)
    mates = np.where(subjects[columns] == drawn.probe_labels, columns, -1)
    scores = probes @ gallery.T
    scores.partition(-max(ks), axis=1)
    knn = np.sort(scores[:, -max(ks) :])[:, -np.array(ks)].T
    return bench_sweeps.rates(probes @ centres.T, mates, knn)[0][1:]


def embedding_race(model, size: str, trials: int) -> harness.Race:
    ks = range(1, 11)
    trial = functools.partial(embedding_trial, model=model, ks=ks)
    job = f"Sweep of `{type(model).__name__}`, k = 1..10"
    return bench_sweeps.library_race(job, size, model, {"k": ks}, trial, trials)


def races(quick: bool) -> Iterator[harness.Race]:
    for subjects in (200,) if quick else (200, 2000):
        race, stats = measure_race(subjects)
        yield race
    yield command_race(stats)
    embeddings, labels = populations.views(np.random.default_rng(0), 600, 8, 128)
    own = ls.sim.Resampled(embeddings.astype(np.float32), labels)
    yield embedding_race(own, "600 subjects × 8 samples, 128-d", 10 if quick else 100)
    if not quick:
        yield embedding_race(ls.sim.Sphere(), "100 classes × 10, 32-d", 300)
        yield embedding_race(ls.sim.Sphere(1000, dimensions=64), "1,000 classes × 10, 64-d", 4)
