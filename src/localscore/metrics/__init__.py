"""Verification, identification and quality metrics. Rates are fractions, never per cent."""

from localscore.metrics.curves import Curve
from localscore.metrics.discard import DiscardCurve, edc
from localscore.metrics.fnir import (
    cmc,
    fnir_at_fpir,
    identification_at,
    open_set_curve,
)
from localscore.metrics.tar import eer, roc, tar_at_far
from localscore.metrics.thresholds import RULES, OperatingPoint

__all__ = [
    "RULES",
    "Curve",
    "DiscardCurve",
    "OperatingPoint",
    "cmc",
    "edc",
    "eer",
    "fnir_at_fpir",
    "identification_at",
    "open_set_curve",
    "roc",
    "tar_at_far",
]
