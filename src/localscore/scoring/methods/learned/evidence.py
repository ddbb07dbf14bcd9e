"""A probe's shortlist of subjects, and the evidence for each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from localscore._jit import kernel, summing_kernel
from localscore._machine import in_threads, shares, spans, thread_count
from localscore._types import Floats, Ints
from localscore.scoring._search.index import Index, Skip
from localscore.scoring._search.selection import leading
from localscore.scoring.comparison import Comparison
from localscore.scoring.discriminant import Space, chunks, fit_space, subject_means, vectors
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.poolings.base import Pooling
from localscore.scoring.samples import Samples

SCORES = ("pooled score", "whitened cosine", "PLDA", "PLDA with own directions")
FEATURES = (
    *SCORES, *(f"rivals' {name}" for name in SCORES),
    "probe's rarity", "probe's noise", "subject's noise", "subject's crowding", "1 / samples",
)  # fmt: skip
"""What is known of a probe and one candidate."""

MOST_SAMPLES = 32
"""How many of a subject's samples give its own directions, or play probes."""

_POOLED_LEADERS = 2
_NEIGHBOURS, _MOST_NEIGHBOURS = 5, 20_000
_OWN_RIDGE = 0.3  # An own direction this long, in units of the spread, is half forgiven.
_NOISE_SAMPLES, _NOISE_RIDGE = 16_384, 3.0


def _unit(rows: Floats) -> Floats:
    return rows / np.sqrt(np.maximum(np.einsum("ij,ij->i", rows, rows), 1e-300))[:, None]  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Variation:
    """How a gallery's samples vary.

    Attributes:
        space: Within subjects, and between them.
        noise: (width,) the direction there in which samples lie farther from their subject's mean.
    """

    space: Space
    noise: Floats

    def __post_init__(self) -> None:
        if self.noise.shape != self.space.origin.shape or not np.isfinite(self.noise).all():
            raise ValueError("the fitted direction of noise is not sound")

    @classmethod
    def of(cls, gallery: EnrolledEmbeddings) -> Self:
        """Fit both. The direction is a ridge regression of log squared distances."""
        space, sizes = fit_space(gallery, robust=True), np.diff(gallery.starts)[gallery.owner]
        rows = np.flatnonzero(sizes > 1)
        rows = rows[np.argsort(gallery.samples.fingerprints[rows], kind="stable")[:_NOISE_SAMPLES]]
        subjects, which = np.unique(gallery.owner[rows], return_inverse=True)
        means, width = space.project(subject_means(gallery)[subjects]), gallery.samples.width
        points, squares = np.empty((len(rows), width)), np.empty(len(rows))
        for span in chunks(len(rows), width):
            some = space.project(vectors(gallery.samples[rows[span]]))
            points[span], gaps = _unit(some), some - means[which[span]]
            squares[span] = np.einsum("ij,ij->i", gaps, gaps)
        logs = np.log(squares * sizes[rows] / (sizes[rows] - 1) + 0.1 * space.spread)
        gram = points.T @ points + _NOISE_RIDGE * np.eye(width)
        return cls(space, np.linalg.solve(gram, (logs - logs.mean()) @ points))


class Shortlists(NamedTuple):
    """``columns``, (probes, candidates), and their ``features``, with `FEATURES` as a last axis."""

    columns: Ints
    features: Floats


@summing_kernel
def own_directions(rows: Floats, starts: Ints, ridge: float) -> None:
    """Replace each run R of rows by L⁻¹R, where LLᵀ = RRᵀ + ridge·I.

    The squared length of its product with u is then uᵀu − uᵀ(I + RᵀR / ridge)⁻¹u.
    """
    overlaps = np.empty(MOST_SAMPLES)
    for run in range(len(starts) - 1):
        own = rows[starts[run] : starts[run + 1]]
        for place in range(len(own)):
            row, square = own[place], ridge
            for value in row:
                square += value * value
            for earlier in range(place):
                overlap = 0.0
                for axis in range(len(row)):
                    overlap += row[axis] * own[earlier, axis]
                overlaps[earlier] = overlap
                square -= overlap * overlap
            for earlier in range(place):
                for axis in range(len(row)):
                    row[axis] -= overlaps[earlier] * own[earlier, axis]
            for axis in range(len(row)):
                row[axis] *= max(square, ridge) ** -0.5


@summing_kernel
def distances(
    points: Floats, columns: Ints, means: Floats, scales: Floats, kinds: Ints, own: Floats,
    starts: Ints, out: Floats,
) -> None:  # fmt: skip
    """Each candidate's squared Mahalanobis distance, and how much its own directions explain."""
    gap = np.empty(points.shape[1])
    for probe in range(len(points)):
        for slot in range(columns.shape[1]):
            subject, square, explained = columns[probe, slot], 0.0, 0.0
            point, mean, scale = points[probe], means[subject], scales[kinds[subject]]
            for axis in range(len(gap)):
                gap[axis] = (point[axis] - mean[axis]) * scale[axis]
                square += gap[axis] * gap[axis]
            for row in range(starts[subject], starts[subject + 1]):
                along = 0.0
                for axis in range(len(gap)):
                    along += gap[axis] * own[row, axis]
                explained += along * along
            out[0, probe, slot], out[1, probe, slot] = square, explained


@kernel
def first_distinct(lists: Ints, out: Ints) -> None:
    """Fill each row with the first distinct entries of its list, which must have enough."""
    for probe in range(len(lists)):
        filled = 0
        for entry in lists[probe]:
            fresh = filled < out.shape[1]
            for slot in range(filled):
                fresh &= out[probe, slot] != entry
            if fresh:
                out[probe, filled] = entry
                filled += 1


