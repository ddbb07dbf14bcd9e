"""Formats by their extensions, and the files that hold arrays by name."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from localscore._files import files_under, numpy_errors, read_npz
from localscore._machine import require_memory
from localscore._types import Array, FilePath
from localscore.io import _kaldi, _layout, _names, _spelling

_TO_CONVERT = (
    "is a pickle, and pickles are never loaded. If you trust it, save its tensors as plain arrays: "
    "numpy.save('embeddings.npy', torch.load(FILE, weights_only=True).float().cpu().numpy()), or "
    "for a dictionary, safetensors.torch.save_file(torch.load(FILE), 'embeddings.safetensors')"
)
_NEVER_READ = {
    **dict.fromkeys((".gz", ".bz2", ".xz", ".zip", ".tar"), "is an archive; unpack it first"),
    **dict.fromkeys((".pt", ".pth"), _TO_CONVERT),
    **dict.fromkeys(
        (".pkl", ".pickle", ".joblib"),
        "is a pickle, and pickles are never loaded; save plain arrays with numpy.savez",
    ),
}
_HDF5 = b"\x89HDF"


def suffix(path: FilePath) -> str:
    """The file's extension, in lower case."""
    return Path(path).suffix.lower()


def refuse_unread(path: FilePath) -> None:
    """Refuse a format that is never read, and say what to save instead."""
    if suffix(path) in _NEVER_READ:
        raise ValueError(f"{path} {_NEVER_READ[suffix(path)]}")


def is_archive(path: FilePath) -> bool:
    """Whether the file holds several arrays by name."""
    return _reader(path) is not None


def _reader(path: FilePath) -> Callable[[FilePath], dict[str, Array]] | None:
    if Path(path).is_dir():
        return _read_folder
    return _READERS.get(suffix(path), _kaldi.read_archive if _kaldi.is_archive(path) else None)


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
    """Every array of such a file. Vectors stored one to a name are stacked, beside ``keys``."""
    arrays = (_reader(path) or read_npz)(path)
    known = _names.spellings(_names.VECTORS, _names.LABEL, _names.CAMERA)
    if len(arrays) > 1 and all(
        _is_vector(values) and values.dtype.kind == "f" and _names.key(name) not in known
        for name, values in arrays.items()
    ):
        return _stacked(arrays, path)
    return arrays


def _is_vector(values: Array) -> bool:
    return values.size == max(values.shape, default=0) > 0


def _stacked(vectors: dict[str, Array], path: FilePath) -> dict[str, Array]:
    first, size = next((name, values.size) for name, values in vectors.items())
    for name, values in vectors.items():
        if not _is_vector(values) or values.size != size:
            raise ValueError(
                f"{path}: {name!r} has shape {values.shape}, but each must be one vector, as long "
                f"as {first!r}; stack other shapes into one array named 'embeddings'"
            )
    rows = np.stack([values.ravel() for values in vectors.values()])
    return {"embeddings": rows, "keys": np.array(list(vectors))}


def _read_folder(path: FilePath) -> dict[str, Array]:
    """A vector in each ``.npy`` file, labelled by its top subfolder if every file has one."""
    files = files_under(Path(path), {".npy"})
    if not files:
        raise ValueError(f"{path} is a folder with no .npy files; for images, use localscore embed")
    size = sum(Path(path, *parts).stat().st_size for parts in files)
    require_memory(2 * size, f"reading {path}", "stack the vectors into one .npy file")
    arrays = _stacked({"/".join(p): read_npy(Path(path, *p)) for p in files}, path)
    arrays["paths"] = arrays.pop("keys")
    if min(map(len, files)) > 1:
        arrays["labels"] = _spelling.as_labels([_spelling.cleaned(parts[0]) for parts in files])
    return arrays


def _read_hdf5(path: FilePath) -> dict[str, Array]:
    from localscore.io import _hdf5

    return _hdf5.read(path)


def _read_safetensors(path: FilePath) -> dict[str, Array]:
    from localscore.io import _safetensors

    return _safetensors.read(path)


def _read_mat(path: FilePath) -> dict[str, Array]:
    with numpy_errors(path):
        Path(path).open("rb").close()
    if _layout.first_bytes(path)[512:].startswith(_HDF5):
        return _read_hdf5(path)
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


_READERS: dict[str, Callable[[FilePath], dict[str, Array]]] = {
    ".npz": read_npz,
    ".mat": _read_mat,
    ".safetensors": _read_safetensors,
    ".ark": _kaldi.read_archive,
    ".scp": _kaldi.read_script,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), _read_hdf5),
}


def part(arrays: dict[str, Array], which: str) -> dict[str, Array]:
    """The arrays named for the "gallery" or the "probes", as in ``query_f``, without the prefix."""
    prefix = re.compile(rf"({'|'.join(_names.PARTS[which])})([_/]|$)", re.I)
    return {
        name[found.end() :] or "embeddings": values
        for name, values in arrays.items()
        if (found := prefix.match(name))
    }
