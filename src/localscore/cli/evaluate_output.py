"""What ``localscore evaluate`` prints and writes."""

from dataclasses import dataclass
from pathlib import Path

from localscore import io
from localscore._display.text import printable
from localscore._files import write_text
from localscore._kinds import LATEX, PAGE, PICTURE, RESULTS
from localscore.cli import _output
from localscore.protocol.tables import Tables

_PLOT_FORMATS = ("png", "pdf")


@dataclass(frozen=True)
class Outputs:
    """The output options."""

    csv: Path | None
    latex: Path | None
    report: Path | None
    plots: Path | None
    as_json: bool

    def _pictures(self, kind: str) -> list[Path]:
        return [self.plots / f"{kind}.{suffix}" for suffix in _PLOT_FORMATS if self.plots]

    def check(self, inputs: list[Path | None], force: bool) -> None:
        """Refuse outputs that cannot be written, or would replace an input, before any work."""
        paths = [(self.csv, RESULTS), (self.latex, LATEX), (self.report, PAGE)]
        if self.plots is not None:
            from localscore.figures.evaluation import KINDS

            paths += [(path, PICTURE) for kind in KINDS for path in self._pictures(kind)]
        _output.check_outputs(paths, inputs, force)

    def write(self, tables: Tables, title: str, demo: bool) -> None:
        """Print the results, then write the files. Generated data are labelled in every one."""
        if self.as_json:
            _output.print_json({"data": title, "generated": demo, **tables.record()})
        else:
            _output.print_text(f"Data: {printable(title)}\n{tables.to_text()}")
        if self.csv is not None:
            io.write_table(tables.flat().assign(data=title) if demo else tables.flat(), self.csv)
        if self.latex is not None:
            write_text(self.latex, tables.to_latex(f"Results on {title}."))
        if self.plots is not None:
            from localscore.figures import evaluation, style

            for kind, figure in evaluation.evaluation_figures(tables, title.capitalize() * demo):
                for path in self._pictures(kind):
                    style.save(figure, path)
        if self.report is not None:
            from localscore.figures.evaluation import write_evaluation

            write_evaluation(tables, self.report, f"LocalScore on {title}")
        for path in filter(None, (self.csv, self.latex, self.plots, self.report)):
            _output.note(f"Wrote {path}")
