"""Pictures of recognizability: rejection curves, contact sheets and one image's explanation."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike
from PIL import ImageOps

from localscore import _checks
from localscore._types import FilePath
from localscore.figures.style import BASELINE, PALETTE, axes, literal, theme
from localscore.io.images import read_image
from localscore.recognizability.templates.aggregation import per_sample

if TYPE_CHECKING:
    from localscore.recognizability import Assessment, Explanation

_SCORES = ("ccs", "ccas")
_KNOWN_LINES = {
    "random": (BASELINE, ":"),
    "predicted CCS": (PALETTE[0], "-"),
    "predicted CCAS": (PALETTE[1], "-"),
    "true CCS": (PALETTE[0], "--"),
    "true CCAS": (PALETTE[1], "--"),
}
_DEGRADATIONS = {"blur": "Blur σ (of the shorter side)", "occlusion": "Height covered from below"}
_TILE = 160
_MOST_TILES = 400


def plot_rejection(
    assessment: "Assessment", *, fmr: float | None = None, ax: Axes | None = None
) -> Axes:
    """Error-versus-reject curves at one of the assessed FMRs, by default the first.

    Returns:
        The axes drawn on: ``ax``, or those of a new figure.
    """
    table = assessment.quality
    rate = table["fmr"].iloc[0] if fmr is None else fmr
    rows = table[table["fmr"] == rate]
    if rows.empty:
        raise ValueError(f"FMR {fmr} was not assessed; choose {_checks.listing(set(table['fmr']))}")
    ax = axes(ax)
    limit = assessment.protocol["limit"]
    shown, spare = min(1.0, max(0.8, limit)), PALETTE[2:]
    for place, source in enumerate(rows["source"]):
        curve = assessment.curves[source, rate]
        colour, style = _KNOWN_LINES.get(source, (spare[(place - 1) % len(spare)], "-"))
        inside = curve.discarded <= shown
        x, y = np.r_[curve.discarded[inside], shown], curve.error[inside]
        ax.step(x, np.r_[y, y[-1]], where="post", color=colour, ls=style, label=literal(source))
    ax.axvspan(0, limit, color="0.5", alpha=0.08, lw=0)
    note = "" if rows["resolved"].all() else " (too few pairs to resolve)"
    ax.set(xlabel="Mated pairs rejected", ylabel="FNMR", title=f"FMR {100 * rate:g}%{note}")
    ax.set(xlim=(0, shown), ylim=(0, None))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(fontsize="small")
    return ax


def rejection_figure(assessment: "Assessment") -> Figure:
    """`plot_rejection` at every assessed FMR, side by side.

    Returns:
        A new figure, for `save`.
    """
    rates = assessment.quality["fmr"].unique()
    with theme():
        figure = Figure(figsize=(4 * len(rates), 3.4), layout="constrained")
        for rate, ax in zip(rates, figure.subplots(1, len(rates), squeeze=False)[0], strict=True):
            plot_rejection(assessment, fmr=rate, ax=ax)
    return figure


def contact_sheet(
    files: Sequence[FilePath], scores: ArrayLike, *, count: int = 40, name: str = "predicted CCS"
) -> Figure:
    """Images at evenly spaced ranks, from the highest score to the lowest, each with its score.

    Returns:
        A new figure, for `save`.
    """
    values = per_sample(scores, "scores", len(files))
    if not len(files) or _checks.count(count, "count") > _MOST_TILES:
        raise ValueError(f"a contact sheet takes from 1 to {_MOST_TILES} images")
    ranks = np.linspace(0, len(files) - 1, min(count, len(files))).round().astype(int)
    chosen = np.argsort(-values, kind="stable")[ranks]
    columns = max(4, int(np.ceil(np.sqrt(1.6 * len(chosen)))))
    lines = -(-len(chosen) // columns)
    figure = Figure(figsize=(1.1 * columns, 1.3 * lines + 0.4), layout="constrained")
    figure.suptitle(f"{len(chosen)} of {len(files):,} images by {literal(name)}", fontsize="medium")
    for place, row in enumerate(chosen.tolist(), 1):
        ax = figure.add_subplot(lines, columns, place)
        ax.imshow(ImageOps.pad(read_image(files[row]), (_TILE, _TILE), color="white"))
        ax.set_title(f"{values[row]:.4f}", fontsize="small", pad=2)
        ax.set_axis_off()
    return figure


def plot_saliency(
    explanation: "Explanation", *, score: str = "ccs", ax: Axes | None = None
) -> Axes:
    """The image under its saliency map. Red parts raise the prediction, and blue ones lower it.

    Returns:
        The axes drawn on: ``ax``, or those of a new figure.
    """
    saliency = explanation.saliency[_checks.choice(score, "score", _SCORES)]
    ax = axes(ax)
    extent = ax.imshow(explanation.image).get_extent()
    reach = float(np.abs(saliency).max()) or 1.0
    shown = ax.imshow(
        saliency, cmap="RdBu_r", vmin=-reach, vmax=reach, alpha=0.55, extent=extent,
        interpolation="bilinear",
    )  # fmt: skip
    ax.figure.colorbar(shown, ax=ax, shrink=0.8, label=f"Fall in {score.upper()} when hidden")
    ax.set_title(f"Predicted {score.upper()} {getattr(explanation, score):.4f}")
    ax.set_axis_off()
    return ax


def plot_degradation(
    explanation: "Explanation", *, kind: str = "blur", score: str = "ccs", ax: Axes | None = None
) -> Axes:
    """The prediction as ``"blur"`` or ``"occlusion"`` grows.

    Returns:
        The axes drawn on: ``ax``, or those of a new figure.
    """
    table = explanation.degradation
    rows = table[table["kind"] == _checks.choice(kind, "kind", _DEGRADATIONS)]
    colour = PALETTE[_SCORES.index(_checks.choice(score, "score", _SCORES))]
    ax = axes(ax)
    ax.plot(rows["level"], rows[score], marker="o", color=colour)
    if score == "ccas":
        ax.axhline(0, color=BASELINE, ls=":", label="Filtered out below")
        ax.legend()
    ax.set(xlabel=_DEGRADATIONS[kind], ylabel=f"Predicted {score.upper()}")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def explanation_figure(explanation: "Explanation") -> Figure:
    """Saliency, blur and occlusion in a row for CCS, and in another for CCAS.

    Returns:
        A new figure, for `save`.
    """
    with theme():
        figure = Figure(figsize=(10.5, 6), layout="constrained")
        for score, row in zip(_SCORES, figure.subplots(2, 3), strict=True):
            plot_saliency(explanation, score=score, ax=row[0])
            for kind, ax in zip(_DEGRADATIONS, row[1:], strict=True):
                plot_degradation(explanation, kind=kind, score=score, ax=ax)
    return figure
