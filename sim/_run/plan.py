"""Grouping a grid's points so that each draw is scored once for all the points it serves."""

import itertools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from localscore import _checks
from localscore._types import Ints
from localscore.metrics.base import Metric
from localscore.metrics.table import METRICS, chosen
from localscore.scoring.loop import Pass, passes
from localscore.scoring.methods import METHODS
from localscore.scoring.methods.base import Method
from localscore.scoring.poolings import POOLINGS
from localscore.scoring.poolings.base import Pooling
from localscore.sim.models.datasets import Model
from localscore.sim.models.matrices import KNN_STATISTICS, ScoreMatrices, SharedScores
from localscore.sim.models.parameters import RebuildError, parameters, varied
from localscore.sim.settings import SCORING_OPTIONS, Objects, Settings


class Layout(NamedTuple):
    """A job's passes on galleries of some size.

    Attributes:
        passes: What is scored.
        ks: The ks that such a gallery has samples for.
        points: Their positions in the flattened grid.
        arms: (points, methods) the position of each among all the passes' arms.
    """

    passes: list[Pass]
    ks: Ints
    points: Ints
    arms: Ints


@dataclass(frozen=True, eq=False)
class Job:
    """One draw and its scoring.

    Attributes:
        model: What to draw from.
        pooling: How to pool, if the draw is of embeddings.
        clusters: Centroids for each subject, or None.
        methods: The baseline first.
        ks: The neighbours to use, counted from 1. Each gives one point of the grid.
        points: The position of each of those points in the flattened grid.
    """

    model: Model
    pooling: Pooling
    clusters: int | None
    methods: list[Method]
    ks: list[int]
    points: Ints
    _layouts: dict[int, Layout] = field(default_factory=dict)

    def layout(self, samples: int) -> Layout:
        """What can be scored on a gallery of so many samples."""
        if (reach := min(samples, max(self.ks))) not in self._layouts:
            ks = [k for k in self.ks if k <= reach]
            found = passes(self.pooling, self.methods, ks) if ks else []
            every = (arm for one in found for arm in one.arms)
            place = {(method, k): at for at, (method, _, k) in enumerate(every)}
            arms = [[place[one, k if one.uses_k else 1] for one in self.methods] for k in ks]
            points = self.points[[k <= reach for k in self.ks]]
            self._layouts[reach] = Layout(found, np.array(ks), points, np.array(arms))
        return self._layouts[reach]


class Plan(NamedTuple):
    """All that a worker needs for a trial.

    ``impossible`` has why points were left out, and ``kept`` what the first trial built for all.
    ``trials``, the fewest that are to be run, decides only what is worth building.
    """

    settings: Settings
    jobs: list[Job]
    metrics: list[Metric]
    impossible: list[str]
    ours: bool
    trials: int
    kept: dict[Any, Any]


def plan(model: Model, settings: Settings, own: Objects, trials: int) -> Plan:
    """The jobs of one trial. Building them checks every value of the grid."""
    methods = [own.of(METHODS, name) for name in settings.methods]
    more = [own.of(METRICS, column.metric) for column in settings.metrics]
    metrics = chosen(settings.fpir, settings.far, settings.rank, settings.rule, more)
    matrices = type(model) is ScoreMatrices  # A subclass may draw in its own way.
    # Its models that differ in their k-NN scores alone can pass for the ks of one draw.
    alike = matrices and not any(one.needs.neighbours and one.needs.nearer for one in methods)
    measured = model.stats.k if isinstance(model, ScoreMatrices) and model.profile else None
    has_k = "k" in settings.grid or settings.k != 1
    if matrices and not measured and has_k:
        raise ValueError("ScoreMatrices draws one k-NN score per probe, so it has no k; vary mu3")
    if matrices and measured and not alike and (has_k or measured > 1):
        raise ValueError("a profile lacks the nearer neighbours that a method needs; use Resampled")
    if measured and (rows := [one for one in methods if one.rescores or one.needs.leaders > 1]):
        raise ValueError(
            f"a profile describes each probe's top scores only, and {rows[0]} uses the others too; "
            "sweep the embeddings themselves, with Resampled or as --data"
        )
    names, known = list(settings.grid), parameters(model)
    inner = [name for name in names if name in ("k", *(KNN_STATISTICS if alike else ()))]
    outer = [name for name in names if name not in inner]
    shared = _crossed(settings, inner)
    positions = np.arange(settings.trial_shape[0]).reshape(settings.shape)
    positions = positions.transpose([names.index(name) for name in outer + inner])
    jobs, impossible = [], []

    def variant(changes: dict[str, Any]) -> Any:
        try:
            return varied(model, changes)
        except RebuildError:
            raise
        except ValueError as error:
            impossible.append(str(error))
            return None

    for point, at in zip(
        _crossed(settings, outer), positions.reshape(-1, len(shared)), strict=True
    ):
        scoring = {name: getattr(settings, name) for name in SCORING_OPTIONS}
        scoring |= {
            name: point.pop(name) for name in scoring if name in point and name not in known
        }
        pooling, clusters = own.of(POOLINGS, scoring["pooling"]), scoring["clusters"]
        clusters = None if clusters in (None, "all") else _checks.count(clusters, "clusters")
        if alike:
            point |= {"k": settings.k} if settings.k != 1 else {}
            variants = [variant(point | more) for more in shared]
            at, variants = at[[one is not None for one in variants]], list(filter(None, variants))
            drawn, ks = SharedScores(variants) if variants else None, list(range(1, len(at) + 1))
        else:
            drawn = variant(point)
            ks = [_checks.count(more.get("k", scoring["k"]), "k") for more in shared]
        if drawn is not None:
            jobs.append(Job(drawn, pooling, clusters, methods, ks, at))
    used: list[Any] = [
        (METHODS, methods),
        (METRICS, metrics),
        (POOLINGS, [job.pooling for job in jobs]),
    ]
    ours = all(table.holds(one) for table, objects in used for one in objects)
    return Plan(settings, jobs, metrics, impossible, ours, trials, {})


def _crossed(settings: Settings, names: list[str]) -> list[dict[str, Any]]:
    product = itertools.product(*(settings.grid[name] for name in names))
    return [dict(zip(names, values, strict=True)) for values in product]
