"""Where the table lies in a text file: its separator, its header and its first row of data."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from localscore._machine import require_memory
from localscore._types import FilePath
from localscore.io._names import key

SPACES = " "
ONE_COLUMN = "\x1f"
MISSING = r"^(|na|n/a|#n/a|none|null)$"
TELLING = 8

_HEAD_LINES = 60
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf|infinity)", re.I)
_FRACTION = re.compile(r"[-+−]?\d*[.,]\d+([eE][-+]?\d+)?$")
_COMMA_NUMBER = re.compile(r"[-+−]?\d+,\d+(e[-+]?\d+)?", re.I)
# "3,87" could be two whole numbers, but "3,07", "-0,5" and "0,292131" could not.
_SURELY_DECIMAL = re.compile(r",0\d|^-0,|,\d{6}")

Record = tuple[int, list[str]]


@dataclass(frozen=True)
class Layout:
    """``skip`` lines, ending with any header, then rows of ``width`` cells."""

    separator: str
    skip: int
    width: int
    header: list[str] | None


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number in some spelling."""
    return _NUMBER.fullmatch(cell) is not None


def read_bytes(path: FilePath) -> bytes:
    """A text file's content. It is read once, so a pipe works too."""
    file = Path(path)
    try:
        require_memory(4 * file.stat().st_size, f"reading {path}", "save it as .npy or Parquet")
        return file.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error


def first_bytes(path: FilePath) -> bytes:
    """The start of a file, to tell its kind by. Nothing is taken from a pipe."""
    with contextlib.suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as stream:
                return stream.read(4096)
    return b""


