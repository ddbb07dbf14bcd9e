"""What a gallery holds: its samples, ordered by subject. Immutable, so threads can share it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from localscore import _checks
from localscore._labels import positions, spelling_keys
from localscore._machine import require_memory, spans
from localscore._threads import cached_property
from localscore._types import Array, Bools, Floats, Ints
from localscore.scoring import arithmetic
from localscore.scoring._search.index import BLOCK_SCORES, Index, Skip
from localscore.scoring._search.selection import empty_lists, leading, runs
from localscore.scoring.samples import Samples


@dataclass(frozen=True, eq=False)
class ScoreRows:
    """Probes known only by their scores, or distances, to each gallery sample."""

    matrix: Floats
    order: Ints

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, which: Any) -> Self:
        return replace(self, order=self.order[which])


@dataclass(frozen=True, eq=False, kw_only=True)
class Enrolled(ABC):
    """Samples in order of subject.

    Attributes:
        subjects: (subjects,) sorted labels.
        owner: (n,) each sample's subject, ascending.
        cameras: (n,) each sample's position in ``camera_names``, or None.
        camera_names: Sorted camera ids, or None.
        models: What poolings that depend on all the subjects have built, by pooling.
        fits: The methods fitted so far, by method, pooling and k.
    """

    subjects: Array
    owner: Ints
    cameras: Ints | None = None
    camera_names: Array | None = None
    models: dict[Any, Any] = field(default_factory=dict, init=False)
    fits: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    @abstractmethod
    def by_distance(self) -> bool:
        """Whether a sample's score is 1/(1+d) of a distance d."""

    @abstractmethod
    def accept(self, probes: Any, copy: bool = False) -> Any:
        """Check users' probes. ``copy`` shields them from later changes."""

    @abstractmethod
    def scorer(self, samples: slice) -> Callable[[Any], Floats]:
        """Gives (probes, samples) similarities for any block of probes."""

    @abstractmethod
    def search(self, probes: Any, depth: int, skip: Skip) -> tuple[Floats, Ints]:
        """As ``Index.search``."""

    @abstractmethod
    def _kept(self, samples: Bools, subjects: Bools) -> dict[str, Any]:
        """The subclass's fields for a subset."""

    def nearest(self, probes: Any, k: int, skip: Skip) -> Floats:
        """As ``Index.nearest``."""
        return self.search(probes, k, skip)[0]

    def __len__(self) -> int:
        return len(self.owner)

    @cached_property
    def starts(self) -> Ints:
        """(subjects + 1,) where each subject's samples begin."""
        return np.bincount(self.owner + 1, minlength=len(self.subjects) + 1).cumsum()

    @cached_property
    def spellings(self) -> Array:
        """(subjects,) the ``spelling_keys`` of text labels."""
        return spelling_keys(self.subjects)

    def alike(self, labels: Array) -> Array:
        """Some subjects, among them all that these labels name or nearly name."""
        if not labels.dtype.kind == self.subjects.dtype.kind == "U":
            return self.subjects
        if (found := positions(self.subjects, labels, "labels")).min(initial=0) >= 0:
            return self.subjects[np.unique(found)]
        return self.subjects[np.isin(self.spellings, spelling_keys(np.unique(labels)))]

    def only(self, present: Bools) -> Self:
        """The gallery of the subjects marked True, with nothing kept that was fitted on others."""
        keep = present[self.owner]
        return replace(
            self,
            subjects=self.subjects[present],
            owner=(np.cumsum(present) - 1)[self.owner[keep]],
            cameras=None if self.cameras is None else self.cameras[keep],
            **self._kept(keep, present),
        )

    def without_fits(self) -> Self:
        """The same gallery, sharing all that was built for it but the methods' fits."""
        other = copy.copy(self)
        vars(other)["fits"] = {}
        return other

    def subject_spans(self, samples: int) -> list[slice]:
        """Runs of whole subjects that hold about ``samples`` samples each."""
        edges = [*np.unique(self.owner[::samples]).tolist(), len(self.subjects)]
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def samples_of(self, subjects: slice) -> slice:
        """The samples of a run of subjects."""
        return slice(int(self.starts[subjects.start]), int(self.starts[subjects.stop]))

    @cached_property
    def _by_camera(self) -> tuple[Ints, Ints]:
        assert self.cameras is not None
        keys = (self.owner << 32) + self.cameras + 1
        order = np.argsort(keys, kind="stable")
        return keys[order], order

    def from_camera(self, subjects: Ints, cameras: Ints) -> tuple[Ints, Ints, Ints]:
        """An order of the samples, and the starts and stops in it of each (subject, camera)."""
        (keys, order), wanted = self._by_camera, (subjects << 32) + cameras + 1
        return order, np.searchsorted(keys, wanted), np.searchsorted(keys, wanted, "right")


