"""The ``localscore`` command. Commands import their work when run, so ``--help`` stays quick."""

import atexit
import contextlib
import gc
import io
import re
import sys
from collections.abc import Iterator

import typer

from localscore import __version__
from localscore.cli import (
    _output,
    embed,
    evaluate,
    figures,
    metrics,
    predict,
    recognizability,
    score,
    sweep,
)

_FULL = re.compile(r"out of memory|failed to allocate|can't allocate|ALLOC_FAILED", re.I)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for _module in (figures, sweep, evaluate, predict, score, metrics, embed):
    app.command(_module.__name__.rpartition(".")[2])(_module.command)
app.add_typer(recognizability.app, name="recognizability")

# The list of commands wraps a short help, where it would cut a docstring off in mid-sentence.
for _command in (*app.registered_commands, *recognizability.app.registered_commands):
    _command.short_help = (_command.callback.__doc__ or "").partition("\n")[0]
app.registered_groups[0].short_help = recognizability.app.info.help


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"localscore {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """LocalScore and TransFIRA for biometrics: simulate, evaluate and predict."""


@contextlib.contextmanager
def _device_memory() -> Iterator[None]:
    """PyTorch and ONNX Runtime report a full device through their general errors."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ValueError) or not _FULL.search(str(error)):
            raise
        raise MemoryError(
            "the device ran out of memory; lower --batch-size, or use --device cpu"
        ) from error


def main() -> None:
    """Run the command line. Bad input exits with 2 and one plain message."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows redirects output as cp1252, with no μ.
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # Imports and plots make many objects, and little garbage.
    atexit.register(gc.freeze)  # Searching them all once more would delay the exit.
    try:
        with _output.library_notes(), _device_memory():
            app(prog_name="localscore")
    except (ValueError, OSError, MemoryError) as error:
        # A library's reason may span lines, or quote a damaged file's control characters.
        _output.note(f"Error: {' '.join(str(error).splitlines()) or 'out of memory'}")
        sys.exit(2)
