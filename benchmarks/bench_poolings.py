"""Clustering, the EVM, re-ranking and ``fitted``, against NumPy, SciPy and scikit-learn."""

from collections.abc import Iterator

import generated
import numpy as np
from harness import Race, race
from scipy import sparse
from scipy.cluster.vq import kmeans2
from sklearn.cluster import KMeans

import localscore as ls
from localscore.scoring.methods import fitted

EACH = 10


def pool(scores):
    return scores.reshape(len(scores), -1, EACH).max(axis=2)


def nearest(distances, k):
    found = np.argpartition(distances, k, axis=1)[:, :k]
    return np.take_along_axis(found, np.take_along_axis(distances, found, 1).argsort(axis=1), 1)


def numpy_evm(x, y, probes):
    """Every sample's Weibull fit at once, by Newton's method."""
    x = generated.unit(x)
    apart = 1 - x @ x.T
    apart[y[:, None] == y] = np.inf
    logs = np.log(0.5 * np.partition(apart, 50, axis=1)[:, :50], dtype=float)
    peak = logs.max(axis=1)
    logs -= peak[:, None]
    shape = 1 / logs.std(axis=1)
    for _ in range(7):
        powers = np.exp(shape[:, None] * logs)
        total, weighted = powers.sum(axis=1), powers * logs
        first, second = weighted.sum(axis=1) / total, (weighted * logs).sum(axis=1) / total
        shape -= (first - 1 / shape - logs.mean(axis=1)) / (second - first**2 + shape**-2)
    scale = (peak + np.log(total / 50) / shape).astype("f4")
    exponents = (scale - np.log(1 - generated.unit(probes) @ x.T)) * shape.astype("f4")
    return np.exp(-np.exp(np.minimum(-pool(exponents), 80)))


