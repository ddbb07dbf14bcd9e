"""Files that name the non-mated subjects of each split."""

import json
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._log import understood
from localscore._types import Array, FilePath
from localscore.io import _arrays, _layout, _names, _spelling
from localscore.io.labels import comparable, read_labels


def read_splits(path: FilePath, subjects: ArrayLike | None = None) -> list[Array]:
    """Read the non-mated subjects of each split.

    Args:
        path: JSON (a list of lists), text with one split on each line, a table with the columns
            ``split`` and ``label``, or ``.npy`` with one split in each row.
        subjects: The list that the integers of an ``.npy`` file index, as those of Su et al. do.

    Returns:
        Each split's labels, all in one type: int64 or text.
    """
    splits = _array_splits(path, subjects) if _arrays.suffix(path) == ".npy" else _listed(path)
    sizes = " to ".join(f"{n:,}" for n in sorted({f(map(len, splits)) for f in (min, max)}))
    understood(path, f"{len(splits):,} splits, each with {sizes} non-mated subjects")
    return splits


def read_subjects(path: FilePath) -> Array:
    """Read a list of subjects: a labels file, a JSON list, or an OpenGait partition's test set.

    Returns:
        The subjects in the file's order, as int64 or text.
    """
    if _arrays.suffix(path) != ".json":
        return read_labels(path)
    value = _json(path)
    listed = value.get("TEST_SET") if isinstance(value, dict) else value
    if not isinstance(listed, list):
        raise ValueError(f"{path} must hold a list of subjects, alone or as 'TEST_SET'")
    understood(path, f"a list of {len(listed):,} subjects")
    return _checks.labels(listed, str(path))


def _array_splits(path: FilePath, subjects: ArrayLike | None) -> list[Array]:
    table = np.atleast_2d(_arrays.read_npy(path))
    if table.ndim != 2 or not table.size or table.dtype.kind not in "iuUS":
        raise ValueError(
            f"{path} must hold one row of indices or labels for each split, not {table.dtype.name} "
            f"of shape {table.shape}"
        )
    if table.dtype.kind in "US":
        return [np.array(_checks.labels(row)) for row in table]
    if subjects is None:
        raise ValueError(f"{path} holds indices; give the list of subjects that they index")
    known = _checks.labels(subjects, "subjects")
    if table.min() < 0 or table.max() >= len(known):
        raise ValueError(
            f"{path} holds indices from {table.min()} to {table.max()}, but there are "
            f"{len(known):,} subjects; give their list as --split-subjects, or save labels as JSON"
        )
    return list(known[table])


def _json(path: FilePath) -> Any:
    with _layout.text_errors(path):
        text = "".join(_layout.lines(_layout.read_bytes(path)))
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error


def _listed(path: FilePath) -> list[Array]:
    from localscore.io import _table

    _arrays.refuse_unread(path)
    if _arrays.suffix(path) == ".json":
        return _json_splits(path)
    with _layout.text_errors(path):
        lines = list(_layout.lines(_table.read_bytes(path)))
        separator = next((s for s in "\t;," if any(s in line for line in lines)), _layout.SPACES)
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


def _json_splits(path: FilePath) -> list[Array]:
    splits = _json(path)
    if not (splits and isinstance(splits, list) and all(isinstance(s, list) for s in splits)):
        raise ValueError(
            f'{path} must hold one list of labels per split, as in [["a", "b"], ["c"]]'
        )
    return comparable(
        *(_checks.labels(split, f"split {n} in {path}") for n, split in enumerate(splits, 1))
    )
