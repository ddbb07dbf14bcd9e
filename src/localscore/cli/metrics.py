"""``localscore metrics``: error rates from files of comparison scores."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from localscore._kinds import PICTURE
from localscore.cli import _inputs, _output

if TYPE_CHECKING:
    from localscore.io import ScoreLists
    from localscore.metrics import OperatingPoint
    from localscore.protocol.score_lists import ListResult

_RANKS = (1, 5, 10, 20)


def command(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILES",
            help="One file in bob's 2-, 4- or 5-column or CSV format, or two lists of scores: "
            "genuine, then impostor.",
        ),
    ] = None,
    genuine: Annotated[Path | None, typer.Option(help="Genuine scores, one per line.")] = None,
    impostor: Annotated[Path | None, typer.Option(help="Impostor scores, one per line.")] = None,
    far: _inputs.Far = None,
    fpir: _inputs.Fpir = None,
    threshold: Annotated[
        list[float] | None, typer.Option(help="Also measure at this threshold. Repeatable.")
    ] = None,
    rank: _inputs.Rank = 1,
    rule: _inputs.Rule = "strict",
    distance: _inputs.Distance = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the curves and histograms to this PNG, PDF or SVG.")
    ] = None,
    similar_labels: _inputs.SimilarLabels = None,
    force: _output.Force = False,
    as_json: _output.Json = False,
) -> None:
    """Compute TAR, EER, FNIR and CMC from files of scores.

    NaN is a failure to acquire, and is counted. FNIR and CMC need a file that compares every
    probe with every enrolled model.
    """
    from localscore import io
    from localscore.metrics.direction import are_distances
    from localscore.protocol.score_lists import measure_lists

    paths = [*(files or []), *(path for path in (genuine, impostor) if path is not None)]
    if len(paths) not in (1, 2) or (genuine is None) != (impostor is None):
        raise ValueError("give one score file in bob's format, or both --genuine and --impostor")
    _output.check_outputs([(plot, PICTURE)], paths, force)
    fars, fpirs = _inputs.rates(far, "far"), _inputs.rates(fpir, "fpir")
    if len(paths) == 1:
        lists = io.read_scores(*paths, similar_labels=similar_labels)
    else:
        lists = io.read_score_lists(*paths)
    distance = are_distances(lists.genuine, lists.impostor, distance, lists.distance)
    result = measure_lists(
        lists, far=fars, fpir=fpirs, thresholds=threshold or (), rank=rank, rule=rule,
        distance=distance,
    )  # fmt: skip
    if fpir and not result.identification:
        raise ValueError(
            "FNIR needs a file that compares each probe with each model exactly once, and has "
            "non-mated probes; leave out --fpir"
        )
    if plot is not None:
        from localscore.figures import evaluation_curves, style

        style.save(evaluation_curves.list_figure(lists, result), plot)
    if as_json:
        _output.print_json(
            _record(lists, result) | {"rule": rule, "rank": rank, "distance": distance}
        )
    else:
        _print(lists, result, rank)
        if len(paths) == 1 and result.cmc is None:
            typer.echo(
                "\nNo CMC or FNIR: the file does not compare each probe with each model once."
            )


def _with_failures(point: "OperatingPoint", lists: "ScoreLists") -> float:
    return float(point.hits / (point.positives + lists.genuine_failures))


def _record(lists: "ScoreLists", result: "ListResult") -> dict[str, Any]:
    failures = lists.genuine_failures + lists.impostor_failures
    return {
        "genuine": len(lists.genuine),
        "impostor": len(lists.impostor),
        "failures_to_acquire": {
            "genuine": lists.genuine_failures,
            "impostor": lists.impostor_failures,
            "rate": failures / (failures + len(lists.genuine) + len(lists.impostor)),
        },
        "eer": result.roc.equal_error_rate(),
        "tar": [
            vars(point) | {"value_with_failures": _with_failures(point, lists)}
            for point in result.verification
        ],
        "fnir": [vars(point) for point in result.identification],
        "cmc": result.cmc,
    }


def _columns(points: "list[OperatingPoint]", value: str, false: str, hits: str) -> dict[str, Any]:
    from math import isnan

    from localscore._display.text import percent, target

    return {
        f"Target {false}": [
            "–" if isnan(p.target) else target(p.target) + ("" if p.resolved else " *")
            for p in points
        ],
        f"{value} %": [percent(p.value) for p in points],
        # Every digit: a threshold rounded down would accept the impostor who set it.
        "Threshold": [repr(float(p.threshold)) for p in points],
        f"Achieved {false}": [target(p.achieved) for p in points],
        hits: [f"{p.hits}/{p.positives}" for p in points],
        "False accepts": [f"{p.false_accepts}/{p.negatives}" for p in points],
    }


def _print(lists: "ScoreLists", result: "ListResult", rank: int) -> None:
    from localscore._display.text import percent

    typer.echo(f"{len(lists.genuine):,} genuine and {len(lists.impostor):,} impostor scores")
    columns = _columns(result.verification, "TAR", "FAR", "True accepts")
    if lists.genuine_failures or lists.impostor_failures:
        typer.echo(
            f"Failures to acquire: {lists.genuine_failures:,} genuine and "
            f"{lists.impostor_failures:,} impostor, in addition"
        )
        shares = [percent(_with_failures(point, lists)) for point in result.verification]
        columns["TAR % with failures"] = shares
    typer.echo(f"EER {percent(result.roc.equal_error_rate())}%\n")
    _output.print_table(columns)
    if result.identification:
        typer.echo()
        hits = f"Identified within rank {rank}"
        _output.print_table(_columns(result.identification, "FNIR", "FPIR", hits))
    if (cmc := result.cmc) is not None:
        ranks = [r for r in sorted({*_RANKS, rank}) if r <= len(cmc)]
        typer.echo("\nCMC: " + ", ".join(f"rank {r} {percent(cmc[r - 1])}%" for r in ranks))
    if not all(point.resolved for point in result.verification + result.identification):
        typer.echo("\n* Too few negatives to resolve this target.")
