"""The one way that kernels are compiled: serial, without the GIL, cached where possible."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_F = TypeVar("_F", bound=Callable[..., Any])
_REORDER = {"reassoc", "contract", "nsz"}


def _compile(function: _F, **options: Any) -> _F:
    options.update(nogil=True, error_model="numpy")
    try:
        return cast(_F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No cache folder is writable: compile in each process instead.
        return cast(_F, numba.njit(**options)(function))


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
