"""The numbers in a report's rows: intervals of rates, paired gains, and the paper's t-tests."""

from typing import Any

import numpy as np
from scipy import special

from localscore._display.verdicts import verdict
from localscore._types import Floats
from localscore.protocol.outcomes import Reading

Row = dict[str, Any]


def binomial_interval(rate: float, size: float) -> tuple[float, float]:
    """The exact (Clopper–Pearson) 95% interval."""
    hits, size = round(rate * size), round(size)
    low = special.betaincinv(hits, size - hits + 1, 0.025) if hits else 0.0
    high = special.betaincinv(hits + 1, size - hits, 0.975) if hits < size else 1.0
    return float(low), float(high)


def rate_row(reading: Reading) -> Row:
    """A rate with its 95% interval: over splits, or binomial on one gallery."""
    values, share = reading.values, reading.positives > 0
    mean = float(values.mean())
    if len(values) == 1:
        low, high = binomial_interval(mean, reading.positives) if share else (np.nan, np.nan)
    else:
        half = special.stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / len(values) ** 0.5
        low, high = np.clip([mean - half, mean + half], *((0, 1) if share else (-np.inf, np.inf)))
    median = float(np.median(values))
    return vars(reading) | {"mean": mean, "low": low, "high": high, "median": median}


def gain_row(reading: Reading, baseline: Reading, sign: int, rises: Floats) -> Row:
    """A gain, with the 95% percentile interval of the replicated ``rises`` over the baseline."""
    before, after = float(baseline.values.mean()), float(reading.values.mean())
    gain, spread = sign * (after - before) + 0.0, sign * rises + 0.0
    # The shift is 0 under the default rule, and carries the interval to any other.
    low, high = np.nanquantile(spread[1:], [0.025, 0.975]) + round(gain - spread[0], 12)
    low, high = min(float(low), gain), max(float(high), gain)
    return {
        "baseline": before, "value": after, "gain": gain, "low": low, "high": high,
        "verdict": verdict(low, high), "resolved": reading.resolved,
    }  # fmt: skip


def t_test_row(reading: Reading, baseline: Reading, sign: int) -> Row:
    """Student's two-sample t-test over splits. t is positive where the method is better."""
    first, second = reading.splits, baseline.splits
    gap = sign * (first.mean() - second.mean())
    error = np.sqrt((first.var(ddof=1) + second.var(ddof=1)) / len(first))
    t = gap / error if error else np.copysign(np.inf, gap) if gap else 0.0
    return {"t": float(t), "p": float(2 * special.stdtr(2 * len(first) - 2, -abs(t)))}
