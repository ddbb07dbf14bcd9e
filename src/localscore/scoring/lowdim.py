"""Nearest-sample scores in few dimensions, where most of the gallery need not be looked at.

Probes that lie close together are searched as a block, one to each lane of a vector. The block
takes in gallery points by widening rings, until the triangle inequality rules out the rest, and
sorting networks keep every lane's distances in order without a branch.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from localscore._jit import kernel
from localscore._types import Array, Floats, Ints
from localscore.scoring import arithmetic

_LANES = 16
_AXES = 3
_MOST_POINTS = 1 << 14  # Each block measures its distance to every point. Past this, a tree wins.
_MOST_NEIGHBOURS = 1 << 11
_VECTOR, _WORD = ir.VectorType(ir.DoubleType(), _LANES), ir.IntType(32)


class LowDimensionalSearch:
    """Euclidean k-nearest neighbours among float64 ``points`` of shape (n, dimensions)."""

    def __init__(self, points: Floats) -> None:
        self._points = points

    def nearest(self, probes: Floats, k: int) -> Floats:
        """(probes, k) similarities 1/(1+d), highest first. ``k`` is at most n."""
        size, dimensions = self._points.shape
        if dimensions > _AXES or size > _MOST_POINTS or k > _MOST_NEIGHBOURS or config.DISABLE_JIT:
            scores = np.asarray(self._tree.query(probes, k)[0]).reshape(len(probes), k)
        else:
            scores = np.empty((len(probes), k))
            order = _z_order(probes).argsort(kind="stable")
            _search(_padded(probes), order, _padded(self._points), *_networks(k), _room(k), scores)
        arithmetic.finish(scores, 1, False)
        return scores

    @functools.cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._points)


def _padded(points: Floats) -> Floats:
    """(_AXES, n) coordinates, then points at infinity up to a whole number of vectors."""
    columns = np.zeros((_AXES, len(points) + -len(points) % _LANES))
    columns[: points.shape[1], : len(points)] = points.T
    columns[0, len(points) :] = np.inf
    return columns


def _room(k: int) -> Floats:
    """(2, k, _LANES) values that start on a cache line, as split vectors take twice as long."""
    values = np.empty(2 * k * _LANES + 8)
    return values[-values.ctypes.data % 64 // 8 :][: 2 * k * _LANES].reshape(2, k, _LANES)


@functools.lru_cache(maxsize=16)
def _networks(k: int) -> tuple[Ints, Ints]:
    """Pairs of places whose exchange sorts any k values, and k values that rise and then fall.

    These are Batcher's odd-even merge sort, which sorts the first 2, 4, 8... places in turn, and
    his bitonic merge. Both are those of the next power of two, less the places left unused.
    """
    size = 1 << (k - 1).bit_length()

    def sort(start: int, length: int) -> list[tuple[int, int]]:
        if (step := length // 2) == 0:
            return []
        pairs = sort(start, step) + sort(start + step, step)
        pairs += [(low, low + step) for low in range(start, start + step)]
        while step := step // 2:
            pairs += [
                (low, low + step) for low in range(start, start + length - step) if low & step
            ]
        return pairs

    steps, unused = [size >> shift for shift in range(1, size.bit_length())], size - k
    merge = [(low, low + step) for step in steps for low in range(unused, size) if not low & step]
    return (
        np.array([pair for pair in sort(0, size) if pair[1] < k], np.int64).reshape(-1, 2),
        np.array(merge, np.int64).reshape(-1, 2) - unused,
    )


def _row(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    """The address of one row of a C-contiguous (rows, _LANES) array."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_WORD, _LANES)(None))


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(_LANES)), ir.IntType(64))


def _typed_exchange(_, first, low, second, high):  # type: ignore[no-untyped-def]
    """In each lane, put the smaller value in ``first[low]`` and the larger in ``second[high]``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rows = [_row(context, builder, signature.args[at], *values[at : at + 2]) for at in (0, 2)]
        a, b = (builder.load(row, align=8) for row in rows)
        builder.store(builder.select(builder.fcmp_ordered("<", a, b), a, b), rows[0], align=8)
        builder.store(builder.select(builder.fcmp_ordered(">", a, b), a, b), rows[1], align=8)

    return types.none(first, types.intp, second, types.intp), emit


def _typed_measure(_, out, row, best, last, lanes, point):  # type: ignore[no-untyped-def]
    """Put squared distances to ``point`` in ``out[row]``. Bits mark any below ``best[last]``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds, total = signature.args, None
        for axis in range(_AXES):
            own = builder.load(_row(context, builder, kinds[4], values[4], _WORD(axis)), align=8)
            gap = builder.fsub(own, _repeated(builder, builder.extract_value(values[5], axis)))
            square = builder.fmul(gap, gap)
            total = square if total is None else builder.fadd(total, square)
        builder.store(total, _row(context, builder, kinds[0], *values[:2]), align=8)
        worst = builder.load(_row(context, builder, kinds[2], *values[2:4]), align=8)
        return _bits(builder, builder.fcmp_ordered("<", total, worst))

    return types.int64(out, types.intp, best, types.intp, lanes, point), emit


