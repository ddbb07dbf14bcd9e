"""A script that copies the plain arrays of a MAT-file into an ``.npz`` file.

It runs in a process of its own, because one wrong byte can crash SciPy's compiled reader.
"""

import sys
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _plain(values: NDArray[Any]) -> NDArray[Any]:
    """MATLAB pads rows of text with spaces, and boxes each string of a cell array."""
    if values.dtype.kind == "O" and all(np.size(cell) == 1 for cell in values.flat):
        values = np.array([np.ravel(cell)[0] for cell in values.flat])
    return np.char.rstrip(values) if values.dtype.kind == "U" else values


def convert(source: str, target: str) -> None:
    """Write the numeric and text arrays of ``source`` to ``target``, or exit with the reason."""
    from scipy.io import loadmat

    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            stored = loadmat(source, appendmat=False)
        arrays = {n: _plain(values) for n, values in stored.items() if type(values) is np.ndarray}
    except Exception as error:  # SciPy raises a dozen unrelated types on damaged files.
        sys.exit(f"is truncated or damaged ({error}); copy it again")
    # The prefix keeps a variable named "file" apart from savez's own argument.
    kept: dict[str, Any] = {f"_{n}": v for n, v in arrays.items() if v.dtype.kind in "fiubU"}
    try:
        np.savez(target, **kept)
    except OSError as error:
        sys.exit(f"could not be unpacked into the temporary folder: {error.strerror}")


if __name__ == "__main__":
    convert(*sys.argv[1:])
