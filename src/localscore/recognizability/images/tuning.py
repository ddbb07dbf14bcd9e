"""End-to-end fine-tuning of a backbone and its head (the poster's stage 2): the public entry."""

from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from localscore import _checks
from localscore._files import writable_file
from localscore._machine import in_threads
from localscore._types import FilePath
from localscore.io.images import read_image
from localscore.recognizability.heads.training_set import TrainingSet
from localscore.recognizability.images.loading import Model, load_encoder
from localscore.recognizability.images.network import Network, trainable
from localscore.recognizability.images.recipe import Recipe


def fine_tune(
    files: Sequence[FilePath],
    embeddings: ArrayLike,
    labels: ArrayLike,
    backbone: Model,
    *,
    recipe: Recipe | None = None,
    gallery: ArrayLike | None = None,
    gallery_labels: ArrayLike | None = None,
    leave_one_out: bool = False,
    calibrate: bool = False,
    checkpoint: FilePath | None = None,
    progress: bool = False,
) -> Network:
    """Train a copy of a backbone, with two linear outputs, to minimise MSE(CCS) + MSE(CCAS).

    The outputs start from a ridge fit on the backbone's embeddings, which is epoch 0. The
    weights returned are those of the epoch with the lowest loss on held-out identities.

    Args:
        files: One image for each row of ``embeddings``.
        embeddings: From the original encoder, which defines the labels and need not be the
            backbone. Keep using that encoder for templates.
        labels: Each image's identity.
        backbone: A torch `Encoder`, or anything else that `load_encoder` takes but ONNX.
        recipe: The optimiser's settings and when to stop.
        gallery: As in `labels`.
        gallery_labels: As in `labels`.
        leave_one_out: As in `labels`.
        calibrate: Learn calibrated labels, as in `Head`.
        checkpoint: A file written after every epoch and every five minutes. If it exists, the
            run goes on from it, to the same weights as an unbroken run on the same CPU. Only
            ``epochs`` and ``patience`` may differ; other settings or data are refused.
        progress: Show a bar and each epoch's result on standard error.

    Returns:
        The network at its best epoch, with the history of every epoch.
    """
    _checks.extra("torch", "torch")
    from localscore.recognizability.images.trainer import Trainer

    data = TrainingSet.of(embeddings, labels, gallery, gallery_labels, leave_one_out, calibrate)
    if isinstance(files, str | Path) or len(files) != len(_checks.labels(labels)):
        raise ValueError("files must be a list with one image for each row of embeddings")
    saved = None if checkpoint is None else writable_file(checkpoint)
    encoder = trainable(load_encoder(backbone))
    if faults := [fault for fault in in_threads(_fault, [files[r] for r in data.rows]) if fault]:
        raise ValueError(f"{_checks.listing(faults, 3)}; mend these images or drop their rows")
    return Trainer(encoder, files, data, recipe or Recipe(), saved, progress).train()


def _fault(file: FilePath) -> str | None:
    try:
        read_image(file)
    except ValueError as error:
        return str(error)
    return None
