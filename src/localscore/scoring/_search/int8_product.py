"""An int8 matrix product as one numba intrinsic, for x86 with VNNI or AVX2, and Arm with dotprod.

LLVM does not find these instructions in a plain loop. The library kernel tried instead (NumKong
7.8) ran at under half the speed with VNNI, and could not fold the error bound into its output.
"""

from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(
    ","
)
if (config.CPU_NAME or binding.get_host_cpu_name()).startswith("apple-m"):
    FEATURES.append("+dotprod")  # LLVM may know a Mac's features only by its processor's name.

# For each feature, the best first: the instruction, the rows in a vector, and a panel's vectors.
_TARGETS = {
    "+avx512vnni": ("llvm.x86.avx512.vpdpbusd.512", 16, 4),
    "+avxvnni": ("llvm.x86.avx512.vpdpbusd.256", 8, 2),
    "+avx2": ("llvm.x86.avx2.pmadd.ub.sw", 8, 2),
    "+dotprod": ("llvm.aarch64.neon.sdot.v4i32.v16i8", 4, 4),
}
FEATURE = next((name for name in _TARGETS if name in FEATURES and not config.DISABLE_JIT), None)
"""The processor's feature that is used, or None if there is none."""

_INSTRUCTION, _LANES, _VECTORS = _TARGETS[FEATURE or "+avxvnni"]
PANEL = _LANES * _VECTORS
"""Gallery rows in one call."""
PROBES = 4
"""Probes in one call."""
SHIFT = 0 if FEATURE == "+dotprod" else 128
"""What is added to the rows' codes: x86 multiplies unsigned bytes by signed ones."""
NARROW = FEATURE == "+avx2"
"""Whether sums have 16 bits. Each word of four codes then adds to two, a pair of codes to each."""
RUN = 16 if NARROW else 1 << 14
"""Words that are summed before the sums start again. The caller's codes must not overflow them."""

_I32 = ir.IntType(32)
_INTS, _FLOATS = ir.VectorType(_I32, _LANES), ir.VectorType(ir.FloatType(), _LANES)
_SHORTS, _BYTES = (
    ir.VectorType(ir.IntType(16), 2 * _LANES),
    ir.VectorType(ir.IntType(8), 4 * _LANES),
)


class _Emitter:
    """Vector arithmetic, and loads and broadcasts at element offsets into flat arrays."""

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

    def call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, values)

    def multiply_add(self, sums: Any, rows: Any, word: Any) -> Any:
        cast = self.builder.bitcast
        if NARROW:
            pairs = self.call(_INSTRUCTION, _SHORTS, cast(rows, _BYTES), cast(word, _BYTES))
            return cast(self.builder.add(cast(sums, _SHORTS), pairs), _INTS)
        kind = _INTS if SHIFT else _BYTES
        return self.call(_INSTRUCTION, _INTS, sums, cast(rows, kind), cast(word, kind))

    def widened(self, sums: Any) -> Any:
        shorts = self.builder.bitcast(sums, _SHORTS)
        return self.call("llvm.x86.avx2.pmadd.wd", _INTS, shorts, _SHORTS([1] * 2 * _LANES))


def _products(
    builder: Any, codes: Any, probe_codes: Any, offsets: Any, panel: Any, group: Any, words: Any
) -> dict[tuple[int, int], Any]:
    """The int32 products of each probe with each vector of rows."""
    emit, size, add, mul = _Emitter(builder), panel.type, builder.add, builder.mul
    cells = [(probe, vector) for probe in range(PROBES) for vector in range(_VECTORS)]
    lines = [add(mul(group, size(PROBES)), size(probe)) for probe in range(PROBES)]
    runs = builder.udiv(add(words, size(RUN - 1)), size(RUN))

    def summed(run: Any) -> dict[tuple[int, int], Any]:
        starts = [emit.broadcast(offsets, add(mul(line, runs), run), 0, _INTS) for line in lines]
        sums = {cell: cgutils.alloca_once_value(builder, starts[cell[0]]) for cell in cells}
        first, stop = mul(run, size(RUN)), mul(add(run, size(1)), size(RUN))
        stop = builder.select(builder.icmp_signed("<", stop, words), stop, words)
        with cgutils.for_range(builder, stop, first) as loop:
            at = mul(add(mul(panel, words), loop.index), size(4 * PANEL))
            rows = [emit.load(codes, at, 4 * _LANES * vector, _INTS) for vector in range(_VECTORS)]
            for probe, line in enumerate(lines):
                word_at = mul(add(mul(line, words), loop.index), size(4))
                word = emit.broadcast(probe_codes, word_at, 0, _INTS)
                for vector, row in enumerate(rows):
                    total = sums[probe, vector]
                    builder.store(emit.multiply_add(builder.load(total), row, word), total)
        return {cell: builder.load(total) for cell, total in sums.items()}

    if not NARROW:
        return summed(size(0))
    totals = {cell: cgutils.alloca_once_value(builder, _INTS(None)) for cell in cells}
    with cgutils.for_range(builder, runs) as loop:
        for cell, sums in summed(loop.index).items():
            builder.store(add(builder.load(totals[cell]), emit.widened(sums)), totals[cell])
    return {cell: builder.load(total) for cell, total in totals.items()}


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    codes, terms, probe_codes, probe_terms, offsets, out = (
        context.make_array(kind)(context, builder, value).data
        for kind, value in zip(signature.args[:6], arguments[:6], strict=True)
    )
    panel, group, words, start, stride = arguments[6:]
    emit, size, fast = _Emitter(builder), panel.type, ("contract",)
    row_terms, own_terms = builder.mul(panel, size(3 * PANEL)), builder.mul(group, size(2 * PROBES))
    products = _products(builder, codes, probe_codes, offsets, panel, group, words)
    for (probe, vector), total in products.items():
        step, bias, slack = (
            emit.load(terms, row_terms, term * PANEL + vector * _LANES, _FLOATS)
            for term in range(3)
        )
        own_step, reach = (
            emit.broadcast(probe_terms, own_terms, 2 * probe + term, _FLOATS) for term in range(2)
        )
        product = builder.fmul(builder.sitofp(total, _FLOATS), step)
        margin = builder.fadd(builder.fmul(slack, reach, flags=fast), bias, flags=fast)
        bound = builder.fadd(builder.fmul(product, own_step, flags=fast), margin, flags=fast)
        line = builder.add(start, builder.mul(stride, size(probe)))
        builder.store(bound, emit.address(out, line, vector * _LANES, _FLOATS), align=4)


def _typed(  # type: ignore[no-untyped-def]
    typing_context, codes, terms, probe_codes, probe_terms, offsets, out,
    panel, group, words, start, stride,
):  # fmt: skip
    """Write step × own step × (row · probe) + bias + slack × reach for one panel and group.

    All arrays are C-contiguous:

    - ``codes``: uint8 (panels, words, PANEL, 4), each row's int8 values plus ``SHIFT``.
    - ``terms``: float32 (panels, 3, PANEL): step, bias and slack.
    - ``probe_codes``: int8 (groups × PROBES, 4 × words).
    - ``probe_terms``: float32 (groups × PROBES, 2): own step and reach.
    - ``offsets``: int32 (groups × PROBES, runs), where each run's sums start, to undo ``SHIFT``.
    - ``out``: float32, written from flat position ``start``, one probe every ``stride``.
    """
    arrays = (codes, terms, probe_codes, probe_terms, offsets, out)
    return types.none(*arrays, *[types.int64] * 5), _emit


panel_bounds: Any = intrinsic(_typed)
