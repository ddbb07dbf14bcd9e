import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import localscore as ls

QUICK = "--splits", 3, "--replicates", 100, "--method", "baseline,localscore"
OPTIONS = {"splits": 3, "method": ["baseline", "localscore"]}
EMBEDDINGS, LABELS = ls.sim.demo_embeddings(40, 8)
ENROLLED = np.arange(len(LABELS)) % 2 == 0
G, P = (EMBEDDINGS[ENROLLED], LABELS[ENROLLED]), (EMBEDDINGS[~ENROLLED], LABELS[~ENROLLED])
SIDES = "--gallery", "g.npz", "--probes", "p.npz"


@pytest.fixture
def run(cli):
    for name, (embeddings, labels) in {"all": (EMBEDDINGS, LABELS), "g": G, "p": P}.items():
        extras = {"quality": embeddings[:, 0] + 1, "video": np.arange(len(labels)) // 2}
        np.savez(name, embeddings=embeddings, labels=labels, **extras)
    return lambda *options: json.loads(cli("evaluate", *QUICK, *options, "--json").stdout)


def agrees(found, gallery, probes=P, **options):
    expected = ls.evaluate(gallery, *probes, **OPTIONS | options).summary()
    return [row["mean"] for row in found["summary"]] == pytest.approx(expected["mean"].tolist())


def test_one_file_is_halved_by_the_seed(run):
    half = ls.protocol.enrol_half(EMBEDDINGS, LABELS, rng=7)
    gallery = ls.Gallery(EMBEDDINGS[half], LABELS[half])
    assert agrees(run("all.npz", "--seed", 7), gallery, (EMBEDDINGS[~half], LABELS[~half]), rng=7)


@pytest.mark.parametrize(
    ("flags", "building", "options"),
    [
        ("--k 1:2,4 --pooling max --pooling min", {}, {"k": [1, 2, 4], "pooling": ["max", "min"]}),
        (
            "--rank 5 --rule inclusive --non-mated 30% --fpir 10% --far 0.05 --eer",
            {},
            {
                "rank": 5,
                "rule": "inclusive",
                "non_mated": 0.3,
                "fpir": 0.1,
                "far": 0.05,
                "eer": True,
            },
        ),
        ("--similarity euclidean --clusters 2", {"similarity": "euclidean", "clusters": 2}, {}),
        ("--pooling evm --evm-tail 9", {}, {"pooling": ls.scoring.Evm(9)}),
        ("--weights Quality", {"weights": G[0][:, 0] + 1}, {}),
        ("--probe-templates video", {}, {"probe_templates": np.arange(len(P[1])) // 2}),
    ],
)
def test_options_reach_the_library(run, flags, building, options):
    assert agrees(run(*SIDES, *flags.split()), ls.Gallery(*G, **building), **options)


def test_own_splits_templates_and_saved_galleries(run):
    Path("splits.txt").write_text("1 2 3\n4 5\n")
    np.savez("t.npz", embeddings=G[0][::-4], labels=G[1][::-4])
    gallery = ls.Gallery(*G, templates=G[0][3::4])
    found = run(*SIDES, "--splits", "splits.txt", "--templates", "t.npz")
    assert agrees(found, gallery, splits=[[1, 2, 3], [4, 5]], pooling=["center", "template"])
    gallery = ls.Gallery(*G, similarity="euclidean")
    gallery.save("saved")
    assert agrees(run("--gallery", "saved", "--probes", "p.npz"), gallery)


def test_a_head_weights_the_gallery(run):
    head = ls.recognizability.Head().fit(*ls.sim.demo_embeddings(30, 8, rng=1))
    head.save("head.npz")
    found = run(*SIDES, "--head", "head.npz", "--aggregation", "weight")
    weighting = ls.recognizability.Weighting(head, "weight")
    assert agrees(found, ls.Gallery(*G), recognizability=weighting)


def test_text_probes_match_an_integer_gallery(run):
    labels = np.where(P[1] < 5, "stranger", P[1].astype(str))
    pd.DataFrame(P[0]).assign(label=labels).to_csv("p.csv")
    found = run("--gallery", "g.npz", "--probes", "p.csv", "--splits", 0)
    assert (found["protocol"]["non_mated_probes"], found["protocol"]["splits"]) == (20, 0)


def test_reid_file_uses_cameras_and_drops_junk(run):
    labels, cameras = np.where(np.arange(160) == 0, -1, G[1]), np.arange(160) % 3
    sides = {"gallery": (G[0], labels, cameras), "query": (*P, cameras[::-1])}
    names = ("f", "label", "cam")
    savemat("r.mat", {f"{s}_{n}": v for s in sides for n, v in zip(names, sides[s], strict=True)})
    found = run("r.mat")
    assert found["protocol"]["junk_gallery_samples"] == 1
    assert agrees(found, ls.Gallery(G[0], labels, cameras=cameras), probe_cameras=cameras[::-1])


def test_a_matrix_of_distances_must_be_declared(run, cli):
    distances = np.linalg.norm(P[0][:, None] - G[0], axis=2)
    pd.DataFrame(distances, P[1], G[1]).to_csv("d.csv")
    assert "--distance" in cli("evaluate", "--scores", "d.csv", code=2).stderr
    np.savez("d.npz", distances=distances, gallery_labels=G[1], probe_labels=P[1])
    gallery = ls.Gallery(*G, similarity="euclidean")
    assert agrees(run("--scores", "d.csv", "--distance"), gallery, pooling="mean")
    assert agrees(run("d.npz"), gallery, pooling="mean")


def test_modalities_are_fused(run):
    np.savez("g2.npz", embeddings=G[0][:, :9], labels=G[1])
    np.savez("p2.npz", embeddings=P[0][:, :9], labels=P[1])
    flags = "--modality a=g.npz,p.npz --modality b=g2.npz,p2.npz --fusion-weight a=3,b=1"
    found = run(*flags.split(), "--similarity", "b=euclidean")
    galleries = {"a": ls.Gallery(*G), "b": ls.Gallery(G[0][:, :9], G[1], similarity="euclidean")}
    probes = {"a": P[0], "b": P[0][:, :9]}, P[1]
    assert agrees(found, galleries, probes, fusion_weights={"a": 3, "b": 1})


def test_clusters_report_the_share_kept_and_the_time(run, cli):
    text = cli("evaluate", *SIDES, *QUICK, "--clusters", "1,all").stdout
    assert "% gallery  Search ms" in text
    rows = [line.split()[:2] for line in text.splitlines() if " baseline  " in line]
    assert rows == [["1", "25.0"], ["all", "100.0"]]


def test_the_demo_is_labelled_in_every_output(run, cli):
    files = "--csv", "t.csv", "--latex", "t.tex"
    assert "generated demo data" in cli("evaluate", "--demo", *QUICK, *files).stdout
    assert all("generated demo data" in Path(name).read_text() for name in files[1::2])
    found, table = run("--demo"), pd.read_csv("t.csv")
    assert found["generated"]
    assert table["gain"].dropna().tolist() == pytest.approx([row["gain"] for row in found["gains"]])


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_keeps_markup_as_text(run):
    name = r"<script>$\bad$</script>"
    found = run("--modality", f"{name}=all.npz", "--report", "r.html")
    page = Page("r.html")
    assert "script" not in page.tags
    assert name in page.text
    assert found["verdict"][0] in page.text
    assert len(page.sources) == 6
    assert all(source.startswith("data:image/png") for source in page.sources)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "give DATA"),
        ("--gallery g.npz", "give DATA"),
        ("all.npz --demo", "cannot be used together"),
        ("all.npz --csv all.npz", "also an input"),
        ("all.npz --plots all.npz", "it is a file"),
        ("all.npz --k 0", "whole numbers from 1"),
        ("all.npz --method best", "unknown method"),
        ("all.npz --distance", "for a score matrix"),
        ("all.npz --templates g.npz", "separate gallery and probes"),
        ("all.npz --weights size", "'quality', 'video'"),
        ("all.npz --splits absent.txt", "cannot read absent.txt"),
        ("--gallery all.npz --probes p.npz", "--allow-overlap"),
        ("--modality a=all.npz --modality b=g.npz", "different labels"),
    ],
)
def test_mistakes_get_one_plain_line(run, cli, flags, message):
    done = cli("evaluate", *flags.split(), code=2)
    assert message in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)


def test_the_page_opens_with_what_to_do(cli):
    x, y = ls.sim.demo_embeddings(60, 8)
    np.savez("people.npz", embeddings=x, labels=y, site=y % 2)
    cli("evaluate", "people.npz", "--splits", 3, "--groups", "site", "--report", "page.html")
    opening, rest = Path("page.html").read_text().split("</section>")
    assert opening.count("<p>") <= 6
    for words in ("<p>Use ", "in 1,000 searches", "Between groups", "<pre>localscore score"):
        assert words in opening
    assert "<dt>fitted</dt>" in rest
    assert '<th>Setting</th><th>Metric</th><th class="number">Gain</th><th>Verdict</th>' in rest
