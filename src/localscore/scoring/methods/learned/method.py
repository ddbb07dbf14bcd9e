"""The method itself: whom it learns from, and when a gallery can support it."""

import hashlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from localscore import _checks
from localscore._labels import is_junk, names_nobody
from localscore._machine import in_threads, serial_blas
from localscore._threads import cached_property
from localscore._types import Array, Floats, Ints
from localscore.scoring.discriminant import is_small
from localscore.scoring.enrolled import Enrolled, EnrolledEmbeddings
from localscore.scoring.methods.base import Method
from localscore.scoring.methods.fitted import Fitted
from localscore.scoring.methods.learned.combiner import Combiner, Examples
from localscore.scoring.methods.learned.evidence import Variation
from localscore.scoring.methods.learned.fit import SHORTLIST, LearnedFit
from localscore.scoring.methods.learned.folds import FOLDS, Folds, folds_played, without_copies
from localscore.scoring.poolings.base import Pooling
from localscore.scoring.samples import Samples

_FEWEST_SUBJECTS, _FEWEST_SAMPLES = 10, 40
_PASSES = 1000  # A fit's passes over one value take as long as so many multiplications in BLAS.
_TOO_SMALL = (
    f"it takes {_FEWEST_SUBJECTS} subjects with several samples each, and {_FEWEST_SAMPLES} such "
    "samples, at its last fit or refit, in the gallery or in a background set"
)


