"""Two-covariance PLDA, the usual back end in speaker recognition, as a pooling."""

from dataclasses import dataclass

import numpy as np

from localscore._machine import serial_blas
from localscore._needs import Needs
from localscore._types import Floats, Ints
from localscore.scoring._search.index import Skip
from localscore.scoring._search.selection import runs
from localscore.scoring.discriminant import (
    Space,
    fit_space,
    is_small,
    rounded,
    subject_means,
    vectors,
)
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.poolings.base import Pooler, Pooling
from localscore.scoring.samples import Samples


@dataclass(frozen=True)
class Plda(Pooling):
    """The log-likelihood ratio that a probe and all of a subject's samples are one person's.

    Both covariances come from the gallery. Under the camera rule, they come from the samples of
    the other cameras, since a subject's hidden samples would otherwise reach them.
    """

    name, needs = "plda", Needs(embeddings=True)

    def bind(self, gallery: EnrolledEmbeddings) -> Pooler:
        return _Plda(gallery)


class _Ratios:
    """Some subjects' log-likelihood ratios, as quadratics in a probe's coordinates."""

    def __init__(self, space: Space, gallery: EnrolledEmbeddings) -> None:
        sizes, self._size = np.unique(np.diff(gallery.starts), return_inverse=True)
        shares, variances = space.predictive(sizes)
        means = space.project(subject_means(gallery)) * shares[self._size]
        self.space, self._linear = space, means / variances[self._size]
        self._quadratic = (1 / (1 + space.between) - 1 / variances) / 2
        squares = np.einsum("ij,ij->i", means, self._linear)
        self._constant = -(squares + space.log_ratios(variances)[self._size]) / 2

    def __call__(self, probes: Samples) -> Floats:
        points = self.space.project(vectors(probes))
        scores = points @ self._linear.T + self._constant
        return rounded(scores + (points**2 @ self._quadratic.T)[:, self._size])


class _Plda:
    def __init__(self, gallery: EnrolledEmbeddings) -> None:
        self._gallery = gallery
        self._by_camera = {-1: self._fitted(gallery, "")}

    def _fitted(self, training: EnrolledEmbeddings, where: str) -> _Ratios:
        try:
            with serial_blas(is_small(training)):
                return _Ratios(fit_space(training), self._gallery)
        except ValueError as error:
            raise ValueError(f"the pooling 'plda' cannot be fitted{where}: {error}") from None

    def __call__(self, probes: Samples, skip: Skip) -> Floats:
        if skip.groups is None or skip.cameras is None:
            return self._by_camera[-1](probes)
        scores = np.empty((len(probes), len(self._gallery.subjects)))
        for camera in np.unique(skip.cameras).tolist():
            rows = np.flatnonzero(skip.cameras == camera)
            scores[rows] = self._from_camera(probes[rows], skip.groups[rows], camera)
        return scores

    def _from_camera(self, probes: Samples, mates: Ints, camera: int) -> Floats:
        others = self._gallery.some(np.flatnonzero(self._gallery.cameras != camera))
        if camera not in self._by_camera:
            self._by_camera[camera] = self._fitted(others, " without one of the cameras")
        ratios = self._by_camera[camera]
        scores, rows = ratios(probes), np.flatnonzero(mates >= 0)
        if rows.size:
            names = self._gallery.subjects[mates[rows]]
            own, which = np.unique(np.searchsorted(others.subjects, names), return_inverse=True)
            visible = others.some(runs(others.starts[own], others.starts[own + 1])[0])
            found = _Ratios(ratios.space, visible)(probes[rows])
            scores[rows, mates[rows]] = found[np.arange(len(rows)), which]
        return scores
