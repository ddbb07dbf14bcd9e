"""Rank accuracy: the share of mated probes whose subject is among the first few."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from localscore._needs import Needs
from localscore._types import Floats
from localscore.metrics.base import Metric, Rates

if TYPE_CHECKING:
    from localscore.scoring.summaries.summary import Summary


@dataclass(frozen=True)
class Rank(Metric):
    """The CMC at some ranks. Ties count against the mate, and no boost changes it."""

    targets: tuple[float, ...] = (1,)
    name, needs, compared = "rank", Needs(), False

    def __call__(self, summary: "Summary", boosts: Floats) -> Rates:
        shares = summary.cmc()[np.minimum(self.targets, summary.subjects) - 1]
        mated = int(np.count_nonzero(summary.mates >= 0))
        return Rates(np.tile(shares, (len(boosts), 1)), positives=mated)

    def label(self, target: float | None) -> str:
        return f"Rank-{target:.0f}"
