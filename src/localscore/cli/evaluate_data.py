"""From the options of ``localscore evaluate`` to its reports."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from localscore import _checks, io
from localscore._types import Array
from localscore.cli import _inputs
from localscore.cli.evaluate_output import Extras
from localscore.io import Embeddings, ScoreLists
from localscore.protocol import (
    Report,
    enrol_half,
    evaluate,
    loading,
    measure_groups,
    measure_retrieval,
)
from localscore.protocol.loading import Files, Reader, Source

DEMO_TITLE = "generated demo data, not a real system"
_GAIT3D = 215, 1000  # The subjects of one split, and of all.


def _named(values: list[str], option: str) -> dict[str, str]:
    pairs = {}
    for value in values:
        name, _, rest = value.partition("=")
        if not name or not rest or name in pairs:
            raise ValueError(f"--{option} takes NAME=VALUE, with each name once, not {value!r}")
        pairs[name] = rest
    return pairs


def modalities(values: list[str] | None, files: Files) -> dict[str, Files]:
    """The files of each ``--modality``, which share the labels files. A lone one is named ""."""
    found = {}
    for name, text in _named(values or [], "modality").items():
        gallery, _, probes = text.partition(",")
        if probes and not Path(text).exists():
            found[name] = replace(files, gallery=Path(gallery), probes=Path(probes))
        else:
            found[name] = replace(files, data=Path(text))
    return found or {"": files}


def fusion_weights(values: list[str] | None) -> dict[str, float] | None:
    """Each modality's weight, by name."""
    texts = _named(_inputs.words(values), "fusion-weight")
    try:
        return {name: float(text) for name, text in texts.items()} or None
    except ValueError as error:
        raise ValueError(f"--fusion-weight takes numbers, as in face=2 ({error})") from error


def cluster_counts(values: list[str] | None) -> dict[str, int | None]:
    """The galleries to build, by name. None is every sample."""
    words = _inputs.words(values)
    counts = _inputs.counts([word for word in words if word != "all"], "clusters")
    found: dict[str, int | None] = {str(count): count for count in counts}
    return (found | {"all": None} if "all" in words else found) or {"": None}


def pairs(
    path: Path, files: Files, reader: Reader, similarity: str | None, groups: str | None
) -> ScoreLists:
    """The scores of ``--pairs``: from DATA, or else the list's own."""
    if files.data is not None:
        return reader.trials(path, files.data, files.labels, similarity, groups)
    _inputs.needs(False, "DATA", labels=files.labels, similarity=similarity)
    return io.read_scores(path, groups=groups, similar_labels=reader.similar_labels)


