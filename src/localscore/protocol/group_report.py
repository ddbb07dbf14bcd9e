"""Each group's rates under each setting, and whether a method widens the gap between groups."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from localscore._display import groups as words
from localscore._display.table import Part, Table, as_html, as_text
from localscore._display.text import cell, target
from localscore.metrics import GroupRates
from localscore.protocol.outcomes import Setting

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_SET_BY = {"fnir": "FPIR", "fpir": "overall", "frr": "FAR", "far": "overall"}


class Gap(NamedTuple):
    """One error rate of one setting, by group.

    Attributes:
        setting: The pooling, method and k.
        metric: "fnir", "fpir", "frr" or "far".
        target: The FPIR or FAR over all groups, which set the threshold.
        rates: Each group's rate, and the ratio of the worst to the best.
        low: The lower end of the 95% interval of that ratio over the baseline's.
        high: The upper end.
        verdict: "widens", "narrows", "no change" or "can't tell"; empty for the baseline.
    """

    setting: Setting
    metric: str
    target: float
    rates: GroupRates
    low: float
    high: float
    verdict: str

    @property
    def label(self) -> str:
        """Such as "FNIR at 1% FPIR", or "FPIR at 1% overall"."""
        return f"{self.metric.upper()} at {target(self.target)} {_SET_BY[self.metric]}"


@dataclass(frozen=True, eq=False, repr=False)
class GroupReport:
    """Error rates by group, at thresholds that all groups share. From `measure_groups`."""

    rows: list[Gap]
    without_k: Collection[str] = ()

    def rates(self) -> "pd.DataFrame":
        """One row for each setting, metric, target and group, with its 95% interval."""
        return _frame(
            _keys(row)
            | {"group": group, "value": value, "low": low, "high": high, "subjects": subjects}
            for row in self.rows
            for group, value, low, high, subjects in zip(
                row.rates.groups.tolist(), row.rates.values, row.rates.low, row.rates.high,
                row.rates.subjects, strict=True,
            )
        )  # fmt: skip

    def gaps(self) -> "pd.DataFrame":
        """One row for each setting, metric and target, with the worst rate over the best.

        ``low`` and ``high`` bound the factor by which the method changes the baseline's ``ratio``.
        ``verdict`` is "widens" or "narrows" where they exclude 1, and the wider gap's intervals
        lie apart.
        """
        return _frame(
            _keys(row)
            | {"ratio": row.rates.ratio, "low": row.low, "high": row.high, "verdict": row.verdict}
            for row in self.rows
        )

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints: the records of `rates` and `gaps`."""
        return {"rates": self.rates().to_dict("records"), "gaps": self.gaps().to_dict("records")}

    def by_label(self) -> dict[str, dict[str, Gap]]:
        """The rows by their `Gap.label`, and then by their setting's name."""
        settings = list(dict.fromkeys(row.setting for row in self.rows))
        varied = [
            field for field in Setting._fields if len({getattr(s, field) for s in settings}) > 1
        ]
        found: dict[str, dict[str, Gap]] = {}
        for row in self.rows:
            fields = row.setting._asdict() | {"k": f"k = {row.setting.k}"}
            shown = [f for f in varied if f != "k" or row.setting.method not in self.without_k]
            name = ", ".join(str(fields[field]) for field in shown or ["method"])
            found.setdefault(row.label, {})[name] = row
        return found

    def plot(self, label: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw one metric, such as "FNIR at 1% FPIR", or else the first. Returns the axes."""
        from localscore import _checks
        from localscore.figures.groups import plot_groups

        every = self.by_label()
        label = _checks.choice(label or next(iter(every)), "metric", every)
        rates = {name: row.rates for name, row in every[label].items()}
        return plot_groups(rates, name=label, ax=ax)

    def parts(self) -> Iterator[Part]:
        """The findings in words, and then a table for each metric."""
        yield "\n  ".join(["Groups, at thresholds that all share", *self.findings()])
        for label, rows in self.by_label().items():
            columns = {"Group": [*next(iter(rows.values())).rates.groups, "Worst / best", "Gap"]}
            for name, row in rows.items():
                ratio = f"{row.rates.ratio:.2f}" if np.isfinite(row.rates.ratio) else cell(None)
                columns[name] = [*words.ranges(row.rates), ratio, row.verdict or "reference"]
            yield Table(columns, f"{label} by group, in % (95% interval)")

    def first_labels(self) -> list[str]:
        """Each metric's label at its first target."""
        firsts = {row.metric: row.label for row in reversed(self.rows)}
        return [label for label in self.by_label() if label in firsts.values()]

    def headline(self, setting: Setting) -> str:
        """One setting's gap in the first metric, in a sentence or two."""
        label, rows = next(iter(self.by_label().items()))
        alike = (one for one in self.rows if one.label == label and one.setting == setting)
        row = next(alike, next(iter(rows.values())))
        change = {"widens": "wider", "narrows": "narrower"}.get(row.verdict)
        against = f" That gap is {change} than the baseline's." * bool(change)
        return f"Between groups, under {row.setting.method}: {words.gap(label, row.rates)}{against}"

    def findings(self) -> list[str]:
        """The first setting's gaps in words, and each gap that a method widens or narrows."""
        every, labels = self.by_label(), self.first_labels()
        first = next(iter(every[labels[0]]))
        gaps = [f"Under {first}, {words.gap(one, every[one][first].rates)}" for one in labels]
        changed = [
            f"{name} {row.verdict} a gap: {words.gap(label, row.rates)}"
            for label, rows in every.items()
            for name, row in rows.items()
            if row.verdict in ("widens", "narrows")
        ]
        if not changed and any(row.verdict for row in self.rows):
            changed = ["No method is shown to widen or narrow a gap between groups."]
        return gaps + changed

    def __repr__(self) -> str:
        return as_text(self.parts())

    def _repr_html_(self) -> str:
        return as_html(self.parts())


def _keys(row: Gap) -> dict[str, Any]:
    setting = {name: value for name, value in row.setting._asdict().items() if value != ""}
    return setting | {"metric": row.metric, "target": row.target}


def _frame(records: Iterator[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(records)
