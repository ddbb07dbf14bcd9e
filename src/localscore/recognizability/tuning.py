"""End-to-end fine-tuning of a backbone and its head (the poster's stage 2): the public entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from localscore import _checks
from localscore._files import writable_file
from localscore._machine import in_threads
from localscore._types import FilePath
from localscore.io.images import read_image
from localscore.recognizability.encoders import load_encoder
from localscore.recognizability.network import Network, trainable
from localscore.recognizability.training_set import TrainingSet


@dataclass(frozen=True)
class Recipe:
    """How to train. The rate, decay and batch size are the authors'.

    Attributes:
        learning_rate: AdamW's. The default suits a backbone already trained on faces; one from
            ImageNet needs far more, such as 6e-4.
        weight_decay: AdamW's.
        batch_size: Images per step, at most.
        epochs: The most passes over the images.
        patience: Stop after this many epochs without a lower loss on the held-out identities.
        held_out: The share of the identities that is held out for that.
        anneal: Multiply the learning rate by this after each epoch. Our addition.
        augment: Mirror, shift, turn and zoom each training image a little at random, so that
            a few identities are not learned by heart. The network then predicts the mean
            over an image and its mirror image. Our addition.
        seed: Fixes the held-out identities, the order of the images and any dropout.
    """

    learning_rate: float = 1e-6
    weight_decay: float = 1e-4
    batch_size: int = 64
    epochs: int = 20
    patience: int = 3
    held_out: float = 0.2
    anneal: float = 1.0
    augment: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        _checks.positive(self.learning_rate, "learning_rate")
        if _checks.number(self.weight_decay, "weight_decay") < 0:
            raise ValueError(f"weight_decay must be 0 or more, not {self.weight_decay}")
        _checks.rate(self.held_out, "held_out")
        if _checks.positive(self.anneal, "anneal") > 1:
            raise ValueError(f"anneal must be at most 1, not {self.anneal}")
        for name, minimum in (("batch_size", 2), ("epochs", 0), ("patience", 1), ("seed", 0)):
            _checks.count(getattr(self, name), name, minimum)


def fine_tune(
    files: Sequence[FilePath],
    embeddings: Any,
    labels: Any,
    backbone: Any,
    *,
    recipe: Recipe | None = None,
    gallery: Any = None,
    gallery_labels: Any = None,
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
    """
    _checks.extra("torch", "torch")
    from localscore.recognizability.trainer import Trainer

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
