"""Poolings that compare a probe with one vector for each subject."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from localscore._needs import Needs
from localscore._types import Floats
from localscore.scoring._search.index import Index, Skip
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.poolings.base import Pooler, Pooling
from localscore.scoring.samples import Samples


@dataclass(frozen=True)
class Center(Pooling):
    """The similarity to the subject's mean; under cosine, the mean of its unit vectors."""

    name, needs = "center", Needs(others=False, embeddings=True)

    def index(self, gallery: EnrolledEmbeddings) -> Index:
        return gallery.centres

    def bind(self, gallery: EnrolledEmbeddings) -> Pooler:
        return partial(_against_centres, gallery, gallery.centres.samples)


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
        _, starts, stops = gallery.from_camera(skip.groups, skip.cameras)
        if (rows := np.flatnonzero(stops > starts)).size:
            own = gallery.centres_without(skip.groups[rows], skip.cameras[rows])
            out[rows, skip.groups[rows]] = own.paired(probes[rows])
    return out
