"""Time the jobs that users wait for, beside another git revision, as a Markdown table.

Usage: python benchmarks/revision.py REVISION [WORD ...]

Words select the jobs whose names hold them. Each side has a process of its own, and all the cores.
They take turns, and a time is the best of five.
"""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from functools import partial
from pathlib import Path

import generated
import numpy as np
from harness import python
from run import duration

import localscore as ls

ROOT = Path(__file__).parents[1]
METHODS = "baseline,localscore,fitted"
TURNS, PEOPLE = 5, 100


def swept(model, grid, trials):
    return lambda: ls.sim.sweep(model, grid, trials=trials, rng=0, progress=False)


def enrolling():
    x, y, probes, _ = generated.sides(100_000, 11 * PEOPLE, 512, each=10)
    gallery = ls.Gallery(x, y)

    def run():
        for samples in probes.reshape(PEOPLE, 11, -1):
            gallery.add(samples[1:], gallery.subjects[-1] + 1)
            gallery.search(samples[0])

    return run


def evaluate(compiled):
    x, y, _, _ = generated.sides(5000, 1, 128, each=8)
    np.savez("data.npz", embeddings=x, labels=y)

    def run():
        if not compiled:
            os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=Path.cwd())
        python("-m", "localscore", "evaluate", "data.npz", "--method", METHODS)

    return run


JOBS = {
    "Sweep of the default circle, k = 1..100": lambda: swept(
        ls.sim.UnitCircle(), {"k": range(1, 101)}, 1000
    ),
    "Sweep of the default circle, 5 σ": lambda: swept(
        ls.sim.UnitCircle(), {"sigma": [0.01, 0.02, 0.03, 0.04, 0.05]}, 300
    ),
    "Sweep of a circle of 30 classes × 5, k = 1..20": lambda: swept(
        ls.sim.UnitCircle(30, 5, 0.1), {"k": range(1, 21)}, 5000
    ),
    "Sweep of 31 μ3": lambda: swept(
        ls.sim.ScoreMatrices(), {"mu3": np.linspace(0.4, 0.7, 31)}, 1000
    ),
    "Sweep of `ViewClusters`, k = 1..10": lambda: swept(
        ls.sim.ViewClusters(), {"k": range(1, 11)}, 200
    ),
    "Long sweep of the default circle, 8,000 trials": lambda: swept(
        ls.sim.UnitCircle(), {"k": range(1, 101)}, 8000
    ),
    "Long sweep of 31 μ3, 4,000 trials": lambda: swept(
        ls.sim.ScoreMatrices(), {"mu3": np.linspace(0.4, 0.7, 31)}, 4000
    ),
    "Long sweep of `ViewClusters`, 1,000 trials": lambda: swept(
        ls.sim.ViewClusters(), {"k": range(1, 11)}, 1000
    ),
    "`localscore figures`, compiled already": lambda: partial(
        python, "-m", "localscore", "figures"
    ),
    "`localscore figures`, with no audit on either side": lambda: partial(
        python,
        "-m",
        "localscore",
        "figures",
        *["--no-audit"] * hasattr(ls.figures.PaperData, "audit"),
    ),
    "`localscore evaluate`, first run": partial(evaluate, False),
    "`localscore evaluate`, later runs": partial(evaluate, True),
    f"Enrol and search {PEOPLE} people in turn, at 100,000 × 512": enrolling,
}


def export(revision, folder):
    """Lay that revision's package out in a folder, as an install would."""
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", revision])
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder / "tree", filter="data")
    for part in ("src/localscore", "sim", "theory", "figures"):
        shutil.move(folder / "tree" / part, folder / "localscore")


def best_times(job, folder):
    """This checkout's, and that of the package in the folder."""
    command = [sys.executable, Path(__file__).resolve(), "--child", job]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    start = partial(subprocess.Popen, command, cwd=folder / "work", **pipes)

    def turn(side):
        print(file=side.stdin, flush=True)
        return float(side.stdout.readline())

    with start() as now, start(env=os.environ | {"PYTHONPATH": str(folder)}) as then:
        return np.min([(turn(now), turn(then)) for _ in range(TURNS)], axis=0)


def serve(job):
    run = None
    for _ in sys.stdin:
        run, started = run or JOBS[job](), time.perf_counter()
        run()
        print(time.perf_counter() - started, flush=True)


def main(revision, *words):
    print(f"| Job | Now | {revision} | Ratio |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        export(revision, Path(folder))
        Path(folder, "work").mkdir()
        for job in JOBS:
            if not words or any(word in job for word in words):
                now, then = best_times(job, Path(folder))
                print(f"| {job} | {duration(now)} | {duration(then)} | {then / now:.1f}× |")
                sys.stdout.flush()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        serve(sys.argv[2])
    else:
        main(*sys.argv[1:] or sys.exit(__doc__))
