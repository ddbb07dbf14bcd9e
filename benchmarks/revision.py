"""Time the jobs that users wait for, beside another git revision, as a Markdown table.

Usage: python benchmarks/revision.py REVISION [WORD ...]

Words select the jobs whose names hold them. Each side runs in a fresh process, on all the cores.
"""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import generated
import numpy as np
from harness import best_time, python
from run import duration

import localscore as ls

ROOT = Path(__file__).parents[1]
METHODS = "baseline,localscore,fitted"


def swept(model, grid, trials):
    return best_time(lambda: ls.sim.sweep(model, grid, trials=trials, rng=0, progress=False))[0]


def enrolling(people=150):
    x, y, probes, _ = generated.sides(100_000, 11 * people, 512, each=10)
    gallery = ls.Gallery(x, y)

    def run():
        for samples in probes.reshape(people, 11, -1):
            gallery.add(samples[1:], gallery.subjects[-1] + 1)
            gallery.search(samples[0])

    return best_time(run)[0] / people


def figures():
    with tempfile.TemporaryDirectory() as folder:
        return best_time(partial(python, "-m", "localscore", "figures", "--out", folder))[0]


def evaluate(compiled):
    x, y, _, _ = generated.sides(5000, 1, 128, each=8)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "data.npz"), embeddings=x, labels=y)

        def run():
            if not compiled:
                os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
            python("-m", "localscore", "evaluate", path, "--method", METHODS)

        return best_time(run)[0]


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
    "`localscore figures`, compiled already": figures,
    "`localscore evaluate`, first run": partial(evaluate, False),
    "`localscore evaluate`, later runs": partial(evaluate, True),
    "Enrol one person and search, 100,000 × 512": enrolling,
}


def export(revision, folder):
    """Lay that revision's package out in a folder, as an install would."""
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", revision])
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder / "tree", filter="data")
    for part in ("src/localscore", "sim", "theory", "figures"):
        shutil.move(folder / "tree" / part, folder / "localscore")


def seconds(job, **environment):
    command = [sys.executable, __file__, "--child", job]
    return float(subprocess.check_output(command, env=os.environ | environment))


def main(revision, *words):
    print(f"| Job | Now | {revision} | Ratio |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        export(revision, Path(folder))
        for job in JOBS:
            if not words or any(word in job for word in words):
                now, then = seconds(job), seconds(job, PYTHONPATH=folder)
                print(f"| {job} | {duration(now)} | {duration(then)} | {then / now:.1f}× |")
                sys.stdout.flush()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(JOBS[sys.argv[2]]())
    else:
        main(*sys.argv[1:] or sys.exit(__doc__))
