"""What ``evaluate`` recommends is what ``score`` then does."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

import localscore as ls

X, Y = ls.sim.demo_embeddings(80, 8)
FIRST = np.arange(len(Y)) % 2 == 0
QUICK = "--splits", 2, "--replicates", 0, "--fpir", "5%"


@pytest.fixture
def evaluate(cli):
    names = np.where(Y < 60, Y.astype(str), "unknown")
    np.savez("all.npz", embeddings=X, labels=Y, group=Y % 2)
    np.savez("g.npz", embeddings=X[FIRST & (Y < 60)], labels=Y[FIRST & (Y < 60)])
    np.savez("p.npz", embeddings=X[~FIRST], labels=names[~FIRST])
    np.save("p.npy", X[~FIRST])
    np.savetxt("p.txt", Y[~FIRST], "%d")
    return lambda *options: json.loads(cli("evaluate", *options, "--json").stdout)


@pytest.mark.parametrize("method", ["localscore", "fitted", "learned"])
def test_one_files_thresholds_are_those_of_a_gallery_of_all_of_it(evaluate, method):
    found = evaluate("all.npz", *QUICK, "--far", "1%", "--method", method)
    calibration = ls.Gallery(X, Y).calibrate(0.05, 0.01, method)
    thresholds = [row["threshold"] for row in found["summary"][:2]]
    assert thresholds == pytest.approx([calibration.threshold, calibration.far_threshold])
    (audit,) = evaluate("all.npz", *QUICK, "--method", method, "--threshold", thresholds[0])[
        "audit"
    ]
    assert 0.02 < audit["fpir"] <= 0.05
    assert (audit["fnir"] is None) == (method != "localscore")


@pytest.mark.parametrize(
    "data",
    [
        "all.npz",
        "--gallery g.npz --probes p.npz",
        "--gallery g.npz --probes p.npy --probe-labels p.txt",
    ],
)
def test_the_recommended_command_sets_the_recommended_threshold(evaluate, cli, data):
    chosen = evaluate(*data.split(), "--replicates", 0, "--fpir", "5%")["recommendation"]
    cli(*shlex.split(chosen["command"])[1:])
    saved = ls.Gallery.load("watchlist.npz").calibration
    assert saved.threshold == pytest.approx(chosen["threshold"])


@pytest.mark.parametrize("options", [["--fpir", "0.01%"], ["--clusters", 2]])
def test_no_command_is_offered_where_there_is_no_threshold(evaluate, options):
    found = evaluate("all.npz", *QUICK[:4], "--method", "localscore", *options)
    assert found["recommendation"]["threshold"] is found["recommendation"]["command"] is None
    assert any("no threshold to deploy" in note for note in found["notes"])


def test_groups_and_retrieval_reach_the_files(evaluate, tmp_path):
    files = "--csv", "rates.csv", "--latex", "rates.tex"
    found = evaluate("all.npz", *QUICK, "--groups", "group", "--retrieval", *files)
    table = pd.read_csv("rates.csv")
    assert table.query("metric == 'map'")["mean"].item() == pytest.approx(found["retrieval"]["map"])
    assert table["group"].count() == len(found["groups"]["rates"])
    assert all(word in (tmp_path / "rates.tex").read_text() for word in ("mAP", "by group"))


def test_the_demos_page_shows_its_call_apart(cli, tmp_path):
    cli("evaluate", "--demo", *QUICK, "--method", "baseline", "--report", "page.html")
    assert "<pre>deployed.calibrate(" in (tmp_path / "page.html").read_text()
