"""``localscore sweep``: a Monte Carlo sweep from flags or a TOML file."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from localscore._kinds import LATEX, PICTURE, RESULTS
from localscore._options import needs
from localscore.cli import _inputs, _output

if TYPE_CHECKING:
    import pandas as pd

    from localscore.io import Embeddings
    from localscore.sim import SweepResult
    from localscore.theory import ScoreStats

_SHOWN_ROWS = 400


def command(
    file: Annotated[
        Path | None,
        typer.Argument(help="A TOML file of settings, which flags override."),
    ] = None,
    model: Annotated[
        str | None, Option(help="circle (default), sphere, views, matrices, or FILE.py:CLASS.")
    ] = None,
    data: Annotated[
        Path | None, Option(help="Instead, draw from your embeddings, or from a statistics file.")
    ] = None,
    labels: _inputs.Labels = None,
    columns: _inputs.Columns = None,
    label_column: _inputs.LabelColumn = None,
    similar_labels: _inputs.SimilarLabels = None,
    method: Annotated[
        list[str] | None, Option(metavar="NAMES", help=f"{_inputs.METHODS_HELP} (localscore)")
    ] = None,
    metric: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Further metrics: rank, or FILE.py:NAME.")
    ] = None,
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
    clusters: Annotated[
        int | None, Option(help="Centroids per subject, unless swept (all).")
    ] = None,
    rule: Annotated[str | None, Option(help="strict (default), inclusive or nearest.")] = None,
    rank: Annotated[int | None, Option(help="The rank of FNIR (1).")] = None,
    trials: Annotated[
        int | None, Option(help="Draws per point (1,000). With --width, the most (100,000).")
    ] = None,
    width: Annotated[
        float | None, Option(help="Stop once every 99% interval is this narrow, such as 0.01.")
    ] = None,
    width_of: Annotated[
        str | None, Option(help="all (default), or gain for the gains alone.")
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
    csv: Annotated[Path | None, Option(help="Write the rates and gains.")] = None,
    latex: Annotated[Path | None, Option(help="Write the table as LaTeX.")] = None,
    plot: Annotated[Path | None, Option(help="Draw both metrics (PNG, PDF or SVG).")] = None,
    force: _output.Force = False,
    as_json: _output.Json = False,
) -> None:
    """Simulate methods against the baseline over a grid of k and model parameters."""
    from localscore import sim
    from localscore.metrics import METRICS
    from localscore.scoring import METHODS, POOLINGS
    from localscore.sim.config import configure
    from localscore.sim.models.catalogue import build, build_from
    from localscore.theory import ScoreStats

    flags: dict[str, Any] = {
        "model": model,
        "data": data,
        "k": k,
        "clusters": clusters,
        "rank": rank,
        "rule": rule,
    }
    for name, table, given in (("method", METHODS, method), ("metric", METRICS, metric)):
        flags[name] = [table.parse(word) for word in _inputs.words(given)] or None
    flags["pooling"] = pooling and POOLINGS.parse(pooling)
    rates = {
        name: _inputs.rates(text, name) for name, text in [("fpir", fpir), ("far", far)] if text
    }
    effort = {"trials": trials, "width": width, "width_of": width_of, "seed": seed}
    config = configure(file, flags | rates | effort, fixed or [], vary or [])
    data, model, values = (
        config.pop("data", None),
        config.pop("model", None),
        config.pop("parameters"),
    )
    reading = {"columns": columns, "label_column": label_column, "similar_labels": similar_labels}
    found = data and _read(data, labels, reading)
    needs(
        found and not isinstance(found, ScoreStats),
        "embeddings as --data",
        labels=labels,
        **reading,
    )
    drawn = build_from(found, model, values) if found else build(model or "circle", values)
    rng = config.pop("seed", None if checkpoint and checkpoint.exists() else 0)
    outputs = [
        (out, "sweep"),
        (csv, RESULTS),
        (latex, LATEX),
        (plot, PICTURE),
        (checkpoint, "sweep"),
    ]
    _output.check_outputs(outputs, [file, data, labels], force)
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
    _write(result, out, csv, latex, plot)
    _print(result, as_json)


def _read(path: Path, labels: Path | None, reading: dict[str, Any]) -> "Embeddings | ScoreStats":
    from localscore.protocol.loading import Reader
    from localscore.theory._storage import is_statistics
    from localscore.theory.stats import ScoreStats

    return ScoreStats.load(path) if is_statistics(path) else Reader(**reading).samples(path, labels)


def _write(
    result: "SweepResult", out: Path | None, csv: Path | None, latex: Path | None, plot: Path | None
) -> None:
    if out:
        result.save(out, force=True)  # check_outputs has had its say.
    if csv:
        from localscore.io import write_table

        write_table(result.flat(), csv)
    if latex:
        from localscore._files import write_text

        write_text(latex, result.to_latex())
    if plot:
        from localscore.figures import save, sweep_figure

        save(sweep_figure(result), plot)


def _print(result: "SweepResult", as_json: bool) -> None:
    if as_json:
        _output.print_json(result.to_dict())
        return
    _output.print_text(result.to_text(_SHOWN_ROWS))
    grid = dict(zip(result.swept, result.settings.grid.values(), strict=True))
    if len(grid.get("k", ())) > 1:
        _answer("The best k, and the range of those that cannot be told from it", result.best_k())
    for name, values in grid.items():
        if len(grid) == 1 and all(isinstance(value, int | float) for value in values):
            _answer("Where the gain breaks even", result.break_even(name))


def _answer(title: str, table: "pd.DataFrame") -> None:
    if 0 < len(table) <= _SHOWN_ROWS:
        table["metric"] += table.pop("resolved").map({True: "", False: "*"})
        typer.echo(f"\n{title}")
        _output.print_table(table.drop(columns=["gain", "low", "high"] * ("gain" in table)))
