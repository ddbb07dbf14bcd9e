"""``Generator.standard_normal``, several times faster, with the same values and later draws.

NumPy steps PCG64 once for each value, and each step waits for the one before. Here many copies of
the generator run a step apart, so the processor advances them together. The ziggurat that turns
their words into normals is Marsaglia and Tsang's, with NumPy's tables.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from localscore._jit import filling_kernel
from localscore._types import Array, Floats, Ints
from localscore.scoring._search import passes

_Halves = tuple[np.uint64, np.uint64]

_FEWEST = 2048  # Below this, NumPy is done before the copies are set up.
_COPIES = 256
_WORD, _STATES = 1 << 64, 1 << 128
_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_LEAP = pow(_MULTIPLIER, _COPIES, _STATES)
_LEAP_INCREMENTS = sum(pow(_MULTIPLIER, step, _STATES) for step in range(_COPIES))


class _Ziggurat(NamedTuple):
    """The 256 layers under the density, at one precision."""

    widths: Floats  # (512,) of one unit of a layer; negated in the second half
    inside: Ints  # (256,) units up to which a layer lies wholly under the density
    heights: Floats
    scalars: Floats  # Where the tail starts, its inverse, and one unit of a uniform number.
    dropped: int  # Bits of a word that a uniform number leaves out.


def standard_normal(
    rng: np.random.Generator, shape: int | tuple[int, ...], dtype: DTypeLike = np.float64
) -> Floats:
    """What ``rng.standard_normal(shape, dtype)`` gives."""
    fill_normal(rng, out := np.empty(shape, dtype))
    return out


def fill_normal(rng: np.random.Generator, out: Floats) -> None:
    """Do what ``rng.standard_normal(out=out)`` does. ``out`` is C-contiguous."""
    ours = out.size >= _FEWEST and type(rng.bit_generator) is np.random.PCG64
    if ours and _agrees(out.dtype):
        _draw(rng.bit_generator, out.reshape(-1))
    else:
        rng.standard_normal(dtype=out.dtype, out=out)


@functools.cache
def _agrees(dtype: np.dtype[np.floating]) -> bool:
    """NumPy does not promise to keep its algorithm, so the two are compared once."""

    def trial() -> bool:
        ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
        _draw(ours.bit_generator, out := np.empty(20_001, dtype))
        expected = theirs.standard_normal(len(out), dtype)
        return np.array_equal(out, expected) and ours.random() == theirs.random()

    return passes("the quick normal draws", trial)


@functools.cache
def _ziggurat(size: int) -> _Ziggurat:
    from numba.np.random import _constants as tables

    kind, dropped = ("double", 11) if size == 8 else ("float", 8)
    widths, inside, heights = (getattr(tables, f"{name}_{kind}") for name in ("wi", "ki", "fi"))
    scalars = [tables.ziggurat_nor_r, tables.ziggurat_nor_inv_r, 2.0 ** (dropped - 8 * size)]
    return _Ziggurat(
        np.r_[widths, -widths], inside.astype(int), heights, np.array(scalars, f"f{size}"), dropped
    )


def _draw(bits: np.random.BitGenerator, out: Floats) -> None:
    words = np.empty(4 * _COPIES, np.uint64)
    parts = words.view(f"u{out.itemsize}")  # A float32 takes half a word, the low half first.
    each = len(parts) // len(words)
    with bits.lock:
        state = dict(bits.state)
        start, increment = state["state"]["state"], state["state"]["inc"]
        numbers = start, _MULTIPLIER, increment, _LEAP, increment * _LEAP_INCREMENTS % _STATES
        halves = np.array([divmod(number, _WORD) for number in numbers], np.uint64)
        held = state["has_uint32"] * (each - 1)
        parts[each - 1] = state["uinteger"]
        used, following = _fill(halves, words, parts, held, *_ziggurat(out.itemsize), out)
        if each == 2:
            state["has_uint32"], state["uinteger"] = used % 2, following
        bits.advance(-(-used // each))  # type: ignore[attr-defined]
        bits.state = state | {"state": bits.state["state"]}


@filling_kernel
def _stepped(high: np.uint64, low: np.uint64, by: _Halves, plus: _Halves) -> _Halves:
    """state × ``by`` + ``plus`` in 128 bits, each as two halves. Vectors multiply only 32 bits."""
    half, mask = np.uint64(32), np.uint64(0xFFFFFFFF)
    least = (low & mask) * (by[1] & mask)
    first = (low >> half) * (by[1] & mask) + (least >> half)
    second = (low & mask) * (by[1] >> half) + (first & mask)
    above = (low >> half) * (by[1] >> half) + (first >> half) + (second >> half)
    below = ((second << half) | (least & mask)) + plus[1]
    return above + high * by[1] + low * by[0] + plus[0] + np.uint64(below < plus[1]), below


@filling_kernel
def _next_words(halves: Array, highs: Array, lows: Array, words: Array) -> None:
    """Take one word from each copy, and move it past all the others."""
    by, plus = (halves[3, 0], halves[3, 1]), (halves[4, 0], halves[4, 1])
    for copy in range(len(highs)):
        high, low = highs[copy], lows[copy]
        mixed, turn = high ^ low, high >> np.uint64(58)
        words[copy] = (mixed >> turn) | (mixed << (-turn & np.uint64(63)))
        highs[copy], lows[copy] = _stepped(high, low, by, plus)


@filling_kernel
def _normals(
    parts: Array, widths: Floats, inside: Ints, heights: Floats, scalars: Floats, dropped: int,
    out: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Fill ``out`` until either it or the random ``parts`` run out. Count those used of each."""
    used = done = 0
    while True:
        source, target, run = parts[used:], out[done:], min(len(parts) - used, len(out) - done)
        bits = units = np.int64(0)
        for place in range(run):
            bits = np.int64(source[place])
            units = bits >> 9 & (1 << 52) - 1
            target[place] = units * widths[bits & 511]
            if units >= inside[bits & 255]:
                break
        else:
            return used + run, done + run
        used, done, layer = used + place, done + place, bits & 255
        for at in range(used + 1, len(parts) - (layer == 0), 2):
            uniform = out.dtype.type(parts[at] >> dropped) * scalars[2]
            if layer:
                height = (heights[layer - 1] - heights[layer]) * uniform + heights[layer]
                used, done = at + 1, done + (height < np.exp(-0.5 * out[done] * out[done]))
                break
            across = -scalars[1] * np.log1p(-uniform)
            up = -np.log1p(-(out.dtype.type(parts[at + 1] >> dropped) * scalars[2]))
            if up + up > across * across:
                out[done] = -(scalars[0] + across) if units >> 8 & 1 else scalars[0] + across
                used, done = at + 2, done + 1
                break
        else:
            return used, done


