"""``localscore recognizability``: the group, and its commands that work on stored embeddings."""

from pathlib import Path
from typing import Annotated

import typer

from localscore._kinds import EMBEDDINGS, RESULTS
from localscore.cli import recognizability_evaluate, recognizability_images
from localscore.cli import recognizability_options as options
from localscore.cli._inputs import Labels, Seed, SimilarLabels
from localscore.cli._output import Force, Json, check_outputs

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="TransFIRA: predict how recognizable samples are, and build templates on it.",
)


@app.command()
def label(
    data: options.Data,
    out: Annotated[Path | None, typer.Option(help="Write each sample's labels as CSV.")] = None,
    labels: Labels = None,
    gallery: options.GalleryFile = None,
    leave_one_out: options.LeaveOneOut = False,
    calibrate: options.Calibrate = False,
    similar_labels: SimilarLabels = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Compute each sample's true CCS, NNCCS and CCAS."""
    from localscore import recognizability
    from localscore.recognizability.sample_files import write_scores

    check_outputs([(out, RESULTS)], [data, labels, gallery], force)
    samples, centres = options.with_centres(data, labels, gallery, similar_labels)
    names = samples.labels
    true = recognizability.labels(samples.embeddings, names, leave_one_out=leave_one_out, **centres)
    if not true.usable.any():
        raise ValueError("no identity has a second sample, so CCS means nothing; add samples")
    true = true.calibrated() if calibrate else true
    if out is not None:
        write_scores(out, options.keys(samples), vars(true), calibrate)
    means = {f"mean_{n}": getattr(true, n)[true.usable].mean() for n in ("ccs", "nnccs", "ccas")}
    counts = {"samples": len(names), "usable": true.usable.sum()}
    recognizable = (true.ccas[true.usable] > 0).sum()
    options.report({**counts, "ccas_above_0": recognizable, **means}, as_json)


@app.command()
def split(
    data: options.Data,
    train: Annotated[Path, typer.Option(help="The .npz file for the identities to fit on.")],
    test: Annotated[Path, typer.Option(help="The .npz file for the held-out identities.")],
    share: Annotated[float, typer.Option(help="Share of the identities to hold out.")] = 0.25,
    labels: Labels = None,
    seed: Seed = 0,
    similar_labels: SimilarLabels = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Divide the identities into a training and a test file."""
    from localscore.io import read_embeddings
    from localscore.recognizability import hold_out
    from localscore.recognizability.sample_files import write_samples

    check_outputs([(train, EMBEDDINGS), (test, EMBEDDINGS)], [data, labels], force)
    samples = read_embeddings(data, labels, similar_labels=similar_labels, mmap=True)
    held = hold_out(samples.labels, share=share, rng=seed)
    counts: dict[str, int] = {}
    for name, path, part in (
        ("train", train, samples.take(~held)),
        ("test", test, samples.take(held)),
    ):
        cameras = {} if part.cameras is None else {"cameras": part.cameras}
        write_samples(path, part.embeddings, {**part.extras, **cameras, "labels": part.labels})
        counts |= {f"{name}_identities": len(set(part.labels)), f"{name}_samples": len(part.labels)}
    options.report(counts, as_json)


@app.command()
def fit(
    data: options.Data,
    out: Annotated[Path, typer.Option(help="The file to save the head in, such as head.npz.")],
    kind: Annotated[str, typer.Option(help="kernel, or linear as in the poster.")] = "kernel",
    labels: Labels = None,
    gallery: options.GalleryFile = None,
    leave_one_out: options.LeaveOneOut = False,
    calibrate: options.Calibrate = False,
    landmarks: Annotated[int, typer.Option(help="Samples that anchor the kernel.")] = 1024,
    max_samples: Annotated[int, typer.Option(help="Subsample a larger training set.")] = 50_000,
    seed: Seed = 0,
    similar_labels: SimilarLabels = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fit a head on stored embeddings, validated on held-out identities."""
    from localscore.recognizability import Head

    head = Head(kind, calibrate=calibrate, landmarks=landmarks, max_samples=max_samples, rng=seed)
    check_outputs([(out, "head")], [data, labels, gallery], force)
    samples, centres = options.with_centres(data, labels, gallery, similar_labels)
    names = samples.labels
    head.fit(samples.embeddings, names, leave_one_out=leave_one_out, **centres).save(
        out, force=force
    )
    options.report({"kind": kind, **vars(head.validation), "out": out}, as_json)


app.command()(recognizability_images.tune)
app.command()(recognizability_images.predict)


@app.command()
def aggregate(
    data: options.Data,
    out: Annotated[Path, typer.Option(help="The .npz file for one embedding per template.")],
    head: options.HeadFile = None,
    scores: options.ScoresFile = None,
    method: Annotated[str, typer.Option(help="average, filter, weight or both.")] = "both",
    templates: options.TemplateColumn = None,
    media: options.MediaColumn = None,
    ijb_meta: options.IjbMeta = None,
    labels: Labels = None,
    similar_labels: SimilarLabels = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Filter and weight samples into one embedding per template."""
    from localscore.io import read_embeddings
    from localscore.recognizability import build_templates
    from localscore.recognizability.sample_files import write_samples
    from localscore.recognizability.templates.aggregation import template_labels

    check_outputs([(out, EMBEDDINGS)], [data, labels, head, scores, ijb_meta], force)
    if head is None and scores is None and method != "average":
        raise ValueError(f"--method {method} needs predictions; give --head or --scores")
    samples = read_embeddings(
        data, labels, require_labels=False, similar_labels=similar_labels, mmap=True
    )
    rows, ids, clips = options.grouped(samples, templates, media, ijb_meta)
    if ids is None:
        raise ValueError(
            f"{data} has no 'template' column; name another with --templates (label gives one "
            "template per identity), or give --ijb-meta"
        )
    owners = {"labels": template_labels(ids, samples.labels[rows])} if len(samples.labels) else {}
    predicted = options.prediction(samples, options.stored_head(head), scores)
    used = {} if predicted is None else vars(predicted.take(rows))
    built = build_templates(samples.embeddings[rows], ids, method=method, media=clips, **used)
    write_samples(out, built.embeddings, {"templates": built.ids, **owners})
    counts = {"samples": len(ids), "dropped": (built.weights == 0).sum()}
    summary = {"templates": len(built.ids), "emptied": built.emptied, "out": out}
    options.report({"method": method, **counts, **summary}, as_json)


app.command()(recognizability_evaluate.evaluate)
app.command()(recognizability_images.sheet)
app.command()(recognizability_images.explain)
