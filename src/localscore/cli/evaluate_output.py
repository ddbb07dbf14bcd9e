"""What ``localscore evaluate`` prints and writes."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from localscore import io
from localscore._display.table import Part, Table, as_text
from localscore._display.text import percent, printable
from localscore._files import write_text
from localscore._kinds import LATEX, PAGE, PICTURE, RESULTS
from localscore.cli import _output
from localscore.metrics import Retrieval
from localscore.protocol import GroupReport
from localscore.protocol.tables import Tables

if TYPE_CHECKING:
    import pandas as pd

_PLOT_FORMATS = ("png", "pdf")
_RANKS, _MOST_RANKS = (1, 5, 10, 20), 1000


@dataclass
class Extras:
    """What ``--groups`` and ``--retrieval`` add to the report."""

    trapezoid: bool
    groups: GroupReport | None = None
    retrieval: Retrieval | None = None

    def _figures(self) -> dict[int | None, float]:
        """The CMC at some ranks, after the mAP under None."""
        if (found := self.retrieval) is None:
            return {}
        return {None: found.map} | {r: found.cmc[r - 1] for r in _RANKS if r <= len(found.cmc)}

    def _cells(self) -> dict[str, str]:
        return {f"rank-{r}" if r else "mAP": percent(v) for r, v in self._figures().items()}

    def ranking(self) -> list[str]:
        """The retrieval in a sentence, if it was measured."""
        if (found := self.retrieval) is None:
            return []
        first, *ranks = (f"{name} {value}%" for name, value in self._cells().items())
        return [
            f"Retrieval by sample, of {found.probes:,} probes: {first}"
            f"{' (trapezoid)' * self.trapezoid}, {', '.join(ranks)}."
        ]

    def parts(self) -> list[Part]:
        """Both in full."""
        return [*self.ranking(), *(self.groups.parts() if self.groups else [])]

    def below(self, table: "pd.DataFrame") -> "pd.DataFrame":
        """A table of results with a row for each group's rate and each figure of retrieval."""
        import pandas as pd

        more = [self.groups.rates().rename(columns={"value": "mean"})] if self.groups else []
        rows = [("cmc" if rank else "map", rank, value) for rank, value in self._figures().items()]
        more += [pd.DataFrame(rows, columns=["metric", "target", "mean"])] * bool(rows)
        return pd.concat([table, *more], ignore_index=True)

    def to_latex(self) -> str:
        """Both as tables, to follow others."""
        cells = {name: [value] for name, value in self._cells().items()}
        parts = [Table(cells, "Retrieval by sample, in per cent.")] * bool(cells) + self.parts()
        return "".join(f"\n{part.to_latex()}" for part in parts if isinstance(part, Table))

    def record(self) -> dict[str, Any]:
        """Both as plain values, for JSON."""
        found = self.retrieval
        return {
            "groups": self.groups and self.groups.to_dict(),
            "retrieval": found
            and {
                "map": found.map,
                "cmc": found.cmc[:_MOST_RANKS],
                "probes": found.probes,
                "trapezoid": self.trapezoid,
            },
        }


@dataclass(frozen=True)
class Outputs:
    """The output options."""

    csv: Path | None
    latex: Path | None
    report: Path | None
    plots: Path | None
    as_json: bool

    def pictures(self, kind: str) -> list[Path]:
        """The files of one plot."""
        return [self.plots / f"{kind}.{suffix}" for suffix in _PLOT_FORMATS if self.plots]

    def check(self, inputs: list[Path | None], force: bool, kinds: Sequence[str] = ()) -> None:
        """Refuse outputs that cannot be written, or would replace an input, before any work."""
        paths = [(self.csv, RESULTS), (self.latex, LATEX), (self.report, PAGE)]
        if self.plots is not None:
            from localscore.figures.evaluation import KINDS

            paths += [
                (path, PICTURE)
                for kind in kinds or [*KINDS, "groups"]
                for path in self.pictures(kind)
            ]
        _output.check_outputs(paths, inputs, force)

    def write(self, tables: Tables, extras: Extras, title: str, demo: bool) -> None:
        """Print the results, then write the files. Generated data are labelled in every one."""
        try:
            self._print(tables, extras, title, demo)
        finally:  # A closed pipe, as from head, loses no file.
            self._write_files(tables, extras, title, demo)

    def _print(self, tables: Tables, extras: Extras, title: str, demo: bool) -> None:
        if self.as_json:
            _output.print_json(
                {"data": title, "generated": demo, **tables.record(), **extras.record()}
            )
        else:
            _output.print_text(f"Data: {printable(title)}\n{tables.to_text()}")
            if parts := extras.parts():
                _output.print_text(f"\n{as_text(parts)}")

    def _write_files(self, tables: Tables, extras: Extras, title: str, demo: bool) -> None:
        if self.csv is not None:
            flat = extras.below(tables.flat())
            io.write_table(flat.assign(data=title) if demo else flat, self.csv)
        if self.latex is not None:
            write_text(self.latex, tables.to_latex(f"Results on {title}.") + extras.to_latex())
        if self.plots is not None:
            from localscore.figures import evaluation, groups, style

            drawn = evaluation.evaluation_figures(tables, title.capitalize() * demo)
            more = [("groups", groups.groups_figure(extras.groups))] if extras.groups else []
            for kind, figure in itertools.chain(drawn, more):
                for path in self.pictures(kind):
                    style.save(figure, path)
        if self.report is not None:
            from localscore.figures.evaluation_page import write_evaluation

            heading = f"LocalScore on {title}"
            write_evaluation(tables, self.report, heading, extras.ranking(), extras.groups)
        for path in filter(None, (self.csv, self.latex, self.plots, self.report)):
            _output.note(f"Wrote {path}")
