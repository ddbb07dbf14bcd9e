"""The one way that kernels are compiled: serial, without the GIL, cached where possible."""

import contextlib
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

_F = TypeVar("_F", bound=Callable[..., Any])
_REORDER = {"reassoc", "contract", "nsz"}


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


def _guard(files: Any) -> None:
    """Make numba pass over a damaged cache file, whose machine code could crash the process."""
    dump, load_data, load_index = files._dump, files._load_data, files._load_index

    def checked_data(name: str) -> Any:
        data = Path(files._data_path(name)).read_bytes()
        return load_data(name) if data[-4:] == _checksum(data[:-4]) else None

    def checked_index() -> Any:
        try:
            return load_index()
        except Exception:  # A damaged pickle can raise anything.
            return {}

    files._dump = lambda value: (data := dump(value)) + _checksum(data)
    files._load_data, files._load_index = checked_data, checked_index


def _compile(function: _F, **options: Any) -> _F:
    options.update(nogil=True, error_model="numpy")
    try:
        compiled = numba.njit(cache=True, **options)(function)
        _guard(compiled._cache._cache_file)
    except (RuntimeError, AttributeError):  # No folder is writable, or numba's cache has changed.
        compiled = numba.njit(**options)(function)
    return cast(_F, compiled)


# A child forked in the middle of another thread's compiling would wait for it for ever.
with contextlib.suppress(AttributeError):
    _LOCK = numba.core.compiler_lock.global_compiler_lock
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )


def kernel(function: _F) -> _F:
    """Compile with strict IEEE arithmetic."""
    return _compile(function, fastmath=False)  # Unless stated, a caller's setting is inherited.


def inner_kernel(function: _F) -> _F:
    """Compile a kernel that allocates nothing, without numba's reference counts.

    In a short, often-called kernel, counting references to its arrays costs more than its work.
    Sums may be reordered, as in ``summing_kernel``.
    """
    return _compile(function, _nrt=False, fastmath=_REORDER)


def summing_kernel(function: _F) -> _F:
    """Compile with sums free to be reordered, so they vectorise. NaN and infinity still work."""
    return _compile(function, fastmath=_REORDER)
