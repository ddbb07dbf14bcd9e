"""The words in which a report is shown."""

from collections.abc import Mapping, Sequence
from typing import Any

from localscore._display import text as display

GAINS_HEADING = "Gains over the baseline in points, by a paired bootstrap over subjects"
T_TESTS_HEADING = "p-values of t-tests over splits, which overstate because splits share data"
THRESHOLDS_HEADING = "Thresholds; for FNIR, the median over any splits"


def rates_heading(splits: int, median: bool) -> str:
    """The heading of the table of rates."""
    if splits < 2:
        return "Rates in per cent"
    over = f"median of {splits} splits" if median else f"mean of {splits} splits ± its 95% interval"
    return f"Rates in per cent; FNIR is the {over}"


def metric(name: str, target: float) -> str:
    """A metric at its target, as in "FNIR@1%FPIR"."""
    if name in ("fnir", "tar"):
        return f"{name.upper()}@{display.target(target)}{'FPIR' if name == 'fnir' else 'FAR'}"
    return f"Rank-{target:.0f}" if name == "rank" else name.upper()


def joined(items: Sequence[str]) -> str:
    """A list in prose: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def protocol(facts: Mapping[str, Any]) -> dict[str, str]:
    """``Report.protocol`` in words."""
    gallery = f"{facts['gallery_samples']:,} {'centroids' if facts['clusters'] else 'samples'}"
    gallery += f" of {facts['subjects']:,} subjects"
    if facts["gallery_kept"] < 1:
        gallery += f" ({facts['gallery_kept']:.1%} of the samples)"
    splits = "none; the probes are used as given"
    if facts["splits"]:
        splits = f"{facts['splits']:,}, with {facts['subjects_leaving']:g} subjects leaving in each"
    strangers = facts["non_mated_probes"]
    seed = "" if facts["seed"] is None else f"; seed {facts['seed']}"
    words = {
        "Gallery": gallery,
        "Probes": f"{facts['probes']:,}"
        + f", of which {strangers:,} are non-mated" * bool(strangers),
        "Splits": splits + seed,
        "Scoring": f"{facts['similarity']}; {facts['rule']} thresholds; rank {facts['rank']}",
    }
    if facts["cameras"]:
        words["Cameras"] = "a probe ignores its own subject's samples from its own camera"
    if weights := facts["fusion_weights"]:
        words["Fusion"] = " + ".join(f"{share:.3g} × {name}" for name, share in weights.items())
    return words
