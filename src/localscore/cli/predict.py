"""``localscore predict``: will LocalScore help, by how much, and with which k?"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from localscore._kinds import PAGE, PICTURE
from localscore._options import parse_value
from localscore.cli import _inputs, _output

if TYPE_CHECKING:
    from localscore.theory import Prediction, ScoreStats

Inputs = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="STATS.json|DATA",
        help="A statistics file, or data as for `localscore evaluate`. Several DATA need --fig4.",
    ),
]
Number = float | None


def _option(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, show_default=False)


@dataclass(frozen=True)
class _Data:
    """The options that say how to read data and measure it."""

    files: dict[str, Path | None]
    columns: str | None
    label_column: str | None
    cameras: bool
    distance: bool | None
    similarity: str | None
    pooling: str | None
    splits: int | None
    non_mated: str | None
    seed: int
    allow_overlap: bool
    similar_labels: str | None

    def options(self) -> dict[str, Any]:
        """Those that mean nothing without data, by name."""
        given = {name: value for name, value in vars(self).items() if name not in ("files", "seed")}
        return self.files | given | {"cameras": None, "no_cameras": not self.cameras}

    def protocol(self) -> dict[str, Any]:
        """The arguments that ``measure`` and ``evaluate`` share."""
        from localscore.scoring.poolings import POOLINGS

        return {
            "pooling": self.pooling and POOLINGS.parse(self.pooling),
            "non_mated": _inputs.rate(self.non_mated or "0.2", "non-mated"),
            "splits": self.splits,
            "rng": self.seed,
            "allow_overlap": self.allow_overlap,
        }

    def load(self, path: Path | None) -> tuple[tuple[Any, Any, Any], Any]:
        """The gallery, probes and probe labels; and the probes' cameras."""
        from localscore.protocol import loading

        reader = _inputs.reader(self.columns, self.label_column, self.cameras, self.similar_labels)
        files = loading.Files(path, **self.files)
        source, probes = loading.sides(
            files,
            reader,
            seed=self.seed,
            distance=self.distance,
            similarity=self.similarity,
            allow_overlap=self.allow_overlap,
        )
        gallery = reader.enrol(source, self.similarity)
        return (gallery, probes.embeddings, probes.labels), probes.cameras


