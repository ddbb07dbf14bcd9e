"""The result of a sweep: its tables, the answers read from them, and its plots."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from localscore._display import text
from localscore._display.table import Part, Table, as_html, as_text
from localscore._types import FilePath, Floats
from localscore.metrics.base import Metric
from localscore.metrics.table import METRICS
from localscore.scoring.methods import METHODS
from localscore.scoring.methods.base import Method
from localscore.scoring.poolings import POOLINGS
from localscore.scoring.poolings.base import Pooling
from localscore.sim._run.checkpoint import Checkpoint
from localscore.sim._run.driver import Goal, run
from localscore.sim.answers import best_of, break_evens
from localscore.sim.models.datasets import Model
from localscore.sim.models.matrices import ScoreMatrices
from localscore.sim.models.parameters import describe
from localscore.sim.record import CONFIDENCE, SweepRecord, interval
from localscore.sim.settings import Objects

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = {"method", "metric", "target", "mean", "low", "high", "trial", "gain", "lhs", "rhs"}
_COLUMNS |= {"resolved", "skipped", "clamped"}
_SHOWN_ROWS = 12


class SweepResult(SweepRecord):
    """What ``sweep`` measured. Rates are fractions, and intervals are 99% and pointwise.

    Every table starts with the swept names. In each, ``resolved`` is False where a draw had too
    few negatives for the target, and ``skipped`` is True at an impossible point.
    """

    @property
    def swept(self) -> list[str]:
        """The tables' columns for the swept names. A name such as mean becomes model.mean."""
        taken = _COLUMNS | set(self.settings.methods)
        return [f"model.{name}" if name in taken else name for name in self.settings.grid]

    def summary(self) -> pd.DataFrame:
        """One row per point, metric and ``method``, with the rate's ``mean``, ``low`` and ``high``.

        ``clamped`` is how many of a draw's boosts were negative, and counted as 0, on average.
        """
        mean, low, high = self._rates()
        clamped = np.broadcast_to(self._clamped()[:, None], mean.shape)
        return self._table(self.settings.methods, mean=mean, low=low, high=high, clamped=clamped)

    def gains(self) -> pd.DataFrame:
        """One row per point, metric and ``method``: its paired gain over the baseline."""
        mean, low, high = interval(self._gains())
        return self._table(self.settings.methods[1:], mean=mean, low=low, high=high)

    def flat(self) -> pd.DataFrame:
        """`summary` with each row's ``gain``, ``gain_low`` and ``gain_high``, for a CSV file."""
        padded = (np.insert(one, 0, np.nan, axis=-1).ravel() for one in interval(self._gains()))
        return self.summary().assign(
            **dict(zip(("gain", "gain_low", "gain_high"), padded, strict=True))
        )

    def sides(self) -> pd.DataFrame:
        """The mean lhs and rhs of Eq. 7 or 8, with the mean, low and high of rhs − lhs.

        Theorem 1 predicts a gain from LocalScore where that gap is positive. The sides come from
        each trial's own score statistics, and are NaN where the theorem is undefined.
        """
        lhs, rhs = self.values[..., -2], self.values[..., -1]
        mean, low, high = interval(rhs - lhs)
        return self._table(lhs=lhs.mean(0), rhs=rhs.mean(0), mean=mean, low=low, high=high)

    def per_trial(self) -> pd.DataFrame:
        """One row per point, metric and trial: each method's rate, ``gain``, ``lhs`` and ``rhs``.

        ``gain`` is that of the first method after the baseline.
        """
        *rates, lhs, rhs = self.values.transpose(3, 1, 2, 0)
        columns = dict(zip(self.settings.methods, rates, strict=True))
        columns |= {"gain": self._gains()[..., 0].transpose(1, 2, 0), "lhs": lhs, "rhs": rhs}
        return self._table(trial=np.broadcast_to(np.arange(self.trials), lhs.shape), **columns)

    def best_k(self) -> pd.DataFrame:
        """The ``k`` with the highest gain, for each method, metric and value of the other names.

        Returns:
            That ``k``, and its ``gain`` with ``low`` and ``high``. The ks that the trials cannot
            tell from it, by their paired differences, lie from ``k_low`` to ``k_high``.
        """
        rows = []
        for start, ks, gains in self._curves("k"):
            best, first, last = best_of(gains)
            gain, low, high = interval(gains[:, best])
            places = {"k": ks[best], "k_low": ks[first], "k_high": ks[last]}
            rows.append(start | places | {"gain": gain, "low": low, "high": high})
        return pd.DataFrame(rows)

    def break_even(self, name: str | None = None) -> pd.DataFrame:
        """Where the gain turns from a clear loss into a clear gain, or back, along a swept name.

        Args:
            name: A swept name with numeric values. It can be left out where there is only one.

        Returns:
            One row for each such place: the value, under ``name``, with its ``low`` and ``high``,
            and whether the method ``helps`` "above" it or "below". Empty if there is none.
        """
        if name is None and len(self.swept) != 1:
            raise ValueError(
                f"name one of the swept names: {', '.join(self.swept) or 'there are none'}"
            )
        name = name or self.swept[0]
        rows = [
            start | {name: value, "low": low, "high": high, "helps": "above" if rises else "below"}
            for start, places, gains in self._curves(name)
            for value, low, high, rises in break_evens(places, gains)
        ]
        others = [one for one in self.swept if one != name]
        columns = [*others, "method", "metric", "target", name, "low", "high", "helps", "resolved"]
        return pd.DataFrame(rows, columns=columns)

    def _curves(self, name: str) -> Iterator[tuple[dict[str, Any], Any, Floats]]:
        """Each line of the grid along a name: its row's start, its values, and their gains."""
        if name not in self.swept:
            raise ValueError(
                f"{name} was not swept; the swept names are {', '.join(self.swept) or 'none'}"
            )
        table, gains = self.gains(), self._gains().reshape(self.trials, -1)
        table = table[~table["skipped"]]
        if not pd.api.types.is_numeric_dtype(table[name]):
            raise ValueError(f"the values of {name} are not all numbers")
        keys = [*(one for one in self.swept if one != name), "method", "metric", "target"]
        for values, rows in table.groupby(keys, sort=False, dropna=False):
            rows = rows.sort_values(name)
            start = dict(zip(keys, values, strict=True)) | {"resolved": rows["resolved"].all()}
            yield start, rows[name].to_numpy(), gains[:, rows.index]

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
        width_of: str = "all",
        model: Model | None = None,
        method: Method | Iterable[str | Method] | None = None,
        pooling: Pooling | Iterable[str | Pooling] | None = None,
        metric: Metric | Iterable[str | Metric] | None = None,
        n_jobs: int | None = -1,
        checkpoint: FilePath | None = None,
        progress: bool = True,
    ) -> "SweepResult":
        """A new result with ``trials`` more trials, equal to that of one longer sweep.

        The options are those of ``sweep``. A loaded sweep holds no code, so it needs your own
        ``model``, ``method``, ``pooling`` and ``metric`` again.
        """
        model = self.model if model is None else model
        if model is None or describe(model) != self.settings.model:
            raise ValueError(
                f"pass the model that was swept as model=; it was {self._model_text()}"
            )
        own = Objects(self._objects)
        for table, given in ((METHODS, method), (POOLINGS, pooling), (METRICS, metric)):
            if given is not None:
                own.named(table, given)
        goal = Goal.checked(trials, width, width_of, self.trials)
        file = None if checkpoint is None else Checkpoint(checkpoint)
        record = run(
            model, self.settings, own, goal, self, n_jobs=n_jobs, file=file, progress=progress
        )
        return SweepResult(**vars(record))

    def overview(self) -> pd.DataFrame:
        """A table for reading, in per cent: one row per point, metric and method but the baseline.

        A star marks a metric whose target that point cannot resolve.
        """
        methods, rates = self.settings.methods[1:], self._rates()[0]
        gain, low, high = interval(self._gains())
        columns = {"baseline %": np.broadcast_to(rates[..., :1], gain.shape)}
        columns[f"{'method' if methods[1:] else methods[0]} %"] = rates[..., 1:]
        columns |= {"gain": gain, "gain low": low, "gain high": high}
        table = self._table(methods, **{name: 100 * values for name, values in columns.items()})
        labels = np.repeat([column.label for column in self.settings.columns], len(methods))
        table["metric"] = np.resize(labels, len(table)) + np.where(table["resolved"], "", "*")
        table = table.drop(
            columns=["target", "resolved", "skipped", *["method"] * (not methods[1:])]
        )
        return table.round(dict.fromkeys(columns, 2))

    def heading(self) -> list[str]:
        """Lines that say what was run, and any notes."""
        settings = self.settings
        fixed = {"k": settings.k, "pooling": settings.pooling, "clusters": settings.clusters}
        fixed = {} if settings.model["name"] == ScoreMatrices.__name__ else fixed
        fixed |= {
            "rank": settings.rank,
            "rule": None if settings.rule == "strict" else settings.rule,
        }
        most = np.fmax.reduce(self._clamped())
        return [
            f"Sweep of {self._model_text()}",
            f"{self.trials:,} trial{'s' * (self.trials > 1)}, seed {settings.entropy}, "
            f"{self._listed(fixed)}. Gains are in points, with 99% intervals.",
            *self.notes,
            *(
                f"{method}: up to {count:,.3g} boosts a draw were negative, and clamped at 0."
                for method, count in zip(settings.methods, most, strict=True)
                if count > 0
            ),
        ]

    def _shown(self, rows: int | None, title: str = "") -> Table:
        table = self.overview()[:rows]
        figures = table.loc[:, "baseline %":].map("{:.2f}".format, na_action="ignore")
        return Table(dict(table.items()) | dict(figures.items()), title)

    def _parts(self, rows: int | None) -> list[Part]:
        left = 0 if rows is None else self._gains()[0].size - rows
        more = [f"{left:,} more rows; summary() and gains(), or --csv, give them all."] * (left > 0)
        return ["\n".join(map(text.printable, self.heading())), self._shown(rows), *more]

    def to_text(self, rows: int | None = None) -> str:
        """The heading, and the first ``rows`` of `overview`, or all."""
        return as_text(self._parts(rows))

    def to_latex(self) -> str:
        """`overview` as a ``booktabs`` table, with the heading as its caption."""
        first, *rest = self.heading()
        star = ["* Too few negatives to resolve this target."] * (not self.resolved.all())
        return self._shown(None, " ".join([f"{first}.", *rest, *star])).to_latex()

    def __repr__(self) -> str:
        return self.to_text(_SHOWN_ROWS)

    def _repr_html_(self) -> str:
        return as_html(self._parts(_SHOWN_ROWS))

    def _model_text(self) -> str:
        return f"{self.settings.model['name']}({self._listed(self.settings.model['parameters'])})"

    def _listed(self, values: dict[str, Any]) -> str:
        return ", ".join(
            f"{name}={text.cell(value)}"
            for name, value in values.items()
            if name not in self.settings.grid and not isinstance(value, dict | None)
        )

    def _clamped(self) -> Floats:
        """(points, methods) means over the trials that counted them."""
        counts = self.counts[..., :-2]
        counted = (~np.isnan(counts)).sum(axis=0)
        means: Floats = np.nansum(counts, axis=0) / np.where(counted, counted, np.nan)
        return means

    def _table(self, methods: tuple[str, ...] = (), /, **columns: Any) -> pd.DataFrame:
        """Columns of shape (points, rates, ...), beside the names and marks of their rows."""
        grid, inner = self.settings.grid, np.size(next(iter(columns.values()))[0, 0])
        shape = self.values.shape[1:3]
        point, rate, last = np.indices((*shape, inner)).reshape(3, -1)
        at = np.unravel_index(point, self.settings.shape) if grid else ()
        metrics, targets = zip(*self.settings.rates, strict=True)
        return pd.DataFrame(
            {
                name: pd.Index(values)[index]
                for name, values, index in zip(self.swept, grid.values(), at, strict=True)
            }
            | ({"method": pd.Index(methods)[last]} if methods else {})
            | {"metric": pd.Index(metrics)[rate], "target": np.array(targets, float)[rate]}
            | {name: np.ravel(values) for name, values in columns.items()}
            | {"resolved": self.resolved[point, rate], "skipped": self.skipped[point]}
        )
