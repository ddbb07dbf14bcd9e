"""Nearest-sample scores in few dimensions, where most of the gallery need not be looked at.

Probes that lie close together are searched as a block, one to each lane of a vector. The block
takes in gallery points by widening rings, until the triangle inequality rules out the rest, and
sorting networks keep every lane's distances in order without a branch.
"""

from typing import Any

import numpy as np

from localscore._jit import inner_kernel
from localscore._threads import cached_property
from localscore._types import Array, Floats, Ints
from localscore.scoring import arithmetic
from localscore.scoring._search import lanes
from localscore.scoring._search.lanes import WIDTH

_AXES = 3
_MOST_POINTS = 1 << 14  # Each block measures its distance to every point. Past this, a tree wins.
_MOST_NEIGHBOURS = 1 << 11


class LowDimensionalSearch:
    """Euclidean k-nearest neighbours among float64 ``points`` of shape (n, dimensions)."""

    def __init__(self, points: Floats) -> None:
        self._points = points

    def nearest(self, probes: Floats, k: int) -> Floats:
        """(probes, k) similarities 1/(1+d), highest first. ``k`` is at most n."""
        if by_rings(len(self._points), probes.shape[1], k):
            order = close_together(probes[None])
            scores = nearest_in_each(self._points[None], probes[None, order], k)
            return scores.T.take(np.argsort(order), axis=1).T
        scores = np.asarray(self._tree.query(probes, k)[0]).reshape(len(probes), k)
        arithmetic.finish(scores, 1, False)
        return scores

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._points)


def by_rings(points: int, dimensions: int, k: int) -> bool:
    """Whether `nearest_in_each` suits a gallery of this size."""
    small = dimensions <= _AXES and points <= _MOST_POINTS and k <= _MOST_NEIGHBOURS
    return small and lanes.vectorised()


