"""``localscore recognizability evaluate``: the poster's tables on the user's data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from localscore._kinds import PICTURE, RESULTS
from localscore.cli import recognizability_options as options
from localscore.cli._inputs import Labels, Rule, Seed, SimilarLabels, rates
from localscore.cli._output import Force, Json, check_outputs, note, print_json, print_text

if TYPE_CHECKING:
    from localscore._types import Floats
    from localscore.io import Embeddings
    from localscore.recognizability import Assessment


def evaluate(
    data: options.Data,
    head: options.HeadFile = None,
    scores: options.ScoresFile = None,
    quality: Annotated[
        list[str] | None,
        typer.Option(
            help="Another method's scores, higher being better: a column of DATA, or a table "
            "with a column per method. Repeatable."
        ),
    ] = None,
    fmr: Annotated[
        list[str] | None,
        typer.Option(metavar="RATES", help="False match rates.  [default: 1e-3,1e-4,1e-6]"),
    ] = None,
    limit: Annotated[float, typer.Option(help="Share rejected up to which areas are taken.")] = 0.2,
    templates: options.TemplateColumn = None,
    template_size: Annotated[
        int, typer.Option(min=1, help="Size of random templates, where DATA has none.")
    ] = 8,
    media: options.MediaColumn = None,
    ijb_meta: options.IjbMeta = None,
    ijb_pairs: Annotated[
        Path | None, typer.Option(help="IJB's *_template_pair_label.txt: the pairs to score.")
    ] = None,
    ijb_faceness: Annotated[
        Path | None,
        typer.Option(help="IJB's *_name_5pts_score.txt: adds InsightFace's weights as a row."),
    ] = None,
    rule: Rule = "strict",
    labels: Labels = None,
    calibrate: options.Calibrate = False,
    allow_seen: Annotated[
        bool, typer.Option("--allow-seen", help="Evaluate a head on its own training samples.")
    ] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw the error-versus-reject curves.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for quality.csv and templates.csv.")
    ] = None,
    seed: Seed = 0,
    similar_labels: SimilarLabels = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Spearman correlations, error-versus-reject areas and template TAR.

    Without --head or --scores, heads are cross-validated over five folds of DATA's identities.
    """
    from localscore import figures
    from localscore import recognizability as recog
    from localscore.io import read_embeddings, write_table
    from localscore.io.ijb import read_faceness, read_pairs
    from localscore.recognizability.assessment.evaluation import FMRS, check_targets

    fmrs = rates(fmr, "fmr") if fmr else FMRS
    check_targets(fmrs, limit)
    written = [] if out is None else [out / "quality.csv", out / "templates.csv"]
    sources = [data, labels, head, scores, ijb_meta, ijb_pairs, ijb_faceness]
    sources += map(Path, quality or [])
    check_outputs([(plot, PICTURE), *((path, RESULTS) for path in written)], sources, force)
    if calibrate and (head or scores):
        raise ValueError("a head is calibrated or not when it is fitted; leave out --calibrate")

    samples = read_embeddings(
        data, labels, require_labels=ijb_pairs is None, similar_labels=similar_labels, mmap=True
    )
    rows, ids, clips = options.grouped(samples, templates, media, ijb_meta)
    others = {name: values[rows] for name, values in _qualities(samples, quality or []).items()}
    if ijb_faceness is not None:
        paths = options.keys(samples).get("path")
        others["faceness"] = read_faceness(ijb_faceness, paths, len(samples.embeddings))[rows]
    if ijb_pairs is not None and ids is None:
        raise ValueError("--ijb-pairs names templates; give --ijb-meta or --templates too")
    pairs = None if ijb_pairs is None else read_pairs(ijb_pairs)
    embeddings = samples.embeddings[rows]
    if pairs and ids is not None and len(set(samples.labels.tolist())) < 2:
        names = recog.linked_identities(ids, pairs)
    else:
        names = samples.labels[rows]

    fitted = options.stored_head(head)
    if fitted and not allow_seen and fitted.has_seen(embeddings):
        raise ValueError(
            f"{head} was fitted on samples of {data}, which would flatter it; hold identities out "
            "with split, leave out --head to cross-validate, or pass --allow-seen"
        )
    if predicted := options.prediction(samples, fitted, scores):
        predicted = predicted.take(rows)
    else:
        note("Cross-validating a head over five folds of the identities.")
        fresh = recog.Head(calibrate=calibrate, rng=seed)
        predicted = recog.cross_predict(embeddings, names, head=fresh, rng=seed)
    result = recog.assess(
        embeddings,
        names,
        predicted,
        quality=others,
        fmr=fmrs,
        limit=limit,
        rule=rule,
        templates=recog.random_templates(names, size=template_size, rng=seed)
        if ids is None
        else ids,
        media=clips,
        pairs=pairs,
        rng=seed,
    )
    for table, path in zip((result.quality, result.templates), written, strict=False):
        write_table(table, path)
    if plot is not None:
        figures.save(figures.rejection_figure(result), plot)
    _print(result, as_json)


def _qualities(samples: "Embeddings", sources: list[str]) -> dict[str, "Floats"]:
    from localscore.recognizability.sample_files import matched_table, numbers

    found = {}
    for source in sources:
        if Path(source).suffix and source.lower() not in samples.extras:
            table = matched_table(source, options.keys(samples), len(samples.embeddings))
            columns = {str(name): table[name].to_numpy() for name in table}
        else:
            columns = {source: options.column(samples, source)}
        if not columns:
            raise ValueError(f"{source} has no column of scores")
        for name, cells in columns.items():
            distinct = f"{name} ({source})" if name in found else name
            found[distinct] = numbers(cells, f"the quality {distinct!r}")
    return found


def _print(result: "Assessment", as_json: bool) -> None:
    if as_json:
        tables = {
            name: getattr(result, name).to_dict("records") for name in ("quality", "templates")
        }
        print_json({"verdict": result.verdict(), "protocol": result.protocol, **tables})
        return
    print_text(repr(result))
