"""The ``localscore recognizability`` commands that can read images."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from localscore._kinds import PICTURE, RESULTS
from localscore.cli import recognizability_options as options
from localscore.cli._inputs import Labels, Seed, SimilarLabels
from localscore.cli._output import Force, Json, check_outputs

if TYPE_CHECKING:
    from localscore._types import Array
    from localscore.recognizability import Network, Prediction

AnyHead = Annotated[Path, typer.Option("--head", help="A file written by fit or tune.")]
Picture = Annotated[Path, typer.Option(help="The picture to write: PNG, PDF or SVG.")]


def tune(
    data: options.Data,
    backbone: Annotated[str, typer.Option(help="A timm name, or file.py:function for any module.")],
    out: Annotated[Path, typer.Option(help="The .safetensors file to save the network in.")],
    images: options.Images = None,
    labels: Labels = None,
    gallery: options.GalleryFile = None,
    leave_one_out: options.LeaveOneOut = False,
    calibrate: options.Calibrate = False,
    learning_rate: Annotated[
        float, typer.Option(help="The authors' suits a face backbone; try 6e-4 for ImageNet's.")
    ] = 1e-6,
    weight_decay: Annotated[float, typer.Option(help="AdamW's weight decay.")] = 1e-4,
    batch_size: options.BatchSize = 64,
    epochs: Annotated[int, typer.Option(help="The most passes over the images.")] = 20,
    patience: Annotated[int, typer.Option(help="Stop after this many epochs with no gain.")] = 3,
    held_out: Annotated[float, typer.Option(help="Share of identities to validate on.")] = 0.2,
    anneal: Annotated[float, typer.Option(help="Multiply the rate by this each epoch.")] = 1.0,
    augment: Annotated[
        bool, typer.Option("--augment", help="Mirror, shift, turn and zoom training images.")
    ] = False,
    checkpoint: Annotated[
        Path | None,
        typer.Option(help="Keep the checkpoint here, to extend the run with more epochs later."),
    ] = None,
    size: options.Size = None,
    mean: options.Mean = None,
    std: options.Std = None,
    bgr: options.Bgr = False,
    crop: options.Crop = None,
    weights: options.Weights = None,
    device: options.Device = "auto",
    seed: Seed = 0,
    similar_labels: SimilarLabels = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fine-tune a backbone and head on images, with labels from DATA's embeddings.

    If a run stops, the same command goes on from its last checkpoint.
    """
    from localscore.recognizability import Recipe, fine_tune

    recipe = Recipe(
        learning_rate, weight_decay, batch_size, epochs, patience, held_out, anneal, augment, seed
    )
    saved = checkpoint or out.with_name(f"{out.name}.partial")
    outputs = [(out, "network"), (saved, "fine-tuning checkpoint")]
    check_outputs(outputs, [data, labels, gallery, weights], force)
    samples, centres = options.with_centres(data, labels, gallery, similar_labels)
    network = fine_tune(
        options.image_files(samples, data, images),
        samples.embeddings,
        samples.labels,
        options.encoder(backbone, size, mean, std, bgr, crop, weights, device),
        recipe=recipe,
        leave_one_out=leave_one_out,
        calibrate=calibrate,
        checkpoint=saved,
        progress=True,
        **centres,
    )
    network.save(out, force=force)
    if checkpoint is None:
        saved.unlink()
    run = {"epochs": len(network.history) - 1, "best_epoch": network.epoch}
    history = [vars(result) for result in network.history]
    options.report({**run, **vars(network.validation), "history": history, "out": out}, as_json)


