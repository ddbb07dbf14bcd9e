"""``localscore score``: keep a watchlist, calibrate it, and search it or verify claims."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from localscore._kinds import RESULTS
from localscore.cli import _inputs, _output

if TYPE_CHECKING:
    from localscore.protocol.loading import Reader
    from localscore.scoring import Calibration, Gallery

Text = str | None


def _rate(text: str) -> Any:
    return typer.Option(metavar="RATE", help=text)


def command(
    gallery: Annotated[Path, typer.Option(help="Embeddings with labels, or a saved gallery.")],
    probes: _inputs.ProbesFile = None,
    top: Annotated[int, typer.Option(min=1, help="How many subjects to list for a probe.")] = 1,
    claim: Annotated[
        Text, typer.Option(help="Verify instead: the subject that all probes claim to be.")
    ] = None,
    claims: Annotated[
        Path | None, typer.Option(help="Verify instead: a labels file with each probe's claim.")
    ] = None,
    fpir: Annotated[Text, _rate("Calibrate searches to name this share of strangers.")] = None,
    far: Annotated[Text, _rate("Calibrate claims to accept this share of strangers'.")] = None,
    confidence: Annotated[
        Text, _rate("Make those rates upper bounds, as with 95%. 'none' undoes it.")
    ] = None,
    calibration_probes: Annotated[
        Path | None,
        typer.Option(help="Labelled samples like those to come, to calibrate on. They are saved."),
    ] = None,
    calibration_labels: Annotated[
        Path | None, typer.Option(help="A labels file for --calibration-probes.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Accept scores above this, in place of a calibration.")
    ] = None,
    method: Annotated[
        Text, typer.Option(help=f"{_inputs.METHODS_HELP}  [default: the saved one, or localscore]")
    ] = None,
    pooling: Annotated[
        Text, typer.Option(help=f"{_inputs.POOLINGS_HELP}  [default: the saved one, or center]")
    ] = None,
    k: Annotated[
        int | None,
        typer.Option(
            "--k", "-k", min=1, help="Which nearest sample.  [default: the saved k, or 1]"
        ),
    ] = None,
    background: _inputs.Background = None,
    enrolled_share: Annotated[
        str, _rate("The share of probes that are of enrolled people, for learned's probabilities.")
    ] = "50%",
    refit: Annotated[bool, typer.Option("--refit", help="Fit the method anew.")] = False,
    add: Annotated[Path | None, typer.Option(help="Enrol the embeddings in this file.")] = None,
    add_labels: Annotated[Path | None, typer.Option(help="A labels file for --add.")] = None,
    add_as: Annotated[Text, typer.Option(help="One label for all of --add.")] = None,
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
    similar_labels: _inputs.SimilarLabels = None,
    csv: Annotated[
        Path | None, typer.Option(help="Write the results here, not to the screen.")
    ] = None,
    force: _output.Force = False,
    as_json: _output.Json = False,
) -> None:
    """Calibrate a gallery, search it, verify claims, or enrol and remove subjects.

    \b
    localscore score --gallery faces.npz --fpir 1% --far 0.1% --save people.npz
    localscore score --gallery people.npz --probes new.npy
    localscore score --gallery people.npz --probes new.npy --claim ann
    localscore score --gallery people.npz --add new.npy --add-as bo --update
    """
    from localscore import _checks, _files, io
    from localscore.cli import score_results
    from localscore.protocol import loading
    from localscore.scoring import METHODS, POOLINGS

    _inputs.needs(probes, "--probes", claim=claim, claims=claims, threshold=threshold, csv=csv)
    _inputs.needs(add, "--add", add_labels=add_labels, add_as=add_as)
    _inputs.needs(calibration_probes, "--calibration-probes", calibration_labels=calibration_labels)
    _inputs.at_most_one(claim=claim, claims=claims, top=top > 1)
    _inputs.at_most_one(add_labels=add_labels, add_as=add_as)
    _inputs.at_most_one(save=save, update=update)
    _inputs.at_most_one(threshold=threshold, **({"fpir": fpir} if fpir else {"far": far}))
    if not (probes or save or update):
        raise ValueError("give --probes to score, or --save or --update to keep the gallery")
    if threshold is not None:
        _checks.number(threshold, "--threshold")
    texts = {"fpir": fpir, "far": far, "confidence": confidence}
    targets: dict[str, Any] = {
        name: None if text.lower() == "none" else _inputs.rate(text, name)
        for name, text in texts.items()
        if text is not None
    }
    words: dict[str, Any] = {"method": (METHODS, method), "pooling": (POOLINGS, pooling)}
    chosen: dict[str, Any] = {
        name: word if word is None or word in table else table.parse(word)
        for name, (table, word) in words.items()
    }
    own = {name: one for name, one in chosen.items() if one and not isinstance(one, str)}
    share = _inputs.rate(enrolled_share, "enrolled-share")
    saved = loading.is_saved(gallery)
    if update and not saved:
        raise ValueError(f"{gallery} is not a saved gallery; give --save FILE instead of --update")
    if saved and save and save.exists() and save.samefile(gallery):
        raise ValueError(f"to change {gallery} in place, give --update instead of --save")
    sources = [gallery, probes, claims, add, add_labels, templates, gallery_labels]
    sources += [calibration_probes, calibration_labels, background]
    _output.check_outputs([(save, "gallery"), (csv, RESULTS)], sources, force)

    reader, target = (
        _inputs.reader(columns, label_column, cameras, similar_labels),
        gallery if update else save,
    )
    if background is not None:
        chosen["method"] = reader.learned(background)
        _inputs.needs(
            method in (None, chosen["method"].name), "--method learned", background=background
        )
    with _files.locked(target) if target else contextlib.nullcontext():
        enrolled = reader.enrol(
            reader.gallery(gallery, gallery_labels, **own), similarity, clusters,
            None if saved and add else weights,
            None if templates is None else reader.samples(templates),
        )  # fmt: skip
        before = enrolled.calibration
        enrolled.use(**chosen, k=k)
        fitted = {str(one) for one, *_ in enrolled.enrolled.fits} - {str(enrolled.scoring.method)}
        if threshold is not None and method is None and fitted:
            raise ValueError(
                f"{gallery} scores with {enrolled.scoring.method}, but was also fitted for "
                f"{_checks.listing(fitted)}; say with --method which one the threshold is for"
            )
        if remove:
            enrolled.remove(loading.as_known(remove, enrolled))
        if add is not None:
            _add(enrolled, reader, add, add_labels, add_as, weights)
        if refit:
            enrolled.refit()
        if calibration_probes is not None:
            strangers = reader.samples(calibration_probes, calibration_labels, "probes")
            targets["probes"] = strangers.embeddings
            targets["probe_labels"] = loading.as_known(strangers.labels, enrolled)
        if targets:
            enrolled.calibrate(**({"fpir": None} if far and not before else {}) | targets)
        if target or threshold is None:
            _say_what_moved(before, enrolled.calibration)
        found = None
        if probes is not None:
            samples = reader.samples(probes, part="probes", labelled=False)
            claimed = (
                io.read_labels(claims) if claims else claim and [claim] * len(samples.embeddings)
            )
            found = score_results.scored(enrolled, samples, claimed, top, share)
        if target is not None:
            enrolled.save(target, force=force)
            _output.note(f"Saved {loading.size_of(enrolled)} to {target}")
    results = {} if found is None else score_results.decided(enrolled, found, threshold)
    score_results.show(results, enrolled, target, threshold is None, csv, as_json)


def _add(
    gallery: "Gallery", reader: "Reader", path: Path, labels: Path | None, label: Text,
    weights: Text,
) -> None:  # fmt: skip
    from localscore.io import like
    from localscore.protocol.loading import as_known

    if weights is None and gallery.enrolled.is_weighted:
        raise ValueError(f"the gallery is weighted, so name the weights in {path} with --weights")
    new = reader.samples(path, labels, labelled=label is None)
    known, cameras = gallery.enrolled.camera_names, new.cameras
    gallery.add(
        new.embeddings,
        as_known(new.labels if label is None else [label] * len(new.embeddings), gallery),
        cameras=None if known is None or cameras is None else like(cameras, known),
        weights=None if weights is None else new.column(weights),
    )


def _say_what_moved(before: "Calibration | None", now: "Calibration | None") -> None:
    if now is None or now is before:
        return
    earlier = before.asked() if before else {}
    for name, threshold in now.asked().items():
        old = earlier[name].value if name in earlier else None
        if threshold.value is None:
            _output.note(f"Decisions at {name} are refused from now on: {threshold.refusal}")
        else:
            was = None if old is None else str(earlier[name])
            moved = {None: "is", str(threshold): "stays at"}.get(was, f"moved from {was} to")
            _output.note(
                f"Calibrated {now.scoring} on {now.subjects:,} subjects: the threshold for {name} "
                f"{moved} {threshold}"
            )