def command(
    inputs: Inputs = None,
    fpir: Annotated[str, typer.Option(metavar="RATE", help="The target FPIR.")] = "1%",
    far: Annotated[str, typer.Option(metavar="RATE", help="The target FAR.")] = "0.1%",
    k: Annotated[
        list[str] | None,
        _option("The k to lead with, or all to measure, as in 1,2,8.", "--k", "-k"),
    ] = None,
    rank: Annotated[int, typer.Option(help="The worst rank at which a mate is found.")] = 1,
    subjects: Annotated[
        int | None, _option("Enrolled subjects: to plan for, or behind the moments.")
    ] = None,
    save: Annotated[Path | None, _option("Write the statistics as shareable JSON.")] = None,
    plot: Annotated[Path | None, _option("Draw the gains, as PNG, PDF or SVG.")] = None,
    report: Annotated[Path | None, _option("Write one self-contained HTML page.")] = None,
    fig4: Annotated[
        Path | None, _option("Instead, evaluate each DATA too, and draw the paper's Fig. 4.")
    ] = None,
    force: _output.Force = False,
    as_json: _output.Json = False,
    gallery: _inputs.GalleryFile = None,
    probes: _inputs.ProbesFile = None,
    scores: _inputs.MatrixFile = None,
    labels: _inputs.Labels = None,
    gallery_labels: _inputs.GalleryLabels = None,
    probe_labels: _inputs.ProbeLabels = None,
    data_cameras: _inputs.DataCameras = None,
    gallery_cameras: _inputs.GalleryCameras = None,
    probe_cameras: _inputs.ProbeCameras = None,
    columns: _inputs.Columns = None,
    label_column: _inputs.LabelColumn = None,
    cameras: _inputs.Cameras = True,
    distance: _inputs.Distance = None,
    similarity: _inputs.Similarity = None,
    pooling: Annotated[str | None, _option(_inputs.POOLINGS_HELP)] = None,
    splits: Annotated[int | None, _option("Splits to measure over.  [default: 50]")] = None,
    allow_overlap: _inputs.AllowOverlap = False,
    similar_labels: _inputs.SimilarLabels = None,
    seed: _inputs.Seed = 0,
    mu1: Annotated[Number, _option("Mean of the genuine subject scores.")] = None,
    sigma1: Annotated[Number, _option("Their standard deviation.")] = None,
    mu2: Annotated[Number, _option("Mean of the impostor subject scores.")] = None,
    sigma2: Annotated[Number, _option("Their standard deviation.")] = None,
    mu3: Annotated[Number, _option("Mean of the mated probes' k-NN scores.")] = None,
    sigma3: Annotated[Number, _option("Their standard deviation.")] = None,
    mu4: Annotated[Number, _option("Mean of the non-mated probes' k-NN scores.")] = None,
    sigma4: Annotated[Number, _option("Their standard deviation.")] = None,
    mated: Annotated[Number, _option("Number of mated probes behind the moments.")] = None,
    non_mated: Annotated[
        str | None,
        _option("Number of non-mated probes; with data, the share of subjects in a split (20%)."),
    ] = None,
    rho_mated: Annotated[Number, _option("Correlation of genuine and k-NN scores.")] = None,
    rho_non_mated: Annotated[Number, _option("That of non-mated top and k-NN scores.")] = None,
    mu_top: Annotated[Number, _option("Mean of the non-mated probes' top scores.")] = None,
    sigma_top: Annotated[Number, _option("Their standard deviation.")] = None,
    baseline_fnir: Annotated[str | None, _option("Their FNIR without LocalScore, as 14%.")] = None,
    baseline_tar: Annotated[str | None, _option("Their TAR without LocalScore.")] = None,
    baseline_rank1: Annotated[str | None, _option("Their rank-1 rate.")] = None,
) -> None:
    """Predict LocalScore's gain and the best k, from statistics, moments or a pilot's data."""
    from localscore.theory.forecast import check_targets, predict

    has_file = bool(inputs or gallery or scores)
    required = {
        "mu1": mu1, "sigma1": sigma1, "mu2": mu2, "sigma2": sigma2, "mu3": mu3, "sigma3": sigma3,
        "mu4": mu4, "sigma4": sigma4, "mated": mated,
        "non_mated": None if has_file or non_mated is None else parse_value(non_mated),
    }  # fmt: skip
    optional = {
        "rho_mated": rho_mated, "rho_non_mated": rho_non_mated,
        "mu_top": mu_top, "sigma_top": sigma_top,
    }  # fmt: skip
    files = {
        "gallery": gallery, "probes": probes, "scores": scores, "labels": labels,
        "gallery_labels": gallery_labels, "probe_labels": probe_labels,
        "data_cameras": data_cameras, "gallery_cameras": gallery_cameras,
        "probe_cameras": probe_cameras,
    }  # fmt: skip
    data = _Data(
        files, columns, label_column, cameras, distance, similarity, pooling, splits,
        non_mated if has_file else None, seed, allow_overlap, similar_labels,
    )  # fmt: skip
    paths, ks = inputs or [], _inputs.counts(k, "k")
    targets = check_targets(_inputs.rate(fpir, "fpir"), _inputs.rate(far, "far"), subjects)
    known = {"fnir": baseline_fnir, "tar": baseline_tar, "rank1": baseline_rank1}
    baselines = {
        f"baseline_{name}": _inputs.fraction(text, f"baseline-{name}")
        for name, text in known.items()
        if text is not None
    }
    _inputs.needs(not has_file, "the other moments as flags, not a file", **required, **optional)
    _inputs.needs(
        not fig4,
        "a run without --fig4",
        save=save,
        plot=plot,
        report=report,
        subjects=subjects,
        **baselines,
    )
    outputs = [(save, "statistics"), (plot, PICTURE), (report, PAGE), (fig4, PICTURE)]
    _output.check_outputs(outputs, [*paths, *files.values()], force)
    if fig4:
        _figure4(paths, data, ks, rank, targets, fig4, as_json)
        return
    stats = (
        _from_file(paths, data, ks)
        if has_file
        else _from_flags(required | {"subjects": subjects}, optional, data, ks)
    )
    if save:
        stats.save(save, force=force)
        if baselines:
            _output.note(f"{save} holds no baseline, so give it again when you use that file.")
    for one in ks:
        stats.for_k(one)
    lead = ks[0] if ks else None
    prediction = predict(
        stats, fpir=targets[0], far=targets[1], k=lead, rank=rank, subjects=subjects, **baselines
    )
    named = ", ".join(path.name for path in [*paths, *files.values()] if path)
    _draw(prediction, plot, report, named or "moments given as flags")
    if as_json:
        _output.print_json(prediction.to_dict())
    else:
        _output.print_text(str(prediction))


