"""Tables of formatted cells as LaTeX, in the style of the paper."""

import itertools
import re

import pandas as pd

from localscore._display import text as display

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "–": "--"}
    # After a line break, these would be read as its arguments.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)
_AT_TARGET = re.compile(r"(FNIR|TAR)@(.+%)(FPIR|FAR)(\*?)")
_RATE = re.compile(r"FNIR@|TAR@|Rank-|EER")


def escape(text: object) -> str:
    """Text that LaTeX prints as it stands."""
    return display.printable(text).translate(_ESCAPES)


def _lower_is_better(name: str) -> bool:
    return name.startswith(("FNIR", "EER"))


def _header(names: list[str], arrows: bool) -> list[str]:
    """Two rows, in which the targets of one metric stand under a common heading."""

    def split(name: str) -> tuple[str, str]:
        found = _AT_TARGET.fullmatch(name)
        return (f"{found[1]}@{found[3]}", found[2] + found[4]) if found else (name, "")

    top, rules, column = [], [], 1
    for name, members in itertools.groupby(map(split, names), key=lambda parts: parts[0]):
        targets, text = [target for _, target in members], escape(name)
        if arrows and _RATE.match(name):
            text += r" $\downarrow$" if _lower_is_better(name) else r" $\uparrow$"
        if targets[0]:
            text = rf"\multicolumn{{{len(targets)}}}{{c}}{{{text}}}"
            rules.append(rf"\cmidrule(lr){{{column}-{column + len(targets) - 1}}}")
        top.append(text)
        column += len(targets)
    below = [" ".join(rules), _row([escape(split(name)[1]) for name in names])] if rules else []
    return [_row(top), *below]


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _block(rows: pd.DataFrame, bold: bool) -> list[str]:
    """Rows that are compared with each other, with the best rate of each column in bold."""
    columns = []
    for name in rows.columns:
        cells = [escape(cell) for cell in rows[name]]
        if bold and _RATE.match(name) and len(cells) > 1:
            values = pd.to_numeric(rows[name].str.partition("±")[0], errors="coerce")
            best = values == (values.min() if _lower_is_better(name) else values.max())
            cells = [rf"\textbf{{{c}}}" if b else c for c, b in zip(cells, best, strict=True)]
        columns.append(cells)
    return [r"\midrule", *(_row(list(cells)) for cells in zip(*columns, strict=True))]


def table(frame: pd.DataFrame, caption: str, *, bold: bool = False) -> str:
    """A ``booktabs`` table. With ``bold``, the best rates of a data set and modality stand out."""
    frame = frame.map(display.cell)
    apart = [name for name in ("Data", "Modality") if name in frame]
    blocks = [rows for _, rows in frame.groupby(apart, sort=False)] if apart else [frame]
    alignment = "".join("r" if display.is_numeric(frame[name]) else "l" for name in frame.columns)
    lines = [
        r"\begin{table*}",
        r"\centering\small",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *_header(list(frame.columns), bold),
        *(line for rows in blocks for line in _block(rows, bold)),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{escape(caption)}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"
