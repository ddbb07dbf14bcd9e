"""k-reciprocal re-ranking (Zhong et al., CVPR 2017) of each probe alone, as a pooling."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from localscore import _checks
from localscore._jit import kernel
from localscore._machine import spans
from localscore._needs import Needs
from localscore._types import Bools, Floats, Ints
from localscore.scoring import arithmetic
from localscore.scoring._search.index import BLOCK_SCORES, KEEP_ALL
from localscore.scoring._search.selection import empty_lists, leading
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.poolings.base import Pooler, Pooling
from localscore.scoring.poolings.by_samples import by_subject


@dataclass(frozen=True)
class Rerank(Pooling):
    """Score a subject by one minus the lowest of its samples' re-ranked distances.

    The gallery's neighbourhoods are found once, without any probe. A sample is a probe's
    reciprocal neighbour if it is among the probe's ``k1`` nearest, and the probe is at least as
    near to it as its own ``k1``-th neighbour.

    Attributes:
        k1: The size of a neighbourhood.
        k2: How many encodings are averaged, one's own included (query expansion).
        mix: λ, the share of the original distance beside the Jaccard distance.
    """

    k1: int = 20
    k2: int = 6
    mix: float = 0.3
    name, needs = "rerank", Needs(embeddings=True)

    def __post_init__(self) -> None:
        if _checks.count(self.k2, "k2") > _checks.count(self.k1, "k1"):
            raise ValueError(f"k2 cannot exceed k1, but they are {self.k2} and {self.k1}")
        if not 0 <= _checks.number(self.mix, "mix") <= 1:
            raise ValueError(f"mix (lambda) must lie from 0 to 1, not {self.mix}")

    def __str__(self) -> str:
        return "rerank" if self == Rerank() else f"rerank({self.k1}, {self.k2}, {self.mix:g})"

    def bind(self, gallery: EnrolledEmbeddings) -> Pooler:
        change = RerankModel(gallery, self).scores
        return partial(by_subject, gallery, place=1, change=change, chunk=len(gallery))


@kernel
def _blend(
    scores: Floats, cosine: bool, farthest: Floats, mix: float,
    row_starts: Ints, row_columns: Ints, row_values: Floats,
    column_starts: Ints, column_rows: Ints, column_values: Floats,
) -> None:  # fmt: skip
    """Replace scores by 1 − ((1 − mix) × Jaccard + mix × distance), by an inverted index."""
    shared = np.zeros(scores.shape[1])
    for probe in range(len(scores)):
        for entry in range(row_starts[probe], row_starts[probe + 1]):
            column, value = row_columns[entry], row_values[entry]
            span = slice(column_starts[column], column_starts[column + 1])
            others, values = column_rows[span], column_values[span]
            for other in range(len(others)):
                shared[np.uint64(others[other])] += min(value, values[other])
        line, share = scores[probe], mix / farthest[probe]
        for sample in range(len(line)):
            jaccard = 1.0 - shared[sample] / (2.0 - shared[sample])
            apart = arithmetic.distance(line[sample], cosine, 0.0)
            apart = apart if cosine else apart * apart
            line[sample] = 1.0 - ((1.0 - mix) * jaccard + share * apart)
            shared[sample] = 0.0


def _neighbourhoods(gallery: EnrolledEmbeddings, depth: int) -> tuple[Floats, Ints, Floats]:
    """Each sample's list of nearest ones, which it leads before any twin, and its lowest score."""
    samples, size = gallery.samples, len(gallery)
    if samples.cosine:  # The farthest sample is the nearest to the opposite one.
        scores, found = gallery.search(samples, depth, KEEP_ALL)
        lowest = -gallery.nearest(replace(samples, scales=-samples.scales), 1, KEEP_ALL)[:, 0]
    else:
        (scores, found), lowest = empty_lists(size, depth), np.empty(size)
        for span in spans(size, max(32, BLOCK_SCORES // size)):
            block = samples.scores(samples[span])
            (scores[span], found[span]), lowest[span] = leading(block, depth), block.min(axis=1)
    others = found != np.arange(size)[:, None]
    others[others.all(axis=1), -1] = False
    found = np.c_[np.arange(size), found[others].reshape(size, -1)]
    return np.c_[np.ones(size), scores[others].reshape(size, -1)], found, lowest


class RerankModel:
    """One gallery's neighbourhoods, as sparse matrices whose size is linear in the gallery."""

    def __init__(self, gallery: EnrolledEmbeddings, settings: Rerank) -> None:
        self._samples, self._settings = gallery.samples, settings
        size = len(gallery)
        scores, found, lowest = _neighbourhoods(gallery, min(settings.k1, size) + 1)
        farthest = self._squared(lowest)
        self._reach = scores[:, -1].copy()
        close, half = self._marks(found), self._marks(found[:, : round(settings.k1 / 2) + 1])
        self._cores = half.multiply(half.T).tocsr()
        members = self._expanded(close.multiply(close.T).tocsr())
        rows = _row_numbers(members)
        apart = self._squared(gallery.samples[members.indices].paired(gallery.samples, rows))
        self._encodings = _weighted(members, apart / np.maximum(farthest, 1e-300)[rows], own=0.0)
        averaged = self._marks(found[:, : settings.k2]) @ self._encodings / min(settings.k2, size)
        self._inverted = averaged.tocsc()

    def _squared(self, scores: Floats) -> Floats:
        distances = self._samples.distances(scores)  # 1 − cosine is half a squared distance.
        return distances if self._samples.cosine else np.square(distances, out=distances)

    def _marks(self, found: Ints, keep: Bools | bool = True) -> Any:
        """A sparse 0/1 matrix with one row for each list of samples."""
        from scipy.sparse import csr_array

        keep = keep & (found >= 0)
        starts = np.r_[0, np.cumsum(keep.sum(axis=1))]
        marks = (np.ones(starts[-1]), found[keep], starts)
        return csr_array(marks, shape=(len(found), len(self._samples)))

    def _expanded(self, reciprocal: Any) -> Any:
        """Add each member's core where over two thirds of it is already inside."""
        inside = (reciprocal @ self._cores).multiply(reciprocal).tocsr()
        inside.data = 1.0 * (3 * inside.data > 2 * np.diff(self._cores.indptr)[inside.indices])
        inside.eliminate_zeros()
        return (reciprocal + inside @ self._cores).sorted_indices()

    def scores(self, similarities: Floats, _: slice) -> Floats:
        """Replace (probes, samples) similarities by 1 − the re-ranked distance. NaN stays NaN."""
        k1, k2 = min(self._settings.k1, len(self._samples)), self._settings.k2
        scores, found = leading(similarities, k1)
        members = self._expanded(self._marks(found, scores >= self._reach[found]))
        farthest = np.fmax(self._squared(np.fmin.reduce(similarities, axis=1)), 1e-300)
        rows = _row_numbers(members)
        apart = self._squared(similarities[rows, members.indices]) / farthest[rows]
        apart[np.isnan(apart)] = np.inf
        others = self._marks(found[:, : k2 - 1])
        encodings = (_weighted(members, apart, own=1.0) + others @ self._encodings).sorted_indices()
        encodings.data /= (1 + np.diff(others.indptr))[_row_numbers(encodings)]
        index = *_arrays(encodings), *_arrays(self._inverted)
        _blend(similarities, self._samples.cosine, farthest, self._settings.mix, *index)
        return similarities


def _row_numbers(matrix: Any) -> Ints:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def _weighted(members: Any, distances: Floats, own: float) -> Any:
    """Weights exp(−distance) that sum to 1 in each row, together with a probe's ``own``."""
    rows, weights = _row_numbers(members), np.exp(-distances)
    members.data = weights / (own + np.bincount(rows, weights))[rows]
    return members


def _arrays(matrix: Any) -> tuple[Ints, Ints, Floats]:
    return np.asarray(matrix.indptr, np.int64), np.asarray(matrix.indices, np.int64), matrix.data
