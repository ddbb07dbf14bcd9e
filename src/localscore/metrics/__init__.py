"""Verification, identification and quality metrics. Rates are fractions, never per cent."""

from localscore.metrics.costs import Cost, actual_dcf, cllr, min_dcf
from localscore.metrics.curves import Curve
from localscore.metrics.discard import DiscardCurve, edc
from localscore.metrics.fnir import (
    cmc,
    fnir_at_fpir,
    identification_at,
    open_set_curve,
)
from localscore.metrics.folds import FoldAccuracy, fold_accuracy
from localscore.metrics.groups import GroupErrors, GroupRates, group_rates
from localscore.metrics.ranking import Retrieval, retrieval
from localscore.metrics.tar import eer, roc, tar_at_far
from localscore.metrics.thresholds import RULES, OperatingPoint

__all__ = [
    "RULES",
    "Cost",
    "Curve",
    "DiscardCurve",
    "FoldAccuracy",
    "GroupErrors",
    "GroupRates",
    "OperatingPoint",
    "Retrieval",
    "actual_dcf",
    "cllr",
    "cmc",
    "edc",
    "eer",
    "fnir_at_fpir",
    "fold_accuracy",
    "group_rates",
    "identification_at",
    "min_dcf",
    "open_set_curve",
    "retrieval",
    "roc",
    "tar_at_far",
]
