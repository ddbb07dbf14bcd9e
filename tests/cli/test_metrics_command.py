import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def lists(cli):
    np.savetxt("genuine.txt", [99, 98.5, 97, np.nan])
    np.savetxt("impostor.txt", [98, 3, 2, 1])
    return "--genuine", "genuine.txt", "--impostor", "impostor.txt"


@pytest.mark.parametrize(
    ("rule", "counts"), [("strict", (1979, 4)), ("inclusive", (1960, 4)), ("nearest", (1998, 5))]
)
def test_pyeer_example(cli, real_data, rule, counts):
    files = [real_data / f"scores/pyeer/exp1_{kind}.txt" for kind in ("true", "false")]
    found = json.loads(cli("metrics", *files, "--far", "0.1%", "--rule", rule, "--json").stdout)
    assert (found["genuine"], found["impostor"]) == (2793, 4950)
    assert (found["tar"][0]["hits"], found["tar"][0]["false_accepts"]) == counts


@pytest.mark.parametrize(
    ("name", "found", "false_alarms"),
    [("", 1, 0), ("-one-error", 6 / 7, 0), ("-two-errors", 6 / 7, 1 / 2)],
)
def test_bob_open_set_examples(cli, real_data, name, found, false_alarms):
    path = real_data / f"scores/bob/scores-cmc-4col-open-set{name}.txt"
    point = json.loads(cli("metrics", path, "--threshold", 0.5, "--json").stdout)["fnir"][-1]
    assert (1 - point["value"], point["achieved"]) == pytest.approx((found, false_alarms))


def test_bob_five_columns(cli, real_data):
    found = json.loads(cli("metrics", real_data / "scores/bob/dev-5col.txt", "--json").stdout)
    assert (found["genuine"], found["impostor"], found["cmc"]) == (390, 520, None)


def test_failures_are_counted_and_small_samples_marked(cli, lists):
    found = json.loads(cli("metrics", *lists, "--far", 0.01, "--json").stdout)
    assert found["failures_to_acquire"] == {"genuine": 1, "impostor": 0, "rate": 1 / 8}
    point = found["tar"][0]
    assert (point["value"], point["value_with_failures"]) == (2 / 3, 2 / 4)
    assert (point["threshold"], point["resolved"]) == (98, False)
    text = cli("metrics", *lists).stdout
    assert "Failures to acquire: 1 genuine" in text
    assert "Too few negatives" in text


@pytest.mark.parametrize(("rule", "false_accepts"), [("strict", 0), ("inclusive", 1)])
def test_a_score_at_a_fixed_threshold_follows_the_rule(cli, lists, rule, false_accepts):
    out = cli("metrics", *lists, "--threshold", 98, "--rule", rule, "--json").stdout
    assert json.loads(out)["tar"][-1]["false_accepts"] == false_accepts


def test_distances_must_be_declared(cli):
    rows = ["a m1 a p 1", "a m2 a p 7", "b m3 a p 5", "a m1 b q 8", "a m2 b q 9", "b m3 b q nan"]
    Path("d.txt").write_text("\n".join([*rows, "a m1 c r 6", "a m2 c r 4.5", "b m3 c r 6"]))
    assert "--distance" in cli("metrics", "d.txt", code=2).stderr
    assert "look reversed" in cli("metrics", "d.txt", "--no-distance").stderr
    found = json.loads(cli("metrics", "d.txt", "--distance", "--threshold", 5, "--json").stdout)
    assert [(p["threshold"], p["value"], p["achieved"]) for p in found["fnir"][1:]] == [
        (4.5, 0.5, 0),
        (5, 0.5, 1),
    ]
    assert found["cmc"] == [0.5, 0.5]
    cli("metrics", "d.txt", "--distance", "--plot", "d.png")
    assert Path("d.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--far", "5"], "between 0 and 1"),
        (["--far", "low"], "such as 0.01"),
        (["--fpir", "0.1"], "FNIR needs"),
        (["--rule", "loose"], "unknown rule"),
        (["--plot", "p.doc"], "picture format"),
        (["extra.txt"], "one score file"),
        (["--key", "k.txt"], "--key needs one list"),
        (["--labels", "k.txt"], "needs --embeddings"),
        (["--folds", "2"], "folds need one list"),
        (["--prior", "2"], "between 0 and 1"),
    ],
)
def test_bad_options(cli, lists, options, message):
    assert message in cli("metrics", *lists, *options, code=2).stderr


def test_clean_files_load_no_heavy_library(lists):
    script = (
        "import sys; from localscore.cli import app; app(sys.argv[1:], standalone_mode=False);"
        "assert not {'pandas', 'numba', 'scipy', 'matplotlib'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, "metrics", *lists]).returncode == 0
