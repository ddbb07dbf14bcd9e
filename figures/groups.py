"""Error rates by group."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from localscore.figures import style
from localscore.figures.evaluation_curves import legend, panels, styles
from localscore.metrics import GroupRates

if TYPE_CHECKING:
    from localscore.protocol import GroupReport


def plot_groups(
    rates: Mapping[str, GroupRates], *, name: str = "Error rate", ax: Axes | None = None
) -> Axes:
    """Each group's rate with its 95% interval over subjects.

    Args:
        rates: One `GroupRates` for each system or method, by its name, all of the same groups.
        name: What the rate is, such as "FRR".
        ax: The axes to draw on.

    Returns:
        The axes drawn on: ``ax``, or those of a new figure.
    """
    ax = style.axes(ax)
    groups = next(iter(rates.values())).groups
    shifts = 0.6 * (np.arange(len(rates)) - (len(rates) - 1) / 2) / len(rates)
    for found, look, shift in zip(rates.values(), styles(rates), shifts, strict=True):
        reach = 100 * np.array([found.values - found.low, found.high - found.values])
        ax.errorbar(
            100 * found.values, np.arange(len(groups)) + shift, xerr=reach, fmt="o", ms=4,
            capsize=2, label=look["label"], color=look["color"],
        )  # fmt: skip
    size = min(10.0, 180 / len(groups))
    ax.set_yticks(range(len(groups)), [style.literal(group) for group in groups], fontsize=size)
    ax.set(xlabel=f"{style.literal(name)} (%)", ylabel="Group")
    ax.set(xlim=(0, None), ylim=(len(groups) - 0.5, -0.5))
    legend(ax)
    return ax


def groups_figure(report: "GroupReport") -> Figure:
    """One panel for each metric, at its first target."""
    return panels([partial(report.plot, label) for label in report.first_labels()])
