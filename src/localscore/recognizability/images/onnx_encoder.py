"""ONNX files as encoders, with InsightFace's preprocessing by default."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from localscore import _checks
from localscore._catalogue import first_line
from localscore._log import understood
from localscore._machine import spans, thread_count
from localscore._types import Floats
from localscore.recognizability.images.encoders import (
    Encoder,
    Preprocessing,
    Transform,
    squeezed,
)

_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}
_INSIGHTFACE = 0.5, 0.5
# What a normalisation is made of: arithmetic with constants, and moving values about.
_FRONT = frozenset({
    "Add", "Sub", "Mul", "Div", "Neg", "Reciprocal", "BatchNormalization", "Constant", "Cast",
    "CastLike", "Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand",
    "Shape", "Gather", "Slice", "Split", "Concat",
})  # fmt: skip


class OnnxEncoder(Encoder):
    """Runs the graph's one image input to its first output."""

    def __init__(self, path: str, preprocessing: Preprocessing | Transform, device: str) -> None:
        runtime, onnx = _checks.extra("onnxruntime", "onnx"), _checks.extra("onnx", "onnx")
        if not Path(path).is_file():
            raise ValueError(f"cannot read {path}: no such file")
        providers = _providers(device, runtime.get_available_providers())
        with _usable(path):
            self._session = _session(path, providers)
        if device.startswith("cuda"):  # The runtime turns to the CPU when CUDA fails.
            self._session.disable_fallback()
            if "CUDAExecutionProvider" not in self._session.get_providers():
                raise ValueError(
                    f"ONNX Runtime could not start on {device}; check that onnxruntime-gpu matches "
                    "your CUDA and cuDNN, or use the cpu"
                )
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _TYPES:
            raise ValueError(f"{path} must take one floating-point input of shape (n, 3, h, w)")
        self._input = inputs[0]
        shape = [side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape]
        self._batch = shape[0]
        self._channels_last = shape[3] == 3 and shape[1] != 3
        if isinstance(preprocessing, Preprocessing):
            size = shape[1:3] if self._channels_last else shape[2:]
            sized = preprocessing.completed(size if all(size) else None, *_INSIGHTFACE)
            height, width = np.ravel(np.asarray(sized.size)).tolist()
            given = [1, height, width, 3] if self._channels_last else [1, 3, height, width]
            scale = _INSIGHTFACE
            if preprocessing.mean is None or preprocessing.std is None:
                with _usable(path):
                    trial = [own or side for own, side in zip(shape, given, strict=True)]
                    scale = _pixel_scale(path, onnx, self._input, trial)
            crop = height == width if sized.crop is None else sized.crop
            preprocessing = replace(preprocessing.completed(sized.size, *scale), crop=crop)
        self.transform = preprocessing

    def run(self, batch: Floats) -> Floats:
        batch = batch.transpose(0, 2, 3, 1) if self._channels_last else batch
        step = self._batch or len(batch)
        outputs = []
        for span in spans(len(batch), step):
            # A graph with a fixed batch size gets a short batch filled up with repeats.
            filled = np.resize(batch[span], (step, *batch.shape[1:]))
            feed = {self._input.name: filled.astype(_TYPES[self._input.type], copy=False)}
            outputs.append(self._session.run(None, feed)[0][: span.stop - span.start])
        return squeezed(np.concatenate(outputs))


@contextlib.contextmanager
def _usable(path: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The runtime's errors share no narrower base.
        raise ValueError(f"{path} is not a usable ONNX model ({first_line(error)})") from error


def _pixel_scale(path: str, onnx: Any, image: Any, shape: list[int]) -> tuple[float, float]:
    """The mean and standard deviation that leave a graph's own normalisation to do its job.

    The arithmetic between the input and the first real layer is run on a black and a white image,
    which shows what it does however it is spelled.
    """
    model = onnx.load(path, load_external_data=False)
    graph, front = model.graph, []
    known, carrying = {image.name, "", *(one.name for one in graph.initializer)}, {image.name}
    end = graph.output[0].name
    for node in graph.node:
        if node.op_type in _FRONT and known.issuperset(node.input):
            front.append(node)
            known.update(node.output)
            if node.op_type != "Shape" and carrying.intersection(node.input):
                carrying.update(node.output)
        elif taken := [name for name in node.input if name in carrying]:
            end = taken[0]
            break
    if end == image.name or end not in carrying:
        return _INSIGHTFACE
    needed, helper = {name for node in front for name in node.input}, onnx.helper
    constants = [one for one in graph.initializer if one.name in needed]
    inputs = [one for one in graph.input if one.name == image.name]
    start = helper.make_model(
        helper.make_graph(front, "front", inputs, [onnx.ValueInfoProto(name=end)], constants),
        opset_imports=model.opset_import,
        ir_version=max(model.ir_version, 4),  # From 4, constants need not be inputs too.
    )
    onnx.load_external_data_for_model(start, str(Path(path).parent))
    session = _session(start.SerializeToString(), ["CPUExecutionProvider"])
    feeds = ({image.name: np.full(shape, level, _TYPES[image.type])} for level in (0, 1))
    at_0, at_1 = (float(session.run(None, feed)[0].mean(dtype=float)) for feed in feeds)
    gain = at_1 - at_0
    centre = -at_0 / gain if gain else 0.0
    if 0 < abs(gain) < 1 / 16 or centre > 2:
        understood(path, "it normalises its own input, so it is given pixels from 0 to 255")
        return 0.0, 1 / 255
    if abs(gain) > 16 or centre > 0.25:
        understood(path, "it normalises its own input, so it is given pixels from 0 to 1")
        return 0.0, 1.0
    return _INSIGHTFACE


def _session(model: str | bytes, providers: list[Any]) -> Any:
    runtime = _checks.extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    options.log_severity_level = 3  # ArcFace's files declare one output row, and warn on more.
    return runtime.InferenceSession(model, options, providers=providers)


def _providers(device: str, available: list[str]) -> list[Any]:
    kind, _, index = device.partition(":")
    _checks.choice(kind, "device for ONNX", ("auto", "cpu", "cuda"))
    if kind != "cpu" and "CUDAExecutionProvider" in available:
        return [("CUDAExecutionProvider", {"device_id": int(index or 0)}), "CPUExecutionProvider"]
    if kind == "cuda":
        raise ValueError("this ONNX Runtime has no CUDA; install onnxruntime-gpu, or use the cpu")
    return ["CPUExecutionProvider"]
