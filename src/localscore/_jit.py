"""The one way that kernels are compiled: serial, without the GIL, cached where possible."""

import contextlib
import functools
import gc
import logging
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

_F = TypeVar("_F", bound=Callable[..., Any])
_REORDER = {"reassoc", "contract", "nsz"}
_NEWEST_TRIED = (0, 68)  # A later numba compiles in its own, slower way.
_KERNELS: set[Any] = set()
_LOGGER = logging.getLogger("localscore")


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


class _Compiling(event.Listener):  # type: ignore[misc]
    """Says once that kernels are being compiled, and holds off the garbage collector meanwhile.

    Searching numba's many objects would take an eighth of the time.
    """

    def __init__(self) -> None:
        self._said, self._holder = False, None

    def on_start(self, compiling: Any) -> None:
        if (dispatcher := compiling.data["dispatcher"]) in _KERNELS:
            if not self._said:
                self._said = True
                _LOGGER.info("Compiling for this processor; later runs reuse the code.")
            if gc.isenabled():
                self._holder = dispatcher
                gc.disable()

    def on_end(self, compiling: Any) -> None:
        if compiling.data["dispatcher"] is self._holder:
            self._holder = None
            gc.enable()


event.register("numba:compile", _Compiling())


def _compile(function: _F, **options: Any) -> _F:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    jit = functools.partial(numba.njit, function, **options)
    if numba.version_info.short <= _NEWEST_TRIED and not numba.config.DISABLE_JIT:
        from localscore._jit_shortcuts import shortened

        jit = functools.partial(shortened, jit)
    try:
        compiled = jit(cache=True)
        _guard(compiled._cache._cache_file)
    except (RuntimeError, AttributeError):  # No folder is writable, or numba's cache has changed.
        compiled = jit()
    _KERNELS.add(compiled)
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


def filling_kernel(function: _F) -> _F:
    """Compile as `kernel` does, but sooner, one that allocates nothing and returns no array."""
    return _compile(function, _nrt=False, fastmath=False)


def inner_kernel(function: _F) -> _F:
    """Compile a kernel that allocates nothing, without numba's reference counts.

    In a short, often-called kernel, counting references to its arrays costs more than its work.
    Sums may be reordered, as in ``summing_kernel``.
    """
    return _compile(function, _nrt=False, fastmath=_REORDER)


def summing_kernel(function: _F) -> _F:
    """Compile with sums free to be reordered, so they vectorise. NaN and infinity still work."""
    return _compile(function, fastmath=_REORDER)
