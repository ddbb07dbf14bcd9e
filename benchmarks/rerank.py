"""FNIR on LFW when each probe is re-ranked alone, and when all are re-ranked together.

Usage: python benchmarks/rerank.py, with LOCALSCORE_TEST_DATA set. It takes about a minute.
"""

import os
from pathlib import Path

import numpy as np
from scipy import sparse

import localscore as ls


def together(probes, samples, k1=20, k2=6, mix=0.3):
    """Zhong et al.'s k-reciprocal distances, with neighbourhoods among probes and samples alike."""
    points = np.vstack([probes, samples])
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    distances = np.maximum(2 - 2 * points @ points.T, 0)
    distances /= distances.max(axis=1, keepdims=True)
    order = np.argsort(distances, axis=1)[:, : k1 + 1]

    def nearest(count):
        starts = np.arange(len(points) + 1) * count
        return sparse.csr_array((np.ones(starts[-1]), order[:, :count].ravel(), starts))

    wide, narrow = (near * near.T for near in (nearest(k1 + 1), nearest(round(k1 / 2) + 1)))
    shared = (wide @ narrow.T) * wide
    joining = shared * (1 / narrow.sum(axis=1)) > 2 / 3 + 1e-9
    weights = ((wide + joining @ narrow) > 0).toarray() * np.exp(-distances)
    codes = nearest(k2) @ (weights / weights.sum(axis=1, keepdims=True)) / k2
    columns = codes[len(probes) :].T.copy()
    overlap = np.array(
        [
            np.minimum(row[row > 0, None], columns[row > 0]).sum(axis=0)
            for row in codes[: len(probes)]
        ]
    )
    return (1 - mix) * (1 - overlap / (2 - overlap)) + mix * distances[: len(probes), len(probes) :]


def main(splits=25):
    data = np.load(Path(os.environ["LOCALSCORE_TEST_DATA"], "embeddings", "lfw_dlib.npz"))
    x, y, rng = data["embeddings"], data["labels"], np.random.default_rng(0)
    enrolled, subjects, found = ls.protocol.enrol_half(x, y), np.unique(y), []
    probes, truth = x[~enrolled], y[~enrolled]
    for _ in range(splits):
        kept = enrolled & ~np.isin(y, rng.choice(subjects, len(subjects) // 5, replace=False))
        matrix = ls.ScoreGallery(y[kept], distance=True), together(probes, x[kept]).clip(0)
        runs = ((ls.Gallery(x[kept], y[kept]), probes), "rerank"), (matrix, "max")
        options = {"method": "baseline", "fpir": 0.01, "far": None}
        reports = (ls.evaluate(*sides, truth, pooling=how, **options) for sides, how in runs)
        found.append([report.summary()["mean"][0] for report in reports])
    once = ls.ScoreGallery(y[enrolled], distance=True), together(probes, x[enrolled]).clip(0)
    masked = ls.evaluate(*once, truth, pooling="max", **options).summary()["mean"][0]
    alone, afresh = np.mean(found, axis=0)
    print(f"FNIR at 1% FPIR: {alone:.1%} with each probe alone, and {afresh:.1%} with all together")
    print(f"Together, re-ranked once before any subject leaves: {masked:.1%}")


if __name__ == "__main__":
    main()
