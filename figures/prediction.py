"""Plots of predicted gains, and of predictions against measurements (the paper's Fig. 4)."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from localscore import _checks
from localscore._types import FilePath
from localscore.figures import style
from localscore.theory.prediction import Gains, Prediction

if TYPE_CHECKING:
    import pandas as pd

_MARKERS = "os^DvP<X"
_METRICS = {"fnir": ("FNIR@{:g}%FPIR", 7), "tar": ("TAR@{:g}%FAR", 8)}


def plot_prediction(prediction: Prediction, *, ax: Axes | None = None) -> Axes:
    """Both predicted gains with their intervals, against k or against an unknown correlation.

    Where there is no forecast, it draws the gaps between the sides of Theorem 1.

    Returns:
        The axes drawn on.
    """
    ax = style.axes(ax)
    if prediction.model == "theorem":
        gaps = prediction.theorem.open_set.gap, prediction.theorem.verification.gap
        ax.bar(["Eq. 7 (FNIR)", "Eq. 8 (TAR)"], gaps, width=0.5, color=style.PALETTE[:2])
        ax.axhline(0, color=style.BASELINE, linewidth=0.8)
        ax.set(ylabel="RHS − LHS", title="Theorem 1, for independent normal scores")
        return ax
    only = {prediction.k or "as given": Gains(prediction.fnir_gain, prediction.tar_gain)}
    settings: dict[Any, Gains] = prediction.by_k or prediction.by_correlation or only
    places = np.arange(len(settings))
    for metric, name in enumerate(prediction.metric_names):
        gains = [both[metric] for both in settings.values()]
        if not gains[0].known:
            continue
        value, low, high = 100 * np.array([(g.value, g.low, g.high) for g in gains]).T
        ax.errorbar(
            places + 0.16 * (metric - 0.5), value, yerr=[value - low, high - value], label=name,
            color=style.PALETTE[metric], marker=_MARKERS[metric], linestyle="", capsize=3,
        )  # fmt: skip
    ax.axhline(0, color=style.BASELINE, linewidth=0.8)
    ax.set_xticks(places, list(map(str, settings)))
    ax.set_xlim(-0.5, len(settings) - 0.5)
    unknown = "Assumed correlation of the top and k-NN scores"
    ax.set_xlabel(unknown if prediction.by_correlation else "k")
    ax.set_ylabel("Predicted gain (points)")
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def prediction_figure(prediction: Prediction) -> Figure:
    """``plot_prediction`` as a figure of its own, in the package's style."""
    with style.theme():
        figure = Figure(figsize=(5.5, 3.6), layout="constrained")
        plot_prediction(prediction, ax=figure.add_subplot())
    return figure


def write_prediction_page(prediction: Prediction, path: FilePath, *, source: str = "") -> None:
    """Write one self-contained HTML page with what to do, why, the tables and a plot."""
    import pandas as pd

    from localscore.figures.page import write_page

    write_page(
        path,
        title="Predicted gain from LocalScore",
        verdict=f"{prediction.recommendation}\n{prediction.findings}",
        tables={heading: pd.DataFrame(rows) for heading, rows in prediction.tables().items()},
        figures={"Values above 0 favour LocalScore.": prediction_figure(prediction)},
        protocol=({"Source": source} if source else {}) | prediction.basis,
    )


def _scatter(ax: Axes, rows: "pd.DataFrame", column: str, scale: float) -> str:
    """One predictor against the measured gain, with its regression line. Returns the fit."""
    for index, (name, points) in enumerate(rows.groupby("dataset", sort=False)):
        colours, turn = len(style.PALETTE), index // len(style.PALETTE)
        ax.scatter(
            scale * points[column], 100 * points["measured"], label=style.literal(name), s=22,
            color=style.PALETTE[index % colours], marker=_MARKERS[(index + turn) % len(_MARKERS)],
            alpha=0.85, linewidths=0,
        )  # fmt: skip
    ax.axhline(0, color=style.BASELINE, linewidth=0.6)
    ax.axvline(0, color=style.BASELINE, linewidth=0.6)
    x, y = scale * rows[column].to_numpy(), 100 * rows["measured"].to_numpy()
    if len(x) < 3 or not (np.ptp(x) and np.ptp(y)):
        return ""
    ends = np.array([x.min(), x.max()])
    ax.plot(ends, np.polyval(np.polyfit(x, y, 1), ends), color="firebrick", linewidth=1)
    return f": r = {np.corrcoef(x, y)[0, 1]:.3f}"


def figure4(table: "pd.DataFrame", *, metric: str = "fnir") -> Figure:
    """The paper's Fig. 4 for any data sets, with this package's predictor beside Theorem 1.

    Args:
        table: The result of ``localscore.protocol.check_predictions``.
        metric: "fnir" for Eq. 7, or "tar" for Eq. 8.

    Returns:
        Two panels of the measured gain, each with its regression line in red: against the gap
        between the theorem's sides, and against the predicted gain.
    """
    name, equation = _METRICS[_checks.choice(metric, "metric", _METRICS)]
    rows = table[table["metric"] == metric]
    if rows["target"].nunique() != 1:
        raise ValueError(f"the table must hold {metric} rows for exactly one target rate")
    with style.theme():
        figure = Figure(figsize=(9.5, 3.8), layout="constrained")
        left, right = figure.subplots(1, 2, sharey=True)
        left.set_title("Theorem 1" + _scatter(left, rows, "theorem_gap", 1))
        left.set_xlabel(f"RHS − LHS of Eq. {equation}")
        left.set_ylabel(f"Measured gain in {name.format(100 * rows['target'].iloc[0])} (points)")
        right.set_title("theory.predict" + _scatter(right, rows, "predicted", 100))
        right.set_xlabel("Predicted gain (points)")
        right.axline((0, 0), slope=1, color=style.BASELINE, linestyle=":", linewidth=0.8)
        handles, labels = left.get_legend_handles_labels()
        columns = 1 + (len(labels) - 1) // 16
        figure.legend(handles, labels, loc="outside right center", frameon=False, ncols=columns)
    return figure
