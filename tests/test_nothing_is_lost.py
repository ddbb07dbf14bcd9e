import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import localscore as ls

pytestmark = pytest.mark.filterwarnings("ignore:.*falls back")


@pytest.fixture
def data(cli):
    x, y = ls.sim.demo_embeddings(40, 8)
    np.savez("data.npz", embeddings=x, labels=y, quality=np.arange(320) % 3 + 1.0)
    return x, y


def test_the_watchlist_job_on_the_command_line(cli, data):
    cli(
        "score",
        "--gallery",
        "data.npz",
        "--method",
        "double",
        "--fpir",
        "1%",
        "--save",
        "people.npz",
    )
    np.save("new.npy", np.r_[data[0][:1], np.random.default_rng(5).normal(size=(9, 32))])
    found = json.loads(
        cli("score", "--gallery", "people.npz", "--probes", "new.npy", "--json").stdout
    )
    assert found["method"] == "double"
    assert [(row["accepted"], row["subject"]) for row in found["results"][:2]] == [
        (True, 0),
        (False, "unknown"),
    ]
    run = cli("score", "--gallery", "people.npz", "--add", "new.npy", "--add-as", 99, "--update")
    assert "the threshold for FPIR 1% moved from" in run.stderr


def test_a_fixed_threshold_is_not_applied_to_a_guessed_method(cli, data):
    gallery = ls.Gallery(*data)
    gallery.fit()
    gallery.save("people.npz")
    search = "score", "--gallery", "people.npz", "--probes", "data.npz", "--threshold", 2
    assert "say with --method" in cli(*search, code=2).stderr
    cli(*search, "--method", "fitted")


def test_updates_at_once_are_all_kept(data):
    ls.Gallery(*data).save("people.npz")
    np.save("new.npy", data[0][:2] + 0.1)
    command = [sys.executable, "-m", "localscore", "score", "--gallery", "people.npz", "--update"]
    with ls.Gallery.updating("people.npz") as gallery:
        others = [
            subprocess.Popen([*command, "--add", "new.npy", "--add-as", n]) for n in ("71", "72")
        ]
        with pytest.raises(subprocess.TimeoutExpired):
            others[0].wait(2)
        gallery.add(data[0][:1], 70)
    assert [one.wait() for one in others] == [0, 0]
    assert ls.Gallery.load("people.npz").subjects[-3:].tolist() == [70, 71, 72]


WRITERS = {
    "gallery": "score --gallery data.npz --save",
    "sweep": "sweep --set classes=10 --trials 2 --out",
    "statistics": "predict data.npz --splits 2 --save",
    "results": "score --gallery data.npz --probes data.npz --csv",
    "latex": "evaluate data.npz --splits 2 --method baseline --latex",
}


@pytest.mark.parametrize("kind", WRITERS)
def test_an_output_replaces_only_its_own_kind(cli, data, kind):
    np.savez("embeddings.npz", embeddings=data[0], labels=data[1])
    pd.DataFrame(data[0]).assign(label=data[1]).to_csv("embeddings.csv", index=False)
    cli(*WRITERS[kind].split(), "own.npz")
    cli(*WRITERS[kind].split(), "own.npz")
    for other in WRITERS.keys() - {kind}:
        for name in ("own.npz", "embeddings.npz", "embeddings.csv"):
            before = Path(name).read_bytes()
            assert "--force" in cli(*WRITERS[other].split(), name, code=2).stderr
            assert Path(name).read_bytes() == before
    cli(*WRITERS[kind].split(), "embeddings.npz", "--force")


def test_a_report_does_not_change_with_the_callers_array(data):
    x, y = data
    probes = x[1::2].copy()
    reports = [
        ls.evaluate(ls.Gallery(x[::2], y[::2]), p, y[1::2], splits=2) for p in (probes, x[1::2])
    ]
    probes[:] = probes[::-1]
    for ours, theirs in zip(*(report.curves().values() for report in reports), strict=True):
        assert_array_equal(ours.impostor, theirs.impostor)


