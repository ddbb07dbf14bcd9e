"""One figure for the scores of another system."""

from functools import partial
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from localscore.figures.evaluation_curves import panels, plot_cmc, plot_det, plot_roc, plot_scores
from localscore.figures.groups import plot_groups
from localscore.protocol.list_result import threshold_name

if TYPE_CHECKING:
    from localscore.protocol import ListResult


def list_figure(result: "ListResult") -> Figure:
    """Every plot that the scores allow. Groups are drawn at the last threshold."""
    drawers = [
        partial(plot_scores, {"Genuine": result.lists.genuine, "Impostor": result.lists.impostor}),
        partial(plot_roc, {"": result.roc}),
        partial(plot_det, {"": result.roc}),
    ]
    if result.open_set is not None:
        drawers.append(partial(plot_det, {"": result.open_set}, open_set=True))
    if result.cmc is not None:
        drawers.append(partial(plot_cmc, {"": result.cmc}))
    if result.groups:
        found, where = result.groups[-1], threshold_name(result.verification[-1])
        for name, rates in (("FRR", found.frr), ("FAR", found.far)):
            drawers.append(
                partial(plot_groups, {"": rates}, name=f"{name} at the threshold {where}")
            )
    return panels(drawers)
