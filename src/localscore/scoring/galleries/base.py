"""What can be done with any gallery: scoring, searching, calibrating and deciding."""

import warnings
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Generic

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._labels import beside, positions, reconciled
from localscore._machine import require_memory
from localscore._threads import Lock
from localscore._types import Array, Floats
from localscore.metrics.direction import check_direction, some_pairs
from localscore.scoring.calibration.negatives import UnresolvedError
from localscore.scoring.calibration.thresholds import Calibration, Decisions, FalseRates, Probes
from localscore.scoring.comparison import Comparison
from localscore.scoring.enrolled import EnrolledScores
from localscore.scoring.galleries.state import E, State
from localscore.scoring.methods.base import Method
from localscore.scoring.poolings.base import Pooling
from localscore.scoring.scorer import Scoring


@dataclass(frozen=True)
class Matches:
    """Each probe's best subjects, best first; a tie goes to the lower label.

    Attributes:
        labels: (probes, top) their labels.
        scores: (probes, top) their scores, as ``score`` gives them.
    """

    labels: Array
    scores: Floats


class BaseGallery(Generic[E]):
    """Enrolled subjects. Any number of threads may use a gallery, and change it, at once.

    Attributes:
        junk: How many samples were dropped for the label −1, which is junk where there are cameras.
        similar_labels: As given.
    """

    def __init__(self, state: State[E], junk: int, similar_labels: str | None) -> None:
        self._state, self._changing = state, Lock()
        self.junk, self.similar_labels = junk, similar_labels

    @property
    def enrolled(self) -> E:
        """The samples as they are now, in order of subject."""
        return self._state.enrolled

    @property
    def subjects(self) -> Array:
        """The sorted labels: the order of score columns."""
        return self.enrolled.subjects

    @property
    def scoring(self) -> Scoring:
        """The ``method``, ``pooling`` and ``k`` that calls use unless they are given others."""
        return self._state.scoring

    @property
    def calibration(self) -> Calibration | None:
        """The thresholds, set again first if the gallery has changed. None before `calibrate`."""
        return self._current().calibration

    def __len__(self) -> int:
        """The number of samples, or of centroids."""
        return len(self.enrolled)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.subjects):,} subjects, {len(self):,} samples>"

    def _current(self, deciding: bool = False) -> State[E]:
        with self._changing:
            before, state = self._state, self._state.calibrated()
            self._state = state
        if state is not before or (deciding and state.calibration is not None):
            _warn_of_fallback(state.enrolled, state.scoring, 4 + deciding)
        return state

    def spelled(self, labels: ArrayLike, name: str = "labels", length: int | None = None) -> Array:
        """Checked labels, with any that is nearly an enrolled one settled by ``similar_labels``."""
        found = _checks.labels(
            np.full(length or 1, labels) if np.isscalar(labels) else labels, name, length
        )
        return reconciled(found, self.similar_labels, self.enrolled.alike(found))

    def compare(
        self,
        probes: ArrayLike,
        labels: ArrayLike | None = None,
        cameras: ArrayLike | None = None,
        *,
        copy: bool = False,
    ) -> Comparison:
        """Check probes and tie them to the gallery as it is now, for work in blocks."""
        gallery = self.enrolled
        given = gallery.accept(probes, copy)
        mates, seen_by = np.full(len(given), -1), None
        if labels is not None:
            mates = positions(
                gallery.subjects, self.spelled(labels, "probe_labels", len(given)), "probe_labels"
            )
        if cameras is not None:
            if labels is None or gallery.camera_names is None:
                raise ValueError("probe_cameras needs probe_labels, and a gallery with cameras")
            names = _checks.labels(cameras, "probe_cameras", len(given))
            seen_by = positions(gallery.camera_names, names, "probe_cameras")
        if isinstance(gallery, EnrolledScores) and gallery.distance is None:
            owners = np.full(gallery.width, -2)
            owners[gallery.columns] = gallery.owner
            check_direction(*some_pairs(given.matrix, mates, owners))
        return Comparison(gallery, given, mates, seen_by)

    def use(
        self,
        *,
        method: str | Method | None = None,
        pooling: str | Pooling | None = None,
        k: int | None = None,
    ) -> None:
        """Change the gallery's own `scoring`. A calibrated gallery sets its thresholds again."""
        with self._changing:
            state = self._state
            self._state = state.using(state.scoring.but(state.enrolled, method, pooling, k))

    def refit(self) -> None:
        """Drop all fitted weights, so that they are fitted anew on the gallery as it is now."""
        with self._changing:
            self._state = self._state.without_fits()

    def fit(
        self,
        *,
        pooling: str | Pooling | None = None,
        k: int | None = None,
        method: str | Method = "fitted",
    ) -> Method:
        """What a method learns from the gallery. It is fitted once, and saved with the gallery.

        It outlasts `add` and `remove`, so that a fixed threshold keeps its meaning, until you
        `refit` or the gallery calibrates itself.

        Returns:
            The fitted method: for ``fitted``, a `Fit` with its weights.
        """
        state = self._state
        return state.scoring.but(state.enrolled, method, pooling, k).fitted(state.enrolled)

    def score(
        self,
        probes: ArrayLike,
        *,
        pooling: str | Pooling | None = None,
        method: str | Method | None = None,
        k: int | None = None,
        probe_labels: ArrayLike | None = None,
        probe_cameras: ArrayLike | None = None,
    ) -> Floats:
        """Every probe's score for every subject; higher is more alike.

        Args:
            probes: One probe, or (probes, ...) of them.
            pooling: How a subject's samples become one score: a name in ``scoring.POOLINGS``, or
                a pooling. By default the gallery's own, at first ``center`` (``mean`` for a score
                matrix).
            method: What is done to those scores: a name in ``scoring.METHODS``, or a method. By
                default the gallery's own, at first ``localscore`` (Alg. 1).
            k: Which nearest sample the method uses. By default the gallery's own, at first 1.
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
        blocks = self._settled(comparison, method, pooling, k).blocks(comparison)
        scores = np.empty(shape)
        for span, block in zip(comparison.spans(), blocks, strict=True):
            scores[span] = block
        return scores

    def search(
        self,
        probes: ArrayLike,
        *,
        k: int | None = None,
        top: int = 1,
        pooling: str | Pooling | None = None,
        method: str | Method | None = None,
    ) -> Matches:
        """Each probe's ``top`` best subjects, exactly as `score` ranks them, but far faster.

        Returns:
            The best subjects, however unlike the probe they are. `identify` rejects strangers.
        """
        comparison = self.compare(probes)
        return _leaders(comparison, self._settled(comparison, method, pooling, k), top)

    def verify(
        self,
        probes: ArrayLike,
        claimed: ArrayLike,
        *,
        pooling: str | Pooling | None = None,
        method: str | Method | None = None,
        k: int | None = None,
    ) -> Floats:
        """Each probe's score for the subject that it claims to be. `authenticate` decides too.

        ``claimed`` is one label for all the probes, or one for each. The rest is as in `score`.

        Returns:
            (probes,) scores.
        """
        comparison = self.compare(probes)
        claims = self.spelled(claimed, "claimed", len(comparison))
        return _claimed(comparison, self._settled(comparison, method, pooling, k), claims)

    def _settled(
        self,
        comparison: Comparison,
        method: str | Method | None,
        pooling: str | Pooling | None,
        k: int | None,
    ) -> Scoring:
        scoring = self.scoring.but(comparison.gallery, method, pooling, k)
        _warn_of_fallback(comparison.gallery, scoring, 4)
        return scoring

    def calibrate(
        self,
        fpir: float | EllipsisType | None = ...,
        far: float | EllipsisType | None = ...,
        method: str | Method | None = None,
        pooling: str | Pooling | None = None,
        k: int | None = None,
        probes: ArrayLike | EllipsisType | None = ...,
        probe_labels: ArrayLike | None = None,
        confidence: float | EllipsisType | None = ...,
    ) -> Calibration:
        """Set the thresholds of `identify` and `authenticate`, and keep them through changes.

        Each sample plays a stranger, with its subject left out. An omitted argument keeps the
        gallery's setting, and None clears ``fpir``, ``far``, ``probes`` or ``confidence``.

        Args:
            fpir: The share of strangers that `identify` may name; at first 0.01.
            far: The share of strangers' claims that `authenticate` may accept; at first none.
            method: As in `score`. It becomes the gallery's own, as do the next two.
            pooling: As in `score`.
            k: As in `score`.
            probes: Samples like those to come, to play the strangers in place of the gallery's
                own. They are kept, and saved with the gallery.
            probe_labels: Their subjects, enrolled or not.
            confidence: Such as 0.95, to make the rates upper bounds. By default they hold on
                average over galleries.

        Returns:
            The thresholds.

        Raises:
            ValueError: There are too few strangers for a target. The gallery stays as it was.

        Examples:
            >>> import localscore as ls
            >>> embeddings, labels = ls.sim.demo_embeddings()
            >>> gallery = ls.Gallery(embeddings[labels < 100], labels[labels < 100])
            >>> calibration = gallery.calibrate(fpir=0.01)
            >>> gallery.identify(embeddings[[0, -1]]).labels.tolist()
            [0, 'unknown']
        """
        rates = {"fpir": fpir, "far": far, "confidence": confidence}
        with self._changing:
            state = self._state
            scoring = state.scoring.but(state.enrolled, method, pooling, k)
            given = {name: rate for name, rate in rates.items() if rate is not ...}
            targets = replace(state.targets or FalseRates(), **given)
            if (probes is None or probes is ...) != (probe_labels is None):
                raise ValueError(
                    "give probes and probe_labels together, so that enrolled subjects can be left "
                    'out; a stranger with no name may be labelled "unknown", or -1'
                )
            kept = state.probes if probes is ... else None
            if probes is not None and probes is not ... and probe_labels is not None:
                count = len(state.enrolled.accept(probes))
                names = beside(self.spelled(probe_labels, "probe_labels", count), self.subjects)
                kept = Probes(self.compare(probes, names, copy=True).probes, names.copy())
            state = State(state.enrolled, scoring, targets, kept).without_fits().calibrated()
            assert state.calibration is not None
            if refusals := state.calibration.refusals():
                raise UnresolvedError(refusals[0])
            self._state = state
        _warn_of_fallback(state.enrolled, scoring, 3)
        return state.calibration

    def _deciding(self, probes: ArrayLike) -> tuple[Comparison, Calibration]:
        state = self._current(deciding=True)
        if state.calibration is None:
            raise ValueError("the gallery has no thresholds yet; call calibrate first")
        given = state.enrolled.accept(probes)
        return Comparison(state.enrolled, given, np.full(len(given), -1)), state.calibration

    def identify(self, probes: ArrayLike, *, enrolled_share: float = 0.5) -> Decisions:
        """Name each probe's subject, or answer "unknown", at the calibrated FPIR.

        Args:
            probes: One probe, or (probes, ...) of them.
            enrolled_share: The share of probes that you expect to be of enrolled subjects, each as
                often as any other. It changes only the ``probabilities``.

        Returns:
            One decision for each probe.
        """
        comparison, calibration = self._deciding(probes)
        best = _leaders(comparison, calibration.scoring, 1)
        decisions = calibration.identification.decide(best.labels[:, 0], best.scores[:, 0])
        chances = calibration.scoring.probabilities(comparison, decisions.scores, enrolled_share)
        return replace(decisions, probabilities=chances)

    def authenticate(
        self, probes: ArrayLike, claimed: ArrayLike, *, enrolled_share: float = 0.5
    ) -> Decisions:
        """Accept or reject each probe's claim, as in `verify`, at the calibrated FAR.

        The ``probabilities`` are as in `identify`: they take no claim as evidence for itself.

        Returns:
            One decision for each probe.
        """
        comparison, calibration = self._deciding(probes)
        claims = self.spelled(claimed, "claimed", len(comparison))
        scores = _claimed(comparison, calibration.scoring, claims)
        chances = calibration.scoring.probabilities(comparison, scores, enrolled_share)
        return replace(calibration.verification.decide(claims, scores), probabilities=chances)


def _warn_of_fallback(gallery: E, scoring: Scoring, stacklevel: int) -> None:
    if reason := scoring.fitted(gallery).fallback:
        warnings.warn(f"'{scoring.method}' falls back here: {reason}", stacklevel=stacklevel)


def _leaders(comparison: Comparison, scoring: Scoring, top: int) -> Matches:
    subjects = comparison.gallery.subjects
    if _checks.count(top, "top") > len(subjects):
        raise ValueError(f"top is {top}, but the gallery has only {len(subjects):,} subjects")
    scores, columns = scoring.leaders(comparison, top)
    return Matches(subjects[columns], scores)


def _claimed(comparison: Comparison, scoring: Scoring, claims: Array) -> Floats:
    columns = positions(comparison.gallery.subjects, claims, "the labels")
    if (unknown := np.unique(claims[columns < 0])).size:
        raise ValueError(f"subjects {_checks.listing(unknown)} are not in the gallery")
    pairs = zip(comparison.spans(), scoring.blocks(comparison), strict=True)
    return np.concatenate([block[np.arange(len(block)), columns[span]] for span, block in pairs])
