"""Embeddings with their labels, from array files and tables."""

from dataclasses import replace

import numpy as np

from localscore import _checks
from localscore._labels import reconciled
from localscore._log import understood
from localscore._types import Array, FilePath, Floats
from localscore.io import _arrays, _names, matrices
from localscore.io.containers import Embeddings, ScoreMatrix
from localscore.io.labels import HEADER_NAMES, Facts, array_facts, table_facts


def read_embeddings(
    path: FilePath,
    labels: FilePath | None = None,
    *,
    cameras: FilePath | None = None,
    part: str | None = None,
    columns: str | None = None,
    label_column: str | None = None,
    require_labels: bool = True,
    similar_labels: str | None = "warn",
    mmap: bool = False,
) -> Embeddings:
    """Read embeddings from an array file, a Kaldi file, a table, JSON or a folder of ``.npy``.

    Args:
        path: The file. Its extension decides the format, and any other is read as text.
        labels: A file with one label per sample, and perhaps cameras and other columns. It
            takes the place of labels in ``path``. If both name their samples, as Kaldi's
            ``utt2spk`` does, they are joined by those ids.
        cameras: A file of the same kind, with one camera id per sample.
        part: "gallery" or "probes", for a file that holds both.
        columns: A table's embedding columns, as comma-separated names, patterns (``e*``) or
            ranges (``e0:e127``). By default they are the numbered run, the column of vectors,
            or else the columns of fractions.
        label_column: The column or array with the labels, if its name is not a usual one.
        require_labels: If false, a file without labels gives an empty ``labels``.
        similar_labels: As in `Gallery`. By default they are kept, with a warning.
        mmap: Map a ``.npy`` file and don't read it. The file must not change meanwhile.

    Returns:
        The embeddings, with their labels, any cameras and every other per-sample column.

    Raises:
        ValueError: If the file is damaged, pickled or ambiguous, naming the line where it can.

    Examples:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     file = pathlib.Path(folder, "faces.csv")
        ...     _ = file.write_text("label,e0,e1\\nann,0.6,0.8\\nbo,0.8,-0.6")
        ...     samples = read_embeddings(file)
        >>> samples.embeddings.shape, samples.labels.tolist()
        ((2, 2), ['ann', 'bo'])
    """
    own_column = label_column if labels is None else None
    names: list[str] = []
    if _arrays.is_archive(path):
        values, facts = _from_arrays(_one_part(path, part), path, own_column)
    elif _arrays.suffix(path) == ".npy":
        values, facts = _shaped(_arrays.read_npy(path, mmap), str(path)), Facts()
    else:
        values, facts, names = _from_table(path, columns, own_column)
    facts = facts.with_paths(require_labels and labels is None)
    facts = facts.completed(labels, cameras, len(values), label_column)
    return _combined(values, facts, path, require_labels, similar_labels, names)


def read_dataset(
    path: FilePath,
    labels: FilePath | None = None,
    *,
    cameras: FilePath | None = None,
    columns: str | None = None,
    label_column: str | None = None,
    similar_labels: str | None = "warn",
    mmap: bool = False,
) -> Embeddings | tuple[Embeddings, Embeddings] | ScoreMatrix:
    """Read whatever one file holds: samples, a gallery and its probes, or a score matrix.

    The options are those of `read_embeddings`.

    Returns:
        `Embeddings`, a pair of them (gallery, probes), or a `ScoreMatrix`.
    """
    if labels or cameras or not _arrays.is_archive(path):
        return read_embeddings(
            path,
            labels,
            cameras=cameras,
            columns=columns,
            label_column=label_column,
            similar_labels=similar_labels,
            mmap=mmap,
        )
    arrays = _arrays.read_archive(path)

    def samples(held: dict[str, Array]) -> Embeddings:
        values, facts = _from_arrays(held, path, label_column)
        return _combined(values, facts.with_paths(True), path, True, similar_labels, [])

    if _has_parts(arrays, path):
        return samples(_arrays.part(arrays, "gallery")), samples(_arrays.part(arrays, "probes"))
    if matrices.matrix_name(arrays, path) and not _names.pick(arrays, _names.VECTORS, path):
        return matrices.from_arrays(arrays, path)
    return samples(arrays)