class Subjects:
    """Each enrolled subject as a `Variation` sees it, made from that subject's samples."""

    def __init__(self, gallery: EnrolledEmbeddings, variation: Variation) -> None:
        self.variation, space, width = variation, variation.space, gallery.samples.width
        self._sizes = np.diff(gallery.starts)
        sizes, self._kinds = np.unique(self._sizes, return_inverse=True)
        shrink, variances = space.predictive(sizes)
        self._scales, self._log_ratios = variances**-0.5, space.log_ratios(variances)
        self._emphasis = np.sqrt(space.between / (1 + space.between))
        self._starts = np.r_[0, np.cumsum(np.minimum(self._sizes, MOST_SAMPLES))]
        self._means, centres = (np.empty((len(self._sizes), width), np.float32) for _ in range(2))
        self._own = np.empty((self._starts[-1], width), np.float32)
        means, self._noise = subject_means(gallery), np.empty(len(self._sizes))
        for some in chunks(len(means), width, min(int(sizes[-1]), MOST_SAMPLES)):
            starts, kinds = self._starts[some.start : some.stop + 1], self._kinds[some]
            points = space.project(means[some])
            self._means[some], centres[some] = (
                points * shrink[kinds],
                _unit(points * self._emphasis),
            )
            owner = np.repeat(np.arange(len(points)), np.diff(starts))
            rows = np.arange(starts[0], starts[-1]) + (gallery.starts[some] - starts[:-1])[owner]
            gaps = space.project(vectors(gallery.samples[rows]))
            self._noise[some] = np.bincount(owner, _unit(gaps) @ variation.noise) / np.diff(starts)
            gaps -= points[owner]
            gaps *= self._scales[kinds[owner]]
            own_directions(gaps, starts - starts[0], _OWN_RIDGE * space.spread)
            self._own[starts[0] : starts[-1]] = gaps
        self._index = Index(Samples.directions(centres))
        self._crowding = self._crowded()

    def _crowded(self) -> Floats:
        """(subjects,) each one's mean whitened cosine to its nearest others."""
        centres, index = self._index.samples, self._index
        everyone = np.arange(len(centres))
        if len(centres) > _MOST_NEIGHBOURS:
            chosen = np.sort(np.argsort(centres.fingerprints)[:_MOST_NEIGHBOURS])
            index = Index(centres[chosen], chosen)
        scores = index.search(centres, _NEIGHBOURS, Skip(everyone))[0]
        known = scores > -np.inf
        means: Floats = scores.sum(axis=1, where=known) / np.maximum(known.sum(axis=1), 1)
        return means

    def in_block(self, probes: Samples, block: Floats, length: int) -> Shortlists:
        """The shortlists of probes whose pooled scores are all known."""
        leaders = leading(block, min(_POOLED_LEADERS, block.shape[1]))[1]
        return self._shortlists(probes, length, leaders, partial(np.take_along_axis, block, axis=1))

    def searched(
        self, comparison: Comparison, pooling: Pooling, length: int
    ) -> Iterator[Shortlists]:
        """The same, a block at a time, from indexes where the pooling has one row a subject."""
        index, probes = pooling.index(comparison.gallery), comparison.probes
        if index is None or len(index.samples) != len(self._sizes):
            for span, block in zip(comparison.spans(), comparison.blocks(pooling), strict=True):
                yield self.in_block(probes[span], block, length)
            return

        def one(span: slice) -> Shortlists:
            leaders = index.search(probes[span], min(_POOLED_LEADERS, len(self._sizes)))[1]
            pooled = partial(_pair_scores, index.samples, probes[span])
            return self._shortlists(probes[span], length, leaders, pooled)

        every = shares(len(probes), 1024, fewest=256)
        for some in spans(len(every), 4 * thread_count()):
            yield from in_threads(one, every[some], blas=True)

    def _shortlists(
        self, probes: Samples, length: int, leaders: Ints, pooled: Callable[[Ints], Floats]
    ) -> Shortlists:
        space, length = self.variation.space, min(length, len(self._sizes))
        points = space.project(vectors(probes))
        whitened = Samples.directions(points * self._emphasis)
        nearest = self._index.search(whitened, length)[1]
        columns = np.empty_like(nearest)
        first_distinct(np.column_stack([nearest[:, 0], leaders, nearest[:, 1:]]), columns)

        found = np.empty((2, *columns.shape))
        distances(
            points, columns, self._means, self._scales, self._kinds, self._own, self._starts, found
        )
        # The 1 keeps ratios tame in a few dimensions, where a distance can be nearly 0.
        mated, stranger = 1 + found[0], 1 + (points**2 @ (1 / (1 + space.between)))[:, None]
        log_ratios = self._log_ratios[self._kinds[columns]]
        features = np.empty((len(FEATURES), *columns.shape))
        scores, rivals, others = np.split(features, [len(SCORES), 2 * len(SCORES)])
        scores[0], scores[1] = pooled(columns), _pair_scores(self._index.samples, whitened, columns)
        scores[2] = np.log(stranger / mated) - log_ratios / points.shape[1]
        scores[3] = 1 - (mated - found[1] + log_ratios) / stranger
        rivals[:] = ((scores.sum(axis=2) - scores.max(axis=2)) / max(length - 1, 1))[..., None]
        others[0], others[1] = np.log(stranger), (_unit(points) @ self.variation.noise)[:, None]
        others[2:] = self._noise[columns], self._crowding[columns], 1 / self._sizes[columns]
        return Shortlists(columns, np.moveaxis(features, 0, -1))


def _pair_scores(subjects: Samples, probes: Samples, columns: Ints) -> Floats:
    which = np.arange(len(columns)).repeat(columns.shape[1])
    return subjects[columns.ravel()].paired(probes, which).reshape(columns.shape)