@dataclass(frozen=True, eq=False, repr=False)
class Learned(Method):
    """This package's extension: learns from the gallery how each subject's samples vary.

    This is not in the papers. Where the gallery cannot support it, it falls back to ``fitted``.

    Attributes:
        background: Embeddings of other people, several of each, from the same encoder. It learns
            from these too, which serves a gallery of one sample a subject. They are never matched.
        background_labels: (n,) whose they are.

    Examples:
        >>> import localscore as ls
        >>> x, y = ls.sim.demo_embeddings()
        >>> first = np.unique(y, return_index=True)[1][:50]
        >>> method = Learned(x[y >= 50], y[y >= 50])
        >>> ls.Gallery(x[first], y[first]).fit(method=method).fallback
        ''
    """

    background: Floats | None = None
    background_labels: Array | None = None
    name, fit_type, weights = "learned", LearnedFit, 1

    def __post_init__(self) -> None:
        if (self.background is None) != (self.background_labels is None):
            raise ValueError("give background and background_labels together")
        if self.background is not None:
            rows = Samples.of(self.background, "euclidean", "background").values()
            labels = _checks.labels(self.background_labels, "background_labels", len(rows))
            if not (named := ~names_nobody(labels) & ~is_junk(labels)).any():
                raise ValueError("background_labels names nobody")
            vars(self).update(background=rows[named], background_labels=labels[named])

    @cached_property
    def _digest(self) -> bytes:
        given = (self.background, self.background_labels)
        return b"".join(hashlib.sha256(x.tobytes()).digest() for x in given if x is not None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Learned) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __repr__(self) -> str:
        return (
            "Learned()"
            if self.background is None
            else f"Learned(<{len(self.background):,} samples>)"
        )

    @property
    def rescores(self) -> bool:
        return True

    def work(self, gallery: Enrolled, probes: int) -> float:
        if not isinstance(gallery, EnrolledEmbeddings):
            return 200.0 * probes * len(gallery)  # Each split reads the whole matrix again.
        width, samples = gallery.samples.width, len(gallery)
        fits = folds_played(samples) + 1
        fit = width * (4 * samples + 15 * width) + _PASSES * samples
        return width * (fits * fit + 2 * probes * len(gallery.subjects))

    def without(self, labels: Any) -> Method:
        names = self.background_labels
        if self.background is None or names is None or names.dtype.kind != "U":
            return self
        kept = ~np.isin(names, np.asarray(labels, str))
        return Learned(self.background[kept], names[kept]) if kept.any() else Learned()

    def check_others(self, samples: Any, labels: Array, what: str) -> None:
        if (
            self.background is None
            or self.background_labels is None
            or not isinstance(samples, Samples)
        ):
            return
        shared = np.isin(
            samples.fingerprints, samples.matching(self.background, "background").hashes
        )
        if labels.dtype.kind == self.background_labels.dtype.kind == "U":
            shared |= np.isin(labels, self.background_labels)
        if shared.any():
            raise ValueError(
                f"the background must be other people, but it shares samples or names with the "
                f"{what}: {_checks.listing(np.unique(labels[shared]))}. Removing a name from a "
                "gallery takes it out of the background"
            )

    def fit(self, gallery: Enrolled, pooling: Pooling, k: int) -> LearnedFit:
        if not (reason := _obstacle(gallery, pooling)):
            assert isinstance(gallery, EnrolledEmbeddings)
            people, most = self._people(gallery)
            try:
                return _learn(people, most, len(gallery.subjects), pooling)
            except ValueError as error:
                reason = str(error)
        simpler = Fitted().fit(gallery, pooling, k)
        instead = "the baseline" if simpler.fallback else "'fitted'"
        return LearnedFit(simpler=simpler, fallback=f"{reason}, so {instead} scores in its place")

    def refit(self, whole: Enrolled, gallery: Any, pooling: Pooling, k: int) -> LearnedFit:
        """The variation, which could remember a subject, is found again. The few weights stay."""
        fit = self.fitted(whole, pooling, k)
        assert isinstance(fit, LearnedFit)
        if fit.fallback:
            return fit
        with serial_blas(is_small(gallery)):
            return replace(fit, variation=Variation.of(self._people(gallery)[0]))

    def _people(self, gallery: EnrolledEmbeddings) -> tuple[EnrolledEmbeddings, Ints]:
        """Everyone to learn from, and how many samples each may enrol in a rehearsal."""
        sizes = np.diff(gallery.starts)
        if self.background is None or self.background_labels is None:
            return without_copies(gallery), sizes
        self.check_others(gallery.samples, gallery.subjects[gallery.owner], "gallery")
        others = gallery.samples.matching(self.background, "background")
        names, owner = np.unique(self.background_labels, return_inverse=True)
        rows = np.concatenate([gallery.samples.rows[gallery.samples.order], others.rows])
        everyone = EnrolledEmbeddings(
            subjects=np.arange(len(sizes) + len(names)), samples=others.like(rows),
            owner=np.r_[gallery.owner, len(sizes) + owner],
        )  # fmt: skip
        # The background's subjects take the gallery's own spread of sizes.
        like = np.sort(sizes)[np.arange(len(names)) * len(sizes) // len(names)]
        return without_copies(everyone), np.r_[sizes, like]


def _obstacle(gallery: Enrolled, pooling: Pooling) -> str:
    if not isinstance(gallery, EnrolledEmbeddings):
        return "a score matrix has no embeddings to learn from"
    if gallery.sources is not None:
        return "a clustered gallery keeps only centroids, which vary unlike samples"
    if gallery.cameras is not None:
        return "it would learn from samples that the camera rule hides (try --no-cameras)"
    return "" if pooling.from_samples else f"the pooling '{pooling}' cannot be rehearsed"


def _learn(people: EnrolledEmbeddings, most: Ints, subjects: int, pooling: Pooling) -> LearnedFit:
    sizes = np.diff(people.starts)
    if np.count_nonzero(sizes > 1) < _FEWEST_SUBJECTS or sizes[sizes > 1].sum() < _FEWEST_SAMPLES:
        raise ValueError(_TOO_SMALL)
    length = min(SHORTLIST, subjects, len(sizes) * (FOLDS - 1) // FOLDS)  # As long as rehearsed.
    play = partial(Folds(people, most, subjects).play, pooling=pooling, length=length)
    folds = range(folds_played(len(people)))
    with serial_blas(small := is_small(people)):
        played = in_threads(play, folds) if small else map(play, folds)
        if not (teams := [team for fold in played for team in fold]):
            raise ValueError("no fold of its rehearsal has both mated probes and strangers")
        examples = Examples._make(map(np.concatenate, zip(*teams, strict=True)))
        return LearnedFit(Combiner.of(examples, subjects), Variation.of(people), length)
