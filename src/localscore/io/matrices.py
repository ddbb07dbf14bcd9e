"""Matrices of scores or distances between probes and gallery samples."""

from dataclasses import replace

from localscore import _checks
from localscore._log import understood
from localscore._types import Array, FilePath, Floats
from localscore.io import _arrays, _layout, _names, _spelling
from localscore.io.containers import ScoreMatrix
from localscore.io.labels import Facts, array_facts, comparable, read_facts, subject_labels

_MATRIX: _names.Role = ((*_names.SIMILARITY[0], *_names.DISTANCE[0]), ("matrix",))
_CORNER = {"probe", "probes", "query", "probelabel", "label"}


def read_matrix(
    path: FilePath,
    *,
    gallery_labels: FilePath | None = None,
    probe_labels: FilePath | None = None,
    gallery_cameras: FilePath | None = None,
    probe_cameras: FilePath | None = None,
    mmap: bool = False,
) -> ScoreMatrix:
    """Read a probes × samples matrix with its labels.

    Args:
        path: An array file with ``scores`` or ``distances``, ``gallery_labels``
            and ``probe_labels``; a table with the gallery's labels in its header and the probes'
            in its first column; or a bare matrix as ``.npy`` or text.
        gallery_labels: For a bare matrix, a labels file with one row per column of the matrix.
        probe_labels: For a bare matrix, a labels file with one row per row of the matrix.
        gallery_cameras: A file like a labels file, with the camera of each column.
        probe_cameras: The same for each row.
        mmap: As in `read_embeddings`.

    Returns:
        The matrix, with the labels and any cameras of its rows and columns.
    """
    found = _read(path, gallery_labels, probe_labels, mmap)
    rows, columns = found.matrix.shape
    gallery = Facts(cameras=found.gallery_cameras).completed(None, gallery_cameras, columns, None)
    probes = Facts(cameras=found.probe_cameras).completed(None, probe_cameras, rows, None)
    return replace(found, gallery_cameras=gallery.cameras, probe_cameras=probes.cameras)


def _read(
    path: FilePath, gallery_labels: FilePath | None, probe_labels: FilePath | None, mmap: bool
) -> ScoreMatrix:
    if (gallery_labels is None) != (probe_labels is None):
        raise ValueError("give both --gallery-labels and --probe-labels, or neither")
    if gallery_labels is None or probe_labels is None:
        if _arrays.is_archive(path):
            return from_arrays(_arrays.read_archive(path), path)
        if _arrays.suffix(path) == ".npy":
            raise ValueError(f"{path} has no labels; give --gallery-labels and --probe-labels")
        return _labelled_table(path)
    distance = False
    if _arrays.is_archive(path):
        matrix, distance = _named_matrix(_arrays.read_archive(path), path)
    elif _arrays.suffix(path) == ".npy":
        matrix = _checked(_arrays.read_npy(path, mmap), path)
    else:
        from localscore.io import _table  # Array files need no pyarrow.

        table = _table.read(path, spaces=True)
        kept = [at for at, name in enumerate(table.names) if name != "Unnamed: 0"]
        matrix = table.numbers(kept)
    rows, columns = matrix.shape
    gallery, probes = read_facts(gallery_labels, columns), read_facts(probe_labels, rows)
    return _combined(matrix, distance, gallery, probes, path)


def matrix_name(arrays: dict[str, Array], path: FilePath) -> str | None:
    """The name of the array that holds scores or distances, if there is one."""
    return _names.pick((name for name in arrays if arrays[name].ndim == 2), _MATRIX, path)


def from_arrays(arrays: dict[str, Array], path: FilePath) -> ScoreMatrix:
    """The matrix and labels among the named arrays of a file."""
    matrix, distance = _named_matrix(arrays, path)
    gallery = array_facts(_arrays.part(arrays, "gallery"), matrix.shape[1], path, None)
    probes = array_facts(_arrays.part(arrays, "probes"), len(matrix), path, None)
    return _combined(matrix, distance, gallery, probes, path)


def _named_matrix(arrays: dict[str, Array], path: FilePath) -> tuple[Floats, bool]:
    name = _names.require(arrays, _MATRIX, path, "name the matrix 'scores' or 'distances'")
    return _checked(arrays[name], path), _names.key(name) in _names.DISTANCE[0]


def _checked(values: Array, path: FilePath) -> Floats:
    if values.ndim != 2 or values.size == 0:
        raise ValueError(f"{path} must hold a probes × samples matrix, not shape {values.shape}")
    return _checks.floats(values, str(path))


def _combined(
    matrix: Floats, distance: bool, gallery: Facts, probes: Facts, path: FilePath
) -> ScoreMatrix:
    if gallery.labels is None or probes.labels is None:
        raise ValueError(f"{path} needs 'gallery_labels' and 'probe_labels' beside its matrix")
    columns, rows = comparable(gallery.labels, probes.labels)
    kind = "distances" if distance else "scores"
    understood(
        path, f"the {kind} of {len(rows):,} probes (rows) × {len(columns):,} gallery samples"
    )
    return ScoreMatrix(matrix, columns, rows, distance, gallery.cameras, probes.cameras)


def _labelled_table(path: FilePath) -> ScoreMatrix:
    from localscore.io import _table

    table = _table.read(path, _CORNER, spaces=True, header=True)
    corner, *names = table.names
    if not names or _layout.is_number(corner) or any(n.startswith("Unnamed: ") for n in names):
        raise ValueError(
            f"{path} must have each gallery sample's label in its first row, after a corner cell, "
            "and each probe's label in its first column; for a bare matrix, give --gallery-labels "
            "and --probe-labels"
        )
    matrix = table.numbers(range(1, len(table.names)))
    gallery = _spelling.as_labels([_spelling.cleaned(name) for name in names])
    probes = subject_labels(table.renamed(0, "probe labels"), "probe labels")
    if renumbered := [n for n in names if n.endswith(".1") and n[:-2] in names]:
        raise ValueError(
            f"{path} has labels such as {renumbered[0]!r}, as pandas renames repeated columns; "
            "write each gallery sample's own label in the header"
        )
    return _combined(matrix, False, Facts(gallery), Facts(probes), path)
