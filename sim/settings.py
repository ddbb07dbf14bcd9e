"""Everything that decides a sweep's numbers, checked and in a form that can be stored."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from localscore import _checks
from localscore._catalogue import Catalogue
from localscore._display.labels import Column
from localscore._files import unpacked
from localscore._machine import require_memory
from localscore._types import Seed
from localscore.metrics.table import METRICS, chosen
from localscore.metrics.thresholds import RULES
from localscore.scoring.methods import METHODS
from localscore.scoring.poolings import POOLINGS
from localscore.sim.models.parameters import describe, parameters

MAX_POINTS = 1_000_000
SCORING_OPTIONS = ("k", "pooling", "clusters")
USUAL_METHODS = ("baseline", "localscore")

_COPIES = 4  # The values, their blocks while they are joined, and room for the tables.


@dataclass(frozen=True)
class Settings:
    """The settings of a sweep. The number of trials and of workers changes no trial's values.

    Attributes:
        model: The model's class name and parameters.
        grid: The values of each swept name. Points are their product, the last name fastest.
        fpir: Targets of FNIR@FPIR.
        far: Targets of TAR@FAR.
        k: The neighbour whose score is added, unless ``k`` is swept.
        pooling: How samples become a subject's score, unless ``pooling`` is swept.
        rank: The rank within which a mate counts as found.
        entropy: Trial t draws from ``SeedSequence(entropy, spawn_key=(t,))``.
        methods: Their names, the baseline's first.
        rule: How a target rate becomes a threshold.
        clusters: Centroids for each subject, or None for every sample, unless it is swept.
        metrics: Those beside FNIR and TAR, each at each of its targets.
    """

    model: dict[str, Any]
    grid: dict[str, list[Any]]
    fpir: list[float]
    far: list[float]
    k: int
    pooling: str
    rank: int
    entropy: int
    methods: tuple[str, ...] = USUAL_METHODS
    rule: str = "strict"
    clusters: int | None = None
    metrics: tuple[Column, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of values of each swept name."""
        return tuple(map(len, self.grid.values()))

    @property
    def columns(self) -> list[Column]:
        """Each metric at each of its targets."""
        usual = chosen(self.fpir, self.far, self.rank, self.rule, ())
        return [*(column for metric in usual for column in metric.columns()), *self.metrics]

    @property
    def rates(self) -> list[tuple[str, float | None]]:
        """Each metric's name with its target rate."""
        return [column[:2] for column in self.columns]

    @property
    def trial_shape(self) -> tuple[int, int, int]:
        """The shape of one trial's values: points, rates, and the methods then the two sides."""
        rates = len(self.fpir) + len(self.far) + len(self.metrics)
        return math.prod(self.shape), rates, len(self.methods) + 2

    def generator(self, trial: int) -> np.random.Generator:
        """The random stream of one trial, which every point of the grid shares."""
        return np.random.default_rng(np.random.SeedSequence(self.entropy, spawn_key=(trial,)))

    def require_room(self, trials: int) -> None:
        """Refuse a number of trials whose values cannot be held."""
        require_memory(
            8 * _COPIES * trials * math.prod(self.trial_shape),
            f"keeping {trials:,} trials of {self.trial_shape[0]:,} points",
            "use a coarser grid or fewer trials",
        )

    def differences(self, other: "Settings") -> list[str]:
        """The names of the settings that differ, counting the order of the swept names."""
        ours, theirs = (
            dataclasses.asdict(one) | {"grid": list(one.grid.items())} for one in (self, other)
        )
        return [
            "seed" if name == "entropy" else name for name in ours if ours[name] != theirs[name]
        ]


class Objects(dict[tuple[str, str], Any]):
    """The methods, poolings and metrics behind a sweep's names, by kind and name. Never stored."""

    def named(self, table: Catalogue[Any], given: Any) -> list[str]:
        """Keep some, and give their names."""
        found = {(table.kind, str(one)): one for one in table.several(given)}
        self.update(found)
        return [name for _, name in found]

    def of(self, table: Catalogue[Any], name: str) -> Any:
        """The object that a name stood for."""
        if (table.kind, name) not in self and name not in table:
            raise ValueError(f"a file holds no code, so pass your {name!r} again as {table.kind}=")
        return self.get((table.kind, name)) or table.resolve(name)


