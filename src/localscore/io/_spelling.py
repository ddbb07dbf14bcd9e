"""Labels as they are typed: which are the same, and which are integers."""

import re
import unicodedata

import numpy as np

from localscore._types import Array

_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_SAVED_AS_FLOAT = r"^-?((0|[1-9]\d{0,14})\.0+|\d\.\d{6,}e\+(0\d|1[0-4]))$"


def cleaned(cell: str) -> str:
    """A cell stripped, with accents composed, and without ``write_table``'s formula guard."""
    text = unicodedata.normalize("NFC", cell.strip())
    return text[1:] if re.match(r"'[=+\-@\t\r]", text) else text


def as_labels(texts: list[str]) -> Array:
    """Integers if every text is plainly one, as "2" and "2.0" are and "0002" is not; else text."""
    if all(re.match(_INTEGER, text, re.ASCII) for text in texts):
        return np.array([int(text) for text in texts], dtype=np.int64)
    if all(re.match(_SAVED_AS_FLOAT, text, re.ASCII) for text in texts):
        values = np.array([float(text) for text in texts])
        if (values == values.round()).all():
            return values.astype(np.int64)
    return np.array(texts)
