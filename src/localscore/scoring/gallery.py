"""The galleries that users build, score against, change and store."""

import threading
import warnings
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import numpy as np

from localscore import _checks
from localscore._machine import require_memory
from localscore._types import Array, FilePath, Floats
from localscore.scoring import enrolment
from localscore.scoring.clusters import clustered
from localscore.scoring.comparison import Comparison
from localscore.scoring.enrolled import Enrolled, EnrolledEmbeddings, EnrolledScores, positions
from localscore.scoring.final import final_blocks, final_leaders
from localscore.scoring.fitted import Fit, fit_of
from localscore.scoring.methods import METHODS, checked_k
from localscore.scoring.pooling import Pooling, checked_pooling
from localscore.scoring.samples import Samples
from localscore.scoring.storage import Stored, load_gallery, save_gallery

_CHANGING = threading.Lock()  # One for all galleries, since one of their own would not pickle.
_E = TypeVar("_E", bound=Enrolled)


@dataclass(frozen=True)
class Matches:
    """Each probe's best subjects, best first; a tie goes to the lower label.

    Attributes:
        labels: (probes, top) their labels.
        scores: (probes, top) their scores, as ``score`` gives them.
    """

    labels: Array
    scores: Floats


class BaseGallery(Generic[_E]):
    """What can be done with any gallery. Any number of threads may score against one at once.

    Attributes:
        junk: How many samples were dropped for the label −1, which is junk where there are cameras.
    """

    enrolled: _E
    junk: int

    @property
    def subjects(self) -> Array:
        """The sorted labels: the order of score columns."""
        return self.enrolled.subjects

    def __len__(self) -> int:
        """The number of samples, or of centroids."""
        return len(self.enrolled)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.subjects):,} subjects, {len(self):,} samples>"

    def compare(self, probes: Any, labels: Any = None, cameras: Any = None) -> Comparison:
        """Check probes and tie them to the gallery as it is now, for work in blocks."""
        gallery = self.enrolled
        probes = gallery.accept(probes)
        mates = np.full(len(probes), -1)
        if labels is not None:
            labels = _checks.labels(labels, "probe_labels", len(probes))
            mates = positions(gallery.subjects, labels, "probe_labels")
        if cameras is not None:
            if labels is None or gallery.camera_names is None:
                raise ValueError("probe_cameras needs probe_labels, and a gallery with cameras")
            cameras = _checks.labels(cameras, "probe_cameras", len(probes))
            cameras = positions(gallery.camera_names, cameras, "probe_cameras")
        return Comparison(gallery, probes, mates, cameras)

    def fit(self, *, pooling: Pooling | None = None, k: int = 1) -> Fit:
        """The weights of ``method="fitted"``. They are fitted once, and saved with the gallery."""
        gallery = self.enrolled
        return fit_of(gallery, checked_pooling(pooling, gallery), checked_k(k, len(gallery)))

    def score(
        self,
        probes: Any,
        *,
        pooling: Pooling | None = None,
        method: str = "localscore",
        k: int = 1,
        probe_labels: Any = None,
        probe_cameras: Any = None,
    ) -> Floats:
        """Every probe's score for every subject; higher is more alike.

        Args:
            probes: One probe, or (probes, ...) of them.
            pooling: How a subject's samples become one score: ``center`` (the default; ``mean``
                for a score matrix), ``mean``, ``max``, ``min``, ``template``, ``evm`` or
                ``rerank``, or an ``Evm`` or ``Rerank`` with other settings.
            method: ``localscore`` (Alg. 1), ``baseline``, ``fitted``, ``one-to-one``, ``naive``,
                ``constant``, ``double`` or ``knn-mean``.
            k: Which nearest sample the method uses.
            probe_labels: Needed only with ``probe_cameras``.
            probe_cameras: Hides a probe's own subject's samples from the probe's camera.

        Returns:
            (probes, subjects) float64, with columns in the order of ``subjects``.
        """
        comparison = self.compare(probes, probe_labels, probe_cameras)
        if (stranded := np.flatnonzero(comparison.stranded())).size:
            raise ValueError(
                f"probes {_checks.listing(stranded)} (from 0) have their subject only on their own "
                "camera; leave them out, as evaluate does"
            )
        shape = (len(comparison), len(comparison.gallery.subjects))
        what = f"a matrix of {shape[0]:,} × {shape[1]:,} scores"
        require_memory(
            8 * shape[0] * shape[1], what, "use search or evaluate, which work in blocks"
        )
        blocks = final_blocks(comparison, *_settings(comparison, pooling, method, k))
        scores = np.empty(shape)
        for span, block in zip(comparison.spans(), blocks, strict=True):
            scores[span] = block
        return scores

    def search(
        self,
        probes: Any,
        *,
        k: int = 1,
        top: int = 1,
        pooling: Pooling | None = None,
        method: str = "localscore",
    ) -> Matches:
        """Each probe's ``top`` best subjects, exactly as ``score`` ranks them, but far faster."""
        comparison = self.compare(probes)
        subjects = comparison.gallery.subjects
        if _checks.count(top, "top") > len(subjects):
            raise ValueError(f"top is {top}, but the gallery has only {len(subjects):,} subjects")
        settings = _settings(comparison, pooling, method, k)
        scores, columns = final_leaders(comparison, *settings, top)
        return Matches(subjects[columns], scores)

    def verify(
        self,
        probes: Any,
        claimed: Any,
        *,
        pooling: Pooling | None = None,
        method: str = "localscore",
        k: int = 1,
    ) -> Floats:
        """(probes,) each probe's score for the subject that it claims to be, as in ``score``.

        ``claimed`` is one label for all the probes, or one for each. Compare the result with the
        threshold that ``evaluate`` gives for the same pooling, method and k.
        """
        comparison = self.compare(probes)
        labels = np.full(len(comparison), claimed) if np.ndim(claimed) == 0 else claimed
        labels = _checks.labels(labels, "claimed", len(comparison))
        columns = _enrolled_columns(comparison.gallery, labels)
        blocks = final_blocks(comparison, *_settings(comparison, pooling, method, k))
        pairs = zip(comparison.spans(), blocks, strict=True)
        return np.concatenate(
            [block[np.arange(len(block)), columns[span]] for span, block in pairs]
        )