def close_together(probes: Floats) -> Ints:
    """An order of (galleries, n, dimensions) probes, flattened, in which neighbours are close."""
    keys = np.zeros(probes.shape[:2], np.uint16)
    _z_order(probes, np.zeros(1 << min(8, 16 // probes.shape[2]), np.uint16), keys)
    order = keys.argsort(kind="stable")
    order += np.arange(0, keys.size, probes.shape[1])[:, None]
    return order.ravel()


def nearest_in_each(points: Floats, probes: Floats, k: int, cosine: bool = False) -> Floats:
    """(galleries × probes, k) similarities, from (galleries, n, dimensions) points and probes.

    It is quick if the probes are `close_together`. Under ``cosine`` all must be unit vectors. Each
    k's scores lie together in memory, as methods and metrics read them.
    """
    scores = np.empty((k, len(probes) * probes.shape[1]))
    room = np.empty((2 * k + _AXES + 3) * WIDTH)
    room = room[-room.ctypes.data % 64 // 8 :]  # Split cache lines cost double.
    _search(np.ascontiguousarray(probes), _padded(points), cosine, room, scores)
    return scores.T


def _padded(points: Floats) -> Floats:
    """(galleries, _AXES, n) coordinates, then points at infinity up to whole vectors."""
    galleries, size, dimensions = points.shape
    columns = np.zeros((galleries, _AXES, size + -size % WIDTH))
    columns[:, :dimensions, :size] = points.transpose(0, 2, 1)
    columns[:, 0, size:] = np.inf
    return columns


@inner_kernel
def _z_order(probes: Floats, spread: Array, keys: Array) -> None:
    """Set 16-bit keys that interleave the coordinates' bits: close keys are close probes."""
    galleries, count, dimensions = probes.shape
    for cell in range(1, len(spread)):
        spread[cell] = (spread[cell >> 1] << dimensions) | (cell & 1)
    for gallery in range(galleries):
        for axis in range(dimensions):
            values, low, high = probes[gallery, :, axis], np.inf, -np.inf
            for value in values:
                low, high = value if value < low else low, value if value > high else high
            scale = (len(spread) - 1) / (high - low + 1e-300)
            for probe in range(count):
                keys[gallery, probe] |= spread[int((values[probe] - low) * scale)] << axis


@inner_kernel
def _row(place: int, first: int, count: int) -> int:
    return (first + max(min(place, count), -1)) * WIDTH


@inner_kernel
def _two_steps(room: Floats, first: int, count: int, unused: int, size: int, turn: bool) -> None:
    """Order each lane's values across the halves of every ``size`` rows, then across the quarters.

    These are two steps of Batcher's bitonic merge, taken together to halve the loads and stores.
    With ``turn``, the upper half is read backwards. The ``count`` rows from ``first`` on follow
    ``unused`` copies of the row before them, and lead endless copies of the row after them.
    """
    quarter, across = size >> 2, size - 1 if turn else size >> 1
    place = unused & -size
    while place < unused + count:
        one, other = place ^ across, (place + quarter) ^ across
        at_a, at_b = (
            _row(place - unused, first, count),
            _row(place + quarter - unused, first, count),
        )
        at_c, at_d = _row(one - unused, first, count), _row(other - unused, first, count)
        a, b = lanes.load(room, at_a), lanes.load(room, at_b)
        c, d = lanes.load(room, at_c), lanes.load(room, at_d)
        a, c = lanes.smaller(a, c), lanes.larger(a, c)
        b, d = lanes.smaller(b, d), lanes.larger(b, d)
        at_c, at_d = (at_d, at_c) if turn else (at_c, at_d)
        lanes.store(room, at_a, lanes.smaller(a, b))
        lanes.store(room, at_b, lanes.larger(a, b))
        lanes.store(room, at_c, lanes.smaller(c, d))
        lanes.store(room, at_d, lanes.larger(c, d))
        place = (place + 1 + 3 * quarter) & ~(3 * quarter)


@inner_kernel
def _bitonic(room: Floats, first: int, count: int, unused: int, size: int, turn: bool) -> None:
    """Sort every ``size`` rows that rise and then fall or, with ``turn``, that rise twice."""
    while size > 1:
        _two_steps(room, first, count, unused, max(size, 4), turn)
        size, turn = size >> 2, False


@inner_kernel
def _merge(room: Floats, k: int, count: int, empty: bool) -> None:
    """Keep in rows 1 to k, in order, the smallest of them and the ``count`` rows after."""
    first, size = 1 if empty else k + 1, 2
    lanes.store(room, (first + count) * WIDTH, lanes.repeat(np.inf))
    while size < 2 * count:
        _bitonic(room, first, count, 0, size, size > 2)
        size *= 2
    if not empty:
        for row in range(count):
            kept, new = lanes.load(room, (k - row) * WIDTH), lanes.load(room, (first + row) * WIDTH)
            lanes.store(room, (k - row) * WIDTH, lanes.smaller(kept, new))
        size = 4
        while size < k:
            size *= 2
        _bitonic(room, 1, k, size - k, size, False)


@inner_kernel
def _squared(x: Floats, y: Floats, z: Floats, a: float, b: float, c: float) -> Floats:
    """Each lane's squared distance from (a, b, c)."""
    x, y, z = x - lanes.repeat(a), y - lanes.repeat(b), z - lanes.repeat(c)
    return x * x + y * y + z * z


@inner_kernel
def _rings(block: Floats, points: Floats, outer: float, k: int, room: Floats) -> None:
    """Fill rows 1 to k of ``room`` with the least squared distances. ``outer`` guesses the k-th."""
    x, y, z = lanes.load(block, 0), lanes.load(block, WIDTH), lanes.load(block, 2 * WIDTH)
    a, b, c = lanes.total(x) / WIDTH, lanes.total(y) / WIDTH, lanes.total(z) / WIDTH
    offsets, size = _squared(x, y, z, a, b, c), points.shape[1]
    count, empty, inner, worst = 0, True, -1.0, lanes.repeat(np.inf)
    outer = max(outer, lanes.highest(offsets))
    while outer > inner:
        for start in range(0, size, WIDTH):
            u, v = lanes.load(points, start), lanes.load(points, size + start)
            squares = _squared(u, v, lanes.load(points, 2 * size + start), a, b, c)
            ring = lanes.less(lanes.repeat(inner), squares)
            ring &= ~lanes.less(lanes.repeat(outer), squares)
            while ring:
                row, ring = start + lanes.first(ring), ring & (ring - 1)
                found = _squared(x, y, z, points[0, row], points[1, row], points[2, row])
                if k == 1:
                    worst, empty = lanes.smaller(worst, found), False
                    lanes.store(room, WIDTH, worst)
                    continue
                lanes.store(room, (count + (1 if empty else k + 1)) * WIDTH, found)
                count += lanes.less(found, worst) != 0
                if count == k:
                    _merge(room, k, count, empty)
                    count, empty, worst = 0, False, lanes.load(room, k * WIDTH)
        inner, outer = outer, 1.5 * outer + 1e-18
        if not empty:
            if count:
                _merge(room, k, count, empty)
            count, worst = 0, lanes.load(room, k * WIDTH)
            reach = lanes.highest(lanes.root(worst) + lanes.root(offsets))
            outer = reach * reach * (1 + 1e-9)


@inner_kernel
def _search(probes: Floats, points: Floats, cosine: bool, room: Floats, out: Floats) -> None:
    """Fill ``out`` (k, galleries × probes) with similarities. ``points`` are padded."""
    k, (galleries, count, dimensions) = len(out), probes.shape
    block = room[(2 * k + 2) * WIDTH :]
    block[:], room[:WIDTH] = 0.0, -np.inf
    for gallery in range(galleries):
        guess = 0.0
        for start in range(0, count, WIDTH):
            used = min(WIDTH, count - start)
            for lane in range(WIDTH):
                probe = np.uint64(start + min(lane, used - 1))
                for axis in range(dimensions):
                    block[axis * WIDTH + lane] = probes[gallery, probe, axis]
            _rings(block, points[gallery], guess, k, room)
            guess = 1.5 * room[k * WIDTH]
            for place in range(k):
                line, squares = out[place, gallery * count + start :], room[(place + 1) * WIDTH :]
                for lane in range(used):
                    line[lane] = arithmetic.from_square(squares[lane], cosine)
