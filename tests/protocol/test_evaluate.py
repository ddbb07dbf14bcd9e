import naive_scoring as naive
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import localscore as ls
from localscore._machine import spans
from localscore.protocol import Experiment, Setting, enrol_half
from localscore.protocol.bootstrap import Bootstrap

SPLITS = [[0, 3, 7, 20], [1, 2, 3, 11, 29], [5, 9]]
RATES = {"fpir": [0.1, 0.3], "far": [0.01, 0.05]}


@pytest.fixture(scope="module")
def data():
    x, y, probes, truth = naive.clouds(0, subjects=30, noise=1.6, most=12)
    return x, y, probes[truth < 30], truth[truth < 30]


def mates_of(labels, truth):
    subjects = np.unique(labels)
    return np.where(np.isin(truth, subjects), np.searchsorted(subjects, truth), -1)


def rates_of(score, y, truth, rank=1, rule="strict"):
    """What ``summary`` should hold, from ``score(keep)``: the matrix for some gallery rows."""
    fnir = []
    for leaving in SPLITS:
        keep = ~np.isin(y, leaving)
        mates = mates_of(y[keep], truth)
        fnir.append(
            ls.metrics.fnir_at_fpir(score(keep), mates, RATES["fpir"], rank, rule=rule).value
        )
    scores, mates = score(np.ones(len(y), bool)), mates_of(y, truth)
    own = mates[:, None] == np.arange(scores.shape[1])
    tar = ls.metrics.tar_at_far(scores[own], scores[~own], RATES["far"], rule=rule).value
    cmc = ls.metrics.cmc(scores, mates)[sorted({0, rank - 1})]
    return np.r_[np.mean(fnir, axis=0), tar, cmc, ls.metrics.eer(scores[own], scores[~own])]


def means(report, **where):
    table = report.summary()
    return table.loc[(table[list(where)] == pd.Series(where)).all(axis=1), "mean"]


@pytest.mark.filterwarnings("ignore:'fitted' gives")
@pytest.mark.parametrize(
    ("pooling", "similarity", "rank", "rule"),
    [
        ("center", "cosine", 1, "strict"),
        ("center", "euclidean", 3, "inclusive"),
        ("mean", "cosine", 20, "nearest"),
        ("max", "euclidean", 1, "strict"),
        ("min", "cosine", 1, "strict"),
        ("evm", "cosine", 2, "strict"),
        ("rerank", "euclidean", 1, "strict"),
    ],
)
def test_a_split_equals_a_gallery_built_without_its_subjects(data, pooling, similarity, rank, rule):
    x, y, probes, truth = data
    report = ls.evaluate(
        ls.Gallery(x, y, similarity=similarity),
        probes,
        truth,
        pooling=pooling,
        k=[1, 3],
        method=ls.scoring.METHODS,
        splits=SPLITS,
        rank=rank,
        rule=rule,
        eer=True,
        **RATES,
    )
    for setting in report.settings:

        def score(keep, setting=setting):
            gallery = ls.Gallery(x[keep], y[keep], similarity=similarity)
            return gallery.score(probes, pooling=pooling, method=setting.method, k=setting.k)

        got = means(report, method=setting.method, k=setting.k)
        assert_allclose(got, rates_of(score, y, truth, rank, rule), err_msg=str(setting))


