"""The result of `assess`, and its text and HTML forms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from localscore._display.table import Part, Table, as_html, as_text
from localscore._display.text import percent, target
from localscore._display.verdicts import HELPS, HURTS
from localscore.metrics import DiscardCurve


@dataclass(frozen=True, eq=False)
class Assessment:
    """What `assess` measured. ``resolved`` is False where too few impostor pairs allow even one.

    Attributes:
        quality: One row per source and FMR: source, spearman_ccs, spearman_ccas, fmr,
            threshold, resolved, fnmr (with nothing rejected) and area (lower is better).
        templates: One row per source, aggregation and FMR: source, aggregation, fmr, tar,
            achieved, resolved and emptied; and the gain over the plain average, with the low and
            high ends of its 95% interval over identities, and their verdict.
        curves: The error-versus-reject curve of each (source, FMR), thinned for plotting.
        protocol: The counts of samples and pairs, and the discard limit of the areas.
    """

    quality: pd.DataFrame
    templates: pd.DataFrame
    curves: dict[tuple[str, float], DiscardCurve]
    protocol: dict[str, Any]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Both results as text, in the poster's shape. A star marks an unresolved FMR."""
        ranking = _wide(self.quality, ["source", "spearman_ccs", "spearman_ccas"], "area", "{:.4f}")
        for name in ("ccs", "ccas"):
            ranking[f"spearman_{name}"] = ranking[f"spearman_{name}"].map(_correlation)
        names = {"spearman_ccs": "SC (CCS)", "spearman_ccas": "SC (CCAS)"}
        limit = self.protocol["limit"]
        return {
            f"Spearman correlation, and FNMR-ERC area up to {limit:.0%} rejected, by FMR": (
                ranking.rename(columns=names)
            ),
            "Template TAR by FMR": (
                _wide(self.templates, ["source", "aggregation", "emptied"], "tar", "{:.2%}")
            ),
        }

    def summary(self) -> str:
        """What the tables rest on, in words."""
        text = (
            "{samples:,} samples of {identities:,} identities: {mated_pairs:,} mated and "
            "{impostor_pairs:,} impostor pairs.\n{templates:,} templates: {mated_template_pairs:,} "
            "mated and {impostor_template_pairs:,} impostor pairs."
        ).format(**self.protocol)
        if not (self.quality["resolved"].all() and self.templates["resolved"].all()):
            text += "\n* Too few impostor pairs for this FMR, so none is accepted."
        return text

    def _deciding_row(self) -> "pd.Series[Any]":
        table = self.templates
        return table[(table["source"] == "predicted") & (table["aggregation"] == "both")].iloc[0]

    @property
    def helps(self) -> bool:
        """Whether `verdict` finds that the predictions improve templates."""
        return bool(self._deciding_row()["verdict"] == HELPS)

    def verdict(self) -> str:
        """Whether to filter and weight templates by the predictions, judged at the first FMR."""
        row = self._deciding_row()
        plain = row["tar"] - row["gain"]
        advice = {HELPS: "It helps: use it.", HURTS: "It hurts: keep the plain average."}.get(
            row["verdict"],
            "The plain average leaves no errors to remove."
            if plain == 1
            else "No gain is shown: keep the plain average, or test on more identities.",
        )
        return (
            f"Filtering and weighting by the predictions takes template TAR at "
            f"{target(row['fmr'])} FMR{'*' * (not row['resolved'])} from {percent(plain)}% to "
            f"{percent(row['tar'])}% (95% interval of the gain: {percent(row['low'], '+')} to "
            f"{percent(row['high'], '+')} points).\n{advice}"
        )

    def _parts(self) -> list[Part]:
        tables = (Table(table, title) for title, table in self.tables().items())
        return [self.verdict(), self.summary(), *tables]

    def __repr__(self) -> str:
        return as_text(self._parts())

    def _repr_html_(self) -> str:
        return as_html(self._parts())


def _correlation(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:.3f}"


def _wide(tidy: pd.DataFrame, keys: list[str], value: str, form: str) -> pd.DataFrame:
    table: pd.DataFrame = tidy.loc[tidy["fmr"] == tidy["fmr"].iloc[0], keys].reset_index(drop=True)
    for fmr, rows in tidy.groupby("fmr", sort=False):
        heading = np.format_float_scientific(float(str(fmr)), trim="-", exp_digits=1)
        table[heading + "*" * (not rows["resolved"].all())] = rows[value].map(form.format).tolist()
    return table
