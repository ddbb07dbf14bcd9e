"""A backbone with the poster's two linear outputs, and the file that holds one."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from localscore import _checks
from localscore._files import atomic, check_stamp, stamp, to_json
from localscore._kinds import require_replaceable
from localscore._types import FilePath, Floats
from localscore.recognizability.heads.prediction import Prediction, Validation
from localscore.recognizability.images.embedding import embed
from localscore.recognizability.images.encoders import Encoder, Preprocessing, Transform
from localscore.recognizability.images.loading import Model, load_encoder
from localscore.recognizability.sigmoid import Calibration

if TYPE_CHECKING:
    from torch import Tensor

    from localscore.recognizability.images.torch_encoder import TorchEncoder

_FORMAT = ("network", 1)


class Network(Encoder):
    """Predicts CCS and CCAS from an image. Get one from `fine_tune` or `Network.load`.

    As an `Encoder` it gives the two predictions as a row, so `embed` runs it over large
    collections with a checkpoint and a list of unreadable files.

    Attributes:
        history: The result on the held-out identities after each epoch, from epoch 0.
        epoch: Which of those these weights are from.
        calibration: The sigmoid, if it was trained on calibrated labels.
        mirror: Whether a prediction is the mean over the image and its mirror image.
    """

    def __init__(
        self, backbone: "TorchEncoder", calibration: Calibration | None, mirror: bool
    ) -> None:
        import torch

        self.backbone, self.transform = backbone, backbone.transform
        self.calibration, self.mirror = calibration, mirror
        self.history: list[Validation] = []
        self.epoch = 0
        self.head = torch.nn.Linear(backbone.signature().size, 2, device=backbone.device)
        self.layers = torch.nn.ModuleDict({"backbone": backbone.module, "head": self.head})

    @property
    def validation(self) -> Validation:
        """How these weights did on the held-out identities."""
        return self.history[self.epoch]

    def forward(self, batch: "Tensor") -> "Tensor":
        """CCS and CCAS, shape (n, 2), from the unnormalised embedding, with gradients."""
        outputs: Tensor = self.head(self.backbone.forward(batch).flatten(1))
        return outputs

    def run(self, batch: Floats) -> Floats:
        weight, bias = (part.detach().cpu().numpy() for part in self.head.parameters())
        rows = self.backbone.run(batch)
        if self.mirror:
            rows = (rows + self.backbone.run(batch[..., ::-1].copy())) / 2
        outputs: Floats = rows.reshape(len(batch), -1) @ weight.T + bias
        return outputs

    def predict(
        self, files: Sequence[FilePath], *, batch_size: int = 64, progress: bool = False
    ) -> Prediction:
        """Predicted ``.ccs`` and ``.ccas`` for each image file. An unreadable one is an error."""
        found = embed(files, self, batch_size=batch_size, progress=progress)
        if found.failures:
            raise ValueError(_checks.listing(found.failures.values(), 3))
        return self.as_prediction(found.embeddings)

    def as_prediction(self, outputs: Floats) -> Prediction:
        """Name the two columns that `embed` gives for this network."""
        ccs, ccas = outputs.astype(float).T
        return Prediction(ccs, ccas, self.calibration is not None)

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Write it atomically, as ``.safetensors``. ``force`` replaces a file of another kind."""
        header = {
            **self.backbone.origin,
            "calibration": self.calibration and vars(self.calibration),
            "history": [vars(result) for result in self.history],
            "epoch": self.epoch,
            "mirror": self.mirror,
        }
        save_tensors(path, _FORMAT, header, self.layers.state_dict(), force)

    @classmethod
    def load(
        cls,
        path: FilePath,
        *,
        backbone: "Model | None" = None,
        preprocessing: Transform | None = None,
        device: str = "auto",
    ) -> "Network":
        """Read what `save` wrote. Nothing is unpickled, and no code named in the file is run.

        Args:
            path: The file.
            backbone: Needed unless it was a timm name: the module or ``"file.py:function"``.
            preprocessing: Needed only if training was given a function for it.
            device: As in `load_encoder`.
        """
        _checks.extra("torch", "torch")
        from localscore.recognizability.images import torch_encoder

        header, tensors = read_stamped(path, _FORMAT)
        try:
            settings, sigmoid = header["preprocessing"], header["calibration"]
            transform = preprocessing or Preprocessing(**(settings or {}))
            calibration = sigmoid and Calibration(**sigmoid)
            history = [Validation.stored(result) for result in header["history"]]
            epoch, name = range(len(history))[header["epoch"]], header["timm"]
            mirror = bool(header["mirror"])
        except (KeyError, TypeError, IndexError) as error:
            raise ValueError(f"{path} is a damaged network: wrong field {error}") from error
        if backbone is not None:
            encoder = trainable(load_encoder(backbone, preprocessing=transform, device=device))
        elif name is not None:
            encoder = torch_encoder.from_timm(str(name), transform, None, device, False)
        else:
            raise ValueError(
                f"{path} was tuned from your own module; name it again as backbone (--backbone)"
            )
        if settings is None and encoder.origin["preprocessing"] is not None:
            raise ValueError(f"{path} was tuned with your own transform; pass it as preprocessing")
        network = cls(encoder, calibration, mirror)
        torch_encoder.load_state(network.layers, tensors, path)
        network.history, network.epoch = history, epoch
        return network


def trainable(encoder: Encoder) -> "TorchEncoder":
    """The same encoder, once it is known to be a torch one."""
    _checks.extra("torch", "torch")
    from localscore.recognizability.images.torch_encoder import TorchEncoder

    if not isinstance(encoder, TorchEncoder):
        raise ValueError(
            "only a timm model or a torch module can be fine-tuned. Keep the ONNX model's "
            "embeddings for the labels, and tune another backbone on them"
        )
    return encoder


def save_tensors(
    path: FilePath,
    kind: tuple[str, int],
    header: Mapping[str, Any],
    tensors: Mapping[str, "Tensor"],
    force: bool = False,
) -> None:
    """Atomically write tensors with a versioned JSON header."""
    require_replaceable(path, kind[0], force)
    # Copies, because safetensors refuses tensors that share memory.
    copies = {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
    fields = {"localscore": to_json({**stamp(*kind), **header})}
    with atomic(path) as stream:
        stream.write(_checks.extra("safetensors.torch", "torch").save(copies, fields))


def read_stamped(
    path: FilePath, kind: tuple[str, int]
) -> tuple[dict[str, Any], dict[str, "Tensor"]]:
    """The header and tensors of `save_tensors`."""
    from localscore.recognizability.images.torch_encoder import read_tensors

    tensors, fields = read_tensors(path)
    try:
        header = json.loads(fields.get("localscore", "null"))
    except json.JSONDecodeError:
        header = None
    check_stamp(header, *kind, path)
    return header, tensors
