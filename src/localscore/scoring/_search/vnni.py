"""An int8 matrix product for x86 processors with VNNI, as one numba intrinsic.

LLVM does not find ``vpdpbusd`` in a plain loop. The library kernel tried instead (NumKong 7.8) ran
at under half this speed, and could not fold the error bound into its output.
"""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(
    ","
)
_WIDE = "+avx512vnni" in _FEATURES
AVAILABLE = (_WIDE or "+avxvnni" in _FEATURES) and not config.DISABLE_JIT

_LANES, _VECTORS = (16, 4) if _WIDE else (8, 2)
PANEL = _LANES * _VECTORS
"""Gallery rows in one call."""
PROBES = 4
"""Probes in one call."""

_I32 = ir.IntType(32)
_INTS, _FLOATS = ir.VectorType(_I32, _LANES), ir.VectorType(ir.FloatType(), _LANES)


class _Emitter:
    """Vector loads, stores and broadcasts at element offsets into flat arrays."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def address(self, data: Any, base: Any, offset: int, kind: Any) -> Any:
        index = self.builder.add(base, base.type(offset))
        return self.builder.bitcast(self.builder.gep(data, [index]), kind.as_pointer())

    def load(self, data: Any, base: Any, offset: int, kind: Any) -> Any:
        return self.builder.load(self.address(data, base, offset, kind), align=4)

    def broadcast(self, data: Any, base: Any, offset: int, kind: Any) -> Any:
        value = self.load(data, base, offset, kind.element)
        first = self.builder.insert_element(kind(ir.Undefined), value, _I32(0))
        return self.builder.shuffle_vector(first, first, _INTS(None))


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    codes, terms, probe_codes, probe_terms, out = (
        context.make_array(kind)(context, builder, value).data
        for kind, value in zip(signature.args[:5], arguments[:5], strict=True)
    )
    panel, group, words, start, stride = arguments[5:]
    emit, size = _Emitter(builder), panel.type
    multiply_add = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(_INTS, [_INTS] * 3),
        f"llvm.x86.avx512.vpdpbusd.{32 * _LANES}",
    )
    row_terms, own_terms = builder.mul(panel, size(3 * PANEL)), builder.mul(group, size(3 * PROBES))
    sums = {}
    for probe in range(PROBES):
        offset = builder.fptosi(
            emit.broadcast(probe_terms, own_terms, 3 * probe + 2, _FLOATS), _INTS
        )
        for vector in range(_VECTORS):
            sums[probe, vector] = cgutils.alloca_once(builder, _INTS)
            builder.store(offset, sums[probe, vector])

    with cgutils.for_range(builder, words) as loop:
        rows_at = builder.mul(builder.add(builder.mul(panel, words), loop.index), size(4 * PANEL))
        rows = [emit.load(codes, rows_at, 4 * _LANES * vector, _INTS) for vector in range(_VECTORS)]
        for probe in range(PROBES):
            line = builder.mul(builder.add(builder.mul(group, size(PROBES)), size(probe)), words)
            word_at = builder.mul(builder.add(line, loop.index), size(4))
            word = emit.broadcast(probe_codes, word_at, 0, _INTS)
            for vector, row in enumerate(rows):
                total = sums[probe, vector]
                builder.store(builder.call(multiply_add, [builder.load(total), row, word]), total)

    fast = ("contract",)
    for (probe, vector), total in sums.items():
        step, bias, slack = (
            emit.load(terms, row_terms, term * PANEL + vector * _LANES, _FLOATS)
            for term in range(3)
        )
        own_step, reach = (
            emit.broadcast(probe_terms, own_terms, 3 * probe + term, _FLOATS) for term in range(2)
        )
        product = builder.fmul(builder.sitofp(builder.load(total), _FLOATS), step)
        margin = builder.fadd(builder.fmul(slack, reach, flags=fast), bias, flags=fast)
        bound = builder.fadd(builder.fmul(product, own_step, flags=fast), margin, flags=fast)
        line = builder.add(start, builder.mul(stride, size(probe)))
        builder.store(bound, emit.address(out, line, vector * _LANES, _FLOATS), align=4)


def _typed(  # type: ignore[no-untyped-def]
    typing_context, codes, terms, probe_codes, probe_terms, out, panel, group, words, start, stride
):
    """Write step × own step × (row · probe) + bias + slack × reach for one panel and group.

    All arrays are C-contiguous:

    - ``codes``: uint8 (panels, words, PANEL, 4), each row's int8 values plus 128.
    - ``terms``: float32 (panels, 3, PANEL): step, bias and slack.
    - ``probe_codes``: int8 (groups × PROBES, 4 × words).
    - ``probe_terms``: float32 (groups × PROBES, 3): own step, reach, and −128 × the codes' sum.
    - ``out``: float32, written from flat position ``start``, one probe every ``stride``.
    """
    arrays = (codes, terms, probe_codes, probe_terms, out)
    return types.none(*arrays, *[types.int64] * 5), _emit


panel_bounds: Any = intrinsic(_typed)