def checked_settings(
    model: Any, grid: Any, own: Objects, *, method: Any, metric: Any, fpir: Any, far: Any, k: Any,
    pooling: Any, clusters: Any, rank: Any, rule: Any, rng: Seed,
) -> Settings:  # fmt: skip
    """The arguments of ``sweep`` as ``Settings``. ``own`` receives the objects among them."""
    if isinstance(model, type) or not callable(getattr(model, "draw", None)):
        raise ValueError(
            f"model must be an object with a draw(rng) method, such as UnitCircle(), not {model!r}"
        )
    if isinstance(grid, Mapping) and "method" in grid and "method" not in parameters(model):
        grid = dict(grid)
        method = grid.pop("method")
    methods = own.named(METHODS, ["baseline", *METHODS.several(method)])
    if len(methods) < 2:
        raise ValueError("a sweep compares methods with the baseline; name at least one more")
    more = [
        own.of(METRICS, name) for name in ([] if metric is None else own.named(METRICS, metric))
    ]
    fpir, far = _rates(fpir, "fpir"), _rates(far, "far")
    more = chosen(fpir, far, 1, "strict", more)[2:]
    if curves := [one for one in more if one.reads_curve]:
        raise ValueError(f"a sweep keeps no whole curves, so it cannot measure {curves[0]}")
    return Settings(
        model=describe(model),
        grid=_checked_grid({} if grid is None else grid, model, own),
        fpir=fpir,
        far=far,
        k=_checks.count(k, "k"),
        pooling=own.named(POOLINGS, [pooling])[0],
        rank=_checks.count(rank, "rank"),
        entropy=_entropy(rng),
        methods=tuple(methods),
        rule=_checks.choice(rule, "rule", RULES),
        clusters=None if clusters is None else _checks.count(clusters, "clusters"),
        metrics=tuple(column for one in more for column in one.columns()),
    )


def stored_settings(fields: Mapping[str, Any]) -> Settings:
    """The settings in a file's header, under the checks that they passed when first given."""
    settings = unpacked(fields, Settings, {})
    model, grid = settings.model, settings.grid
    return dataclasses.replace(
        settings,
        model={"name": str(model["name"]), "parameters": dict(model["parameters"])},
        grid={name: [_plain(value, name) for value in values] for name, values in grid.items()},
        fpir=_rates(settings.fpir, "fpir"),
        far=_rates(settings.far, "far"),
        entropy=_checks.count(settings.entropy, "the seed", 0),
        k=_checks.count(settings.k, "k"),
        rank=_checks.count(settings.rank, "rank"),
    )


def _rates(values: Any, name: str) -> list[float]:
    return _checks.several([_checks.rate(value, name) for value in _sized(values)], name)


def _entropy(rng: Any) -> int:
    if rng is None:
        rng = np.random.default_rng()
    if isinstance(rng, np.random.SeedSequence):
        if isinstance(rng.entropy, int) and not rng.spawn_key:
            return rng.entropy
        rng = np.random.default_rng(rng)
    if isinstance(rng, np.random.Generator):
        return int.from_bytes(rng.bytes(16), "little")
    return _checks.count(rng, "the seed", 0)


def _checked_grid(grid: Any, model: Any, own: Objects) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping):
        raise ValueError('the grid must map names to values, as in {"k": range(1, 11)}')
    known = parameters(model)
    for name in grid:
        _checks.choice(name, "sweep name", list(dict.fromkeys([*SCORING_OPTIONS, *known])))
        if name in SCORING_OPTIONS[:2] and name in known:
            raise ValueError(f"{name} is an option of the scoring; rename the model's {name}")
    axes = {name: _sized(values) for name, values in grid.items()}
    _check_points(math.prod(map(_length, axes.values())))
    if "pooling" in axes:
        axes["pooling"] = own.named(POOLINGS, axes["pooling"])
    return {
        name: _checks.several([_plain(value, name) for value in values], name)
        for name, values in axes.items()
    }


def _check_points(points: int) -> None:
    """Refuse a grid past ``MAX_POINTS``, before it is listed."""
    if points > MAX_POINTS:
        raise ValueError(
            f"a sweep of {points:,} points is past the limit of {MAX_POINTS:,}; use a coarser "
            "grid, then sweep again around the part that matters"
        )


def _sized(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return values.ravel()
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    if isinstance(values, set | frozenset):  # Their order differs between processes.
        return sorted(values, key=lambda value: (isinstance(value, str), value))
    return values if isinstance(values, Sized) else list(itertools.islice(values, MAX_POINTS + 1))


def _length(values: Any) -> int:
    if isinstance(values, range):  # len() overflows past 2**63.
        return max(0, -((values.start - values.stop) // values.step))
    return len(values)


def _plain(value: Any, name: str) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return _checks.number(value, name)
    raise ValueError(f"the swept values of {name} must be numbers or text, not {value!r}")