def _from_file(paths: list[Path], data: _Data, ks: list[int]) -> "ScoreStats":
    from localscore.theory._storage import is_statistics

    if len(paths) > 1:
        raise ValueError("give one file; or several data sets, with --fig4 PICTURE to compare them")
    if paths and is_statistics(paths[0]):
        from localscore.theory import ScoreStats

        _inputs.needs(False, "data to measure, not a statistics file", **data.options())
        return ScoreStats.load(paths[0])
    from localscore.protocol.measurement import measure

    given, cameras = data.load(paths[0] if paths else None)
    k = ks if len(ks) > 1 else next(iter(ks), 1)
    stats = measure(*given, k=k, probe_cameras=cameras, **data.protocol())
    if len(ks) > 1 and stats.profile is None:
        raise ValueError("there are too few probes to compare values of k; give one, or more data")
    return stats


def _from_flags(
    required: dict[str, Any], optional: dict[str, Any], data: _Data, ks: list[int]
) -> "ScoreStats":
    from localscore.theory import ScoreStats

    missing = [f"--{name.replace('_', '-')}" for name, value in required.items() if value is None]
    if len(missing) == len(required):
        raise ValueError("give a statistics file, DATA, --gallery and --probes, or the moments")
    if missing:
        raise ValueError(f"the moments also need {', '.join(missing)}")
    _inputs.needs(False, "data to measure, not moments", **data.options())
    return ScoreStats(**required, **optional, k=ks[0] if ks else None)


def _draw(prediction: "Prediction", plot: Path | None, report: Path | None, source: str) -> None:
    if not (plot or report):
        return
    from localscore.figures import prediction as drawing
    from localscore.figures import style

    if plot:
        style.save(drawing.prediction_figure(prediction), plot)
    if report:
        drawing.write_prediction_page(prediction, report, source=source)


def _figure4(
    paths: list[Path], data: _Data, ks: list[int], rank: int, targets: tuple[float, float],
    out: Path, as_json: bool,
) -> None:  # fmt: skip
    from localscore.theory._storage import is_statistics

    if not paths or any(map(is_statistics, paths)):
        raise ValueError("--fig4 measures the gain too, so it needs one or more DATA files")
    from localscore import figures
    from localscore.protocol.validation import check_predictions

    distinct = len({path.stem for path in paths}) == len(paths)
    loaded = {path.stem if distinct else str(path): data.load(path) for path in paths}
    table = check_predictions(
        {name: given for name, (given, _) in loaded.items()},
        probe_cameras={name: cameras for name, (_, cameras) in loaded.items()},
        k=ks or (1, 2, 4), rank=rank, fpir=targets[0], far=targets[1], **data.protocol(),
    )  # fmt: skip
    figures.save(figures.figure4(table), out)
    if as_json:
        _output.print_json(table.to_dict("records"))
        return
    gains = ["measured", "predicted", "low", "high", "theorem_gain"]
    shown = table.assign(
        **{name: table[name].map(lambda gain: f"{100 * gain:+.1f}") for name in gains},
        target=table["target"].map(lambda rate: f"{100 * rate:g}%"),
        theorem_gap=table["theorem_gap"].map("{:+.2f}".format),
    )
    typer.echo("Gains in points")
    _output.print_table(shown)
