"""The figures that speaker, face and re-ID papers report, from the files of their toolkits."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import naive_metrics as naive
import numpy as np
import pytest

import localscore as ls

X, Y = ls.sim.demo_embeddings(subjects=30)
UNIT = X / np.linalg.norm(X, axis=1, keepdims=True)
ROWS = np.arange(len(Y))
KEYS = np.array([f"s{label}/{row}" for row, label in enumerate(Y)])
FIRST = np.random.default_rng(0).integers(len(Y) - 1, size=400)
SECOND = np.where(np.arange(400) % 2, FIRST + 1, np.roll(FIRST, 1))
MATED = Y[FIRST] == Y[SECOND]


@pytest.fixture
def run(cli):
    np.savez("data.npz", embeddings=X, labels=Y, keys=KEYS, sex=Y % 2)
    sides = (np.char.add(KEYS[side], ".wav") for side in (FIRST, SECOND))
    np.savetxt("trials.txt", np.column_stack([MATED.astype(int), *sides]), fmt="%s")
    return lambda line: json.loads(cli(*line.split(), "--json").stdout)


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
@pytest.mark.parametrize(
    "line", ["metrics trials.txt --embeddings data.npz", "evaluate data.npz --pairs trials.txt"]
)
def test_trials_are_scored_from_embeddings(run, line, similarity):
    found = run(f"{line} --similarity {similarity} --groups sex --far 5%")
    scores = (UNIT[FIRST] * UNIT[SECOND]).sum(axis=1)
    if similarity == "euclidean":
        scores = 1 / (1 + np.linalg.norm(X[FIRST] - X[SECOND], axis=1))
    assert found["min_dcf"] == pytest.approx(naive.min_dcf(scores[MATED], scores[~MATED], 0.01))
    (groups,) = found["groups"]
    rejected = scores <= groups["threshold"]
    expected = [rejected[MATED & (Y[SECOND] % 2 == sex)].mean() for sex in (0, 1)]
    assert groups["frr"]["values"] == pytest.approx(expected)
    assert sum(groups["frr"]["subjects"]) == len(set(Y[FIRST[MATED]]))


def test_distances_failures_folds_and_groups_together(run, cli):
    distances = np.linalg.norm(X[FIRST] - X[SECOND], axis=1).astype(float)
    distances[1] = np.nan
    table = {"same": MATED.astype(int), "distance": distances, "site": Y[FIRST] % 3}
    ls.io.write_table(table, "pairs.csv")
    line = "metrics pairs.csv --folds 4 --groups site --far 5% --rule inclusive --prior 5%"
    found, scores = run(line), np.nan_to_num(-distances, nan=-1e9)
    expected = naive.fold_accuracies(scores, MATED, np.arange(400) // 100)
    assert (found["accuracy"], found["cllr"]) == (pytest.approx(np.mean(expected)), None)
    assert found["min_dcf_threshold"] > 0
    assert sum(found["groups"][0]["far"]["errors"]) == found["tar"][0]["false_accepts"]
    assert "too narrow" in cli(*line.split(), "--plot", "p.png").stdout


@pytest.mark.parametrize("trapezoid", [False, True])
@pytest.mark.parametrize(
    "source",
    [
        "--gallery g.npy --probes p.npy",
        "--scores m.npy --distance",
        "--gallery g.npy --probes p.npy --clusters 2",
    ],
)
def test_retrieval_with_cameras_in_files_of_their_own(run, source, trapezoid):
    probe, cameras, labels = ROWS % 4 == 0, ROWS % 3, np.where(ROWS % 11 == 0, -1, Y)
    scores = UNIT[probe] @ UNIT[~probe].T
    for name, side in (("g", ~probe), ("p", probe)):
        np.save(f"{name}.npy", X[side])
        np.save(f"{name}_cam.npy", cameras[side])
        np.savetxt(f"{name}.txt", labels[side], fmt="%d")
    np.save("m.npy", 1 - scores)
    found = run(
        f"evaluate {source} --gallery-labels g.txt --probe-labels p.txt --gallery-cameras "
        "g_cam.npy --probe-cameras p_cam.npy --closed-set --method baseline --retrieval"
        + " --trapezoid"
        * trapezoid
    )["retrieval"]
    sides = labels[~probe], labels[probe], cameras[~probe], cameras[probe]
    precisions, first = naive.retrieval(scores, *sides, trapezoid=trapezoid)
    assert found["map"] == pytest.approx(precisions.mean())
    assert found["cmc"][:5] == pytest.approx([np.mean(first <= rank) for rank in range(1, 6)])


def test_groups_and_retrieval_reach_every_output(run, cli):
    line = "evaluate data.npz --groups sex --retrieval --splits 3 --method baseline,localscore"
    assert {row["metric"] for row in run(line)["groups"]["gaps"]} == {"fnir", "fpir", "frr", "far"}
    text = cli(*line.split(), "--report", "r.html").stdout
    for shown in (text, Path("r.html").read_text()):
        assert "Retrieval by sample" in shown
        assert "in group 1" in shown


def test_published_splits_are_indices(run):
    order = np.arange(30)[::-1]
    np.save("s.npy", indices := np.array([[0, 1, 2, 3], [4, 9, 11, 20]]))
    Path("all.json").write_text(json.dumps({"TEST_SET": list(map(str, order))}))
    line = "evaluate data.npz --method baseline --replicates 0 --splits"
    for option, subjects in (("", order[::-1]), ("--split-subjects all.json", order)):
        Path("s.json").write_text(json.dumps(subjects[indices].tolist()))
        assert run(f"{line} s.npy {option}")["summary"] == run(f"{line} s.json")["summary"]


def test_gait3d_splits_need_their_list(cli):
    rng = np.random.default_rng(0)
    np.savez("g.npz", embeddings=rng.normal(size=(2000, 4)), labels=np.arange(2000) // 2)
    np.save("s.npy", [np.arange(215)])
    assert "--split-subjects" in cli("evaluate", "g.npz", "--splits", "s.npy", code=2).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate data.npz --pairs trials.txt --method fitted", "--method needs a gallery"),
        ("evaluate --pairs trials.txt", "no scores"),
        ("evaluate data.npz --groups age", "'keys', 'sex'"),
        ("evaluate data.npz --trapezoid", "needs --retrieval"),
        ("evaluate data.npz --data-cameras trials.txt --no-cameras", "cameras to be on"),
        ("metrics other.txt --embeddings data.npz", "no embedding, or there are several, for x"),
        ("metrics other.txt --groups age", "no column 'age'"),
    ],
)
def test_mistakes_are_named(run, cli, line, message):
    Path("other.txt").write_text("x y 1 0.9\nx z 0 0.1\n")
    assert message in cli(*line.split(), code=2).stderr


@pytest.mark.parametrize("flag", [[], ["--json"]])
def test_output_in_a_narrow_encoding(tmp_path, flag):
    (tmp_path / "t.csv").write_text("label,score,g\n1,.9,μ😀\n0,.1,μ😀\n1,.8,b\n0,.2,b", "utf-8")
    command = [sys.executable, "-m", "localscore", "metrics", tmp_path / "t.csv", "--groups", "g"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.run([*command, *flag], env=environment, capture_output=True, check=True)
    assert rb"\u03bc" in printed.stdout
    assert not flag or json.loads(printed.stdout)["groups"][0]["far"]["groups"] == ["b", "μ😀"]


@pytest.fixture
def case(cli, real_data):
    def run(line):
        words = [real_data / "cases" / word if "/" in word else word for word in line.split()]
        done = cli(*words, "--json")
        assert done.read
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize(
    "files",
    [
        "trials/label_then_score.txt",
        "trials/score_then_word.txt",
        "trials/scores --key trials/key_words",
        "trials/scores trials/key_digits",
    ],
)
def test_shared_trials(case, files):
    found = case(f"metrics {files}")
    assert (found["genuine"], found["impostor"]) == (290, 369)
    assert (found["eer"], found["min_dcf"]) == pytest.approx((0.1138, 0.748), abs=5e-4)


def test_shared_self_trials_pairs_and_groups(case):
    assert case("metrics trials/with_self_trials.txt")["genuine"] == 292
    accuracy = case("evaluate pairs/faces.npz --pairs pairs/pairs.txt")["accuracy"]
    assert accuracy == pytest.approx(0.89, abs=0.003)
    (found,) = case("metrics groups/pairs.csv --groups subgroup --far 5%")["groups"]
    rates = found["far"]["values"] + found["frr"]["values"]
    assert rates == pytest.approx([0.0314, 0.0674, 0.5517, 0.3931], abs=5e-5)


@pytest.mark.parametrize(
    "data",
    [
        *(f"kaldi/xvector.{kind} --labels kaldi/utt2spk" for kind in ("ark", "scp", "txt")),
        "records/store.json",
        "records/emb.h5 --labels records/ids.txt",
        "--gallery shapes/gallery_n_1_d.npz --probes shapes/probes_n_1_d.npz",
    ],
)
def test_shared_embeddings(case, data):
    found = case(f"evaluate {data} --closed-set --method baseline")
    assert (found["protocol"]["subjects"], found["protocol"]["probes"]) == (20, 60)
    if "shapes" in data:
        assert found["summary"][-1]["mean"] == pytest.approx(0.9167, abs=5e-5)


def test_shared_folder(real_data, tmp_path):
    with tarfile.open(real_data / "cases/records/one_file_each.tar") as archive:
        archive.extractall(tmp_path, filter="data")
    samples = ls.io.read_embeddings(tmp_path / "emb")
    probe = np.load(real_data / "cases/records/probe.npy")
    scores = ls.Gallery(samples.embeddings, samples.labels).score(probe, method="baseline")[0]
    assert scores[[0, 7]] == pytest.approx([0.6152, 0.2875], abs=5e-5)
