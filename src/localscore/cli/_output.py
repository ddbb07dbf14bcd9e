"""Printing results, and guarding the files that a command writes."""

import contextlib
import logging
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from localscore._kinds import EMBEDDINGS, PICTURE, require_replaceable

Json = Annotated[bool, typer.Option("--json", help="Print JSON, with rates as fractions.")]
Force = Annotated[bool, typer.Option("--force", help="Let an output replace another kind of file.")]


def print_table(frame: Any) -> None:
    """Print a DataFrame, or a mapping of names to columns. Users' text stays plain text."""
    from localscore._display.table import Table

    typer.echo(Table(frame).to_text())


def print_text(text: str) -> None:
    """Print text. In a terminal, long sentences break between words; rows of tables never do."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    for line in text.split("\n"):
        words = line.lstrip()
        if len(line) <= width or "  " in words:
            typer.echo(line)
        else:
            indent = " " * (len(line) - len(words) + 2)
            typer.echo(textwrap.fill(line, width, subsequent_indent=indent, break_on_hyphens=False))


def print_json(value: Any) -> None:
    """Print strict JSON."""
    from localscore._files import to_json

    in_utf8 = (sys.stdout.encoding or "").lower().startswith("utf")
    typer.echo(to_json(value, escaped=not in_utf8), nl=False)


def note(text: str) -> None:
    """Tell the user something on standard error, so that it stays out of piped results."""
    from localscore._display.text import printable

    typer.echo(printable(text), err=True)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextlib.contextmanager
def library_notes() -> Iterator[None]:
    """Show the library's warnings, and how it understood each file, as one plain line each."""
    logger = logging.getLogger("localscore")
    handler, level = _Notes(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def check_outputs(
    outputs: Iterable[tuple[Path | None, str]], inputs: Iterable[Path | None], force: bool
) -> None:
    """Refuse, before any work, an output that can't be written or would replace another kind.

    ``outputs`` pairs each path with its kind. Even ``force`` does not replace an input.
    """
    from localscore._files import writable_file

    sources = [path for path in inputs if path is not None and path.exists()]
    seen: set[Path] = set()
    for path, kind in ((path, kind) for path, kind in outputs if path is not None):
        if path.exists() and any(path.samefile(source) for source in sources):
            raise ValueError(f"{path} is also an input, and would be lost; choose another name")
        if path.resolve() in seen:
            raise ValueError(f"{path} is named for two outputs; give each its own file")
        if kind == PICTURE:
            from localscore.figures.style import image_format

            image_format(path)
        if kind == EMBEDDINGS and path.suffix.lower() != ".npz":
            raise ValueError(f"{path} will be a NumPy archive, so its name must end in .npz")
        seen.add(writable_file(path).resolve())
        require_replaceable(path, kind, force)
