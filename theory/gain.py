"""One predicted gain."""

import math
from dataclasses import dataclass, replace

from localscore._display.verdicts import verdict

SMALLEST_GAIN = 0.005  # No pilot is sized to find less.


@dataclass(frozen=True)
class Gain:
    """LocalScore's predicted gain in one metric, as fractions. Positive is better, for FNIR too.

    Every number is NaN where the statistics allow no forecast.

    Attributes:
        value: The expected gain.
        low: The lower end of its interval.
        high: The upper end.
        baseline: The predicted FNIR or TAR without LocalScore.
        localscore: The predicted FNIR or TAR with it.
        baseline_low: The lower end of the baseline's interval.
        baseline_high: The upper end.
        subjects_to_settle: Where a pilot can't tell, the size of one that would in four cases of
            five, if the gain is as predicted or half a point, whichever is larger. Otherwise None.
    """

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    baseline: float = math.nan
    localscore: float = math.nan
    baseline_low: float = math.nan
    baseline_high: float = math.nan
    subjects_to_settle: int | None = None

    @property
    def known(self) -> bool:
        """Whether there is a forecast."""
        return not math.isnan(self.value)

    @property
    def verdict(self) -> str:
        """The answer in words: "helps" or "hurts" if the interval excludes 0, else "can't tell"."""
        return verdict(self.low, self.high)

    @property
    def ends(self) -> str:
        """The interval in points. An end near 0 gets a second decimal, to show its side."""
        ends = 100 * self.low, 100 * self.high
        return " to ".join(f"{end:+z.{2 if 0 < abs(end) < 0.05 else 1}f}" for end in ends)

    def as_misses(self) -> "Gain":
        """The same gain, with rates of hits turned into rates of misses, as FNIR is."""
        return replace(
            self,
            baseline=1 - self.baseline,
            localscore=1 - self.localscore,
            baseline_low=1 - self.baseline_high,
            baseline_high=1 - self.baseline_low,
        )

    def __str__(self) -> str:
        if not self.known:
            return "no forecast"
        return f"{100 * self.value:+z.1f} ({self.ends})"
