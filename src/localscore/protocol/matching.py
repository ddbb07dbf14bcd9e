"""A gallery and probes from different files, with labels and cameras of one type."""

from dataclasses import replace

from localscore import io
from localscore._types import Array
from localscore.io import Embeddings, ScoreMatrix
from localscore.metrics.direction import are_distances, some_pairs
from localscore.scoring import Gallery, ScoreGallery


def _both_or_neither(gallery: Array | None, probes: Array | None) -> None:
    if (gallery is None) != (probes is None):
        side = "probes have" if gallery is None else "gallery has"
        raise ValueError(f"only the {side} camera ids; give them for both, or pass --no-cameras")


def matched(
    gallery: Embeddings | Gallery, probes: Embeddings
) -> tuple[Embeddings | Gallery, Embeddings]:
    """Both sides with labels, and cameras, of one type."""
    if isinstance(gallery, Gallery):
        known, cameras = gallery.enrolled.camera_names, probes.cameras
        if cameras is not None:
            _both_or_neither(known, cameras)
            cameras = None if known is None else io.like(cameras, known)
        labels = io.like(probes.labels, gallery.subjects, similar_labels=gallery.similar_labels)
        return gallery, replace(probes, labels=labels, cameras=cameras)
    _both_or_neither(gallery.cameras, probes.cameras)
    if gallery.cameras is not None and probes.cameras is not None:
        first, second = io.comparable(gallery.cameras, probes.cameras)
        gallery, probes = replace(gallery, cameras=first), replace(probes, cameras=second)
    first, second = io.comparable(gallery.labels, probes.labels)
    return replace(gallery, labels=first), replace(probes, labels=second)


def from_matrix(
    scores: ScoreMatrix, distance: bool | None, cameras: bool, similar_labels: str | None
) -> tuple[ScoreGallery, Embeddings]:
    """A matrix's columns as a gallery, and its rows as the probes."""
    pairs = some_pairs(scores.matrix, scores.probe_labels, scores.gallery_labels)
    distance = are_distances(*pairs, distance, scores.distance)
    columns, rows = (scores.gallery_cameras, scores.probe_cameras) if cameras else (None, None)
    _both_or_neither(columns, rows)
    if columns is not None and rows is not None:
        columns, rows = io.comparable(columns, rows)
    gallery = ScoreGallery(
        scores.gallery_labels,
        distance=distance,
        cameras=columns,
        similar_labels=similar_labels,
    )
    return gallery, Embeddings(scores.matrix, scores.probe_labels, rows)
