"""Everything that decides a sweep's numbers, checked and in a form that can be stored."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from localscore import _checks
from localscore._machine import require_memory
from localscore._types import Seed
from localscore.sim.models.parameters import describe, parameters

MAX_POINTS = 1_000_000
QUANTITIES = ("baseline", "localscore", "lhs", "rhs")
SCORING_OPTIONS = ("k", "pooling")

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
    """

    model: dict[str, Any]
    grid: dict[str, list[Any]]
    fpir: list[float]
    far: list[float]
    k: int
    pooling: str
    rank: int
    entropy: int

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of values of each swept name."""
        return tuple(map(len, self.grid.values()))

    @property
    def rates(self) -> list[tuple[str, float]]:
        """Each metric with its target rate."""
        return [("fnir", rate) for rate in self.fpir] + [("tar", rate) for rate in self.far]

    @property
    def trial_shape(self) -> tuple[int, int, int]:
        """The shape of one trial's values: points, rates and ``QUANTITIES``."""
        return math.prod(self.shape), len(self.rates), len(QUANTITIES)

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


def checked_settings(
    model: Any, grid: Any, *, fpir: Any, far: Any, k: Any, pooling: Any, rank: Any, rng: Seed
) -> Settings:
    """The arguments of ``sweep`` as ``Settings``."""
    if isinstance(model, type) or not callable(getattr(model, "draw", None)):
        raise ValueError(
            f"model must be an object with a draw(rng) method, such as UnitCircle(), not {model!r}"
        )
    return Settings(
        model=describe(model),
        grid=_checked_grid({} if grid is None else grid, model),
        fpir=_rates(fpir, "fpir"),
        far=_rates(far, "far"),
        k=_checks.count(k, "k"),
        pooling=pooling,
        rank=_checks.count(rank, "rank"),
        entropy=_entropy(rng),
    )


def stored_settings(fields: Mapping[str, Any]) -> Settings:
    """The settings in a file's header, under the checks that they passed when first given."""
    model, grid = fields["model"], dict(fields["grid"])
    return Settings(
        model={"name": str(model["name"]), "parameters": dict(model["parameters"])},
        grid={name: [_plain(value, name) for value in values] for name, values in grid.items()},
        fpir=_rates(fields["fpir"], "fpir"),
        far=_rates(fields["far"], "far"),
        pooling=str(fields["pooling"]),
        entropy=_checks.count(fields["entropy"], "the seed", 0),
        **{name: _checks.count(fields[name], name) for name in ("k", "rank")},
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


def _checked_grid(grid: Any, model: Any) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping):
        raise ValueError('the grid must map names to values, as in {"k": range(1, 11)}')
    known = parameters(model)
    for name in grid:
        _checks.choice(name, "sweep name", list(dict.fromkeys([*SCORING_OPTIONS, *known])))
        if name in SCORING_OPTIONS and name in known:
            raise ValueError(f"{name} is an option of the scoring; rename the model's {name}")
    axes = {name: _sized(values) for name, values in grid.items()}
    check_points(math.prod(map(_length, axes.values())))
    return {
        name: _checks.several([_plain(value, name) for value in values], name)
        for name, values in axes.items()
    }


def check_points(points: int) -> None:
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
