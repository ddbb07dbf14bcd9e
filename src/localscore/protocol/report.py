"""The result of ``evaluate``."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from localscore import _checks, _files
from localscore._display.labels import Column
from localscore._display.verdicts import HELPS
from localscore._types import Array, FilePath
from localscore.protocol import statistics
from localscore.protocol.bootstrap import Bootstrap
from localscore.protocol.experiment import Experiment
from localscore.protocol.outcomes import Curves, Outcome, Reading, Setting, Targets
from localscore.protocol.recommendation import Recommendation, best_of
from localscore.protocol.series import Series
from localscore.protocol.statistics import Row
from localscore.scoring.methods.base import Baseline

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from localscore.protocol.tables import Tables

_KIND, _VERSION = "report", 1
_REPLICATES = 1000
_OPTIONAL = {"target", "threshold", "distance", "achieved", "fnir", "fpir", "tar", "far"}


@dataclass
class Source:
    """The scores behind a report, from which its bootstrap and curves are made when asked for."""

    experiment: Experiment
    arms: dict[Setting, tuple[Series, int]] = field(default_factory=dict)


@dataclass
class _Stored:
    settings: list[Setting]
    outcomes: list[tuple[Setting, Outcome]]
    columns: list[Column]
    targets: Targets
    protocol: dict[str, Any]
    notes: list[str]
    without_k: list[str]
    gains: dict[str, list[Row]]
    curves: list[tuple[Setting, Curves]]
    tied: dict[str, list[Setting]]


@dataclass(eq=False, repr=False)
class Report:
    """Every setting's rates. Rates are fractions, and a gain is positive where a method is better.

    Tables start with the columns ``pooling``, ``method`` and ``k``, after ``modality`` where there
    are several. A method that uses no k is repeated for each.

    Pickling or saving a report first works out its gains and curves. The copy then holds no
    embeddings, labels or code.

    Attributes:
        settings: The settings that were asked for.
        outcomes: The measurements of each, and of the baseline even if it was not asked for.
        columns: The metrics, each at each of its targets.
        targets: The rates, rank and threshold rule.
        protocol: Sizes, options and run time, as plain values.
        notes: What a reader should know: dropped samples, unresolved targets and fallbacks.
        without_k: The methods that use no k.
    """

    settings: list[Setting]
    outcomes: dict[Setting, Outcome]
    columns: list[Column]
    targets: Targets
    protocol: dict[str, Any]
    notes: list[str]
    without_k: list[str]
    _source: Source | None = None
    _gains: dict[str, list[Row]] = field(default_factory=dict)
    _curves: dict[Setting, Curves] = field(default_factory=dict)
    _tied: dict[str, list[Setting]] = field(default_factory=dict)

    def _frame(self, rows: Iterable[Row], columns: str) -> "pd.DataFrame":
        import pandas as pd

        names = Setting._fields if self.settings[0].modality else Setting._fields[1:]
        listed = list(rows)
        values = {name: [row.get(name) for row in listed] for name in (*names, *columns.split())}
        optional = {name: np.array(values[name], float) for name in _OPTIONAL & values.keys()}
        return pd.DataFrame(values | optional, dtype=None if listed else object)

    def _cells(self, settings: Iterable[Setting]) -> Iterator[tuple[Row, Setting, int, Reading]]:
        """The start of each row, with its setting, its column's position and its reading."""
        for setting in settings:
            readings = self.outcomes[setting].readings
            for place, (column, reading) in enumerate(zip(self.columns, readings, strict=True)):
                start = setting._asdict() | {"metric": column.metric, "target": column.target}
                yield start, setting, place, reading

    def _pairs(self) -> Iterator[tuple[Row, Setting, Setting, int]]:
        """The start of each row that compares a setting with its baseline, at one column."""
        for start, setting, place, _ in self._cells(self.outcomes):
            if (
                setting != (base := setting._replace(method=Baseline.name))
                and self.columns[place].compared
            ):
                yield start, setting, base, place

    def _readings(
        self, setting: Setting, base: Setting, place: int
    ) -> tuple[Reading, Reading, int]:
        ours, theirs = (self.outcomes[one].readings[place] for one in (setting, base))
        return ours, theirs, self.columns[place].sign

    def summary(self) -> "pd.DataFrame":
        """The rates, and the threshold to deploy for each.

        ``low`` and ``high`` are the paper's 95% interval of the ``mean`` over splits, or the
        binomial one where there is one gallery. Splits share data, so judge a difference by
        ``gains``. ``achieved`` is the mean false rate behind the value, and ``resolved`` is False
        where the negatives were too few for the target.

        ``threshold`` is what ``Gallery.calibrate`` sets on the whole gallery, with these probes as
        strangers, or on a ``deployed`` one. It is NaN where there is none, and `notes` says why.
        Where a score is a plain 1/(1+d), a column ``distance`` has it as d.

        Returns:
            One row for each setting, metric (such as ``fnir``, ``tar``, ``rank``) and target.
        """
        cells = list(self._cells(self.settings))
        distance = "distance" * any(reading.distance for *_, reading in cells)
        return self._frame(
            (start | statistics.rate_row(reading) for start, _, _, reading in cells),
            f"metric target mean low high median threshold {distance} achieved resolved",
        )

    def splits(self) -> "pd.DataFrame":
        """The ``value`` in each ``split``: FNIR, and TAR if ``split_tar`` was asked for."""
        rows = (
            start | {"split": split, "value": value, "resolved": reading.resolved}
            for start, _, _, reading in self._cells(self.settings)
            for split, value in enumerate(reading.splits)
        )
        return self._frame(rows, "metric target split value resolved")

    def gains(self, replicates: int = _REPLICATES) -> "pd.DataFrame":
        """Each method's ``gain`` over the baseline, by a paired bootstrap over subjects.

        Returns:
            One row for each setting, metric and target. ``low`` and ``high`` are the 95% interval.
            ``verdict`` is "helps" or "hurts" where that excludes 0, "no change" where it is 0
            alone, and otherwise "can't tell". ``resolved`` is as in `summary`.
        """
        rows = self._gain_rows(_checks.count(replicates, "replicates", 100))
        return self._frame(rows, "metric target baseline value gain low high verdict resolved")

    def _gain_rows(self, replicates: int) -> list[Row]:
        if (key := str(replicates)) in self._gains:
            return self._gains[key]
        if self._source is None:
            raise ValueError(
                f"a saved or pickled report has gains for {' and '.join(self._gains)} replicates "
                f"only; call gains({key}) before saving it"
            )
        bootstrap, arms = Bootstrap(self._source.experiment, replicates), self._source.arms
        replicated = functools.cache(lambda series: series.replicates(bootstrap))

        def gain(setting: Setting, base: Setting, place: int) -> Row:
            ours, theirs = (replicated(arms[s][0])[arms[s][1], place] for s in (setting, base))
            return statistics.gain_row(*self._readings(setting, base, place), ours - theirs)

        if self.columns[0].compared:
            best = best_of(self.outcomes, self.columns[0])
            self._tied[key] = [s for s in self.outcomes if gain(best, s, 0)["verdict"] != HELPS]
        rows = [start | gain(one, base, place) for start, one, base, place in self._pairs()]
        return self._gains.setdefault(key, rows)

    def recommendation(self, replicates: int = _REPLICATES) -> Recommendation:
        """The one setting to use, of all the poolings, methods and ks that were run.

        It is the simplest that a paired bootstrap cannot tell from the one with the best mean, by
        the first metric. With 0 ``replicates`` it is just that best one.

        Returns:
            The setting, its rate and its threshold. Printing it gives them in words.
        """
        if replicates:
            self._gain_rows(_checks.count(replicates, "replicates", 100))
        tied = self._tied.get(str(replicates))
        return Recommendation.among(tied, self.outcomes, self.columns[0], self.protocol)

    def t_tests(self) -> "pd.DataFrame":
        """Tab. 7's two-sample t-tests against the baseline. They overstate: splits share data.

        Empty with fewer than two splits. TAR is included if ``split_tar`` was asked for.
        """
        pairs = ((start, self._readings(one, base, at)) for start, one, base, at in self._pairs())
        rows = (
            start | statistics.t_test_row(*found)
            for start, found in pairs
            if len(found[0].splits) > 1
        )
        return self._frame(rows, "metric target t p")

    def audit(self) -> "pd.DataFrame":
        """The rates of each setting at ``evaluate``'s fixed ``threshold``, on the whole gallery.

        Returns:
            ``fnir`` and ``tar`` of the mated probes, and ``fpir`` and ``far`` of all the probes as
            strangers. Empty if no threshold was given. With a ``deployed`` gallery, the last two
            are its own, and a method that learns lacks the first two.
        """
        rows = (one._asdict() | a for one in self.settings if (a := self.outcomes[one].audit))
        return self._frame(rows, "threshold fnir fpir tar far")

    def curves(self, settings: Iterable[Setting] | None = None) -> dict[Setting, Curves]:
        """Whole curves for some settings, or all. Each takes one more pass over the scores."""
        found = {}
        for setting in self.settings if settings is None else settings:
            key = setting._replace(k=0) if setting.method in self.without_k else setting
            if self._source is not None:
                series, arm = self._source.arms[setting]
                self._curves[key] = series.curves(arm)
            found[setting] = self._curves[key]
        return found

    def __getstate__(self) -> dict[str, Any]:
        if self._source is not None:
            self._gain_rows(_REPLICATES)
            self.curves(self.outcomes)
        return vars(self) | {"_source": None}

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Write one ``.npz`` file, atomically. Only a report is replaced, unless forced."""
        fields = {name.lstrip("_"): value for name, value in self.__getstate__().items()}
        fields |= {name: list(fields[name].items()) for name in ("outcomes", "curves")}
        arrays: dict[str, Array] = {}
        _files.save_archive(path, _KIND, _VERSION, _files.packed(fields, arrays), arrays, force)

    @classmethod
    def load(cls, path: FilePath) -> "Report":
        """Read what `save` wrote. Nothing is unpickled or imported."""
        with _files.open_archive(path, _KIND, _VERSION) as (fields, arrays):
            one = _files.unpacked(fields, _Stored, arrays)
        return cls(
            one.settings, dict(one.outcomes), one.columns, one.targets, one.protocol, one.notes,
            one.without_k, None, one.gains, dict(one.curves), one.tied,
        )  # fmt: skip

    def tables(self, **options: Any) -> "Tables":
        """The report laid out for reading. ``options`` are `Tables`'s, such as ``median``."""
        from localscore.protocol.tables import Tables

        return Tables({"": self}, **options)

    def __repr__(self) -> str:
        return self.tables(replicates=0).to_text()

    def _repr_html_(self) -> str:
        return self.tables(replicates=0).to_html()

    def to_text(self, **options: Any) -> str:
        """The recommendation, protocol, rates and gains, as the command prints them."""
        return self.tables(**options).to_text()

    def to_latex(self, **options: Any) -> str:
        """The rates and gains as ``booktabs`` tables, shaped like the paper's. See `tables`."""
        return self.tables(**options).to_latex()

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw one plot, and return its axes.

        Args:
            kind: ``open-set`` (the default; ``roc`` with no FPIR), ``gains`` (Fig. 7), ``k``
                (Fig. 3), ``roc``, ``det``, ``cmc`` or ``scores``.
            ax: Where to draw. By default, a new figure.
        """
        from localscore.figures.evaluation import plot_evaluation

        kind = kind or ("open-set" if self.targets.fpir else "roc")
        return plot_evaluation(self.tables(), kind, ax=ax)

    def write_page(self, path: FilePath, *, title: str = "LocalScore", **options: Any) -> None:
        """Write the verdict, tables, plots and protocol as one HTML page. See `tables`."""
        from localscore.figures.evaluation_page import write_evaluation

        write_evaluation(self.tables(**options), path, title)