@pytest.mark.parametrize("digits", ["%.8g", "%.6f", "%.4f"])
def test_a_gallerys_own_export_is_a_leak(cli, data, digits):
    table = pd.DataFrame(data[0]).add_prefix("e").assign(label=data[1])
    table.to_csv("export.csv", index=False, float_format=digits)
    assert (
        "leak" in cli("evaluate", "--gallery", "data.npz", "--probes", "export.csv", code=2).stderr
    )


@pytest.mark.parametrize(("first", "second"), [("Ann{}", "ann{}"), ("{:03}", "{}")])
def test_labels_spelled_almost_alike_stop_the_run(cli, data, first, second):
    x, y = data
    np.savez("g.npz", embeddings=x[::2], labels=[first.format(one) for one in y[::2]])
    np.savez("p.npz", embeddings=x[1::2], labels=[second.format(one) for one in y[1::2]])
    run = (
        "evaluate",
        "--gallery",
        "g.npz",
        "--probes",
        "p.npz",
        "--splits",
        2,
        "--method",
        "baseline",
    )
    assert f"'{first.format(0)}' and '{second.format(0)}'" in cli(*run, code=2).stderr
    found = json.loads(cli(*run, "--similar-labels", "same", "--json").stdout)
    assert found["protocol"]["non_mated_probes"] == 0
    add = (
        "score",
        "--gallery",
        "g.npz",
        "--add",
        "p.npz",
        "--add-as",
        second.format(1),
        "--save",
        "s.npz",
    )
    assert "almost alike" in cli(*add, code=2).stderr
    cli(*add, "--similar-labels", "distinct")
    assert len(ls.Gallery.load("s.npz").subjects) == 41


def test_nameless_strangers_are_each_their_own_subject(data):
    x, y = data
    gallery, names = ls.Gallery(x[:160:2], y[:160:2].astype(str)), y[1::2].astype(str)
    report = ls.evaluate(gallery, x[1::2], np.where(y[1::2] < 20, names, "unknown"))
    assert report.protocol["nameless_probes"] == 80
    assert len(set(report._source.experiment.person)) == 20 + 80


def test_added_samples_bring_their_own_weights(cli, data):
    np.savez("new.npz", embeddings=data[0][:2] + 0.1, labels=[50, 50], quality=[7.0, 9.0])
    cli(
        "score",
        "--gallery",
        "data.npz",
        "--weights",
        "quality",
        "--add",
        "new.npz",
        "--save",
        "s.npz",
    )
    assert sorted(ls.Gallery.load("s.npz").enrolled.weights[-2:]) == [7, 9]


def test_undeclared_distances_are_refused_in_python(data):
    x, y = data
    distances = 1 - x[1::2] @ x[::2].T
    with pytest.raises(ValueError, match="distance"):
        ls.evaluate(ls.ScoreGallery(y[::2]), distances, y[1::2])
    same = y[1::2, None] == y[::2]
    with pytest.raises(ValueError, match="distance"):
        ls.metrics.tar_at_far(distances[same], distances[~same])


def test_a_damaged_cache_is_compiled_anew(tmp_path):
    script = "import numpy as np; from localscore.scoring.methods.base import clamp\n"
    script += "print(clamp(-np.ones((1, 3)), np.ones((1, 3))))"

    def run():
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", script], env=settings, text=True)

    assert run() == "[3]\n"
    for pattern in ("*.nbc", "*.nbi"):
        file = next(tmp_path.rglob(pattern))
        stored = file.read_bytes()
        file.write_bytes(stored[:200] + bytes(len(stored) // 2) + stored[200 + len(stored) // 2 :])
        assert run() == "[3]\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_beside_a_thread_that_is_adding(data):
    import multiprocessing

    gallery, stop = ls.Gallery(*data), threading.Event()

    def work():
        gallery.add(data[0][:1], 99)
        gallery.search(data[0][:1])

    work()
    thread = threading.Thread(target=lambda: [work() for _ in iter(stop.is_set, True)])
    thread.start()
    children = [
        multiprocessing.get_context("fork").Process(target=work, daemon=True) for _ in range(8)
    ]
    for child in children:
        child.start()
    stop.set()
    thread.join()
    for child in children:
        child.join(20)
    assert [child.exitcode for child in children] == [0] * 8
