"""Tables of formatted cells as LaTeX, in the style of the paper."""

import itertools
from collections.abc import Iterable, Iterator, Mapping

from localscore._display.labels import Column
from localscore._display.text import printable

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "–": "--"}
    # After a line break, these would be read as its arguments.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)


def escape(text: object) -> str:
    """Text that LaTeX prints as it stands."""
    return printable(text).translate(_ESCAPES)


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _header(names: list[str], rates: Mapping[str, Column], arrows: bool) -> list[str]:
    """Two rows, in which the targets of one metric stand under a common heading."""
    top, rules, start = [], [], 1
    for heading, group in itertools.groupby(names, lambda n: (n in rates and rates[n].group) or n):
        members, text = list(group), escape(heading)
        if arrows and (rate := rates.get(members[0])):
            text += r" $\uparrow$" if rate.higher_is_better else r" $\downarrow$"
        if heading != members[0]:
            text = rf"\multicolumn{{{len(members)}}}{{c}}{{{text}}}"
            rules.append(rf"\cmidrule(lr){{{start}-{start + len(members) - 1}}}")
        top.append(text)
        start += len(members)
    below = _row(escape(rates[name].short) if name in rates else "" for name in names)
    return [_row(top), " ".join(rules), below] if rules else [_row(top)]


def _marked(cells: list[str], rate: Column | None) -> Iterator[str]:
    """Cells that are compared with each other, with the best rate in bold."""
    means = [cell.partition("±")[0] for cell in cells]
    known = [mean for mean in means if mean != "–"] if rate and len(cells) > 1 else []
    best = (max if rate and rate.higher_is_better else min)(known, key=float, default=None)
    for cell, mean in zip(cells, means, strict=True):
        yield rf"\textbf{{{escape(cell)}}}" if mean == best else escape(cell)


def table(
    cells: Mapping[str, list[str]], right: list[bool], caption: str, rates: Mapping[str, Column],
    compare: Iterable[str] | None,
) -> str:  # fmt: skip
    """A ``booktabs`` table. The arguments are those of ``Table``."""
    apart = [cells[name] for name in compare or () if name in cells]
    blocks: dict[tuple[str, ...], list[int]] = {}
    for row in range(len(next(iter(cells.values())))):
        blocks.setdefault(tuple(values[row] for values in apart), []).append(row)
    body = []
    for rows in blocks.values():
        columns = (
            _marked([values[row] for row in rows], None if compare is None else rates.get(name))
            for name, values in cells.items()
        )
        body += [r"\midrule", *map(_row, zip(*columns, strict=True))]
    lines = [
        r"\begin{table*}",
        r"\centering\small",
        rf"\begin{{tabular}}{{{''.join('lr'[side] for side in right)}}}",
        r"\toprule",
        *_header(list(cells), rates, compare is not None),
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{escape(caption)}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"
