"""Which one of a report's settings to use, and how to deploy it."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from localscore._display import text as display
from localscore._display.labels import Column
from localscore.protocol.experiment import FUSED
from localscore.protocol.outcomes import Outcome, Setting
from localscore.scoring.methods import METHODS
from localscore.scoring.methods.base import Baseline
from localscore.scoring.poolings import POOLINGS
from localscore.scoring.scorer import Scoring

_SAVED = "watchlist.npz"
_MEANINGS = {
    "FPIR": ("misses {}% of enrolled people's probes", "false alarm", "searches"),
    "FAR": ("accepts {}% of true claims", "false accept", "claims"),
}


def complexity(arm: Scoring) -> int:
    """How much there is to a setting: a point for each thing that it changes, fits or needs."""
    method, pooling, k = arm
    of_method = (method != Baseline()) + method.learns + method.rescores
    return of_method + 2 * pooling.needs.others + (k > 1)


def best_of(outcomes: Mapping[Setting, Outcome], column: Column) -> Setting:
    """The setting with the best mean in the first column."""
    return max(outcomes, key=lambda one: column.sign * outcomes[one].readings[0].values.mean())


@dataclass(frozen=True)
class Recommendation:
    """The simplest setting that cannot be told from the best, by a report's first metric.

    Attributes:
        setting: Its ``modality``, ``pooling``, ``method`` and ``k``.
        column: The metric and target: FNIR at the first FPIR, or else TAR at the first FAR.
        false_rate: What that target is: "FPIR", "FAR" or "".
        value: The setting's mean there.
        baseline: The baseline's, under the first pooling.
        threshold: Calibrated for the target, as in `Report.summary`; or None.
        distance: The same as a distance, where scores are a plain 1/(1+d).
        resolved: Whether there were enough negatives for the target.
        best: The setting with the best mean, which may be a less simple one.
        best_value: That mean.
        tested: Whether a bootstrap compared them. If not, ``setting`` is just the best.
        protocol: The report's.
    """

    setting: Setting
    column: Column
    false_rate: str
    value: float
    baseline: float
    threshold: float | None
    distance: float | None
    resolved: bool
    best: Setting
    best_value: float
    tested: bool
    protocol: Mapping[str, Any]

    @classmethod
    def among(
        cls, tied: Sequence[Setting] | None, outcomes: Mapping[Setting, Outcome], column: Column,
        protocol: Mapping[str, Any],
    ) -> "Recommendation":  # fmt: skip
        """From the settings that are ``tied`` with the best, or None if that was not tested."""
        means = {one: float(outcome.readings[0].values.mean()) for one, outcome in outcomes.items()}
        best = best_of(outcomes, column)
        tied_or_equal = tied or [one for one in means if means[one] == means[best]]
        chosen = min(tied_or_equal, key=lambda s: (outcomes[s].complexity, -column.sign * means[s]))
        plain = next(s for s in means if (s.modality, s.method) == (chosen.modality, Baseline.name))
        reading = outcomes[chosen].readings[0]
        return cls(
            chosen, column, protocol["false_rate"], means[chosen], means[plain], reading.threshold,
            reading.distance, reading.resolved, best, means[best], tied is not None, protocol,
        )  # fmt: skip

    @property
    def _by_name(self) -> bool:
        return self.setting.method in METHODS and self.setting.pooling in POOLINGS

    @property
    def _deployable(self) -> bool:
        plain = self.setting.modality != FUSED and not self.protocol["aggregated"]
        return plain and self.threshold is not None

    def call(self) -> str | None:
        """The Python that sets its threshold. None where no one gallery does what was measured."""
        if not self._deployable:
            return None
        _, pooling, method, k = self.setting
        named = method in METHODS and method not in self.protocol["methods_with_data"]
        whole = self.protocol.get("deployed_samples")
        return (
            f"{'deployed' if whole else 'gallery'}.calibrate("
            f"{'fpir=None, ' * (self.false_rate != 'FPIR')}"
            f"{self.false_rate.lower()}={self.column.target}, "
            f"method={repr(method) if named else 'your_method'}, "
            f"pooling={repr(pooling) if pooling in POOLINGS else 'your_pooling'}, k={k}"
            f"{', probes=probes, probe_labels=probe_labels' * (not whole)})"
        )

    def command(self, source: Sequence[str]) -> str | None:
        """The command that deploys it, given the options that name the gallery; or None."""
        if not (source and self._deployable and self._by_name and self.column.target):
            return None
        _, pooling, method, k = self.setting
        words = ["localscore", "score", *source, "--method", method, "--pooling", pooling]
        if method not in self.protocol["methods_with_data"] and "--background" in words:
            del words[(at := words.index("--background")) : at + 2]
        words += ["--k", str(k)] * METHODS[method]().uses_k
        if self.protocol["clusters"]:
            words += ["--clusters", str(self.protocol["clusters"])]
        words += [f"--{self.false_rate.lower()}", display.target(self.column.target)]
        taken = any(word.endswith(_SAVED) for word in source)
        return shlex.join([*words, "--save", "new-" * taken + _SAVED])

    def _name(self, setting: Setting) -> str:
        modality, pooling, method, k = setting
        details = [modality, f"{pooling} pooling", f"k = {k}" * (k > 1)]
        if count := self.protocol["clusters"]:
            details.append(display.counted(count, "cluster"))
        return f"{method} ({', '.join(filter(None, details))})"

    def lines(self, source: Sequence[str] = ()) -> Iterator[str]:
        """It in a few sentences, ending with the `command`, or else the `call`."""
        value, label = display.percent(self.value), self.column.label
        does = f"its {label} is {value}%"
        if self.false_rate and self.column.target:
            errors, noun, tries = _MEANINGS[self.false_rate]
            alarms = display.counted(1000 * self.column.target, noun)
            does = f"it {errors.format(value)}, at {alarms} in 1,000 {tries} by strangers ({label})"
        against = f" The baseline has {display.percent(self.baseline)}%."
        yield f"Use {self._name(self.setting)}: {does}.{against * (self.baseline != self.value)}"
        if not self.resolved:
            yield "There were too few strangers to measure that rate, so this is only a hint."
        if not self.tested:
            yield "This is just the best mean: no bootstrap has tested its lead."
        elif self.best_value != self.value:
            yield (
                f"{self._name(self.best)} has {display.percent(self.best_value)}%, but these data "
                "can't tell the two apart, and it is no simpler."
            )
        if self.threshold is not None:
            yield f"Its threshold is {display.threshold(self.threshold, self.distance)}."
        elif self.false_rate:
            yield "These data give it no threshold to deploy; the notes say why."
        if how := self.command(source) or self.call():
            yield f"Deploy it with: {how}"

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def to_dict(self, source: Sequence[str] = ()) -> dict[str, Any]:
        """Everything as plain values."""
        return self.setting._asdict() | {
            "clusters": self.protocol["clusters"], "metric": self.column.metric,
            "target": self.column.target, "value": self.value, "baseline": self.baseline,
            "threshold": self.threshold, "resolved": self.resolved, "tested": self.tested,
            "best": self.best._asdict() | {"value": self.best_value},
            "command": self.command(source), "call": self.call(), "text": list(self.lines(source)),
        }  # fmt: skip
