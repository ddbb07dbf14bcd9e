"""The equal error rate, as a metric of ``evaluate``."""

from dataclasses import dataclass

from localscore._needs import Needs
from localscore.metrics.base import Metric
from localscore.metrics.curves import Curve


@dataclass(frozen=True)
class Eer(Metric):
    """Where FAR equals 1 − TAR, on the whole gallery."""

    name, higher_is_better, needs, compared = "eer", False, Needs(), False

    def of_curve(self, roc: Curve) -> float:
        return roc.equal_error_rate()

    def label(self, target: float | None) -> str:
        return "EER"
