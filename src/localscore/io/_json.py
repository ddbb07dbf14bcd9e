"""JSON and JSON Lines as the columns of a table."""

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from localscore._machine import require_memory
from localscore._types import FilePath
from localscore.io import _layout, _names
from localscore.io._cells import Column

_FIELDS = _names.spellings(_names.VECTORS, _names.SIMILARITY, _names.DISTANCE)


def read_columns(path: FilePath) -> tuple[dict[str, Column], Callable[[int], str]]:
    """The columns by name, and a function that says where a row lies in the file."""
    values, lines = _values(path)
    if len(values) > 1:
        return _columns(_of_records(values, path), path), lambda row: f"line {lines[row]}"
    return _columns(_fields(values[0], path), path), lambda row: f"record {row} (from 0)"


def _values(path: FilePath) -> tuple[list[Any], list[int]]:
    """The file's one value, or its value on each line, and the lines on which they start."""
    data = _layout.read_bytes(path)
    require_memory(10 * len(data), f"reading {path}", "save it as .npy or Parquet")
    with _layout.text_errors(path):
        text = "".join(_layout.lines(data))
    decoder, values, lines, line, start, at = json.JSONDecoder(), [], [], 1, 0, 0
    while (at := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
        line, start = line + text.count("\n", start, at), at
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not valid JSON: {error}") from error
        values.append(value)
        lines.append(line)
    if not values:
        raise ValueError(f"{path} is empty")
    return values, lines


def _fields(value: Any, path: FilePath) -> dict[str, list[Any]]:
    """The columns of a list of records, an object of columns, or an object of vectors by id."""
    if not isinstance(value, dict):
        return _of_records(value if isinstance(value, list) else [value], path)
    if _is_by_column(value):  # As pandas writes by default: each column's cells by row number.
        return {name: list(cells.values()) for name, cells in value.items()}
    lists = {name: item for name, item in value.items() if isinstance(item, list) and item}
    if named := [name for name in value if _names.key(name) in _FIELDS]:
        first = lists.get(named[0], [None])
        is_vector = _names.pick(named, _names.VECTORS, path) and not isinstance(first[0], list)
        if is_vector or named[0] not in lists:
            return _of_records([value], path)
        return {name: item for name, item in lists.items() if len(item) == len(first)}
    wrapped = [item for item in lists.values() if isinstance(item[0], dict)]
    if len(wrapped) == 1:
        return _of_records(wrapped[0], path)
    if any(isinstance(item[0], list) and len(item) > 1 for item in lists.values()):
        raise ValueError(
            f"{path} has several vectors under one name, which could be samples or parts; write a "
            "list of records, each with a 'label' and an 'embedding'"
        )
    return {"key": list(value)} | _of_records(list(value.values()), path)


def _is_by_column(value: dict[str, Any]) -> bool:
    rows = [list(cells) if isinstance(cells, dict) else None for cells in value.values()]
    alike = all(row is not None and row == rows[0] for row in rows)
    return alike and any(_names.key(name) in _FIELDS for name in value)


def _of_records(records: list[Any], path: FilePath) -> dict[str, list[Any]]:
    if all(isinstance(record, list) for record in records):
        return {"embedding": records}
    if all(isinstance(record, int | float | None) for record in records):
        return {"score": records}
    if not all(isinstance(record, dict) for record in records):
        raise ValueError(
            f'{path} must hold records, as in [{{"label": "ann", "embedding": [0.1, 0.2]}}]'
        )
    names = dict.fromkeys(name for record in records for name in record)
    require_memory(16 * len(names) * len(records), f"reading {path}", "give records like fields")
    return {name: [record.get(name) for record in records] for name in names}


def _columns(fields: dict[str, list[Any]], path: FilePath) -> dict[str, Column]:
    columns = {}
    for name, cells in fields.items():
        if any(isinstance(cell, dict) for cell in cells):
            continue
        try:
            columns[name] = pa.chunked_array([pa.array(cells)])
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            raise ValueError(
                f"{path}: the field {name!r} must be of one type in every record ({error})"
            ) from error
    return columns
