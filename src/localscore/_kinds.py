"""What kind of file is at a path, by its content, so that an output replaces only its own kind."""

import contextlib
import re
import zipfile
from os import PathLike
from pathlib import Path

HEADER = "__header__"
"""The member of an ``.npz`` file that names its format."""
EMBEDDINGS, PICTURE, PAGE = "file of embeddings", "plot", "report page"
LATEX, RESULTS, OTHER = "LaTeX table", "table of results", "file of another kind"

_GLANCE = 1 << 16
_STAMP = re.compile(r'\{\s*(?:\\n *)?\\?"format\\?":\s*\\?"localscore\.([^"\\]+)')
# The first lines of the tables that commands write, with commas between the names.
_RESULTS = re.compile(
    r"(.*,)?metric,target,.*|probe,(path,)?(label,)?(rank,subject|claim),score.*"
    r"|(path,)?(label,)?((calibrated_)?(ccs|nnccs|ccas),?)+(usable)?"
    r"|source,(spearman_ccs|aggregation),.*"
)


def kind_of(path: str | PathLike[str]) -> str | None:
    """A stored format's name, such as "gallery", or one of the kinds above. None if empty."""
    file = Path(path)
    if not file.is_file() or not (size := file.stat().st_size):
        return None
    with file.open("rb") as stream:
        head = stream.read(_GLANCE).decode("latin-1")
        stream.seek(max(0, size - _GLANCE))
        ends = head + stream.read().decode("latin-1")
    if head.startswith("PK\x03\x04"):
        return _archive_kind(file)
    if "{" in head[0] + head[8:9] and (stamp := _STAMP.search(head)):  # JSON, or safetensors.
        return stamp[1]
    if head.startswith(("\x89PNG", "%PDF", "<?xml")) and "matplotlib.org" in ends:
        return PICTURE
    if head.startswith("<!DOCTYPE html>") and "Made with localscore" in ends:
        return PAGE
    if head.startswith(r"\begin{table*}"):
        return LATEX
    return RESULTS if _RESULTS.fullmatch(head[:2000].splitlines()[0].replace("\t", ",")) else OTHER


def _archive_kind(file: Path) -> str:
    with contextlib.suppress(Exception), zipfile.ZipFile(file) as archive:  # Damaged, in any way.
        if f"{HEADER}.npy" not in archive.namelist():
            return EMBEDDINGS if "embeddings.npy" in archive.namelist() else OTHER
        with archive.open(f"{HEADER}.npy") as member:  # NumPy pads each character to four bytes.
            stamp = _STAMP.search(member.read(1024).replace(b"\0", b"").decode("latin-1"))
        return stamp[1] if stamp else OTHER
    return OTHER


def require_replaceable(path: str | PathLike[str], kind: str, force: bool = False) -> None:
    """Refuse to write a file of one ``kind`` over one of another, unless forced."""
    if not force and (found := kind_of(path)) not in (None, kind):
        raise ValueError(
            f"{path} holds something else ({found}, not {kind}), and would be lost; choose "
            "another name, or replace it with --force (force=True in Python)"
        )
