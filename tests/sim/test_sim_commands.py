import json

import numpy as np
import pandas as pd
import pytest

from localscore import sim
from localscore.sim.config import parse_values

TOML = """
trials = 4
seed = 3
fpir = [0.1, 0.2]

[parameters]
classes = 30

[grid]
k = "1:9:4"
sigma = [0.05, 0.1]
"""


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1:4", [1, 2, 3, 4]),
        ("0.1:0.3:0.1", [0.1, 0.2, 0.3]),
        ("-0.5:0.6:0.5", [-0.5, 0.0, 0.5]),
        ("1, 0.5,max", [1, 0.5, "max"]),
    ],
)
def test_values_in_text(text, values):
    assert list(parse_values(text)) == values


def test_a_toml_file_flags_and_the_library_agree(cli, tmp_path):
    (tmp_path / "run.toml").write_text(TOML)
    printed = cli("sweep", "run.toml", "--out", "a.npz", "--csv", "a.csv", "--plot", "a.png").stdout
    assert "FNIR@10%FPIR" in printed
    flags = "--set classes=30 --vary k=1,5,9 --vary sigma=0.05,0.1 --fpir 0.1 --fpir 0.2 --seed 3"
    answer = json.loads(cli("sweep", *flags.split(), "--trials", 4, "--json").stdout)
    grid = {"k": [1, 5, 9], "sigma": [0.05, 0.1]}
    expected = sim.sweep(sim.UnitCircle(classes=30), grid, trials=4, rng=3, fpir=[0.1, 0.2])
    np.testing.assert_array_equal(sim.SweepResult.load("a.npz").values, expected.values)
    pd.testing.assert_frame_equal(pd.read_csv("a.csv"), expected.flat())
    assert answer["summary"] == expected.to_dict()["summary"]
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_views_sweep_over_text_values_and_load_again(cli):
    flags = "--model views --set classes=20 --set dimensions=16 --vary aggregation=average,both"
    cli("sweep", *flags.split(), "--trials", 2, "--out", "views.npz")
    result = sim.SweepResult.load("views.npz")
    assert result.model == sim.ViewClusters(classes=20, dimensions=16)
    assert result.gains()["aggregation"].tolist() == ["average", "average", "both", "both"]
    assert not np.array_equal(result.values[:, 0], result.values[:, 1])


def test_flags_override_the_file(cli, tmp_path):
    (tmp_path / "run.toml").write_text(TOML)
    printed = cli("sweep", "run.toml", "--trials", 2, "--set", "sigma=0.2", "-k", 2, "--json")
    answer = json.loads(printed.stdout)
    settings = answer["settings"]
    assert (answer["trials"], settings["grid"], settings["k"]) == (2, {}, 2)
    assert settings["model"]["parameters"]["sigma"] == 0.2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sweep --vary k", "NAME=VALUE"),
        ("sweep --vary k=5:1", "not a range"),
        ("sweep --vary sigma=0.1:0.5", "needs a step"),
        ("sweep --vary sigma=0.1:0.2:1e-15", "coarser grid"),
        ("sweep --vary k=1:1000000000000", "coarser grid"),
        ("sweep --vary k=1 --vary k=2", "twice"),
        ("sweep --vary sigma=1,2 --set sigma=1", "both set and varied"),
        ("sweep --set sigma=nan", "sigma must be"),
        ("sweep --set size=3", "unknown circle parameter"),
        ("sweep --model square", "unknown model"),
        ("sweep --plot a.gif", "picture format"),
        ("sweep --out a --csv a", "two outputs"),
        ("sweep --out file/a.npz", "cannot write"),
        ("sweep absent.toml", "cannot read"),
        ("sweep file", "not a sweep's TOML"),
        ("sweep typo.toml", "unknown setting"),
        ("figures 7", "unknown figure"),
        ("figures --trials 0", "trials must be"),
        ("figures --out file/figures", "cannot write"),
    ],
)
def test_bad_input_exits_with_one_line(cli, tmp_path, arguments, message):
    (tmp_path / "file").write_text("= 1")
    (tmp_path / "typo.toml").write_text("trails = 5")
    errors = cli(*arguments.split(), code=2).stderr
    assert message in errors
    assert errors.count("\n") == 1


def test_figures_writes_pictures_numbers_and_a_record(cli, tmp_path):
    record = json.loads(cli("figures", 6, 9, "--out", ".", "--trials", 3, "--json").stdout)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(record["files"])
    assert {"fig6.png", "fig6.pdf", "fig9a.csv", "fig9b.csv"} < set(record["files"])
    assert record == json.loads((tmp_path / "record.json").read_text())
    assert {claim["figure"] for claim in record["claims"]} == {"6a", "6b", "9a", "9b"}
    expected = sim.sweep(sim.UnitCircle(), {"k": range(1, 101)}, trials=3, rng=0).summary()
    np.testing.assert_allclose(
        pd.read_csv("fig6a.csv")["mean"], expected.query("metric == 'fnir'")["mean"]
    )
