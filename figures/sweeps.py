"""Plots of a sweep: lines with bands, and a heat map of the gain with its break-even contour."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from pandas.api.types import is_any_real_numeric_dtype, is_integer_dtype

from localscore import _checks
from localscore.figures import style
from localscore.sim.result import SweepResult, rate_name

_SYMBOLS = {"k": "$k$", "sigma": r"$\sigma$"} | {
    f"{letter}{index}": rf"$\{letter}_{index}$" for letter in ("mu", "sigma") for index in "1234"
}
_BAND_OPACITY = 0.22
_DODGE = 0.05
_FEW_TICKS = 6


def plot_sweep(
    result: SweepResult,
    metric: str = "fnir",
    *,
    ax: Axes | None = None,
    target: float | None = None,
    at: Mapping[str, Any] | None = None,
    by: str | None = None,
    gain: bool = False,
) -> Axes:
    """Lines with 99% bands for one swept name, or a heat map of the gain for two.

    Args:
        result: The sweep. Names with a single value do not count as swept.
        metric: ``"fnir"`` or ``"tar"``.
        ax: Where to draw. The default is a new figure.
        target: Which FPIR or FAR, if the sweep has several. The default is the first.
        at: The value, or a list of values, to keep of some swept names.
        by: A swept name whose values each get a line, in place of the heat map.
        gain: Whether lines show the paired gain and not the two methods' rates.
    """
    gains = select(result, result.gains(), metric, target=target, at=at)
    label = rate_name(metric, gains["target"].iloc[0])
    by = None if by is None else _checks.choice(by, "swept name", result.swept)
    names = [name for name in result.swept if gains[name].nunique(dropna=False) > 1 and name != by]
    if len(names) > (1 if by else 2):
        raise ValueError(
            f"too many swept names to draw ({', '.join(names)}); fix some, as in "
            f"at={{{names[-1]!r}: {gains[names[-1]].tolist()[0]!r}}}"
        )
    ax = style.axes(ax)
    x = names[0] if names else "metric"
    if len(names) == 2:
        _heat_map(ax, gains, x, names[1], label)
    elif gain:
        draw_gains(ax, gains, x, by, label)
    else:
        draw_rates(ax, select(result, result.summary(), metric, target=target, at=at), x, by, label)
    return ax


def sweep_figure(result: SweepResult) -> Figure:
    """``plot_sweep`` of FNIR and of TAR, side by side, in the package's print style."""
    with two_panels() as (figure, left, right):
        plot_sweep(result, "fnir", ax=left)
        plot_sweep(result, "tar", ax=right)
    return figure


@contextlib.contextmanager
def two_panels() -> Iterator[tuple[Figure, Axes, Axes]]:
    """A figure as wide as a page and its two axes, to draw on in the print style."""
    with style.theme():
        figure = Figure(figsize=(9.0, 3.5), layout="constrained")
        left, right = figure.subplots(1, 2)
        yield figure, left, right


