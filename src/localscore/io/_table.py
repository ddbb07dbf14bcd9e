"""A table from text, Parquet, JSON or a workbook, whose errors name the line and the column."""

import functools
import itertools
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from localscore._machine import in_threads, require_memory, spans
from localscore._types import Array, Bools, FilePath, Floats, Ints
from localscore.io import _cells, _json, _layout, _spelling, _text
from localscore.io._arrays import refuse_unread, suffix
from localscore.io._cells import Column

_ROWS = 1 << 17
_PARQUET = (".parquet", ".pq")
_JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Table:
    """Columns of equal length. Without a header they are named "1", "2" and so on."""

    path: FilePath
    names: list[str]
    columns: list[Column]
    has_header: bool
    separator: str
    locate: Callable[[int], str]

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, name: str) -> Column:
        if self.names.count(name) > 1:
            raise ValueError(f"{self.path} has several columns named {name!r}; rename or drop one")
        return self.columns[self.names.index(name)]

    def place(self, row: int, name: str) -> str:
        """A cell's position, for a message."""
        return f"{self.path}, {self.locate(row)}, column {name!r}"

    def text(self, name: str) -> Column:
        """A column as text, with "" for missing cells."""
        column = self[name]
        if not pa.types.is_string(column.type) or column.null_count:
            try:
                column = pc.cast(column, pa.string()).fill_null("")
            except pa.ArrowException as error:
                raise ValueError(
                    f"{self.path}: column {name!r} holds {column.type}, not text or numbers"
                ) from error
        return column

    def renamed(self, position: int, name: str) -> "Table":
        """The same table, with another name for one column."""
        names = self.names.copy()
        names[position] = name
        return replace(self, names=names)

    def kept(self, mask: Bools) -> "Table":
        """The rows marked True. Messages still name their lines in the file."""
        rows, columns = np.flatnonzero(mask), [column.filter(mask) for column in self.columns]
        return replace(self, columns=columns, locate=lambda row: self.locate(int(rows[row])))

    def is_plain(self, name: str) -> bool:
        """Whether a column holds text or numbers, and not lists, images or the like."""
        kinds = (pa.types.is_string, pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
        return any(is_kind(self[name].type) for is_kind in kinds)

    def is_numeric(self, name: str) -> bool:
        """Whether a column starts with numbers. Among mostly fractions, a word is a mistake."""
        head = self.text(name)[:50].to_pylist() if self.is_plain(name) else []
        cells = [cell.strip() for cell in head if cell.strip()]
        numbers = [cell for cell in cells if _layout.is_number(cell)]
        if all(number.lstrip("-").isdigit() for number in numbers):
            return 0 < len(numbers) == len(cells)
        return 2 * len(numbers) >= len(cells)

    def numbers(self, positions: Sequence[int], *, missing: bool = False) -> Floats:
        """The columns at ``positions``, as (rows, columns). With ``missing``, gaps are NaN."""
        columns = [self.columns[position] for position in positions]
        single = all(column.type in (pa.float16(), pa.float32()) for column in columns)
        values = np.empty((len(columns), len(self)), np.float32 if single else np.float64)

        def fill(part: tuple[int, slice]) -> bool:
            cells = columns[part[0]][part[1]]
            found = None if cells.null_count else _cells.plain_numbers(cells)
            if found is not None:
                values[part] = found
            return found is not None

        parts = list(itertools.product(range(len(columns)), spans(len(self), _ROWS)))
        if not all(in_threads(fill, parts) if values.size > _ROWS else map(fill, parts)):
            # One look at all the cells settles what a comma means.
            texts = [pc.cast(column, pa.string()).fill_null("") for column in columns]
            cells = pa.chunked_array([chunk for text in texts for chunk in text.chunks])
            rows = len(self)
            values.flat[:] = _cells.typed_numbers(
                cells, lambda at: self.place(at % rows, self.names[positions[at // rows]]), missing
            )
        return np.ascontiguousarray(values.T)

    def distinct(self, *names: str) -> tuple[list[str], Ints]:
        """Some columns' distinct cells, none of them empty, and each cell's index among them.

        The indices of one column follow those of the last.
        """
        chunks = [chunk for name in names for chunk in self.text(name).chunks]
        texts, codes = _cells.distinct(pa.chunked_array(chunks))
        for text in (min(texts, key=len), max(texts, key=len)):
            if not 0 < len(text) <= _cells.LONGEST_LABEL:
                problem = f"longer than {_cells.LONGEST_LABEL:,} characters" if text else "empty"
                column, row = divmod(int(np.argmax(codes == texts.index(text))), len(self))
                place = self.place(row, names[column])
                raise ValueError(f"{place}: the cell is {problem}; correct its row")
        return texts, codes

    def labels(self, name: str) -> Array:
        """A column of ids. Those that Parquet stores as text stay text."""
        texts, codes = self.distinct(name)
        stored = self[name].type
        as_text = not self.separator and pa.types.is_string(stored)
        labels: Array = (np.array(texts) if as_text else _spelling.as_labels(texts))[codes]
        return labels

    def values(self, name: str) -> Array:
        """A column of unknown meaning: integers, floats or text, as its cells allow."""
        texts, codes = _cells.distinct(self.text(name))
        found: Array = _spelling.as_labels([text[: _cells.LONGEST_LABEL] for text in texts])[codes]
        if found.dtype.kind == "U" and any(re.match(r"-?\d*[.,]\d", text) for text in texts):
            try:
                return self.numbers([self.names.index(name)], missing=True)[:, 0]
            except ValueError:
                return found
        return found


def read(
    path: FilePath, names: Collection[str] = (), *, spaces: bool = False, header: bool = False
) -> Table:
    """Read Parquet or JSON, or a sheet or text with the layout that ``_layout.find`` finds."""
    refuse_unread(path)
    if suffix(path) in _PARQUET:
        table = _read_parquet(path)
    elif suffix(path) in _JSON:
        columns, locate = _json.read_columns(path)
        table = Table(path, list(columns), list(columns.values()), True, "", locate)
    else:
        with _layout.text_errors(path):
            data = read_bytes(path)
            layout = _layout.find(data, path, names, spaces, header)
            table = _read_text(path, data, layout, spaces)
    if not table.columns or not len(table):
        raise ValueError(f"{path} has no rows of data")
    return table


def of_arrays(arrays: dict[str, Array], path: FilePath) -> Table:
    """The vectors of an array file as columns."""
    vectors = {name: a.ravel() for name, a in arrays.items() if a.size in a.shape and a.size > 1}
    if len({len(values) for values in vectors.values()}) != 1:
        raise ValueError(
            f"{path} must hold arrays of one length, such as 'scores' and 'mated'; for embeddings "
            "or a score matrix, use localscore evaluate"
        )
    columns = [pa.chunked_array([values]) for values in vectors.values()]
    return Table(path, list(vectors), columns, True, "", lambda row: f"row {row} (from 0)")


def read_bytes(path: FilePath) -> bytes:
    """A text file's content, or a workbook's sheet as text."""
    if suffix(path) not in _WORKBOOKS:
        return _layout.read_bytes(path)
    from localscore.io import _workbook

    return _workbook.as_text(path)


def _read_parquet(path: FilePath) -> Table:
    from pyarrow import parquet

    try:
        with Path(path).open("rb") as stream:
            file = parquet.ParquetFile(stream)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            cells = file.metadata.num_rows * file.metadata.num_columns
            size = max(4 * cells, sum(group.total_byte_size for group in groups))
            require_memory(3 * size, f"reading {path}", "save it as .npy, which is memory-mapped")
            table = file.read()
            table.validate(full=True)
            names = table.column_names
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is truncated or not Parquet ({error}); copy it again") from error
    columns = [_plain_type(column) for column in table.columns]
    return Table(path, names, columns, True, "", lambda row: f"row {row} (from 0)")


def _plain_type(column: Column) -> Column:
    if pa.types.is_dictionary(column.type):
        column = pc.cast(column, column.type.value_type)
    return pc.cast(column, pa.string()) if pa.types.is_large_string(column.type) else column


def _read_text(path: FilePath, data: bytes, layout: _layout.Layout, numeric: bool) -> Table:
    # A first "0" may be the header that pandas writes, so it is kept as it is spelled.
    quick = numeric and not re.match(rb"(\xef\xbb\xbf)?0\s", data)
    if quick and (numbers := _text.read_list(data, layout)) is not None:
        names, columns = (layout.header or ["1"])[:1], [numbers]
    else:
        names, columns = _text.read_columns(path, data, layout)
    locate = functools.partial(_text.locate, path, data, layout)
    return Table(path, names, columns, bool(layout.header), layout.separator, locate)
