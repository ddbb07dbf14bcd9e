"""``localscore embed``: from images to a file of embeddings."""

from pathlib import Path
from typing import Annotated

import typer

from localscore._kinds import EMBEDDINGS
from localscore.cli import recognizability_options as options
from localscore.cli._output import Force, Json, check_outputs


def command(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="IMAGES",
            help="A folder with a subfolder per identity, or a CSV with path and label columns.",
        ),
    ],
    model: Annotated[
        str, typer.Option(help="A timm name, an .onnx file, or file.py:function for any module.")
    ],
    out: Annotated[Path, typer.Option(help="The .npz file to write.")],
    images: Annotated[
        Path | None, typer.Option(help="Where a CSV's paths start.  [default: its own folder]")
    ] = None,
    size: options.Size = None,
    mean: options.Mean = None,
    std: options.Std = None,
    bgr: options.Bgr = False,
    crop: options.Crop = None,
    weights: options.Weights = None,
    flip: Annotated[
        bool, typer.Option("--flip", help="Add each mirror image's embedding, as InsightFace does.")
    ] = False,
    batch_size: options.BatchSize = 64,
    device: options.Device = "auto",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Embed images with a timm model, a torch module or an ONNX file.

    Unreadable images are listed and left out. If a run stops, the same command goes on from
    where it was.
    """
    from localscore.io.images import list_images
    from localscore.recognizability import embed
    from localscore.recognizability.images.embedding import remove_checkpoint
    from localscore.recognizability.sample_files import write_samples

    check_outputs([(out, EMBEDDINGS)], [source, weights, Path(model)], force)
    listed = list_images(source, root=images)
    encoder = options.encoder(model, size, mean, std, bgr, crop, weights, device)
    partial = out.with_name(f"{out.name}.partial")
    found = embed(
        listed.files, encoder, flip=flip, batch_size=batch_size, checkpoint=partial, progress=True
    )
    options.list_failures(found.failures)
    columns = {**listed.extras, "labels": listed.labels, "paths": listed.paths}
    kept = {name: values[found.readable] for name, values in columns.items() if values is not None}
    write_samples(out, found.embeddings, kept)
    remove_checkpoint(partial)
    failures = [{"path": listed.paths[row], "reason": why} for row, why in found.failures.items()]
    summary = {
        "images": len(found.embeddings),
        "identities": len(set(kept.get("labels", ()))),
        "dimensions": found.embeddings[0].size,
        "resumed": found.resumed,
        "left_out": len(failures),
        "unreadable": failures,
        "out": out,
    }
    options.report(summary, as_json)
