"""The paper's Monte Carlo figures, drawn and written with their numbers and a record."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from localscore import _checks
from localscore._files import to_json, writable_file, writable_folder, write_text
from localscore._types import FilePath
from localscore.figures import style
from localscore.figures.claims import (
    METRICS,
    checked_figure,
    claims_markdown,
    claims_range,
    correlation,
    judged,
    paper_cases,
)
from localscore.figures.paper_data import PaperData, spaced
from localscore.figures.sweeps import draw_gains, draw_rates, two_panels
from localscore.io import write_table
from localscore.metrics.table import label as rate_name
from localscore.sim.record import CONFIDENCE, versions

_DOTS = 9
_THEOREM_FIGURES = {5: (7, r"$\mu_3^{*}$"), 9: (8, r"$\mu_3^{**}$")}


def panel_tables(number: int, data: PaperData) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The numbers that panels (a) and (b) of a figure plot, as fractions."""
    metric = METRICS[number := checked_figure(number)]
    if number in _THEOREM_FIGURES:
        return data.over_mu3(metric), data.over_gap(metric)
    return data.over_k(metric), data.over_sigma(metric)


def paper_figure(number: int, data: PaperData) -> Figure:
    """Draw Fig. 5, 6, 9 or 10. Bands and bars are 99% intervals of the mean over trials.

    Args:
        number: The figure's number in the paper.
        data: Its parameters and sweeps.

    Returns:
        Panels (a) and (b), side by side.
    """
    first, second = panel_tables(number, data)
    metric = METRICS[number := checked_figure(number)]
    label = rate_name(metric, first["target"].iloc[0])
    with two_panels() as (figure, left, right):
        if number in _THEOREM_FIGURES:
            equation, name = _THEOREM_FIGURES[number]
            _draw_mu3(left, first, label, name)
            _draw_gaps(right, second, label)
            right.set_xlabel(f"RHS − LHS of Eq. {equation}")
            titles = ["Gaussian score matrices", "Unit circle; a larger dot is a larger $k$"]
        else:
            draw_rates(left, first, "k", None, label)
            if metric == "fnir":
                draw_rates(right, second, "sigma", "k", label)
            else:  # TAR runs from 0 to 100% and moves by a few points, so its lines would coincide.
                gains = second[second["method"] == "localscore"]
                gains = gains.assign(
                    mean=gains["gain"], low=gains["gain_low"], high=gains["gain_high"]
                )
                draw_gains(right, gains, "sigma", "k", label)
                for line, marker in zip(right.lines[1:], "os^", strict=False):
                    line.set(marker=marker, markersize=4)
                right.legend(edgecolor="none")
            right.set_xticks(data.shown_sigmas)
            titles = [rf"Unit circle, $\sigma$ = {first['sigma'].iloc[0]:g}", "Unit circle"]
        for ax, letter, title in zip((left, right), "ab", titles, strict=True):
            ax.set_title(f"({letter}) {title}", loc="left")
    return figure


def _draw_mu3(ax: Axes, table: pd.DataFrame, label: str, name: str) -> None:
    draw_rates(ax, table, "mu3", None, label)
    theorem, exact = table[["theorem_break_even", "exact_break_even"]].iloc[0]
    marks = [(exact, "Exact\nbreak-even", ":"), (theorem, f"Theorem 1\n{name}", "--")]
    marks = sorted(mark for mark in marks if not np.isnan(mark[0]))
    for side, colour, (mu3, text, dashes) in zip(
        (-1, 1), style.PALETTE[2:0:-1], marks, strict=False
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


def _draw_gaps(ax: Axes, table: pd.DataFrame, label: str) -> None:
    """Dots at a few values of k for each σ, and the correlation over all of them."""
    ax.axhline(0, color=style.BASELINE, linestyle="--", linewidth=1)
    ks = spaced(table["k"].unique().tolist(), np.linspace(0, 1, _DOTS) ** 2)
    sizes = np.linspace(14, 70, len(ks))
    for colour, (sigma, rows) in zip(style.PALETTE, table.groupby("sigma"), strict=False):
        dots, errs = rows[rows["k"].isin(ks)], rows["errs"].all()
        said = f"r = {correlation(rows['gap'], rows['mean']):+.2f}" if errs else "no errors"
        ax.vlines(dots["gap"], 100 * dots["low"], 100 * dots["high"], color=colour, linewidth=0.8)
        ax.scatter(
            dots["gap"], 100 * dots["mean"], s=sizes, label=rf"$\sigma$ = {sigma!s}: {said}",
            facecolors=colour if errs else "none", edgecolors="white" if errs else colour,
            linewidths=0.6, zorder=3,
        )  # fmt: skip
    if table["gap"].min() > 0:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_ylabel(f"Gain in {label} (points)")
    ax.legend(edgecolor="none", fontsize="small")


def write_figures(
    folder: FilePath, data: PaperData, *, numbers: Iterable[int] = tuple(METRICS)
) -> dict[str, Any]:
    """Write each figure as PNG and PDF with a CSV per panel, the claims, and ``record.json``.

    Returns:
        The record: the files, the sweeps' settings and seed, the versions and the claims.
    """
    wanted = sorted({checked_figure(number) for number in _checks.several(numbers, "figures")})
    _checks.count(data.trials, "trials", 2)
    out = writable_folder(folder)
    names = [f"fig{n}{end}" for n in wanted for end in (".png", ".pdf", "a.csv", "b.csv")]
    names += ["claims.csv", "claims.md", "cases.csv", "record.json"]
    for name in names:
        writable_file(out / name)
    cases = paper_cases(data, numbers=wanted)  # Runs every sweep before any file is replaced.
    claims = judged(cases, wanted)
    for number in wanted:
        figure = paper_figure(number, data)
        for kind in ("png", "pdf"):
            style.save(figure, out / f"fig{number}.{kind}")
            figure.set_layout_engine("none")  # The first save has placed everything.
        for letter, table in zip("ab", panel_tables(number, data), strict=True):
            write_table(table, out / f"fig{number}{letter}.csv")
    write_table(claims, out / "claims.csv")
    write_table(cases, out / "cases.csv")
    write_text(out / "claims.md", f"{claims_markdown(claims)}\n{claims_range(data)}\n")
    record = {
        "files": names,
        "trials": data.trials,
        "seed": data.rng,
        "confidence": CONFIDENCE,
        "sweeps": {name: dataclasses.asdict(run.settings) for name, run in data.finished().items()},
        "versions": versions() | {"matplotlib": mpl.__version__},
        "range": claims_range(data),
        "claims": claims.to_dict("records"),
    }
    write_text(out / "record.json", to_json(record))
    return record