@dataclass(frozen=True, eq=False, kw_only=True)
class EnrolledEmbeddings(Enrolled):
    """Embeddings, ordered within a subject by their hashes so that input order leaves no trace.

    Attributes:
        samples: (n,) the embeddings, or their clusters' centroids.
        weights: (n,) each one's weight in its subject's centre, or None for equal weights.
        sources: Where these are centroids, (originals, 2) uint64: the subject and hash of each
            sample that they replaced. Otherwise None.
        templates: (subjects,) the user's own templates, or None.
    """

    samples: Samples
    weights: Floats | None = None
    sources: Array | None = None
    templates: Samples | None = None

    @property
    def by_distance(self) -> bool:
        return not self.samples.cosine

    def accept(self, probes: Any, copy: bool = False) -> Samples:
        return self.samples.matching(probes, "probes", copy=copy)

    def scorer(self, samples: slice) -> Callable[[Samples], Floats]:
        whole = samples.stop - samples.start == len(self)
        return (self.samples if whole else self.samples[samples]).scores

    def search(self, probes: Samples, depth: int, skip: Skip) -> tuple[Floats, Ints]:
        return self.index.search(probes, depth, skip)

    def nearest(self, probes: Samples, k: int, skip: Skip) -> Floats:
        return self.index.nearest(probes, k, skip)

    def _kept(self, samples: Bools, subjects: Bools) -> dict[str, Any]:
        sources = self.sources
        if sources is not None:
            sources = sources[subjects[sources[:, 0]]]
            sources[:, 0] = (np.cumsum(subjects) - 1)[sources[:, 0]]
        return {
            "sources": sources,
            "samples": self.samples[samples],
            "weights": None if self.weights is None else self.weights[samples],
            "templates": None if self.templates is None else self.templates[subjects],
        }

    def some(self, rows: Ints) -> "EnrolledEmbeddings":
        """A plain gallery of some samples, given in order of subject, and of their subjects."""
        present, owner = np.unique(self.owner[rows], return_inverse=True)
        weights = None if self.weights is None else self.weights[rows]
        return EnrolledEmbeddings(
            subjects=self.subjects[present],
            owner=owner,
            samples=self.samples[rows],
            weights=weights,
        )

    @cached_property
    def index(self) -> Index:
        """The search over samples."""
        return Index(self.samples, self.owner, self.cameras)

    def with_cameras(self, cameras: Ints) -> Self:
        """The same gallery under other cameras. It shares what has been built for searching."""
        other = replace(self, cameras=cameras)
        other.__dict__.update(centres=self.centres, index=self.index.with_cameras(cameras))
        return other

    @cached_property
    def summands(self) -> Samples:
        """The samples as they enter a centre. A centroid is already a mean of unit vectors."""
        return self.samples if self.sources is None else self.samples.unscaled()

    @property
    def is_weighted(self) -> bool:
        """Whether weights were given. Without them, a centroid weighs as much as its samples."""
        plain = self.sources is not None and self.masses.sum() == len(self.sources)
        return self.weights is not None and not plain

    @cached_property
    def masses(self) -> Floats:
        """(n,) the weights, or ones."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def centres(self) -> Index:
        """The search over subjects' centres."""
        return Index(self.summands.means(self.starts, self.weights))

    @cached_property
    def template_index(self) -> Index:
        """The search over the user's templates."""
        if self.templates is None:
            raise ValueError("the pooling 'template' needs a gallery built with templates")
        return Index(self.templates)

    def centres_without(self, subjects: Ints, cameras: Ints) -> Samples:
        """Each subject's centre without its samples from one camera. Some others must remain."""

        def sums(members: Ints, edges: Ints) -> tuple[Floats, Floats]:
            weights = self.masses[members]
            mass = np.add.reduceat(weights, edges[:-1])[:, None, None]
            means = self.summands[members].mean_rows(edges, weights, np.float64)
            return np.multiply(means, mass, out=means), mass

        order, starts, stops = self.from_camera(subjects, cameras)
        starts, first, pair = np.unique(starts, return_index=True, return_inverse=True)
        subjects, cameras = subjects[first], cameras[first]
        members, edges = runs(starts, stops[first])
        part, part_mass = sums(order[members], edges)
        distinct, which = np.unique(subjects, return_inverse=True)
        whole, whole_mass = sums(*runs(self.starts[distinct], self.starts[distinct + 1]))
        rest, mass = np.subtract(whole[which], part, out=part), whole_mass[which] - part_mass
        # Where one camera holds nearly all of a subject's weight, those differences are noise.
        if (lost := np.flatnonzero(mass < 1e-4 * part_mass)).size:
            members, edges = runs(self.starts[subjects[lost]], self.starts[subjects[lost] + 1])
            assert self.cameras is not None
            others = self.cameras[members] != np.repeat(cameras[lost], np.diff(edges))
            rest[lost], mass[lost] = sums(members[others], np.r_[0, np.cumsum(others)][edges])
        return self.samples.like(np.divide(rest, mass, out=rest))[pair]


