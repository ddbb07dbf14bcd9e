"""Why an image gets its prediction: what changes when parts are hidden or it is blurred.

Only forward passes are used, so a fine-tuned network and a head on an ONNX encoder are
explained in the same way.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import cast

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter, ImageStat

from localscore import _checks
from localscore._types import FilePath, Floats
from localscore.io.images import read_image
from localscore.recognizability.heads.head import Head
from localscore.recognizability.images.encoders import Encoder
from localscore.recognizability.images.loading import Model, load_encoder
from localscore.recognizability.images.network import Network

_LONGEST_SIDE = 1024
_BATCH = 16
_STEPS = 9
_MOST_BLUR = 0.08
_MOST_COVERED = 0.8


@dataclass(frozen=True, eq=False)
class Explanation:
    """One image's prediction, taken apart.

    Attributes:
        image: The image as it was read, at most 1,024 pixels a side.
        ccs: Its predicted CCS.
        ccas: Its predicted CCAS.
        saliency: For ``"ccs"`` and ``"ccas"``, shape (grid, grid): the mean fall in the
            prediction when a patch over that cell is hidden. Above 0, the cell helps.
        degradation: Columns kind, level, ccs and ccas. A ``"blur"`` level is the Gaussian's σ as
            a share of the shorter side; an ``"occlusion"`` level is the share of the height
            that is covered, from the bottom up.
    """

    image: Image.Image
    ccs: float
    ccas: float
    saliency: dict[str, Floats]
    degradation: pd.DataFrame


def explain(
    image: FilePath | Image.Image,
    head: Network | Head,
    *,
    model: "Model | None" = None,
    grid: int = 12,
) -> Explanation:
    """An occlusion saliency map, and the prediction under growing blur and occlusion.

    Hidden parts take the image's mean colour.

    Args:
        image: A file or a ``PIL.Image``.
        head: A `Network`, or a `Head` together with ``model``.
        model: The encoder whose embeddings a `Head` was fitted on, as `load_encoder` takes it.
        grid: Cells along each side of the map. A patch is a quarter of the image across.

    Returns:
        The image's prediction, its saliency maps and its degradation table.
    """
    if _checks.count(grid, "grid", 2) > 64:
        raise ValueError(f"grid is limited to 64 cells a side, not {grid}")
    if isinstance(head, Head) == (model is None):
        raise ValueError(
            "a head on stored embeddings needs the model that made them (--model), and a "
            "fine-tuned network takes none"
        )
    encoder = load_encoder(cast(Network, head) if model is None else model)
    encoder.signature()
    picture = image.convert("RGB") if isinstance(image, Image.Image) else read_image(image)
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))

    def predict(images: Iterable[Image.Image]) -> Floats:
        outputs = np.concatenate(list(_outputs(iter(images), encoder)))
        if isinstance(head, Head):
            predicted = head.predict(outputs)
            return np.column_stack([predicted.ccs, predicted.ccas])
        return outputs.astype(float)

    whole = predict([picture])[0]
    side = max(1, grid // 4)
    corners = [(y, x) for y in range(1 - side, grid) for x in range(1 - side, grid)]
    boxes = (np.array([x, y, x + side, y + side]) / grid for y, x in corners)
    falls = (whole - predict(_hidden(picture, box) for box in boxes)).reshape(
        grid + side - 1, -1, 2
    )
    cells = np.lib.stride_tricks.sliding_window_view(falls, (side, side), (0, 1)).mean(axis=(3, 4))

    blurs, covers = np.linspace(0, _MOST_BLUR, _STEPS), np.linspace(0, _MOST_COVERED, _STEPS)
    degraded = [
        picture.filter(ImageFilter.GaussianBlur(s * min(picture.size))) for s in blurs.tolist()
    ]
    degraded += [_hidden(picture, np.array([0, 1 - share, 1, 1])) for share in covers]
    table = pd.DataFrame(predict(degraded), columns=["ccs", "ccas"])
    table.insert(0, "level", np.r_[blurs, covers])
    table.insert(0, "kind", np.repeat(["blur", "occlusion"], _STEPS))
    saliency = {"ccs": cells[..., 0], "ccas": cells[..., 1]}
    return Explanation(picture, float(whole[0]), float(whole[1]), saliency, table)


def _outputs(images: Iterator[Image.Image], encoder: Encoder) -> Iterator[Floats]:
    while batch := [encoder.prepare(image) for image in islice(images, _BATCH)]:
        yield encoder.run(np.stack(batch))


def _hidden(image: Image.Image, box: Floats) -> Image.Image:
    """A copy with (left, top, right, bottom), as shares of the sides, in the mean colour."""
    left, top, right, bottom = np.rint(box.clip(0, 1) * np.tile(image.size, 2)).astype(int).tolist()
    covered = image.copy()
    covered.paste(tuple(map(round, ImageStat.Stat(image).mean)), (left, top, right, bottom))
    return covered
