"""Formats by their extensions, and the arrays of NumPy and MATLAB files."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from localscore._files import numpy_errors, read_npz
from localscore._machine import require_memory
from localscore._types import Array, FilePath
from localscore.io import _names

_NEVER_READ = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "is a workbook; save the sheet as 'CSV UTF-8'"),
    **dict.fromkeys((".gz", ".bz2", ".xz", ".zip", ".tar"), "is an archive; unpack it first"),
    **dict.fromkeys((".h5", ".hdf5"), "is HDF5; save its arrays with numpy.savez"),
    **dict.fromkeys(
        (".pkl", ".pickle", ".pt", ".pth", ".joblib"),
        "is a pickle, and pickles are never loaded; save plain arrays with numpy.savez",
    ),
}


def suffix(path: FilePath) -> str:
    """The file's extension, in lower case."""
    return Path(path).suffix.lower()


def refuse_unread(path: FilePath) -> None:
    """Refuse a format that is never read, and say what to save instead."""
    if suffix(path) in _NEVER_READ:
        raise ValueError(f"{path} {_NEVER_READ[suffix(path)]}")


def is_archive(path: FilePath) -> bool:
    """Whether the file holds several arrays by name."""
    return suffix(path) in (".npz", ".mat")


def read_npy(path: FilePath, mmap: bool = False) -> Array:
    """One array: in memory, or else mapped, which ties it to the file."""
    with numpy_errors(path):
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
    if not isinstance(mapped, np.ndarray):
        mapped.close()
        raise ValueError(f"{path} is an .npz archive; give it that extension")
    if not mmap:
        require_memory(mapped.nbytes, f"reading {path}", "map it, with mmap=True")
    return mapped if mmap else np.array(mapped)


def read_archive(path: FilePath) -> dict[str, Array]:
    """Every array of an ``.npz`` or ``.mat`` file."""
    return _read_mat(path) if suffix(path) == ".mat" else read_npz(path)


def _read_mat(path: FilePath) -> dict[str, Array]:
    with numpy_errors(path):
        Path(path).open("rb").close()
    with tempfile.TemporaryDirectory() as folder:
        script, copy = Path(__file__).with_name("_matlab.py"), Path(folder, "arrays.npz")
        done = subprocess.run(
            [sys.executable, "-P", script, path, copy], capture_output=True, check=False
        )
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().splitlines()
            reason = said[-1] if done.returncode == 1 and said else "is damaged; copy it again"
            raise ValueError(f"{path} {reason}")
        return {name[1:]: values for name, values in read_npz(copy).items()}


def part(arrays: dict[str, Array], which: str) -> dict[str, Array]:
    """The arrays named for the "gallery" or the "probes", as in ``query_f``, without the prefix."""
    prefix = re.compile(rf"({'|'.join(_names.PARTS[which])})(_|$)", re.I)
    return {
        name[found.end() :] or "embeddings": values
        for name, values in arrays.items()
        if (found := prefix.match(name))
    }
