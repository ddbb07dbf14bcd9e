"""Pictures of one drawn data set."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from localscore import _checks
from localscore._types import Floats
from localscore.figures import style
from localscore.sim.models.datasets import EmbeddingSet, ScoreSet


def plot_embeddings(data: EmbeddingSet, *, ax: Axes | None = None) -> Axes:
    """Scatter the gallery and the probes, coloured by subject, with non-mated probes in black.

    Embeddings of more than two dimensions are projected on the gallery's two principal axes.

    Returns:
        The axes drawn on.
    """
    gallery, probes = (_flat(data.gallery, "gallery"), _flat(data.probes, "probes"))
    names = ("Dimension 1", "Dimension 2")
    if gallery.shape[1] > 2:
        centre = gallery.mean(axis=0)
        axes = np.linalg.eigh((gallery - centre).T @ (gallery - centre))[1][:, :-3:-1]
        gallery, probes = (gallery - centre) @ axes, (probes - centre) @ axes
        names = ("Principal axis 1", "Principal axis 2")
    subjects, columns = np.unique(data.gallery_labels, return_inverse=True)
    labels = np.asarray(data.probe_labels)
    mated = np.isin(labels, subjects)
    colours = np.resize(style.PALETTE, len(subjects))
    ax = style.axes(ax)
    ax.scatter(gallery[:, 0], gallery[:, 1], s=9, c=colours[columns], linewidths=0)
    mates, (x, y) = list(colours[np.searchsorted(subjects, labels[mated])]), probes.T
    ax.scatter(x[mated], y[mated], s=9, facecolors="none", edgecolors=mates, linewidths=0.5)
    ax.scatter(x[~mated], y[~mated], s=9, c="black", marker="x", linewidths=0.6)
    keys = [
        Line2D([], [], marker="o", color=style.BASELINE, label="Gallery", ls=""),
        Line2D([], [], marker="o", color=style.BASELINE, label="Mated probes", ls="", mfc="none"),
        Line2D([], [], marker="x", color="black", label="Non-mated probes", ls=""),
    ]
    ax.legend(handles=keys, edgecolor="none")
    ax.set(xlabel=names[0], ylabel=names[1])
    ax.set_aspect("equal", adjustable="datalim")
    return ax


def _flat(values: Floats, name: str) -> Floats:
    found = _checks.embeddings(values, name)
    found = found.reshape(len(found), -1)
    return np.pad(found, ((0, 0), (0, max(0, 2 - found.shape[1]))))


def plot_scores(data: ScoreSet, *, ax: Axes | None = None) -> Axes:
    """Scatter each probe's k-NN score against its top subject score. Alg. 1 adds the two.

    Returns:
        The axes drawn on.
    """
    top = np.max(data.scores, axis=1)
    knn = np.reshape(data.knn, (len(top), -1))[:, 0]
    mated = np.asarray(data.mates) >= 0
    ax = style.axes(ax)
    for rows, label, colour in zip(
        (mated, ~mated), ("Mated probes", "Non-mated probes"), style.PALETTE, strict=False
    ):
        ax.scatter(top[rows], knn[rows], s=6, color=colour, alpha=0.5, linewidths=0, label=label)
    ax.set(xlabel="Top subject score", ylabel="$k$-NN score")
    ax.legend(edgecolor="none", markerscale=2)
    return ax
