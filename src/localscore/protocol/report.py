"""The result of ``evaluate``."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from localscore import _checks
from localscore._types import FilePath
from localscore.protocol import statistics
from localscore.protocol.bootstrap import Bootstrap
from localscore.protocol.experiment import Experiment
from localscore.protocol.outcomes import Curves, Outcome, Setting, Targets

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from localscore.protocol.tables import Tables


class Report:
    """Every setting's rates. Rates are fractions, and a gain is positive where a method is better.

    Tables start with the columns ``pooling``, ``method`` and ``k``, after ``modality`` where there
    are several. A method that uses no k is repeated for each.

    Attributes:
        settings: The settings that were asked for.
        outcomes: The measurements of each, and of the baseline even if it was not asked for.
        targets: The rates, rank and threshold rule.
        protocol: Sizes, options and run time, as plain values.
        notes: What a reader should know: dropped samples, unresolved targets and fallbacks.
    """

    def __init__(
        self,
        experiment: Experiment,
        settings: list[Setting],
        outcomes: dict[Setting, Outcome],
        targets: Targets,
        protocol: dict[str, Any],
        notes: list[str],
        eer: bool,
    ) -> None:
        self.settings, self.outcomes, self.targets = settings, outcomes, targets
        self.protocol, self.notes = protocol, notes
        self._experiment = experiment
        self._curves: dict[int, Curves] = {}
        self._gains: dict[int, pd.DataFrame] = {}
        self._eer = (
            {s: curves.roc.equal_error_rate() for s, curves in self.curves().items()} if eer else {}
        )

    def _frame(
        self, rows: Iterable[tuple[Setting, statistics.Row]], columns: str
    ) -> "pd.DataFrame":
        import pandas as pd

        names = Setting._fields if self.settings[0].modality else Setting._fields[1:]
        records = [setting._asdict() | row for setting, row in rows]
        return pd.DataFrame(records, columns=[*names, "metric", "target", *columns.split()])

    def summary(self) -> "pd.DataFrame":
        """One row for each setting, metric (``fnir``, ``tar``, ``rank``, ``eer``) and target.

        ``low`` and ``high`` are the paper's 95% interval of the ``mean`` over splits, or the
        binomial one where there is one gallery. Splits share data, so judge a difference by
        ``gains``. ``threshold`` is the median over splits, and ``achieved`` the mean false rate.
        ``resolved`` is False where the negatives were too few for the target.
        """
        rows = []
        for setting in self.settings:
            outcome = self.outcomes[setting]
            rows += [(setting, row) for row in statistics.rate_rows(outcome, self.targets)]
            if self._eer:
                row = statistics.whole_gallery_row(outcome, "eer", np.nan, self._eer[setting])
                rows.append((setting, row))
        return self._frame(rows, "mean low high median threshold achieved resolved")

    def splits(self) -> "pd.DataFrame":
        """The ``value`` in each ``split``: FNIR, and TAR if ``split_tar`` was asked for."""
        rows = [
            (setting, {"metric": metric, "target": wanted[column], "split": split, "value": value})
            for setting in self.settings
            for metric, wanted, rates in (
                ("fnir", self.targets.fpir, self.outcomes[setting].fnir),
                ("tar", self.targets.far, self.outcomes[setting].split_tar),
            )
            if rates is not None
            for (split, column), value in np.ndenumerate(rates.value)
        ]
        return self._frame(rows, "split value")

    def gains(self, replicates: int = 1000) -> "pd.DataFrame":
        """Each method's ``gain`` over the baseline, by a paired bootstrap over subjects.

        ``low`` and ``high`` are its 95% interval. ``verdict`` is "helps" or "hurts" where that
        excludes 0, "no change" where it is 0 alone, and otherwise "can't tell".
        """
        if _checks.count(replicates, "replicates", 100) not in self._gains:
            bootstrap = Bootstrap(self._experiment, replicates)
            rows = statistics.gain_rows(self.outcomes, bootstrap, self.targets)
            self._gains[replicates] = self._frame(rows, "baseline value gain low high verdict")
        return self._gains[replicates].copy()

    def t_tests(self) -> "pd.DataFrame":
        """Tab. 7's two-sample t-tests against the baseline. They overstate: splits share data.

        Empty with fewer than two splits. TAR is included if ``split_tar`` was asked for.
        """
        return self._frame(statistics.t_test_rows(self.outcomes, self.targets), "t p")

    def curves(self, settings: Iterable[Setting] | None = None) -> dict[Setting, Curves]:
        """Whole curves for some settings, or all. Each takes one more pass over the scores."""
        found = {}
        for setting in self.settings if settings is None else settings:
            outcome = self.outcomes[setting]
            if id(outcome) not in self._curves:
                self._curves[id(outcome)] = outcome.curves(self.targets)
            found[setting] = self._curves[id(outcome)]
        return found

    def tables(self, **options: Any) -> "Tables":
        """The report laid out for reading. ``options`` are `Tables`'s, such as ``median``."""
        from localscore.protocol.tables import Tables

        return Tables({"": self}, **options)

    def __repr__(self) -> str:
        return self.tables(replicates=0).to_text()

    def _repr_html_(self) -> str:
        return self.tables(replicates=0).to_html()

    def to_text(self, **options: Any) -> str:
        """The protocol, rates, gains and verdict, as the command prints them. See `tables`."""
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
        from localscore.figures.evaluation import write_evaluation

        write_evaluation(self.tables(**options), path, title)
