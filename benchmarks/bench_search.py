"""Exact ``Gallery.search`` against FAISS's flat index over the samples and the centres."""

from collections.abc import Iterator
from unittest import mock

import faiss
import generated
import numpy as np
from harness import Race, race

import localscore as ls
from localscore.scoring._search import index


class Peers:
    """What a skilled user builds once, and then searches."""

    def __init__(self, samples, labels):
        self.samples, self.centres = generated.unit(samples), generated.centres(samples, labels)
        self.indexes = [faiss.IndexFlatIP(samples.shape[1]) for _ in range(2)]
        self.indexes[0].add(self.samples)
        self.indexes[1].add(self.centres)

    def faiss(self, probes, k):
        probes = generated.unit(probes)
        knn = self.indexes[0].search(probes, k)[0][:, -1]
        return self.indexes[1].search(probes, 1)[0][:, 0] + np.maximum(knn, 0)

    def blas(self, probes):
        """k = 1 by blocked float32 products."""
        probes = generated.unit(probes)

        def best(rows):
            starts = range(0, len(rows), 2048)
            return np.max([(rows[at : at + 2048] @ probes.T).max(axis=0) for at in starts], axis=0)

        return best(self.centres) + np.maximum(best(self.samples), 0)


def _race(job, gallery, peer, probes, k):
    size = f"{len(probes):,} × {len(gallery):,} × {probes.shape[1]}, k = {k}"
    return race(
        job, size, lambda: gallery.search(probes, k=k).scores[:, 0], peer,
        lambda ours, theirs: np.allclose(ours, theirs, atol=1e-5),
    )  # fmt: skip


def against_faiss(samples, dimensions, batch):
    x, y, probes, _ = generated.sides(samples, batch, dimensions)
    gallery, peers = ls.Gallery(x, y), Peers(x, y)
    for job, some in (("Search", probes), ("Search, one probe", probes[:1])):
        for k in (1, 10):
            peer = {"FAISS": lambda some=some, k=k: peers.faiss(some, k)}
            yield _race(job, gallery, peer, some, k)


def _against_blas(kind, samples):
    x, y, probes, _ = generated.sides(samples, 2000, 256, offset=6.0 * (kind == "uncentred"))
    if "duplicates" in kind:
        x = x[np.arange(samples) // 500 * 500] + (kind == "near duplicates") * 1e-3 * x
    screen = None if kind == "no int8" else index.int8_screen()
    with mock.patch.object(index, "int8_screen", return_value=screen):
        gallery, peers = ls.Gallery(x, y), Peers(x, y)
        peer = {"float32 BLAS": lambda: peers.blas(probes)}
        return _race(f"Search, {kind}", gallery, peer, probes, 1)


def races(quick: bool) -> Iterator[Race]:
    shapes = [(10_000, 128, 4000), (10_000, 512, 4000), (50_000, 512, 4000)]
    for shape in shapes if quick else [*shapes, (1_000_000, 128, 1000), (1_000_000, 512, 500)]:
        yield from against_faiss(*shape)
    for kind in ("plain", "uncentred", "duplicates", "near duplicates", "no int8"):
        yield _against_blas(kind, 50_000)
