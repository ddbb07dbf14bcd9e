"""A prediction, and its forms as words, tables, JSON and HTML."""

import dataclasses
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from localscore._display.table import Part, Table, as_html, as_text
from localscore.theory import _advice
from localscore.theory.gain import Gain
from localscore.theory.theorem import Sides

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Rows = list[dict[str, str]]

_MODELS = {
    "profile": "the measured score profile; 95% intervals for the pilot's population",
    "anchored": "typed moments, skewed to give the known baseline; ranges over what they leave "
    "open, which are not confidence intervals",
    "theorem": "Theorem 1 alone, which assumes independent normal scores",
}


class Gains(NamedTuple):
    """The gains in both metrics for one setting."""

    fnir: Gain
    tar: Gain


@dataclass(frozen=True)
class Theorem1:
    """What the paper's theorem says of the same statistics. It plays no part in the prediction.

    Attributes:
        open_set: Both sides of Eq. 7.
        verification: Both sides of Eq. 8.
        mu3: The mean k-NN score of mated probes.
        mu3_star: The μ3 above which Eq. 7 holds.
        mu3_double_star: The μ3 above which Eq. 8 holds.
    """

    open_set: Sides
    verification: Sides
    mu3: float
    mu3_star: float
    mu3_double_star: float


@dataclass(frozen=True, repr=False)
class Prediction:
    """What LocalScore is expected to do to FNIR and TAR. Printing it gives the answer in words.

    Attributes:
        fnir_gain: The fall in FNIR at ``fpir`` and ``rank``.
        tar_gain: The rise in TAR at ``far``.
        fpir: The target false positive identification rate.
        far: The target false accept rate.
        k: The k of those gains, or None if the statistics don't say.
        rank: The worst rank at which a mate counts as found.
        subjects: The number of enrolled subjects that FNIR is predicted for.
        model: "profile" for measured statistics; "anchored" for moments with a known baseline;
            "theorem" for moments alone, which give no forecast.
        theorem: Theorem 1 on the same statistics.
        by_k: The gains at every k that was measured.
        by_correlation: Where a correlation is unknown, the gains at each plausible value of it.
        recommended_k: Of the values of k that help FNIR, that with the best gain. A smaller k wins
            if it is within a quarter of a point. If ``fnir_gain`` can't tell, only a k whose
            gain is above its whole interval counts. None if there is no such k.
        missing: The statistics that would give or narrow an answer, by name.
        notes: What was extrapolated or assumed.
    """

    fnir_gain: Gain
    tar_gain: Gain
    fpir: float
    far: float
    k: int | None
    rank: int
    subjects: float
    model: str
    theorem: Theorem1
    by_k: dict[int, Gains]
    by_correlation: dict[float, Gains]
    recommended_k: int | None
    missing: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def metric_names(self) -> tuple[str, str]:
        """The two metrics with their targets, such as "FNIR@1%FPIR"."""
        rank = f" at rank {self.rank:,}" * (self.rank > 1)
        return f"FNIR@{100 * self.fpir:g}%FPIR{rank}", f"TAR@{100 * self.far:g}%FAR"

    @property
    def recommendation(self) -> str:
        """What to do, in a line for each task."""
        return "\n".join(_advice.actions(self))

    @property
    def findings(self) -> str:
        """The grounds for the ``recommendation``: each metric's verdict and gain."""
        return "\n".join(_advice.findings(self))

    @property
    def verdict(self) -> str:
        """The answer in plain words. With no forecast, Theorem 1's own answer leads."""
        parts = [self.recommendation, self.findings]
        return "\n".join(parts[::-1] if self.model == "theorem" else parts)

    @property
    def basis(self) -> dict[str, str]:
        """What the prediction rests on, by name."""
        notes = {"Notes": " ".join(self.notes)} if self.notes else {}
        return {"Model": _MODELS[self.model], "Enrolled subjects": f"{self.subjects:,.0f}"} | notes

    def tables(self) -> dict[str, Rows]:
        """The figures as rows of text under their headings. Rates are in per cent."""
        main = [
            {
                "metric": name,
                "verdict": gain.verdict,
                "gain in points": str(gain),
                "baseline": f"{gain.baseline:.1%}"
                + f" ({gain.baseline_low:.1%} to {gain.baseline_high:.1%})" * bool(self.by_k),
                "LocalScore": f"{gain.localscore:.1%}",
            }
            for name, gain in zip(self.metric_names, (self.fnir_gain, self.tar_gain), strict=True)
            if gain.known
        ]
        tables = {"Prediction": main} if main else {}
        settings: dict[str, dict[Any, Gains]] = {"k": self.by_k, "correlation": self.by_correlation}
        for setting, gains in settings.items():
            if len(gains) > 1:
                tables[f"Gain in points by {setting}"] = [
                    {setting: f"{value:g}"}
                    | {
                        name: str(gain)
                        for name, gain in zip(self.metric_names, both, strict=True)
                        if gain.known
                    }
                    for value, both in gains.items()
                ]
        return tables | {"Theorem 1, which assumes independent scores": self._theorem_rows()}

    def _theorem_rows(self) -> Rows:
        theorem = self.theorem
        return [
            {
                "condition": condition,
                "lhs": f"{sides.lhs:.3f}",
                "rhs": f"{sides.rhs:.3f}",
                "mu3": f"{theorem.mu3:.4g}",
                "must exceed": star,
                "lhs < rhs": "holds" if sides.gap > 0 else "fails",
            }
            for condition, sides, star in [
                ("Eq. 7 (FNIR)", theorem.open_set, f"mu3* = {theorem.mu3_star:.4g}"),
                ("Eq. 8 (TAR)", theorem.verification, f"mu3** = {theorem.mu3_double_star:.4g}"),
            ]
        ]

    def to_dict(self) -> dict[str, Any]:
        """Every field and the verdicts as plain values, with rates as fractions."""
        return dict(_plain(self), verdict=self.verdict, recommendation=self.recommendation)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw both gains with their intervals against k, or against an unknown correlation."""
        from localscore.figures.prediction import plot_prediction

        return plot_prediction(self, ax=ax)

    def _parts(self) -> list[Part]:
        tables = [
            Table({name: [row[name] for row in rows] for name in rows[0]}, heading)
            for heading, rows in self.tables().items()
        ]
        basis = "\n".join(f"{name}: {text}" for name, text in self.basis.items())
        return [self.verdict, *tables, basis]

    def __repr__(self) -> str:
        return as_text(self._parts())

    def _repr_html_(self) -> str:
        return as_html(self._parts())


def _plain(value: Any) -> Any:
    if isinstance(value, Gain):
        value = vars(value) | {"verdict": value.verdict}
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, Sides | Gains):
        value = value._asdict()
    elif dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    return list(value) if isinstance(value, tuple) else value
