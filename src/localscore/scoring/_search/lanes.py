"""Vectors of float64 for kernels whose loops are too short, or too odd, for LLVM to vectorise.

Each function is defined in NumPy, which is what runs with the JIT off. In a kernel it becomes
LLVM's portable vector instructions, as do ``+``, ``-`` and ``*``. Nothing may be NaN, arrays must
be C-contiguous and are indexed as if flat, and no bounds are checked. A set of lanes is an integer
with one bit for each.

numba's cache misses edits to this file: delete ``__pycache__`` after making one.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from localscore._types import Floats

_F = TypeVar("_F", bound=Callable[..., Any])

WIDTH = 16

_DOUBLE, _WORD, _BITS = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_VECTOR, _FLAGS = ir.VectorType(_DOUBLE, WIDTH), ir.VectorType(ir.IntType(1), WIDTH)
_PLACES = np.arange(WIDTH)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _compiles_to(result: Any, emit: Callable[..., Any]) -> Callable[[_F], _F]:
    """In kernels, replace the function by ``emit(builder, *values)``. An array is its address."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        plain = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        made = emit(builder, *plain)
        return context.get_dummy_value() if result is types.none else made

    def register(function: _F) -> _F:
        type_callable(function)(lambda _: functools.wraps(function)(lambda *_: result))
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return register


def _register_operator(function: Any, instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(function, _Lanes, _Lanes)(
        lambda _, builder, __, values: getattr(builder, instruction)(*values)
    )


_register_operator(operator.add, "fadd")
_register_operator(operator.sub, "fsub")
_register_operator(operator.mul, "fmul")


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, name), values, **options
    )


def _address(builder: Any, data: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


def _flags(builder: Any, bits: Any) -> Any:
    return builder.bitcast(builder.trunc(bits, ir.IntType(WIDTH)), _FLAGS)


def _emit_repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_WORD, WIDTH)(None))


def _emit_load_some(builder: Any, data: Any, start: Any, bits: Any, rest: Any) -> Any:
    values = (_address(builder, data, start), _WORD(8), _flags(builder, bits), rest)
    return _call(builder, f"llvm.masked.load.v{WIDTH}f64.p0", _VECTOR, *values)


def _emit_less(builder: Any, a: Any, b: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH)), _BITS)


def _emit_highest(builder: Any, a: Any) -> Any:
    return _call(builder, f"llvm.vector.reduce.fmax.v{WIDTH}f64", _DOUBLE, a, fastmath=["nnan"])


def _emit_total(builder: Any, a: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{WIDTH}f64"
    return _call(builder, name, _DOUBLE, _DOUBLE(0), a, fastmath=["reassoc"])


@_compiles_to(_LANES, _emit_repeat)
def repeat(value: float) -> Floats:
    """A float64 in every lane."""
    return np.full(WIDTH, value)


@_compiles_to(_LANES, lambda b, data, start: b.load(_address(b, data, start), align=8))
def load(array: Floats, start: int) -> Floats:
    """The values from ``start`` on."""
    return array.reshape(-1)[start : start + WIDTH].copy()


@_compiles_to(_LANES, _emit_load_some)
def load_some(array: Floats, start: int, bits: int, rest: Floats) -> Floats:
    """As ``load`` in the given lanes, and ``rest`` in the others, whose memory is not touched."""
    return where(bits, array.reshape(-1).take(start + _PLACES, mode="clip"), rest)


@_compiles_to(types.none, lambda b, data, start, a: b.store(a, _address(b, data, start), align=8))
def store(array: Floats, start: int, a: Floats) -> None:
    """Write the lanes from ``start`` on."""
    array.reshape(-1)[start : start + WIDTH] = a


@_compiles_to(types.int64, _emit_less)
def less(a: Floats, b: Floats) -> int:
    """The lanes in which a < b."""
    return int((a < b) @ (1 << _PLACES))


@_compiles_to(_LANES, lambda builder, bits, a, b: builder.select(_flags(builder, bits), a, b))
def where(bits: int, a: Floats, b: Floats) -> Floats:
    """``a`` in the given lanes, and ``b`` in the others."""
    return np.where(bits >> _PLACES & 1, a, b)


@_compiles_to(_LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
def smaller(a: Floats, b: Floats) -> Floats:
    """Each lane's minimum."""
    return np.where(a < b, a, b)


@_compiles_to(_LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
def larger(a: Floats, b: Floats) -> Floats:
    """Each lane's maximum."""
    return np.where(a > b, a, b)


@_compiles_to(_LANES, lambda builder, a: _call(builder, f"llvm.sqrt.v{WIDTH}f64", _VECTOR, a))
def root(a: Floats) -> Floats:
    """Each lane's square root."""
    return np.sqrt(a)


@_compiles_to(types.float64, _emit_highest)
def highest(a: Floats) -> float:
    """The maximum over the lanes."""
    return float(a.max())


@_compiles_to(types.float64, _emit_total)
def total(a: Floats) -> float:
    """The sum over the lanes."""
    return float(a.sum())


@_compiles_to(types.int64, lambda builder, bits: builder.ctpop(bits))
def count(bits: int) -> int:
    """The number of lanes in a set."""
    return int(bits).bit_count()


@_compiles_to(types.int64, lambda builder, bits: builder.cttz(bits, cgutils.true_bit))
def first(bits: int) -> int:
    """The lowest lane of a set that is not empty."""
    return int(bits & -bits).bit_length() - 1
