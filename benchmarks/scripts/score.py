"""A user's own LocalScore search. Arguments: numpy|faiss gallery.npz probes.npz."""

import json
import sys

import numpy as np


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def best(queries, rows):
    if sys.argv[1] == "faiss":
        import faiss

        return [found[:, 0] for found in faiss.knn(queries, rows, 1, faiss.METRIC_INNER_PRODUCT)]
    scores, places = [], []
    for block in np.array_split(queries, len(queries) // 500 + 1):
        products = block @ rows.T
        places.append(products.argmax(axis=1))
        scores.append(products[np.arange(len(block)), places[-1]])
    return np.concatenate(scores), np.concatenate(places)


gallery = np.load(sys.argv[2])
order = np.argsort(gallery["labels"], kind="stable")
samples, queries = unit(gallery["embeddings"][order]), unit(np.load(sys.argv[3])["embeddings"])
subjects, starts = np.unique(gallery["labels"][order], return_index=True)
top, columns = best(queries, unit(np.add.reduceat(samples, starts)))
final = top + np.maximum(best(queries, samples)[0], 0)
print(json.dumps(list(zip(subjects[columns].tolist(), final.tolist(), strict=True))))
