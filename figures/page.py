"""One self-contained HTML page with a verdict, tables, plots and the protocol."""

import base64
import functools
import io
import re
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import TYPE_CHECKING

import jinja2

from localscore import __version__
from localscore._display.table import Table
from localscore._files import write_text
from localscore._types import FilePath

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_COMMAND = re.compile(r"(?<=: )(?=localscore [a-z]+ -|(?:gallery|deployed)\.calibrate\()")


@functools.cache
def _template() -> jinja2.Template:
    source = resources.files("localscore.figures").joinpath("page.html.jinja").read_text("utf-8")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(source)


def _picture(figure: "Figure") -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=160)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def write_page(
    path: FilePath,
    *,
    title: str,
    verdict: str,
    tables: Mapping[str, "pd.DataFrame"] | None = None,
    figures: Mapping[str, "Figure"] | None = None,
    protocol: Mapping[str, object] | None = None,
    terms: Mapping[str, str] | None = None,
    remarks: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write a page that needs no other file and runs no script. All text is escaped.

    Args:
        path: The ``.html`` file, written atomically.
        title: The page's heading.
        verdict: The answer in plain words. Each line becomes a paragraph, and one that ends in a
            command shows it apart.
        tables: Tables by heading. Their indexes are not shown.
        figures: Plots by caption.
        protocol: How the results were obtained, as names and values.
        terms: What names mean, shown before the tables.
        remarks: Lists of sentences by heading, shown after them.
    """
    page = _template().render(
        title=title,
        verdict=[_COMMAND.split(line, maxsplit=1) for line in verdict.splitlines() if line.strip()],
        terms=terms or {},
        remarks={heading: lines for heading, lines in (remarks or {}).items() if lines},
        tables={heading: Table(frame).to_html() for heading, frame in (tables or {}).items()},
        pictures={caption: _picture(figure) for caption, figure in (figures or {}).items()},
        protocol=protocol or {},
        version=__version__,
    )
    write_text(path, page)
