"""Pairs of samples or templates: choosing them, and scoring millions without gathering rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._codes import encode, linked
from localscore._machine import spans
from localscore._types import Array, Bools, Floats, Ints, Seed
from localscore.recognizability._kernels import part_cosines
from localscore.scoring import Samples

MOST_MATED = 2_000_000
MOST_IMPOSTORS = 10_000_000
_BLOCK = 1 << 20


@dataclass(frozen=True, eq=False)
class Pairs:
    """Both sides' rows, and whether each pair is mated; all of shape (pairs,)."""

    first: Ints
    second: Ints
    mated: Bools

    @classmethod
    def among(cls, identities: Array, rng: np.random.Generator) -> "Pairs":
        """Every pair, up to 2 million mated and 10 million others; past that, an even sample."""
        codes = encode(identities)[1]
        order = np.argsort(codes, kind="stable").astype(np.int32)
        after = np.arange(1, len(codes) + 1)
        ends = np.cumsum(np.bincount(codes))[codes[order]]
        same = _runs(after, ends, MOST_MATED, rng)
        other = _runs(ends, np.full(len(codes), len(codes)), MOST_IMPOSTORS, rng)
        first, second = (np.r_[order[a], order[b]] for a, b in zip(same, other, strict=True))
        return cls(first, second, np.arange(len(first)) < len(same[0]))

    @classmethod
    def listed(cls, ids: Array, first: ArrayLike, second: ArrayLike, mated: ArrayLike) -> "Pairs":
        """Pairs given by template id, as rows of the sorted ``ids``."""
        rows = _rows_of(ids, first, "first", None)
        flags = _checks.array(mated, "mated")
        if flags.shape != rows.shape or not ((flags == 0) | (flags == 1)).all():
            raise ValueError(f"mated must hold 0 or 1 for each of the {len(rows):,} pairs")
        return cls(rows, _rows_of(ids, second, "second", len(rows)), flags.astype(bool))

    def split_scores(self, embeddings: Floats, what: str) -> tuple[Floats, Floats]:
        """The cosines of the mated pairs, and of the others."""
        if self.mated.all() or not self.mated.any():
            kind = "non-mated" if self.mated.any() else "mated"
            raise ValueError(
                f"there is no {kind} pair of {what}; it takes two identities, and two {what} of one"
            )
        scores = _cosines(embeddings, self.first, self.second)
        return scores[self.mated], scores[~self.mated]


def _runs(starts: Ints, stops: Ints, most: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Pairs (i, j) with starts[i] <= j < stops[i]: all, or one from each of ``most`` strata."""
    reached = np.cumsum(stops - starts)
    if reached[-1] <= most:
        chosen = np.arange(reached[-1])
    else:
        edges = np.linspace(0, reached[-1], most + 1).astype(np.int64)
        chosen = rng.integers(edges[:-1], edges[1:])
    first = np.searchsorted(reached, chosen, side="right")
    return first, chosen + (stops - reached)[first]


def _rows_of(ids: Array, given: ArrayLike, name: str, length: int | None) -> Ints:
    import pandas as pd

    wanted = _checks.labels(given, name, length)
    index, rows = pd.Index(ids), np.empty(len(wanted), np.int32)
    for span in spans(len(wanted), _BLOCK):
        rows[span] = index.get_indexer(pd.Index(wanted[span]))
    if (rows < 0).any():
        unknown = _checks.listing(map(repr, np.unique(wanted[rows < 0]).tolist()))
        raise ValueError(f"the pairs name templates that have no samples: {unknown}")
    return rows


def _cosines(embeddings: Floats, first: Ints, second: Ints) -> Floats:
    rows = Samples.of(embeddings, "euclidean").rows  # Which lets a template average to zero.
    return part_cosines(rows, first, rows, second)


def score_pairs(
    embeddings: ArrayLike, ids: ArrayLike, first: ArrayLike, second: ArrayLike
) -> Floats:
    """The cosine of each listed pair of templates, in 24 bytes a pair at most.

    Args:
        embeddings: One row per template, as `aggregate` returns.
        ids: The id of each row.
        first: One side's template id for each pair.
        second: The other side's.

    Returns:
        (pairs,) cosines, averaged over parts.
    """
    rows = _checks.embedding_array(embeddings)
    names = _checks.labels(ids, "ids", len(rows))
    if len(np.unique(names)) < len(names):
        raise ValueError("ids has repeats; aggregate the samples into one row per template first")
    left = _rows_of(names, first, "first", None)
    return _cosines(rows, left, _rows_of(names, second, "second", len(left)))


def random_templates(labels: ArrayLike, *, size: int = 8, rng: Seed = 0) -> Ints:
    """A template number for each sample: about ``size`` to a template, all of one identity.

    An identity with two or more samples gets at least two templates, so it has a mated pair.

    Returns:
        (n,) template numbers from 0.
    """
    codes = encode(_checks.labels(labels))[1]
    counts = np.bincount(codes)
    templates = np.clip(counts // _checks.count(size, "the template size"), 2, None)
    order = np.lexsort((np.random.default_rng(rng).random(len(codes)), codes))
    places = np.empty(len(codes), np.int64)
    places[order] = np.arange(len(codes))
    return encode((np.cumsum(templates) - templates)[codes] + places % templates[codes])[1]


def linked_identities(templates: ArrayLike, pairs: tuple[ArrayLike, ArrayLike, ArrayLike]) -> Ints:
    """An identity number for each sample, joining templates that mated pairs connect.

    IJB's lists name no subjects, and this recovers them.

    Returns:
        (n,) identity numbers from 0.
    """
    ids, codes = encode(_checks.labels(templates, "templates"))
    listed = Pairs.listed(ids, *pairs)
    return linked(len(ids), listed.first[listed.mated], listed.second[listed.mated])[codes]
