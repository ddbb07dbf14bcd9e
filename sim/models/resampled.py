"""Galleries and probes drawn from a user's own embeddings."""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from localscore import _checks
from localscore._labels import is_junk, names_nobody
from localscore._types import Array, Floats, Ints, Seed
from localscore.scoring.samples import SIMILARITIES, Samples
from localscore.sim.models.classes import absent_classes
from localscore.sim.models.datasets import EmbeddingSet


class Pool(NamedTuple):
    """Rows of the data in order of subject, their subjects, and each subject's number of them."""

    rows: Ints
    owners: Ints
    counts: Ints


@dataclass(frozen=True, eq=False)
class Resampled:
    """Each draw picks subjects, leaves some out of the gallery, and deals their samples anew.

    Nothing is drawn twice, so no probe meets itself. Every trial reuses the same people: a sweep's
    intervals are for this data set, and leave out how other people would differ.

    Attributes:
        embeddings: Shape (n, dimensions). Identical samples count once.
        labels: (n,) the subject of each. Samples labelled "unknown" or −1 are left out.
        subjects: Subjects in a draw, mated and non-mated. By default, all with enough samples.
        samples: Gallery samples of each mated subject; by default half of its own, rounded up.
            A subject with none to spare for a probe is left out.
        similarity: ``"cosine"`` or ``"euclidean"``.
        non_mated: Share of a draw's subjects left out of the gallery, rounded down.
        probes: The most probes of a subject; by default, all its other samples.

    Examples:
        >>> from localscore.sim import demo_embeddings
        >>> Resampled(*demo_embeddings(), subjects=50, samples=4).draw(rng=0)
        EmbeddingSet(160 samples of 40 subjects, 480 mated and 120 non-mated probes, cosine)
    """

    embeddings: Floats = field(repr=False)
    labels: Array = field(repr=False)
    subjects: int | None = None
    samples: int | None = None
    similarity: str = "cosine"
    non_mated: float = 0.2
    probes: int | None = None

    def __post_init__(self) -> None:
        embeddings = _checks.embeddings(self.embeddings)
        object.__setattr__(self, "embeddings", embeddings)
        object.__setattr__(self, "labels", _checks.labels(self.labels, "labels", len(embeddings)))
        _checks.choice(self.similarity, "similarity", SIMILARITIES)
        for name in ("subjects", "samples", "probes"):
            if getattr(self, name) is not None:
                _checks.count(getattr(self, name), name)
        if len(self._usable) < (needed := max(self._drawn, 2)):
            raise ValueError(
                f"a draw needs {needed:,} subjects with {self._fewest:,} or more samples, and the "
                f"data has {len(self._usable):,}; ask for fewer subjects or samples"
            )
        absent_classes(self._drawn, self.non_mated, "subjects")

    @functools.cached_property
    def pool(self) -> Pool:
        """The samples that can be drawn."""
        hashes = Samples.of(self.embeddings, self.similarity).fingerprints
        named = np.flatnonzero(~(names_nobody(self.labels) | is_junk(self.labels)))
        named = named[np.argsort(self.labels[named], kind="stable")]
        # In order of content within a subject, so that the order of the rows changes no draw.
        rows = named[np.unique(hashes[named], return_index=True)[1]]
        owners = np.unique(self.labels[rows], return_inverse=True)[1]
        order = np.argsort(owners, kind="stable")
        return Pool(rows[order], owners[order], np.bincount(owners))

    @property
    def _fewest(self) -> int:
        return (self.samples or 1) + 1

    @property
    def _usable(self) -> Ints:
        return np.flatnonzero(self.pool.counts >= self._fewest)

    @property
    def _drawn(self) -> int:
        return self.subjects or len(self._usable)

    @property
    def _enrolled_samples(self) -> Ints:
        counts = self.pool.counts
        return np.full_like(counts, self.samples) if self.samples else (counts + 1) // 2

    @property
    def gallery_size(self) -> int:
        """Samples in the smallest gallery that can be drawn, which is the largest possible k."""
        enrolled = self._drawn - absent_classes(self._drawn, self.non_mated)
        return int(np.sort(self._enrolled_samples[self._usable])[:enrolled].sum())

    @functools.cached_property
    def typical_sizes(self) -> tuple[int, int]:
        """The numbers of gallery samples and of probes in one draw."""
        gallery, probes = self.deal(np.random.default_rng(0))
        return len(gallery), len(probes)

    @property
    def notes(self) -> list[str]:
        """What a sweep of this model must say beside its numbers."""
        everyone, usable = len(self.pool.counts), len(self._usable)
        notes = [
            f"Every trial reuses the same {everyone:,} subjects. The intervals are for this data "
            "set, and leave out how other people would differ; evaluate's gains include that."
        ]
        if repeats := len(self.labels) - len(self.pool.rows):
            notes.append(f"Samples left out as repeated or of nobody: {repeats:,}.")
        if usable < everyone:
            notes.append(f"Only {usable:,} have the {self._fewest:,} samples that it takes.")
        return notes

    def draw(self, rng: Seed = None) -> EmbeddingSet:
        """Deal the samples once. Under one seed, more ``samples`` add to the same ones.

        Returns:
            A gallery and its probes, under the data's own labels.
        """
        gallery, probes = (self.pool.rows[some] for some in self.deal(np.random.default_rng(rng)))
        return EmbeddingSet(
            self.embeddings[gallery],
            self.labels[gallery],
            self.embeddings[probes],
            self.labels[probes],
            self.similarity,
        )

    def deal(self, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """The places in `pool` of a draw's gallery and of its probes, each in order of subject."""
        _, owners, counts = self.pool
        dealt = np.argsort(owners + rng.random(len(owners)))
        place = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
        order = rng.permutation(len(counts))
        chosen = order[counts[order] >= self._fewest][: self._drawn]
        role = np.zeros(len(counts), np.int8)
        role[chosen], role[chosen[absent_classes(len(chosen), self.non_mated) :]] = 1, 2
        enrolled = place < self._enrolled_samples[owners]
        asked = ~enrolled & (counts[owners] - place <= (self.probes or len(owners)))
        return dealt[enrolled & (role[owners] == 2)], dealt[asked & (role[owners] > 0)]