@pytest.mark.parametrize("source", ["embeddings", "scores"])
def test_cameras_and_junk(data, source):
    x, y, probes, truth = data
    rng = np.random.default_rng(0)
    cameras, seen_by = rng.integers(2, size=len(x)), rng.integers(2, size=len(probes))
    junk_x, junk_y, junk_cameras = np.r_[x, probes[:4]], np.r_[y, [-1] * 4], np.r_[cameras, [0] * 4]
    truth = np.r_[[-1, -1], truth[2:]]
    gallery, given = ls.Gallery(junk_x, junk_y, cameras=junk_cameras), probes
    if source == "scores":
        gallery, given = (
            ls.ScoreGallery(junk_y, cameras=junk_cameras),
            naive.similarities(probes, junk_x),
        )
    report = ls.evaluate(
        gallery,
        given,
        truth,
        probe_cameras=seen_by,
        pooling="mean",
        method="localscore",
        splits=SPLITS,
        eer=True,
        **RATES,
    )
    kept = np.array(
        [((y == t) & (cameras != c)).any() for t, c in zip(truth, seen_by, strict=True)]
    )
    counts = [
        report.protocol[name]
        for name in ("junk_gallery_samples", "junk_probes", "same_camera_probes")
    ]
    assert counts == [4, 2, (~kept).sum() - 2]
    assert counts[2] > 0

    def score(keep):
        return naive.score_with_cameras(
            probes[kept],
            truth[kept],
            seen_by[kept],
            x[keep],
            y[keep],
            cameras[keep],
            pooling="mean",
        )

    assert_allclose(report.summary()["mean"], rates_of(score, y, truth[kept]))


def test_modalities_are_fused_after_localscore(data):
    x, y, probes, truth = data
    views = {"face": (slice(0, 20), "cosine", 0.75), "gait": (slice(20, 32), "euclidean", 0.25)}
    report = ls.evaluate(
        {
            name: ls.Gallery(x[:, part], y, similarity=kind)
            for name, (part, kind, _) in views.items()
        },
        {name: probes[:, part] for name, (part, _, _) in views.items()},
        truth,
        method="localscore",
        fusion_weights={"face": 3, "gait": 1},
        splits=SPLITS,
        eer=True,
        **RATES,
    )

    def score(keep):
        total = 0
        for part, kind, weight in views.values():
            inputs = (probes[:, part], x[keep][:, part], y[keep], kind)
            plain = naive.score(*inputs, method="baseline")
            total += weight * (naive.score(*inputs) - plain.mean()) / plain.std()
        return total

    assert_allclose(means(report, modality="fused"), rates_of(score, y, truth))
    assert set(report.gains().modality) == {"face", "gait", "fused"}


def test_intervals_and_t_tests_are_scipys(data):
    x, y, probes, truth = data
    report = ls.evaluate(
        ls.Gallery(x, y),
        probes,
        truth,
        method=["baseline", "localscore"],
        splits=8,
        split_tar=True,
        fpir=0.1,
        far=0.01,
    )
    values = report.splits().groupby(["metric", "method"])["value"].apply(np.array)
    rows = report.summary().set_index(["metric", "method"])[["low", "high"]]
    interval = stats.ttest_1samp(values["fnir", "baseline"], 0).confidence_interval()
    assert_allclose(rows.loc["fnir", "baseline"], interval)
    hits = round(means(report, metric="tar", method="baseline").item() * 90)
    assert_allclose(rows.loc["tar", "baseline"], stats.binomtest(hits, 90).proportion_ci())
    expected = [stats.ttest_ind(*values[metric]).pvalue for metric in ("fnir", "tar")]
    assert_allclose(report.t_tests().p, expected)


def test_the_bootstrap_equals_repeating_subjects():
    x, y, probes, truth = naive.clouds(1, subjects=30, noise=1.6)
    gallery = ls.Gallery(x, y)
    report = ls.evaluate(gallery, probes, truth, method="localscore", fpir=0.2, far=0.02)
    assert report.protocol["splits"] == 0
    series, arm = report._source.arms[Setting("", "center", "localscore", 1)]
    trial = series.loop.whole[:2]
    bootstrap = Bootstrap(Experiment(gallery, probes, truth), 10)
    identified = bootstrap.identified(*trial, [0.2], 1)[arm, 0]
    verified = bootstrap.verified(*trial, [0.02])[arm, 0]
    scores, mates = gallery.score(probes), mates_of(y, truth)
    own = mates[:, None] == np.arange(30)
    for replicate, drawn in enumerate(bootstrap._draws.T.astype(int)):
        rows, pairs = (
            np.repeat(np.arange(len(truth)), drawn[truth]),
            np.outer(drawn[truth], drawn[:30]),
        )
        fnir = ls.metrics.fnir_at_fpir(scores[rows], mates[rows], 0.2).value
        tar = ls.metrics.tar_at_far(
            scores[rows][own[rows]], scores[~own].repeat(pairs[~own]), 0.02
        ).value
        assert_allclose([identified[replicate], verified[replicate]], [1 - fnir, tar])


