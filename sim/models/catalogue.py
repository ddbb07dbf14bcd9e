"""The package's own models, by the names that commands and saved sweeps use."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from localscore import _checks
from localscore._catalogue import named
from localscore.io import Embeddings
from localscore.sim.models.circle import UnitCircle
from localscore.sim.models.datasets import Model
from localscore.sim.models.matrices import ScoreMatrices
from localscore.sim.models.parameters import describe, parameters, varied
from localscore.sim.models.resampled import Resampled
from localscore.sim.models.sphere import Sphere
from localscore.sim.models.views import ViewClusters
from localscore.theory import ScoreStats

MODELS: dict[str, type[Model]] = {
    "circle": UnitCircle,
    "matrices": ScoreMatrices,
    "sphere": Sphere,
    "views": ViewClusters,
}
_RESAMPLED = "resampled"


def is_built_in(model: Model) -> bool:
    """Whether the model runs only this package's code."""
    return type(model) in (*MODELS.values(), Resampled)


def build(name: str, values: Mapping[str, Any]) -> Model:
    """The named model, or a user's ``file.py:Class``, with ``values`` in place of its defaults."""
    if name == _RESAMPLED:
        raise ValueError(f"the model {name} draws from your embeddings; give them as --data")
    default = named(name, "model") if ":" in name else MODELS[_checks.choice(name, "model", MODELS)]
    try:
        default = default(**values) if ":" in name and callable(default) else default
    except TypeError as error:
        raise ValueError(f"cannot build the model {name}: {error}; see --set") from error
    return _with(default() if isinstance(default, type) else default, name, values)


def build_from(data: Embeddings | ScoreStats, name: str | None, values: Mapping[str, Any]) -> Model:
    """The model that draws from a user's embeddings or statistics, which ``name`` must not deny."""
    kind = "matrices" if isinstance(data, ScoreStats) else _RESAMPLED
    if name not in (None, kind):
        raise ValueError(f"that data is for the model {kind}, not {name}")
    if isinstance(data, ScoreStats):
        values = dict(values)
        if not isinstance(gaussian := values.pop("gaussian", False), bool):
            raise ValueError(f"gaussian must be true or false, not {gaussian!r}")
        return _with(ScoreMatrices(data, gaussian), kind, values)
    options = [field.name for field in dataclasses.fields(Resampled) if field.repr]
    for parameter in values:
        _checks.choice(parameter, f"{kind} parameter", options)
    return Resampled(data.embeddings, data.labels, **values)


def _with(default: Any, name: str, values: Mapping[str, Any]) -> Model:
    for parameter in values:
        _checks.choice(parameter, f"{name} parameter", parameters(default))
    model: Model = varied(default, values)
    return model


def restore(description: Mapping[str, Any]) -> Model | None:
    """The built-in model that ``describe`` recorded, or ``None`` for a user's own."""
    for name, kind in MODELS.items():
        default = describe(kind())
        # An older file lacks the newer parameters, whose defaults give its draws.
        known = default["parameters"].keys() >= dict(description["parameters"]).keys()
        if default["name"] == description["name"] and known:
            return build(name, description["parameters"])
    return None
