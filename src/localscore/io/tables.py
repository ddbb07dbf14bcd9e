"""General tables, such as lists of paths and tables of results."""

from typing import TYPE_CHECKING, Any

import numpy as np

from localscore._files import write_text
from localscore._types import FilePath
from localscore.io import _cells, _layout, _names, _table

if TYPE_CHECKING:
    import pandas as pd


def read_table(path: FilePath) -> "pd.DataFrame":
    """Read CSV, TSV or Parquet with a header, keeping every cell as text.

    The separator is found, and titles, comments and empty rows are passed over. Cells are
    stripped, and a missing one is "". Column names are stripped and in lower case.
    """
    import pandas as pd

    table = _table.read(path, {"path", *_names.spellings(_names.LABEL)}, header=True)
    cells = {}
    for name in table.names:
        if name.lower() in cells:
            raise ValueError(f"{path} has several columns named {name!r}; rename or drop one")
        texts, codes = _cells.distinct(table.text(name))
        cells[name.lower()] = np.array(texts, dtype=object)[codes]
    return pd.DataFrame(cells)


def _inert(cell: Any) -> Any:
    risky = isinstance(cell, str) and _cells.FORMULA.match(cell) and not _layout.is_number(cell)
    return f"'{cell}" if risky else cell


def write_table(frame: "pd.DataFrame", path: FilePath) -> None:
    """Write a table atomically as UTF-8 CSV (TSV for ``.tsv``), without its index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which this
    package's readers take off again.
    """
    safe = frame.apply(lambda column: column.map(_inert) if column.dtype.kind == "O" else column)
    separator = "\t" if str(path).lower().endswith(".tsv") else ","
    text = safe.rename(columns=_inert).to_csv(index=False, sep=separator, lineterminator="\r\n")
    write_text(path, text)
