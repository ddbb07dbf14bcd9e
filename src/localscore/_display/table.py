"""One table type, and a result made of tables and sentences, as text, HTML or LaTeX."""

import html
from collections.abc import Iterable, Mapping
from typing import Any

from localscore._display import latex
from localscore._display.labels import Column
from localscore._display.text import cell, is_numeric, printable


class Table:
    """Columns of cells under a title. Users' text stays text in every form.

    Args:
        columns: A DataFrame, or a mapping of names to values.
        title: What the table shows.
        rates: The columns that hold a metric, by name. LaTeX groups their targets.
        compare: The columns within whose values LaTeX marks the best rates, or None to mark none.
    """

    def __init__(
        self,
        columns: Any,
        title: str = "",
        rates: Mapping[str, Column] | None = None,
        compare: Iterable[str] | None = None,
    ) -> None:
        self.title, self._rates, self._compare = title, rates or {}, compare
        self.cells = {printable(name): list(map(cell, values)) for name, values in columns.items()}
        self._right = [is_numeric(cells) for cells in self.cells.values()]

    def to_text(self) -> str:
        """Aligned for a terminal, and never cut short."""
        from rich.cells import cell_len

        padded = []
        for (name, cells), right in zip(self.cells.items(), self._right, strict=True):
            width = max(map(cell_len, [name, *cells]))
            gaps = ((text, " " * (width - cell_len(text))) for text in [name, "-" * width, *cells])
            padded.append([gap + text if right else text + gap for text, gap in gaps])
        rows = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        return "\n".join([printable(self.title), *rows] if self.title else rows)

    def to_html(self) -> str:
        """A ``table`` element, without the title."""

        def row(cells: Iterable[str], tag: str) -> str:
            sides = (' class="number"' * right for right in self._right)
            pairs = zip(sides, map(html.escape, cells), strict=True)
            return f"<tr>{''.join(f'<{tag}{side}>{text}</{tag}>' for side, text in pairs)}</tr>"

        body = "\n".join(row(cells, "td") for cells in zip(*self.cells.values(), strict=True))
        return f"<table><thead>{row(self.cells, 'th')}</thead><tbody>\n{body}\n</tbody></table>"

    def to_latex(self) -> str:
        """A ``table*`` with the title as its caption. It needs the package ``booktabs``."""
        return latex.table(self.cells, self._right, self.title, self._rates, self._compare)


Part = str | Table
"""A table, or a paragraph whose lines stay apart."""


def as_text(parts: Iterable[Part]) -> str:
    """The parts for a terminal, with an empty line between them."""
    return "\n\n".join(
        part.to_text() if isinstance(part, Table) else "\n".join(map(printable, part.split("\n")))
        for part in parts
    )


def as_html(parts: Iterable[Part]) -> str:
    """The parts for a notebook, which is told that a dollar sign starts no formula."""
    shown = (
        f"<p><b>{html.escape(part.title)}</b></p>" * bool(part.title) + part.to_html()
        if isinstance(part, Table)
        else "<p>{}</p>".format(html.escape(part).replace("\n", "<br>"))
        for part in parts
    )
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(shown)}</div>'
