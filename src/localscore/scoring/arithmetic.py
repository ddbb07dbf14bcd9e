"""Kernels that define each similarity.

Scores are computed in float64 and rounded to 34 bits. The order of a sum then leaves no trace, so
equal samples tie, and a probe scores the same alone, in a batch, and through any search.
"""

import numpy as np

from localscore._jit import filling_kernel, inner_kernel, kernel
from localscore._types import Array, Floats, Ints

LARGEST_SQUARE = 1e30
"""The largest squared norm: the screens' float32 must hold a few times this."""
SMALLEST_SQUARE = 1e-300
"""The smallest squared norm under cosine: below it, squares lose their digits."""

_GRID = 2.0**34
_SPLITTER = 2.0**19 + 1


@filling_kernel
def rounded_cosine(cosine: float) -> float:
    """The nearest multiple of 2⁻³⁴."""
    return float(np.rint(cosine * _GRID)) / _GRID


@filling_kernel
def closeness(distance: float) -> float:
    """1/(1+d), rounded to 34 significant bits by Veltkamp's split."""
    similarity = 1.0 / (1.0 + distance)
    spread = similarity * _SPLITTER
    return spread - (spread - similarity)


@filling_kernel
def from_square(square: float, cosine: bool) -> float:
    """The similarity at a squared distance, which under cosine is between unit vectors."""
    return rounded_cosine(1.0 - 0.5 * square) if cosine else closeness(np.sqrt(square))


@filling_kernel
def distance(score: float, cosine: bool, least: float) -> float:
    """What a similarity stands for, 1 − cosine or d, but ``least`` at least. NaN stays NaN."""
    gap = 1.0 - score if cosine else 1.0 / score - 1.0
    return least if gap < least else gap


@filling_kernel
def to_distances(scores: Floats, cosine: bool, least: float) -> None:
    """Replace each of a vector of similarities by its ``distance``."""
    for entry in range(len(scores)):
        scores[entry] = distance(scores[entry], cosine, least)


def inspect_rows(rows: Floats, cosine: bool) -> tuple[Floats, Floats, Array, bool]:
    """Look at every value once.

    Returns:
        Each part's squared norm; its scale, which is one over the norm under cosine; a 64-bit hash
        of each row's values, whatever their type; and whether every row can be scored.
    """
    squares, scales = np.empty(rows.shape[:2]), np.empty(rows.shape[:2])
    fingerprints = np.empty(len(rows), np.uint64)
    return squares, scales, fingerprints, _inspect(rows, cosine, squares, scales, fingerprints)


@inner_kernel
def _inspect(
    rows: Floats, cosine: bool, squares: Floats, scales: Floats, fingerprints: Array
) -> bool:
    sound = True
    for row in range(rows.shape[0]):
        hashed = np.uint64(0)
        for part in range(rows.shape[1]):
            total = 0.0
            for channel in range(rows.shape[2]):
                value = np.float64(rows[row, part, channel])
                total += value * value
                place = np.uint64(part * rows.shape[2] + channel + 1)
                bits = np.float64(value).view(np.uint64)
                bits = np.uint64(0) if bits << np.uint64(1) == 0 else bits  # -0.0 is 0.0
                bits += place * np.uint64(0x9E3779B97F4A7C15)
                bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                hashed += bits ^ (bits >> np.uint64(31))
            squares[row, part] = total
            scales[row, part] = 1.0 / np.sqrt(total) if cosine and total > 0 else 1.0
            sound &= total <= LARGEST_SQUARE and (total >= SMALLEST_SQUARE or not cosine)
        fingerprints[row] = hashed
    return sound


@filling_kernel
def gather(rows: Floats, scales: Floats, order: Ints, out: Floats) -> None:
    """Copy the rows named by ``order``, each part times its scale."""
    for position in range(len(order)):
        row = order[position]
        for part in range(rows.shape[1]):
            scale = scales[row, part]
            for channel in range(rows.shape[2]):
                out[position, part, channel] = rows[row, part, channel] * scale


