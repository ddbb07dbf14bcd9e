"""The package's own models, by the names that commands and saved sweeps use."""

from collections.abc import Mapping
from typing import Any

from localscore import _checks
from localscore._catalogue import named
from localscore.sim.models.circle import UnitCircle
from localscore.sim.models.datasets import Model
from localscore.sim.models.matrices import ScoreMatrices
from localscore.sim.models.parameters import describe, parameters, varied
from localscore.sim.models.views import ViewClusters

MODELS: dict[str, type[Model]] = {
    "circle": UnitCircle,
    "matrices": ScoreMatrices,
    "views": ViewClusters,
}


def is_built_in(model: Model) -> bool:
    """Whether the model runs only this package's code."""
    return type(model) in MODELS.values()


def build(name: str, values: Mapping[str, Any]) -> Model:
    """The named model, or a user's ``file.py:Class``, with ``values`` in place of its defaults."""
    default = named(name, "model") if ":" in name else MODELS[_checks.choice(name, "model", MODELS)]
    try:
        default = default(**values) if ":" in name and callable(default) else default
    except TypeError as error:
        raise ValueError(f"cannot build the model {name}: {error}; see --set") from error
    default = default() if isinstance(default, type) else default
    for parameter in values:
        _checks.choice(parameter, f"{name} parameter", parameters(default))
    model: Model = varied(default, values)
    return model


def restore(description: Mapping[str, Any]) -> Model | None:
    """The built-in model that ``describe`` recorded, or ``None`` for a user's own."""
    for name, kind in MODELS.items():
        default = describe(kind())
        same_fields = default["parameters"].keys() == dict(description["parameters"]).keys()
        if default["name"] == description["name"] and same_fields:
            return build(name, description["parameters"])
    return None
