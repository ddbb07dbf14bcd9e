"""The two sweeps behind the paper's Figs. 5, 6, 9 and 10, and the numbers in each panel.

The paper states no parameters. Those here are inferred from its text.
"""

import functools
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import pandas as pd

from localscore import theory
from localscore.figures.sweeps import select
from localscore.sim import ScoreMatrices, SweepResult, UnitCircle, sweep

FPIR, FAR = 0.01, 1e-3
MU3S = [mu3 / 100 for mu3 in range(40, 71)]
KS = range(1, 101)
SIGMAS = [sigma / 1000 for sigma in range(10, 51, 5)]
SHOWN_KS = [1, 10, 30]
SHOWN_SIGMAS = SIGMAS[::2]


@dataclass(frozen=True)
class PaperData:
    """Runs each sweep when a panel first needs it. The options are those of ``sim.sweep``."""

    trials: int = 1000
    rng: int = 0
    n_jobs: int = -1
    progress: bool = True

    def _sweep(self, model: ScoreMatrices | UnitCircle, grid: dict[str, Any]) -> SweepResult:
        # These trials spend most of their time outside the GIL, and a process costs 200 MB.
        with joblib.parallel_config(prefer="threads"):
            return sweep(
                model,
                grid,
                fpir=FPIR,
                far=FAR,
                trials=self.trials,
                rng=self.rng,
                n_jobs=self.n_jobs,
                progress=self.progress,
            )

    @functools.cached_property
    def matrices(self) -> SweepResult:
        """Gaussian score matrices over μ3: Figs. 5a and 9a."""
        return self._sweep(ScoreMatrices(), {"mu3": MU3S})

    @functools.cached_property
    def circle(self) -> SweepResult:
        """Eq. 9's classes over σ and k: the other six panels."""
        return self._sweep(UnitCircle(), {"sigma": SIGMAS, "k": KS})

    def finished(self) -> dict[str, SweepResult]:
        """The sweeps that have been run, by name."""
        return {name: vars(self)[name] for name in ("matrices", "circle") if name in vars(self)}

    @functools.cached_property
    def break_evens(self) -> dict[str, tuple[float, float]]:
        """For each metric, the break-even μ3 by Theorem 1 and by quadrature."""
        stats = ScoreMatrices().stats
        return {
            "fnir": (
                theory.mu3_star(stats, fpir=FPIR),
                theory.fnir_break_even(stats, fpir=FPIR).mu3,
            ),
            "tar": (
                theory.mu3_double_star(stats, far=FAR),
                theory.tar_break_even(stats, far=FAR).mu3,
            ),
        }

    def over_mu3(self, metric: str) -> pd.DataFrame:
        """Figs. 5a and 9a: both methods' rates, and the two break-evens."""
        theorem, exact = self.break_evens[metric]
        rows = select(self.matrices, self.matrices.summary(), metric)
        return rows.assign(theorem_break_even=theorem, exact_break_even=exact)

    def over_gap(self, metric: str) -> pd.DataFrame:
        """Figs. 5b and 9b: the gain at each σ and k, beside the sides of Eq. 7 or 8."""
        gains, sides = (
            select(self.circle, table, metric, at={"sigma": SHOWN_SIGMAS})
            for table in (self.circle.gains(), self.circle.sides())
        )
        return gains.assign(lhs=sides["lhs"], rhs=sides["rhs"], gap=sides["mean"])

    def over_k(self, metric: str) -> pd.DataFrame:
        """Figs. 6a and 10a: both methods' rates at the default σ."""
        return select(self.circle, self.circle.summary(), metric, at={"sigma": UnitCircle().sigma})

    def over_sigma(self, metric: str) -> pd.DataFrame:
        """Figs. 6b and 10b: both methods' rates at a few values of k."""
        return select(self.circle, self.circle.summary(), metric, at={"k": SHOWN_KS})


def gain_of(summary: pd.DataFrame, index: str | list[str]) -> "pd.Series[float]":
    """The mean gain in points, from one metric's rows of ``summary()``."""
    means = summary.pivot_table(index=index, columns="method", values="mean")
    sign = np.where(summary["metric"].iloc[0] == "fnir", -100, 100)
    gain: pd.Series[float] = sign * (means["localscore"] - means["baseline"])
    return gain
