"""Which columns of a table form the embedding. An id, index or camera never does by default."""

import fnmatch
import re
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from localscore import _checks
from localscore._types import Floats
from localscore.io import _cells, _names
from localscore.io._table import Table

_NUMBERED = re.compile(r"(\D*)(\d{1,9})(\D*)", re.ASCII)
_NOT_A_DIMENSION = re.compile(
    r"(^|[\W_])(ids?|index|idx|no|num|number|row|unnamed|frame|session|rep|template|media|track|"
    r"fold|split|age|year|time|timestamp|quality|weights?|scores?|confidence|norm|angle|yaw|pitch|"
    r"roll|ccs|nnccs|ccas|labels?|cam|camera)($|[\W_\d])|(?-i:[a-z](ID|Id|Index)$)",
    re.I,
)
_REMEDY = "name the embedding's columns with --columns, as a range (e0:e127) or a pattern ('e*')"


def embedding(table: Table, taken: set[str], wanted: str | None) -> tuple[Floats, list[str]]:
    """The embeddings and their columns' names, from among the columns not ``taken``."""
    free = [name for name in table.names if name not in taken]
    if wanted is not None:
        names = _chosen(table, free, wanted)
    else:
        names = _vector_column(table, free) or _numbered(table, free)
    trusted = wanted is not None or any(not name.isdigit() for name in names)
    if not names:
        names = [n for n in free if not _NOT_A_DIMENSION.search(n) and table.is_numeric(n)]
        # In name order, so that two files with the same columns always agree.
        names = sorted(names, key=str.lower) if table.has_header else names
    if not names:
        held = _checks.listing(map(repr, table.names))
        raise ValueError(f"{table.path} has no columns of embeddings among {held}; {_REMEDY}")
    if len(names) == 1 and _holds_vectors(table, names[0]):
        return _finite(table, names, _vectors(table, names[0])), names
    position = {name: at for at, name in enumerate(table.names)}
    if len(position) < len(table.names):
        for name in names:
            table[name]  # Refuses a repeated name.
    values = _finite(table, names, table.numbers([position[name] for name in names]))
    if not trusted:
        _refuse_whole_numbers(table, names, values)
    return values, names


def _finite(table: Table, names: list[str], values: Floats) -> Floats:
    if not (finite := np.isfinite(values)).all():
        row, column = divmod(at := int(finite.argmin()), values[0].size)
        raise ValueError(
            f"{table.place(row, names[column % len(names)])}: the value is {values.flat[at]}, but "
            "embeddings must be finite; delete the row"
        )
    return values


def _chosen(table: Table, free: list[str], wanted: str) -> list[str]:
    """The columns that comma-separated names, patterns and ``first:last`` ranges select."""
    lowered = [name.lower() for name in free]
    names: list[str] = []
    for item in (item.strip().lower() for item in wanted.split(",")):
        first, _, last = item.partition(":")
        if first in lowered and last in lowered:
            found = free[lowered.index(first) : lowered.index(last) + 1]
        else:
            found = [n for n in free if n.lower() == item or fnmatch.fnmatchcase(n.lower(), item)]
        if not found:
            held = _checks.listing(map(repr, free), 8)
            raise ValueError(f"{item!r} selects none of the columns of {table.path} ({held})")
        names += found
    return list(dict.fromkeys(names))


def _holds_vectors(table: Table, name: str) -> bool:
    column = table[name]
    if pa.types.is_string(column.type):
        return bool(re.match(r"\s*\[\s*[-+.\d]", column[0].as_py() or ""))
    return hasattr(column.type, "value_type")


def _vector_column(table: Table, free: list[str]) -> list[str]:
    """The column that holds a whole vector in each cell, unless numbered columns compete."""
    found = [name for name in free if not name[-1:].isdigit() and _holds_vectors(table, name)]
    if named := _names.pick(found, _names.VECTORS, table.path, _REMEDY):
        return [named]
    if len(found) > 1:
        raise ValueError(f"{table.path} has vectors in {_checks.listing(found)}; {_REMEDY}")
    return found if found and not _numbered(table, free) else []


def _numbered(table: Table, free: list[str]) -> list[str]:
    """The longest run of columns named alike, such as e0, e1, e2, in the order of their numbers."""
    runs: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
    for name in free if table.has_header else ():
        if (found := _NUMBERED.fullmatch(name)) and not _NOT_A_DIMENSION.search(name):
            runs[_names.key(found[1]), _names.key(found[3])].append((int(found[2]), name))
    longest, second = sorted([[], [], *map(sorted, runs.values())], key=len)[:-3:-1]
    if len(longest) < 2:
        return []
    if len(second) > 1 and (len(second) >= 16 or 2 * len(second) >= len(longest)):
        raise ValueError(
            f"{table.path} has two runs of numbered columns, from {longest[0][1]!r} and from "
            f"{second[0][1]!r}; {_REMEDY}"
        )
    for expected, (number, name) in enumerate(longest, longest[0][0]):
        if number != expected:
            raise ValueError(
                f"{table.path}: a numbered column is missing or repeated before {name!r}; if that "
                f"is intended, {_REMEDY}. For a score matrix, give --scores"
            )
    return [name for _, name in longest]


def _refuse_whole_numbers(table: Table, names: list[str], values: Floats) -> None:
    """Where names don't tell, a column of whole numbers (not all 0) may be an id."""
    suspects = np.flatnonzero((values[:50] % 1 == 0).all(axis=0))
    whole = [at for at in suspects if (values[:, at] % 1 == 0).all() and values[:, at].any()]
    if whole:
        counted = "" if table.has_header else " (the file has no header, so columns count from 1)"
        raise ValueError(
            f"{table.path} has only whole numbers in column "
            f"{_checks.listing(repr(names[at]) for at in whole)}, which may be a label, index or "
            f"camera and not part of the embedding{counted}; {_REMEDY}, or its labels with "
            "--label-column"
        )


def _vectors(table: Table, name: str) -> Floats:
    """A column of lists, nested for part embeddings, or of text such as "[0.1, 0.2]"."""
    cells, shape = table[name], [len(table)]
    if pa.types.is_string(cells.type):
        cells = pc.split_pattern_regex(pc.utf8_trim(cells, "[] \r\n"), r"[\s,]+")
    cells = cells.combine_chunks()
    if isinstance(cells, pa.FixedShapeTensorArray):
        return _checks.floats(cells.to_numpy_ndarray(), name)
    while hasattr(cells.type, "value_type"):
        lengths = _cells.to_numpy(pc.list_value_length(cells).fill_null(0))
        if (odd := (lengths != lengths[0]) | (lengths == 0)).any():
            row = int(odd.argmax()) * len(table) // len(lengths)
            raise ValueError(
                f"{table.place(row, name)}: the vector is missing, or not as long as the first"
            )
        shape.append(int(lengths[0]))
        cells = cells.flatten()
    if pa.types.is_string(cells.type):
        each = len(cells) // len(table)
        values = _cells.typed_numbers(
            cells.fill_null(""), lambda at: table.place(at // each, name), False
        )
    else:
        values = _checks.floats(cells.to_numpy(zero_copy_only=False), f"{table.path}: {name}")
    return values.reshape(shape)
