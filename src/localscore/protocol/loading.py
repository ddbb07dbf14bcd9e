"""From users' files to a gallery and its probes, with labels and cameras that match."""

import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from localscore import io
from localscore._files import numpy_errors
from localscore._kinds import HEADER
from localscore._machine import require_memory
from localscore._options import at_most_one, needs
from localscore._types import Array, Bools, Seed
from localscore.io import Embeddings, ScoreLists, ScoreMatrix
from localscore.protocol.leaks import refuse_leaks
from localscore.protocol.matching import from_matrix, matched
from localscore.protocol.splits import enrol_half
from localscore.protocol.trial_lists import score_trials
from localscore.scoring import Gallery, Learned, ScoreGallery
from localscore.scoring.samples import Samples

_G = TypeVar("_G", bound=Gallery | ScoreGallery)
Source = Embeddings | Gallery | ScoreGallery


@dataclass(frozen=True)
class Files:
    """The input options of a command: DATA, or a gallery and probes, or a score matrix."""

    data: Path | None = None
    gallery: Path | None = None
    probes: Path | None = None
    scores: Path | None = None
    labels: Path | None = None
    gallery_labels: Path | None = None
    probe_labels: Path | None = None
    data_cameras: Path | None = None
    gallery_cameras: Path | None = None
    probe_cameras: Path | None = None

    def paths(self) -> list[Path]:
        """Every file that is given."""
        return [path for path in vars(self).values() if path is not None]


@dataclass(frozen=True)
class Reader:
    """Reads embeddings under the options for every file. What it infers is logged."""

    columns: str | None = None
    label_column: str | None = None
    cameras: bool = True
    similar_labels: str | None = None
    mmap: bool = False

    def samples(
        self, path: Path, labels: Path | None = None, part: str | None = None,
        labelled: bool = True, cameras: Path | None = None,
    ) -> Embeddings:  # fmt: skip
        """A file of embeddings. Unless ``labelled``, it need have no labels."""
        found = io.read_embeddings(
            path, labels, cameras=cameras, part=part, columns=self.columns,
            label_column=self.label_column, require_labels=labelled,
            similar_labels=self.similar_labels, mmap=self.mmap,
        )  # fmt: skip
        return self.as_used(found)

    def learned(self, background: Path) -> Learned:
        """The method ``learned``, with the other people in a file as its background."""
        others = self.samples(background)
        return Learned(others.embeddings, others.labels)

    def as_used(self, found: Embeddings) -> Embeddings:
        """The same samples, without cameras if they are off."""
        return found if self.cameras else replace(found, cameras=None)

    def trials(
        self, path: Path, data: Path, labels: Path | None, similarity: str | None,
        groups: str | None,
    ) -> ScoreLists:  # fmt: skip
        """A list of trials, scored from the embeddings in ``data``."""
        listed, samples = (
            io.read_trials(path, groups=groups),
            self.samples(data, labels, None, False),
        )
        return score_trials(
            listed, samples, similarity=similarity or "cosine", groups=groups
        ).lists(path)

    def gallery(
        self, path: Path, labels: Path | None = None, cameras: Path | None = None, **settings: Any
    ) -> Embeddings | Gallery:
        """The samples to enrol, or a saved gallery under any ``method`` and ``pooling`` given."""
        if not is_saved(path):
            return self.samples(path, labels, "gallery", cameras=cameras)
        needs(
            False, "embeddings, not a saved gallery", gallery_labels=labels, gallery_cameras=cameras
        )
        return Gallery.load(path, similar_labels=self.similar_labels, **settings)

    def enrol(
        self,
        source: Embeddings | _G,
        similarity: str | None = None,
        clusters: int | None = None,
        weights: str | None = None,
        templates: Embeddings | None = None,
    ) -> Gallery | _G:
        """A gallery of the samples. One that is ready refuses options that would change it."""
        if not isinstance(source, Embeddings):
            if similarity == getattr(source, "similarity", None):
                similarity = None
            needs(
                False, "embeddings to enrol; a saved gallery or a matrix has settled it",
                similarity=similarity, clusters=clusters, weights=weights, templates=templates,
            )  # fmt: skip
            return source
        return Gallery(
            source.embeddings,
            source.labels,
            similarity=similarity or "cosine",
            clusters=clusters,
            cameras=source.cameras,
            weights=None if weights is None else source.column(weights),
            templates=None if templates is None else templates.embeddings,
            template_labels=None if templates is None else io.like(templates.labels, source.labels),
            similar_labels=self.similar_labels,
            copy=False,
        )


