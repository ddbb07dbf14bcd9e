"""Columns of text cells as numbers or labels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from localscore._types import Array, Floats, Ints
from localscore.io._layout import MISSING
from localscore.io._spelling import cleaned

Column = Any  # A pyarrow array or chunked array.
Place = Callable[[int], str]

LONGEST_LABEL = 1000

_DECIMAL = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
_UNCLEAN = r"[^!-&(-~]"  # A space, an apostrophe, or anything outside ASCII.
_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"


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


def is_blank(column: Column) -> Array:
    """Which cells are empty, or white space."""
    lengths = to_numpy(pc.binary_length(column))
    blank: Array = (lengths == 0) | to_numpy(pc.utf8_is_space(column))
    return blank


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


def distinct(column: Column) -> tuple[list[str], Ints]:
    """The distinct cells, cleaned, and each row's index among them."""
    encoded = pc.dictionary_encode(column)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    texts = encoded.dictionary.to_pylist()
    codes = to_numpy(encoded.indices)
    if not matches(encoded.dictionary, _UNCLEAN).any():
        return texts, codes
    return renumbered(list(map(cleaned, texts)), codes)


def renumbered(texts: list[str], codes: Ints) -> tuple[list[str], Ints]:
    """The texts without repeats, and the indices into them that follow."""
    places: dict[str, int] = {}
    merged = np.array([places.setdefault(text, len(places)) for text in texts], np.int32)
    return list(places), merged[codes]
