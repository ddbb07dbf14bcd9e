"""Options that ``embed`` and the ``recognizability`` commands share, and what they load."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from localscore.cli._output import note, print_json, print_table

if TYPE_CHECKING:
    from localscore._types import Array
    from localscore.io import Embeddings
    from localscore.recognizability import Encoder, Head, Network, Prediction

Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="Embeddings: an array file, a table or JSON.")
]
GalleryFile = Annotated[
    Path | None, typer.Option("--gallery", help="Take the centres from these embeddings.")
]
LeaveOneOut = Annotated[
    bool, typer.Option("--leave-one-out", help="Take each sample out of its own centre.")
]
Calibrate = Annotated[
    bool, typer.Option("--calibrate", help="Use sigmoid-calibrated labels, as for bodies.")
]
HeadFile = Annotated[Path | None, typer.Option("--head", help="A head written by fit.")]
ScoresFile = Annotated[Path | None, typer.Option("--scores", help="A table written by predict.")]
TemplateColumn = Annotated[
    str | None,
    typer.Option("--templates", help="DATA's column of template ids.  [default: template]"),
]
MediaColumn = Annotated[
    str | None, typer.Option("--media", help="DATA's column of media ids, to pool media first.")
]
IjbMeta = Annotated[
    Path | None, typer.Option(help="IJB's *_face_tid_mid.txt, for templates and media.")
]

Images = Annotated[Path | None, typer.Option(help="The folder that DATA's paths start from.")]
Size = Annotated[str | None, typer.Option(help="Input size, as 112 or HEIGHTxWIDTH.")]
Mean = Annotated[str | None, typer.Option(help="Pixel mean on a 0-1 scale: 0.5, or R,G,B.")]
Std = Annotated[str | None, typer.Option(help="Pixel standard deviation, likewise.")]
Bgr = Annotated[bool, typer.Option("--bgr", help="The model reads blue, green, red.")]
Crop = Annotated[
    bool | None,
    typer.Option(
        "--crop/--stretch",
        help="Fit an image of another shape.  [default: crop for timm and square ONNX inputs]",
        show_default=False,
    ),
]
Weights = Annotated[Path | None, typer.Option(help="Load this .safetensors file into the model.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:1 or mps.")]
BatchSize = Annotated[int, typer.Option(min=1, help="Images at a time.")]
OwnBackbone = Annotated[
    str | None,
    typer.Option("--backbone", help="file.py:function, for a network tuned from your own module."),
]


def encoder(
    model: str,
    size: str | None,
    mean: str | None,
    std: str | None,
    bgr: bool,
    crop: bool | None,
    weights: Path | None,
    device: str,
) -> "Encoder":
    """The model with the preprocessing that the flags describe."""
    from localscore.recognizability import Preprocessing, load_encoder

    settings = _numbers(size, "size", int), _numbers(mean, "mean"), _numbers(std, "std")
    preprocessing = Preprocessing(*settings, bgr, crop)
    return load_encoder(model, preprocessing=preprocessing, weights=weights, device=device)


def _numbers(text: str | None, name: str, kind: type = float) -> list[Any] | None:
    try:
        return None if text is None else [kind(n) for n in text.replace("x", ",").split(",")]
    except ValueError:
        raise ValueError(f"--{name} takes numbers separated by commas, not {text!r}") from None


def any_head(path: Path, backbone: str | None, device: str) -> "Head | Network":
    """A fine-tuned network or a head on stored embeddings, whichever the file holds."""
    from localscore._files import numpy_errors
    from localscore.recognizability import Head, Network

    with numpy_errors(path), path.open("rb") as stream:
        is_safetensors = stream.read(9)[8:] == b"{"
    return (
        Network.load(path, backbone=backbone, device=device) if is_safetensors else Head.load(path)
    )


def stored_head(path: Path | None) -> "Head | None":
    """A head on stored embeddings, with a hint for a network given in its place."""
    from localscore.recognizability import Head

    if path is None:
        return None
    if path.suffix == ".safetensors":
        raise ValueError(f"{path} is a network; run predict with it, and pass that as --scores")
    return Head.load(path)


def with_centres(
    data: Path, labels: Path | None, gallery: Path | None, similar: str | None
) -> tuple["Embeddings", dict[str, Any]]:
    """The samples to label, and the keyword arguments that take centres from ``gallery``."""
    import numpy as np

    from localscore._labels import reconciled
    from localscore.io import comparable, read_embeddings

    read = partial(read_embeddings, similar_labels=similar, mmap=True)
    if gallery is None:
        return read(data, labels), {}
    samples, enrolled = read(data, labels, part="probes"), read(gallery, part="gallery")
    names, gallery_labels = comparable(samples.labels, enrolled.labels)
    centres = {"gallery": enrolled.embeddings, "gallery_labels": gallery_labels}
    return replace(samples, labels=reconciled(names, similar, np.unique(gallery_labels))), centres


def keys(samples: "Embeddings") -> dict[str, "Array"]:
    """Whichever of a path and a label the samples have."""
    paths = samples.extras.get("paths", samples.extras.get("path"))
    found = {} if paths is None else {"path": paths.astype(str)}
    return found | ({"label": samples.labels} if len(samples.labels) else {})


def column(samples: "Embeddings", name: str) -> "Array":
    """One of the samples' other columns, or their labels or cameras."""
    from localscore._checks import choice

    columns = samples.extras | keys(samples)
    if samples.cameras is not None:
        columns["camera"] = samples.cameras
    return columns[choice(name.lower(), "column", columns)]


