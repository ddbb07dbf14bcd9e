"""Atomic writes, and the versioned containers that stored objects share."""

import contextlib
import json
import math
import os
import tempfile
import uuid
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, TypeVar

import numpy as np

from localscore._kinds import HEADER, require_replaceable
from localscore._machine import require_memory
from localscore._types import Array, FilePath

_T = TypeVar("_T")
_CONTENTS = "arrays"  # A zip's directory has no checksum, and damage to it can hide members.


def files_under(root: Path, suffixes: Collection[str]) -> list[tuple[str, ...]]:
    """The sorted path parts of the files at any depth with those suffixes, but not hidden ones."""

    def refuse(error: OSError) -> None:
        raise ValueError(f"cannot list {error.filename}: {error.strerror}") from error

    found: list[tuple[str, ...]] = []
    for name, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(name)
        above = {here.resolve(), *(parent.resolve() for parent in here.parents)}
        folders[:] = [f for f in folders if f[0] != "." and (here / f).resolve() not in above]
        wanted = [f for f in files if f[0] != "." and Path(f).suffix.lower() in suffixes]
        found.extend((*here.relative_to(root).parts, file) for file in wanted)
    return sorted(found)


def writable_folder(path: FilePath) -> Path:
    """Create the folder and prove that it takes files, before any long work starts."""
    folder = Path(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "it is a file" if folder.is_file() else error.strerror
        raise ValueError(f"cannot write to the folder {folder}: {reason}") from error
    return folder


def writable_file(path: FilePath) -> Path:
    """The path, once its folder is known to take files."""
    file = Path(path)
    if file.exists() and not file.is_file():
        raise ValueError(f"cannot write {file}: it is a folder or a device, not a file")
    writable_folder(file.parent)
    return file


@contextlib.contextmanager
def atomic(path: FilePath) -> Iterator[IO[bytes]]:
    """A binary stream that replaces ``path`` only once it is complete and on disk."""
    target = writable_file(path).resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as stream:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def locked(path: FilePath) -> Iterator[None]:
    """Wait until no other process or thread is changing ``path``, and keep them out meanwhile."""
    from filelock import FileLock

    target = writable_file(path).resolve()
    with FileLock(target.with_name(f".{target.name}.lock")):
        yield


def write_text(path: FilePath, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as stream:
        stream.write(text.encode())


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def to_json(value: Any, *, escaped: bool = False) -> str:
    """Strict, indented JSON. NumPy values become plain ones; NaN and infinity become null."""
    return json.dumps(_plain(value), indent=2, allow_nan=False, ensure_ascii=escaped) + "\n"


def stamp(kind: str, version: int) -> dict[str, Any]:
    """The fields that name a stored format."""
    return {"format": f"localscore.{kind}", "version": version}


def check_stamp(header: Any, kind: str, version: int, path: FilePath) -> None:
    """Refuse another kind of file, or a format newer than ``version``."""
    if not isinstance(header, dict) or header.get("format") != f"localscore.{kind}":
        raise ValueError(f"{path} is not a saved localscore {kind}")
    if header.get("version") not in range(1, version + 1):
        raise ValueError(
            f"{path} has {kind} format version {header.get('version')!r}, and this release reads "
            f"up to version {version}; upgrade localscore"
        )


@contextlib.contextmanager
def numpy_errors(path: FilePath) -> Iterator[None]:
    """Turn what NumPy raises on a damaged or pickled file into one clear ``ValueError``."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    except (
        ValueError, EOFError, OSError, RuntimeError, SyntaxError, TypeError, OverflowError,
        MemoryError, TokenError, zipfile.BadZipFile, zlib.error,
    ) as error:  # fmt: skip
        if "pickle" in str(error) or "Python objects" in str(error):
            raise ValueError(
                f"{path} holds pickled objects or is not a NumPy file. Pickles are never loaded: "
                "save plain arrays with numpy.savez, and text labels with .astype(str)"
            ) from error
        raise ValueError(f"{path} is truncated or damaged ({error}); copy it again") from error


def read_npz(path: FilePath) -> dict[str, Array]:
    """Every array of an ``.npz`` file, with no unpickling."""
    with numpy_errors(path), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    require_memory(size, f"reading {path}", "save the embeddings as .npy, which is memory-mapped")
    with numpy_errors(path), np.load(path, allow_pickle=False) as stored:
        return {name: np.asarray(stored[name]) for name in stored.files}


def save_archive(
    path: FilePath, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any],
    force: bool = False,
) -> None:  # fmt: skip
    """Atomically write an ``.npz`` file of arrays with a versioned JSON header."""
    require_replaceable(path, kind, force)
    text = to_json({**stamp(kind, version), **header, _CONTENTS: list(arrays)})
    members = {HEADER: np.array(text), **arrays}
    with atomic(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, values in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(values), allow_pickle=False)


@contextlib.contextmanager
def open_archive(
    path: FilePath, kind: str, version: int
) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """The header and arrays of ``save_archive``. A field found missing inside is a clear error."""
    arrays = read_npz(path)
    with numpy_errors(path):
        header = json.loads(str(arrays.pop(HEADER, "null")))
    check_stamp(header, kind, version, path)
    try:
        for name in header.pop(_CONTENTS, ()):
            if name not in arrays:
                raise KeyError(name)
        yield header, arrays
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError(f"{path} is a damaged {kind}: missing or wrong field {error}") from error


def packed(value: Any, arrays: dict[str, Array]) -> Any:
    """Dataclasses and the like as plain values. Each array in them moves to ``arrays``."""
    import msgspec

    def plain(item: Any) -> Any:
        if not isinstance(item, np.ndarray):
            return item.item()
        arrays[name := f"array_{len(arrays)}"] = item
        return name

    return msgspec.to_builtins(value, enc_hook=plain)


def unpacked(fields: Any, kind: type[_T], arrays: dict[str, Array]) -> _T:
    """The inverse of `packed`, checked against the types that ``kind`` declares."""
    import msgspec

    try:
        return msgspec.convert(fields, kind, dec_hook=lambda _, name: arrays.pop(name))
    except msgspec.ValidationError as error:
        raise TypeError(str(error)) from error
