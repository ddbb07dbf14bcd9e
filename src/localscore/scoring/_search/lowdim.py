"""Nearest-sample scores in few dimensions, where most of the gallery need not be looked at.

Probes that lie close together are searched as a block, one to each lane of a vector. The block
takes in gallery points by widening rings, until the triangle inequality rules out the rest, and
sorting networks keep every lane's distances in order without a branch.
"""

import functools
from typing import Any

import numpy as np

from localscore._jit import kernel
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
        size, dimensions = self._points.shape
        large = dimensions > _AXES or size > _MOST_POINTS or k > _MOST_NEIGHBOURS
        if large or not lanes.vectorised():
            scores = np.asarray(self._tree.query(probes, k)[0]).reshape(len(probes), k)
        else:
            scores = np.empty((len(probes), k))
            order = _z_order(probes).argsort(kind="stable")
            _search(_padded(probes), order, _padded(self._points), *_networks(k), scores)
        arithmetic.finish(scores, 1, False)
        return scores

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._points)


def _padded(points: Floats) -> Floats:
    """(_AXES, n) coordinates, then points at infinity up to a whole number of vectors."""
    columns = np.zeros((_AXES, len(points) + -len(points) % WIDTH))
    columns[: points.shape[1], : len(points)] = points.T
    columns[0, len(points) :] = np.inf
    return columns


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
def _exchange(room: Floats, low: int, high: int) -> None:
    """In each lane, leave the smaller value in row ``low`` and the larger in row ``high``."""
    a, b = lanes.load(room, low * WIDTH), lanes.load(room, high * WIDTH)
    lanes.store(room, low * WIDTH, lanes.smaller(a, b))
    lanes.store(room, high * WIDTH, lanes.larger(a, b))


@kernel
def _merge(room: Floats, k: int, count: int, empty: bool, sort: Ints, merge: Ints) -> None:
    """Keep in the first k rows, in order, the smallest of them and the ``count`` rows after."""
    start = 0 if empty else k
    for pair in range(len(sort)):
        if sort[pair, 1] < count:
            _exchange(room, start + sort[pair, 0], start + sort[pair, 1])
        elif sort[pair, 1] >= 2 * count:
            break
    if not empty:
        for row in range(count):
            _exchange(room, k - 1 - row, k + row)
        for pair in range(len(merge)):
            _exchange(room, merge[pair, 0], merge[pair, 1])


@kernel
def _squared(x: Floats, y: Floats, z: Floats, a: float, b: float, c: float) -> Floats:
    """Each lane's squared distance from (a, b, c)."""
    x, y, z = x - lanes.repeat(a), y - lanes.repeat(b), z - lanes.repeat(c)
    return x * x + y * y + z * z


@kernel
def _rings(
    block: Floats, points: Floats, outer: float, sort: Ints, merge: Ints, k: int, room: Floats
) -> None:
    """Fill k rows of ``room`` with the least squared distances. ``outer`` guesses the k-th."""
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
                    lanes.store(room, 0, worst)
                    continue
                lanes.store(room, (count if empty else k + count) * WIDTH, found)
                count += lanes.less(found, worst) != 0
                if count == k:
                    _merge(room, k, count, empty, sort, merge)
                    count, empty, worst = 0, False, lanes.load(room, (k - 1) * WIDTH)
        inner, outer = outer, 1.5 * outer + 1e-18
        if not empty:
            if count:
                _merge(room, k, count, empty, sort, merge)
            count, worst = 0, lanes.load(room, (k - 1) * WIDTH)
            reach = lanes.highest(lanes.root(worst) + lanes.root(offsets))
            outer = reach * reach * (1 + 1e-9)


@kernel
def _search(
    probes: Floats, order: Ints, points: Floats, sort: Ints, merge: Ints, out: Floats
) -> None:
    """Fill ``out`` (probes, k) with distances. Coordinates come as (_AXES, n)."""
    k, guess = out.shape[1], 0.0
    block, room = np.empty((_AXES, WIDTH)), np.empty(2 * k * WIDTH + 8)
    room = room[(64 - np.int64(room.ctypes.data) % 64) // 8 :]  # Split cache lines cost double.
    for start in range(0, len(order), WIDTH):
        used = min(WIDTH, len(order) - start)
        for lane in range(WIDTH):
            for axis in range(_AXES):
                block[axis, lane] = probes[axis, order[start + min(lane, used - 1)]]
        _rings(block, points, guess, sort, merge, k, room)
        guess = room[(k - 1) * WIDTH]
        for place in range(0, k * WIDTH, WIDTH):
            lanes.store(room, place, lanes.root(lanes.load(room, place)))
        for lane in range(used):
            probe = order[start + lane]
            for place in range(k):
                out[probe, place] = room[place * WIDTH + lane]
