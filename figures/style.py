"""The look that all plots share. Nothing here changes matplotlib's global state."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from localscore import _checks
from localscore._files import atomic
from localscore._types import FilePath

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933")
BASELINE = "#555555"
FORMATS = ("png", "pdf", "svg")


@contextlib.contextmanager
def theme() -> Iterator[None]:
    """Draw in the package's print style inside this block.

    Returns:
        A context manager.
    """
    import seaborn as sns

    with (
        sns.axes_style("ticks", {"axes.grid": True, "grid.color": "0.92"}),
        sns.plotting_context("paper", font_scale=1.1),
        sns.color_palette(PALETTE),
        mpl.rc_context({"axes.spines.top": False, "axes.spines.right": False}),
    ):
        yield


def axes(ax: Axes | None) -> Axes:
    """The given axes, or those of a new pyplot figure, which a notebook shows by itself."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def literal(text: object) -> str:
    """Users' text, safe from being read as mathematics or hidden from a legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def image_format(path: FilePath) -> str:
    """The format that a file name asks for."""
    return _checks.choice(Path(path).suffix.lower().lstrip("."), "picture format", FORMATS)


def save(figure: Figure, path: FilePath, *, dpi: int = 200) -> None:
    """Write a figure atomically, as PNG, PDF or SVG by its suffix."""
    kind = image_format(path)
    with mpl.rc_context({"pdf.fonttype": 42}), atomic(path) as stream:
        figure.savefig(stream, format=kind, dpi=dpi)
