"""The arrays of an HDF5 file, or of a version 7.3 MAT-file, which is one."""

from typing import Any

import h5py
import numpy as np

from localscore._files import numpy_errors
from localscore._machine import require_memory
from localscore._types import Array, FilePath


def read(path: FilePath) -> dict[str, Array]:
    """Every numeric or text dataset, by its path. Links, and data in other files, are not read."""
    datasets: dict[str, Any] = {}

    def keep(name: str, item: Any) -> None:
        own = isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual)
        # MATLAB keeps the contents of cell arrays under "#refs#".
        if own and item.size and not name.startswith("#"):
            datasets[name] = item

    with numpy_errors(path):
        file = h5py.File(path, "r")
    with file:
        with numpy_errors(path):
            file.visititems(keep)
            size = sum(item.size * item.dtype.itemsize for item in datasets.values())
        require_memory(2 * size, f"reading {path}", "save the embeddings as .npy")
        with numpy_errors(path):
            arrays = {name: _values(item) for name, item in datasets.items()}
    arrays = {name: values for name, values in arrays.items() if values.dtype.kind in "fiubU"}
    if len({name.partition("/")[0] for name in arrays}) == 1:  # One group holds everything.
        return {name.split("/", 1)[-1]: values for name, values in arrays.items()}
    return arrays


def _values(dataset: Any) -> Array:
    if h5py.check_string_dtype(dataset.dtype):
        return np.array(dataset.asstr("utf-8")[()], str)
    values = np.asarray(dataset[()])
    if (kind := dataset.attrs.get("MATLAB_class")) is None:
        return values
    values = values.T  # MATLAB stores columns first.
    if kind in (b"char", "char"):
        return np.array(
            [row.astype("<u2").tobytes().decode("utf-16-le").rstrip() for row in values]
        )
    if h5py.check_ref_dtype(dataset.dtype):
        cells = [dataset.file[reference] for reference in values.flat]
        if all(isinstance(cell, h5py.Dataset) and cell.dtype.kind != "O" for cell in cells):
            items = [_values(cell) for cell in cells]
            if all(item.size == 1 for item in items):
                return np.array([item.item() for item in items])
    return values
