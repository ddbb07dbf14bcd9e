"""Sweeps against NumPy under joblib, on the same draws and the same cores.

The NumPy version scores and sorts once per draw, whatever the k. It never builds a boosted matrix:
like localscore, it keeps each probe's top score and the impostors' tail, and takes all k or μ3 at
once.
Run this file for the races, and for the time and memory of a first ``localscore figures``.
"""

import dataclasses
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import joblib
import numpy as np
from harness import Race, python, race

FPIR, FAR = 0.01, 1e-3
PEER = "NumPy under joblib"


def largest(values, place):
    return np.partition(values, -place - 1, axis=-1)[..., -place - 1]


def rates(scores, mates, knn):
    """FNIR and TAR (1 + variants, 2), the baseline first, and the moments of Theorem 1."""
    mated = mates >= 0
    rows, leader = np.arange(len(scores)), scores.argmax(axis=1)
    top, own = scores[rows, leader], scores[rows[mated], mates[mated]]
    count = scores.size - len(own)
    moments = [own.mean(), own.std(), scores.sum() - own.sum(), np.vdot(scores, scores) - own @ own]
    moments += [
        f(part, axis=1) for part in (knn[:, mated], knn[:, ~mated]) for f in (np.mean, np.std)
    ]
    boosted = np.vstack([top, top + knn.clip(0)])
    right = leader == mates
    hits, wrong = boosted[:, right], boosted[:, ~right]
    threshold = largest(boosted[:, ~mated], int(FPIR * (~mated).sum() + 1e-9))
    fnir = 1 - (hits > threshold[:, None]).sum(axis=1) / len(own)
    scores[rows, leader] = scores[rows[mated], mates[mated]] = -np.inf
    allowed = int(FAR * count + 1e-9)
    tail = np.partition(scores.ravel(), -allowed - 1)[-allowed - 1 :]
    threshold = largest(np.hstack([wrong, np.tile(tail, (len(wrong), 1))]), allowed)[:, None]
    accepted = (hits > threshold).sum(axis=1) + (own[~right[mated]] > threshold).sum(axis=1)
    return np.column_stack([fnir, accepted / len(own)]), moments


def squared_distances(probes, points):
    squares = probes @ (-2 * points.T)
    squares += (points * points).sum(axis=1)
    squares += (probes * probes).sum(axis=1)[:, None]
    return squares


def closeness(squares):
    return 1 / (1 + np.sqrt(np.abs(squares)))


