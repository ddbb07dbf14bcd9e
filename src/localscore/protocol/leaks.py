"""Finding samples that are both enrolled and used as probes, which would flatter every result."""

import numpy as np

from localscore import _checks
from localscore._machine import spans
from localscore._types import Array, Bools, Floats, Ints
from localscore.scoring import Comparison, Samples
from localscore.scoring.enrolled import EnrolledEmbeddings, EnrolledScores

_ROUNDING = 1e-3  # The share of a vector's length that half precision or four decimals can lose.
_CLOSE = 0.02  # A copy lies this much nearer than a subject's samples do to each other.
_CHANCE = 1e-6  # How often two different samples may come that near, anywhere in the data.
_CHUNK_VALUES = 1 << 18


def refuse_leaks(comparison: Comparison, rows: Ints) -> None:
    """Raise if a probe meets itself. ``rows`` are the probes' numbers as the user knows them."""
    gallery = comparison.gallery
    if isinstance(gallery, EnrolledScores):
        leaked = _among_scores(comparison, gallery)
    else:
        assert isinstance(gallery, EnrolledEmbeddings)
        leaked = (_copies if gallery.sources is None else _clustered_copies)(comparison, gallery)
    if leaked.any():
        raise ValueError(
            f"leak: {leaked.sum():,} probes are also in the gallery (probe rows "
            f"{_checks.listing(rows[leaked])}, from 0), so they would match themselves. Remove "
            "them, give camera ids that exclude them, or allow the overlap (allow_overlap=True, "
            "--allow-overlap)"
        )


def _lengths(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("npc,npc->n", vectors, vectors))
    return lengths


def _tolerance(gallery: EnrolledEmbeddings, probes: int) -> float:
    """The distance within which a probe is a rounded copy of a sample, not its neighbour."""
    first = np.flatnonzero(np.diff(gallery.owner) == 0)
    first = first if len(first) else np.arange(len(gallery))
    first = first[:: len(first) // 128 + 1]
    some, others = gallery.samples[first].prepared(), gallery.samples[first + 1 - len(gallery)]
    apart = np.median(_lengths(some - others.prepared()))
    pairs = probes * np.diff(gallery.starts).max()
    near = (_CHANCE / pairs) ** (1 / max(gallery.samples.width - 1 * gallery.samples.cosine, 0.1))
    return float(min(_ROUNDING * np.median(_lengths(some)), min(_CLOSE, near) * apart))


def _shadows(samples: Samples, axes: Floats) -> Floats:
    chunks = (samples[span] for span in spans(len(samples), _CHUNK_VALUES // samples.width))
    return np.concatenate([some.prepared().reshape(len(some), -1) @ axes for some in chunks])


def _copies(comparison: Comparison, gallery: EnrolledEmbeddings) -> Bools:
    """Probes within rounding of a sample of their subject that the camera rule does not hide.

    Copies cast nearly the same shadows on a few random axes, so only such pairs are measured.
    """
    probes, width = comparison.probes, gallery.samples.width
    axes = np.random.default_rng(0).normal(size=(width, 4)) / width**0.5
    known, seen = _shadows(gallery.samples, axes), _shadows(probes, axes)
    tolerance = _tolerance(gallery, len(probes))
    reach = 6 * tolerance / width**0.5 + 1e-12 * np.abs(known).max()
    keys = gallery.owner + 1j * known[:, 0]  # Complex numbers sort by subject, then by shadow.
    order = np.argsort(keys)
    place, end = (
        np.searchsorted(keys[order], comparison.mates + 1j * (seen[:, 0] - reach)),
        np.searchsorted(keys[order], comparison.mates + 1j * (seen[:, 0] + reach), "right"),
    )
    leaked = np.zeros(len(probes), bool)
    while (rows := np.flatnonzero((place < end) & ~leaked)).size:
        twins = order[place[rows]]
        place[rows] += 1
        close = (np.abs(known[twins] - seen[rows]) <= reach).all(axis=1)
        if comparison.cameras is not None and gallery.cameras is not None:
            close &= gallery.cameras[twins] != comparison.cameras[rows]
        rows, twins = rows[close], twins[close]
        for span in spans(len(rows), _CHUNK_VALUES // width):
            gaps = probes[rows[span]].prepared() - gallery.samples[twins[span]].prepared()
            leaked[rows[span]] = _lengths(gaps) <= tolerance
    return leaked


def _clustered_copies(comparison: Comparison, gallery: EnrolledEmbeddings) -> Bools:
    """Only hashes remain of clustered samples, so a probe is hashed at each precision."""
    assert gallery.sources is not None

    def keys(hashes: Array, owners: Array) -> Array:
        return np.asarray(hashes + owners.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15))

    probes, enrolled = comparison.probes, keys(gallery.sources[:, 1], gallery.sources[:, 0])
    leaked = np.zeros(len(probes), bool)
    for precision in (np.float64, np.float32, np.float16):
        with np.errstate(over="ignore"):
            rounded = probes.rows.astype(precision).astype(probes.rows.dtype)
        hashes = probes.like(rounded).hashes[probes.order]
        leaked |= np.isin(keys(hashes, comparison.mates), enrolled)
    # Centroids keep cameras apart, so the camera rule hides a probe's own one.
    return np.asarray(leaked & (comparison.hidden() == 0))


def _is_symmetric(matrix: Floats) -> bool:
    """Whether a corner mirrors itself, beside how much its scores vary. Equal scores do not."""
    if not matrix.shape[0] == matrix.shape[1] > 4:
        return False
    corner = matrix[:256, :256] / 2  # Halved, so that no difference overflows.
    return bool(np.abs(corner - corner.T).max() < 2e-4 * np.ptp(corner))


def _among_scores(comparison: Comparison, gallery: EnrolledScores) -> Bools:
    """Without embeddings, the signs are an all-against-all matrix, or a distance of 0."""
    matrix, rows = comparison.probes.matrix, comparison.probes.order
    if _is_symmetric(matrix):
        twins = np.full(gallery.width, -1)
        twins[gallery.columns] = np.arange(len(gallery))
        twins = twins[rows]
        same: Bools = (twins >= 0) & (gallery.owner[twins] == comparison.mates)
        if comparison.cameras is not None and gallery.cameras is not None:
            same &= gallery.cameras[twins] != comparison.cameras
        return same
    if not gallery.distance or matrix.min() > 0:
        return np.zeros(len(rows), bool)
    scores, found = gallery.search(comparison.probes, 1, comparison.skip)
    return np.asarray((scores[:, 0] == 1) & (gallery.owner[found[:, 0]] == comparison.mates))
