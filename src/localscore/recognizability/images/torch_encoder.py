"""timm models and other torch modules as encoders. Import it once the extra is known to exist."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from localscore import _checks
from localscore._catalogue import first_line
from localscore._types import FilePath, Floats
from localscore.recognizability.images.encoders import (
    Encoder,
    Preprocessing,
    Transform,
    squeezed,
)

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class TorchEncoder(Encoder):
    """A module on a device.

    Attributes:
        module: Maps a batch of inputs to embeddings, or to a tuple that starts with them.
        origin: What rebuilds it: ``timm``, its name there, and ``preprocessing``, its settings.
            Either is None where only the user's own code can.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        transform: Transform,
        device: torch.device,
        origin: Mapping[str, Any],
    ) -> None:
        self.module, self.transform = module.to(device), transform
        self.device, self.origin = device, origin

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        """The embeddings as a tensor on the device, with gradients."""
        weight = next((p for p in self.module.parameters() if p.is_floating_point()), batch)
        output = self.module(batch.to(self.device, weight.dtype))
        found: torch.Tensor = output[0] if isinstance(output, tuple | list) else output
        return found.float()

    def run(self, batch: Floats) -> Floats:
        modes = [(part, part.training) for part in self.module.modules()]
        self.module.eval()
        try:
            with torch.no_grad():
                return squeezed(self.forward(torch.from_numpy(batch)).cpu().numpy())
        finally:
            for part, training in modes:
                part.training = training


def choose_device(name: str) -> torch.device:
    """The named device, once it is known to work. ``"auto"`` prefers CUDA, then Apple's MPS."""
    if name == "auto":
        usable = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
        name = next((kind for kind, present in usable.items() if present), "cpu")
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f"cannot use the device {name!r}; try cpu ({first_line(error)})"
        ) from error


def from_module(
    module: Any, preprocessing: Preprocessing | Transform, weights: FilePath | None, device: str
) -> TorchEncoder:
    """Wrap a module. One made by timm brings its published preprocessing."""
    if not isinstance(module, torch.nn.Module):
        raise ValueError(
            "the model must be a timm name, an .onnx file, a torch module or file.py:function, "
            f"not {type(module).__name__}"
        )
    if weights is not None:
        load_state(module, read_tensors(weights)[0], weights)
    transform, settings = preprocessing, None
    if isinstance(preprocessing, Preprocessing):
        if hasattr(module, "pretrained_cfg"):
            transform, preprocessing = _timm_transform(module, preprocessing)
        else:
            transform = preprocessing = preprocessing.completed(None, *_IMAGENET)
        settings = vars(preprocessing)
    origin = {"timm": None, "preprocessing": settings}
    return TorchEncoder(module, transform, choose_device(device), origin)


def from_timm(
    name: str,
    preprocessing: Preprocessing | Transform,
    weights: FilePath | None,
    device: str,
    pretrained: bool,
) -> TorchEncoder:
    """A timm model without its classifier. Only ``pretrained`` downloads its weights."""
    timm = _checks.extra("timm", "torch")
    choose_device(device)
    known = name.removeprefix("timm/")
    source = known if timm.is_model(known) or ":" in name or "/" not in name else f"hf-hub:{name}"
    options: dict[str, Any] = {"pretrained": pretrained, "num_classes": 0}
    try:
        published = timm.get_pretrained_cfg(source) if timm.is_model(source) else None
        size = getattr(preprocessing, "size", None)
        if size is not None and published and published.fixed_input_size:
            options["img_size"] = tuple(np.resize(size, 2).tolist())
        module = timm.create_model(source, **options)
    except Exception as error:  # timm, the hub and its HTTP client each raise their own.
        raise ValueError(
            f"cannot load the timm model {name!r}; check the name and the connection to Hugging "
            f"Face ({first_line(error)})"
        ) from error
    encoder = from_module(module, preprocessing, weights, device)
    encoder.origin = {**encoder.origin, "timm": name}
    return encoder


def _timm_transform(module: Any, asked: Preprocessing) -> tuple[Transform, Preprocessing]:
    data = _checks.extra("timm.data", "torch")
    config = data.resolve_model_data_config(module)
    used = asked.completed(config["input_size"][1:], config["mean"], config["std"])
    if used.bgr or used.crop is False:
        raise ValueError(
            "timm models read RGB, cropped as published; leave out bgr and stretch, or pass a "
            "transform of your own"
        )
    config.update(input_size=(3, *np.asarray(used.size).tolist()), mean=used.mean, std=used.std)
    return data.create_transform(**config), used


def read_tensors(path: FilePath) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    """The tensors and the text fields of a ``.safetensors`` file."""
    safetensors = _checks.extra("safetensors", "torch")
    try:
        with safetensors.safe_open(path, "pt") as stored:
            names = stored.keys()
            # Copies, since a tensor keeps its file mapped, and Windows then refuses to replace it.
            tensors = {name: stored.get_tensor(name).clone() for name in names}
            return tensors, stored.metadata() or {}
    except (safetensors.SafetensorError, OSError) as error:
        raise ValueError(f"cannot read {path} as safetensors ({first_line(error)})") from error


def load_state(module: torch.nn.Module, state: Mapping[str, torch.Tensor], path: FilePath) -> None:
    """Load every weight that the module has. Spare ones, such as a classifier's, are ignored."""
    wrong = [
        name
        for name, tensor in module.state_dict().items()
        if name not in state or state[name].shape != tensor.shape
    ]
    if wrong:
        raise ValueError(
            f"{path} belongs to another model: {_checks.listing(wrong, 3)} are missing or have "
            "another shape"
        )
    module.load_state_dict(state, strict=False)