def test_bootstrap_intervals_cover_the_mean_gain_where_split_intervals_do_not():
    gains, split_halves = [], []
    for seed in range(40):
        x, y, probes, truth = naive.clouds(seed, subjects=90, noise=1.2)
        report = ls.evaluate(
            ls.Gallery(x, y),
            probes[truth < 90],
            truth[truth < 90],
            method="localscore",
            fpir=0.1,
            far=None,
            splits=20,
            rng=seed,
        )
        gains.append(report.gains(200).iloc[0])
        split_halves.append((report.summary().high - report.summary()["mean"])[0])
    gains = pd.DataFrame(gains)
    truth = gains.gain.mean()
    assert ((gains.low <= truth) & (truth <= gains.high)).mean() >= 0.875
    assert ((gains.gain - truth).abs() <= split_halves).mean() < 0.8


def test_row_order_leaves_no_trace(data):
    x, y, probes, truth = data
    rng = np.random.default_rng(0)
    a, b = rng.permutation(len(x)), rng.permutation(len(probes))
    first = ls.evaluate(ls.Gallery(x, y), probes, truth, splits=5)
    second = ls.evaluate(ls.Gallery(x[a], y[a]), probes[b], truth[b], splits=5)
    pd.testing.assert_frame_equal(first.summary(), second.summary())
    pd.testing.assert_frame_equal(first.gains(), second.gains())
    assert first.protocol["subjects_leaving"] == 6
    assert any("too few negatives to resolve FNIR@1%FPIR" in note for note in first.notes)
    assert [note[2:] for note in first.tables().notes() if note[0] == "*"] == [
        note for note in first.notes if "too few" in note
    ]
    half = enrol_half(x, y, rng=3)
    assert_array_equal(half[a], enrol_half(x[a], y[a], rng=3))
    assert_array_equal(np.bincount(y[half]), (np.bincount(y) + 1) // 2)


def test_leaks_are_refused_unless_excluded_or_allowed(data):
    x, y, probes, truth = data
    probes, truth = np.r_[probes, x[:2]], np.r_[truth, y[:2]]
    apart = 1 / naive.similarities(probes, x, "euclidean") - 1
    for gallery, given, labels in (
        (ls.Gallery(x, y), probes, truth),
        (ls.Gallery(x, y, clusters=2), probes, truth),
        (ls.ScoreGallery(y, distance=True), apart, truth),
        (ls.ScoreGallery(y), naive.similarities(x, x), y),
    ):
        with pytest.raises(ValueError, match=r"leak: \d+ probes .* rows (90, 91|0, 1)"):
            ls.evaluate(gallery, given, labels)
        assert ls.evaluate(gallery, given, labels, allow_overlap=True, splits=2).protocol["probes"]
    own = np.arange(len(x))
    for gallery, given in (
        (ls.Gallery(x, y, cameras=own), x),
        (ls.ScoreGallery(y, cameras=own), x @ x.T),
    ):
        assert ls.evaluate(gallery, given, y, probe_cameras=own, splits=2).protocol["cameras"]
        with pytest.raises(ValueError, match="leak"):
            ls.evaluate(gallery, given, y, probe_cameras=own + 1)


def test_recognizability_weights_the_gallery_and_pools_probe_templates(data):
    x, y, probes, truth = data
    head = ls.recognizability.Head().fit(*naive.clouds(5, subjects=40, noise=1.6, most=12)[:2])
    weighting = ls.recognizability.Weighting(head)
    options = {"method": "localscore", "splits": SPLITS, **RATES}
    report = ls.evaluate(
        ls.Gallery(x, y), probes, truth, recognizability=weighting, probe_templates=truth, **options
    )
    gallery = ls.Gallery(x, y, weights=weighting.gallery_weights(x, y))
    expected = ls.evaluate(gallery, weighting.templates(probes, truth)[0], np.arange(30), **options)
    pd.testing.assert_frame_equal(report.summary(), expected.summary())
    seen = ls.recognizability.Weighting(ls.recognizability.Head().fit(x, y))
    with pytest.raises(ValueError, match="head was fitted on these samples"):
        ls.evaluate(ls.Gallery(x, y), probes, truth, recognizability=seen)
    with pytest.raises(ValueError, match="needs one label"):
        ls.evaluate(ls.Gallery(x, y), probes, truth, probe_templates=truth // 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be"),
        ({"k": 190}, "a split leaves only|gallery has only"),
        ({"fpir": 1}, "between 0 and 1"),
        ({"method": []}, "at least one"),
        ({"splits": 0}, "no probe is non-mated"),
        ({"splits": 10**9}, "the limit is"),
        ({"splits": [[99]]}, "not in the gallery: 99"),
        ({"splits": [range(30)]}, "split 1 leaves no mated probe"),
        ({"splits": [[0], []]}, "split 2 leaves no non-mated probe"),
        ({"splits": [1, 2]}, "one list of labels for each"),
        ({"non_mated": 0.01}, "less than one"),
        ({"probe_cameras": np.zeros(90)}, "a gallery with cameras"),
        ({"probe_labels": np.full(90, 77)}, "no probe is mated"),
        ({"probe_labels": ["a"] * 90}, "text but the gallery's are integers"),
        ({"probe_labels": [0] * 89}, "89 values for 90 rows"),
        ({"fusion_weights": {"face": 1}}, "needs several modalities"),
    ],
)
def test_bad_input_is_named(data, options, message):
    x, y, probes, truth = data
    with pytest.raises(ValueError, match=message):
        ls.evaluate(ls.Gallery(x, y), probes, **{"probe_labels": truth} | options)


