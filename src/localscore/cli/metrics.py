"""``localscore metrics``: error rates from files of comparison scores."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from localscore._kinds import PICTURE
from localscore.cli import _inputs, _output

if TYPE_CHECKING:
    from localscore.io import ScoreLists
    from localscore.protocol import ListResult


def command(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILES",
            help="A list of trials, or one of bob's files; or two lists of scores: genuine, then "
            "impostor.",
        ),
    ] = None,
    genuine: Annotated[Path | None, typer.Option(help="Genuine scores, one per line.")] = None,
    impostor: Annotated[Path | None, typer.Option(help="Impostor scores, one per line.")] = None,
    key: Annotated[
        Path | None, typer.Option(help="The list that says which trials are genuine.")
    ] = None,
    embeddings: Annotated[
        Path | None, typer.Option(help="Score the trials from these embeddings.")
    ] = None,
    labels: Annotated[Path | None, typer.Option(help="A labels file for --embeddings.")] = None,
    similarity: _inputs.Similarity = None,
    far: _inputs.Far = None,
    fpir: _inputs.Fpir = None,
    threshold: Annotated[
        list[float] | None, typer.Option(help="Also measure at this threshold. Repeatable.")
    ] = None,
    prior: Annotated[
        str, typer.Option(metavar="RATE", help="The DCF's probability of a target trial.")
    ] = "0.01",
    miss_cost: Annotated[float, typer.Option(help="The DCF's cost of a miss.")] = 1.0,
    false_alarm_cost: Annotated[float, typer.Option(help="Its cost of a false alarm.")] = 1.0,
    folds: Annotated[
        int | None, typer.Option(min=2, help="Give the accuracy over this many runs of trials.")
    ] = None,
    groups: _inputs.Groups = None,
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
    """Compute EER, minDCF, TAR, FNIR and CMC from files of scores.

    NaN is a failure to acquire, and is counted. FNIR and CMC need a file that compares every
    probe with every enrolled model.

    \b
    localscore metrics scored_trials.txt
    localscore metrics scores --key trials
    localscore metrics trials.txt --embeddings xvector.scp
    localscore metrics --genuine genuine.txt --impostor impostor.txt
    """
    from localscore import io

    paths = [*(files or []), *(path for path in (genuine, impostor) if path is not None)]
    if len(paths) not in (1, 2) or (genuine is None) != (impostor is None):
        raise ValueError("give one score file, or both --genuine and --impostor")
    _inputs.at_most_one(key=key, embeddings=embeddings)
    _inputs.needs(embeddings, "--embeddings", labels=labels, similarity=similarity)
    _inputs.needs(
        len(paths) == 1, "one list of trials", key=key, embeddings=embeddings, groups=groups
    )
    _output.check_outputs([(plot, PICTURE)], [*paths, key, embeddings, labels], force)
    options = {
        "far": _inputs.rates(far, "far"), "fpir": _inputs.rates(fpir, "fpir"),
        "prior": _inputs.rate(prior, "prior"), "miss_cost": miss_cost,
        "false_alarm_cost": false_alarm_cost, "thresholds": threshold or (), "folds": folds,
        "rank": rank, "rule": rule,
    }  # fmt: skip
    if embeddings is not None:
        reader = replace(_inputs.reader(), similar_labels=similar_labels)
        lists = reader.trials(paths[0], embeddings, labels, similarity, groups)
    elif len(paths) == 1:
        lists = io.read_scores(paths[0], key, groups=groups, similar_labels=similar_labels)
    else:
        lists = io.read_score_lists(*paths)
    result = measure(lists, distance, options)
    if fpir and not result.identification:
        raise ValueError(
            "FNIR needs a file that compares each probe with each model exactly once, and has "
            "non-mated probes; leave out --fpir"
        )
    show(result, [plot] if plot else [], as_json)


def measure(lists: "ScoreLists", distance: bool | None, options: dict[str, Any]) -> "ListResult":
    """`measure_lists`, with a warning where a declared direction looks reversed."""
    from localscore.metrics.direction import are_distances
    from localscore.protocol import measure_lists

    distance = are_distances(lists.genuine, lists.impostor, distance, lists.distance)
    return measure_lists(lists, distance=distance, **options)


def show(result: "ListResult", pictures: list[Path], as_json: bool) -> None:
    """Draw the result into each of ``pictures``, and print it."""
    if pictures:
        from localscore.figures import score_lists, style

        figure = score_lists.list_figure(result)
        for path in pictures:
            style.save(figure, path)
    if as_json:
        _output.print_json(result.to_dict())
    else:
        _output.print_text(repr(result))
