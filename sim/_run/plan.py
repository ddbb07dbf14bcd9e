"""Grouping a grid's points so that each draw is scored once for all the points it serves."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from localscore import _checks
from localscore._types import Ints
from localscore.scoring import POOLINGS
from localscore.sim.models.datasets import Model
from localscore.sim.models.matrices import KNN_STATISTICS, ScoreMatrices, SharedScores
from localscore.sim.models.parameters import varied
from localscore.sim.settings import SCORING_OPTIONS, Settings


@dataclass(frozen=True, eq=False)
class Job:
    """One draw and its scoring.

    Attributes:
        model: What to draw from.
        pooling: How to pool, if the draw is of embeddings.
        ks: The neighbours to add, counted from 1. Each gives one point of the grid.
        points: The position of each of those points in the flattened grid.
    """

    model: Model
    pooling: str
    ks: Ints
    points: Ints


def plan(model: Model, settings: Settings) -> list[Job]:
    """The jobs of one trial. Building them checks every value of the grid."""
    matrices = type(model) is ScoreMatrices  # A subclass may draw in its own way.
    if matrices and ("k" in settings.grid or settings.k != 1):
        raise ValueError("ScoreMatrices draws one k-NN score per probe, so it has no k; vary mu3")
    names = list(settings.grid)
    inner = [name for name in names if name in (KNN_STATISTICS if matrices else ("k",))]
    outer = [name for name in names if name not in inner]
    shared = _crossed(settings, inner)
    positions = np.arange(settings.trial_shape[0]).reshape(settings.shape)
    positions = positions.transpose([names.index(name) for name in outer + inner])
    return [
        _job(model, settings, point, shared, points)
        for point, points in zip(
            _crossed(settings, outer), positions.reshape(-1, len(shared)), strict=True
        )
    ]


def _crossed(settings: Settings, names: list[str]) -> list[dict[str, Any]]:
    product = itertools.product(*(settings.grid[name] for name in names))
    return [dict(zip(names, values, strict=True)) for values in product]


def _job(
    base: Model, settings: Settings, point: dict[str, Any], shared: list[dict[str, Any]], at: Ints
) -> Job:
    pooling = _checks.choice(point.get("pooling", settings.pooling), "pooling", POOLINGS)
    changes = {name: value for name, value in point.items() if name not in SCORING_OPTIONS}
    if type(base) is ScoreMatrices:
        variants = [varied(base, changes | more) for more in shared]
        return Job(SharedScores(variants), pooling, np.arange(1, len(shared) + 1), at)
    model = varied(base, changes)
    ks = [_checks.count(more.get("k", settings.k), "k") for more in shared]
    if max(ks) > (size := getattr(model, "gallery_size", np.iinfo(np.int64).max)):
        raise ValueError(f"k={max(ks):,} is more than the gallery's {size:,} samples")
    return Job(model, pooling, np.array(ks), at)