def is_saved(path: Path) -> bool:
    """Whether this package stored the file, as ``Gallery.save`` does, whatever its name."""
    if not path.is_file():
        return False
    with numpy_errors(path), path.open("rb") as stream:
        return (
            stream.read(4) == b"PK\x03\x04"
            and f"{HEADER}.npy" in zipfile.ZipFile(stream).namelist()
        )


def size_of(gallery: Gallery | ScoreGallery) -> str:
    """A gallery's size, in words."""
    return f"{len(gallery):,} samples of {len(gallery.subjects):,} subjects"


def as_known(labels: Any, gallery: Gallery) -> Array:
    """Labels from a file or an option, in the type and spelling of the gallery's."""
    return io.like(labels, gallery.subjects, similar_labels=gallery.similar_labels)


def sides(
    files: Files,
    reader: Reader,
    *,
    seed: Seed = 0,
    distance: bool | None = None,
    similarity: str | None = None,
    allow_overlap: bool = False,
) -> tuple[Source, Embeddings]:
    """The gallery, or its samples, and the probes. Of a single file, half is enrolled."""
    found = read(files, reader, distance)
    if isinstance(found, Embeddings):
        enrolled = enrol_half(found.embeddings, found.labels, rng=seed)
        return halves(found, enrolled, similarity, allow_overlap)
    return found


def read(
    files: Files, reader: Reader, distance: bool | None = None
) -> Embeddings | tuple[Source, Embeddings]:
    """One set of samples, or a gallery and probes. A score matrix's rows are its probes."""
    at_most_one(data=files.data, gallery=files.gallery, scores=files.scores)
    needs(files.data, "DATA", labels=files.labels, data_cameras=files.data_cameras)
    seen_by = {"gallery_cameras": files.gallery_cameras, "probe_cameras": files.probe_cameras}
    needs(reader.cameras, "cameras to be on", data_cameras=files.data_cameras, **seen_by)
    needs(files.gallery, "--gallery", probes=files.probes)
    needs(
        files.data is None, "--gallery and --probes, or --scores",
        gallery_labels=files.gallery_labels, probe_labels=files.probe_labels, **seen_by,
    )  # fmt: skip
    found: Embeddings | ScoreMatrix | tuple[Embeddings | Gallery, Embeddings]
    if files.scores is not None:
        found = io.read_matrix(
            files.scores,
            gallery_labels=files.gallery_labels,
            probe_labels=files.probe_labels,
            mmap=reader.mmap,
            **seen_by,
        )
    elif files.data is not None:
        found = _data(files.data, files.labels, files.data_cameras, reader)
    elif files.gallery is not None and files.probes is not None:
        gallery = reader.gallery(files.gallery, files.gallery_labels, files.gallery_cameras)
        found = (
            gallery,
            reader.samples(files.probes, files.probe_labels, "probes", True, files.probe_cameras),
        )
    else:
        raise ValueError("give DATA, or --gallery and --probes, or --scores")
    if isinstance(found, ScoreMatrix):
        return from_matrix(found, distance, reader.cameras, reader.similar_labels)
    if distance is not None:
        raise ValueError("--distance is for a score matrix; for embeddings, give --similarity")
    return found if isinstance(found, Embeddings) else matched(*found)


def _data(
    path: Path, labels: Path | None, cameras: Path | None, reader: Reader
) -> Embeddings | ScoreMatrix | tuple[Embeddings, Embeddings]:
    if is_saved(path):
        raise ValueError(f"{path} was saved by localscore; if a gallery, give it as --gallery")
    found = io.read_dataset(
        path,
        labels,
        cameras=cameras,
        columns=reader.columns,
        label_column=reader.label_column,
        similar_labels=reader.similar_labels,
        mmap=reader.mmap,
    )
    if isinstance(found, tuple):
        return reader.as_used(found[0]), reader.as_used(found[1])
    return reader.as_used(found) if isinstance(found, Embeddings) else found


def halves(
    samples: Embeddings, enrolled: Bools, similarity: str | None, allow_overlap: bool
) -> tuple[Embeddings, Embeddings]:
    """The samples to enrol, and the rest as probes. Errors name the file's rows, not a half's."""
    if enrolled.all():
        raise ValueError(
            "every subject has only one sample, so none is left as a probe; check that the labels "
            "name subjects, or give --gallery and --probes"
        )
    require_memory(
        2 * samples.embeddings.nbytes, "halving the samples", "give --gallery and --probes as .npy"
    )
    similarity = Samples.of(samples.embeddings, similarity or "cosine").similarity
    known, probes = samples.take(enrolled), samples.take(~enrolled)
    if not allow_overlap and samples.cameras is None:  # Cameras may exclude a probe's copy.
        gallery = Reader(similar_labels="distinct").enrol(known, similarity)
        refuse_leaks(gallery.compare(probes.embeddings, probes.labels), np.flatnonzero(~enrolled))
    return known, probes