def circle_trial(rng, classes, samples, sigmas, ks):
    enrolled = np.sort(rng.permutation(classes)[classes // 5 :])
    angles = 2 * np.pi * np.arange(classes) / classes
    centres = np.column_stack([np.cos(angles), np.sin(angles)])[:, None]
    noises = [rng.standard_normal((count, samples, 2)) for count in (len(enrolled), classes)]
    mates = np.full(classes, -1)
    mates[enrolled] = np.arange(len(enrolled))
    found = []
    for sigma in sigmas:
        gallery = centres[enrolled] + sigma * noises[0]
        probes = (centres + sigma * noises[1]).reshape(-1, 2)
        squares = squared_distances(probes, gallery.reshape(-1, 2))
        squares.sort(axis=1)
        scores = closeness(squared_distances(probes, gallery.mean(axis=1)))
        knn = closeness(squares.T[np.array(ks) - 1])
        found.append(rates(scores, mates.repeat(samples), knn)[0][1:])
    return np.concatenate(found)


def matrix_trial(rng, probes, subjects, mu3s):
    scores, noise = rng.normal(0.2, 0.1, (2 * probes, subjects)), rng.normal(0, 0.1, 2 * probes)
    mates = np.concatenate([np.arange(probes) % subjects, np.full(probes, -1)])
    scores[np.arange(probes), mates[:probes]] += 0.4
    return rates(scores, mates, np.where(mates >= 0, np.array(mu3s)[:, None], 0.4) + noise)[0][1:]


def numpy_sweep(trial, trials):
    """LocalScore's mean FNIR and TAR at each point."""

    def block(numbers):
        np.empty(30 << 20, np.uint8)  # Keeps glibc from trimming its heap, as localscore does.
        seeds = (np.random.SeedSequence(0, spawn_key=(int(number),)) for number in numbers)
        return [trial(np.random.default_rng(seed)) for seed in seeds]

    blocks = np.array_split(np.arange(trials), min(trials, 2 * joblib.cpu_count()))
    return np.concatenate(joblib.Parallel(-1)(map(joblib.delayed(block), blocks))).mean(axis=0)


def agree(ours, theirs):
    return np.allclose(np.ravel(ours), np.ravel(theirs), rtol=0, atol=1e-5)


def library_race(job, size, model, grid, trial, trials):
    from localscore import sim

    def ours():
        summary = sim.sweep(model, grid, trials=trials, rng=0, progress=False).summary()
        return summary[summary["method"] == "localscore"]["mean"]

    peers = {PEER: functools.partial(numpy_sweep, trial, trials)}
    return race(job, f"{size}, {trials:,} trials", ours, peers, agree)


def circle_race(job, classes, samples, sigmas, ks, trials):
    from localscore import sim

    trial = functools.partial(circle_trial, classes=classes, samples=samples, sigmas=sigmas, ks=ks)
    model, grid = sim.UnitCircle(classes, samples), {"sigma": sigmas, "k": ks}
    return library_race(job, f"{classes} classes × {samples}", model, grid, trial, trials)


def matrix_race(probes, subjects, trials):
    from localscore import sim

    mu3s = np.linspace(0.4, 0.7, 31)
    counts = {"mated": probes, "non_mated": probes, "subjects": subjects}
    model = sim.ScoreMatrices(dataclasses.replace(sim.ScoreMatrices().stats, **counts))
    trial = functools.partial(matrix_trial, probes=probes, subjects=subjects, mu3s=mu3s)
    size = f"{2 * probes:,} × {subjects:,} scores"
    return library_race("Sweep of 31 μ3", size, model, {"mu3": mu3s}, trial, trials)


def numpy_script(trials):
    trial = functools.partial(circle_trial, classes=200, samples=20, sigmas=[0.03], ks=range(1, 51))
    return numpy_sweep(trial, trials).tolist()


def command_race(trials):
    flags = f"--set classes=200 --set samples=20 --vary k=1:50 --trials {trials} --json".split()
    script = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import bench_sweeps"

    def ours():
        rows = json.loads(python("-m", "localscore", "sweep", *flags))["summary"]
        return [row["mean"] for row in rows if row["method"] == "localscore"]

    def theirs():
        return json.loads(python("-c", f"{script}; print(bench_sweeps.numpy_script({trials}))"))

    size = f"200 classes × 20, {trials:,} trials"
    return race("localscore sweep, k = 1..50", size, ours, {PEER: theirs}, agree)


def races(quick: bool) -> Iterator[Race]:
    share = 10 if quick else 1
    sigmas = [0.01, 0.02, 0.03, 0.04, 0.05]
    yield circle_race("Sweep of k = 1..100", 100, 10, [0.03], range(1, 101), 1000 // share)
    yield circle_race("Sweep of 5 σ, k = 1", 100, 10, sigmas, [1], 300 // share)
    yield matrix_race(2000, 100, 1000 // share)
    if not quick:
        yield circle_race("Sweep of k = 1..20", 30, 5, [0.1], range(1, 21), 5000)
        yield circle_race("Sweep of k = 1..50", 200, 20, [0.02], range(1, 51), 100)
        yield circle_race("Sweep of 5 σ, k = 10", 1000, 5, [s / 10 for s in sigmas], [10], 20)
        yield matrix_race(5000, 1000, 40)
        yield command_race(500)


def figures_cost() -> tuple[float, float]:
    """Seconds and peak bytes of ``localscore figures``, with nothing compiled beforehand."""
    import psutil

    with tempfile.TemporaryDirectory() as folder:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, "-m", "localscore", "figures", "--out", folder],
            env=os.environ | {"NUMBA_CACHE_DIR": folder},
            stdout=subprocess.DEVNULL,
        )
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.05)
        if process.returncode:
            raise RuntimeError("localscore figures failed")
        return time.perf_counter() - start, peak


if __name__ == "__main__":
    for one in races("--quick" in sys.argv):
        print(
            f"{one.job} ({one.size}): {one.ours:.2f} s, NumPy {one.theirs:.2f} s, {one.ratio:.1f}x"
        )
    seconds, peak = figures_cost()
    print(f"localscore figures, first compile included: {seconds:.1f} s, {peak / 1e6:.0f} MB")
