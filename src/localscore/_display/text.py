"""Numbers and users' text as they are shown to a reader."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, Context
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_NUMERIC = re.compile(r"[-+−<[]?\d|–|$")


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def percent(rate: float, sign: str = "") -> str:
    """A measured rate in per cent, to two decimals. ``sign="+"`` always shows the sign."""
    return "–" if math.isnan(rate) else f"{round(100 * rate, 2) + 0.0:{sign}.2f}"


def target(rate: float) -> str:
    """A false rate, which may be tiny, as in "0.1%"."""
    return f"{float(f'{100 * rate:.4g}'):.12f}".rstrip("0").rstrip(".") + "%"


def cell(value: Any) -> str:
    """Any value of a table, on one line."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    return f"{value:.6g}" if isinstance(value, float) else printable(value)


def is_numeric(cells: Iterable[str]) -> bool:
    """Whether a column of formatted cells should be aligned on the right."""
    return all(map(_NUMERIC.match, cells))


def joined(items: Sequence[str]) -> str:
    """A list in prose: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def threshold(value: float | None, distance: float | None = None) -> str:
    """A threshold to six digits. It is rounded up, so that it admits nobody more."""
    if value is None or not math.isfinite(value):
        return cell(value)
    digits = f"{float(Context(6, ROUND_CEILING).create_decimal(repr(value))):.6g}"
    return f"{digits} (distance {distance:.6g})" if distance and distance > 0 else digits


def counted(count: float, noun: str) -> str:
    """Such as "1 cluster" or "2.5 false alarms"."""
    return f"{count:g} {noun}{'s' * (count != 1)}"
