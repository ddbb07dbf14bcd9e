import json
import pickle
import shlex

import numpy as np
import pytest
from typer.testing import CliRunner

import localscore as ls
from localscore.cli import app
from localscore.protocol import evaluation


def halves(noise):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 1, 12)) + noise * rng.normal(size=(60, 8, 12))
    return x[:, :4].reshape(-1, 12), x[:, 4:].reshape(-1, 12), np.arange(60).repeat(4)


UNEVEN = np.r_[np.full(3, 1.6), np.full(9, 0.2)]


def evaluated(noise, **options):
    x, probes, y = halves(noise)
    return ls.evaluate(ls.Gallery(x, y), probes, y, **{"splits": 3, "fpir": 0.05} | options)


def test_it_looks_across_poolings_and_comes_first(tmp_path):
    report = evaluated(UNEVEN, pooling=["min", "plda"], method=["baseline", "localscore"])
    chosen = report.recommendation()
    assert chosen.setting[1:3] == ("plda", "baseline")
    assert chosen.value < chosen.baseline / 2
    assert report.to_text().startswith("Recommendation\n  Use baseline (plda pooling)")
    assert next(iter(report.tables().record())) == "recommendation"
    report.save(tmp_path / "report.npz")
    for copy in (ls.Report.load(tmp_path / "report.npz"), pickle.loads(pickle.dumps(report))):
        assert str(copy.recommendation()) == str(chosen)
    x, probes, y = halves(UNEVEN)
    names = {"gallery": ls.Gallery(x, y), "probes": probes, "probe_labels": y}
    assert eval(chosen.call(), names).threshold == pytest.approx(chosen.threshold)


def test_the_simpler_of_two_that_cannot_be_told_apart_wins():
    nudge = ls.scoring.Boost("nudge", lambda top, nearest: nearest[:, 0] / 10)
    reports = (evaluated(0.6, method=[nudge, "constant"], rng=seed) for seed in range(30))
    report = next(one for one in reports if one.gains()["gain"][0] > 0)
    assert report.gains()["verdict"][0] == "can't tell"
    chosen = report.recommendation()
    assert chosen.best.method == "nudge"
    assert chosen.setting.method == "baseline"
    assert "can't tell the two apart" in str(chosen)
    assert report.recommendation(0).setting.method == "nudge"
    assert evaluated(0.01).recommendation().setting.method == "baseline"


def test_without_open_set_rates_it_goes_by_tar():
    chosen = evaluated(UNEVEN, fpir=None, splits=None, far=0.01).recommendation()
    assert chosen.setting.method == "learned"
    assert "fpir=None, far=0.01" in chosen.call()


def test_learned_is_left_out_by_default_where_it_would_take_long(monkeypatch):
    monkeypatch.setattr(evaluation, "_MOST_WORK", 1e3)
    report = evaluated(UNEVEN)
    assert "learned" not in set(report.summary()["method"])
    assert "left out" in report.notes[0]
    assert set(evaluated(UNEVEN, method="learned").summary()["method"]) == {"learned"}


@pytest.mark.parametrize("background", [[], ["--background", "others.npz"]])
def test_its_command_deploys_its_threshold(background, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, probes, y = halves(UNEVEN)
    np.savez("my gallery.npz", embeddings=x[y < 40], labels=y[y < 40])
    np.savez("probes.npz", embeddings=probes[y < 50], labels=y[y < 50])
    np.savez("others.npz", embeddings=x[y >= 50], labels=y[y >= 50])

    def run(*words):
        result = CliRunner().invoke(app, [*words, "--json"], catch_exceptions=False)
        return json.loads(result.stdout)

    files = ["--gallery", "my gallery.npz", "--probes", "probes.npz", *background]
    chosen = run("evaluate", *files, "--fpir", "5%")["recommendation"]
    assert chosen["method"] == "learned"
    saved = run(*shlex.split(chosen["command"])[1:])
    assert saved["calibration"]["threshold"] == pytest.approx(chosen["threshold"])
    search = "score", "--gallery", "watchlist.npz", "--probes", "probes.npz"
    even, rare = (run(*search, *more)["results"] for more in ([], ["--enrolled-share", "1%"]))
    assert all(
        0 <= b["probability"] <= a["probability"] <= 1 for a, b in zip(even, rare, strict=True)
    )
