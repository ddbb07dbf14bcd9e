"""``Gallery.add`` and then ``search``, one person at a time, against FAISS's flat index."""

from collections.abc import Iterator
from dataclasses import replace

import generated
import numpy as np
from bench_search import Peers
from harness import Race, race

import localscore as ls

PEOPLE = 150
"""How many are enrolled in one run: enough for it to include rebuilding the index."""


def _race(each, label):
    x, y, _, _ = generated.sides(100_000, 1, 512, each=each)
    gallery, peers = ls.Gallery(x, [label(2 * subject) for subject in y]), Peers(x, y)
    people = generated.embeddings(np.arange(11 * PEOPLE) // 11, 512, 4).reshape(PEOPLE, 11, 512)
    unused = iter(2 * np.random.default_rng(0).permutation(y[-1]) + 1)

    def ours(samples):
        gallery.add(samples[1:], label(next(unused)))
        return gallery.search(samples[0]).scores[0]

    def theirs(samples):
        peers.indexes[0].add(generated.unit(samples[1:]))
        peers.indexes[1].add(generated.centres(samples[1:], np.zeros(10)))
        return peers.faiss(samples[:1], 1)

    size = f"100,000 × 512, {y[-1] + 1:,} {'named' if label is str else 'numbered'} subjects"
    found = race(
        "Enrol ten samples of one person, and search", size,
        lambda: list(map(ours, people)), {"FAISS": lambda: list(map(theirs, people))},
        lambda ours, theirs: np.allclose(ours, theirs, atol=1e-5),
    )  # fmt: skip
    return replace(found, ours=found.ours / PEOPLE, theirs=found.theirs / PEOPLE)


def races(quick: bool) -> Iterator[Race]:
    yield _race(10, int)
    if not quick:
        yield _race(1, str)
