"""Poolings that compare a probe with one vector for each subject."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from localscore._machine import in_threads, shares
from localscore._needs import Needs
from localscore._types import Floats, Ints
from localscore.scoring._search.index import Index, Skip
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.poolings.base import Pooler, Pooling
from localscore.scoring.samples import Samples

_CENTRE_VALUES = 1 << 18


@dataclass(frozen=True)
class Center(Pooling):
    """The similarity to the subject's mean; under cosine, the mean of its unit vectors."""

    name, needs = "center", Needs(others=False, embeddings=True)

    def index(self, gallery: EnrolledEmbeddings) -> Index:
        return gallery.centres

    def bind(self, gallery: EnrolledEmbeddings) -> Pooler:
        return partial(_against_centres, gallery, gallery.centres.samples)

    def best_subjects(
        self, gallery: EnrolledEmbeddings, probes: Samples, depth: int, skip: Skip
    ) -> tuple[Floats, Ints] | None:
        if skip.groups is None or skip.cameras is None:
            return super().best_subjects(gallery, probes, depth, skip)
        rows, own = _own_scores(gallery, probes, skip.groups, skip.cameras)
        changed = np.full(len(probes), -1)
        changed[rows] = skip.groups[rows]
        scores, found = gallery.centres.search(probes, depth, Skip(changed))
        more = np.column_stack([scores[rows], own]), np.column_stack([found[rows], changed[rows]])
        order = np.lexsort([more[1], -more[0]])[:, :depth]
        scores[rows], found[rows] = (np.take_along_axis(one, order, 1) for one in more)
        return scores, found


@dataclass(frozen=True)
class Template(Pooling):
    """The similarity to the vector given in ``Gallery(templates=)``."""

    name, needs, from_samples = "template", Needs(others=False, embeddings=True), False

    def index(self, gallery: EnrolledEmbeddings) -> Index:
        return gallery.template_index

    def bind(self, gallery: EnrolledEmbeddings) -> Pooler:
        templates = gallery.template_index.samples
        return lambda probes, _: templates.scores(probes)


def _against_centres(
    gallery: EnrolledEmbeddings, centres: Samples, probes: Samples, skip: Skip
) -> Floats:
    out = centres.scores(probes)
    if skip.groups is not None and skip.cameras is not None:
        rows, own = _own_scores(gallery, probes, skip.groups, skip.cameras)
        out[rows, skip.groups[rows]] = own
    return out


def _own_scores(
    gallery: EnrolledEmbeddings, probes: Samples, subjects: Ints, cameras: Ints
) -> tuple[Ints, Floats]:
    """The probes whose subjects' centres the camera rule changes, and their scores for those."""
    rows = np.argsort(subjects)  # A subject's samples are then summed in one part only.
    _, starts, stops = gallery.from_camera(subjects[rows], cameras[rows])
    rows = rows[stops > starts]

    def scores(some: Ints) -> Floats:
        return gallery.centres_without(subjects[some], cameras[some]).paired(probes[some])

    most = _CENTRE_VALUES // probes.width
    parts = in_threads(scores, [rows[span] for span in shares(len(rows), most, fewest=most)])
    return rows, np.concatenate([[], *parts])
