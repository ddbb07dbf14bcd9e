import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from naive_prediction import views

from localscore.theory import ScoreStats, predict

STORED = Path(__file__).parents[1] / "stored" / "statistics-v1.json"
NUMBERS = {
    "mu1": 0.6, "sigma1": 0.1, "mu2": 0.2, "sigma2": 0.1, "mu3": 0.6, "sigma3": 0.1, "mu4": 0.4,
    "sigma4": 0.1, "mated": 2000, "non-mated": 2000, "subjects": 100,
}  # fmt: skip
MOMENTS = [word for name, value in NUMBERS.items() for word in (f"--{name}", value)]


def write_data(path, seed=0):
    embeddings, labels = views(seed, subjects=40)
    np.savez(path, embeddings=embeddings, labels=labels)
    return path


def test_saved_statistics_give_the_same_answer(cli, tmp_path):
    direct = cli("predict", write_data(tmp_path / "a.npz"), "--save", "s.json", "--json")
    assert cli("predict", "s.json", "--json").stdout == direct.stdout
    assert "The predicted gain at k = 1" in cli("predict", "s.json").stdout


def test_json_is_the_library_result(cli):
    found = cli("predict", STORED, "--fpir", "5%", "--k", 2, "--subjects", 500, "--json")
    expected = predict(ScoreStats.load(STORED), fpir=0.05, k=2, subjects=500)
    assert json.loads(found.stdout) == expected.to_dict()
    assert json.loads(found.stdout)["fnir_gain"]["low"] == expected.fnir_gain.low


def test_moments_as_flags(cli, tmp_path):
    text = cli("predict", *MOMENTS, "--plot", "gain.png").stdout
    assert all(part in text for part in ("can't tell", "--baseline-fnir", "mu3* = 0.5657"))
    assert (tmp_path / "gain.png").read_bytes().startswith(b"\x89PNG")


def test_a_papers_table_as_flags(cli):
    flags = "--baseline-fnir 30% --baseline-tar 0.8 --baseline-rank1 95% --rank 20 --json"
    stats = ScoreStats(**{name.replace("-", "_"): x for name, x in NUMBERS.items()}, rank1=0.95)
    expected = predict(stats, rank=20, baseline_fnir=0.3, baseline_tar=0.8)
    assert json.loads(cli("predict", *MOMENTS, *flags.split()).stdout) == expected.to_dict()


def test_baselines_that_contradict_each_other_are_refused(cli):
    flags = "--baseline-fnir", "5%", "--baseline-rank1", "80%"
    assert "cannot be below" in cli("predict", *MOMENTS, *flags, code=2).stderr


def test_with_data_non_mated_is_the_share_that_leaves(cli):
    embeddings, labels = views(0, subjects=40)
    np.savez("pilot.npz", embeddings=embeddings, labels=labels)
    cli("predict", "pilot.npz", "--non-mated", "50%", "--save", "stats.json")
    assert ScoreStats.load("stats.json").subjects == 20
    sweep = "sweep", "--data", "stats.json", "--trials", 2
    assert "top scores only" in cli(*sweep, "--method", "as-norm", code=2).stderr
    assert "true or false" in cli(*sweep, "--set", "gaussian=no", code=2).stderr
    assert cli(*sweep, "--set", "gaussian=true").stdout != cli(*sweep).stdout


def test_json_embeddings_are_not_taken_for_statistics(cli, tmp_path):
    embeddings, labels = views(0, subjects=40)
    records = [
        {"path": f"{label}/{row}.jpg", "embedding": vector}
        for row, (label, vector) in enumerate(zip(labels, embeddings.tolist(), strict=True))
    ]
    (tmp_path / "store.json").write_text(json.dumps(records))
    assert json.loads(cli("predict", "store.json", "--json").stdout)["model"] == "profile"


def test_report_keeps_markup_as_text(cli, tmp_path):
    (tmp_path / "a&b.json").write_bytes(STORED.read_bytes())
    cli("predict", "a&b.json", "--report", "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert all(part in page for part in ("a&amp;b.json", "Theorem 1", "data:image/png"))


def test_figure_4_from_several_files(cli, tmp_path):
    files = [write_data(tmp_path / f"{seed}.npz", seed) for seed in (1, 2)]
    rows = json.loads(cli("predict", *files, "--fig4", "f.pdf", "--splits", 5, "--json").stdout)
    assert len(rows) == 2 * 3 * 2
    assert (tmp_path / "f.pdf").read_bytes().startswith(b"%PDF")


def test_a_statistics_file_needs_no_heavy_import():
    command = [sys.executable, "-X", "importtime", "-m", "localscore", "predict", STORED]
    imported = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "localscore.theory.forecast" in modules
    assert not modules & {"numba", "pandas", "matplotlib", "scipy.stats"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a statistics file"),
        (["absent.json"], "cannot read absent.json"),
        (MOMENTS[2:], "also need --mu1"),
        ([*MOMENTS, "--sigma1", "-1"], "sigma1"),
        ([*MOMENTS, "--rho-mated", "1.2"], "rho_mated"),
        ([*MOMENTS, "--baseline-fnir", "14"], "write 14% as 0.14"),
        ([STORED, "--mu3", "0.5"], "--mu3 needs"),
        ([STORED, "--similarity", "cosine"], "--similarity needs data"),
        ([STORED, "--k", "9"], "measure again with k = 9"),
        ([STORED, "--fpir", "1"], "between 0 and 1"),
        ([STORED, "--save", STORED], "also an input"),
        ([STORED, "--plot", "gain.bmp"], "picture format"),
        ([STORED, STORED], "give one file"),
        ([STORED, "--fig4", "f.png"], "DATA files"),
    ],
)
def test_bad_input(cli, arguments, message):
    assert message in cli("predict", *arguments, code=2).stderr
