"""Image encoders behind one interface: a timm model, any torch module, or an ONNX file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from localscore import _checks
from localscore._catalogue import first_line
from localscore._types import Floats

Transform = Callable[[Image.Image], ArrayLike]
_LARGEST_SIDE = 4096
_ROUNDING = 2e-2  # GPUs convolve in TF32, which moves ResNet-50's output by about 5e-3.


@dataclass(frozen=True)
class Preprocessing:
    """Resize bilinearly, and compute (pixel / 255 − mean) / std.

    A field left as None takes the model's own value.

    Attributes:
        size: A side, or (height, width).
        mean: One value, or one per channel in the order that the model reads them.
        std: Likewise.
        bgr: The model reads blue, green, red.
        crop: Cut an image of another shape to its middle, or else stretch it. By default an ONNX
            model with a square input crops, as TransFIRA does, and so does timm.
    """

    size: int | Sequence[int] | None = None
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    bgr: bool = False
    crop: bool | None = None

    def completed(self, size: object, mean: ArrayLike, std: ArrayLike) -> "Preprocessing":
        """Fill the gaps with a model's own values, and check the result."""
        sides = _spread(size if self.size is None else self.size, "size", 2)
        means = _spread(mean if self.mean is None else self.mean, "mean", 3)
        stds = _spread(std if self.std is None else self.std, "std", 3)
        if max(_checks.count(side, "size") for side in sides) > _LARGEST_SIDE:
            raise ValueError(f"size is limited to {_LARGEST_SIDE} pixels a side, not {sides}")
        means = [_checks.number(value, "mean") for value in means]
        return replace(self, size=sides, mean=means, std=[_checks.positive(s, "std") for s in stds])

    def __call__(self, image: Image.Image) -> Floats:
        """Shape (3, height, width), in float32, once `completed`."""
        height, width = _spread(self.size, "size", 2)
        resize = ImageOps.fit if self.crop else Image.Image.resize
        pixels = np.asarray(resize(image, (width, height), Image.Resampling.BILINEAR)) / 255
        pixels = (pixels[..., :: -1 if self.bgr else 1] - np.array(self.mean)) / np.array(self.std)
        return np.asarray(pixels.transpose(2, 0, 1), np.float32)


def _spread(values: Any, name: str, length: int) -> list[Any]:
    if values is None:
        raise ValueError(f"the model does not state its input {name}; give it (--{name})")
    listed = np.ravel(values).tolist()
    if len(listed) not in (1, length):
        raise ValueError(f"{name} takes 1 or {length} values, not {len(listed)}")
    return list(listed * (length // len(listed)))


class Encoder(ABC):
    """A model with its own preprocessing. Make one with `load_encoder`."""

    transform: Transform

    def prepare(self, image: Image.Image) -> Floats:
        """The model's input for one RGB image."""
        return np.asarray(self.transform(image), np.float32)

    @abstractmethod
    def run(self, batch: Floats) -> Floats:
        """The unnormalised embeddings of stacked inputs."""

    def signature(self) -> Floats:
        """The embedding of a fixed pattern: it tries the model, and tells it from others."""
        y, x = np.mgrid[:120, :100]
        pattern = np.stack([2 * x + y, x * y // 16, 3 * y + 64 * (x // 10 % 2)], axis=-1) % 256
        try:
            found = self.run(self.prepare(Image.fromarray(pattern.astype(np.uint8)))[None])
        except Exception as error:  # Users' models may raise anything.
            raise ValueError(
                f"the model failed on a test image; check its input size ({first_line(error)})"
            ) from error
        if found.ndim not in (2, 3) or len(found) != 1 or not np.isfinite(found).all():
            raise ValueError(
                "the model must return finite embeddings of shape (images, dimensions), but for "
                f"one image it gave shape {found.shape}; end it with pooling"
            )
        return np.asarray(found[0])


class Flipped(Encoder):
    """The sum of an image's embedding and its mirror image's, as in InsightFace's IJB results."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def prepare(self, image: Image.Image) -> Floats:
        return np.stack([self._encoder.prepare(one) for one in (image, ImageOps.mirror(image))])

    def run(self, batch: Floats) -> Floats:
        return self._encoder.run(batch[:, 0].copy()) + self._encoder.run(batch[:, 1].copy())


def same_signature(first: Floats, second: Floats) -> bool:
    """Whether two signatures differ by no more than devices' rounding does."""
    if first.shape != second.shape:
        return False
    return bool(np.linalg.norm(first - second) <= _ROUNDING * np.linalg.norm(first))


def squeezed(output: Any) -> Floats:
    """A model's output in float32, without the unit axes that pooling leaves at the end."""
    found = np.asarray(output, np.float32)
    while found.ndim > 2 and found.shape[-1] == 1:
        found = found[..., 0]
    return found
