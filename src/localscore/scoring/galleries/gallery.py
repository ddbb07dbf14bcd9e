"""The galleries that users build, score against, change and store."""

import contextlib
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks, _files
from localscore._labels import positions, reconciled
from localscore._types import FilePath
from localscore.scoring.calibration.thresholds import require_named
from localscore.scoring.enrolled import EnrolledEmbeddings, EnrolledScores
from localscore.scoring.galleries import building
from localscore.scoring.galleries.base import BaseGallery
from localscore.scoring.galleries.clusters import clustered
from localscore.scoring.galleries.merging import merged
from localscore.scoring.galleries.state import State
from localscore.scoring.galleries.storage import Stored, load_gallery, save_gallery
from localscore.scoring.methods.base import Method
from localscore.scoring.poolings.base import Pooling
from localscore.scoring.samples import Samples
from localscore.scoring.scorer import Scoring


class Gallery(BaseGallery[EnrolledEmbeddings]):
    """Enrolled embeddings, with any number of samples for each subject.

    Args:
        embeddings: (n, dimensions), or (n, channels, parts), whose cosine or distance is averaged
            over parts. An array, DataFrame or CPU tensor.
        labels: (n,) integers or text.
        similarity: ``cosine``, or ``euclidean``, which is 1/(1+d).
        clusters: Replace each subject's samples by at most this many k-means centroids
            (Sec. 3.3); with ``cameras``, that many for each camera.
        cameras: (n,) camera ids. Samples labelled −1 are then dropped as junk.
        weights: (n,) each sample's weight in its subject's centre. 0 leaves the sample out.
        templates: One vector for each subject, for ``pooling="template"``.
        template_labels: The templates' subjects, unless they are in the order of ``subjects``.
        similar_labels: Whether labels that differ only in letter case or leading zeros, here or in
            later calls, are the ``"same"`` subject or ``"distinct"``. By default they are an error.
        copy: False shares a float32 or float64 array, perhaps memory-mapped, which must then stay
            as it is for as long as the gallery is used.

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
        embeddings: ArrayLike,
        labels: ArrayLike,
        *,
        similarity: str = "cosine",
        clusters: int | None = None,
        cameras: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        templates: ArrayLike | None = None,
        template_labels: ArrayLike | None = None,
        similar_labels: str | None = None,
        copy: bool = True,
    ) -> None:
        self.clusters = None if clusters is None else _checks.count(clusters, "clusters")
        samples = Samples.of(embeddings, similarity, copy=copy and clusters is None)
        names = reconciled(_checks.labels(labels, "labels", len(samples)), similar_labels)
        if template_labels is not None:
            given = _checks.labels(template_labels, "template_labels")
            template_labels = reconciled(given, similar_labels, np.unique(names))
        enrolled, junk = building.enrol_embeddings(
            samples, names, cameras=cameras, weights=weights, templates=templates,
            template_labels=template_labels,
        )  # fmt: skip
        enrolled = enrolled if self.clusters is None else clustered(enrolled, self.clusters)
        super().__init__(State(enrolled, Scoring.checked(enrolled)), junk, similar_labels)

    @property
    def similarity(self) -> str:
        """``cosine`` or ``euclidean``."""
        return self.enrolled.samples.similarity

    @property
    def original_size(self) -> int:
        """The number of samples before clustering."""
        sources = self.enrolled.sources
        return len(self) if sources is None else len(sources)

    def add(self, embeddings: ArrayLike, labels: ArrayLike, **options: Any) -> None:
        """Enrol new subjects, or more samples of known ones.

        ``labels`` may be one label for all. ``options`` are the constructor's ``cameras``,
        ``weights``, ``templates`` and ``template_labels``. A calibrated gallery sets its thresholds
        again before its next decision, once it has grown by 1%.
        """
        samples = self.enrolled.samples.matching(embeddings, "embeddings")
        values = samples.values()
        settings: dict[str, Any] = {"clusters": self.clusters, "similarity": self.similarity}
        with self._changing:
            names = self.spelled(labels, "labels", len(values))
            if self._state.targets:
                require_named(names)
            new = Gallery(values, names, similar_labels=self.similar_labels, **settings, **options)
            self.scoring.method.check_others(samples, names, "added ones")
            self._state = self._state.grown(merged(self.enrolled, new.enrolled))
            self.junk += new.junk

    def remove(self, labels: ArrayLike) -> None:
        """Remove one subject or several, with their calibration probes and background samples."""
        with self._changing:
            names, probes = self.spelled(labels), self._state.probes
            known = self.subjects if probes is None else np.union1d(self.subjects, probes.labels)
            method, absent = self.scoring.method, names[positions(known, names, "the labels") < 0]
            if unknown := [one for one in np.unique(absent) if method.without([one]) == method]:
                raise ValueError(f"subjects {_checks.listing(unknown)} are not in the gallery")
            self._state = self._state.without(names)

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Write the gallery, its settings and its thresholds, atomically and with no pickle.

        Only another gallery is replaced, unless you ``force`` it.
        """
        state = self._current()
        state.scoring.fitted(state.enrolled)
        save_gallery(path, Stored(state, self.clusters, self.junk, self.similar_labels), force)

    @classmethod
    def load(
        cls, path: FilePath, *, method: str | Method | None = None,
        pooling: str | Pooling | None = None, similar_labels: str | None = None,
    ) -> Self:  # fmt: skip
        """Read what `save` wrote. Each option replaces the stored choice.

        A file holds no code, so one saved with your own ``method`` or ``pooling`` needs it again.
        Its thresholds are then set again too, since that code may have changed.

        Returns:
            The gallery.
        """
        gallery = cls.__new__(cls)
        state, gallery.clusters, junk, stored = load_gallery(path, method, pooling)
        BaseGallery.__init__(gallery, state, junk, similar_labels or stored)
        return gallery

    @classmethod
    @contextlib.contextmanager
    def updating(cls, path: FilePath, **options: Any) -> Iterator[Self]:
        """Load a gallery, and save it when the block ends. Other updates of the file wait.

        ``options`` are those of `load`. If the block raises, the file stays as it was.
        """
        with _files.locked(path):
            gallery = cls.load(path, **options)
            yield gallery
            gallery.save(path)


class ScoreGallery(BaseGallery[EnrolledScores]):
    """A gallery known only by its labels, for a probes × samples matrix with no embeddings.

    Pass rows of that matrix wherever probes are expected, in ``score`` or ``evaluate`` alike.

    Args:
        labels: (samples,) the subject of each column.
        distance: Whether the matrix holds distances d, which become similarities 1/(1+d). If that
            is not said, labelled probes whose scores look reversed are refused.
        cameras: (samples,) camera ids.
        similar_labels: As in `Gallery`.

    Examples:
        >>> ScoreGallery(["a", "a", "b"]).score([[0.75, 0.25, 0.125]]).tolist()
        [[1.25, 0.125]]
    """

    def __init__(
        self,
        labels: ArrayLike,
        *,
        distance: bool | None = None,
        cameras: ArrayLike | None = None,
        similar_labels: str | None = None,
    ) -> None:
        names = reconciled(_checks.labels(labels), similar_labels)
        enrolled, junk = building.enrol_columns(names, cameras, distance)
        super().__init__(State(enrolled, Scoring.checked(enrolled)), junk, similar_labels)
