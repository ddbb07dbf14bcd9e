"""``localscore sweep``: a Monte Carlo sweep from flags or a TOML file."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from localscore._kinds import PICTURE, RESULTS
from localscore.cli import _inputs, _output

if TYPE_CHECKING:
    from localscore.sim import SweepResult

_SHOWN_ROWS = 400


def command(
    file: Annotated[
        Path | None,
        typer.Argument(help="A TOML file of settings, which flags override."),
    ] = None,
    model: Annotated[str | None, Option(help="circle (default), matrices or views.")] = None,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUES",
            help="What to sweep, as k=1:100, sigma=0.01:0.05:0.01 or mu3=0.5,0.6. Repeat to cross.",
        ),
    ] = None,
    fixed: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Fix a model parameter.")
    ] = None,
    fpir: Annotated[list[str] | None, Option(metavar="RATES", help="Target FPIRs (1%).")] = None,
    far: Annotated[list[str] | None, Option(metavar="RATES", help="Target FARs (0.1%).")] = None,
    k: Annotated[int | None, Option("--k", "-k", help="The neighbour, unless swept (1).")] = None,
    pooling: Annotated[str | None, Option(help="The pooling, unless swept (center).")] = None,
    rank: Annotated[int | None, Option(help="The rank of FNIR (1).")] = None,
    trials: Annotated[
        int | None, Option(help="Draws per point (1,000). With --width, the most (100,000).")
    ] = None,
    width: Annotated[
        float | None, Option(help="Stop once every 99% interval is this narrow, such as 0.01.")
    ] = None,
    seed: Annotated[int | None, Option(help="The seed (the checkpoint's, or 0).")] = None,
    jobs: Annotated[int, Option(help="Workers; -1 uses every core.")] = -1,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    checkpoint: Annotated[
        Path | None, Option(help="Keep finished trials here. The same command resumes.")
    ] = None,
    out: Annotated[Path | None, Option(help="Save the result, for SweepResult.load.")] = None,
    csv: Annotated[Path | None, Option(help="Write the summary table.")] = None,
    plot: Annotated[Path | None, Option(help="Draw both metrics (PNG, PDF or SVG).")] = None,
    force: _output.Force = False,
    as_json: _output.Json = False,
) -> None:
    """Simulate the baseline and LocalScore over a grid of k and model parameters."""
    from localscore import sim
    from localscore.sim.config import configure
    from localscore.sim.models.catalogue import build

    flags = {"model": model, "k": k, "pooling": pooling, "rank": rank}
    rates = {
        name: _inputs.rates(text, name) for name, text in [("fpir", fpir), ("far", far)] if text
    }
    effort = {"trials": trials, "width": width, "seed": seed}
    config = configure(file, flags | rates | effort, fixed or [], vary or [])
    drawn = build(config.pop("model", "circle"), config.pop("parameters"))
    rng = config.pop("seed", None if checkpoint and checkpoint.exists() else 0)
    outputs = [(out, "sweep"), (csv, RESULTS), (plot, PICTURE), (checkpoint, "sweep")]
    _output.check_outputs(outputs, [file], force)
    if plot and len(config["grid"]) > 2:
        raise ValueError("--plot draws up to two swept names; use --out, then plot(at=...)")
    cluster = sim.on_cluster(scheduler) if scheduler else contextlib.nullcontext()
    try:
        with cluster:
            result = sim.sweep(drawn, **config, rng=rng, n_jobs=jobs, checkpoint=checkpoint)
    except KeyboardInterrupt:
        if checkpoint:
            _output.note(f"Stopped. The same command resumes from {checkpoint}.")
        raise
    _write(result, out, csv, plot)
    _print(result, as_json)


def _write(result: "SweepResult", out: Path | None, csv: Path | None, plot: Path | None) -> None:
    if out:
        result.save(out, force=True)  # check_outputs has had its say.
    if csv:
        from localscore.io import write_table

        write_table(result.summary(), csv)
    if plot:
        from localscore.figures import save, sweep_figure

        save(sweep_figure(result), plot)


def _print(result: "SweepResult", as_json: bool) -> None:
    if as_json:
        _output.print_json(result.to_dict())
        return
    _output.print_text("\n".join(result.heading()))
    table = result.overview()
    shown = table.head(_SHOWN_ROWS)
    figures = shown.loc[:, "baseline %":]
    _output.print_table(dict(shown) | dict(figures.map("{:.2f}".format, na_action="ignore")))
    if len(table) > _SHOWN_ROWS:
        typer.echo(f"{len(table) - _SHOWN_ROWS:,} more rows; --csv or --json gives them all.")