@contextlib.contextmanager
def text_errors(path: FilePath) -> Iterator[None]:
    """Turn what decoding and the csv module raise into a message that says what to do."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not UTF-8 text; if it is a table, save it again as 'CSV UTF-8'"
        ) from error
    except csv.Error as error:
        raise ValueError(f"{path} is not a readable table ({error}); check its quotes") from error


def lines(data: bytes) -> Iterator[str]:
    """The lines of a file, decoded as they are asked for."""
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig")


def records(text: Iterable[str], separator: str) -> Iterator[Record]:
    """The line number and stripped cells of each row that holds anything."""
    rows: Iterable[Record]
    if separator == SPACES:
        rows = ((number, line.split()) for number, line in enumerate(text, 1))
    else:
        reader = csv.reader(text, delimiter=separator)
        rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return (record for record in rows if any(record[1]))


def is_comment(cells: list[str], width: int) -> bool:
    """A row that starts with "#", unless it is as wide as the data and looks like data.

    Data has a label such as "#12" or "# 12", or a fraction among its first ``TELLING`` cells.
    """
    if cells[0] == "#" or not cells[0].startswith("#"):
        return cells[0] == "#"
    labelled = re.match(r"#(\S| \d+$)", cells[0])
    return len(cells) != width or not (labelled or any(map(_FRACTION.match, cells[:TELLING])))


def _usual_width(rows: list[Record]) -> tuple[float, int]:
    """The share of the rows that have the commonest width, and that width."""
    widths = Counter(len(cells) for _, cells in rows if not cells[0].startswith("#"))
    widths = widths or Counter(len(cells) for _, cells in rows) or Counter([1])
    count, width = max((count, width) for width, count in widths.items())
    return count / widths.total(), width


def _has_decimal_commas(head: list[str]) -> bool:
    """Whether the commas in space-separated rows lie inside numbers."""
    rows = [cells for _, cells in records(head, SPACES) if cells[0] != "#"]
    found = [cell for cells in rows for cell in cells if "," in cell.rstrip(",")]
    if not found or not all(map(_COMMA_NUMBER.fullmatch, found)):
        return False
    return len(rows[-1]) > 1 or any(map(_SURELY_DECIMAL.search, found))


def _separator(head: list[str], spaces: bool) -> str:
    """The separator that splits most rows alike. Ties go to the one rarer inside cells."""
    candidates = ["\t", ";", ",", "|"]
    if spaces:
        candidates.append(SPACES)
        if _has_decimal_commas(head):
            candidates.remove(",")
    best, best_share = ONE_COLUMN, 0.0
    for separator in candidates:
        if any(separator in line for line in head):
            share, width = _usual_width(list(records(head, separator)))
            if width > 1 and share > best_share:
                best, best_share = separator, share
    return best


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _names_columns(cells: list[str], last: list[str], numeric: bool) -> bool:
    """Whether a first row with no known name is a header, judging by a later row."""
    numbers = [cell for cell in cells if is_number(cell)]
    if not numbers:
        # A lone word is a label in a list of labels, and may be a failure in a list of scores.
        lone = len(cells) == 1 and (not numeric or re.search(rf"\d|{MISSING}", cells[0], re.I))
        return not lone and any(map(is_number, last))
    # pandas names the columns of an array 0, 1, 2 and so on.
    counts = ([str(start + n) for n in range(len(numbers))] for start in (0, 1))
    several = len(numbers) > 1 or not cells[0]
    return numbers in counts and several and any(map(_FRACTION.match, last))


def _header_row(
    rows: list[Record], names: Collection[str], numeric: bool, sure: bool
) -> int | None:
    """The first row with a known name, or else the first full row if it holds no data."""
    table = [cells for _, cells in rows]
    usual = Counter(map(_filled, table[len(table) // 2 :])).most_common(1)[0][0]
    for row, cells in enumerate(table):
        if len(cells) >= usual - 1 and _filled(cells) >= min(2, usual):
            if _filled(cells) >= usual and any(map(_FRACTION.match, cells)):
                break
            if any(key(cell) in names for cell in cells):
                return row
    # pandas leaves the name of its index empty, so a header may be one cell short.
    full = [row for row, cells in enumerate(table) if _filled(cells) + (not cells[0]) >= usual]
    remarks = [cells[0].startswith("# ") and is_comment(cells, len(cells)) for cells in table]
    first = next((row for row in full if not remarks[row]), full[0])
    if sure or _names_columns(table[first], table[-1], numeric):
        return first
    # A header that is too short for its rows is still the header, and reading will say so.
    return first - 1 if first and any(key(cell) in names for cell in table[first - 1]) else None


def find(data: bytes, path: FilePath, names: Collection[str], spaces: bool, header: bool) -> Layout:
    """The layout that the first lines show.

    Args:
        data: The file's content.
        path: Its name, for messages.
        names: Keys of column names that mark a row as the header.
        spaces: Whether the table is mostly numbers, so that runs of spaces may separate cells.
        header: Whether the table has a header for certain.
    """
    head = list(itertools.islice(lines(data), _HEAD_LINES))
    if any("\0" in line for line in head):
        raise ValueError(f"{path} holds NUL bytes, so it is not UTF-8 text; save it as 'CSV UTF-8'")
    if hint := re.fullmatch(r"sep=([\t;,|])\s*", head[0] if head else ""):
        head[0] = "\n"
    separator = hint[1] if hint else _separator(head, spaces)
    rows = list(records(head, separator))
    if not rows:
        raise ValueError(f"{path} is empty, or starts with {_HEAD_LINES} empty lines")
    width = _usual_width(rows)[1]
    if (row := _header_row(rows, names, spaces, header)) is not None:
        line, cells = rows[row]
        if separator == SPACES and cells[0] == "#":
            cells = cells[1:]
        below = rows[row + 1 :]
        return Layout(separator, line, _usual_width(below)[1] if below else len(cells), cells)
    # Without a header, a short row that holds a number may be damaged data rather than a title.
    titles = itertools.takewhile(
        lambda row: (
            is_comment(row[1], width)
            or (_filled(row[1]) < width and not any(map(is_number, row[1])))
        ),
        rows[:-1],
    )
    return Layout(separator, max((line for line, _ in titles), default=bool(hint)), width, None)