@filling_kernel
def _fill(
    halves: Array, room: Array, parts: Array, held: int, widths: Floats, inside: Ints,
    heights: Floats, scalars: Floats, dropped: int, out: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Fill ``out``. Give the number of new parts that it took, and the part after those.

    ``parts`` is a view of ``room``, whose last half holds the copies. If a half word is ``held``
    from earlier draws, it ends the first word.
    """
    highs, lows, each = (
        room[2 * _COPIES : 3 * _COPIES],
        room[3 * _COPIES :],
        len(parts) // len(room),
    )
    high, low = halves[0, 0], halves[0, 1]
    for copy in range(_COPIES):
        high, low = _stepped(high, low, (halves[1, 0], halves[1, 1]), (halves[2, 0], halves[2, 1]))
        highs[copy], lows[copy] = high, low
    first, stop, total, done = each - held, each, -held, 0
    while done < len(out):
        middle = each * _COPIES
        for left in range(first, stop):  # What an unfinished value has seen goes before the new.
            parts[middle - stop + left] = parts[left]
        first, stop = middle - stop + first, 2 * middle
        _next_words(halves, highs, lows, room[_COPIES:])
        used, made = _normals(
            parts[first:stop], widths, inside, heights, scalars, dropped, out[done:]
        )
        first, total, done = first + used, total + used, done + made
    return total, parts[first]