@dataclass(frozen=True, eq=False, kw_only=True)
class EnrolledScores(Enrolled):
    """Samples known only as columns of a matrix of scores.

    Attributes:
        columns: (n,) each sample's column.
        width: How many columns the matrix has.
        distance: Whether it holds distances d, which become similarities 1/(1+d). None if
            nobody has said, and they are taken for similarities.
    """

    columns: Ints
    width: int
    distance: bool | None

    @property
    def by_distance(self) -> bool:
        return bool(self.distance)

    def accept(self, probes: Any, copy: bool = False) -> ScoreRows:
        matrix = np.atleast_2d(_checks.floats(probes, "scores"))
        if matrix.ndim != 2 or matrix.shape[1] != self.width or not len(matrix):
            raise ValueError(
                f"scores has shape {matrix.shape}, but it needs one row per probe and one column "
                f"for each of the {self.width:,} gallery labels"
            )
        _checks.finite(matrix, "scores")
        if self.distance and (lowest := matrix.min()) < -1e-3:
            raise ValueError(f"distances cannot be negative, but the lowest is {lowest:g}")
        if copy:
            require_memory(matrix.nbytes, "a copy of the scores", "pass copy=False")
        return ScoreRows(matrix.copy() if copy else matrix, np.arange(len(matrix)))

    def scorer(self, samples: slice) -> Callable[[ScoreRows], Floats]:
        return partial(self._scores, self.columns[samples])

    def _scores(self, columns: Ints, probes: ScoreRows) -> Floats:
        block = np.empty((len(probes), len(columns)))
        for line, row in zip(block, probes.order, strict=True):
            line[:] = probes.matrix[row].take(columns)
        if self.distance:
            arithmetic.finish(np.maximum(block, 0, out=block), 1, False)
        return block

    def search(self, probes: ScoreRows, depth: int, skip: Skip) -> tuple[Floats, Ints]:
        scores, found = empty_lists(len(probes), depth)
        for span in spans(len(probes), BLOCK_SCORES // len(self)):
            block = self._scores(self.columns, probes[span])
            scores[span], found[span] = leading(
                block, depth, skip[span].rules(self.owner, self.cameras)
            )
        return scores, found

    def _kept(self, samples: Bools, subjects: Bools) -> dict[str, Any]:
        return {"columns": self.columns[samples]}
