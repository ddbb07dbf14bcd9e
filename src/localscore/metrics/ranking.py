"""Re-identification's mean average precision and CMC, which rank samples and not subjects."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._codes import encode
from localscore._labels import is_junk, positions
from localscore._machine import in_threads, shares
from localscore._types import Floats, Ints
from localscore.metrics.direction import check_direction, some_pairs

_BLOCK_SCORES = 1 << 23
_GLANCE = 16  # Rows that show the scores' direction.


@dataclass(frozen=True)
class Retrieval:
    """How high each probe's mates rank among all the gallery's samples.

    Attributes:
        map: The mean of the probes' average precisions.
        cmc: (samples,) the share of probes with a mate within each rank, rank 1 first.
        average_precisions: (probes,) each probe's own, or NaN where it has no mate to find.
        probes: How many probes have a mate to find. The others count in neither figure.
    """

    map: float
    cmc: Floats
    average_precisions: Floats
    probes: int


def retrieval(
    scores: ArrayLike,
    gallery_labels: ArrayLike,
    probe_labels: ArrayLike,
    gallery_cameras: ArrayLike | None = None,
    probe_cameras: ArrayLike | None = None,
    *,
    trapezoid: bool = False,
    distance: bool | None = None,
) -> Retrieval:
    """mAP and CMC by sample, under Market-1501's single-query protocol.

    A probe's average precision is the mean, over its mates, of the share of mates among the samples
    ranked up to that one. Ties count against the mate. With cameras, a probe ignores its own
    subject's samples from its own camera, and the label −1 is junk that every probe ignores.
    Without them, samples labelled −1 are distractors, which are nobody's mate.

    Args:
        scores: (probes, samples) similarities. A memory map is read in blocks.
        gallery_labels: (samples,) the subject of each column.
        probe_labels: (probes,) the subject of each row.
        gallery_cameras: (samples,) camera ids.
        probe_cameras: (probes,) camera ids.
        trapezoid: Average each precision with the one a rank earlier, as Market-1501's own MATLAB
            code does. It is never higher than the plain mean.
        distance: Whether lower scores are more alike. If that is not said, scores that look
            reversed are refused.

    Returns:
        The mAP, the CMC and each probe's average precision.

    Examples:
        >>> found = retrieval([[0.9, 0.8, 0.7, 0.6]], ["b", "a", "b", "a"], ["a"])
        >>> found.map, found.cmc.tolist()
        (0.5, [0.0, 1.0, 1.0, 1.0])
    """
    matrix = _checks.array(scores, "scores")
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(f"scores must be a probes × samples matrix, not shape {matrix.shape}")
    if (gallery_cameras is None) != (probe_cameras is None):
        raise ValueError("give both gallery_cameras and probe_cameras, or neither")
    rows, columns = matrix.shape
    subjects, owner = encode(_checks.labels(gallery_labels, "gallery_labels", columns))
    mates = positions(subjects, _checks.labels(probe_labels, "probe_labels", rows), "probe_labels")
    mates[is_junk(subjects)[mates]] = -1
    cameras = None
    if gallery_cameras is not None:
        names, seen_by = encode(_checks.labels(gallery_cameras, "gallery_cameras", columns))
        own = _checks.labels(probe_cameras, "probe_cameras", rows)
        cameras = seen_by, positions(names, own, "probe_cameras")
        owner = np.where(is_junk(subjects)[owner], -1, owner)

    if distance is None:
        some = slice(None, None, rows // _GLANCE + 1)
        glance = _checks.floats(matrix[some], "scores")
        check_direction(*some_pairs(glance, np.where(mates < 0, -2, mates)[some], owner))

    def block(span: slice) -> Floats:
        values = _checks.floats(matrix[span], "scores")
        return -values if distance else values

    return retrieval_in_blocks(block, owner, mates, cameras, trapezoid)


def retrieval_in_blocks(
    block: Callable[[slice], Floats],
    owner: Ints,
    mates: Ints,
    cameras: tuple[Ints, Ints] | None,
    trapezoid: bool,
) -> Retrieval:
    """`retrieval` of scores that are made a few rows at a time.

    Args:
        block: Gives the (probes, samples) similarities of a run of probes.
        owner: (samples,) each one's subject as a number from 0, or -1 for junk.
        mates: (probes,) each one's subject in that numbering, or -1.
        cameras: The samples' cameras and the probes', in one numbering.
        trapezoid: As in `retrieval`.
    """
    from localscore.metrics._kernels import rank_mates

    order = np.argsort(owner, kind="stable")
    edges = [np.searchsorted(owner[order], mates, side) for side in ("left", "right")]
    starts, stops = np.where(mates >= 0, edges, 0)
    seen_by, own = cameras or (np.zeros_like(owner), np.ones_like(mates))
    precisions, first = np.empty(len(mates)), np.empty(len(mates), np.int64)

    def measure(span: slice) -> None:
        scores = np.ascontiguousarray(block(span)).view()
        scores.flags.writeable = False  # One compiled signature then serves memory maps too.
        rank_mates(
            scores, owner < 0, order, seen_by, starts[span], stops[span], own[span], trapezoid,
            precisions[span], first[span],
        )  # fmt: skip

    in_threads(measure, shares(len(mates), max(32, _BLOCK_SCORES // len(owner))), blas=True)
    if (bad := np.flatnonzero(first < 0)).size:
        raise ValueError(
            f"scores has NaN or infinite values in rows {_checks.listing(bad)} (from 0); mark a "
            "failure to acquire with -inf (+inf for a distance)"
        )
    if not (probes := int(np.count_nonzero(first))):
        where = "" if cameras is None else " from another camera"
        raise ValueError(f"no probe has a sample of its subject{where} in the gallery")
    cmc = np.cumsum(np.bincount(first, minlength=len(owner) + 1)[1:]) / probes
    return Retrieval(float(np.nanmean(precisions)), cmc, precisions, probes)
