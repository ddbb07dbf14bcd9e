"""Vectors of float64 for kernels whose loops are too short, or too odd, for LLVM to vectorise.

In a kernel each function becomes LLVM's portable vector instructions, as do ``+``, ``-`` and ``*``.
Its NumPy definition runs with the JIT off, and is compiled in their place if numba refuses them.
Except in `count`, `first` and `below`, that allocates, so an ``inner_kernel`` can use the others
only where `vectorised`. Nothing may be NaN, arrays must be C-contiguous and are indexed as if flat,
and no bounds are checked. A set of lanes is an integer with one bit for each.
"""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
from numba.extending import overload

from localscore._jit import kernel
from localscore._types import Floats
from localscore.scoring._search import WIDTH as WIDTH
from localscore.scoring._search import WORD as WORD
from localscore.scoring._search import passes

_F = TypeVar("_F", bound=Callable[..., Any])

_PLACES = np.arange(WIDTH)
_FUNCTIONS: list[Callable[..., Any]] = []
_ON_TRIAL = ContextVar("on_trial", default=False)


def _lane_function(function: _F) -> _F:
    overload(function, strict=False)(lambda *_: None if vectorised() else function)
    _FUNCTIONS.append(function)
    return function


@_lane_function
def repeat(value: float) -> Floats:
    """A float64 in every lane."""
    return np.full(WIDTH, value)


@_lane_function
def load(array: Floats, start: int) -> Floats:
    """The values from ``start`` on."""
    return array.reshape(-1)[start : start + WIDTH].copy()


@_lane_function
def load_some(array: Floats, start: int, bits: int, rest: Floats) -> Floats:
    """As ``load`` in the given lanes, and ``rest`` in the others, whose memory is not touched."""
    return where(bits, array.reshape(-1)[np.minimum(start + _PLACES, array.size - 1)], rest)


@_lane_function
def store(array: Floats, start: int, a: Floats) -> None:
    """Write the lanes from ``start`` on."""
    array.reshape(-1)[start : start + WIDTH] = a


@_lane_function
def less(a: Floats, b: Floats) -> int:
    """The lanes in which a < b."""
    return int(((a < b) << _PLACES).sum())


@_lane_function
def where(bits: int, a: Floats, b: Floats) -> Floats:
    """``a`` in the given lanes, and ``b`` in the others."""
    return np.where(bits >> _PLACES & 1, a, b)


@_lane_function
def smaller(a: Floats, b: Floats) -> Floats:
    """Each lane's minimum."""
    return np.where(a < b, a, b)


@_lane_function
def larger(a: Floats, b: Floats) -> Floats:
    """Each lane's maximum."""
    return np.where(a > b, a, b)


@_lane_function
def root(a: Floats) -> Floats:
    """Each lane's square root."""
    return np.sqrt(a)


@_lane_function
def highest(a: Floats) -> float:
    """The maximum over the lanes."""
    return float(a.max())


@_lane_function
def total(a: Floats) -> float:
    """The sum over the lanes."""
    return float(a.sum())


@_lane_function
def count(bits: int) -> int:
    """The number of lanes in a set."""
    found = 0
    for lane in range(WORD):
        found += bits >> lane & 1
    return found


@_lane_function
def first(bits: int) -> int:
    """The lowest lane of a set. Of an empty one, `WORD`."""
    return count(~bits & bits - 1)


@_lane_function
def below(array: Floats, start: int, level: float) -> int:
    """Those of `WORD` values from ``start`` on that are under ``level``, rounded to their type."""
    bits = 0
    for lane in range(WORD):
        bits |= int(array[start + lane] < array.dtype.type(level)) << lane
    return bits


def _use_all(values: Floats) -> float:
    """Every operation once. On small whole numbers, the order of a sum leaves no trace."""
    a, b = load(values, 0), load_some(values, WIDTH, 0b1011, repeat(9.0))
    under, word = less(a, b), below(values, 0, 40.0)
    store(values, 0, where(under, smaller(a, b) - b, larger(a, b) + root(a * a)))
    return total(load(values, 0)) + highest(b) + count(word) + first(under)


def _trial() -> bool:
    values, token = np.arange(float(WORD)), _ON_TRIAL.set(True)
    try:
        return kernel(_use_all)(values.copy()) == _use_all(values)
    finally:
        _ON_TRIAL.reset(token)


def _register() -> bool:
    from localscore.scoring._search import lanes_llvm

    lanes_llvm.register(_FUNCTIONS, vectorised)
    return True


@functools.cache
def _sound() -> bool:
    return _REGISTERED and passes("vector instructions", _trial)


def vectorised() -> bool:
    """Whether kernels get the vector instructions. They are tried once, when first needed."""
    return _ON_TRIAL.get() or _sound()


_REGISTERED = passes("vector instructions", _register)
