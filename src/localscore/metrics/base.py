"""A metric as an object, which ``evaluate`` and ``sweep`` measure, resample and label."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from localscore._display import text
from localscore._display.labels import Column
from localscore._needs import Needs
from localscore._types import Bools, Floats
from localscore.metrics.thresholds import OperatingPoint

if TYPE_CHECKING:
    from localscore.metrics.curves import Curve
    from localscore.protocol.bootstrap import Bootstrap
    from localscore.scoring.summaries.summary import Summary


class Rates(NamedTuple):
    """A metric's values on one gallery.

    Attributes:
        value: (arms, targets), where an arm is one method at one k.
        achieved: (arms, targets) the false rate at each threshold, if there are thresholds.
        resolved: (targets,) whether the negatives were enough for each, if that matters.
        positives: How many probes each value is a share of, or 0 if it is not one.
    """

    value: Floats
    achieved: Floats | None = None
    resolved: Bools | None = None
    positives: int = 0

    @classmethod
    def at(cls, point: OperatingPoint) -> "Rates":
        """The rates of an operating point."""
        return cls(point.value, point.achieved, point.resolved, point.positives)


class Metric:
    """Turns each probe's summary into a number. Subclass it, or use `Statistic`.

    Attributes:
        name: What the ``metric`` column of a result holds.
        higher_is_better: The direction of a gain.
        needs: By default ``Needs(strangers=True)``: non-mated probes, and so the splits.
        targets: One for each value that it gives, such as false rates. None is no target.
        false_rate: What the targets are, such as "FPIR", where they set a threshold.
        compared: Whether methods' gains in it are reported.
    """

    name: str
    higher_is_better: bool = True
    needs: Needs = Needs(strangers=True)
    targets: tuple[float | None, ...] = (None,)
    false_rate: ClassVar[str] = ""
    compared: ClassVar[bool] = True

    def __str__(self) -> str:
        return self.name

    def __call__(self, summary: "Summary", boosts: Floats) -> Rates:
        """Measure each row of ``boosts``, (arms, probes), which is added to the top scores."""
        raise NotImplementedError(f"the metric {self} needs a __call__(summary, boosts)")

    def measure(self, summary: "Summary", boosts: Floats) -> Rates:
        """A call, with its result checked."""
        rates, shape = self(summary, boosts), (len(boosts), len(self.targets))
        if not isinstance(rates, Rates) or np.shape(rates.value) != shape:
            raise ValueError(f"the metric '{self}' must give Rates whose value has shape {shape}")
        if not np.isfinite(rates.value).all():
            raise ValueError(f"the metric '{self}' gave NaN or infinity; a missed mate scores -inf")
        return rates

    def of_curve(self, roc: "Curve") -> float:
        """In place of a call, for a metric of the whole ROC curve. That takes a further pass."""
        raise NotImplementedError

    @property
    def reads_curve(self) -> bool:
        """Whether it has an `of_curve`."""
        return type(self).of_curve is not Metric.of_curve

    def replicates(self, summary: "Summary", boosts: Floats, bootstrap: "Bootstrap") -> Floats:
        """(arms, targets, replicates + 1) its own values, then those of each resampling."""
        values = np.full((len(boosts), len(self.targets), bootstrap.replicates + 1), np.nan)
        for column, rows in enumerate(bootstrap.rows()):
            mated = summary.mates[rows] >= 0
            if mated.any() and not (self.needs.strangers and mated.all()):
                values[..., column] = self(summary[rows], boosts[:, rows]).value
        return values

    def label(self, target: float | None) -> str:
        """The metric at a target, as the field writes it: "FNIR@1%FPIR"."""
        if target is None:
            return self.name
        at = text.target(target) + self.false_rate if self.false_rate else f"{target:g}"
        return f"{self.name.upper() if self.false_rate else self.name}@{at}"

    def columns(self) -> list[Column]:
        """How each target's values are shown."""
        group = self.false_rate and f"{self.name.upper()}@{self.false_rate}"
        return [
            Column(
                self.name, target, self.label(target), group, group and text.target(target or 0),
                self.higher_is_better, self.compared,
            )
            for target in self.targets
        ]  # fmt: skip


@dataclass(frozen=True)
class Statistic(Metric):
    """Your own open-set metric, from one function. Its values are fractions, shown in per cent.

    Attributes:
        name: Its name in tables and plots.
        function: Takes the mated probes' scores for their own subjects, which are -inf where
            another subject ranks first, and the strangers' top scores. Gives one number.
        higher_is_better: The direction of a gain.

    Examples:
        >>> Statistic("clear", lambda mated, strangers: (mated > strangers.max()).mean()).name
        'clear'
    """

    name: str
    function: Callable[[Floats, Floats], float]
    higher_is_better: bool = True

    def __call__(self, summary: "Summary", boosts: Floats) -> Rates:
        pairs = zip(summary.genuine(boosts, 1), summary.non_mated(boosts), strict=True)
        return Rates(np.array([[float(self.function(*pair))] for pair in pairs]))
