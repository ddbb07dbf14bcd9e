"""From a model, or its name, to an encoder."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from localscore import _checks
from localscore._catalogue import named
from localscore._types import FilePath
from localscore.recognizability.images.encoders import Encoder, Preprocessing, Transform

if TYPE_CHECKING:
    from torch.nn import Module

Model: TypeAlias = "Encoder | FilePath | Module | tuple[Module, Transform]"
"""Whatever `load_encoder` takes."""

_PICKLES = (".pt", ".pth", ".pt2", ".pkl", ".ckpt", ".bin")


def load_encoder(
    model: Model,
    *,
    preprocessing: Preprocessing | Transform | None = None,
    weights: FilePath | None = None,
    device: str = "auto",
) -> Encoder:
    """An encoder from a model or its name.

    Args:
        model: A timm name such as ``"timm/resnet18.a1_in1k"``; an ``.onnx`` file; a torch
            module; or ``"file.py:function"`` or ``"package.module:function"``, which is run
            and returns a module or a (module, transform) pair. An `Encoder` is returned as is.
        preprocessing: Overrides of the model's own preprocessing, or any function from an RGB
            ``PIL.Image`` to the model's input. timm models use their published settings, ONNX
            files InsightFace's, and other modules need a size and default to ImageNet's values.
        weights: A ``.safetensors`` file to load into a timm model or a torch module.
        device: ``"auto"`` (a GPU if there is one), ``"cpu"``, ``"cuda"``, ``"cuda:1"``, ...

    Returns:
        The encoder, for `embed`, `fine_tune` or `explain`.
    """
    if isinstance(model, Encoder):
        return model
    preprocessing = Preprocessing() if preprocessing is None else preprocessing
    name = str(model) if isinstance(model, str | Path) else ""
    if name.lower().endswith(".onnx"):
        from localscore.recognizability.images.onnx_encoder import OnnxEncoder

        if weights is not None:
            raise ValueError("an ONNX file holds its own weights; leave out weights")
        return OnnxEncoder(name, preprocessing, device)
    if any(str(path).lower().endswith(_PICKLES) for path in (name, weights)):
        raise ValueError(
            "PyTorch's own files are pickles, which are never loaded. Export the model to ONNX, "
            "save its weights as .safetensors, or build it in a function: file.py:function"
        )
    _checks.extra("torch", "torch")
    from localscore.recognizability.images import torch_encoder

    if name and (":" not in name or name.startswith(("hf-hub:", "hf_hub:", "local-dir:"))):
        return torch_encoder.from_timm(name, preprocessing, weights, device, weights is None)
    module = named(name, "model", call=True) if name else model
    if isinstance(module, tuple) and len(module) == 2:
        if preprocessing != Preprocessing():
            raise ValueError("this model brings its own transform; leave out size, mean and std")
        module, preprocessing = module
    return torch_encoder.from_module(module, preprocessing, weights, device)
