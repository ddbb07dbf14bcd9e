"""Reports as people read them: the paper's Tabs. 1 to 8, and a verdict in words."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from localscore._display import text as display
from localscore._display import verdicts
from localscore._display.labels import Column
from localscore._display.table import Part, Table, as_html, as_text
from localscore.protocol.notes import TOO_FEW, in_words
from localscore.protocol.recommendation import Recommendation
from localscore.scoring.methods.base import Baseline

if TYPE_CHECKING:
    from localscore.protocol.report import Report

Row = dict[Any, Any]

_MOST_SENTENCES = 6
_VERBS = {
    verdicts.HELPS: "helps",
    verdicts.HURTS: "hurts",
    verdicts.NO_CHANGE: "does not change",
    verdicts.CANT_TELL: "can't tell for",
}
_GAINS = "Gains over the baseline in points, by a paired bootstrap over subjects"
_T_TESTS = "p-values of t-tests over splits, which overstate because splits share data"
_THRESHOLDS = "Thresholds to deploy, which a score must exceed"
_AUDIT = "Rates in per cent at the fixed threshold, on the whole gallery"
_STAR = "* Too few negatives to resolve this target."


def _points(row: Row) -> str:
    return f"{display.percent(row['gain'], '+')} points"


@dataclass(frozen=True)
class Tables:
    """One report, or several with the same targets, laid out for reading. Rates are in per cent.

    Attributes:
        reports: Reports by name. A sole report may have the name "".
        by: What the names are, such as "data" (Tab. 2) or "clusters" (Tabs. 1 and 5).
        replicates: The size of the bootstrap behind gains and the verdict. 0 leaves them out.
        median: Show the median FNIR over splits, as Su et al. do, and not the mean.
        t_tests: Include Tab. 7 among the `sections`.
        thresholds: Include the thresholds among the `sections`.
        source: The options of ``localscore score`` that name the gallery, for the command that
            deploys the recommendation. Without them, it gives a line of Python.
    """

    reports: Mapping[str, "Report"]
    by: str = "data"
    replicates: int = 1000
    median: bool = False
    t_tests: bool = False
    thresholds: bool = False
    source: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.reports or any(
            r.columns != self.first.columns or r.targets != self.first.targets
            for r in self.reports.values()
        ):
            raise ValueError("give at least one report, and evaluate all with the same targets")

    @property
    def first(self) -> "Report":
        """The first report."""
        return next(iter(self.reports.values()))

    def _stacked(self, table: Callable[["Report"], pd.DataFrame]) -> pd.DataFrame:
        frames = {name: table(report) for name, report in self.reports.items()}
        if list(frames) == [""]:
            return frames[""]
        return pd.concat(frames, names=[self.by]).reset_index(0).reset_index(drop=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Every report's ``summary()``, in fractions."""
        return self._stacked(lambda report: report.summary())

    @cached_property
    def gains(self) -> pd.DataFrame:
        """Every report's ``gains()``, in fractions. Empty without a bootstrap."""
        if not self.replicates or set(self.summary["method"]) == {Baseline.name}:
            return pd.DataFrame(columns=[*self.keys, "metric", "target"])
        return self._stacked(lambda report: report.gains(self.replicates))

    @cached_property
    def keys(self) -> list[str]:
        """The columns that name a setting."""
        return [n for n in (self.by, "modality", "pooling", "method", "k") if n in self.summary]

    def rows(self, frame: pd.DataFrame) -> dict[tuple[Any, ...], list[Row]]:
        """A frame's rows by setting. A method that uses no k comes once, with a k of None."""
        grouped: dict[tuple[Any, ...], dict[Any, Row]] = {}
        for row in frame.to_dict("records"):
            row["k"] = None if row["method"] in self._without_k else row["k"]
            grouped.setdefault(tuple(row[key] for key in self.keys), {})[self.heading(row)] = row
        return {setting: list(rows.values()) for setting, rows in grouped.items()}

    def name(self, row: Row, *, without: tuple[str, ...] = ()) -> str:
        """A setting in a few words: its method, and whatever else differs between settings."""
        parts = [
            f"{key} {row[key]}" if key == "clusters" else str(row[key])
            for key in self.keys[:-1]
            if key not in without and (key == "method" or key in self._varying)
        ]
        if "k" not in without and "k" in self._varying and row["method"] not in self._without_k:
            parts.append(f"k = {row['k']}")
        return ", ".join(parts)

    @cached_property
    def _without_k(self) -> set[str]:
        return {method for report in self.reports.values() for method in report.without_k}

    @cached_property
    def _varying(self) -> set[str]:
        return {key for key in self.keys if self.summary[key].nunique() > 1}

    @cached_property
    def _columns(self) -> dict[tuple[str, Any], Column]:
        rows = self.summary[~self.summary["resolved"]]
        unresolved = set(zip(rows["metric"], rows["target"], strict=True))
        columns = {(one.metric, one.target): one for one in self.first.columns}
        return {key: one.starred() if key in unresolved else one for key, one in columns.items()}

    def column(self, row: Row) -> Column:
        """A row's metric and target, starred if the negatives were too few for that."""
        return self._columns[row["metric"], None if pd.isna(row["target"]) else row["target"]]

    def heading(self, row: Row) -> str:
        """That column's label."""
        return self.column(row).label

    def _labels(self, setting: tuple[Any, ...]) -> dict[str, str]:
        return {
            key if key == "k" else key.capitalize(): display.cell(value)
            for key, value in zip(self.keys, setting, strict=True)
        }

    def _wide(self, frame: pd.DataFrame, cell: Callable[[Row], str]) -> pd.DataFrame:
        return pd.DataFrame(
            self._labels(setting) | {self.heading(row): cell(row) for row in rows}
            for setting, rows in self.rows(frame).items()
        )

    def _rate(self, row: Row) -> str:
        if self.median:
            return display.percent(row["median"])
        text = display.percent(row["mean"])
        report = self.reports[row.get(self.by, "")]
        place = list(self._columns.values()).index(self.column(row))
        if len(next(iter(report.outcomes.values())).readings[place].values) < 2:
            return text
        half = max(row["high"] - row["mean"], row["mean"] - row["low"])
        return f"{text}±{display.percent(half)}"

    def rate_table(self) -> pd.DataFrame:
        """One row for each setting, as in Tabs. 1 to 6 and 8, with FNIR's interval over splits."""
        table = self._wide(self.summary, self._rate)
        if self.by == "clusters":
            protocols = [self.reports[name].protocol for name in table["Clusters"]]
            table.insert(1, "% gallery", [f"{100 * p['gallery_kept']:.1f}" for p in protocols])
            if all("search_seconds" in p for p in protocols):
                table.insert(
                    2, "Search ms", [f"{1e3 * p['search_seconds']:.1f}" for p in protocols]
                )
        return table

    def gain_table(self) -> pd.DataFrame:
        """One row for each gain, in points, with its bootstrap interval and verdict."""
        return pd.DataFrame(
            self._labels(setting)
            | {
                "Metric": self.heading(row),
                "Gain": display.percent(row["gain"], "+"),
                "95% interval": " to ".join(display.percent(row[e], "+") for e in ("low", "high")),
                "Verdict": row["verdict"],
            }
            for setting, rows in self.rows(self.gains).items()
            for row in rows
        )

    def t_test_table(self) -> pd.DataFrame:
        """The p-values of Tab. 7."""
        tests = self._stacked(lambda report: report.t_tests())
        return self._wide(tests, lambda row: "<0.0001" if row["p"] < 1e-4 else f"{row['p']:.4f}")

    def threshold_table(self) -> pd.DataFrame:
        """The calibrated threshold of each rate, rounded up so that it admits nobody more."""

        def cell(row: Row) -> str:
            return display.threshold(row["threshold"], row.get("distance"))

        with_rate = [one.metric for one in self.first.columns if one.group]
        return self._wide(self.summary[self.summary["metric"].isin(with_rate)], cell)

    def audit_table(self) -> pd.DataFrame:
        """Every report's ``audit()``."""
        return pd.DataFrame(
            self._labels(tuple(row[key] for key in self.keys))
            | {"Threshold": repr(row["threshold"])}
            | {
                name.upper(): f"{100 * row[name]:.3g}".replace("nan", "–")
                for name in ("fnir", "fpir", "tar", "far")
            }
            for row in self._stacked(lambda report: report.audit()).to_dict("records")
        )

    def sections(self) -> dict[str, pd.DataFrame]:
        """Every table that is asked for and has rows, by its heading."""
        rates = "Rates in per cent"
        if (splits := self.first.protocol["splits"]) > 1 and self.first.targets.fpir:
            mean = f"mean of {splits} splits ± its 95% interval"
            rates += f"; FNIR is the {f'median of {splits} splits' if self.median else mean}"
        tables = {rates: self.rate_table(), _AUDIT: self.audit_table(), _GAINS: self.gain_table()}
        if self.t_tests:
            tables[_T_TESTS] = self.t_test_table()
        if self.thresholds:
            tables[_THRESHOLDS] = self.threshold_table()
        return {heading: table for heading, table in tables.items() if len(table)}

    @cached_property
    def _recommended(self) -> dict[str, Recommendation]:
        """One for each data set. Galleries of the same data, as with clusters, have one in all."""
        each = {name: r.recommendation(self.replicates) for name, r in self.reports.items()}
        if self.by != "clusters":
            return each
        return {"": max(each.values(), key=lambda one: one.column.sign * one.value)}

    def recommendation(self) -> list[str]:
        """Which setting to use, its error rate, its threshold, and how to deploy it."""
        return [
            f"{name}: " * bool(name) + line
            for name, one in self._recommended.items()
            for line in one.lines(self.source)
        ]

    def verdict(self) -> list[str]:
        """The `recommendation`, then the `comparisons`."""
        return self.recommendation() + self.comparisons()

    def comparisons(self) -> list[str]:
        """What the bootstrap says: a sentence for each setting, or each method if they are many."""
        settings = list(self.rows(self.gains).values())
        if len(settings) > _MOST_SENTENCES:
            return list(self._tallies([rows[0] for rows in settings]))
        return [f"{self.name(rows[0])}: {'; '.join(self._findings(rows))}." for rows in settings]

    def _findings(self, rows: list[Row]) -> Iterator[str]:
        for verdict, verb in _VERBS.items():
            named = [
                self.heading(row)
                + f" ({_points(row)})" * (verdict in (verdicts.HELPS, verdicts.HURTS))
                for row in rows
                if row["verdict"] == verdict
            ]
            if named:
                yield f"{verb} {display.joined(named)}"

    def _tallies(self, rows: list[Row]) -> Iterator[str]:
        for method in dict.fromkeys(row["method"] for row in rows):
            counts = Counter(row["verdict"] for row in rows if row["method"] == method)
            found = display.joined([f"{verdict} in {n}" for verdict, n in counts.most_common()])
            settings = display.counted(counts.total(), "setting")
            yield f"{method}, at {self.heading(rows[0])}: {found} of {settings}."

    def notes(self) -> list[str]:
        """Every report's notes, each once. Those that explain a starred heading have its star."""
        reports = self.reports.values()
        notes = dict.fromkeys(note for report in reports for note in report.notes)
        return ["* " * note.startswith(TOO_FEW) + note for note in notes]

    def protocol(self) -> dict[str, str]:
        """How the results were obtained, in words."""
        described = {name: in_words(r.protocol) for name, r in self.reports.items()}
        facts: dict[str, str] = {}
        for fact in dict.fromkeys(fact for one in described.values() for fact in one):
            values = {name: one.get(fact, "no") for name, one in described.items()}
            if len(set(values.values())) == 1:
                facts[fact] = next(iter(values.values()))
            else:
                facts |= {f"{fact}, {self.by} {name}": value for name, value in values.items()}
        return facts

    def flat(self) -> pd.DataFrame:
        """The summary with each row's gain beside it, in fractions, for a CSV file."""
        if self.gains.empty:
            return self.summary
        gains = self.gains.drop(columns=["baseline", "value", "resolved"])
        gains = gains.rename(columns={"low": "gain_low", "high": "gain_high"})
        return self.summary.merge(gains, how="left", on=[*self.keys, "metric", "target"])

    def record(self) -> dict[str, Any]:
        """Everything as plain values, in fractions, for JSON."""
        protocols = [report.protocol for report in self.reports.values()]
        chosen = {name: one.to_dict(self.source) for name, one in self._recommended.items()}
        return {
            "recommendation": chosen.get("", chosen),
            "verdict": self.comparisons(),
            "summary": self.summary.to_dict("records"),
            "gains": self.gains.to_dict("records"),
            "t_tests": self._stacked(lambda report: report.t_tests()).to_dict("records"),
            "audit": self._stacked(lambda report: report.audit()).to_dict("records"),
            "protocol": protocols[0],
            "protocols": dict(zip(self.reports, protocols, strict=True)) if protocols[1:] else None,
            "notes": self.notes(),
        }

    def _parts(self) -> Iterator[Part]:
        yield from (Table(table, title) for title, table in self.sections().items())
        for title, lines in (("Notes", self.notes()), ("Verdict", self.comparisons())):
            if lines:
                yield "\n  ".join([title, *map(display.printable, lines)])

    def _opening(self) -> str:
        return "\n  ".join(["Recommendation", *map(display.printable, self.recommendation())])

    def to_text(self) -> str:
        """The recommendation, protocol, tables, notes and verdict, for a terminal."""
        facts = [display.printable(f"{name}: {value}") for name, value in self.protocol().items()]
        return as_text([self._opening(), "\n".join(facts), *self._parts()])

    def to_html(self) -> str:
        """The tables and notes as a fragment of HTML, for a notebook."""
        return as_html([self._opening(), *self._parts()])

    def to_latex(self, title: str = "") -> str:
        """A ``table`` for each section. They need ``\\usepackage{booktabs}``."""
        rates = {one.label: one for one in self._columns.values()}
        star = "" if self.summary["resolved"].all() else f" {_STAR}"
        return "\n".join(
            Table(
                table, f"{title} {heading}.{star}".strip(), rates,
                None if number else ("Data", "Modality"),
            ).to_latex()
            for number, (heading, table) in enumerate(self.sections().items())
        )  # fmt: skip
