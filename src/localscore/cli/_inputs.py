"""Options that several commands share, and their parsing."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from localscore._options import at_most_one as at_most_one
from localscore._options import needs as needs
from localscore._options import parse_values
from localscore.scoring.methods import METHODS
from localscore.scoring.poolings import POOLINGS

if TYPE_CHECKING:
    from localscore.protocol.loading import Reader

Data = Annotated[
    Path | None,
    typer.Argument(
        metavar="DATA",
        help="Embeddings with labels (an array file, a table, JSON, Kaldi or a folder of .npy), of "
        "which half of each subject's samples are enrolled; or an array file with a gallery and "
        "probes, or with a score matrix.",
    ),
]
GalleryFile = Annotated[
    Path | None, typer.Option("--gallery", help="Gallery embeddings, or a saved gallery.")
]
ProbesFile = Annotated[Path | None, typer.Option("--probes", help="Probe embeddings.")]
MatrixFile = Annotated[
    Path | None,
    typer.Option("--scores", help="A probes x gallery samples matrix, in place of embeddings."),
]
Labels = Annotated[Path | None, typer.Option("--labels", help="A labels file for DATA.")]
GalleryLabels = Annotated[
    Path | None, typer.Option("--gallery-labels", help="A labels file for the gallery.")
]
ProbeLabels = Annotated[
    Path | None, typer.Option("--probe-labels", help="A labels file for the probes.")
]
DataCameras = Annotated[
    Path | None, typer.Option("--data-cameras", help="A file of camera ids for DATA.")
]
GalleryCameras = Annotated[
    Path | None, typer.Option("--gallery-cameras", help="A file of camera ids for the gallery.")
]
ProbeCameras = Annotated[
    Path | None, typer.Option("--probe-cameras", help="A file of camera ids for the probes.")
]
Groups = Annotated[
    str | None,
    typer.Option("--groups", metavar="COLUMN", help="Measure each group at the shared threshold."),
]
Columns = Annotated[
    str | None,
    typer.Option("--columns", help="A table's embedding columns, as in e0:e127 or 'e*'."),
]
LabelColumn = Annotated[
    str | None, typer.Option("--label-column", help="The column or array with the labels.")
]
Similarity = Annotated[
    str | None, typer.Option("--similarity", help="cosine or euclidean.  [default: cosine]")
]
Templates = Annotated[
    Path | None,
    typer.Option("--templates", help="One labelled vector per subject, for --pooling template."),
]
Weights = Annotated[
    str | None,
    typer.Option("--weights", help="The gallery's column or array that weights its samples."),
]
Cameras = Annotated[
    bool,
    typer.Option(
        "--cameras/--no-cameras",
        help="Use camera ids where the files have them. The label -1 is then junk.",
    ),
]
AllowOverlap = Annotated[
    bool, typer.Option("--allow-overlap", help="Accept probes that are gallery samples too.")
]
SimilarLabels = Annotated[
    str | None,
    typer.Option(
        "--similar-labels",
        metavar="same|distinct",
        help="Whether labels such as Ann and ann, or 001 and 1, are one subject. By default they "
        "stop the run.",
    ),
]
Distance = Annotated[
    bool | None,
    typer.Option(
        "--distance/--no-distance",
        help="Declare that lower scores, or higher ones, are more alike. Undeclared scores that "
        "look reversed are refused.",
        show_default=False,
    ),
]
Far = Annotated[
    list[str] | None,
    typer.Option(
        "--far", metavar="RATES", help="Target FARs, as in 1e-4,0.1%.  [default: 0.001,0.01]"
    ),
]
Fpir = Annotated[
    list[str] | None,
    typer.Option("--fpir", metavar="RATES", help="Target FPIRs.  [default: 0.01,0.05]"),
]
Rank = Annotated[
    int, typer.Option("--rank", min=1, help="The worst rank that FNIR counts as a hit.")
]
Rule = Annotated[
    str,
    typer.Option(
        "--rule", help="Threshold rule: strict, inclusive (Su et al.) or nearest (InsightFace)."
    ),
]
Seed = Annotated[int, typer.Option("--seed", min=0, help="Seeds every random choice.")]

METHODS_HELP = f"{METHODS}, or your own as FILE.py:NAME."
POOLINGS_HELP = f"{POOLINGS}, or your own as FILE.py:NAME."

Background = Annotated[
    Path | None, typer.Option(help="Labelled samples of other people, for 'learned' to learn from.")
]

_DEFAULT_RATES = {"far": [1e-3, 1e-2], "fpir": [0.01, 0.05]}
_MOST_VALUES = 10_000


def words(values: list[str] | None) -> list[str]:
    """The items of an option that may be repeated or separated by commas, each once."""
    items = (item.strip() for value in values or () for item in value.split(","))
    return list(dict.fromkeys(items))


def fraction(word: str, name: str) -> float:
    """A number given as it is or in per cent."""
    from decimal import Decimal

    try:
        return float(Decimal(word[:-1]) / 100 if word.endswith("%") else word)
    except (ValueError, ArithmeticError) as error:
        raise ValueError(f"--{name} takes rates such as 0.01 or 1%, not {word!r}") from error


def rates(values: list[str] | None, name: str) -> list[float]:
    """Rates given as fractions or in per cent, or the defaults of "far" or "fpir"."""
    from localscore import _checks

    found = [_checks.rate(fraction(word, name), f"--{name}") for word in words(values)]
    return list(dict.fromkeys(found)) or _DEFAULT_RATES[name]


def rate(text: str, name: str) -> float:
    """One such rate."""
    if len(found := rates([text], name)) > 1:
        raise ValueError(f"this command takes one --{name} at a time")
    return found[0]


def counts(values: list[str] | None, name: str) -> list[int]:
    """Whole numbers from 1, given singly or as ranges such as 1:10, which include both ends."""
    found: list[int] = []
    for word in words(values):
        some = parse_values(word)
        if not isinstance(some[0], int) or some[0] < 1 or len(some) > _MOST_VALUES:
            raise ValueError(
                f"--{name} takes up to {_MOST_VALUES:,} whole numbers from 1, as in 1,2 or 1:10, "
                f"not {word!r}"
            )
        found += some
    return list(dict.fromkeys(found))


def reader(*options: Any) -> "Reader":
    """A reader that maps the large files that a command only reads."""
    from localscore.protocol.loading import Reader

    return replace(Reader(*options), mmap=True)
