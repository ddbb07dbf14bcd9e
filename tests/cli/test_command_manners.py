"""What all commands share: rates, warnings, rows named in errors, and text in a terminal."""

import json
import sys

import numpy as np
import pytest

from localscore.cli import _output
from localscore.theory.gain import Gain


@pytest.fixture
def samples(cli):
    rng = np.random.default_rng(0)
    labels = np.arange(12).repeat(6)
    embeddings = rng.normal(size=(12, 8))[labels] + 0.5 * rng.normal(size=(72, 8))
    np.savez("data.npz", embeddings=embeddings, labels=labels)
    return {"embeddings": embeddings, "labels": labels}


@pytest.mark.parametrize("command", ["evaluate", "predict"])
def test_a_zero_vector_is_named_by_its_row_in_the_file(cli, samples, command):
    samples["embeddings"][[40, 71]] = 0
    np.savez("data.npz", **samples)
    assert "zero vectors in rows 40, 71 " in cli(command, "data.npz", code=2).stderr
    cli(command, "data.npz", "--similarity", "euclidean", "--splits", 2)


@pytest.mark.parametrize("command", ["evaluate", "predict"])
def test_a_leak_is_named_by_its_rows_in_the_file(cli, samples, command):
    samples["embeddings"][66:] = samples["embeddings"][66]
    np.savez("data.npz", **samples)
    assert "(probe rows 69, 70, 71, from 0)" in cli(command, "data.npz", code=2).stderr
    cli(command, "data.npz", "--allow-overlap", "--splits", 2)


@pytest.mark.filterwarnings("default")
def test_a_warning_is_one_plain_line(cli, samples):
    run = cli("score", "--gallery", "data.npz", "--probes", "data.npz", "--method", "fitted")
    (line,) = (line for line in run.stderr.splitlines() if not line.startswith("Read "))
    assert line.startswith("Warning: 'fitted' falls back")


def test_a_huge_top_is_refused_by_name(cli, samples):
    run = cli("score", "--gallery", "data.npz", "--probes", "data.npz", "--top", 10**12, code=2)
    assert "only 12 subjects" in run.stderr


def test_a_listing_past_memory_is_refused(cli, samples, monkeypatch):
    monkeypatch.setattr("localscore._machine.available_memory", lambda: 10**6)
    np.save("many.npy", np.ones((20_000, 8)))
    run = cli("score", "--gallery", "data.npz", "--probes", "many.npy", "--top", 12, code=2)
    assert "lower --top" in run.stderr


def test_sweep_takes_rates_as_the_other_commands_do(cli):
    text = cli("sweep", "--fpir", "1%,0.05", "--far", "1%", "--trials", 1).stdout
    assert all(part in text for part in ("@1%FPIR", "@5%FPIR", "@1%FAR", "1 trial, "))
    assert "give it as --k" in cli("sweep", "--set", "k=3", code=2).stderr


def test_recognizability_takes_rates_in_per_cent(cli, samples):
    tables = [
        json.loads(cli("recognizability", "evaluate", "data.npz", "--json", *rates).stdout)
        for rates in (["--fmr", "1%,10%"], ["--fmr", 0.01, "--fmr", 0.1])
    ]
    assert tables[0] == tables[1]


def test_a_printed_threshold_gives_the_printed_rate(cli):
    np.savetxt("genuine.txt", [0.9])
    np.savetxt("impostor.txt", [0.123456449, 0.1])
    row = cli("metrics", "genuine.txt", "impostor.txt", "--far", "1%").stdout.splitlines()[7]
    assert float(row.split()[3]) == 0.123456449


def test_a_score_matrix_given_as_data_gets_a_hint(cli, tmp_path):
    (tmp_path / "m.csv").write_text("label,s0,s0,s1,s1\ns0,0.9,0.8,0.1,0.2\n")
    assert "--scores" in cli("evaluate", "m.csv", code=2).stderr


def test_only_sentences_wrap_and_only_in_a_terminal(capsys, monkeypatch):
    text = "  one two three four five six\nname    a row that is too wide"
    monkeypatch.setenv("COLUMNS", "20")
    _output.print_text(text)
    assert capsys.readouterr().out == f"{text}\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    _output.print_text(text)
    assert capsys.readouterr().out.splitlines() == [
        "  one two three four",
        "    five six",
        "name    a row that is too wide",
    ]


def test_a_vanishing_gain_has_no_minus_sign():
    assert str(Gain(-1e-9, -0.01, 0.01, 0.5, 0.5)) == "+0.0 (-1.0 to +1.0)"


@pytest.mark.parametrize("group", [[], ["recognizability"]])
def test_no_command_is_described_by_half_a_sentence(cli, monkeypatch, group):
    monkeypatch.setenv("COLUMNS", "80")
    listed = cli(*group, "--help").stdout.partition("Commands:")[2]
    assert "evaluate" in listed
    assert "..." not in listed


def test_statistics_saved_under_any_name_are_read_back(cli, samples):
    first = cli("predict", "data.npz", "--splits", 5, "--save", "stats.txt")
    assert cli("predict", "stats.txt").stdout.split()[:3] == first.stdout.split()[:3]


def test_tiny_data_are_refused_in_terms_of_the_data(cli, samples):
    for name, rows in {"few.npz": np.s_[:30:3], "three.npz": np.s_[:18]}.items():
        np.savez(name, **{key: values[rows] for key, values in samples.items()})
    assert "too few probes" in cli("predict", "few.npz", "--k", "1,2", code=2).stderr
    assert "there are 3;" in cli("recognizability", "evaluate", "three.npz", code=2).stderr


def test_an_error_is_one_line_that_cannot_steer_the_terminal(cli):
    message = cli("evaluate", "two\nlines\x1b[2J.npz", code=2).stderr
    assert message.startswith("Error: cannot read two lines\\x1b[2J.npz")
    assert message.count("\n") == 1
