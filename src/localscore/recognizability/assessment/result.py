"""The result of `assess`, and its text and HTML forms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from localscore._display.table import Table
from localscore.metrics import DiscardCurve


@dataclass(frozen=True, eq=False)
class Assessment:
    """What `assess` measured. ``resolved`` is False where too few impostor pairs allow even one.

    Attributes:
        quality: One row per source and FMR: source, spearman_ccs, spearman_ccas, fmr,
            threshold, resolved, fnmr (with nothing rejected) and area (lower is better).
        templates: One row per source, aggregation and FMR: source, aggregation, fmr, tar,
            achieved, resolved and emptied.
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

    def __repr__(self) -> str:
        tables = (Table(table, title).to_text() for title, table in self.tables().items())
        return "\n\n".join([self.summary(), *tables])

    def _repr_html_(self) -> str:
        tables = (f"<h4>{title}</h4>{t.to_html(index=False)}" for title, t in self.tables().items())
        return "".join([f"<p>{self.summary()}</p>", *tables])


def _correlation(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:.3f}"


def _wide(tidy: pd.DataFrame, keys: list[str], value: str, form: str) -> pd.DataFrame:
    table: pd.DataFrame = tidy.loc[tidy["fmr"] == tidy["fmr"].iloc[0], keys].reset_index(drop=True)
    for fmr, rows in tidy.groupby("fmr", sort=False):
        heading = np.format_float_scientific(float(str(fmr)), trim="-", exp_digits=1)
        table[heading + "*" * (not rows["resolved"].all())] = rows[value].map(form.format).tolist()
    return table
