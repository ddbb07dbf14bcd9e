"""The LLVM instructions that each function of ``lanes`` becomes in a kernel.

numba's cache misses edits to this file: delete ``__pycache__`` after making one.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from localscore.scoring._search import WIDTH, WORD

_DOUBLE, _I32, _BITS = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_VECTOR, _FLAGS = ir.VectorType(_DOUBLE, WIDTH), ir.VectorType(ir.IntType(1), WIDTH)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def register(functions: Iterable[Callable[..., Any]], enabled: Callable[[], bool]) -> None:
    """While ``enabled()``, kernels replace each of these functions by its instructions."""
    for function in functions:
        _register(function, enabled, *_INSTRUCTIONS[function.__name__])


def _register(function: Any, enabled: Callable[[], bool], result: Any, emit: Any) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        plain = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        made = emit(builder, *plain)
        return context.get_dummy_value() if result is types.none else made

    typer = functools.wraps(function)(lambda *_: result if enabled() else None)
    lower_builtin(function, types.VarArg(types.Any))(lower)
    type_callable(function)(lambda _: typer)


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


def _emit_repeat(builder: Any, value: Any, width: int = WIDTH) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, width)(ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, width)(None))


def _emit_below(builder: Any, data: Any, start: Any, level: Any) -> Any:
    levels = _emit_repeat(builder, builder.fptrunc(level, data.type.pointee), WORD)
    address = builder.bitcast(builder.gep(data, [start]), levels.type.as_pointer())
    return builder.bitcast(builder.fcmp_ordered("<", builder.load(address, align=4), levels), _BITS)


def _emit_load_some(builder: Any, data: Any, start: Any, bits: Any, rest: Any) -> Any:
    values = (_address(builder, data, start), _I32(8), _flags(builder, bits), rest)
    return _call(builder, f"llvm.masked.load.v{WIDTH}f64.p0", _VECTOR, *values)


def _emit_less(builder: Any, a: Any, b: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH)), _BITS)


def _emit_highest(builder: Any, a: Any) -> Any:
    return _call(builder, f"llvm.vector.reduce.fmax.v{WIDTH}f64", _DOUBLE, a, fastmath=["nnan"])


def _emit_total(builder: Any, a: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{WIDTH}f64"
    return _call(builder, name, _DOUBLE, _DOUBLE(0), a, fastmath=["reassoc"])


# Each function's result, and ``emit(builder, *values)``, in which an array is its address.
_INSTRUCTIONS: dict[str, tuple[Any, Callable[..., Any]]] = {
    "repeat": (_LANES, _emit_repeat),
    "load": (_LANES, lambda b, data, start: b.load(_address(b, data, start), align=8)),
    "load_some": (_LANES, _emit_load_some),
    "store": (types.none, lambda b, data, start, x: b.store(x, _address(b, data, start), align=8)),
    "less": (types.int64, _emit_less),
    "below": (types.int64, _emit_below),
    "where": (_LANES, lambda b, bits, x, y: b.select(_flags(b, bits), x, y)),
    "smaller": (_LANES, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y)),
    "larger": (_LANES, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y)),
    "root": (_LANES, lambda b, x: _call(b, f"llvm.sqrt.v{WIDTH}f64", _VECTOR, x)),
    "highest": (types.float64, _emit_highest),
    "total": (types.float64, _emit_total),
    "count": (types.int64, lambda b, bits: b.ctpop(bits)),
    "first": (types.int64, lambda b, bits: b.cttz(bits, cgutils.false_bit)),
}
