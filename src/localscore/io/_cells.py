"""Columns of text cells as numbers or labels."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from localscore._types import Array, Floats, Ints
from localscore.io._layout import MISSING

Column = Any  # A pyarrow array or chunked array.
Place = Callable[[int], str]

LONGEST_LABEL = 1000

_DECIMAL = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_SAVED_AS_FLOAT = r"^-?((0|[1-9]\d{0,14})\.0+|\d\.\d{6,}e\+(0\d|1[0-4]))$"


def to_numpy(column: Column) -> Array:
    """A column of numbers or booleans with no nulls.

    pyarrow's own ``to_numpy`` imports pandas, which takes longer than reading most score files.
    """
    if pa.types.is_boolean(column.type):
        return to_numpy(pc.cast(column, pa.uint8())).view(np.bool_)
    chunks = getattr(column, "chunks", [column])
    arrays = [np.from_dlpack(chunk) for chunk in chunks if len(chunk)]
    return np.concatenate(arrays) if arrays else np.empty(0, column.type.to_pandas_dtype())


def matches(column: Column, pattern: str) -> Array:
    """Which cells match a regular expression."""
    return to_numpy(pc.match_substring_regex(column, pattern))


def plain_numbers(column: Column) -> Floats | None:
    """The numbers, if every cell is spelled as a program would spell it."""
    try:
        return to_numpy(pc.cast(column, pa.float64()))
    except pa.ArrowInvalid:
        return None


def typed_numbers(column: Column, place: Place, missing: bool) -> Floats:
    """Numbers as people type them: padded, with a decimal comma, or with a typographic minus."""
    cells = pc.replace_substring(pc.utf8_trim_whitespace(column), "−", "-")
    if missing:
        cells = pc.replace_substring_regex(cells, f"(?i){MISSING}", "nan", max_replacements=1)
    if (commas := matches(cells, r"^[-+]?\d*,\d")).any():
        if matches(cells, r"\.").any() or matches(cells, _THOUSANDS)[commas].all():
            row = int(commas.argmax())
            raise ValueError(
                f"{place(row)}: the comma in {cells[row].as_py()!r} could mark decimals or "
                "thousands; save numbers with a decimal point and no thousands separator"
            )
        cells = pc.replace_substring(cells, ",", ".")
    if not (good := matches(cells, _DECIMAL)).all():
        row = int(good.argmin())
        cell = column[row].as_py().strip()
        problem = f"{cell[:40]!r} is not a number" if cell else "a number is missing"
        raise ValueError(f"{place(row)}: {problem}; correct the cell or delete its row")
    return to_numpy(pc.cast(cells, pa.float64()))


def cleaned(cell: str) -> str:
    """A cell stripped, with accents composed, and without ``write_table``'s formula guard."""
    text = unicodedata.normalize("NFC", cell.strip())
    return text[1:] if re.match(r"'[=+\-@\t\r]", text) else text


def distinct(column: Column) -> tuple[list[str], Ints]:
    """The distinct cells, cleaned, and each row's index among them."""
    encoded = pc.dictionary_encode(column)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return list(map(cleaned, encoded.dictionary.to_pylist())), to_numpy(encoded.indices)


def as_labels(texts: list[str]) -> Array:
    """Integers if every text is plainly one, as "2" and "2.0" are and "0002" is not; else text."""
    if all(re.match(_INTEGER, text, re.ASCII) for text in texts):
        return np.array([int(text) for text in texts], dtype=np.int64)
    if all(re.match(_SAVED_AS_FLOAT, text, re.ASCII) for text in texts):
        values = np.array([float(text) for text in texts])
        if (values == values.round()).all():
            return values.astype(np.int64)
    return np.array(texts)
