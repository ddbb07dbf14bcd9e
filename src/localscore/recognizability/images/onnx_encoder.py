"""ONNX files as encoders, with InsightFace's preprocessing by default."""

from pathlib import Path
from typing import Any

import numpy as np

from localscore import _checks
from localscore._catalogue import first_line
from localscore._machine import spans, thread_count
from localscore._types import Floats
from localscore.recognizability.images.encoders import (
    Encoder,
    Preprocessing,
    Transform,
    squeezed,
)

_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}


class OnnxEncoder(Encoder):
    """Runs the graph's one image input to its first output."""

    def __init__(self, path: str, preprocessing: Preprocessing | Transform, device: str) -> None:
        runtime, onnx = _checks.extra("onnxruntime", "onnx"), _checks.extra("onnx", "onnx")
        if not Path(path).is_file():
            raise ValueError(f"cannot read {path}: no such file")
        providers = _providers(device, runtime.get_available_providers())
        options = runtime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        options.log_severity_level = 3  # ArcFace's files declare one output row, and warn on more.
        try:
            self._session = runtime.InferenceSession(path, options, providers=providers)
            nodes = [node.name for node in onnx.load(path, load_external_data=False).graph.node[:8]]
        except Exception as error:  # The runtime's errors share no narrower base.
            raise ValueError(f"{path} is not a usable ONNX model ({first_line(error)})") from error
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _TYPES:
            raise ValueError(f"{path} must take one floating-point input of shape (n, 3, h, w)")
        self._input = inputs[0]
        shape = [side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape]
        self._batch = shape[0]
        self._channels_last = shape[3] == 3 and shape[1] != 3
        if isinstance(preprocessing, Preprocessing):
            size = shape[1:3] if self._channels_last else shape[2:]
            mean, std = (0, 1 / 255) if _scales_its_input(nodes) else (0.5, 0.5)
            preprocessing = preprocessing.completed(size if all(size) else None, mean, std)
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


def _scales_its_input(first_nodes: list[str]) -> bool:
    """InsightFace's test for its MXNet exports, which take pixels from 0 to 255."""
    steps = (("Sub", "_minus"), ("Mul", "_mul"))
    return all(any(name.startswith(step) for name in first_nodes) for step in steps)


def _providers(device: str, available: list[str]) -> list[Any]:
    kind, _, index = device.partition(":")
    _checks.choice(kind, "device for ONNX", ("auto", "cpu", "cuda"))
    if kind != "cpu" and "CUDAExecutionProvider" in available:
        return [("CUDAExecutionProvider", {"device_id": int(index or 0)}), "CPUExecutionProvider"]
    if kind == "cuda":
        raise ValueError("this ONNX Runtime has no CUDA; install onnxruntime-gpu, or use the cpu")
    return ["CPUExecutionProvider"]
