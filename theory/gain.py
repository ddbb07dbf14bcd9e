"""One predicted gain."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Gain:
    """LocalScore's predicted gain in one metric, as fractions. Positive is better, for FNIR too.

    Attributes:
        value: The expected gain.
        low: The lower end of its interval.
        high: The upper end.
        baseline: The predicted FNIR or TAR without LocalScore.
        localscore: The predicted FNIR or TAR with it.
    """

    value: float
    low: float
    high: float
    baseline: float
    localscore: float

    @property
    def verdict(self) -> str:
        """The answer in words: "helps" or "hurts" if the interval excludes 0, else "can't tell"."""
        return "helps" if self.low > 0 else "hurts" if self.high < 0 else "can't tell"

    def __str__(self) -> str:
        return f"{100 * self.value:+z.1f} ({100 * self.low:+.1f} to {100 * self.high:+.1f})"
