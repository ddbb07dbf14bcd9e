"""Groups' error rates in words."""

import math
from typing import TYPE_CHECKING

import numpy as np

from localscore._display.text import percent

if TYPE_CHECKING:
    from localscore.metrics import GroupRates


def _rate(value: float) -> str:
    """In per cent, with more decimals where a false accept rate needs them."""
    return f"{100 * value:.2g}" if 1e-6 <= value < 1e-3 else percent(value)


def ranges(rates: "GroupRates") -> list[str]:
    """Each group's rate with its interval."""
    return [
        "–" if math.isnan(value) else f"{_rate(value)} ({_rate(low)} to {_rate(high)})"
        for value, low, high in zip(rates.values, rates.low, rates.high, strict=True)
    ]


def gap(name: str, rates: "GroupRates") -> str:
    """A sentence on the worst group and the best."""
    if np.count_nonzero(rates.trials) < 2:
        return f"{name}: fewer than two groups have trials."
    top, bottom = np.nanargmax(rates.values), np.nanargmin(rates.values)
    if top == bottom:
        return f"{name} is the same in every group."
    worst, best = (
        f"{_rate(rates.values[at])}% in group {rates.groups[at]}" for at in (top, bottom)
    )
    ratio = "" if math.isinf(rates.ratio) else f", a ratio of {rates.ratio:.2f}"
    doubt = "" if rates.low[top] > rates.high[bottom] else ", but the intervals overlap"
    return f"{name} is {worst} and {best}{ratio}{doubt}."
