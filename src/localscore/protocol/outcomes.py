"""What was measured for each setting, as plain data."""

from dataclasses import dataclass, field
from typing import NamedTuple

from localscore._types import Floats
from localscore.metrics.curves import Curve


class Setting(NamedTuple):
    """One row of a results table. ``modality`` is "" where there is only one."""

    modality: str
    pooling: str
    method: str
    k: int


@dataclass(frozen=True)
class Targets:
    """The rates at which to measure, the rank that counts as a hit, and the threshold rule."""

    fpir: list[float]
    far: list[float]
    rank: int
    rule: str


@dataclass(eq=False)
class Reading:
    """One setting's measurements of one metric at one target.

    Attributes:
        values: (galleries,) on each split, or on the whole gallery.
        splits: The values that t-tests compare. Empty if there are none.
        achieved: The mean false rate at the thresholds that were chosen on the probes.
        resolved: Whether every gallery had enough negatives for the target.
        positives: How many probes a value is a share of, or 0 if it is not one.
        threshold: The calibrated threshold to deploy for the target, if there is one.
        distance: The same as a distance, where scores are a plain 1/(1+d).
    """

    values: Floats
    splits: Floats
    achieved: float | None
    resolved: bool
    positives: int
    threshold: float | None = None
    distance: float | None = None


@dataclass(eq=False)
class Outcome:
    """One setting's measurements.

    Attributes:
        readings: One for each of the report's ``columns``.
        clamped: How many probes' boosts were negative on the whole gallery, and count as 0.
        fallbacks: The reason, for each gallery on which the method gave a simpler one's scores.
        refusals: Why targets have no threshold.
        audit: The ``fnir``, ``fpir``, ``tar`` and ``far`` at a fixed ``threshold``, if any.
        complexity: Of two settings that cannot be told apart, the one with less is recommended.
    """

    readings: list[Reading]
    clamped: int
    fallbacks: list[str]
    refusals: list[str] = field(default_factory=list)
    audit: dict[str, float | None] | None = None
    complexity: int = 0


@dataclass(frozen=True)
class Curves:
    """Whole curves of one setting.

    Attributes:
        roc: TAR against FAR on the whole gallery.
        fpir: FPIRs from the lowest that the probes resolve; empty if FNIR was not measured.
        fnir: The mean FNIR over splits at each.
        cmc: The share of mates within each rank, rank 1 first.
        genuine: Every genuine score.
        impostor: At most about 200,000 impostor scores, chosen at random, for histograms.
    """

    roc: Curve
    fpir: Floats
    fnir: Floats
    cmc: Floats
    genuine: Floats
    impostor: Floats
