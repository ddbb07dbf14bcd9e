"""Labels as numbers from 0."""

import numpy as np

from localscore._types import Array, Ints


def encode(ids: Array) -> tuple[Array, Ints]:
    """The sorted distinct ids and each id's place among them, without a sort where possible."""
    if ids.dtype.kind == "i" and len(ids):
        low, high = int(ids.min()), int(ids.max())
        if high - low < 8 * len(ids):
            shifted = ids - low if low else ids
            present = np.zeros(high - low + 1, dtype=bool)
            present[shifted] = True
            places = shifted if present.all() else (np.cumsum(present) - 1)[shifted]
            return np.flatnonzero(present) + low, places
    distinct, codes = np.unique(ids, return_inverse=True)
    return distinct, codes


def linked(count: int, first: Ints, second: Ints) -> Ints:
    """A number for each of ``count`` items, shared by those that a chain of pairs joins."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)
