"""A user's own 50-split protocol: score once, then slice for each split.

Arguments: gallery.npz probes.npz splits.json. Prints FNIR and TAR as ``localscore evaluate`` orders
them, for the baseline and then LocalScore.
"""

import json
import sys
from pathlib import Path

import numpy as np


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def thresholds(negatives, rates):
    places = [len(negatives) - 1 - int(rate * len(negatives) + 1e-9) for rate in rates]
    return np.partition(negatives, places)[places]


gallery, probes = np.load(sys.argv[1]), np.load(sys.argv[2])
order = np.argsort(gallery["labels"], kind="stable")
samples, queries = unit(gallery["embeddings"][order]), unit(probes["embeddings"])
subjects, starts = np.unique(gallery["labels"][order], return_index=True)
mates, rows = np.searchsorted(subjects, probes["labels"]), np.arange(len(queries))
scores = queries @ unit(np.add.reduceat(samples, starts)).T
blocks = np.array_split(queries, len(queries) // 500 + 1)
nearest = np.concatenate([np.maximum.reduceat(b @ samples.T, starts, axis=1) for b in blocks])
own, fnir = scores[rows, mates], [[], []]
for leaving in json.loads(Path(sys.argv[3]).read_text()):
    stay = ~np.isin(subjects, leaving)
    top, knn = scores.compress(stay, 1).max(axis=1), nearest.compress(stay, 1).max(axis=1)
    mated = stay[mates]
    for found, final in zip(fnir, (top, top + np.maximum(knn, 0)), strict=True):
        hits = np.where(own == top, final, -np.inf)[mated]
        found.append([np.mean(hits <= cut) for cut in thresholds(final[~mated], (0.01, 0.05))])
results = []
for found, boost in zip(fnir, (0, np.maximum(nearest.max(axis=1), 0)), strict=True):
    final = scores.copy()
    final[rows, scores.argmax(axis=1)] += boost
    genuine = final[rows, mates]
    final[rows, mates] = np.nan
    cuts = thresholds(final[~np.isnan(final)], (1e-3, 1e-2))
    results += [*np.mean(found, axis=0), *(np.mean(genuine > cut) for cut in cuts)]
print(json.dumps(results))
