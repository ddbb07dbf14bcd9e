"""Plots of a sweep: lines with bands, and a heat map of the gain with its break-even contour."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter
from pandas.api.types import is_any_real_numeric_dtype, is_integer_dtype

from localscore import _checks
from localscore._display.text import cell
from localscore._types import Bools
from localscore.figures import style
from localscore.scoring.methods.base import Baseline
from localscore.sim.models.resampled import Resampled
from localscore.sim.result import SweepResult

_SYMBOLS = {"k": "$k$", "sigma": r"$\sigma$"} | {
    f"{letter}{index}": rf"$\{letter}_{index}$" for letter in ("mu", "sigma") for index in "1234"
}
_BAND_OPACITY = 0.22
_DODGE = 0.05
_TICK_ROOM = 0.12  # Of an axis, between values that each get a tick.
_FEW_LINES = 4
_REACH = 2
_WIDTH, _HEIGHT = 9.0, 3.5
_DASHES = ("-", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_UNRESOLVED = "Too few negatives"


def plot_sweep(
    result: SweepResult,
    metric: str = "fnir",
    *,
    ax: Axes | None = None,
    target: float | None = None,
    at: Mapping[str, Any] | None = None,
    by: str | None = None,
    gain: bool = False,
    method: str | None = None,
) -> Axes:
    """Lines with 99% bands for one swept name, or a heat map of the gain for two.

    Args:
        result: The sweep. Names with a single value do not count as swept.
        metric: ``"fnir"``, ``"tar"``, or the name of a further one.
        ax: Where to draw. The default is a new figure.
        target: Which FPIR or FAR, if the sweep has several. The default is the first.
        at: The value, or a list of values, to keep of some swept names.
        by: A swept name whose values each get a line, in place of the heat map.
        gain: Whether lines show the paired gain and not the methods' rates.
        method: The one to draw beside the baseline. By default lines show all, and a heat map the
            first.

    Returns:
        The axes. A cross marks a rate that the draws cannot resolve, and on a heat map a dot marks
        a gain whose interval holds 0.
    """
    gains = select(result, result.gains(), metric, target=target, at=at)
    methods = result.settings.methods
    methods = (
        methods if method is None else (methods[0], _checks.choice(method, "method", methods[1:]))
    )
    gains, found = gains[gains["method"].isin(methods)], gains["target"].iloc[0]
    label = next(
        style.literal(one.label)
        for one in result.settings.columns
        if one.metric == metric and one.target in (found, None)
    )
    by = None if by is None else _checks.choice(by, "swept name", result.swept)
    names = [name for name in result.swept if gains[name].nunique(dropna=False) > 1 and name != by]
    if len(names) > (1 if by else 2):
        raise ValueError(
            f"too many swept names to draw ({', '.join(names)}); fix some, as in "
            f"at={{{names[-1]!r}: {gains[names[-1]].tolist()[0]!r}}}"
        )
    ax = style.axes(ax)
    if result.settings.model["name"] == Resampled.__name__:
        ax.set_title("Intervals are for these subjects only", loc="right", fontsize="x-small")
    x = names[0] if names else "metric"
    if len(names) == 2:
        _heat_map(ax, gains[gains["method"] == methods[1]], x, names[1], label)
        if len(result.settings.methods) > 2:
            ax.set_title(_name(methods[1]), fontsize="medium")
    elif gain:
        draw_gains(ax, gains, x, by, label)
    else:
        rates = select(result, result.summary(), metric, target=target, at=at)
        draw_rates(ax, rates[rates["method"].isin(methods)], x, by, label)
    return ax


def sweep_figure(result: SweepResult) -> Figure:
    """``plot_sweep`` of FNIR and of TAR, side by side, in the package's print style.

    Each method's heat maps have a row of their own.

    Returns:
        The figure, to pass to `save`.
    """
    maps = sum(len(values) > 1 for values in result.settings.grid.values()) > 1
    methods: Sequence[str | None] = result.settings.methods[1:] if maps else [None]
    with style.theme():
        figure = Figure(figsize=(_WIDTH, _HEIGHT * len(methods)), layout="constrained")
        for row, method in zip(
            figure.subplots(len(methods), 2, squeeze=False), methods, strict=True
        ):
            for ax, metric in zip(row, ("fnir", "tar"), strict=True):
                plot_sweep(result, metric, ax=ax, method=method)
    return figure


@contextlib.contextmanager
def two_panels() -> Iterator[tuple[Figure, Axes, Axes]]:
    """A figure as wide as a page and its two axes, to draw on in the print style."""
    with style.theme():
        figure = Figure(figsize=(_WIDTH, _HEIGHT), layout="constrained")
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
    rows = table[table["metric"] == _checks.choice(metric, "metric", table["metric"].unique())]
    if rows["target"].notna().any():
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


def _name(method: str) -> str:
    return {"localscore": "LocalScore"}.get(method) or style.literal(method)


def _lines(
    rows: pd.DataFrame, by: str | None, named: bool
) -> Iterator[tuple[str, str, Any, pd.DataFrame]]:
    """The label, colour, dashes and rows of each method's lines. Colours go to ``by`` if any."""
    for index, (method, some) in enumerate(rows.groupby("method", sort=False)):
        for name, colour, part in _series(some, by):
            label = ", ".join(filter(None, [_name(str(method)) * named, name]))
            dashes = _DASHES[(index + index // len(style.PALETTE)) % len(_DASHES)]
            yield label, colour if by else style.PALETTE[index % len(style.PALETTE)], dashes, part


def _mark_unresolved(ax: Axes, x: Any, y: Any) -> None:
    if len(x):
        label = "" if _UNRESOLVED in ax.get_legend_handles_labels()[1] else _UNRESOLVED
        ax.scatter(x, y, s=22, color="black", marker="x", linewidths=0.9, label=label, zorder=4)


def _is_geometric(values: Any) -> bool:
    """Whether positive values are spread more evenly on a logarithmic axis, over a factor of 4."""
    values = np.unique(values)
    if len(values) < 3 or values[0] <= 0 or values[-1] < 4 * values[0]:
        return False
    linear, logarithmic = (np.diff(one) for one in (values, np.log(values)))
    return bool(logarithmic.std() / logarithmic.mean() < linear.std() / linear.mean())


def draw_rates(ax: Axes, summary: pd.DataFrame, x: str, by: str | None, label: str) -> None:
    """The methods' rates against ``x``, from one metric's rows of ``summary()``."""
    baseline = summary[summary["method"] == Baseline.name]
    if (baseline.groupby(x, dropna=False)["mean"].nunique() == 1).all():
        _band(ax, baseline.drop_duplicates(x), x, "Baseline", style.BASELINE, "--")
    else:
        for name, colour, rows in _series(baseline, by):
            text, shade = (f"Baseline, {name}", colour) if by else ("Baseline", style.BASELINE)
            _band(ax, rows, x, text, shade, "--")
    for name, colour, dashes, rows in _lines(summary[summary["method"] != Baseline.name], by, True):
        _band(ax, rows, x, name, colour, dashes)
    ax.set(xlabel=symbol(x), ylabel=f"{label} (%)")
    _legend(ax)


def draw_gains(ax: Axes, gains: pd.DataFrame, x: str, by: str | None, label: str) -> None:
    """The gain against ``x``, from one metric's rows of ``gains()``."""
    ax.axhline(0, color=style.BASELINE, linestyle="--", linewidth=1)
    for name, colour, dashes, rows in _lines(gains, by, gains["method"].nunique() > 1):
        _band(ax, rows, x, name, colour, dashes)
    ax.set(xlabel=symbol(x), ylabel=f"Gain in {label} (points)")
    _legend(ax)


def _band(ax: Axes, rows: pd.DataFrame, x: str, label: str, colour: str, dashes: Any) -> Line2D:
    numeric = is_any_real_numeric_dtype(rows[x]) and len(rows) > 1
    rows = rows.sort_values(x) if numeric else rows
    mean, low, high = (100 * rows[name].to_numpy() for name in ("mean", "low", "high"))
    doubtful = ~rows["resolved"].to_numpy()
    if not numeric:
        places, shift = np.arange(len(rows)), _DODGE * len(ax.lines)
        _mark_unresolved(ax, places[doubtful] + shift, mean[doubtful])
        ax.set_xticks(places + shift / 2, [style.literal(value) for value in rows[x]])
        ax.set_xlim(-0.5, len(rows) - 0.5 + shift)
        ax.vlines(places + shift, low, high, color=colour)
        face = "white" if dashes == "--" else colour
        return ax.plot(places + shift, mean, "o", color=colour, mfc=face, label=label)[0]
    ax.fill_between(rows[x], low, high, color=colour, alpha=_BAND_OPACITY, linewidth=0)
    _mark_unresolved(ax, rows[x][doubtful], mean[doubtful])
    if is_integer_dtype(rows[x]):
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    above = 2 if dashes == "-" else 3  # A solid line on top would hide a dashed one.
    return ax.plot(rows[x], mean, linestyle=dashes, color=colour, label=label, zorder=above)[0]


def _between(helps: Bools, hurts: Bools) -> Bools:
    """The cells that have a clear gain near them on one side, and a clear loss on the other."""

    def near(cells: Bools, axis: int, step: int) -> Any:
        padded = np.pad(cells, _REACH)
        moved = np.any([np.roll(padded, step * far, axis) for far in range(1, _REACH + 1)], axis=0)
        return moved[_REACH:-_REACH, _REACH:-_REACH]

    sides = [near(helps, axis, s) & near(hurts, axis, -s) for axis in (0, 1) for s in (1, -1)]
    found: Bools = np.any(sides, axis=0)
    return found


def _legend(ax: Axes) -> None:
    """Many lines leave no room for it among them."""
    if (lines := len(ax.get_legend_handles_labels()[1])) > _FEW_LINES:
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=3, frameon=False)
    elif lines:
        ax.legend(edgecolor="none")


def _heat_map(ax: Axes, gains: pd.DataFrame, x: str, y: str, label: str) -> None:
    places, edges, indices, continuous = [], [], [], True
    for axis, set_scale, name in ((ax.xaxis, ax.set_xscale, x), (ax.yaxis, ax.set_yscale, y)):
        numeric = is_any_real_numeric_dtype(gains[name]) and gains[name].notna().all()
        index, values = pd.factorize(gains[name], sort=bool(numeric), use_na_sentinel=False)
        indices.append(index)
        places.append(np.asarray(values, float) if numeric else np.arange(len(values)))
        if logarithmic := numeric and _is_geometric(values):
            set_scale("log")
            axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
        even = np.log(places[-1]) if logarithmic else places[-1]
        padded = np.pad(even, 1, "reflect", reflect_type="odd")
        edges.append((np.exp if logarithmic else np.asarray)((padded[1:] + padded[:-1]) / 2))
        if not numeric or np.diff(even).min() >= _TICK_ROOM * np.ptp(even):
            texts = [style.literal(cell(value) if numeric else value) for value in values]
            axis.set_ticks(places[-1], texts)
            axis.set_ticks([], minor=True)
        continuous &= bool(numeric)

    def laid_out(column: Any) -> Any:
        cells = np.empty((len(places[1]), len(places[0])), np.asarray(column).dtype)
        cells[indices[1], indices[0]] = column
        return cells

    points, (across, up) = laid_out(100 * gains["mean"]), np.meshgrid(*places)
    helps, hurts = laid_out(gains["low"] > 0), laid_out(gains["high"] < 0)
    colours = colormaps["RdBu"].with_extremes(bad="0.75")
    mesh = ax.pcolormesh(*edges, points, cmap=colours, norm=CenteredNorm())
    ax.figure.colorbar(mesh, ax=ax, label=f"Gain in {label} (points)")
    if (flat := ~(helps | hurts | np.isnan(points))).any():
        ax.scatter(across[flat], up[flat], s=5, color="0.35", label="Not significant")
    doubtful = ~laid_out(gains["resolved"])
    _mark_unresolved(ax, across[doubtful], up[doubtful])
    handles = ax.get_legend_handles_labels()[0]
    handles += [Patch(color="0.75", label="Skipped")] * bool(np.isnan(points).any())
    crossing = np.ma.masked_where(~(helps | hurts | _between(helps, hurts)), points)
    if continuous and crossing.count() and crossing.min() < 0 < crossing.max():
        ax.contour(*places, crossing, levels=[0], colors="black", linewidths=1.2)
        handles.append(Line2D([], [], color="black", linewidth=1.2, label="Break-even"))
    if handles:
        ax.legend(
            handles=handles, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=4,
            frameon=False, fontsize="small", columnspacing=1, handletextpad=0.3,
        )  # fmt: skip
    ax.set(xlabel=symbol(x), ylabel=symbol(y))
    ax.grid(False)
