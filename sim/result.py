"""The result of a sweep: every trial's values, their tables, and their file."""

import dataclasses
import html
import platform
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numba
import numpy as np
import pandas as pd
import scipy
from scipy.special import stdtrit

import localscore
from localscore import _checks
from localscore._files import open_archive, save_archive
from localscore._types import FilePath, Floats
from localscore.sim.models.catalogue import restore
from localscore.sim.models.datasets import Model
from localscore.sim.models.parameters import describe
from localscore.sim.settings import QUANTITIES, Settings, stored_settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CONFIDENCE = 0.99
METHODS = QUANTITIES[:2]

_KIND, _VERSION = "sweep", 1
_COLUMNS = {"method", "metric", "target", "mean", "low", "high", "trial", "gain", *QUANTITIES}
_SHOWN_ROWS = 12


def versions() -> dict[str, str]:
    """The releases of the software that decides the numbers."""
    modules: list[Any] = [localscore, np, numba, scipy]
    return {"python": platform.python_version()} | {m.__name__: m.__version__ for m in modules}


def interval(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean over the first axis and the ends of its 99% Student t interval."""
    trials = len(values)
    mean = values.mean(axis=0)
    if trials == 1:
        return mean, mean + np.nan, mean + np.nan
    half = stdtrit(trials - 1, (1 + CONFIDENCE) / 2) * values.std(axis=0, ddof=1) / trials**0.5
    return mean, mean - half, mean + half


def rate_name(metric: str, target: float) -> str:
    """A metric at its target as the field writes it, such as ``FNIR@1%FPIR``."""
    return {"fnir": "FNIR@{:g}%FPIR", "tar": "TAR@{:g}%FAR"}[metric].format(100 * target)


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult:
    """What ``sweep`` measured. Rates are fractions, and intervals are 99% and pointwise.

    Attributes:
        settings: The model's parameters, the grid, the target rates and the seed.
        values: Shape (trials, points, rates, 4). The last axis holds the baseline's value,
            LocalScore's, and the two sides of Eq. 7 (FNIR) or Eq. 8 (TAR).
        notes: Cautions, such as a target rate that the data is too small to resolve.
        versions: The software that ran the sweep.
        model: The model. After ``load``, one of the user's own is ``None``.
    """

    settings: Settings
    values: Floats
    notes: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    model: Model | None = None

    @property
    def trials(self) -> int:
        """The number of trials at each point."""
        return len(self.values)

    @property
    def swept(self) -> list[str]:
        """The tables' columns for the swept names. A name such as mean becomes model.mean."""
        return [f"model.{name}" if name in _COLUMNS else name for name in self.settings.grid]

    @property
    def width(self) -> float:
        """The widest interval of ``summary()``, from low to high."""
        _, low, high = self._rates()
        return float((high - low).max())

    def summary(self) -> pd.DataFrame:
        """One row per point, metric and method, with its mean, low and high."""
        mean, low, high = self._rates()
        table = self._table(len(METHODS), mean=mean, low=low, high=high)
        table.insert(len(self.swept), "method", np.tile(METHODS, len(table) // len(METHODS)))
        return table

    def gains(self) -> pd.DataFrame:
        """One row per point and metric: the paired gain, positive when LocalScore is better."""
        mean, low, high = interval(self._gains())
        return self._table(mean=mean, low=low, high=high)

    def sides(self) -> pd.DataFrame:
        """The mean lhs and rhs of Eq. 7 or 8, with the mean, low and high of rhs − lhs.

        Theorem 1 predicts a gain where that gap is positive. The sides come from each trial's
        own score statistics, and are NaN where the theorem is undefined.
        """
        lhs, rhs = self.values[..., 2], self.values[..., 3]
        mean, low, high = interval(rhs - lhs)
        return self._table(lhs=lhs.mean(0), rhs=rhs.mean(0), mean=mean, low=low, high=high)

    def per_trial(self) -> pd.DataFrame:
        """One row per point, metric and trial: baseline, localscore, gain, lhs and rhs."""
        baseline, boosted, lhs, rhs = self.values.transpose(3, 1, 2, 0)
        return self._table(
            self.trials,
            trial=np.broadcast_to(np.arange(self.trials), lhs.shape),
            baseline=baseline,
            localscore=boosted,
            gain=self._gains().transpose(1, 2, 0),
            lhs=lhs,
            rhs=rhs,
        )

    def to_dict(self) -> dict[str, Any]:
        """The settings, versions and the three summary tables, as plain values."""
        tables = {"summary": self.summary(), "gains": self.gains(), "sides": self.sides()}
        rows = {name: table.to_dict("records") for name, table in tables.items()}
        return {**self._header(), "confidence": CONFIDENCE, **rows}

    def plot(self, metric: str = "fnir", *, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Lines with bands for one swept name, or a heat map of the gain for two.

        See ``figures.plot_sweep`` for the options.
        """
        from localscore.figures.sweeps import plot_sweep

        return plot_sweep(self, metric, ax=ax, **options)

    def extend(
        self,
        trials: int | None = None,
        *,
        width: float | None = None,
        model: Model | None = None,
        n_jobs: int | None = -1,
        checkpoint: FilePath | None = None,
        progress: bool = True,
    ) -> "SweepResult":
        """A new result with ``trials`` more trials, equal to that of one longer sweep.

        The options are those of ``sweep``. A loaded sweep of your own model needs ``model``.
        """
        from localscore.sim._run.checkpoint import Checkpoint
        from localscore.sim._run.driver import Goal, run

        model = self.model if model is None else model
        if model is None or describe(model) != self.settings.model:
            raise ValueError(
                f"pass the model that was swept as model=; it was {self._model_text()}"
            )
        goal = Goal.checked(trials, width, self.trials)
        file = None if checkpoint is None else Checkpoint(checkpoint)
        return run(model, self.settings, goal, self, n_jobs=n_jobs, file=file, progress=progress)

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Write the values, settings, seed and versions to one ``.npz`` file, atomically."""
        save_archive(path, _KIND, _VERSION, self._header(), {"values": self.values}, force)

    @classmethod
    def load(cls, path: FilePath) -> "SweepResult":
        """Read a saved result or a checkpoint. Nothing is unpickled or imported."""
        with open_archive(path, _KIND, _VERSION) as (header, arrays):
            settings, values = stored_settings(header["settings"]), arrays["values"]
            if values.shape != (header["trials"], *settings.trial_shape) or values.size == 0:
                raise TypeError("values")
            return cls(
                settings,
                _checks.floats(values, f"{path}"),
                [str(note) for note in header["notes"]],
                dict(header["versions"]),
                restore(settings.model),
            )

    def overview(self) -> pd.DataFrame:
        """A table for reading, in per cent: one row per point and metric."""
        rates, (gain, low, high) = self._rates()[0], interval(self._gains())
        columns = {"baseline %": rates[..., 0], "localscore %": rates[..., 1], "gain": gain}
        columns |= {"gain low": low, "gain high": high}
        table = self._table(**{name: 100 * values for name, values in columns.items()})
        table["metric"] = list(map(rate_name, table["metric"], table.pop("target")))
        return table.round(dict.fromkeys(columns, 2))

    def heading(self) -> list[str]:
        """Lines that say what was run, and any notes."""
        fixed = {"k": self.settings.k, "pooling": self.settings.pooling, "rank": self.settings.rank}
        if self.settings.model["name"] == "ScoreMatrices":
            fixed = {"rank": self.settings.rank}
        return [
            f"Sweep of {self._model_text()}",
            f"{self.trials:,} trial{'s' * (self.trials > 1)}, seed {self.settings.entropy}, "
            f"{self._listed(fixed)}. Gains are in points, with 99% intervals.",
            *self.notes,
        ]

    def __repr__(self) -> str:
        table = self.overview().to_string(index=False, max_rows=_SHOWN_ROWS)
        return "\n".join([*self.heading(), table])

    def _repr_html_(self) -> str:
        lines = "<br>".join(
            html.escape(line).replace("$", "<span>$</span>") for line in self.heading()
        )
        return f"<p>{lines}</p>{self.overview().to_html(index=False, max_rows=_SHOWN_ROWS)}"

    def _model_text(self) -> str:
        return f"{self.settings.model['name']}({self._listed(self.settings.model['parameters'])})"

    def _listed(self, values: dict[str, Any]) -> str:
        return ", ".join(
            f"{name}={value}"
            for name, value in values.items()
            if name not in self.settings.grid and value is not None
        )

    def _header(self) -> dict[str, Any]:
        return {
            "settings": dataclasses.asdict(self.settings),
            "trials": self.trials,
            "notes": self.notes,
            "versions": self.versions,
        }

    def _rates(self) -> tuple[Floats, Floats, Floats]:
        mean, low, high = interval(self.values[..., : len(METHODS)])
        return mean, low.clip(0, 1), high.clip(0, 1)

    def _gains(self) -> Floats:
        baseline, boosted = self.values[..., 0], self.values[..., 1]
        fnir = [metric == "fnir" for metric, _ in self.settings.rates]
        return np.where(fnir, baseline - boosted, boosted - baseline)

    def _table(self, inner: int = 1, /, **columns: Any) -> pd.DataFrame:
        """Columns of shape (points, rates, inner), beside the names of their rows."""
        shape = (*self.settings.shape, len(self.settings.rates), inner)
        *at, rate, _ = np.indices(shape).reshape(len(shape), -1)
        axes = zip(self.swept, self.settings.grid.values(), at, strict=True)
        metrics, targets = zip(*self.settings.rates, strict=True)
        return pd.DataFrame(
            {name: pd.Index(values)[index] for name, values, index in axes}
            | {"metric": pd.Index(metrics)[rate], "target": pd.Index(targets)[rate]}
            | {name: np.ravel(values) for name, values in columns.items()}
        )
