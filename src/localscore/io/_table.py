"""A table from a text or Parquet file, whose errors name the line and the column."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from localscore._machine import in_threads, require_memory
from localscore._types import Array, FilePath, Floats, Ints
from localscore.io import _cells, _layout
from localscore.io._arrays import suffix
from localscore.io._cells import Column
from localscore.io._layout import SPACES, Layout

_PARQUET = (".parquet", ".pq")
_NEVER_READ = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "is a workbook; save the sheet as 'CSV UTF-8'"),
    **dict.fromkeys((".gz", ".bz2", ".xz", ".zip", ".tar"), "is an archive; unpack it first"),
    **dict.fromkeys((".h5", ".hdf5"), "is HDF5; save its arrays with numpy.savez"),
    **dict.fromkeys(
        (".pkl", ".pickle", ".pt", ".pth", ".joblib"),
        "is a pickle, and pickles are never loaded; save plain arrays with numpy.savez",
    ),
}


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

        def fill(index: int) -> bool:
            found = None if columns[index].null_count else _cells.plain_numbers(columns[index])
            if found is not None:
                values[index] = found
            return found is not None

        if not all(in_threads(fill, range(len(columns)))):
            # One look at all the cells settles what a comma means.
            texts = [pc.cast(column, pa.string()).fill_null("") for column in columns]
            cells = pa.chunked_array([chunk for text in texts for chunk in text.chunks])
            rows = len(self)
            values.flat = _cells.typed_numbers(
                cells, lambda at: self.place(at % rows, self.names[positions[at // rows]]), missing
            )
        return np.ascontiguousarray(values.T)

    def distinct(self, name: str) -> tuple[list[str], Ints]:
        """A column's distinct cells, none of them empty, and each row's index among them."""
        texts, codes = _cells.distinct(self.text(name))
        for code, text in enumerate(texts):
            if not 0 < len(text) <= _cells.LONGEST_LABEL:
                problem = f"longer than {_cells.LONGEST_LABEL:,} characters" if text else "empty"
                row = int(np.argmax(codes == code))
                raise ValueError(f"{self.place(row, name)}: the cell is {problem}; correct its row")
        return texts, codes

    def labels(self, name: str) -> Array:
        """A column of ids. Those that Parquet stores as text stay text."""
        texts, codes = self.distinct(name)
        stored = self[name].type
        as_text = not self.separator and pa.types.is_string(stored)
        labels: Array = (np.array(texts) if as_text else _cells.as_labels(texts))[codes]
        return labels

    def values(self, name: str) -> Array:
        """A column of unknown meaning: integers, floats or text, as its cells allow."""
        texts, codes = _cells.distinct(self.text(name))
        found: Array = _cells.as_labels([text[: _cells.LONGEST_LABEL] for text in texts])[codes]
        if found.dtype.kind == "U" and any(re.match(r"-?\d*[.,]\d", text) for text in texts):
            try:
                return self.numbers([self.names.index(name)], missing=True)[:, 0]
            except ValueError:
                return found
        return found


def refuse_unread(path: FilePath) -> None:
    """Refuse a format that is never read, and say what to save instead."""
    if suffix(path) in _NEVER_READ:
        raise ValueError(f"{path} {_NEVER_READ[suffix(path)]}")


def read(
    path: FilePath, names: Collection[str] = (), *, spaces: bool = False, header: bool = False
) -> Table:
    """Read a Parquet file, or text with the layout that ``_layout.find`` finds."""
    refuse_unread(path)
    if suffix(path) in _PARQUET:
        table = _read_parquet(path)
    else:
        with _layout.text_errors(path):
            data = _layout.read_bytes(path)
            table = _read_text(path, data, _layout.find(data, path, names, spaces, header))
    if not table.columns or not len(table):
        raise ValueError(f"{path} has no rows of data")
    return table


def _read_parquet(path: FilePath) -> Table:
    from pyarrow import parquet

    try:
        with Path(path).open("rb") as stream:
            file = parquet.ParquetFile(stream)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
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


def _data_rows(data: bytes, layout: Layout) -> Iterator[_layout.Record]:
    """The rows that ``_read_text`` keeps, one at a time. Only errors need this slow walk."""
    for line, cells in _layout.records(_layout.lines(data), layout.separator):
        if line > layout.skip and not _layout.is_comment(cells, layout.width):
            yield line, cells


def _explain(path: FilePath, data: bytes, layout: Layout, reason: object) -> NoReturn:
    for line, cells in _data_rows(data, layout):
        if len(cells) != layout.width:
            raise ValueError(
                f"{path}, line {line} has {len(cells)} cells where other rows have {layout.width} "
                f"(it starts {' '.join(cells)[:40]!r}); complete or delete the line, and put "
                "quotes round any cell that holds the separator"
            )
    raise ValueError(f"{path} is not a readable table ({reason}); check its quotes")


def _parse(data: bytes, layout: Layout) -> list[Column]:
    """Every cell as text, through pyarrow's threaded reader."""
    spaced = layout.separator == SPACES
    names = [str(column) for column in range(1 if spaced else layout.width)]

    def odd_row(row: Any) -> str:
        text = row.text.strip(layout.separator + ' \t"')
        return "error" if text and not text.startswith("#") else "skip"

    if not (only_ascii := data.isascii()):
        data.decode("utf-8-sig")  # pyarrow cannot hand odd_row a line that is not UTF-8.
    columns: list[Column] = pyarrow.csv.read_csv(
        pa.BufferReader(data if data.endswith((b"\n", b"\r")) else data + b"\n"),
        pyarrow.csv.ReadOptions(
            skip_rows=layout.skip, column_names=names, block_size=max(1 << 22, layout.width << 13)
        ),
        pyarrow.csv.ParseOptions(
            delimiter=_layout.ONE_COLUMN if spaced else layout.separator,
            quote_char=False if spaced else '"',
            newlines_in_values=not spaced and b'"' in data,
            invalid_row_handler=odd_row,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).columns
    if spaced:
        return _split_on_spaces(columns[0], layout.width, only_ascii)
    return _without_gaps(columns)


def _split_on_spaces(lines: Column, width: int, only_ascii: bool) -> list[Column]:
    lines = _without_gaps([pc.utf8_trim_whitespace(lines)])[0]
    cells = (pc.ascii_split_whitespace if only_ascii else pc.utf8_split_whitespace)(lines)
    odd = _cells.to_numpy(pc.list_value_length(cells)) != width
    if odd.any():
        if not _cells.to_numpy(pc.starts_with(lines, "#"))[odd].all():
            raise pa.ArrowInvalid("rows differ in length")
        cells = cells.filter(~odd)
    return [pc.list_flatten(pc.list_slice(cells, at, at + 1)) for at in range(width)]


def _is_blank(column: Column) -> Array:
    lengths = _cells.to_numpy(pc.binary_length(column))
    blank: Array = (lengths == 0) | _cells.to_numpy(pc.utf8_is_space(column))
    return blank


def _without_gaps(columns: list[Column]) -> list[Column]:
    """The columns without rows of bare separators, and without comments."""
    drop = _is_blank(columns[0])
    for column in columns[1:]:
        if not drop.any():
            break
        drop &= _is_blank(column)
    if _cells.to_numpy(pc.starts_with(columns[0], "#")).any():
        drop |= _cells.matches(columns[0], r"^#( |$)")
    return [column.filter(~drop) for column in columns] if drop.any() else columns


def _read_text(path: FilePath, data: bytes, layout: Layout) -> Table:
    try:
        columns = _parse(data, layout)
    except pa.ArrowInvalid as error:
        if next(_data_rows(data, layout), None) is None:
            raise ValueError(f"{path} has no rows of data") from error
        _explain(path, data, layout, error)
    names = list(layout.header or map(str, range(1, layout.width + 1)))
    named = len(names) if layout.header else 0
    while named and not names[named - 1]:
        named -= 1
    while len(columns) > max(named, 1) and _is_blank(columns[-1]).all():
        columns.pop()
    if layout.header and not named <= len(columns) <= len(names):
        raise ValueError(
            f"{path}, line {layout.skip}: the header has {named} names, but the rows have "
            f"{len(columns)} cells; name every column, and use decimal points in a file that "
            "commas separate"
        )

    def locate(row: int) -> str:
        with _layout.text_errors(path):
            record = next(itertools.islice(_data_rows(data, layout), row, None), None)
        return f"line {record[0]}" if record else "last line"

    names = [name or f"Unnamed: {at}" for at, name in enumerate(names[: len(columns)])]
    return Table(path, names, columns, bool(layout.header), layout.separator, locate)
