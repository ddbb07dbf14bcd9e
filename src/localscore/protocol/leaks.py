"""Finding samples that are both enrolled and used as probes, which would flatter every result."""

import numpy as np

from localscore import _checks
from localscore._types import Array, Floats, Ints
from localscore.scoring import Comparison
from localscore.scoring.enrolled import EnrolledEmbeddings, EnrolledScores


def refuse_leaks(comparison: Comparison, rows: Ints) -> None:
    """Raise if a probe meets itself. ``rows`` are the probes' numbers as the user knows them."""
    gallery = comparison.gallery
    if isinstance(gallery, EnrolledEmbeddings):
        leaked = _among_embeddings(comparison, gallery)
    else:
        assert isinstance(gallery, EnrolledScores)
        leaked = _among_scores(comparison, gallery)
    if leaked.size:
        raise ValueError(
            f"leak: {len(leaked):,} probes are also in the gallery (probe rows "
            f"{_checks.listing(rows[leaked])}, from 0), so they would match themselves. Remove "
            "them, give camera ids that exclude them, or allow the overlap (allow_overlap=True, "
            "--allow-overlap)"
        )


def _keys(hashes: Array, owners: Array) -> Array:
    """One number for each (sample, subject) pair."""
    keys: Array = hashes + owners.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return keys


def _among_embeddings(comparison: Comparison, gallery: EnrolledEmbeddings) -> Ints:
    probes = _keys(comparison.probes.fingerprints, comparison.mates)
    if gallery.sources is not None:
        enrolled = _keys(gallery.sources[:, 1], gallery.sources[:, 0])
        # Centroids keep cameras apart, so the camera rule hides a probe's own one.
        return np.flatnonzero(np.isin(probes, enrolled) & (comparison.hidden() == 0))
    enrolled = _keys(gallery.samples.fingerprints, gallery.owner)
    order = np.argsort(enrolled, kind="stable")  # Copies of a sample stay in order of camera.
    first, last = (np.searchsorted(enrolled[order], probes, side) for side in ("left", "right"))
    rows = np.flatnonzero(last > first)
    if comparison.cameras is None or gallery.cameras is None:
        return rows
    ends = gallery.cameras[order[[first[rows], last[rows] - 1]]]
    return rows[np.flatnonzero((ends != comparison.cameras[rows]).any(axis=0))]


def _is_symmetric(matrix: Floats) -> bool:
    """Whether a corner mirrors itself, beside how much its scores vary. Equal scores do not."""
    if not matrix.shape[0] == matrix.shape[1] > 4:
        return False
    corner = matrix[:256, :256] / 2  # Halved, so that no difference overflows.
    return bool(np.abs(corner - corner.T).max() < 2e-4 * np.ptp(corner))


def _among_scores(comparison: Comparison, gallery: EnrolledScores) -> Ints:
    """Without embeddings, the signs are an all-against-all matrix, or a distance of 0."""
    matrix, rows = comparison.probes.matrix, comparison.probes.order
    if _is_symmetric(matrix):
        twins = np.full(gallery.width, -1)
        twins[gallery.columns] = np.arange(len(gallery))
        twins = twins[rows]
        same = (twins >= 0) & (gallery.owner[twins] == comparison.mates)
        if comparison.cameras is not None and gallery.cameras is not None:
            same &= gallery.cameras[twins] != comparison.cameras
        return np.flatnonzero(same)
    if not gallery.distance or matrix.min() > 0:
        return np.empty(0, np.int64)
    scores, found = gallery.search(comparison.probes, 1, comparison.skip)
    return np.flatnonzero((scores[:, 0] == 1) & (gallery.owner[found[:, 0]] == comparison.mates))
