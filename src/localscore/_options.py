"""Options given as text, and those that depend on or exclude each other."""

import math
from collections.abc import Sequence
from decimal import Decimal, DecimalException
from typing import Any

MOST_VALUES = 1_000_000


def _given(options: dict[str, object]) -> list[str]:
    named = (name for name, value in options.items() if value is not None and value is not False)
    return ["DATA" if name == "data" else f"--{name.replace('_', '-')}" for name in named]


def needs(present: object, what: str, **options: object) -> None:
    """Refuse options that would have no effect because ``what`` is not ``present``."""
    if not present and (given := _given(options)):
        raise ValueError(f"{given[0]} needs {what}")


def at_most_one(**options: object) -> None:
    """Refuse options that exclude each other."""
    if len(given := _given(options)) > 1:
        raise ValueError(f"{given[0]} and {given[1]} cannot be used together")


def parse_values(text: str) -> Sequence[Any]:
    """Values from ``"1,5,10"``, ``"start:stop"`` or ``"start:stop:step"``, stop included."""
    if ":" not in text:
        return [parse_value(part.strip()) for part in text.split(",")]
    parts = text.split(":")
    try:
        start, stop, step = map(Decimal, parts if len(parts) != 2 else [*parts, "1"])
        if not all(map(math.isfinite, (start, stop, step))) or step <= 0 or stop < start:
            raise ValueError
        steps = int((stop - start) / step)
    except (ValueError, DecimalException):
        raise ValueError(
            f"{text!r} is not a range; write start:stop or start:stop:step, going upwards"
        ) from None
    whole = all(isinstance(parse_value(part), int) for part in parts)
    if len(parts) == 2 and not whole:
        raise ValueError(f"the range {text!r} needs a step, as in 0.01:0.05:0.01")
    if steps >= MOST_VALUES:
        raise ValueError(f"{text!r} has over {MOST_VALUES:,} values; use a coarser grid")
    if whole:
        return range(int(start), int(stop) + 1, int(step))
    return [float(start + index * step) for index in range(steps + 1)]


def parse_value(text: str) -> Any:
    """A number, true, false or none, or else the text itself."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return {"true": True, "false": False, "none": None}.get(text, text)
