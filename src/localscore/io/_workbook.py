"""A workbook's sheet as tab-separated text, so that it is read as any other table is."""

import csv
import io
import warnings
import zipfile
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from localscore import _checks
from localscore._machine import require_memory
from localscore._types import FilePath
from localscore.io._layout import read_bytes


def as_text(path: FilePath) -> bytes:
    """The largest sheet, with each row on the line of its own number."""
    stream = io.BytesIO(read_bytes(path))
    try:
        if zipfile.is_zipfile(stream):
            size = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
            require_memory(4 * size, f"reading {path}", "save it as CSV or Parquet")
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        every = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        sheets = [sheet for sheet in every if sheet.start]
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise ValueError(f"{path} is truncated, locked or not a workbook ({error})") from error
    if not sheets:
        raise ValueError(f"{path} is empty")
    sheets.sort(key=lambda sheet: -sheet.height * sheet.width)
    if others := [repr(sheet.name) for sheet in sheets[1:]]:
        warnings.warn(
            f"{path}: only the largest sheet, {sheets[0].name!r}, is read, and not "
            f"{_checks.listing(others)}",
            stacklevel=2,
        )
    text = io.StringIO()
    text.write("\n" * (sheets[0].start or (0, 0))[0])
    csv.writer(text, delimiter="\t").writerows(map(_cell, row) for row in sheets[0].to_python())
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    """A workbook stores every number as a float, and an id must not become "7.0"."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
