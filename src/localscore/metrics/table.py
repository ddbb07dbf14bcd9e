"""The metrics that ``evaluate`` and ``sweep`` know by name."""

from collections.abc import Iterable, Sequence

from localscore._catalogue import Catalogue
from localscore.metrics.base import Metric
from localscore.metrics.fnir import Fnir
from localscore.metrics.tar import Tar

METRICS: Catalogue[Metric] = Catalogue(
    "metric",
    __package__,
    {"fnir": "fnir:Fnir", "tar": "tar:Tar", "rank": "rank:Rank", "eer": "equal_error:Eer"},
)


def chosen(
    fpir: Sequence[float], far: Sequence[float], rank: int, rule: str, more: Iterable[Metric]
) -> list[Metric]:
    """FNIR and TAR where they have targets, and then any other metrics."""
    found: list[Metric] = [Fnir(tuple(fpir), rank, rule)] * bool(fpir)
    found += [Tar(tuple(far), rule)] * bool(far)
    for metric in more:
        found += [metric] * all(metric.name != one.name for one in found)
    return found


def label(name: str, target: float | None) -> str:
    """One of the package's metrics at a target, such as "FNIR@1%FPIR"."""
    return METRICS.resolve(name).label(target)


def deepest_far(metrics: Iterable[Metric]) -> float | None:
    """The highest false accept rate that the impostor scores must reach, if any."""
    return max(
        (t for one in metrics if one.needs.impostors for t in one.targets if t), default=None
    )
