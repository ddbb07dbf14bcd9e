"""Reading, changing and recording the parameters of any model."""

import copy
import dataclasses
import hashlib
import inspect
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from localscore.sim.models.matrices import PROFILE_STATISTICS, STATISTICS, ScoreMatrices

_DEPTH = 4


class RebuildError(ValueError):
    """A model cannot be varied at all, whatever the values."""


def parameters(model: Any) -> dict[str, Any]:
    """The values that a sweep may vary: a dataclass's fields, or else public attributes."""
    if isinstance(model, ScoreMatrices):
        names = [*STATISTICS, *(PROFILE_STATISTICS if model.profile else ())]
        return {name: getattr(model.stats, name) for name in names}
    if dataclasses.is_dataclass(model):
        names = [field.name for field in dataclasses.fields(model) if field.init]
        return {name: getattr(model, name) for name in names}
    public = (name for name in dir(model) if not name.startswith("_"))
    stored = {name: inspect.getattr_static(model, name, None) for name in public}
    return {
        name: getattr(model, name)
        for name, value in stored.items()
        if not (inspect.isroutine(value) or isinstance(value, property)) and hasattr(model, name)
    }


def varied(model: Any, changes: Mapping[str, Any]) -> Any:
    """A copy of ``model`` with other values, made by its constructor so that its checks run."""
    if not changes:
        return model
    if isinstance(model, ScoreMatrices):
        stats = model.stats.for_k(changes["k"]) if "k" in changes else model.stats
        return dataclasses.replace(model, stats=dataclasses.replace(stats, **changes))
    if dataclasses.is_dataclass(model) and not isinstance(model, type):
        return dataclasses.replace(model, **changes)
    return _rebuilt(model, changes)


def _rebuilt(model: Any, changes: Mapping[str, Any]) -> Any:
    """Setting an attribute alone would leave stale whatever ``__init__`` derives from it."""
    current, arguments = parameters(model), _arguments(type(model))
    if arguments.isdisjoint(changes):
        made = copy.copy(model)
    elif arguments <= current.keys() and _same(model, {name: current[name] for name in arguments}):
        made = type(model)(**{name: changes.get(name, current[name]) for name in arguments})
    else:
        raise RebuildError(
            f"cannot vary {', '.join(changes)}: a {type(model).__name__} cannot be rebuilt from "
            "its attributes. Make it a dataclass, or keep each argument under its own name"
        )
    for name in changes.keys() - arguments:
        setattr(made, name, changes[name])
    return made


def _arguments(kind: type) -> set[str]:
    try:
        found = inspect.signature(kind).parameters.values()
    except ValueError:  # A built-in type, such as SimpleNamespace.
        return set()
    return {one.name for one in found if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)}


def _same(model: Any, arguments: Mapping[str, Any]) -> bool:
    return describe(type(model)(**arguments)) == describe(model)


def describe(model: Any, depth: int = _DEPTH) -> dict[str, Any]:
    """The model's class and parameters as plain JSON values. An array becomes its digest."""
    values = {name: _recorded(value, depth) for name, value in parameters(model).items()}
    if isinstance(model, ScoreMatrices) and model.profile:
        shapes = json.dumps(model.stats.to_dict()["profile"], sort_keys=True)
        values["profile"] = _recorded(np.frombuffer(shapes.encode(), np.uint8), 0)
    return {"name": type(model).__name__, "parameters": values}


def _recorded(value: Any, depth: int) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        digest = hashlib.sha256(np.ascontiguousarray(value).view(np.uint8).data).hexdigest()
        return {"shape": list(value.shape), "sha256": digest}
    if depth and isinstance(value, list | tuple):
        return [_recorded(item, depth - 1) for item in value]
    if depth and isinstance(value, Mapping):
        return {str(key): _recorded(item, depth - 1) for key, item in value.items()}
    if depth and dataclasses.is_dataclass(value) and not isinstance(value, type):
        return describe(value, depth - 1)
    return getattr(value, "__qualname__", type(value).__name__)
