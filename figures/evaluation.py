"""Plots of an evaluation: the paper's Figs. 3 and 7, its curves, and its report page."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from localscore import _checks
from localscore.figures import evaluation_curves as drawing
from localscore.figures import style
from localscore.metrics import Curve
from localscore.metrics.table import label
from localscore.protocol.outcomes import Curves
from localscore.protocol.tables import Row, Tables


def _first(tables: Tables, metric: str) -> float | None:
    """The first target of "fnir" or "tar", if it was measured."""
    targets = tables.first.targets
    return next(iter(targets.fpir if metric == "fnir" else targets.far), None)


def _at(rows: list[Row], metric: str, target: float | None) -> Row:
    return next(row for row in rows if (row["metric"], row["target"]) == (metric, target))


def _plot_k(tables: Tables, *, ax: Axes) -> Axes:
    """Fig. 3: TPIR + TAR + rank-1 against k. Methods that use no k are level lines."""
    terms = [(m, t) for m in ("fnir", "tar") if (t := _first(tables, m))] + [("rank", 1)]
    series: dict[str, dict[Any, float]] = {}
    for rows in tables.rows(tables.summary).values():
        means = {metric: _at(rows, metric, target)["mean"] for metric, target in terms}
        total = sum(1 - mean if metric == "fnir" else mean for metric, mean in means.items())
        series.setdefault(tables.name(rows[0], without=("k",)), {})[rows[0]["k"]] = 100 * total
    for totals, look in zip(series.values(), drawing.styles(series), strict=True):
        if None in totals:
            ax.axhline(totals[None], **look).set_linestyle("--")
        else:
            ks = sorted(totals)
            ax.plot(ks, [totals[k] for k in ks], marker="o" if len(ks) < 30 else "", **look)
    names = [label(*term).replace("FNIR", "TPIR") for term in terms]
    ax.set(xlabel="k", ylabel="Total performance (%)")
    ax.set_title(" + ".join(names), fontsize="medium")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    drawing.legend(ax)
    return ax


def _plot_gains(tables: Tables, *, ax: Axes) -> Axes:
    """Fig. 7: gains as shares of the baseline, with their bootstrap intervals."""
    terms = [(metric, _first(tables, metric) or 0.0) for metric in ("tar", "fnir")]
    series: dict[str, list[Any]] = {}
    for rows in tables.rows(tables.gains).values():
        pair = [_at(rows, *term) for term in terms]
        if all(row["baseline"] for row in pair):
            point = [[100 * r[n] / r["baseline"] for n in ("gain", "low", "high")] for r in pair]
            series.setdefault(tables.name(rows[0], without=("k",)), []).append(
                (point, rows[0]["k"])
            )
    markers = itertools.cycle("osD^v")
    for points, look, marker in zip(series.values(), drawing.styles(series), markers, strict=False):
        across, up = np.array([point for point, _ in points]).transpose(1, 2, 0)
        colour, ks = look["color"], [k for _, k in points]
        name = look["label"] + f", k = {ks[0]} (solid) to {ks[-1]}" * (len(ks) > 1)
        ax.plot(across[0], up[0], marker, color=colour, mfc="white", linestyle=":")
        ax.plot(across[0, 0], up[0, 0], marker, color=colour, label=name, zorder=3)
        ax.hlines(up[0], *across[1:], color=colour, alpha=0.35)
        ax.vlines(across[0], *up[1:], color=colour, alpha=0.35)
    for line in (ax.axhline, ax.axvline):
        line(0, color=style.BASELINE, linewidth=0.8)
    if series:
        drawing.legend(ax, least=1)
    else:
        ax.set_title("Undefined: the baseline's rate is 0", fontsize="medium")
    ax.set_xlabel(f"Relative rise in {label(*terms[0])} (%)")
    ax.set_ylabel(f"Relative fall in {label(*terms[1])} (%)")
    return ax


def _curves(tables: Tables, most: int | None = None) -> dict[str, Curves]:
    """The curves of each setting at the first k, by name. Each costs a pass over the scores."""
    found = {}
    for name, report in tables.reports.items():
        settings = [one for one in report.settings if one.k == report.settings[0].k]
        for setting, curves in report.curves(settings[:most]).items():
            found[tables.name({tables.by: name, **setting._asdict()}, without=("k",))] = curves
    return dict(list(found.items())[:most])


def _plot_roc(tables: Tables, *, ax: Axes) -> Axes:
    return drawing.plot_roc({name: one.roc for name, one in _curves(tables).items()}, ax=ax)


def _plot_det(tables: Tables, *, ax: Axes) -> Axes:
    return drawing.plot_det({name: one.roc for name, one in _curves(tables).items()}, ax=ax)


def _plot_open_set(tables: Tables, *, ax: Axes) -> Axes:
    curves = {
        name: Curve(np.full(len(one.fpir), np.nan), one.fpir, 1 - one.fnir)
        for name, one in _curves(tables).items()
    }
    return drawing.plot_det(curves, open_set=True, ax=ax)


def _plot_cmc(tables: Tables, *, ax: Axes) -> Axes:
    return drawing.plot_cmc({name: one.cmc for name, one in _curves(tables).items()}, ax=ax)


def _plot_scores(tables: Tables, *, ax: Axes) -> Axes:
    scores = {
        f"{name}: {kind}": getattr(one, kind)
        for name, one in _curves(tables, 2).items()
        for kind in ("genuine", "impostor")
    }
    return drawing.plot_scores(scores, ax=ax)


_KINDS: dict[str, tuple[Callable[..., Axes], str]] = {
    "open-set": (_plot_open_set, "Open-set DET: FNIR against FPIR, averaged over any splits"),
    "gains": (_plot_gains, "Relative gains, with 95% intervals; up and to the right is better"),
    "k": (_plot_k, "The effect of k on total performance"),
    "roc": (_plot_roc, "ROC on the whole gallery"),
    "det": (_plot_det, "DET on the whole gallery"),
    "cmc": (_plot_cmc, "CMC on the whole gallery"),
    "scores": (_plot_scores, "Genuine and impostor scores of the first two settings"),
}
KINDS = {kind: caption for kind, (_, caption) in _KINDS.items()}
"""Each kind of plot, with its caption."""


def _lack(tables: Tables, kind: str) -> str | None:
    """What a plot needs that was not measured."""
    fpir, far = _first(tables, "fnir"), _first(tables, "tar")
    if kind == "k":
        return None if tables.summary["k"].nunique() > 1 else "several values of k"
    if not far:
        return "at least one far"
    if kind in ("open-set", "gains") and not fpir:
        return "at least one fpir"
    return "a method other than the baseline" if kind == "gains" and tables.gains.empty else None


def plot_evaluation(tables: Tables, kind: str, *, ax: Axes | None = None) -> Axes:
    """Draw one plot of one or several reports.

    Args:
        tables: The reports.
        kind: ``open-set``, ``gains`` (Fig. 7), ``k`` (Fig. 3), ``roc``, ``det``, ``cmc`` or
            ``scores``. Figs. 3 and 7 use the first FPIR and FAR, and the others the first k.
        ax: Where to draw. By default, a new figure.

    Returns:
        The axes.
    """
    if lack := _lack(tables, _checks.choice(kind, "plot", KINDS)):
        raise ValueError(f"the plot {kind!r} needs an evaluation with {lack}")
    return _KINDS[kind][0](tables, ax=style.axes(ax))


def evaluation_figures(tables: Tables, title: str = "") -> Iterator[tuple[str, Figure]]:
    """Each kind of plot that the reports allow, and its figure, under an optional title."""
    for kind in KINDS:
        if not _lack(tables, kind):
            figure = drawing.panels([partial(plot_evaluation, tables, kind)])
            if title:
                figure.suptitle(style.literal(title), fontsize="medium")
            yield kind, figure
