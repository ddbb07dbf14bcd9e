"""Verification, identification and quality metrics. Rates are fractions, never per cent."""

from localscore.metrics.curves import Curve
from localscore.metrics.discard import DiscardCurve, edc
from localscore.metrics.identification import (
    cmc,
    fnir_at_fpir,
    identification_at,
    open_set_curve,
)
from localscore.metrics.thresholds import RULES, OperatingPoint
from localscore.metrics.verification import eer, roc, tar_at_far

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
