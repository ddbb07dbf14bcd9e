"""The one way that kernels are compiled: serial, without the GIL, cached where possible."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_F = TypeVar("_F", bound=Callable[..., Any])


def _compile(function: _F, **options: Any) -> _F:
    options.update(nogil=True, error_model="numpy")
    try:
        return cast(_F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No cache folder is writable: compile in each process instead.
        return cast(_F, numba.njit(**options)(function))


def kernel(function: _F) -> _F:
    """Compile with strict IEEE arithmetic."""
    return _compile(function)


def summing_kernel(function: _F) -> _F:
    """Compile with sums free to be reordered, so they vectorise. NaN and infinity still work."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def finite_kernel(function: _F) -> _F:
    """Compile for input known to hold no NaN, so that maxima vectorise as well as sums."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "nnan"})
