"""An evaluation as one page: what to do first, then the tables and plots behind that."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from localscore._types import FilePath
from localscore.figures.evaluation import KINDS, evaluation_figures
from localscore.figures.groups import groups_figure
from localscore.figures.page import write_page
from localscore.protocol.group_report import GroupReport
from localscore.protocol.tables import Tables
from localscore.scoring.methods import METHODS

_TERMS = {
    "fnir": (
        "FNIR@FPIR",
        "In a search: the share of enrolled people's probes that are missed (FNIR), when that "
        "share of strangers is named by mistake (FPIR). Lower is better.",
    ),
    "tar": (
        "TAR@FAR",
        "In a check of one claimed identity: the share of true claims that are accepted (TAR), "
        "when that share of false ones is (FAR). Higher is better.",
    ),
    "rank": ("Rank-1", "The share of enrolled people's probes whose own subject scores highest."),
}
_ANSWER_FIRST = ("Metric", "Gain", "Verdict")


def _terms(tables: Tables) -> Iterator[tuple[str, str]]:
    for name in dict.fromkeys(tables.summary["method"]):
        if name in METHODS:
            yield name, (METHODS[name].__doc__ or "").partition("\n")[0]
    yield from (_TERMS[name] for name in dict.fromkeys(tables.summary["metric"]) if name in _TERMS)


def _narrow(table: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    """The table with one column for all that names a setting, less what never varies."""
    keys = {key if key == "k" else key.capitalize(): key for key in tables.keys}
    rows = table[list(keys)].rename(columns=keys).to_dict("records")
    first = [name for name in _ANSWER_FIRST if name in table]
    rest = table[[*first, *(name for name in table if name not in (*keys, *first))]]
    return pd.concat([pd.Series(map(tables.name, rows), name="Setting"), rest], axis=1)


def write_evaluation(
    tables: Tables,
    path: FilePath,
    title: str,
    findings: Sequence[str] = (),
    groups: GroupReport | None = None,
) -> None:
    """Write the recommendation, tables, plots and protocol as one self-contained HTML page.

    Args:
        tables: The reports.
        path: The ``.html`` file.
        title: The page's heading.
        findings: Further sentences for the opening.
        groups: The rates by group, whose gap under the recommended setting joins the opening.
    """
    sections = replace(tables, thresholds=True).sections()
    advice = tables.recommendation()
    remarks = {"Notes": tables.notes(), "Against the baseline": tables.comparisons()}
    figures = {KINDS[kind]: figure for kind, figure in evaluation_figures(tables)}
    if groups is not None:
        findings = [
            groups.headline(tables.first.recommendation(tables.replicates).setting),
            *findings,
        ]
        remarks["Groups, at thresholds that all share"] = groups.findings()
        figures["Each group's rates, with 95% intervals"] = groups_figure(groups)
    write_page(
        path,
        title=title,
        verdict="\n".join([advice[0], *findings, *advice[1:]]),
        remarks=remarks,
        terms=dict(_terms(tables)),
        tables={heading: _narrow(table, tables) for heading, table in sections.items()},
        figures=figures,
        protocol=tables.protocol(),
    )
