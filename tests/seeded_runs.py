"""Seeded sweeps, evaluations and predictions, whose numbers ``stored/numbers.json`` holds fixed.

The file was written by release 0.1.0, with ``python tests/seeded_runs.py > FILE``.
"""

import json
import warnings
from functools import partial

import numpy as np

import localscore as ls

METHODS = ["baseline", "localscore", "fitted", "one-to-one", "naive", "constant", "double"]
METHODS += ["knn-mean"]


def halves(**options):
    x, y = ls.sim.demo_embeddings(60, 12, rng=1)
    enrolled = ls.protocol.enrol_half(x, y)
    options = {name: v[enrolled] if np.ndim(v) else v for name, v in options.items()}
    return ls.Gallery(x[enrolled], y[enrolled], **options), x[~enrolled], y[~enrolled]


def numbers(*tables):
    return np.concatenate([np.asarray(table, float).ravel() for table in tables])


def swept(model, grid, **options):
    result = ls.sim.sweep(model, grid, trials=3, rng=7, n_jobs=1, progress=False, **options)
    return numbers(result.per_trial()[["baseline", "localscore", "gain", "lhs", "rhs"]])


def evaluated(*data, **options):
    options = {"splits": 4, "fpir": [0.05, 0.2], "far": 0.01, "k": [1, 3]} | options
    report = ls.evaluate(*data, **{"method": METHODS[:3]} | options)
    return numbers(
        report.summary()[["mean", "low", "high", "median", "achieved"]],
        report.gains(100)[["gain", "low", "high"]],
        report.t_tests()[["t", "p"]].clip(-1e9, 1e9),
    )


def with_cameras():
    gallery, probes, labels = halves(cameras=np.arange(720) % 3)
    return evaluated(gallery, probes, labels, probe_cameras=np.arange(360) % 3, pooling="max")


def fused():
    (cosine, probes, labels), euclidean = halves(), halves(similarity="euclidean")[0]
    return evaluated({"a": cosine, "b": euclidean}, {"a": probes, "b": probes}, labels, k=1)


def from_a_matrix():
    x, y = ls.sim.demo_embeddings(40, 8, rng=2)
    return evaluated(ls.ScoreGallery(y[:240:2]), x[1::2] @ x[:240:2].T, y[1::2], splits=None)


def measured():
    stats = ls.measure(*halves(), k=[1, 2], splits=5)
    names = [f"{letter}{index}" for letter in ("mu", "sigma") for index in "1234"]
    return numbers([getattr(stats.for_k(k), name) for k in (1, 2) for name in names])


def predicted():
    prediction = ls.theory.predict(ls.measure(*halves(), splits=5), fpir=0.05, far=0.01)
    return numbers([(g.value, g.baseline) for gains in prediction.by_k.values() for g in gains])


RUNS = {
    "circle": lambda: swept(ls.sim.UnitCircle(), {"k": [1, 2, 30], "sigma": [0.02, 0.04]}),
    "circle poolings": lambda: swept(
        ls.sim.UnitCircle(30, 5), {"pooling": ["center", "mean", "max", "min"]}, rank=2, fpir=0.1
    ),
    "matrices": lambda: swept(
        ls.sim.ScoreMatrices(), {"mu3": [0.0, 0.6], "rho_mated": [0.0, 0.5]}, far=[1e-3, 1e-2]
    ),
    "views": lambda: swept(ls.sim.ViewClusters(30, dimensions=32), {"k": [1, 4]}, fpir=0.1),
    "every method": lambda: evaluated(*halves(), method=METHODS, eer=True, rank=2),
    "euclidean": lambda: evaluated(*halves(similarity="euclidean"), rule="inclusive"),
    "clusters": lambda: evaluated(*halves(clusters=1), split_tar=True, rule="nearest"),
    **{
        pooling: partial(lambda name: evaluated(*halves(), pooling=name, k=2), pooling)
        for pooling in ("mean", "min", "evm", "rerank")
    },
    "cameras": with_cameras,
    "fused": fused,
    "matrix": from_a_matrix,
    "measured": measured,
    "predicted": predicted,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    lines = (
        f"{json.dumps(name)}: {json.dumps([float(f'{v:.9g}') for v in run()])}"
        for name, run in RUNS.items()
    )
    print("{\n" + ",\n".join(lines) + "\n}")