@dataclass(frozen=True, kw_only=True)
class Request:
    """Where the data come from, and how galleries are built of them. Fields mirror the options."""

    files: dict[str, Files]
    demo: bool
    reader: Reader
    distance: bool | None
    similarity: str | None
    clusters: dict[str, int | None]
    weights: str | None
    templates: Path | None
    head: Path | None
    aggregation: str | None
    probe_templates: str | None
    splits: str | None
    split_subjects: Path | None
    groups: str | None
    retrieval: bool
    trapezoid: bool
    seed: int
    replicates: int

    def paths(self) -> list[Path | None]:
        """Every file that is read."""
        named = [path for files in self.files.values() for path in files.paths()]
        return [*named, self.templates, self.head, self._splits_file, self.split_subjects]

    def title(self) -> str:
        """The data's name."""
        sources = (f.data or f.scores or f.probes for f in self.files.values())
        return DEMO_TITLE if self.demo else ", ".join(path.name for path in sources if path)

    def source(self, background: Path | None, halved: bool) -> tuple[str, ...]:
        """The options with which ``localscore score`` enrols the same gallery, if it can."""
        files, reader = self.files.get(""), self.reader
        if files is None or not (path := files.data or files.gallery):
            return ()
        options = {
            "gallery": path, "gallery-labels": files.labels or files.gallery_labels,
            "calibration-probes": None if halved else files.probes or path,
            "calibration-labels": files.probe_labels,
            "similarity": self.similarity, "weights": self.weights, "templates": self.templates,
            "columns": reader.columns, "label-column": reader.label_column,
            "similar-labels": reader.similar_labels, "background": background,
        }  # fmt: skip
        words = (word for name, given in options.items() if given for word in (f"--{name}", given))
        return (*map(str, words), *["--no-cameras"] * (not reader.cameras))

    @property
    def _splits_file(self) -> Path | None:
        return (
            None
            if self.splits is None or self.splits.lstrip("-").isdecimal()
            else Path(self.splits)
        )

    def run(self, options: dict[str, Any]) -> tuple[dict[str, Report], Extras]:
        """A report for each number of clusters. ``options`` go to `evaluate`."""
        if len(self.files) > 1:
            _inputs.needs(
                False, "a single modality", templates=self.templates, head=self.head,
                probe_templates=self.probe_templates, retrieval=self.retrieval,
            )  # fmt: skip
        _inputs.at_most_one(groups=self.groups, probe_templates=self.probe_templates)
        _inputs.needs(
            len(self.clusters) == 1, "one gallery, not several --clusters", groups=self.groups
        )
        _inputs.needs(self._splits_file, "--splits FILE", split_subjects=self.split_subjects)
        options = options | {"recognizability": self._weighting(), "rng": self.seed}
        templates = None if self.templates is None else self.reader.samples(self.templates)
        similarities = self._similarities()
        sides, whole = self._sides(similarities, options["allow_overlap"])
        source, probes = next(iter(sides.values()))
        groups = None if self.groups is None else probes.column(self.groups)
        values = {name: side.embeddings for name, (_, side) in sides.items()}
        if self.probe_templates is not None:
            options["probe_templates"] = probes.column(self.probe_templates)
        if self._splits_file is not None:
            splits = self._splits(self._splits_file, source)
            options["splits"] = [io.like(split, probes.labels) for split in splits]
        elif self.splits is not None:
            options["splits"] = int(self.splits)
        reports, sources = {}, {modality: one for modality, (one, _) in sides.items()}
        for name, clusters in self.clusters.items():
            galleries = self._enrolled(sources, similarities, clusters, templates)
            deployed = self._enrolled(whole, similarities, clusters, templates)
            reports[name] = evaluate(
                galleries.get("", galleries), values.get("", values), probes.labels,
                probe_cameras=probes.cameras, progress=sys.stderr.isatty(), copy=False,
                timed=bool(name), deployed=deployed.get("", deployed or None), **options,
            )  # fmt: skip
        extras = Extras(trapezoid=self.trapezoid)
        if groups is not None:
            extras.groups = measure_groups(
                reports[name], groups, replicates=self.replicates or 1000
            )
        if self.retrieval:
            plain = self.reader.enrol(source, next(iter(similarities.values())))
            extras.retrieval = measure_retrieval(
                plain, probes.embeddings, probes.labels,
                probe_cameras=probes.cameras, trapezoid=self.trapezoid, allow_overlap=True,
            )  # fmt: skip
        return reports, extras

    def _enrolled(
        self, sources: Mapping[str, Source], similarities: dict[str, str | None],
        clusters: int | None, templates: Embeddings | None,
    ) -> dict[str, Any]:  # fmt: skip
        return {
            name: self.reader.enrol(source, similarities[name], clusters, self.weights, templates)
            for name, source in sources.items()
        }

    def _splits(self, path: Path, source: Source) -> list[Array]:
        if self.split_subjects is not None:
            return io.read_splits(path, io.read_subjects(self.split_subjects))
        subjects = np.unique(source.labels) if isinstance(source, Embeddings) else source.subjects
        splits = io.read_splits(path, subjects)
        if path.suffix.lower() == ".npy" and (len(splits[0]), len(subjects)) == _GAIT3D:
            raise ValueError(
                f"{path} looks like Su et al.'s splits of Gait3D, which index an unsorted list of "
                "subjects; give that list, such as Gait3D.json, as --split-subjects"
            )
        return splits

    def _weighting(self) -> Any:
        if self.head is None:
            return None
        from localscore.recognizability import Head, Weighting

        return Weighting(Head.load(self.head), self.aggregation or "both")

    def _similarities(self) -> dict[str, str | None]:
        """One ``--similarity`` for all, or one each, as in "face=cosine,gait=euclidean"."""
        if self.similarity is None or "=" not in self.similarity:
            return dict.fromkeys(self.files, self.similarity)
        named = _named(_inputs.words([self.similarity]), "similarity")
        for name in named:
            _checks.choice(name, "modality", self.files)
        return {name: named.get(name) for name in self.files}

    def _read(self, files: Files) -> Embeddings | tuple[Source, Embeddings]:
        if not self.demo:
            return loading.read(files, self.reader, self.distance)
        from localscore.sim.models.demo import demo_embeddings

        _inputs.needs(False, "your own data, not --demo", **vars(files), distance=self.distance)
        return Embeddings(*demo_embeddings())

    def _sides(
        self, similarities: dict[str, str | None], allow_overlap: bool
    ) -> tuple[dict[str, tuple[Source, Embeddings]], dict[str, Embeddings]]:
        """Each modality's gallery and probes, and any single files, all halved by the same rows."""
        found = {name: self._read(files) for name, files in self.files.items()}
        whole = {name: one for name, one in found.items() if isinstance(one, Embeddings)}
        if whole:
            _inputs.needs(
                False, "a separate gallery and probes, so that no template mixes the two",
                templates=self.templates, probe_templates=self.probe_templates,
            )  # fmt: skip
            if len(whole) < len(found):
                raise ValueError("give every modality as one file, or every one as two sides")
            first = _same_rows(whole)
            enrolled = enrol_half(first.embeddings, first.labels, rng=self.seed)
            return {
                name: loading.halves(one, enrolled, similarities[name], allow_overlap)
                for name, one in whole.items()
            }, whole
        sides = {name: one for name, one in found.items() if isinstance(one, tuple)}
        _same_rows({name: probes for name, (_, probes) in sides.items()})
        return sides, {}


def _same_rows(samples: dict[str, Embeddings]) -> Embeddings:
    """The first modality, once every other has the same labels in the same order."""
    (first_name, first), *others = samples.items()
    for name, other in others:
        if not np.array_equal(first.labels.astype(str), other.labels.astype(str)):
            raise ValueError(
                f"the modalities {first_name!r} and {name!r} have different labels; their rows "
                "must be the same samples, in the same order"
            )
    return first