def select(
    result: SweepResult,
    table: pd.DataFrame,
    metric: str,
    *,
    target: float | None = None,
    at: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The rows of one of the result's tables for one metric, target and part of the grid."""
    rows = table[table["metric"] == _checks.choice(metric, "metric", ("fnir", "tar"))]
    rows = _keep(rows, "target", rows["target"].iloc[0] if target is None else target)
    for name, values in (at or {}).items():
        rows = _keep(rows, _checks.choice(name, "swept name", result.swept), values)
    return rows.reset_index(drop=True)


def _keep(rows: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    column, kept = rows[name], np.zeros(len(rows), dtype=bool)
    for value in _checks.several(values, name):
        close = is_any_real_numeric_dtype(column) and isinstance(value, float)
        found = np.isclose(column, value, rtol=1e-9, atol=0) if close else column == value
        if not found.any():
            raise ValueError(f"no {name} of {value!r}; it has {_checks.listing(column.unique())}")
        kept |= np.asarray(found)
    return rows[kept]


def symbol(name: str) -> str:
    """A swept name as an axis label."""
    return _SYMBOLS.get(name) or style.literal(name)


def _series(rows: pd.DataFrame, by: str | None) -> list[tuple[str, str, pd.DataFrame]]:
    """The label, colour and rows of each line."""
    if by is None:
        return [("", style.PALETTE[0], rows)]
    return [
        (f"{symbol(by)} = {style.literal(value)}", style.PALETTE[index % len(style.PALETTE)], part)
        for index, (value, part) in enumerate(rows.groupby(by, sort=False, dropna=False))
    ]


def draw_rates(ax: Axes, summary: pd.DataFrame, x: str, by: str | None, label: str) -> None:
    """Both methods' rates against ``x``, from one metric's rows of ``summary()``."""
    baseline = summary[summary["method"] == "baseline"]
    if (baseline.groupby(x, dropna=False)["mean"].nunique() == 1).all():
        _band(ax, baseline.drop_duplicates(x), x, "Baseline", style.BASELINE, "--")
    else:
        for name, colour, rows in _series(baseline, by):
            _band(ax, rows, x, f"Baseline, {name}", colour, "--")
    for name, colour, rows in _series(summary[summary["method"] == "localscore"], by):
        _band(ax, rows, x, f"LocalScore, {name}" if name else "LocalScore", colour, "-")
    ax.set(xlabel=symbol(x), ylabel=f"{label} (%)")
    ax.legend(edgecolor="none")


def draw_gains(
    ax: Axes, gains: pd.DataFrame, x: str, by: str | None, label: str, *, path: bool = False
) -> None:
    """The gain against ``x``. A ``path`` joins the rows in their own order and marks the first."""
    ax.axhline(0, color=style.BASELINE, linestyle="--", linewidth=1)
    for name, colour, rows in _series(gains, by):
        line = _band(ax, rows, x, name, colour, "-", sort=not path)
        if path:
            line.set(marker="o", markevery=[0], markersize=4)
    ax.set(xlabel=symbol(x), ylabel=f"Gain in {label} (points)")
    if by:
        ax.legend(edgecolor="none")


def _band(
    ax: Axes, rows: pd.DataFrame, x: str, label: str, colour: str, dashes: str, sort: bool = True
) -> Line2D:
    numeric = is_any_real_numeric_dtype(rows[x]) and len(rows) > 1
    rows = rows.sort_values(x) if numeric and sort else rows
    mean, low, high = (100 * rows[name].to_numpy() for name in ("mean", "low", "high"))
    if not numeric:
        places, shift = np.arange(len(rows)), _DODGE * len(ax.collections)
        ax.set_xticks(places + shift / 2, [style.literal(value) for value in rows[x]])
        ax.set_xlim(-0.5, len(rows) - 0.5 + shift)
        ax.vlines(places + shift, low, high, color=colour)
        face = colour if dashes == "-" else "white"
        return ax.plot(places + shift, mean, "o", color=colour, mfc=face, label=label)[0]
    ax.fill_between(rows[x], low, high, color=colour, alpha=_BAND_OPACITY, linewidth=0)
    if is_integer_dtype(rows[x]):
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    above = 2 if dashes == "-" else 3  # A solid line on top would hide a dashed one.
    return ax.plot(rows[x], mean, dashes, color=colour, label=label, zorder=above)[0]


def _heat_map(ax: Axes, gains: pd.DataFrame, x: str, y: str, label: str) -> None:
    places, indices, continuous = [], [], True
    for axis, name in ((ax.xaxis, x), (ax.yaxis, y)):
        numeric = is_any_real_numeric_dtype(gains[name])
        index, values = pd.factorize(gains[name], sort=numeric, use_na_sentinel=False)
        indices.append(index)
        places.append(np.asarray(values) if numeric else np.arange(len(values)))
        if not numeric or len(values) <= _FEW_TICKS:
            texts = [f"{value:g}" if numeric else style.literal(value) for value in values]
            axis.set_ticks(places[-1], texts)
        continuous &= numeric
    points = np.empty((len(places[1]), len(places[0])))
    points[indices[1], indices[0]] = 100 * gains["mean"]
    mesh = ax.pcolormesh(*places, points, shading="nearest", cmap="RdBu", norm=CenteredNorm())
    ax.figure.colorbar(mesh, ax=ax, label=f"Gain in {label} (points)")
    if continuous and points.min() < 0 < points.max():
        ax.contour(*places, points, levels=[0], colors="black", linewidths=1.2)
        ax.legend([Line2D([], [], color="black", linewidth=1.2)], ["Break-even"])
    ax.set(xlabel=symbol(x), ylabel=symbol(y))
    ax.grid(False)
