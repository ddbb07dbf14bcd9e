"""``localscore figures``: the paper's Monte Carlo figures."""

from pathlib import Path
from typing import Annotated

import typer

from localscore.cli import _inputs, _output


def command(
    numbers: Annotated[
        list[int] | None,
        typer.Argument(metavar="[5 6 9 10]", help="The figures to draw. The default is all four."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("out/figures"),
    fixed: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter of either model."),
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUES", help="The values of k, sigma or mu3, as k=1:50."),
    ] = None,
    fpir: Annotated[str, typer.Option(metavar="RATE", help="The target FPIR.")] = "1%",
    far: Annotated[str, typer.Option(metavar="RATE", help="The target FAR.")] = "0.1%",
    audit: Annotated[bool, typer.Option(help="Judge the claims on other parameters too.")] = True,
    trials: Annotated[int, typer.Option(help="Draws per point.")] = 1000,
    seed: Annotated[int, typer.Option(help="One seed gives the same numbers on any jobs.")] = 0,
    jobs: Annotated[int, typer.Option(help="Workers; -1 uses every core.")] = -1,
    as_json: _output.Json = False,
) -> None:
    """Draw the paper's Monte Carlo figures, and test its claims about them."""
    from localscore import _checks
    from localscore.figures.claims import METRICS
    from localscore.figures.paper import write_figures
    from localscore.figures.paper_data import PaperData
    from localscore.sim.config import configure

    config = configure(None, {}, fixed or [], vary or [])
    options = {
        f"{_checks.choice(name, 'axis', ('k', 'sigma', 'mu3'))}s": values
        for name, values in config["grid"].items()
    }
    options |= {"fpir": _inputs.rate(fpir, "fpir"), "far": _inputs.rate(far, "far")}
    data = PaperData.from_parameters(
        config["parameters"], trials=trials, rng=seed, n_jobs=jobs, audit=audit, **options
    )
    record = write_figures(out, data, numbers=numbers or METRICS)
    if as_json:
        _output.print_json(record)
    else:
        typer.echo("Fig.  Holds      Cases     The paper's claim, and what the drawn case measured")
        line = "{figure:<6}{holds:<11}{cases:<10}{claim}\n{:29}{measured}"
        for row in record["claims"]:
            _output.print_text(line.format("", **row))
        _output.print_text(record["range"])
    _output.note(f"Wrote {len(record['files'])} files to {out}")
