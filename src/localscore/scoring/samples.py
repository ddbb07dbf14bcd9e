"""Checked embeddings under one similarity, and blocks of scores against them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from localscore import _checks
from localscore._machine import require_memory, spans
from localscore._threads import cached_property
from localscore._types import Array, Floats, Ints
from localscore.scoring import arithmetic
from localscore.scoring.spare import Spare

SIMILARITIES = ("cosine", "euclidean")
FEW_DIMENSIONS = 8

_CHUNK_VALUES = 1 << 19
_CACHED_VALUES = 1 << 23


@dataclass(frozen=True, eq=False)
class Samples:
    """Embeddings in a chosen order. Taking a subset shares the stored rows.

    Attributes:
        rows: (stored, parts, channels), read-only, float32 or float64, perhaps memory-mapped.
        scales: (stored, parts) one over each norm under cosine, and 1 otherwise.
        hashes: (stored,) a hash of each stored row's values.
        order: (n,) the stored rows that this object stands for.
        cosine: Whether the similarity is the cosine, rather than 1/(1+d).
        spare: The memory that ``rows`` begin, if it is ours to append to.
    """

    rows: Floats
    scales: Floats
    hashes: Array
    order: Ints
    cosine: bool
    spare: Spare | None = None

    @classmethod
    def of(
        cls,
        values: Any,
        similarity: str = "cosine",
        name: str = "embeddings",
        *,
        copy: bool = False,
    ) -> Self:
        """Check embeddings of shape (n, dimensions) or (n, channels, parts).

        ``copy`` shields them from later changes to the array or its file.
        """
        cosine = _checks.choice(similarity, "similarity", SIMILARITIES) == "cosine"
        given = _checks.embedding_array(values, name)
        rows = given[:, None, :] if given.ndim == 2 else given.transpose(0, 2, 1)
        shared = not given.flags.owndata or getattr(values, "dtype", None) == given.dtype
        spare = None
        if (copy and shared) or not rows.flags.c_contiguous:
            remedy = "memory-map a float32 .npy file, and pass copy=False"
            require_memory(rows.nbytes, f"a copy of {name}", remedy)
            spare = Spare(rows.shape, rows.dtype)
            spare.rows[:] = rows
            rows = spare.rows
        samples, squares, sound = cls._inspected(rows, cosine, spare)
        if not sound:
            _checks.finite(rows, name)
            if (bad := np.flatnonzero((squares > arithmetic.LARGEST_SQUARE).any(axis=1))).size:
                raise ValueError(f"{name} has norms past 1e15 in rows {_checks.listing(bad)}")
            bad = np.flatnonzero((squares < arithmetic.SMALLEST_SQUARE).any(axis=1))
            raise ValueError(
                f"{name} has zero vectors in rows {_checks.listing(bad)} (from 0), which have no "
                "cosine; drop them or use the euclidean similarity. A norm under 1e-150 counts as 0"
            )
        return samples

    @classmethod
    def _inspected(
        cls, rows: Floats, cosine: bool, spare: Spare | None = None
    ) -> tuple[Self, Floats, bool]:
        rows = _read_only(rows)
        squares, scales, hashes, sound = arithmetic.inspect_rows(rows, cosine)
        return cls(rows, scales, hashes, np.arange(len(rows)), cosine, spare), squares, sound

    @classmethod
    def directions(cls, rows: Floats) -> Self:
        """Derived vectors (n, channels) under cosine. A zero row has cosine 0."""
        return cls._inspected(np.ascontiguousarray(rows[:, None, :]), True)[0]

    def like(self, rows: Floats) -> Self:
        """Derived rows (n, parts, channels) under the same similarity. A zero row has cosine 0."""
        return self._inspected(np.ascontiguousarray(rows), self.cosine)[0]

    def matching(self, values: Any, name: str, *, copy: bool = False) -> Self:
        """Check other embeddings, which must have this shape. One alone may lack its first axis."""
        given = _checks.floats(values, name)
        if given.shape == self.shape:
            given = given[None]
        given = _checks.without_unit_axes(given)
        if given.ndim > 0 and given.shape[1:] != self.shape and given.shape[1:] != (*self.shape, 1):
            raise ValueError(
                f"{name} has shape {given.shape}, but the gallery's samples each have shape "
                f"{self.shape}; both must come from the same encoder"
            )
        return self.of(given, self.similarity, name, copy=copy)

    def extended(self, more: Self) -> Self:
        """These samples and then ``more``. The stored rows are copied only when room runs out."""
        added, stored = more.rows[more.order], len(self.rows)
        dtype = np.result_type(self.rows, added)
        spare = self.spare if dtype == self.rows.dtype else None
        if spare and (rows := spare.appended(stored, added)) is not None:
            new = self.like(rows[stored:])
            scales, hashes = np.r_[self.scales, new.scales], np.r_[self.hashes, new.hashes]
            order = np.r_[self.order, stored + new.order]
            return type(self)(_read_only(rows), scales, hashes, order, self.cosine, self.spare)
        size = len(self) + len(more)
        require_memory(size * self.width * dtype.itemsize, "a copy of the gallery", "cluster it")
        spare = Spare((size, *added.shape[1:]), dtype)
        for span in spans(len(self), _CHUNK_VALUES // self.width):
            spare.rows[span] = self.rows[self.order[span]]
        spare.rows[len(self) :] = added
        return self._inspected(spare.rows, self.cosine, spare)[0]

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, which: Any) -> Self:
        order = self.order[which]
        return type(self)(self.rows, self.scales, self.hashes, order, self.cosine, self.spare)

    @property
    def similarity(self) -> str:
        """The similarity's name."""
        return "cosine" if self.cosine else "euclidean"

    @property
    def parts(self) -> int:
        """Parts per sample: 1 for plain vectors."""
        return int(self.rows.shape[1])

    @property
    def width(self) -> int:
        """Values per sample."""
        return self.parts * int(self.rows.shape[2])

    @property
    def low_dimensional(self) -> bool:
        """Whether these are Euclidean points so short that differences beat a matrix product."""
        return not self.cosine and self.parts == 1 and self.width <= FEW_DIMENSIONS

    @property
    def shape(self) -> tuple[int, ...]:
        """One sample's shape, as users give it."""
        return (self.width,) if self.parts == 1 else self.rows.shape[:0:-1]

    @cached_property
    def fingerprints(self) -> Array:
        """(n,) hashes, which are equal where samples are."""
        return self.hashes[self.order]

    def values(self) -> Floats:
        """A copy of the samples, in the shape that users give."""
        return self.rows[self.order].transpose(0, 2, 1).reshape(-1, *self.shape)

    def prepared(self) -> Floats:
        """(n, parts, channels) in float64, with unit parts under cosine."""
        out = np.empty((len(self), *self.rows.shape[1:]))
        arithmetic.gather(self.rows, self.scales, self.order, out)
        return out

    def unscaled(self) -> Self:
        """The same rows, to be averaged as they are rather than as unit vectors."""
        return replace(self, scales=np.ones_like(self.scales))

    def mean_rows(self, starts: Ints, weights: Floats | None, dtype: Any) -> Floats:
        """The weighted mean of each run ``starts[g]:starts[g + 1]``; of unit vectors if cosine."""
        return self._averaged(starts, weights, dtype).rows

    def means(self, starts: Ints, weights: Floats | None = None) -> Self:
        """Those means as samples. Distances need float64, since points may lie far from 0."""
        spare = self._averaged(starts, weights, self.rows.dtype if self.cosine else float)
        return self._inspected(spare.rows, self.cosine, spare)[0]

    def _averaged(self, starts: Ints, weights: Floats | None, dtype: Any) -> Spare:
        out = Spare((len(starts) - 1, *self.rows.shape[1:]), dtype)
        weights = np.ones(len(self)) if weights is None else weights
        total = np.zeros(self.rows.shape[1:])
        arithmetic.group_means(self.rows, self.scales, self.order, starts, weights, total, out.rows)
        return out

    def distances(self, scores: Floats) -> Floats:
        """The distances that similarities stand for: 1 − cosine, or d."""
        out = np.array(scores, np.float64, order="C")
        arithmetic.to_distances(out.reshape(-1), self.cosine, 0.0)
        return out

    def paired(self, probes: Self, which: Ints | None = None) -> Floats:
        """(n,) the similarity of sample i to probe i, or to probe ``which[i]`` (ascending)."""
        which = np.arange(len(self)) if which is None else which
        out = np.empty(len(self))
        for span in spans(len(probes), _CHUNK_VALUES // self.width):
            pairs = slice(*np.searchsorted(which, [span.start, span.stop]))
            arithmetic.pair_scores(
                probes[span].prepared(), which[pairs] - span.start, self.rows, self.scales,
                self.order[pairs], self.cosine, out[pairs],
            )  # fmt: skip
        return out

    def scores(self, probes: Self) -> Floats:
        """(probes, n) similarities. Callers pass probes in blocks."""
        queries = probes.prepared()
        out: Floats = np.empty((len(probes), len(self)))
        if self.low_dimensional:
            arithmetic.direct_scores(queries[:, 0], self._columns, False, out)
            return out
        if not self.cosine:
            queries -= self.origin
        small = len(self) * self.width <= _CACHED_VALUES
        for span, rows, squares in self._whole if small else self._chunks(_CHUNK_VALUES):
            if self.cosine:
                flat = rows.reshape(len(rows), -1)
                np.matmul(queries.reshape(len(queries), -1), flat.T, out=out[:, span])
            elif small:
                out = _summed_distances(queries, rows, squares)
            else:
                out[:, span] = _summed_distances(queries, rows, squares)
        arithmetic.finish(out, self.parts, self.cosine)
        return out

    @cached_property
    def origin(self) -> Floats:
        """(parts, channels) a point amid the samples. Measuring from it keeps sums small."""
        some = self[np.arange(0, len(self), len(self) // 1024 + 1)]
        middle: Floats = some.prepared().mean(axis=0)
        return middle

    @cached_property
    def _columns(self) -> Floats:
        return np.ascontiguousarray(self.prepared()[:, 0].T)

    @cached_property
    def _whole(self) -> list[tuple[slice, Floats, Floats]]:
        return list(self._chunks(_CACHED_VALUES))

    def _chunks(self, values: int) -> Iterable[tuple[slice, Floats, Floats]]:
        for span in spans(len(self), values // self.width):
            rows = self[span].prepared()
            if self.cosine:
                yield span, rows, rows[:0]
            else:
                rows -= self.origin
                yield span, rows, np.einsum("npc,npc->pn", rows, rows, order="C")


def _read_only(rows: Floats) -> Floats:
    """A view. One compiled signature then serves arrays and memory maps."""
    rows = rows.view()
    rows.flags.writeable = False
    return rows


def _summed_distances(queries: Floats, rows: Floats, squares: Floats) -> Floats:
    def distances(part: int) -> Floats:
        products: Floats = queries[:, part] @ rows[:, part].T
        arithmetic.distances_from_products(products, queries, rows, squares[part], part)
        return products

    total = distances(0)
    for part in range(1, rows.shape[1]):
        total += distances(part)
    return total