def test_modalities_may_be_scored_in_blocks_of_different_sizes(data, monkeypatch):
    x, y, probes, truth = data
    few = np.unique(y, return_index=True)[1]
    galleries = {"face": ls.Gallery(x, y), "gait": ls.Gallery(x[few], y[few])}

    def run():
        both = {"face": probes, "gait": probes}
        return ls.evaluate(galleries, both, truth, splits=SPLITS, **RATES).summary()["mean"]

    expected = run()
    monkeypatch.setattr(
        ls.scoring.Comparison, "spans", lambda one: spans(len(one), len(one.gallery) // 3)
    )
    assert_allclose(run(), expected)


def test_a_square_matrix_of_small_or_equal_scores_is_no_leak():
    labels = np.arange(10)
    for scores in (1e-6 * np.random.default_rng(0).random((10, 10)), np.ones((10, 10))):
        assert ls.evaluate(ls.ScoreGallery(labels), scores, labels).protocol["probes"] == 10


def test_the_camera_rule_hides_nothing_of_a_subject_that_has_left():
    rng = np.random.default_rng(0)
    labels = np.r_[np.zeros(40, int), 1, 1, 2, 2]
    gallery = ls.Gallery(rng.normal(size=(44, 4)), labels, cameras=np.arange(44) % 2)
    inputs = (gallery, rng.normal(size=(3, 4)), [0, 1, 2])
    options = {"splits": [[0]], "probe_cameras": [0, 0, 0]}
    assert ls.evaluate(*inputs, k=3, **options).protocol["splits"] == 1
    with pytest.raises(ValueError, match="leaves only 3 samples"):
        ls.evaluate(*inputs, k=4, **options)


def test_splits_fitted_side_by_side_equal_those_fitted_in_turn(data, monkeypatch):
    x, y, probes, truth = data

    def run(threads):
        monkeypatch.setattr("localscore.protocol.series.thread_count", lambda: threads)
        options = {"method": "learned", "pooling": ["center", "evm"], "splits": 5, **RATES}
        return ls.evaluate(ls.Gallery(x, y), probes, truth, **options).gains(replicates=100)

    assert run(3).equals(run(1))
