"""General tables, such as lists of paths and tables of results."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from localscore._files import write_text
from localscore._types import FilePath

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet would run, unless it is a plain number such as -1.
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)[=+\-@\t\r]")


def read_table(path: FilePath) -> "pd.DataFrame":
    """Read CSV, TSV or Parquet with a header, keeping every cell as text.

    The separator is found, and titles, comments and empty rows are passed over. Cells are
    stripped, and a missing one is "". Column names are stripped and in lower case.

    Returns:
        A DataFrame of text.
    """
    import pandas as pd

    from localscore.io import _cells, _names, _table

    table = _table.read(path, {"path", *_names.spellings(_names.LABEL)}, header=True)
    cells = {}
    for name in table.names:
        if name.lower() in cells:
            raise ValueError(f"{path} has several columns named {name!r}; rename or drop one")
        texts, codes = _cells.distinct(table.text(name))
        cells[name.lower()] = np.array(texts, dtype=object)[codes]
    return pd.DataFrame(cells)


def _stored(cell: Any) -> Any:
    if isinstance(cell, str):
        return f"'{cell}" if _FORMULA.match(cell) else cell
    return "" if str(cell) in ("nan", "None", "<NA>", "NaT") else cell


def write_table(frame: "pd.DataFrame | Mapping[str, Iterable[object]]", path: FilePath) -> None:
    """Write a DataFrame, or a mapping of names to columns, as UTF-8 CSV (TSV for ``.tsv``).

    The write is atomic, and leaves out any index. Text that a spreadsheet would run as a formula
    gets a leading apostrophe, which this package's readers take off again.
    """
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t" if str(path).lower().endswith(".tsv") else ",")
    columns = ([name, *values] for name, values in frame.items())
    writer.writerows(zip(*(map(_stored, column) for column in columns), strict=True))
    write_text(path, text.getvalue())