def predict(
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA", help="Embeddings; for a network, also a folder or CSV of images."
        ),
    ],
    head: AnyHead,
    out: Annotated[Path, typer.Option(help="The CSV file for each sample's CCS and CCAS.")],
    images: options.Images = None,
    backbone: options.OwnBackbone = None,
    batch_size: options.BatchSize = 64,
    device: options.Device = "auto",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Predict CCS and CCAS with a head or a fine-tuned network."""
    from localscore.io import read_embeddings
    from localscore.recognizability import Head
    from localscore.recognizability.sample_files import write_scores

    check_outputs([(out, RESULTS)], [data, head], force)
    model = options.any_head(head, backbone, device)
    partial, failures = out.with_name(f"{out.name}.partial"), 0
    if isinstance(model, Head):
        samples = read_embeddings(data, require_labels=False, similar_labels="distinct", mmap=True)
        keys, predicted = options.keys(samples), model.predict(samples.embeddings)
    else:
        keys, predicted, failures = _from_images(model, data, images, batch_size, partial)
    write_scores(out, keys, {"ccs": predicted.ccs, "ccas": predicted.ccas}, predicted.calibrated)
    if not isinstance(model, Head):
        from localscore.recognizability.images.embedding import remove_checkpoint

        remove_checkpoint(partial)
    counts = {"samples": len(predicted.ccs), "left_out": failures}
    means = {"mean_ccs": predicted.ccs.mean(), "mean_ccas": predicted.ccas.mean()}
    recognizable = (predicted.ccas > 0).sum()
    options.report({**counts, "ccas_above_0": recognizable, **means, "out": out}, as_json)


def _from_images(
    network: "Network", data: Path, images: Path | None, batch_size: int, partial: Path
) -> tuple[dict[str, "Array"], "Prediction", int]:
    from localscore.io import read_embeddings
    from localscore.io.images import list_images
    from localscore.recognizability import embed

    if data.suffix.lower() in (".npz", ".npy", ".mat", ".h5", ".hdf5", ".safetensors"):
        samples = read_embeddings(data, require_labels=False, similar_labels="distinct", mmap=True)
        keys, files = options.keys(samples), options.image_files(samples, data, images)
    else:
        listed = list_images(data, root=images)
        keys = {"path": listed.paths} | ({} if listed.labels is None else {"label": listed.labels})
        files = listed.files
    found = embed(files, network, batch_size=batch_size, checkpoint=partial, progress=True)
    options.list_failures(found.failures)
    keys = {name: values[found.readable] for name, values in keys.items()}
    return keys, network.as_prediction(found.embeddings), len(found.failures)


def sheet(
    scores: Annotated[
        Path, typer.Argument(metavar="SCORES", help="A table written by predict or label.")
    ],
    images: Annotated[Path, typer.Option(help="The folder that its paths start from.")],
    out: Picture,
    by: Annotated[str, typer.Option(help="The column to order by.")] = "ccs",
    count: Annotated[int, typer.Option(help="Images to show, at evenly spaced ranks.")] = 40,
    force: Force = False,
) -> None:
    """Draw a contact sheet of images in order of recognizability."""
    from localscore import _checks, figures
    from localscore.io import read_table
    from localscore.io.images import list_images
    from localscore.recognizability.sample_files import CALIBRATED, numbers

    check_outputs([(out, PICTURE)], [scores], force)
    files, table = list_images(scores, root=images).files, read_table(scores)
    name = CALIBRATED + by if CALIBRATED + by in table else by.lower()
    values = numbers(table[_checks.choice(name, "column", list(table.columns))], repr(name))
    figures.save(figures.contact_sheet(files, values, count=count, name=name), out)


def explain(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="The image to explain.")],
    head: AnyHead,
    out: Picture,
    model: Annotated[
        str | None, typer.Option(help="For a head written by fit: the model given to embed.")
    ] = None,
    grid: Annotated[int, typer.Option(help="Cells along each side of the saliency map.")] = 12,
    backbone: options.OwnBackbone = None,
    size: options.Size = None,
    mean: options.Mean = None,
    std: options.Std = None,
    bgr: options.Bgr = False,
    crop: options.Crop = None,
    weights: options.Weights = None,
    device: options.Device = "auto",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Draw a saliency map, and the prediction under growing blur and occlusion."""
    from localscore import figures, recognizability

    check_outputs([(out, PICTURE)], [image, head], force)
    loaded = options.any_head(head, backbone, device)
    encoder = model and options.encoder(model, size, mean, std, bgr, crop, weights, device)
    found = recognizability.explain(image, loaded, model=encoder, grid=grid)
    figures.save(figures.explanation_figure(found), out)
    details = {
        "degradation": found.degradation.to_dict("records"),
        **{f"saliency_{name}": values.tolist() for name, values in found.saliency.items()},
    }
    options.report({"ccs": found.ccs, "ccas": found.ccas, **details, "out": out}, as_json)
