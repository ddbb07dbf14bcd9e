"""Per-subject k-means, which shrinks a gallery to a few centroids a subject (Sec. 3.3)."""

from dataclasses import replace

import numpy as np

from localscore._jit import summing_kernel
from localscore._machine import in_threads
from localscore._types import Floats, Ints
from localscore.scoring.enrolled import EnrolledEmbeddings

_MOST_ROUNDS = 100


@summing_kernel
def _square_gap(a: Floats, i: int, b: Floats, j: int) -> float:
    total = 0.0
    for channel in range(a.shape[1]):
        gap = a[i, channel] - b[j, channel]
        total += gap * gap
    return total


@summing_kernel
def _seed(points: Floats, draws: Floats, centroids: Floats) -> None:
    """Greedy k-means++: each centroid is the best of a few points drawn by squared distance."""
    nearest, trial, best = (
        np.full(len(points), np.inf),
        np.empty(len(points)),
        np.empty(len(points)),
    )
    potential = 0.0
    for cluster in range(len(centroids)):
        lowest, chosen = np.inf, 0
        for draw in draws[cluster, : draws.shape[1] if cluster else 1]:
            candidate, left = 0 if cluster else int(draw * len(points)), draw * potential
            while cluster and candidate < len(points) - 1 and left >= nearest[candidate]:
                left -= nearest[candidate]
                candidate += 1
            total = 0.0
            for point in range(len(points)):
                trial[point] = min(nearest[point], _square_gap(points, point, points, candidate))
                total += trial[point]
            if total < lowest:
                lowest, chosen, best, trial = total, candidate, trial, best
        potential, nearest, best = lowest, best, nearest
        for channel in range(points.shape[1]):
            centroids[cluster, channel] = points[chosen, channel]


@summing_kernel
def _lloyd(points: Floats, centroids: Floats, assigned: Ints) -> None:
    """Lloyd's rounds, until at most one point in a thousand moves."""
    sizes = np.empty(len(centroids), np.int64)
    assigned[:] = -1
    for _ in range(_MOST_ROUNDS):
        moved = 0
        for point in range(len(points)):
            lowest, closest = np.inf, 0
            for cluster in range(len(centroids)):
                gap = _square_gap(points, point, centroids, cluster)
                if gap < lowest:
                    lowest, closest = gap, cluster
            moved += assigned[point] != closest
            assigned[point] = closest
        if moved <= len(points) // 1000:
            return
        sizes[:] = 0
        for point in range(len(points)):
            cluster = assigned[point]
            sizes[cluster] += 1
            share = 1.0 / sizes[cluster]  # A running mean; an emptied cluster keeps its place.
            for channel in range(points.shape[1]):
                centroids[cluster, channel] += (
                    points[point, channel] - centroids[cluster, channel]
                ) * share


@summing_kernel
def assign_clusters(points: Floats, starts: Ints, draws: Floats, assigned: Ints) -> None:
    """Cluster each run of points into ``len(draws)``. A run that small keeps every point."""
    centroids = np.empty((len(draws), points.shape[1]))
    for run in range(len(starts) - 1):
        start, stop = starts[run], starts[run + 1]
        if stop - start <= len(draws):
            for point in range(start, stop):
                assigned[point] = point - start
        else:
            _seed(points[start:stop], draws, centroids)
            _lloyd(points[start:stop], centroids, assigned[start:stop])


def _run_starts(*keys: Ints) -> Ints:
    changes = np.any([np.diff(key) != 0 for key in keys], axis=0)
    return np.flatnonzero(np.r_[True, changes, True])


def clustered(gallery: EnrolledEmbeddings, clusters: int) -> EnrolledEmbeddings:
    """The gallery of centroids, with ``clusters`` for each subject, or each subject and camera.

    Every subject uses the same seeded draws, so its centroids depend on its own samples alone.
    Under cosine the unit vectors are clustered. Centres stay as they were.
    """
    clusters = min(clusters, int(np.diff(gallery.starts).max()))
    cameras = np.zeros_like(gallery.owner) if gallery.cameras is None else gallery.cameras
    order = np.lexsort((cameras, gallery.owner))
    draws = np.random.default_rng(0).random((clusters, 2 + int(np.log(clusters))))
    assigned = np.empty(len(gallery), np.int64)

    def run(subjects: slice) -> None:
        span = gallery.samples_of(subjects)
        points = gallery.samples[order[span]].prepared().reshape(span.stop - span.start, -1)
        starts = _run_starts(gallery.owner[span], cameras[order[span]])
        assign_clusters(points, starts, draws, assigned[span])

    in_threads(run, gallery.subject_spans(1024))
    by_cluster = np.lexsort((assigned, cameras[order], gallery.owner))
    order = order[by_cluster]
    starts = _run_starts(gallery.owner, cameras[order], assigned[by_cluster])
    return replace(
        gallery,
        samples=gallery.samples[order].means(starts, gallery.masses[order]),
        owner=gallery.owner[starts[:-1]],
        cameras=None if gallery.cameras is None else cameras[order[starts[:-1]]],
        weights=np.add.reduceat(gallery.masses[order], starts[:-1]),
        sources=np.column_stack([gallery.owner.astype(np.uint64), gallery.samples.fingerprints]),
    )
