"""``localscore score``: search a gallery, verify claims, and keep a saved gallery up to date."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from localscore.cli import _inputs, _output

if TYPE_CHECKING:
    from localscore._types import Array
    from localscore.cli._sources import Reader
    from localscore.io import Embeddings
    from localscore.scoring import Gallery

_BYTES_PER_RESULT = 500  # As Python values and text.


def command(
    gallery: Annotated[Path, typer.Option(help="Embeddings with labels, or a saved gallery.")],
    probes: _inputs.ProbesFile = None,
    top: Annotated[int, typer.Option(min=1, help="How many subjects to list for a probe.")] = 1,
    claim: Annotated[
        str | None, typer.Option(help="Verify instead: the subject that all probes claim to be.")
    ] = None,
    claims: Annotated[
        Path | None, typer.Option(help="Verify instead: a labels file with each probe's claim.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="Accept scores above this. Take it from evaluate, with equal settings."),
    ] = None,
    method: Annotated[str, typer.Option(help=_inputs.METHODS_HELP)] = "localscore",
    pooling: Annotated[str, typer.Option(help=_inputs.POOLINGS_HELP)] = "center",
    k: Annotated[int, typer.Option("--k", "-k", min=1, help="Which nearest sample to use.")] = 1,
    add: Annotated[Path | None, typer.Option(help="Enrol the embeddings in this file.")] = None,
    add_labels: Annotated[Path | None, typer.Option(help="A labels file for --add.")] = None,
    add_as: Annotated[str | None, typer.Option(help="One label for all of --add.")] = None,
    remove: Annotated[
        list[str] | None, typer.Option(help="Remove this subject, before any --add. Repeatable.")
    ] = None,
    save: Annotated[Path | None, typer.Option(help="Save the gallery to this .npz file.")] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Write the changes back into the saved --gallery.")
    ] = False,
    similarity: _inputs.Similarity = None,
    clusters: Annotated[
        int | None, typer.Option(min=1, help="Keep this many k-means centroids per subject.")
    ] = None,
    templates: _inputs.Templates = None,
    weights: _inputs.Weights = None,
    cameras: _inputs.Cameras = True,
    gallery_labels: _inputs.GalleryLabels = None,
    columns: _inputs.Columns = None,
    label_column: _inputs.LabelColumn = None,
    csv: Annotated[
        Path | None, typer.Option(help="Write the results here, not to the screen.")
    ] = None,
    as_json: _output.Json = False,
) -> None:
    """Search a gallery, verify claims, or enrol and remove subjects.

    \b
    localscore score --gallery faces.npz --save people.npz
    localscore score --gallery people.npz --probes new.npy --top 3
    localscore score --gallery people.npz --probes new.npy --claim ann --threshold 1.4
    localscore score --gallery people.npz --add new.npy --add-as bo --update
    """
    from localscore import _checks, io
    from localscore.cli import _sources
    from localscore.scoring import METHODS, POOLINGS

    _inputs.needs(probes, "--probes", claim=claim, claims=claims, threshold=threshold, csv=csv)
    _inputs.needs(add, "--add", add_labels=add_labels, add_as=add_as)
    _inputs.at_most_one(claim=claim, claims=claims, top=top > 1)
    _inputs.at_most_one(add_labels=add_labels, add_as=add_as)
    _inputs.at_most_one(save=save, update=update)
    if not (probes or save or update):
        raise ValueError("give --probes to score, or --save or --update to keep the gallery")
    settings = {
        "pooling": _checks.choice(pooling, "pooling", POOLINGS),
        "method": _checks.choice(method, "method", METHODS),
        "k": k,
    }
    if threshold is not None:
        _checks.number(threshold, "--threshold")
    target = _target(gallery, save, update)
    sources = [gallery, probes, claims, add, add_labels, templates, gallery_labels]
    _output.check_outputs([save, csv], sources)

    reader = _sources.Reader(columns, label_column, cameras)
    read_at = gallery.stat().st_mtime_ns if update else None
    enrolled = _sources.enrol(
        reader.gallery(gallery, gallery_labels), similarity, clusters, weights,
        None if templates is None else reader.samples(templates),
    )  # fmt: skip
    if remove:
        enrolled.remove(io.like(remove, enrolled.subjects))
    if add is not None:
        _add(enrolled, reader, add, add_labels, add_as)
    results = {}
    if probes is not None:
        found = reader.samples(probes, part="probes", labelled=False)
        claimed = _claimed(claim, claims, len(found.embeddings), enrolled)
        results = _results(enrolled, found, claimed, top, threshold, settings)
    if target is not None:
        if method == "fitted":
            enrolled.fit(pooling=pooling, k=k)
        if update and gallery.stat().st_mtime_ns != read_at:
            raise ValueError(f"another program changed {gallery} meanwhile; run this again")
        enrolled.save(target)
        _output.note(f"Saved {_sources.size_of(enrolled)} to {target}")
    size = {"subjects": len(enrolled.subjects), "samples": len(enrolled), "saved": target}
    _show(results, settings | {"similarity": enrolled.similarity, "gallery": size}, csv, as_json)


def _target(gallery: Path, save: Path | None, update: bool) -> Path | None:
    """Where the gallery is written. Only a saved gallery is ever replaced."""
    from localscore.cli._sources import is_saved

    if update and not is_saved(gallery):
        raise ValueError(f"{gallery} is not a saved gallery; give --save FILE instead of --update")
    if save is not None and save.is_file():
        if gallery.exists() and save.samefile(gallery) and is_saved(gallery):
            raise ValueError(f"to change {gallery} in place, give --update instead of --save")
        if save.stat().st_size and not is_saved(save):
            raise ValueError(
                f"{save} is not a saved gallery, and would be lost; choose another name"
            )
    return gallery if update else save


def _add(
    gallery: "Gallery", reader: "Reader", path: Path, labels: Path | None, label: str | None
) -> None:
    from localscore.io import like

    new = reader.samples(path, labels, labelled=label is None)
    subjects = like(
        new.labels if label is None else [label] * len(new.embeddings), gallery.subjects
    )
    known, cameras = gallery.enrolled.camera_names, new.cameras
    cameras = None if known is None or cameras is None else like(cameras, known)
    gallery.add(new.embeddings, subjects, cameras=cameras)


def _claimed(claim: str | None, path: Path | None, probes: int, gallery: "Gallery") -> Any:
    from localscore.io import like, read_labels

    if path is not None:
        return like(read_labels(path), gallery.subjects)
    return None if claim is None else like([claim] * probes, gallery.subjects)


def _results(
    gallery: "Gallery",
    probes: "Embeddings",
    claimed: "Array | None",
    top: int,
    threshold: float | None,
    settings: dict[str, Any],
) -> "dict[str, Array]":
    """One row for each claim, or for each of a probe's best subjects."""
    import numpy as np

    from localscore._machine import require_memory

    if top > len(gallery.subjects):
        raise ValueError(
            f"--top is {top:,}, but the gallery has only {len(gallery.subjects):,} subjects"
        )
    count = len(probes.embeddings) * top
    require_memory(count * _BYTES_PER_RESULT, f"listing {count:,} results", "lower --top")
    rows = np.repeat(np.arange(len(probes.embeddings)), top)
    results: dict[str, Array] = {"probe": rows}
    if (paths := probes.extras.get("path", probes.extras.get("paths"))) is not None:
        results["path"] = paths[rows].astype(str)
    if len(probes.labels):
        results["label"] = probes.labels[rows]
    if claimed is None:
        matches = gallery.search(probes.embeddings, top=top, **settings)
        results["rank"] = np.arange(len(rows)) % top + 1
        results |= {"subject": matches.labels.ravel(), "score": matches.scores.ravel()}
    else:
        scores = gallery.verify(probes.embeddings, claimed, **settings)
        results |= {"claim": claimed, "score": scores}
    if threshold is not None:
        results["accepted"] = results["score"] > threshold
    return results


def _show(
    results: "dict[str, Array]", record: dict[str, Any], csv: Path | None, as_json: bool
) -> None:
    columns = {name: values.tolist() for name, values in results.items()}
    if csv is not None:
        from localscore import io

        io.write_table(columns, csv)
        _output.note(f"Wrote {csv}")
    if as_json:
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        _output.print_json(record | {"results": rows})
    elif columns and csv is None:
        _output.print_table(columns)
