"""The paper's Monte Carlo figures, drawn and written with their numbers and a record."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from localscore import _checks
from localscore._files import to_json, writable_file, writable_folder, write_text
from localscore._types import FilePath
from localscore.figures import style
from localscore.figures.claims import claims_markdown, paper_claims
from localscore.figures.paper_data import FAR, FPIR, SHOWN_SIGMAS, PaperData
from localscore.figures.sweeps import draw_gains, draw_rates, two_panels
from localscore.io import write_table
from localscore.metrics.table import label as rate_name
from localscore.sim.record import CONFIDENCE, versions

METRICS = {5: "fnir", 6: "fnir", 9: "tar", 10: "tar"}

_THEOREM_FIGURES = {5: (7, r"$\mu_3^{*}$"), 9: (8, r"$\mu_3^{**}$")}


def _checked(number: int) -> int:
    return int(_checks.choice(str(number), "figure", [str(known) for known in METRICS]))


def panel_tables(number: int, data: PaperData) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The numbers that panels (a) and (b) of a figure plot, as fractions."""
    metric = METRICS[number := _checked(number)]
    if number in _THEOREM_FIGURES:
        return data.over_mu3(metric), data.over_gap(metric)
    return data.over_k(metric), data.over_sigma(metric)


def paper_figure(number: int, data: PaperData) -> Figure:
    """Both panels of Fig. 5, 6, 9 or 10. Bands are 99% intervals of the mean over trials."""
    first, second = panel_tables(number, data)
    metric = METRICS[number := _checked(number)]
    label = rate_name(metric, FPIR if metric == "fnir" else FAR)
    with two_panels() as (figure, left, right):
        if number in _THEOREM_FIGURES:
            equation, name = _THEOREM_FIGURES[number]
            _draw_mu3(left, first, label, name)
            draw_gains(right, second, "gap", "sigma", label, path=True)
            right.set_xlabel(f"RHS − LHS of Eq. {equation}")
            titles = ["Gaussian score matrices", "Unit circle, from $k$ = 1 (dot) to 100"]
        else:
            draw_rates(left, first, "k", None, label)
            draw_rates(right, second, "sigma", "k", label)
            right.set_xticks(SHOWN_SIGMAS)
            titles = [rf"Unit circle, $\sigma$ = {first['sigma'].iloc[0]:g}", "Unit circle"]
        for ax, letter, title in zip((left, right), "ab", titles, strict=True):
            ax.set_title(f"({letter}) {title}", loc="left")
    return figure


def _draw_mu3(ax: Axes, table: pd.DataFrame, label: str, name: str) -> None:
    draw_rates(ax, table, "mu3", None, label)
    theorem, exact = table[["theorem_break_even", "exact_break_even"]].iloc[0]
    marks = [(exact, "Exact\nbreak-even", ":"), (theorem, f"Theorem 1\n{name}", "--")]
    for side, colour, (mu3, text, dashes) in zip(
        (-1, 1), style.PALETTE[2:0:-1], sorted(marks), strict=True
    ):
        ax.axvline(mu3, color=colour, linestyle=dashes)
        ax.annotate(
            f"{text} = {mu3:.3f}",
            (mu3, 0.03),
            xycoords=ax.get_xaxis_transform(),
            xytext=(4 * side, 0),
            textcoords="offset points",
            horizontalalignment="left" if side > 0 else "right",
            color=colour,
            fontsize="small",
        )


def write_figures(
    folder: FilePath, data: PaperData, *, numbers: Iterable[int] = tuple(METRICS)
) -> dict[str, Any]:
    """Write each figure as PNG and PDF with a CSV per panel, the claims, and ``record.json``.

    Returns:
        The record: the files, the sweeps' settings and seed, the versions and the claims.
    """
    wanted = sorted({_checked(number) for number in _checks.several(numbers, "figures")})
    _checks.count(data.trials, "trials", 2)
    out = writable_folder(folder)
    names = [f"fig{n}{end}" for n in wanted for end in (".png", ".pdf", "a.csv", "b.csv")]
    names += ["claims.csv", "claims.md", "record.json"]
    for name in names:
        writable_file(out / name)
    claims = paper_claims(data, numbers=wanted)  # Runs every sweep before any file is replaced.
    for number in wanted:
        figure = paper_figure(number, data)
        for kind in ("png", "pdf"):
            style.save(figure, out / f"fig{number}.{kind}")
        for letter, table in zip("ab", panel_tables(number, data), strict=True):
            write_table(table, out / f"fig{number}{letter}.csv")
    write_table(claims, out / "claims.csv")
    write_text(out / "claims.md", claims_markdown(claims))
    record = {
        "files": names,
        "trials": data.trials,
        "seed": data.rng,
        "confidence": CONFIDENCE,
        "sweeps": {name: dataclasses.asdict(run.settings) for name, run in data.finished().items()},
        "versions": versions() | {"matplotlib": mpl.__version__},
        "claims": claims.to_dict("records"),
    }
    write_text(out / "record.json", to_json(record))
    return record