@filling_kernel
def group_means(
    rows: Floats, scales: Floats, order: Ints, starts: Ints, weights: Floats, total: Floats,
    out: Floats,
) -> None:  # fmt: skip
    """The weighted mean of the scaled rows in each run ``order[starts[g]:starts[g + 1]]``.

    ``total`` is one row of zeros to work in.
    """
    for group in range(len(starts) - 1):
        mass = 0.0
        for position in range(starts[group], starts[group + 1]):
            row = order[position]
            mass += weights[position]
            for part in range(rows.shape[1]):
                scale = scales[row, part] * weights[position]
                for channel in range(rows.shape[2]):
                    total[part, channel] += rows[row, part, channel] * scale
        for part in range(rows.shape[1]):
            for channel in range(rows.shape[2]):
                out[group, part, channel] = total[part, channel] / mass
                total[part, channel] = 0.0


@inner_kernel
def _part_total(probes: Floats, probe: int, rows: Floats, row: int, part: int, dot: bool) -> float:
    total = 0.0
    if dot:
        for channel in range(rows.shape[2]):
            total += probes[probe, part, channel] * rows[row, part, channel]
    else:
        for channel in range(rows.shape[2]):
            gap = probes[probe, part, channel] - rows[row, part, channel]
            total += gap * gap
    return total


@inner_kernel
def pair_score(
    probes: Floats, probe: int, rows: Floats, scales: Floats, row: int, cosine: bool
) -> float:
    """The similarity of one prepared probe and one stored row, averaged over parts."""
    total = 0.0
    for part in range(rows.shape[1]):
        value = _part_total(probes, probe, rows, row, part, cosine)
        total += value * scales[row, part] if cosine else np.sqrt(value)
    total /= rows.shape[1]
    return rounded_cosine(total) if cosine else closeness(total)


@filling_kernel
def pair_scores(
    probes: Floats,
    which: Ints,
    rows: Floats,
    scales: Floats,
    order: Ints,
    cosine: bool,
    out: Floats,
) -> None:
    """Probe ``which[i]`` against row ``order[i]``."""
    for pair in range(len(order)):
        out[pair] = pair_score(probes, which[pair], rows, scales, order[pair], cosine)


def finish(totals: Floats, parts: int, cosine: bool) -> None:
    """Turn sums over parts of cosines, or of distances, into similarities, in place."""
    _finish(np.frombuffer(totals), parts, cosine)  # Unlike a reshape, this never copies.


@filling_kernel
def _finish(flat: Floats, parts: int, cosine: bool) -> None:
    share = 1.0 / parts
    if cosine:
        for entry in range(len(flat)):
            flat[entry] = rounded_cosine(flat[entry] * share)
    else:
        for entry in range(len(flat)):
            flat[entry] = closeness(flat[entry] * share)


@filling_kernel
def direct_scores(probes: Floats, columns: Floats, cosine: bool, out: Floats) -> None:
    """`from_square` of differences, for few dimensions. ``columns`` is (dimensions, rows)."""
    for probe in range(len(probes)):
        line = out[probe]
        line[:] = 0.0
        for channel in range(len(columns)):
            value = probes[probe, channel]
            for row in range(len(line)):
                gap = value - columns[channel, row]
                line[row] += gap * gap
        for row in range(len(line)):
            line[row] = from_square(line[row], cosine)


@kernel
def distances_from_products(
    products: Floats, probes: Floats, rows: Floats, row_squares: Floats, part: int
) -> None:
    """Turn one part's dot products into distances, in place.

    Where ‖a‖² + ‖b‖² − 2a·b cancels, the pair is measured again from its differences.
    """
    for probe in range(len(probes)):
        line = products[probe]
        own = _part_total(probes, probe, probes, probe, part, True)
        cancelled = 0
        for row in range(len(line)):
            scale = own + row_squares[row]
            square = scale - 2.0 * line[row]
            close = square < 1e-3 * scale
            cancelled += close
            line[row] = -1.0 if close else np.sqrt(square)
        for row in range(len(line) if cancelled else 0):
            if line[row] < 0:
                line[row] = np.sqrt(_part_total(probes, probe, rows, row, part, False))