def image_files(samples: "Embeddings", data: Path, images: Path | None) -> list[Path]:
    """Each sample's image."""
    if (paths := keys(samples).get("path")) is None:
        raise ValueError(f"{data} has no 'paths' to its images; write it with localscore embed")
    files = [(images or data.parent) / path for path in paths.tolist()]
    if not any(file.exists() for file in files):
        raise ValueError(f"{files[0]} does not exist; name the images' folder with --images")
    return files


def prediction(
    samples: "Embeddings", head: "Head | None", scores: Path | None
) -> "Prediction | None":
    """The samples' recognizability, from --head or --scores."""
    from localscore.recognizability.sample_files import read_prediction

    if head is not None and scores is not None:
        raise ValueError("give --head or --scores, not both")
    if scores is not None:
        return read_prediction(scores, keys(samples), len(samples.embeddings))
    return None if head is None else head.predict(samples.embeddings)


def grouped(
    samples: "Embeddings", templates: str | None, media: str | None, ijb_meta: Path | None
) -> tuple["Array | slice", "Array | None", "Array | None"]:
    """The rows in use, with each one's template and medium where those are known."""
    import numpy as np

    from localscore.io.ijb import read_membership

    if ijb_meta is None:
        templates = templates or next(
            (n for n in samples.extras if n.rstrip("s") == "template"), None
        )
        ids, clips = (
            None if name is None else column(samples, name) for name in (templates, media)
        )
        return slice(None), ids, clips
    if templates or media:
        raise ValueError("--ijb-meta gives the templates and media; leave out the other options")
    listed, count = read_membership(ijb_meta), len(samples.embeddings)
    rows = listed.rows_in(keys(samples).get("path"), count)
    in_order = np.array_equal(rows, np.arange(count))  # A slice then spares a memory map a copy.
    return slice(None) if in_order else rows, listed.templates, listed.media


def list_failures(failures: dict[int, str]) -> None:
    """Name every image that was left out, on standard error."""
    for reason in failures.values():
        note(f"Left out: {reason}")


def report(fields: dict[str, Any], as_json: bool) -> None:
    """Print named results, as JSON or one to a line."""
    if as_json:
        print_json(fields)
    else:
        plain = {name: value for name, value in fields.items() if not isinstance(value, list)}
        print_table({"result": list(plain), "value": list(plain.values())})
