"""The cells of a text table, read by pyarrow's threaded parser."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from localscore._types import FilePath
from localscore.io import _cells, _layout
from localscore.io._cells import Column
from localscore.io._layout import ONE_COLUMN, SPACES, Layout


def read_columns(path: FilePath, data: bytes, layout: Layout) -> tuple[list[str], list[Column]]:
    """The names, and the columns as text, without empty rows, comments or empty last columns."""
    if not (only_ascii := data.isascii()):
        data.decode("utf-8-sig")  # Fails here, because pyarrow cannot report such a row.
    try:
        if layout.separator == SPACES:
            columns = _spaced(data, layout, only_ascii)
        else:
            columns = _without_gaps(_parse(data, layout.skip, layout.separator, layout.width))
    except pa.ArrowInvalid as error:
        _explain(path, data, layout, error)
    names = list(layout.header or map(str, range(1, layout.width + 1)))
    named = max((at for at, name in enumerate(layout.header or (), 1) if name), default=0)
    while len(columns) > max(named, 1) and _cells.is_blank(columns[-1]).all():
        columns.pop()
    if layout.header and not named <= len(columns) <= len(names):
        raise ValueError(
            f"{path}, line {layout.skip}: the header has {named} names, but the rows have "
            f"{len(columns)} cells; name every column, and use decimal points in a file that "
            "commas separate"
        )
    return [name or f"Unnamed: {at}" for at, name in enumerate(names[: len(columns)])], columns


def read_list(data: bytes, layout: Layout) -> Column | None:
    """A lone column parsed straight to numbers, or None if any cell is not plainly one."""
    with contextlib.suppress(pa.ArrowInvalid):
        if layout.width == 1 and data.isascii():
            return _parse(data, layout.skip, ONE_COLUMN, 1, quotes=False, kind="float64")[0]
    return None


def locate(path: FilePath, data: bytes, layout: Layout, row: int) -> str:
    """Where a row of the columns lies in the file."""
    with _layout.text_errors(path):
        record = next(itertools.islice(_data_rows(data, layout), row, None), None)
    return f"line {record[0]}" if record else "last line"


def _data_rows(data: bytes, layout: Layout) -> Iterator[_layout.Record]:
    """The rows that ``read_columns`` keeps, one at a time. Only errors need this slow walk."""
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
    if next(_data_rows(data, layout), None) is None:
        raise ValueError(f"{path} has no rows of data")
    raise ValueError(f"{path} is not a readable table ({reason}); check its quotes")


def _parse(
    data: bytes, skip: int, separator: str, width: int, quotes: bool = True, kind: str = "string"
) -> list[Column]:
    names = [str(column) for column in range(width)]

    def odd_row(row: Any) -> str:
        text = row.text.strip(separator + ' \t"')
        return "error" if text and not text.startswith("#") else "skip"

    source = data if data.endswith((b"\n", b"\r")) else data + b"\n"
    block = max(1 << 21, width << 13)
    # Arrow's threads abort a process that exits before they have let go of a Python object, as one
    # may after a short file. So that is read without them, from a copy in Arrow's own memory.
    if short := len(source) < block:
        (copy := pa.BufferOutputStream()).write(source)
        source = copy.getvalue()
    columns: list[Column] = pyarrow.csv.read_csv(
        pa.BufferReader(source),
        pyarrow.csv.ReadOptions(
            use_threads=not short, block_size=block, skip_rows=skip, column_names=names
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            quote_char='"' if quotes else False,
            newlines_in_values=quotes and b'"' in data,
            invalid_row_handler=odd_row,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, kind), null_values=[], check_utf8=False
        ),
    ).columns
    return columns


def _spaced(data: bytes, layout: Layout, only_ascii: bool) -> list[Column]:
    """Cells between runs of white space. Single spaces, the usual case, parse much faster."""
    if b"\t" not in data:
        with contextlib.suppress(pa.ArrowInvalid):
            columns = _parse(data, layout.skip, SPACES, layout.width, quotes=False)
            if all(pc.min(pc.binary_length(column)).as_py() for column in columns):
                return _without_gaps(columns)
    (lines,) = _parse(data, layout.skip, ONE_COLUMN, 1, quotes=False)
    (lines,) = _without_gaps([pc.utf8_trim_whitespace(lines)])
    cells = (pc.ascii_split_whitespace if only_ascii else pc.utf8_split_whitespace)(lines)
    odd = _cells.to_numpy(pc.list_value_length(cells)) != layout.width
    if odd.any():
        if not _cells.to_numpy(pc.starts_with(lines, "#"))[odd].all():
            raise pa.ArrowInvalid("rows differ in length")
        cells = cells.filter(~odd)
    return [pc.list_flatten(pc.list_slice(cells, at, at + 1)) for at in range(layout.width)]


def _without_gaps(columns: list[Column]) -> list[Column]:
    """The columns without rows of bare separators, and without comments."""
    drop = _cells.is_blank(columns[0])
    for column in columns[1:]:
        if not drop.any():
            break
        drop &= _cells.is_blank(column)
    if _cells.to_numpy(pc.starts_with(columns[0], "#")).any():
        marked = _cells.matches(columns[0], r"^#( |$)")
        telling = [column.filter(marked).to_pylist() for column in columns[: _layout.TELLING]]
        rows = ([cell.strip() for cell in row] for row in zip(*telling, strict=True))
        drop[marked] = [_layout.is_comment(cells, len(cells)) for cells in rows]
    return [column.filter(~drop) for column in columns] if drop.any() else columns
