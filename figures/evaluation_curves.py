"""Trade-off curves and score histograms. Each function takes results by name, and draws them."""

import itertools
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import (
    FixedLocator,
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullLocator,
    StrMethodFormatter,
)

from localscore._display import text as display
from localscore._types import Floats
from localscore.figures import style
from localscore.metrics import Curve

_DET_TICKS = (1e-6, 1e-4, 0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95, 0.99)
_PER_CENT = FuncFormatter(lambda rate, _: display.target(rate).rstrip("%"))
_EDGE = 1e-12
_OUTLINES = ("#003b5c", "#7a2e00", *style.PALETTE[2:])


def styles(names: Iterable[str]) -> Iterator[dict[str, Any]]:
    """A label, colour and dash for each name.

    A baseline is dashed: grey if it is the only one, and else in the colour of the next line.
    """
    names = list(names)
    baselines = [name for name in names if "baseline" in name]
    colours = len(style.PALETTE)
    used = 0
    for name, following in itertools.zip_longest(names, names[1:]):
        colour, dash = style.PALETTE[used % colours], ("-", "-.", ":")[used // colours % 3]
        if name in baselines:
            colour, dash = style.BASELINE if len(baselines) == 1 else colour, "--"
        used += name not in baselines or following in baselines
        yield {"label": style.literal(name), "color": colour, "linestyle": dash}


def legend(ax: Axes, loc: Any = None, *, least: int = 2) -> None:
    """A legend if it has ``least`` entries: at ``loc`` if it is small, and else below the axes."""
    handles, labels = ax.get_legend_handles_labels()
    if len(labels) < least:
        return
    longest = max(map(len, labels))
    if loc is not None and len(labels) <= 4 and longest <= 22:
        ax.legend(frameon=False, loc=loc)
        return
    ax.legend(
        handles, [textwrap.fill(label, 60) for label in labels], frameon=False, fontsize="small",
        loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=3.8,
        ncols=max(1, 76 // (longest + 7)),
    )  # fmt: skip


def _lowest(rates: Iterable[Floats]) -> float:
    """The smallest rate above 0 that the data resolve, and 1% at most."""
    return min(float(values.min(where=values > 0, initial=0.01)) for values in rates)


def _up_to_100(ax: Axes) -> None:
    """Keep an axis of rates from running on past 100%."""
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, min(top, 100 + 0.04 * (100 - bottom)))


def plot_roc(curves: Mapping[str, Curve], *, ax: Axes | None = None) -> Axes:
    """TAR against FAR, on a logarithmic FAR axis."""
    ax = style.axes(ax)
    left = _lowest(curve.false_rate for curve in curves.values())
    for curve, look in zip(curves.values(), styles(curves), strict=True):
        # Of the points left of the axis, only the last decides where the line enters.
        first = max(0, int(np.searchsorted(curve.false_rate, left)) - 1)
        ax.plot(np.maximum(curve.false_rate[first:], left), 100 * curve.true_rate[first:], **look)
    ax.set(xscale="log", xlim=(left, 1), xlabel="FAR (%)", ylabel="TAR (%)")
    ax.xaxis.set(major_formatter=_PER_CENT, minor_locator=NullLocator())
    _up_to_100(ax)
    legend(ax, loc="lower right")
    return ax


def _probit(rates: Any) -> Any:
    from scipy.special import ndtri

    return ndtri(np.clip(rates, _EDGE, 1 - _EDGE))


def plot_det(
    curves: Mapping[str, Curve], *, open_set: bool = False, ax: Axes | None = None
) -> Axes:
    """Both error rates on normal deviate axes: FNMR against FMR, or FNIR against FPIR."""
    ax = style.axes(ax)
    scale = (_probit, np.vectorize(NormalDist().cdf, otypes=[float]))
    ax.set_xscale("function", functions=scale)
    ax.set_yscale("function", functions=scale)
    left = _lowest(curve.false_rate for curve in curves.values())
    misses = [1 - curve.true_rate for curve in curves.values()]
    top = 0.0
    for curve, missed, look in zip(curves.values(), misses, styles(curves), strict=True):
        ax.plot(curve.false_rate, missed, **look)
        entering = max(0, int(np.searchsorted(curve.false_rate, left, "right")) - 1)
        top = max(top, float(missed[entering]))
    ax.set(xlim=(left, 0.8), ylim=(0.8 * _lowest(misses), np.clip(1.2 * top, 0.25, 0.995)))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set(major_locator=FixedLocator(_DET_TICKS), major_formatter=_PER_CENT)
    across, up = ("FPIR", "FNIR") if open_set else ("FAR", "FRR = 1 − TAR")
    ax.set(xlabel=f"{across} (%)", ylabel=f"{up} (%)")
    if top == 0:
        ax.text(0.5, 0.5, "No errors at any rate shown", ha="center", transform=ax.transAxes)
    legend(ax, loc="upper right")
    return ax


def plot_cmc(curves: Mapping[str, Floats], *, ax: Axes | None = None) -> Axes:
    """The identification rate by rank. Methods with equal ranks share one line."""
    ax = style.axes(ax)
    shared: dict[bytes, list[str]] = {}
    for name, rates in curves.items():
        shared.setdefault(np.asarray(rates).tobytes(), []).append(name)
    merged = {
        (display.joined(names) if len(names) < 4 else f"{names[0]} and {len(names) - 1} more")
        + " (the same ranks)" * (len(names) > 1): names[0]
        for names in shared.values()
    }
    looks = dict(zip(curves, styles(curves), strict=True))
    for label, name in merged.items():
        rates, look = curves[name], looks[name]
        look["label"] = style.literal(label)
        ax.plot(np.arange(1, len(rates) + 1), 100 * rates, drawstyle="steps-post", **look)
    if max(map(len, curves.values())) > 20:
        ax.set_xscale("log")
        ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Rank", ylabel="Identification rate (%)")
    _up_to_100(ax)
    legend(ax, least=1 if len(curves) > 1 else 2, loc="lower right")
    return ax


def plot_scores(scores: Mapping[str, Floats], *, ax: Axes | None = None) -> Axes:
    """Histograms of named sets of scores, as shares of each set. A log axis shows the tails."""
    ax = style.axes(ax)
    finite = {name: values[np.isfinite(values)] for name, values in scores.items()}
    finite = {name: values for name, values in finite.items() if len(values)}
    ends = [float(end) for values in finite.values() for end in (values.min(), values.max())]
    # Scott's rule, so that narrow sets lying far apart keep their shapes.
    spread = min(float(values.std()) for values in finite.values())
    width = 3.5 * spread / min(map(len, finite.values())) ** (1 / 3)
    bins = int(np.clip((max(ends) - min(ends)) / (width or np.inf), 20, 150))
    for place, (name, values) in enumerate(finite.items()):
        counts, edges = np.histogram(values.astype(float), bins, (min(ends), max(ends)))
        shares, label = 100 * counts / len(values), style.literal(name)
        if place < 2:  # The first pair is filled, so that a line over it hides nothing.
            ax.stairs(shares, edges, fill=True, alpha=0.35, color=style.PALETTE[place], label=label)
        else:
            colour = _OUTLINES[(place - 2) % len(_OUTLINES)]
            ax.stairs(shares, edges, color=colour, linewidth=1.1, label=label)
    ax.set(xlabel="Score", ylabel="Share of scores (%)", yscale="log")
    ax.yaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_locator=NullLocator())
    legend(ax)
    return ax


def panels(drawers: Sequence[Callable[..., Axes]]) -> Figure:
    """A figure in the package's style, with one panel for each function that takes ``ax=``."""
    columns = min(3, len(drawers)) if len(drawers) != 4 else 2
    rows = -(-len(drawers) // columns)
    with style.theme():
        figure = Figure(figsize=(5.2 * columns, 3.7 * rows), layout="constrained")
        for place, draw in enumerate(drawers, 1):
            draw(ax=figure.add_subplot(rows, columns, place))
        legends = [one for ax in figure.axes if (one := ax.get_legend()) is not None]
        # A long legend takes its room from a taller figure, not from the plot.
        pixels = max((one.get_window_extent().height for one in legends), default=0)
        figure.set_figheight(rows * max(3.7, 3 + pixels / figure.dpi))
    return figure
