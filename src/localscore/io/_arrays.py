"""Named arrays from NumPy and MATLAB files."""

import re
import warnings
from pathlib import Path

import numpy as np

from localscore._files import numpy_errors, read_npz
from localscore._types import Array, FilePath
from localscore.io import _names


def suffix(path: FilePath) -> str:
    """The file's extension, in lower case."""
    return Path(path).suffix.lower()


def is_archive(path: FilePath) -> bool:
    """Whether the file holds several arrays by name."""
    return suffix(path) in (".npz", ".mat")


def read_npy(path: FilePath) -> Array:
    """One array, memory-mapped and read-only."""
    with numpy_errors(path):
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
    if not isinstance(mapped, np.ndarray):
        mapped.close()
        raise ValueError(f"{path} is an .npz archive; give it that extension")
    return mapped


def read_archive(path: FilePath) -> dict[str, Array]:
    """Every array of an ``.npz`` or ``.mat`` file."""
    return _read_mat(path) if suffix(path) == ".mat" else read_npz(path)


def _read_mat(path: FilePath) -> dict[str, Array]:
    from scipy.io import loadmat

    try:
        with Path(path).open("rb") as stream, warnings.catch_warnings(action="error"):
            stored = loadmat(stream)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    except NotImplementedError as error:
        raise ValueError(f"{path} is a v7.3 MAT-file; save it again with '-v7'") from error
    except Exception as error:  # SciPy raises a dozen unrelated types on damaged files.
        raise ValueError(f"{path} is truncated or damaged ({error}); copy it again") from error
    return {
        name: _from_matlab(values)
        for name, values in stored.items()
        if isinstance(values, np.ndarray) and not name.startswith("__")
    }


def _from_matlab(values: Array) -> Array:
    """MATLAB pads rows of text with spaces, and boxes each string of a cell array."""
    if values.dtype.kind == "O" and all(np.size(cell) == 1 for cell in values.flat):
        cells = [np.ravel(cell)[0] for cell in values.flat]
        if all(isinstance(cell, str | np.number) for cell in cells):
            values = np.array(cells)
    return np.char.rstrip(values) if values.dtype.kind == "U" else values


def part(arrays: dict[str, Array], which: str) -> dict[str, Array]:
    """The arrays named for the "gallery" or the "probes", as in ``query_f``, without the prefix."""
    prefix = re.compile(rf"({'|'.join(_names.PARTS[which])})(_|$)", re.I)
    return {
        name[found.end() :] or "embeddings": values
        for name, values in arrays.items()
        if (found := prefix.match(name))
    }
