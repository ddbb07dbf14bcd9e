"""``load``: the command's way of reading files, for Python."""

from pathlib import Path
from typing import NamedTuple

from localscore import _checks
from localscore._types import Array, FilePath, Seed
from localscore.protocol.loading import Files, Reader, sides
from localscore.scoring import Gallery, ScoreGallery


class Loaded(NamedTuple):
    """A gallery and its probes. ``ls.evaluate(**loaded._asdict())`` measures them.

    Attributes:
        gallery: The enrolled samples, or the columns of a score matrix.
        probes: Their embeddings, or the matrix.
        probe_labels: Their subjects, in the type and spelling of the gallery's.
        probe_cameras: Their camera ids, or None.
    """

    gallery: Gallery | ScoreGallery
    probes: Array
    probe_labels: Array
    probe_cameras: Array | None


def load(
    data: FilePath | None = None, *, similarity: str | None = None, clusters: int | None = None,
    weights: str | None = None, distance: bool | None = None, columns: str | None = None,
    label_column: str | None = None, cameras: bool = True, similar_labels: str | None = None,
    allow_overlap: bool = False, rng: Seed = 0, **files: FilePath,
) -> Loaded:  # fmt: skip
    """Read a gallery and probes as ``localscore evaluate`` does. Its options have these names.

    Args:
        data: One file: labelled embeddings, half of which are enrolled, or both sides together.
        similarity: As in `Gallery`.
        clusters: As in `Gallery`.
        weights: The gallery's column or array that weights its samples.
        distance: Whether a score matrix holds distances.
        columns: A table's embedding columns, as in "e0:e127".
        label_column: The column or array with the labels.
        cameras: Whether to use camera ids, where the files have them.
        similar_labels: As in `Gallery`.
        allow_overlap: Accept a file whose halves share samples.
        rng: Chooses the half.
        **files: In place of ``data``, ``gallery`` and ``probes``, or a matrix of ``scores``. Labels
            in files of their own are ``labels``, ``gallery_labels`` and ``probe_labels``, and
            cameras ``data_cameras``, ``gallery_cameras`` and ``probe_cameras``.

    Returns:
        The gallery, and the probes with their labels and cameras.
    """
    paths = {
        _checks.choice(name, "option", vars(Files())): Path(path) for name, path in files.items()
    }
    reader = Reader(columns, label_column, cameras, similar_labels)
    source, probes = sides(
        Files(None if data is None else Path(data), **paths), reader, seed=rng, distance=distance,
        similarity=similarity, allow_overlap=allow_overlap,
    )  # fmt: skip
    gallery = reader.enrol(source, similarity, clusters, weights)
    return Loaded(gallery, probes.embeddings, probes.labels, probes.cameras)