def _typed_between(_, values, row, low, high):  # type: ignore[no-untyped-def]
    """One bit for each lane of ``values[row]``, set if it is above ``low`` and at most ``high``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        own = builder.load(_row(context, builder, signature.args[0], *values[:2]), align=8)
        above = builder.fcmp_ordered(">", own, _repeated(builder, values[2]))
        within = builder.fcmp_ordered("<=", own, _repeated(builder, values[3]))
        return _bits(builder, builder.and_(above, within))

    return types.int64(values, types.intp, types.float64, types.float64), emit


# LLVM leaves loops as short as one row scalar, so these are written as vector instructions.
_between: Any = intrinsic(_typed_between)
_exchange: Any = intrinsic(_typed_exchange)
_measure: Any = intrinsic(_typed_measure)


@kernel
def _z_order(probes: Floats) -> Array:
    """16-bit keys that interleave the coordinates' bits, so that close keys are close probes."""
    count, dimensions = probes.shape
    keys, spread = np.empty(count, np.uint16), np.empty(1 << min(8, 16 // dimensions), np.uint16)
    spread[0] = 0
    for cell in range(1, len(spread)):
        spread[cell] = (spread[cell >> 1] << dimensions) | (cell & 1)
    for axis in range(dimensions):
        low, high = np.inf, -np.inf
        for probe in range(count):
            low, high = min(low, probes[probe, axis]), max(high, probes[probe, axis])
        scale = (len(spread) - 1) / (high - low + 1e-300)
        for probe in range(count):
            bits = spread[int((probes[probe, axis] - low) * scale)] << axis
            keys[probe] = keys[probe] | bits if axis else bits
    return keys


@kernel
def _merge(best: Floats, fresh: Floats, count: int, empty: bool, sort: Ints, merge: Ints) -> None:
    """Keep in ``best``, in order, the smallest of it and the first ``count`` rows of ``fresh``."""
    for pair in range(len(sort)):
        if sort[pair, 1] < count:
            _exchange(fresh, sort[pair, 0], fresh, sort[pair, 1])
        elif sort[pair, 1] >= 2 * count:
            break
    for row in range(count):
        _exchange(best, row if empty else len(best) - 1 - row, fresh, row)
    for pair in range(0 if empty else len(merge)):
        _exchange(best, merge[pair, 0], best, merge[pair, 1])


@kernel
def _centre(lanes: Floats, points: Floats, offsets: Floats, squares: Floats) -> None:
    """Fill each lane's distance, and each point's squared distance, from the lanes' mean."""
    x = y = z = 0.0
    for lane in range(_LANES):
        x, y, z = x + lanes[0, lane], y + lanes[1, lane], z + lanes[2, lane]
    x, y, z = x / _LANES, y / _LANES, z / _LANES
    for lane in range(_LANES):
        a, b, c = lanes[0, lane] - x, lanes[1, lane] - y, lanes[2, lane] - z
        offsets[lane] = np.sqrt(a * a + b * b + c * c)
    for row in range(len(squares)):
        a, b, c = points[0, row] - x, points[1, row] - y, points[2, row] - z
        squares[row] = a * a + b * b + c * c


@kernel
def _rings(
    lanes: Floats, points: Floats, offsets: Floats, squares: Floats, outer: float,
    sort: Ints, merge: Ints, fresh: Floats, best: Floats,
) -> None:  # fmt: skip
    """Fill ``best`` with the k least squared distances. ``outer`` is a guess at the k-th."""
    k, count, empty, inner = len(best), 0, True, -1.0
    while outer > inner:
        for chunk in range(len(squares) // _LANES):
            ring = _between(squares, chunk, inner, outer)
            while ring:
                row, ring = chunk * _LANES + trailing_zeros(ring), ring & (ring - 1)
                point = (points[0, row], points[1, row], points[2, row])
                count += _measure(fresh, count, best, k - 1, lanes, point) != 0
                if count == k:
                    _merge(best, fresh, count, empty, sort, merge)
                    count, empty = 0, False
        inner = outer
        if empty:
            outer = 1.5 * outer + 1e-18
            continue
        if count:
            _merge(best, fresh, count, empty, sort, merge)
        count, outer = 0, 0.0
        for lane in range(_LANES):
            reach = np.sqrt(best[k - 1, lane]) + offsets[lane]
            outer = max(outer, reach * reach * (1 + 1e-9))


@kernel
def _search(
    probes: Floats, order: Ints, points: Floats, sort: Ints, merge: Ints, room: Floats, out: Floats
) -> None:
    """Fill ``out`` (probes, k) with distances. Coordinates come as (_AXES, n)."""
    k = out.shape[1]
    lanes, best, fresh = np.empty((_AXES, _LANES)), room[0], room[1]
    offsets, squares, flat = np.empty(_LANES), np.empty(points.shape[1]), best.reshape(-1)
    guess = 0.0
    for start in range(0, len(order), _LANES):
        used = min(_LANES, len(order) - start)
        for lane in range(_LANES):
            for axis in range(_AXES):
                lanes[axis, lane] = probes[axis, order[start + min(lane, used - 1)]]
        _centre(lanes, points, offsets, squares)
        flat[:] = np.inf
        guess = max(guess, offsets[0] * offsets[0])
        _rings(lanes, points, offsets, squares, guess, sort, merge, fresh, best)
        guess = best[k - 1, 0]
        for entry in range(len(flat)):
            flat[entry] = np.sqrt(flat[entry])
        for lane in range(used):
            line = out[order[start + lane]]
            for place in range(k):
                line[place] = best[place, lane]
