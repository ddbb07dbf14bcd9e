"""A sweep described in text: by a TOML file, by command-line flags, or by both."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from localscore import _checks
from localscore._options import parse_value, parse_values
from localscore.scoring.poolings import POOLINGS
from localscore.sim.settings import SCORING_OPTIONS

OPTIONS = (
    "model", "data", "method", "metric", "fpir", "far", "k", "pooling", "clusters", "rank", "rule",
    "trials", "width", "width_of", "seed",
)  # fmt: skip
_TABLES = ("parameters", "grid")
_LARGEST_FILE = 16 << 20


def configure(
    path: Path | None, options: Mapping[str, Any], fixed: Sequence[str], swept: Sequence[str]
) -> dict[str, Any]:
    """The settings of a file, overridden by flags.

    Args:
        path: A TOML file with any of ``OPTIONS``, and the tables parameters and grid.
        options: Values of ``OPTIONS``. ``None`` is a flag that was not given.
        fixed: Model parameters, each as ``NAME=VALUE``.
        swept: Swept names, each as ``NAME=VALUES``.
    """
    config = _read(path) if path else {}
    config |= {name: value for name, value in options.items() if value is not None}
    parameters = {name: parse_value(text) for name, text in _assignments(fixed, "--set").items()}
    if misplaced := sorted(parameters.keys() & {*OPTIONS} - {"clusters"}):
        raise ValueError(f"{misplaced[0]} is not a model parameter; give it as --{misplaced[0]}")
    varied: dict[str, Any] = _assignments(swept, "--vary")
    if ":" in varied.get("pooling", ""):
        varied["pooling"] = [POOLINGS.parse(word.strip()) for word in varied["pooling"].split(",")]
    if both := parameters.keys() & varied.keys():
        raise ValueError(f"{_checks.listing(both)} cannot be both set and varied")
    pinned = {*parameters, *(name for name in SCORING_OPTIONS if options.get(name) is not None)}
    grid = {name: value for name, value in config.get("grid", {}).items() if name not in pinned}
    config["parameters"] = config.get("parameters", {}) | parameters
    config["grid"] = {
        name: parse_values(values) if isinstance(values, str) else values
        for name, values in (grid | varied).items()
    }
    return config


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            text = stream.read(_LARGEST_FILE + 1)
        if len(text) > _LARGEST_FILE:
            raise ValueError("it is past the limit of 16 MB")
        config = tomllib.loads(text.decode("utf-8-sig"))
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is not a sweep's TOML file: {error}. Embeddings and statistics go after --data"
        ) from error
    for name, value in config.items():
        _checks.choice(name, f"setting in {path}", (*OPTIONS, *_TABLES))
        if name in ("model", "method", "metric", "pooling") and ":" in str(value):
            raise ValueError(f"a settings file never runs code; give your own {name} as --{name}")
        if (name in _TABLES) != isinstance(value, dict):
            kind = f"a table, [{name}]" if name in _TABLES else "a plain value"
            raise ValueError(f"{name} in {path} must be {kind}")
    if "data" in config:
        config["data"] = path.parent / str(config["data"])
    return config


def _assignments(texts: Sequence[str], flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value):
            raise ValueError(f"{flag} takes NAME=VALUE, such as sigma=0.02, not {text!r}")
        if name in found:
            raise ValueError(f"{flag} names {name} twice; list its values once, with commas")
        found[name] = value
    return found
