"""``localscore evaluate``: the paper's experiments on a user's embeddings or scores."""

from pathlib import Path
from typing import Annotated, Any

import typer

from localscore.cli import _inputs, _output, metrics


def _many(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


def command(
    data: _inputs.Data = None,
    demo: Annotated[bool, typer.Option("--demo", help="Run on generated data.")] = False,
    gallery: _inputs.GalleryFile = None,
    probes: _inputs.ProbesFile = None,
    scores: _inputs.MatrixFile = None,
    modality: Annotated[
        list[str] | None,
        _many("NAME=FILE", "One of several modalities to fuse: NAME=DATA or NAME=GALLERY,PROBES."),
    ] = None,
    labels: _inputs.Labels = None,
    gallery_labels: _inputs.GalleryLabels = None,
    probe_labels: _inputs.ProbeLabels = None,
    data_cameras: _inputs.DataCameras = None,
    gallery_cameras: _inputs.GalleryCameras = None,
    probe_cameras: _inputs.ProbeCameras = None,
    columns: _inputs.Columns = None,
    label_column: _inputs.LabelColumn = None,
    similarity: _inputs.Similarity = None,
    distance: _inputs.Distance = None,
    method: Annotated[
        list[str] | None,
        _many("NAMES", f"{_inputs.METHODS_HELP}  [default: the first four]"),
    ] = None,
    pooling: Annotated[
        list[str] | None,
        _many("NAMES", f"{_inputs.POOLINGS_HELP}  [default: center; mean for a score matrix]"),
    ] = None,
    k: Annotated[
        list[str] | None, _many("KS", "Neighbours, as in 1,2,4 or 1:10.  [default: 1]", "--k", "-k")
    ] = None,
    clusters: Annotated[
        list[str] | None, _many("COUNTS", "K-means centroids per subject, as in 5,20,all.")
    ] = None,
    templates: _inputs.Templates = None,
    weights: _inputs.Weights = None,
    fusion_weight: Annotated[
        list[str] | None, _many("NAME=WEIGHT", "Each modality's weight.  [default: equal]")
    ] = None,
    head: Annotated[
        Path | None, typer.Option(help="A recognizability head, to filter and weight samples.")
    ] = None,
    aggregation: Annotated[
        str | None, typer.Option(help="With --head: filter, weight or both.  [default: both]")
    ] = None,
    probe_templates: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Aggregate the probes that share this id into one."),
    ] = None,
    background: _inputs.Background = None,
    evm_tail: Annotated[int, typer.Option(help="Distances in each of the EVM's fits.")] = 50,
    evm_multiplier: Annotated[float, typer.Option(help="The EVM's distance multiplier.")] = 0.5,
    rerank_k1: Annotated[int, typer.Option(help="Re-ranking's neighbourhood.")] = 20,
    rerank_k2: Annotated[int, typer.Option(help="Re-ranking's query expansion.")] = 6,
    rerank_lambda: Annotated[float, typer.Option(help="Its share of the original distance.")] = 0.3,
    fpir: _inputs.Fpir = None,
    far: _inputs.Far = None,
    metric: Annotated[
        list[str] | None, _many("NAMES", "Further metrics: eer, or your own as FILE.py:NAME.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Audit this fixed threshold: what it misses and admits.")
    ] = None,
    groups: _inputs.Groups = None,
    retrieval: Annotated[
        bool, typer.Option("--retrieval", help="Add re-ID's mAP and CMC, which rank samples.")
    ] = False,
    trapezoid: Annotated[
        bool, typer.Option("--trapezoid", help="Take mAP as Market-1501's MATLAB code does.")
    ] = False,
    pairs: Annotated[
        Path | None,
        typer.Option(help="Measure only these trials of DATA, such as LFW's pairs.txt."),
    ] = None,
    rank: _inputs.Rank = 1,
    rule: _inputs.Rule = "strict",
    splits: Annotated[
        str | None,
        typer.Option(
            metavar="COUNT|FILE",
            help="How many splits, or a file with each split's non-mated subjects.  [default: 50, "
            "or none if some probes are non-mated already]",
        ),
    ] = None,
    split_subjects: Annotated[
        Path | None,
        typer.Option(help="The list that .npy splits index.  [default: the sorted subjects]"),
    ] = None,
    non_mated: Annotated[
        str, typer.Option(metavar="RATE", help="The share of subjects that leaves in a split.")
    ] = "0.2",
    open_set: Annotated[
        bool, typer.Option("--open-set/--closed-set", help="A closed set has no splits or FNIR.")
    ] = True,
    cameras: _inputs.Cameras = True,
    allow_overlap: _inputs.AllowOverlap = False,
    similar_labels: _inputs.SimilarLabels = None,
    seed: _inputs.Seed = 0,
    replicates: Annotated[
        int, typer.Option(min=0, help="The size of the bootstrap. 0 skips gains and verdict.")
    ] = 1000,
    median: Annotated[bool, typer.Option("--median", help="Show the median over splits.")] = False,
    eer: Annotated[bool, typer.Option("--eer", help="Add the equal error rate.")] = False,
    t_tests: Annotated[
        bool, typer.Option("--t-tests", help="Add Tab. 7. Each split is then scored afresh.")
    ] = False,
    thresholds: Annotated[
        bool, typer.Option("--thresholds", help="Add the thresholds to deploy.")
    ] = False,
    force: _output.Force = False,
    as_json: _output.Json = False,
    csv: Annotated[Path | None, typer.Option(help="Write rates and gains as CSV.")] = None,
    latex: Annotated[Path | None, typer.Option(help="Write the tables as LaTeX.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write a self-contained HTML page.")] = None,
    plots: Annotated[
        Path | None, typer.Option(help="Draw every plot into this folder, as PNG and PDF.")
    ] = None,
) -> None:
    """Measure what LocalScore does for your embeddings or scores.

    Options that take several values are crossed, and may be repeated or separated by commas.

    \b
    localscore evaluate --demo
    localscore evaluate faces.npz --k 1:5 --report faces.html
    localscore evaluate --gallery g.csv --probes p.csv --pooling center,max
    localscore evaluate market.mat --retrieval
    localscore evaluate lfw.npz --pairs pairs.txt
    localscore evaluate --scores distances.csv --distance
    """
    from localscore import _checks
    from localscore.cli import evaluate_data, evaluate_output
    from localscore.metrics import METRICS, RULES
    from localscore.protocol import loading
    from localscore.protocol.evaluation import USUAL_METHODS
    from localscore.protocol.tables import Tables
    from localscore.scoring import METHODS, POOLINGS, Evm, Rerank

    _inputs.at_most_one(demo=demo, modality=modality, data=data, gallery=gallery, scores=scores)
    _inputs.needs(open_set, "an open set", fpir=fpir, splits=splits, t_tests=t_tests, median=median)
    _inputs.needs(modality, "--modality", fusion_weight=fusion_weight)
    _inputs.needs(head, "--head", aggregation=aggregation)
    _inputs.needs(retrieval, "--retrieval", trapezoid=trapezoid)
    files = loading.Files(
        data, gallery, probes, scores, labels, gallery_labels, probe_labels, data_cameras,
        gallery_cameras, probe_cameras,
    )  # fmt: skip
    reader = _inputs.reader(columns, label_column, cameras, similar_labels)
    outputs = evaluate_output.Outputs(csv, latex, report, plots, as_json)
    if pairs is not None:
        _inputs.needs(
            False, "a gallery, and --pairs only scores pairs of DATA", demo=demo, modality=modality,
            method=method, pooling=pooling, k=k, clusters=clusters, templates=templates,
            weights=weights, head=head, probe_templates=probe_templates, fpir=fpir, metric=metric,
            retrieval=retrieval, splits=splits, split_subjects=split_subjects, t_tests=t_tests,
            background=background,
            csv=csv, latex=latex, report=report, **vars(files) | {"data": None, "labels": None},
        )  # fmt: skip
        targets: dict[str, Any] = {"far": _inputs.rates(far, "far"), "rule": rule}
        targets["thresholds"] = [] if threshold is None else [threshold]
        outputs.check([pairs, *files.paths()], force, ["pairs"])
        lists = evaluate_data.pairs(pairs, files, reader, similarity, groups)
        metrics.show(metrics.measure(lists, distance, targets), outputs.pictures("pairs"), as_json)
        return
    if replicates:
        _checks.count(replicates, "--replicates, unless 0,", 100)
    tuned = {
        "evm": Evm(evm_tail, evm_multiplier),
        "rerank": Rerank(rerank_k1, rerank_k2, rerank_lambda),
    }
    poolings = _inputs.words(pooling) or (["center", "template"] if templates else [])
    methods: list[Any] = [w if w in METHODS else METHODS.parse(w) for w in _inputs.words(method)]
    if background is not None:
        learned = reader.learned(background)
        methods = [*(one for one in methods or USUAL_METHODS if one != learned.name), learned]
    options = {
        "pooling": [tuned.get(word) or POOLINGS.parse(word) for word in poolings] or None,
        "method": methods or None,
        "metric": [METRICS.parse(word) for word in _inputs.words(metric)] or None,
        "k": _inputs.counts(k, "k") or None,
        "threshold": threshold,
        "fpir": _inputs.rates(fpir, "fpir") if open_set else None,
        "far": _inputs.rates(far, "far"),
        "non_mated": _inputs.rates([non_mated], "non-mated")[0],
        "rule": _checks.choice(rule, "rule", RULES),
        "fusion_weights": evaluate_data.fusion_weights(fusion_weight),
        "rank": rank, "eer": eer, "split_tar": t_tests, "allow_overlap": allow_overlap,
    }  # fmt: skip
    request = evaluate_data.Request(
        files=evaluate_data.modalities(modality, files), demo=demo, reader=reader,
        distance=distance, groups=groups, retrieval=retrieval, trapezoid=trapezoid,
        similarity=similarity, clusters=evaluate_data.cluster_counts(clusters), weights=weights,
        templates=templates, head=head, aggregation=aggregation, probe_templates=probe_templates,
        splits=splits, split_subjects=split_subjects, seed=seed, replicates=replicates,
    )  # fmt: skip
    outputs.check([*request.paths(), background], force)
    reports, extras = request.run(options)
    by = "clusters" if clusters else "data"
    halved = bool(next(iter(reports.values())).protocol["deployed_samples"])
    source = request.source(background, halved)
    tables = Tables(reports, by, replicates, median, t_tests, thresholds, source)
    outputs.write(tables, extras, request.title(), demo)