def _has_parts(arrays: dict[str, Array], path: FilePath) -> bool:
    return all(_names.pick(_arrays.part(arrays, p), _names.VECTORS, path) for p in _names.PARTS)


def _one_part(path: FilePath, part: str | None) -> dict[str, Array]:
    arrays = _arrays.read_archive(path)
    if part is None:
        if _has_parts(arrays, path):
            raise ValueError(
                f"{path} holds both a gallery and probes; pass it as --gallery or --probes, or "
                "choose with part="
            )
        return arrays
    chosen = _arrays.part(arrays, _checks.choice(part, "part", _names.PARTS))
    return chosen if _names.pick(chosen, _names.VECTORS, path) else arrays


def _shaped(values: Array, name: str) -> Floats:
    """Real numbers, one sample per row. Floats stay as stored, so a memory map is not read."""
    found = values if values.dtype.kind == "f" else _checks.floats(values, name)
    found = _checks.without_unit_axes(found)
    if found.ndim not in (1, 2, 3) or found.size == 0:
        raise ValueError(
            f"{name} must have shape (samples, dimensions) or (samples, channels, parts), with no "
            f"empty axis, not {found.shape}"
        )
    return found[None] if found.ndim == 1 else found


def _from_arrays(
    arrays: dict[str, Array], path: FilePath, label_column: str | None
) -> tuple[Floats, Facts]:
    remedy = "save it with numpy.savez(path, embeddings=..., labels=...)"
    name = _names.require(arrays, _names.VECTORS, path, remedy)
    values = _shaped(arrays[name], f"{name!r} in {path}")
    others = {other: held for other, held in arrays.items() if other != name}
    return values, array_facts(others, len(values), path, label_column)


def _from_table(
    path: FilePath, columns: str | None, label_column: str | None
) -> tuple[Floats, Facts, list[str]]:
    from localscore.io import _dimensions, _table  # Array files need no pyarrow.

    named = {_names.key(label_column)} if label_column and not label_column.isdigit() else set()
    table = _table.read(path, HEADER_NAMES | named, spaces=True)
    label = _names.label_name(table.names, label_column, path)
    if label is None and not table.has_header:
        words = [name for name in table.names if not table.is_numeric(name)]
        label = words[0] if len(words) == 1 else None
    camera = _names.pick(table.names, _names.CAMERA, path)
    taken = {name for name in (label, camera) if name is not None}
    values, names = _dimensions.embedding(table, taken, columns)
    return _checks.without_unit_axes(values), table_facts(table, label, set(names)), names


def _combined(
    values: Floats, facts: Facts, path: FilePath, require_labels: bool, similar: str | None,
    columns: list[str],
) -> Embeddings:  # fmt: skip
    if facts.labels is None and require_labels:
        others = _checks.listing(map(repr, facts.extras))
        choose = f"choose one of {others} with --label-column, " if others else ""
        raise ValueError(
            f"{path} has no labels; {choose}add a column or array named 'labels', or give a "
            "labels file, such as Kaldi's utt2spk"
        )
    if facts.labels is not None:
        facts = replace(facts, labels=reconciled(facts.labels, similar, source=path))
    labels = np.empty(0, np.int64) if facts.labels is None else facts.labels
    shape = f"{values.shape[1]:,} " + (
        "dimensions" if values.ndim == 2 else f"channels × {values.shape[2]:,} parts"
    )
    if len(columns) > 1 and all(name[-1].isdigit() for name in columns):
        shape += f" (the columns {columns[0]} to {columns[-1]})"
    elif len(columns) > 1:
        shape += f" (the columns {_checks.listing(columns, 12)})"
    understood(path, f"{len(values):,} embeddings of {shape}; {facts}")
    return Embeddings(values, labels, facts.cameras, facts.extras, tuple(columns))
