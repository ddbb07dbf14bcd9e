"""The arrays of a safetensors file, without PyTorch."""

import numpy as np
import safetensors

from localscore._types import Array, FilePath
from localscore.io._layout import read_bytes

_TYPES = {f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "FIU" for size in (1, 2, 4, 8)}


def read(path: FilePath) -> dict[str, Array]:
    """Every tensor by name. bfloat16, which NumPy lacks, widens to float32."""
    try:
        tensors = safetensors.deserialize(read_bytes(path))  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is truncated or not safetensors ({error})") from error
    arrays = {}
    for name, tensor in sorted(tensors, key=lambda item: item[0]):
        kind, values = tensor["dtype"], np.frombuffer(tensor["data"], np.uint8)
        if kind == "BF16":
            values, kind = values.view("<u2").astype("<u4") << 16, "F32"
        if kind != "BOOL" and kind not in _TYPES:
            raise ValueError(f"{path}: {name!r} has the type {kind}; save it as float32")
        arrays[name] = values.view(_TYPES.get(kind, "?")).reshape(tensor["shape"])
    return arrays
