"""``localscore figures``: the paper's Monte Carlo figures."""

from pathlib import Path
from typing import Annotated

import typer

from localscore.cli import _output


def command(
    numbers: Annotated[
        list[int] | None,
        typer.Argument(metavar="[5 6 9 10]", help="The figures to draw. The default is all four."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("out/figures"),
    trials: Annotated[int, typer.Option(help="Draws per point.")] = 1000,
    seed: Annotated[int, typer.Option(help="One seed gives the same numbers on any jobs.")] = 0,
    jobs: Annotated[int, typer.Option(help="Workers; -1 uses every core.")] = -1,
    as_json: _output.Json = False,
) -> None:
    """Draw the paper's Monte Carlo figures, and test its claims about them."""
    from localscore.figures.paper import METRICS, write_figures
    from localscore.figures.paper_data import PaperData

    data = PaperData(trials=trials, rng=seed, n_jobs=jobs)
    record = write_figures(out, data, numbers=numbers or METRICS)
    if as_json:
        _output.print_json(record)
    else:
        typer.echo("Fig.  Holds   The paper's claim, and what this run measured")
        for row in record["claims"]:
            _output.print_text("{figure:<6}{holds:<8}{claim}\n{:16}{measured}".format("", **row))
    _output.note(f"Wrote {len(record['files'])} files to {out}")
