import json
from pathlib import Path

import numpy as np
import pytest

import localscore as ls

GALLERY = "label,e0,e1\nann,1,0\nann,1,0\n0002,0,1\n=cmd,-1,0\n"


@pytest.fixture
def score(cli):
    Path("g.csv").write_text(GALLERY)
    np.save("p.npy", [[2.0, 0], [0, 3]])

    def run(*options, gallery="g.csv", code=0):
        done = cli("score", "--gallery", gallery, *options, "--json", code=code)
        return done.stderr if code else json.loads(done.stdout)

    return run


def test_search_lists_each_probes_best_subjects(score, cli):
    rows = score("--probes", "p.npy", "--top", 2, "--threshold", 1.5, "--csv", "out.csv")["results"]
    assert [tuple(row.values()) for row in rows] == [
        (0, 1, "ann", 2, True),
        (0, 2, "0002", 0, False),
        (1, 1, "0002", 2, True),
        (1, 2, "=cmd", 0, False),
    ]
    assert "1,2,'=cmd,0.0,False" in Path("out.csv").read_text()
    assert "0002" in cli("score", "--gallery", "g.csv", "--probes", "p.npy").stdout


def test_verification_matches_the_library(score):
    samples = ls.io.read_embeddings("g.csv")
    gallery = ls.Gallery(samples.embeddings, samples.labels, similarity="euclidean")
    options = "--probes", "p.npy", "--similarity", "euclidean", "-k", 2
    Path("claims.txt").write_text("0002\nann\n")
    for given, claimed in [
        (("--claim", "ann"), "ann"),
        (("--claims", "claims.txt"), ["0002", "ann"]),
    ]:
        scores = [row["score"] for row in score(*options, *given)["results"]]
        assert scores == gallery.verify(np.load("p.npy"), claimed, k=2).tolist()


def test_a_saved_gallery_is_updated_only_on_request(score):
    score("--save", "people.gallery")
    changes = "--remove", "ann", "--add", "p.npy", "--add-as", 7
    assert "--update" in score(
        *changes, "--save", "people.gallery", gallery="people.gallery", code=2
    )
    score(*changes, "--probes", "p.npy", gallery="people.gallery")
    assert ls.Gallery.load("people.gallery").subjects.tolist() == ["0002", "=cmd", "ann"]
    score(*changes, "--update", gallery="people.gallery")
    assert ls.Gallery.load("people.gallery").subjects.tolist() == ["0002", "7", "=cmd"]


def test_integer_labels_can_be_named_on_the_command_line(score):
    np.savez("g.npz", embeddings=np.eye(2), labels=[2, 10])
    found = score("--probes", "p.npy", "--remove", 2, "--claim", 10, gallery="g.npz")
    assert [(row["claim"], row["score"]) for row in found["results"]] == [(10, 0), (10, 2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "give --probes"),
        (["--save", "g.csv"], "would be lost"),
        (["--save", "p.npy"], "would be lost"),
        (["--update"], "not a saved gallery"),
        (["--probes", "p.npy", "--csv", "./g.csv"], "also an input"),
        (["--probes", "p.npy", "--csv", "x", "--save", "x"], "two outputs"),
        (["--probes", "p.npy", "--claim", "3"], "3 are not in the gallery"),
        (["--probes", "p.npy", "--claim", "2"], "'0002' and '2'"),
        (["--probes", "p.npy", "-k", 9], "only 4 samples"),
        (["--probes", "absent.npy"], "cannot read absent.npy"),
        (["--claim", "ann", "--save", "x"], "--claim needs --probes"),
    ],
)
def test_mistakes_are_refused_and_inputs_kept(score, options, message):
    assert message in score(*options, code=2)
    assert Path("g.csv").read_text() == GALLERY