def _settings(
    comparison: Comparison, pooling: Any, method: Any, k: Any
) -> tuple[Pooling, str, int]:
    gallery = comparison.gallery
    pooling, k = checked_pooling(pooling, gallery), checked_k(k, len(gallery))
    if _checks.choice(method, "method", METHODS) == "fitted" and (
        reason := fit_of(gallery, pooling, k).fallback
    ):
        warnings.warn(f"'fitted' gives the baseline's scores here: {reason}", stacklevel=3)
    return pooling, method, k


def _enrolled_columns(gallery: Enrolled, labels: Array) -> Array:
    columns = positions(gallery.subjects, labels, "the labels")
    if (unknown := np.unique(labels[columns < 0])).size:
        raise ValueError(f"subjects {_checks.listing(unknown)} are not in the gallery")
    return columns


class Gallery(BaseGallery[EnrolledEmbeddings]):
    """Enrolled embeddings, with any number of samples for each subject.

    Args:
        embeddings: (n, dimensions), or (n, channels, parts), whose cosine or distance is averaged
            over parts. An array, DataFrame or CPU tensor. One that is memory-mapped or over
            256 MB is not copied, and must not be changed afterwards.
        labels: (n,) integers or text.
        similarity: ``cosine``, or ``euclidean``, which is 1/(1+d).
        clusters: Replace each subject's samples by at most this many k-means centroids
            (Sec. 3.3); with ``cameras``, that many for each camera.
        cameras: (n,) camera ids. Samples labelled −1 are then dropped as junk.
        weights: (n,) each sample's weight in its subject's centre. 0 leaves the sample out.
        templates: One vector for each subject, for ``pooling="template"``.
        template_labels: The templates' subjects, unless they are in the order of ``subjects``.

    Attributes:
        clusters: As given.

    Examples:
        >>> gallery = Gallery([[1, 0], [1, 0], [0, 1]], ["a", "a", "b"])
        >>> gallery.score([1, 0]).tolist()
        [[2.0, 0.0]]
        >>> gallery.search([0, 2]).labels.tolist()
        [['b']]
    """

    def __init__(
        self,
        embeddings: Any,
        labels: Any,
        *,
        similarity: str = "cosine",
        clusters: int | None = None,
        cameras: Any = None,
        weights: Any = None,
        templates: Any = None,
        template_labels: Any = None,
    ) -> None:
        self.clusters = None if clusters is None else _checks.count(clusters, "clusters")
        enrolled, self.junk = enrolment.enrol_embeddings(
            Samples.of(embeddings, similarity, copy=clusters is None),
            labels,
            cameras=cameras,
            weights=weights,
            templates=templates,
            template_labels=template_labels,
        )
        self.enrolled = enrolled if self.clusters is None else clustered(enrolled, self.clusters)

    @property
    def similarity(self) -> str:
        """``cosine`` or ``euclidean``."""
        return self.enrolled.samples.similarity

    @property
    def original_size(self) -> int:
        """The number of samples before clustering."""
        sources = self.enrolled.sources
        return len(self) if sources is None else len(sources)

    def add(self, embeddings: Any, labels: Any, **options: Any) -> None:
        """Enrol new subjects, or more samples of known ones. This copies the whole gallery.

        ``labels`` may be one label for all. ``options`` are the constructor's ``cameras``,
        ``weights``, ``templates`` and ``template_labels``.
        """
        values = self.enrolled.samples.matching(embeddings, "embeddings").values()
        labels = np.full(len(values), labels) if np.ndim(labels) == 0 else labels
        new = Gallery(values, labels, similarity=self.similarity, clusters=self.clusters, **options)
        with _CHANGING:
            self.enrolled = enrolment.merged(self.enrolled, new.enrolled)
            self.junk += new.junk

    def remove(self, labels: Any) -> None:
        """Remove one subject or several, with all their samples."""
        labels = _checks.labels([labels] if np.ndim(labels) == 0 else labels)
        with _CHANGING:
            present = np.ones(len(self.subjects), bool)
            present[_enrolled_columns(self.enrolled, labels)] = False
            if not present.any():
                raise ValueError("a gallery cannot be left empty; keep at least one subject")
            self.enrolled = self.enrolled.only(present)

    def save(self, path: FilePath) -> None:
        """Write the gallery, with the weights fitted so far, atomically and with no pickle."""
        save_gallery(path, Stored(self.enrolled, self.clusters, self.junk))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read what ``save`` wrote."""
        gallery = cls.__new__(cls)
        gallery.enrolled, gallery.clusters, gallery.junk = load_gallery(path)
        return gallery


class ScoreGallery(BaseGallery[EnrolledScores]):
    """A gallery known only by its labels, for a probes × samples matrix with no embeddings.

    Pass rows of that matrix wherever probes are expected, in ``score`` or ``evaluate`` alike.

    Args:
        labels: (samples,) the subject of each column.
        distance: Whether the matrix holds distances d, which become similarities 1/(1+d).
        cameras: (samples,) camera ids.

    Examples:
        >>> ScoreGallery(["a", "a", "b"]).score([[0.75, 0.25, 0.125]]).tolist()
        [[1.25, 0.125]]
    """

    def __init__(self, labels: Any, *, distance: bool = False, cameras: Any = None) -> None:
        self.enrolled, self.junk = enrolment.enrol_columns(labels, cameras, bool(distance))
