"""The sweeps behind the paper's Figs. 5, 6, 9 and 10, and the numbers in each panel.

The paper states no parameters. The defaults are inferred from its text.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd

from localscore import _checks, theory
from localscore.figures.paper_range import circle_changes, matrices_changes, tidy
from localscore.figures.sweeps import select
from localscore.sim import ScoreMatrices, SweepResult, UnitCircle, sweep
from localscore.sim.models.parameters import parameters as parameters_of
from localscore.sim.models.parameters import varied

_LARGEST_K, _MOST_VALUES = 100, 10_000
_NO_ERRORS = 0.01  # A baseline that errs less often than this leaves nothing to gain.
DRAWN = "as drawn"


@dataclass(frozen=True)
class PaperData:
    """The parameters of the figures. Each sweep runs when a panel or a claim first needs it.

    Attributes:
        trials: Draws per point. The other parameters of the audit get a fortieth, or at least 10.
        rng: The seed.
        n_jobs: Workers, as in ``sim.sweep``.
        progress: Whether to show progress bars.
        circle_model: The model of all panels but 5a and 9a. Figs. 6a and 10a are at its σ.
        matrices_model: The model of Figs. 5a and 9a.
        ks: The values of k; by default 1 to 100, or to the gallery's size.
        sigmas: The values of σ; by default nine, from a third to five thirds of the model's.
        mu3s: The values of μ3; by default 31, from μ4 to past Theorem 1's break-evens.
        fpir: The target for FNIR.
        far: The target for TAR.
        audit: Whether to judge the claims on other plausible parameters too.

    Examples:
        >>> data = PaperData.from_parameters({"classes": 30, "sigma": 0.1}, trials=2, ks=[1, 5, 9])
        >>> data.over_k("fnir")["k"].unique().tolist()
        [1, 5, 9]
    """

    trials: int = 1000
    rng: int = 0
    n_jobs: int = -1
    progress: bool = True
    circle_model: UnitCircle = field(default_factory=UnitCircle)
    matrices_model: ScoreMatrices = field(default_factory=ScoreMatrices)
    ks: Sequence[int] | None = None
    sigmas: Sequence[float] | None = None
    mu3s: Sequence[float] | None = None
    fpir: float = 0.01
    far: float = 1e-3
    audit: bool = True

    def __post_init__(self) -> None:
        for name, kind in (("circle_model", UnitCircle), ("matrices_model", ScoreMatrices)):
            if not isinstance(getattr(self, name), kind):
                raise ValueError(f"{name} must be a sim.{kind.__name__}")
        if self.matrices_model.profile:
            raise ValueError("Figs. 5a and 9a are of normal scores; give the model gaussian=True")
        _checks.rate(self.fpir, "fpir")
        _checks.rate(self.far, "far")
        for name, values in (self._circle_grid | self._matrices_grid).items():
            if len(values) < 3:
                raise ValueError(f"the figures need 3 or more values of {name}, not {len(values)}")
        if (k := self._circle_grid["k"][-1]) > (size := self.circle_model.gallery_size):
            raise ValueError(f"k={k:,} is more than the gallery's {size:,} samples")

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any], **options: Any) -> "PaperData":
        """Data whose two models have these values in place of their defaults.

        Both models have a ``non_mated``: that of the score matrices is ``matrices.non_mated``.

        Args:
            parameters: Fields of ``UnitCircle`` and statistics of ``ScoreMatrices``, by name.
            **options: Other fields of this class.

        Returns:
            The data, with no sweep run yet.
        """
        names = {name: ("circle", name) for name in parameters_of(UnitCircle())}
        for name in parameters_of(ScoreMatrices()):
            names[f"matrices.{name}" if name in names else name] = "matrices", name
        values: dict[str, dict[str, Any]] = {"circle": {}, "matrices": {}}
        for given, value in parameters.items():
            model, name = names[_checks.choice(given, "parameter", names)]
            values[model][name] = value
        return cls(
            circle_model=varied(UnitCircle(), values["circle"]),
            matrices_model=varied(ScoreMatrices(), values["matrices"]),
            **options,
        )

    @functools.cached_property
    def _circle_grid(self) -> dict[str, list[Any]]:
        model = self.circle_model
        sigmas = [tidy(model.sigma * sixths / 6) for sixths in range(2, 11) if sixths != 6]
        ks = range(1, min(_LARGEST_K, model.gallery_size) + 1)
        return {
            "sigma": sorted({model.sigma, *_axis(self.sigmas, sigmas, "sigma", _checks.positive)}),
            "k": _axis(self.ks, ks, "k", _checks.count),
        }

    @functools.cached_property
    def _matrices_grid(self) -> dict[str, list[Any]]:
        stats, stars = self.matrices_model.stats, self._stars.values()
        spread = max(stats.sigma3, stats.sigma4)
        low = min(stats.mu4, min(stars) - spread)
        high = max(stats.mu4 + 3 * spread, max(stars) + spread)
        mu3s = list(map(tidy, np.linspace(low, high, 31)))
        return {"mu3": _axis(self.mu3s, mu3s, "mu3", _checks.number)}

    @property
    def _stars(self) -> dict[str, float]:
        stats = self.matrices_model.stats
        return {
            "fnir": theory.mu3_star(stats, fpir=self.fpir),
            "tar": theory.mu3_double_star(stats, far=self.far),
        }

    @property
    def shown_ks(self) -> list[int]:
        """The values of k nearest to 1, to a class's samples and to three times as many."""
        ks, samples = self._circle_grid["k"], self.circle_model.samples
        return sorted({ks[np.abs(np.subtract(ks, k)).argmin()] for k in (1, samples, 3 * samples)})

    @property
    def shown_sigmas(self) -> list[float]:
        """Up to five of the values of σ, from the first to the last."""
        return spaced(self._circle_grid["sigma"], np.linspace(0, 1, 5))

    def _sweep(self, model: ScoreMatrices | UnitCircle, grid: dict[str, Any]) -> SweepResult:
        # These trials spend most of their time outside the GIL, and a process costs 200 MB.
        with joblib.parallel_config(prefer="threads"):
            return sweep(
                model,
                grid,
                fpir=self.fpir,
                far=self.far,
                trials=self.trials,
                rng=self.rng,
                n_jobs=self.n_jobs,
                progress=self.progress,
            )

    @functools.cached_property
    def matrices(self) -> SweepResult:
        """Gaussian score matrices over μ3: Figs. 5a and 9a."""
        return self._sweep(self.matrices_model, self._matrices_grid)

    @functools.cached_property
    def circle(self) -> SweepResult:
        """Eq. 9's classes over σ and k: the other six panels."""
        return self._sweep(self.circle_model, self._circle_grid)

    def finished(self) -> dict[str, SweepResult]:
        """The sweeps that have been run, by name."""
        return {name: vars(self)[name] for name in ("matrices", "circle") if name in vars(self)}

    def _variants(self, changes: dict[str, dict[str, Any]]) -> dict[str, "PaperData"]:
        trials = min(self.trials, max(self.trials // 40, 10))
        return {DRAWN: self} | {
            name: replace(self, trials=trials, progress=False, **changes[name])
            for name in (changes if self.audit else ())
        }

    @functools.cached_property
    def matrices_variants(self) -> dict[str, "PaperData"]:
        """These parameters and, by name, those with one change to the score matrices."""
        return self._variants(matrices_changes(self.matrices_model))

    @functools.cached_property
    def circle_variants(self) -> dict[str, "PaperData"]:
        """These parameters and, by name, those with one change to the circle."""
        grid = self._circle_grid
        return self._variants(circle_changes(self.circle_model, grid["sigma"], grid["k"]))

    @functools.cached_property
    def break_evens(self) -> dict[str, tuple[float, float]]:
        """For each metric, the break-even μ3 by Theorem 1, and by quadrature or else NaN."""
        stats = replace(self.matrices_model.stats, profile=None)
        return {
            "fnir": (self._stars["fnir"], theory.fnir_break_even(stats, fpir=self.fpir).mu3),
            "tar": (self._stars["tar"], theory.tar_break_even(stats, far=self.far).mu3),
        }

    @functools.cached_property
    def mu3_gains(self) -> dict[str, pd.DataFrame]:
        """For each metric, the gain at each μ3, beside Theorem 1's break-even."""
        gains = self.matrices.gains()
        return {
            metric: select(self.matrices, gains, metric).assign(theorem_break_even=star)
            for metric, star in self._stars.items()
        }

    @functools.cached_property
    def _circle_table(self) -> pd.DataFrame:
        return self.circle.flat()

    @functools.cached_property
    def circle_gains(self) -> dict[str, pd.DataFrame]:
        """For each metric, the gain at each σ and k, beside the baseline and Eq. 7 or 8.

        ``errs`` says whether the baseline has errors to remove: 1% of the mated probes, or more.
        """
        sides, rates = self.circle.sides(), self._circle_table
        baseline = rates.loc[rates["method"] == "baseline", "mean"].to_numpy()
        table = self.circle.gains()
        errors = np.where(table["metric"] == "fnir", baseline, 1 - baseline)
        table = table.assign(lhs=sides["lhs"], rhs=sides["rhs"], gap=sides["mean"])
        table = table.assign(baseline=baseline, errs=errors >= _NO_ERRORS)
        return {metric: select(self.circle, table, metric) for metric in ("fnir", "tar")}

    def over_mu3(self, metric: str) -> pd.DataFrame:
        """Figs. 5a and 9a: both methods' rates, and the two break-evens."""
        theorem, exact = self.break_evens[metric]
        rows = select(self.matrices, self.matrices.summary(), metric)
        return rows.assign(theorem_break_even=theorem, exact_break_even=exact)

    def over_gap(self, metric: str) -> pd.DataFrame:
        """Figs. 5b and 9b: ``circle_gains`` at a few values of σ."""
        rows = self.circle_gains[metric]
        return rows[rows["sigma"].isin(self.shown_sigmas)].reset_index(drop=True)

    def over_k(self, metric: str) -> pd.DataFrame:
        """Figs. 6a and 10a: both methods' rates at the model's own σ."""
        at = {"sigma": self.circle_model.sigma}
        rates = self._circle_table.drop(columns=["gain", "gain_low", "gain_high"])
        return select(self.circle, rates, metric, at=at)

    def over_sigma(self, metric: str) -> pd.DataFrame:
        """Figs. 6b and 10b: both methods' rates, and the gain, at a few values of k."""
        return select(self.circle, self._circle_table, metric, at={"k": self.shown_ks})


def spaced(values: Sequence[Any], shares: Any) -> list[Any]:
    """The distinct values that lie at these shares of the way through a list."""
    return [values[at] for at in np.unique(np.rint(shares * (len(values) - 1)).astype(int))]


def _axis(given: Any, default: Any, name: str, check: Callable[[Any, str], Any]) -> list[Any]:
    if isinstance(given, Sequence) and given[_MOST_VALUES:]:
        raise ValueError(f"{name} has over {_MOST_VALUES:,} values; use a coarser grid")
    values = _checks.several(default if given is None else given, name)
    return sorted(check(value, name) for value in values)
