"""Files of labels and of splits, and labels that come from different files."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._labels import reconciled
from localscore._types import Array, FilePath
from localscore.io import _arrays, _layout, _names, _spelling

if TYPE_CHECKING:
    from localscore.io._table import Table

HEADER_NAMES = _names.spellings(_names.LABEL, _names.CAMERA)


@dataclass(frozen=True)
class Facts:
    """What a file says about each sample, apart from its embedding."""

    labels: Array | None = None
    cameras: Array | None = None
    extras: dict[str, Array] = field(default_factory=dict)


def comparable(*groups: Array) -> list[Array]:
    """The same labels in one type: as text if any group is text, so 2 matches "2", not "0002"."""
    if any(group.dtype.kind == "U" for group in groups):
        return [group.astype(str) for group in groups]
    return list(groups)


def like(labels: ArrayLike, known: Array, *, similar_labels: str | None = "distinct") -> Array:
    """Labels from another source, in the type of the ``known`` ones where they allow it.

    ``similar_labels`` is as in `Gallery`, for a label that is nearly a known one.
    """
    found = _checks.labels(labels)
    if known.dtype.kind == found.dtype.kind == "i":
        return found
    found = reconciled(found.astype(str), similar_labels, known)
    return found if known.dtype.kind == "U" else _spelling.as_labels(found.tolist())


def subject_labels(table: "Table", name: str) -> Array:
    """A table's column of subjects, checked for what typing and spreadsheets leave behind."""
    labels = table.labels(name)
    if _names.key(labels[-1]) in ("total", "totals", "sum") and labels[-1] not in labels[:-1]:
        raise ValueError(
            f"{table.place(len(labels) - 1, name)}: {str(labels[-1])!r} looks like a row of "
            "totals; delete it, or rename that subject"
        )
    return labels


def table_facts(table: "Table", label: str | None, skip: Collection[str] = ()) -> Facts:
    """The label column, any camera column, and the others apart from ``skip``."""
    camera = _names.pick(table.names, _names.CAMERA, table.path)
    others = [name for name in table.names if name not in {label, camera} and name not in skip]
    return Facts(
        None if label is None else subject_labels(table, label),
        None if camera is None else table.labels(camera),
        {name.lower(): table.values(name) for name in others if table.is_plain(name)},
    )


def array_facts(arrays: dict[str, Array], rows: int, path: FilePath, chosen: str | None) -> Facts:
    """The labels, any cameras, and the other arrays that have one value for each of ``rows``."""
    label = _names.label_name(arrays, chosen, path)
    camera = _names.pick(arrays, _names.CAMERA, path)
    labels, cameras = (
        None if name is None else _checks.labels(arrays[name], f"{name!r} in {path}", rows)
        for name in (label, camera)
    )
    extras = {
        name.lower(): values.ravel()
        for name, values in arrays.items()
        if name not in (label, camera) and values.shape in ((rows,), (rows, 1), (1, rows))
    }
    return Facts(labels, cameras, extras)


def read_facts(path: FilePath, rows: int | None, chosen: str | None = None) -> Facts:
    """A labels file, checked to describe ``rows`` samples."""
    remedy = "name its labels 'label', or choose them with --label-column"
    if _arrays.suffix(path) == ".npy":
        return Facts(_checks.labels(_arrays.read_npy(path), str(path), rows))
    if _arrays.is_archive(path):
        arrays = _arrays.read_archive(path)
        label = _names.label_name(arrays, chosen, path)
        label = label or _names.require(arrays, _names.LABEL, path, remedy)
        return array_facts(arrays, arrays[label].size if rows is None else rows, path, label)
    from localscore.io import _table  # Array files need no pyarrow.

    table = _table.read(path, HEADER_NAMES | {_names.key(chosen or "label")})
    label = _names.label_name(table.names, chosen, path)
    if label is None:
        named = [name for name in table.names if not name.startswith("Unnamed: ")]
        if len(named) != 1:
            _names.require(table.names, _names.LABEL, path, f"give it a header and {remedy}")
        label = named[0]
    if rows is not None and len(table) != rows:
        extra = len(table) > rows and not table.has_header
        hint = "; if it has a header, name the column 'label'" if extra else ""
        raise ValueError(f"{path} has {len(table):,} labels for {rows:,} samples{hint}")
    return table_facts(table, label)


def read_labels(path: FilePath, *, label_column: str | None = None) -> Array:
    """Read one label per line, a table's label column, or an array, as int64 or text."""
    return np.asarray(read_facts(path, None, label_column).labels)


def read_splits(path: FilePath) -> list[Array]:
    """Read the non-mated subjects of each split.

    The file is JSON (a list of lists), text with one split on each line, or a table with the
    columns ``split`` and ``label``. All the splits come back in one type, int64 or text.
    """
    _arrays.refuse_unread(path)
    with _layout.text_errors(path):
        lines = list(_layout.lines(_layout.read_bytes(path)))
        separator = next((s for s in "\t;," if any(s in line for line in lines)), _layout.SPACES)
        if _arrays.suffix(path) == ".json":
            return _json_splits("".join(lines), path)
        rows = [cells for _, cells in _layout.records(lines, separator)]
    if any(_names.key(cell) == "split" for cells in rows for cell in cells):
        return _table_splits(path)
    rows = [
        list(filter(None, cells)) for cells in rows if not _layout.is_comment(cells, len(cells))
    ]
    if not rows:
        raise ValueError(f"{path} lists no splits")
    labels = _spelling.as_labels([_spelling.cleaned(cell) for cells in rows for cell in cells])
    return np.split(labels, np.cumsum([len(cells) for cells in rows])[:-1])


def _table_splits(path: FilePath) -> list[Array]:
    from localscore.io import _table

    table = _table.read(path, {"split"}, spaces=True, header=True)
    remedy = "a table of splits has the columns 'split' and 'label'"
    splits = table.labels(_names.require(table.names, [["split"]], path, remedy))
    labels = table.labels(_names.require(table.names, _names.LABEL, path, remedy))
    return [labels[splits == split] for split in dict.fromkeys(splits.tolist())]


def _json_splits(text: str, path: FilePath) -> list[Array]:
    try:
        splits = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
    if not (splits and isinstance(splits, list) and all(isinstance(s, list) for s in splits)):
        raise ValueError(
            f'{path} must hold one list of labels per split, as in [["a", "b"], ["c"]]'
        )
    return comparable(
        *(_checks.labels(split, f"split {n} in {path}") for n, split in enumerate(splits, 1))
    )
