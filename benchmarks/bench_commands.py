"""Whole commands, start-up and file reading included, against the scripts in ``scripts/``."""

import importlib.util
import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Race, python, race

SCRIPTS = Path(__file__).with_name("scripts")


def _command(*arguments: object) -> dict:
    return json.loads(python("-m", "localscore", *arguments, "--json"))


def _script(name: str, *arguments: object) -> list:
    return json.loads(python(SCRIPTS / f"{name}.py", *arguments))


def _write_sides(folder: Path, subjects: int, samples: int, probes: int, size: int) -> str:
    """Write gallery.npz, probes.npz and splits.json, and describe them."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((subjects, size), np.float32)
    for name, count in (("gallery", samples), ("probes", probes)):
        labels = np.arange(count) % subjects
        noise = 0.12 * size**0.5 * rng.standard_normal((count, size), np.float32)
        np.savez(folder / name, embeddings=centres[labels] + noise, labels=labels)
    splits = [rng.choice(subjects, subjects // 5, replace=False).tolist() for _ in range(50)]
    (folder / "splits.json").write_text(json.dumps(splits))
    return f"{probes:,} × {samples:,} × {size}-d"


def _evaluate(folder: Path, size: str) -> Race:
    gallery, probes, splits = (folder / n for n in ("gallery.npz", "probes.npz", "splits.json"))

    def ours() -> list[float]:
        options = "--splits", splits, "--method", "baseline,localscore", "--replicates", 0
        rows = _command("evaluate", "--gallery", gallery, "--probes", probes, *options)["summary"]
        return [row["mean"] for row in rows if row["metric"] != "rank"]

    peers = {"NumPy script": partial(_script, "evaluate", gallery, probes, splits)}
    return race("`localscore evaluate`", size, ours, peers, partial(np.allclose, atol=1e-3))


def _score(folder: Path, size: str) -> Race:
    gallery, probes = folder / "gallery.npz", folder / "probes.npz"

    def ours() -> list[tuple[int, float]]:
        rows = _command("score", "--gallery", gallery, "--probes", probes)["results"]
        return [(row["subject"], row["score"]) for row in rows]

    peers = {
        f"{name} script": partial(_script, "score", name.lower(), gallery, probes)
        for name in ("NumPy", "FAISS")
        if importlib.util.find_spec(name.lower())
    }
    return race("`localscore score`", size, ours, peers, partial(np.allclose, atol=1e-4))


def _metrics(folder: Path, impostors: int) -> Race:
    import pyarrow as pa
    from pyarrow import csv

    rng = np.random.default_rng(0)
    files = folder / "genuine.txt", folder / "impostor.txt"
    lists = rng.normal(3, 1, 10_000), rng.normal(0, 1, impostors)
    for path, scores in zip(files, lists, strict=True):
        csv.write_csv(
            pa.table([scores.round(8)], ["s"]), path, csv.WriteOptions(include_header=False)
        )

    def ours() -> list[float]:
        found = _command("metrics", *files)
        return [*(point["value"] for point in found["tar"]), found["eer"]]

    peers = {
        f"{name} script": partial(_script, "metrics", name.lower(), *files)
        for name in ("NumPy", "pandas")
    }
    size = f"{impostors:,} scores as text"
    return race("`localscore metrics`", size, ours, peers, partial(np.allclose, atol=1e-3))


def races(quick: bool) -> Iterator[Race]:
    peers = {"import scipy.stats": partial(python, "-c", "import scipy.stats")}
    for job, arguments in {
        "`localscore --help`": ("-m", "localscore", "--help"),
        "`import localscore.theory`": ("-c", "from localscore.theory import ScoreStats, predict"),
    }.items():
        yield race(job, "start-up", partial(python, *arguments), peers, lambda *_: True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        size = _write_sides(folder, 500, 2_500, 2_500, 128)
        yield _evaluate(folder, size)
        yield _score(folder, size)
        yield _metrics(folder, 10_000)
        if not quick:
            size = _write_sides(folder, 10_000, 100_000, 10_000, 512)
            yield _evaluate(folder, size)
            yield _score(folder, size)
            yield _metrics(folder, 15_000_000)