def scipy_rerank(x, probes, k1=20, k2=6, mix=0.3):
    """Sparse matrices for the neighbourhoods, and an inverted index for the Jaccard distance."""

    def marks(found, values=1.0):
        starts = np.arange(0, found.size + 1, found.shape[1])
        entries = (np.broadcast_to(values, found.shape).ravel() * 1.0, found.ravel(), starts)
        return sparse.csr_array(entries, shape=(len(found), len(x)))

    def encode(members, apart, own):
        inside = (members @ cores).multiply(members).tocsr()
        inside.data = 1.0 * (3 * inside.data > 2 * np.diff(cores.indptr)[inside.indices])
        rows, columns = (members + inside @ cores).nonzero()
        weights = np.exp(-apart[rows, columns])
        weights /= (own + np.bincount(rows, weights))[rows]
        return sparse.csr_array((weights, (rows, columns)), shape=members.shape)

    x = generated.unit(x)
    apart = 1 - x @ x.T
    found = nearest(apart, k1 + 1)
    reach = apart[np.arange(len(x)), found[:, -1]]
    close, half = marks(found), marks(found[:, : k1 // 2 + 1])
    cores = half.multiply(half.T).tocsr()
    plain = encode(close.multiply(close.T).tocsr(), apart / apart.max(axis=1)[:, None], 0)
    inverted = (marks(found[:, :k2]) @ plain / k2).T.tocsr()
    apart = 1 - generated.unit(probes) @ x.T
    found = nearest(apart, k1)
    members = marks(found, np.take_along_axis(apart, found, 1) <= reach[found])
    apart /= apart.max(axis=1)[:, None]
    own = ((encode(members, apart, 1) + marks(found[:, : k2 - 1]) @ plain) / k2).tocoo()
    others = inverted[own.col]
    sizes = np.diff(others.indptr)
    entries = (
        np.minimum(others.data, own.data.repeat(sizes)),
        (own.row.repeat(sizes), others.indices),
    )
    shared = sparse.coo_array(entries, shape=apart.shape, dtype="f4").toarray()
    return pool(1 - ((1 - mix) * (1 - shared / (2 - shared)) + mix * apart))


def numpy_fit(x, y, rows):
    """The same grid and objective as ``fitted``, for the same rehearsing ``rows``."""
    x, own = generated.unit(x), y[rows]
    sums, every = x.reshape(-1, EACH, x.shape[1]).sum(axis=1), np.arange(len(rows))
    subject, media = x[rows] @ generated.unit(sums).T, x[rows] @ x.T
    subject[every, own] = (x[rows] * generated.unit(sums[own] - x[rows])).sum(axis=1)
    media[every, rows] = -2
    grid = np.meshgrid(fitted.KNN_SHARES, fitted.COHORT_SHARES, [0, 1], indexing="ij")
    a, b, which = (axis.ravel() for axis in grid)

    def scores():
        leaders = np.sort(np.partition(subject, -11, axis=1)[:, -11:])[:, ::-1]
        cohorts = np.array([leaders[:, 1 : size + 1].mean(axis=1) for size in fitted.COHORTS])
        top = leaders[:, 0]
        return top + np.outer(a, media.max(axis=1) - top) - b[:, None] * cohorts[which]

    mated = scores()[:, subject.argmax(axis=1) == own]
    subject[every, own] = media.reshape(len(rows), -1, EACH)[every, own] = -2
    cuts = np.sort(scores())[:, [-1 - int(rate * len(rows)) for rate in (0.005, 0.01, 0.02, 0.04)]]
    fnir = 1 - np.mean([(mated > cut[:, None]).sum(axis=1) for cut in cuts.T], axis=0) / len(rows)
    best = np.argmin(fnir + np.sqrt(fnir[0] * (1 - fnir[0]) / len(rows)) * (a + b))
    return a[best], b[best]


def clustering_race(subjects, each, dimensions):
    x, y, _, _ = generated.sides(subjects * each, 1, dimensions, each=each)
    groups = x.reshape(subjects, each, dimensions)

    def inertia(centroids):
        centroids = np.reshape(centroids, (subjects, 5, dimensions))[:50]
        return np.square(groups[:50, :, None] - centroids[:, None]).sum(axis=3).min(axis=2).sum()

    peers = {
        "scikit-learn": lambda: [
            KMeans(5, random_state=0).fit(one).cluster_centers_ for one in groups
        ],
        "SciPy": lambda: [kmeans2(one, 5, minit="++", seed=0)[0] for one in groups],
    }
    return race(
        "Clustering to 5 a subject", f"{subjects:,} × {each} × {dimensions}",
        lambda: ls.Gallery(x, y, similarity="euclidean", clusters=5).enrolled.samples.values(),
        peers, lambda ours, theirs: inertia(ours) < 1.02 * inertia(theirs),
    )  # fmt: skip


def _races(samples, count, dimensions):
    x, y, probes, _ = generated.sides(samples, count, dimensions, each=EACH)
    size = f"{count:,} × {samples:,} × {dimensions}"

    def pooled(pooling):
        return lambda: ls.Gallery(x, y).score(probes, pooling=pooling, method="baseline")

    def agree(ours, theirs):  # float32 swaps a few nearly tied neighbours.
        return np.isclose(ours, theirs, atol=1e-3).mean() > 0.999

    def fit():
        found = ls.Gallery(x, y).fit()
        return found.knn_share, found.cohort_share

    yield race("EVM", size, pooled("evm"), {"NumPy": lambda: numpy_evm(x, y, probes)}, agree)
    peer = {"SciPy sparse": lambda: scipy_rerank(x, probes)}
    yield race("Re-ranking", size, pooled("rerank"), peer, agree)
    rows = np.argsort(ls.scoring.Samples.of(x).fingerprints)[:4096]
    peer = {"NumPy": lambda: numpy_fit(x, y, rows)}
    yield race("Fitting `fitted`", f"{samples:,} × {dimensions}", fit, peer, np.allclose)


def races(quick: bool) -> Iterator[Race]:
    yield clustering_race(200, 30, 128)
    yield from _races(2500, 2500, 128)
    if not quick:
        yield clustering_race(1000, 100, 512)
        yield from _races(20_000, 4000, 512)
