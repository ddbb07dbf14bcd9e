import itertools
import json

import naive_recognizability as naive
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import localscore as ls
from localscore import recognizability as recog
from localscore.recognizability.assessment.gains import Redraws
from localscore.recognizability.assessment.pairs import Pairs
from localscore.sim import ViewClusters

MODEL = ViewClusters(classes=20, samples=8, dimensions=64, spread=0.3, sigma=0.5)
ROWS, NAMES, QUALITY = MODEL.identities(0)
GUESS = recog.Prediction(QUALITY, QUALITY - 0.5)


def test_areas_match_a_direct_count():
    rows, names, quality = ROWS[:40], NAMES[:40], QUALITY[:40]
    result = recog.assess(rows, names, GUESS.take(slice(40)), fmr=0.1, limit=1)
    pairs = np.array(list(itertools.combinations(range(40), 2)))
    scores = np.array([naive.cosine(*rows[pair]) for pair in pairs])
    mated = np.equal(*names[pairs].T)
    wrong = scores[mated] <= np.sort(scores[~mated])[::-1][(~mated).sum() // 10]
    worse = quality[pairs[mated]].min(axis=1)
    area = np.mean([wrong[worse >= level].mean() for level in worse])
    row = result.quality.set_index("source").loc["predicted CCS"]
    assert (row["fnmr"], row["area"]) == pytest.approx((wrong.mean(), area))


def test_good_scores_beat_the_baselines():
    result = recog.assess(ROWS, NAMES, GUESS, quality={"<b>$x$": -QUALITY}, fmr=[0.01, 1e-6])
    first = result.quality.query("fmr == 0.01").set_index("source")
    area = first["area"]
    assert area["true CCS"] < area["predicted CCS"] < area["random"] < area["<b>$x$"]
    assert first.loc["true CCAS", "spearman_ccas"] == pytest.approx(1)
    tar = result.templates.query("fmr == 0.01").set_index(["source", "aggregation"])["tar"]
    assert tar["predicted", "both"] > tar["none", "average"]
    assert not result.templates.query("fmr == 1e-6")["resolved"].any()
    assert "1e-6*" in repr(result)
    assert "&lt;b&gt;" in result._repr_html_()
    ax = ls.figures.plot_rejection(result, ax=Figure().subplots())
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert lines[r"<b>\$x\$"][0] == first["fnmr"].iloc[0]


def test_cross_predict_never_uses_a_samples_own_identity():
    seen = []

    class Watched(recog.Head):
        def predict(self, embeddings):
            seen.append(self.has_seen(embeddings))
            return super().predict(embeddings)

    found = recog.cross_predict(ROWS, NAMES, head=Watched("linear"))
    assert seen == [False] * 5
    assert np.corrcoef(found.ccs, QUALITY)[0, 1] > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fmr": 5}, "between 0 and 1"),
        ({"limit": 0}, "limit"),
        ({"templates": np.arange(160) % 2}, "several identities"),
        ({"templates": NAMES}, "no mated pair of templates"),
        ({"quality": {"norm": QUALITY}}, "rename"),
        ({"pairs": ([0], [1], [1])}, "each sample's template"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        recog.assess(ROWS, NAMES, GUESS, **options)


@pytest.fixture
def run(cli, tmp_path):
    paths = np.array([f"{row}.jpg" for row in range(len(ROWS))])
    extras = {"template": np.arange(len(ROWS)) // 4, "paths": paths, "sharpness": QUALITY}
    np.savez(tmp_path / "data.npz", embeddings=ROWS, labels=NAMES, **extras)

    def command(line, code=0):
        done = cli("recognizability", *line.split(), *["--json"] * (not code), code=code)
        return done.stderr if code else json.loads(done.stdout)

    return command


@pytest.mark.parametrize("flag", ["", "--calibrate"])
def test_commands_from_labels_to_tables(run, cli, tmp_path, flag):
    assert run(f"label data.npz --out true.csv {flag}")["usable"] == 160
    assert run("split data.npz --train train.npz --test test.npz")["test_identities"] == 5
    assert run(f"fit train.npz --out head.npz {flag}")["spearman_ccs"] > 0.3
    run("predict test.npz --head head.npz --out scores.csv")
    pd.read_csv("scores.csv")[::-1].to_csv("reversed.csv", index=False)
    run("aggregate test.npz --scores reversed.csv --out templates.npz")
    test, built = np.load("test.npz"), np.load("templates.npz")
    weighting = recog.Weighting(recog.Head.load("head.npz"))
    expected = weighting.templates(test["embeddings"], test["template"])[0]
    np.testing.assert_allclose(built["embeddings"], expected, atol=1e-6)
    np.testing.assert_array_equal(built["labels"], built["templates"] // 2)
    found = run("evaluate test.npz --head head.npz --quality sharpness --fmr 0.1 --out results")
    assert found["protocol"]["calibrated"] == bool(flag)
    assert [row["source"] for row in found["quality"]][:3] == ["random", "norm", "sharpness"]
    assert len(pd.read_csv("results/templates.csv")) == 10
    text = cli("recognizability", "evaluate", "test.npz", "--scores", "scores.csv").stdout
    assert "Template TAR" in text


def test_commands_refuse_what_would_mislead(run):
    run("fit data.npz --out head.npz --kind linear")
    assert "flatter" in run("evaluate data.npz --head head.npz", 2)
    assert "would be lost" in run("fit data.npz --out data.npz", 2)
    assert "--head or --scores" in run("aggregate data.npz --out t.npz", 2)
    assert "sharpness" in run("evaluate data.npz --quality blur", 2)
    pd.DataFrame({"label": NAMES[::-1], "ccs": QUALITY, "ccas": QUALITY}).to_csv("s.csv")
    assert "another order" in run("evaluate data.npz --scores s.csv", 2)


def test_ijb_layout_needs_no_labels(run, tmp_path):
    templates, media = 7 + np.arange(160) // 4, np.arange(160) // 3
    pairs = np.array(
        [(a, b, (a - 7) // 2 == (b - 7) // 2) for a in range(7, 47, 2) for b in range(8, 47, 2)]
    )
    np.save("features.npy", ROWS)
    np.savetxt("pairs.txt", pairs, fmt="%d")
    np.savetxt("meta.txt", np.c_[np.arange(160), templates, media], fmt="%d.jpg %d %d")
    found = run(
        "evaluate features.npy --ijb-meta meta.txt --ijb-pairs pairs.txt --fmr 0.05 --plot erc.png"
    )
    means = naive.aggregate(ROWS, templates, QUALITY, QUALITY, "average", media)
    scores = np.array([naive.cosine(*means[pair - 7]) for pair in pairs[:, :2]])
    expected = ls.metrics.tar_at_far(scores[pairs[:, 2] == 1], scores[pairs[:, 2] == 0], 0.05)
    assert found["templates"][0]["tar"] == expected.value
    assert found["protocol"]["identities"] == 20
    assert (tmp_path / "erc.png").stat().st_size
    run("aggregate features.npy --ijb-meta meta.txt --method average --out templates.npz")
    np.testing.assert_allclose(np.load("templates.npz")["embeddings"], means, atol=1e-6)


def test_the_verdict_follows_the_gain():
    templates = np.arange(len(ROWS)) // 2
    good, bad = (
        recog.assess(ROWS, NAMES, recog.Prediction(q**4, q), templates=templates, fmr=0.01)
        for q in (QUALITY, 1.01 - QUALITY)
    )
    assert (good.helps, bad.helps) == (True, False)
    assert good.verdict().endswith("use it.")
    assert "It hurts" in repr(bad)
    rows = good.templates
    assert ((rows["low"] <= rows["gain"]) & (rows["gain"] <= rows["high"])).all()


def test_redrawn_tars_match_repeating_the_pairs():
    rng, owners = np.random.default_rng(0), np.arange(60) // 3
    pairs = Pairs.among(owners, rng)
    genuine, impostor = rng.normal(2, size=60), rng.normal(size=len(pairs.mated) - 60)
    redraws = Redraws(pairs, owners, rng)
    found = redraws.tars(genuine, impostor, [0.05])[0]
    first, second = owners[pairs.first], owners[pairs.second]
    expected = [
        ls.metrics.tar_at_far(
            genuine.repeat(draw[first[pairs.mated]]),
            impostor.repeat((draw[first] * draw[second])[~pairs.mated]),
            0.05,
        ).value
        for draw in redraws._draws.astype(int)
    ]
    # The count of impostor pairs is taken to first order, which seldom moves the threshold.
    assert np.abs(found - expected).mean() < 0.01


def test_insightface_options_match_its_recipe(run, tmp_path):
    rng, templates = np.random.default_rng(0), np.arange(len(ROWS)) // 4
    faceness, media = rng.uniform(0.3, 1, len(ROWS)).round(3), np.arange(len(ROWS)) // 3
    first, second = np.triu_indices(40, 1)
    mated = first // 2 == second // 2
    names = [f"{row}.jpg" for row in range(len(ROWS))]
    for name, columns in {
        "meta": (names, templates, media),
        "pairs": (first, second, mated.astype(int)),
        "score": (names, *np.full((10, len(ROWS)), 50.5), faceness),
    }.items():
        np.savetxt(tmp_path / f"{name}.txt", np.column_stack(columns), fmt="%s")
    found = run(
        "evaluate data.npz --ijb-meta meta.txt --ijb-pairs pairs.txt --ijb-faceness score.txt "
        "--rule nearest --fmr 0.0025"
    )
    weighted = pd.DataFrame(ROWS * faceness[:, None]).groupby([templates, media]).mean()
    pooled = weighted.groupby(level=0).sum().to_numpy()
    scores = np.array(
        [naive.cosine(pooled[a], pooled[b]) for a, b in zip(first, second, strict=True)]
    )
    expected = ls.metrics.tar_at_far(scores[mated], scores[~mated], 0.0025, rule="nearest")
    (row,) = (row for row in found["templates"] if row["source"] == "faceness")
    assert (row["tar"], row["achieved"]) == (expected.value, 2 / 760)
