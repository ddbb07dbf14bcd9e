import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure

import localscore as ls
from localscore.protocol import measure_groups

X, Y = ls.sim.demo_embeddings(subjects=60)
HALF = ls.protocol.enrol_half(X, Y)
PROBES, TRUTH = X[~HALF], Y[~HALF]
GROUPS = np.array(["a", "$b$", "c"])[TRUTH % 3]


def by_group(frame, metric):
    rows = frame[frame["metric"] == metric]
    return dict(zip(rows["group"], rows["value"], strict=True))


@pytest.mark.parametrize("rule", ["strict", "inclusive"])
@pytest.mark.parametrize("method", ["baseline", "localscore", "naive"])
def test_rates_match_a_direct_count_at_the_shared_threshold(method, rule):
    enrolled = HALF & (Y < 45)
    gallery, options = ls.Gallery(X[enrolled], Y[enrolled]), {"rule": rule}
    report = ls.evaluate(gallery, PROBES, TRUTH, method=method, fpir=0.1, far=0.01, **options)
    found = measure_groups(report, GROUPS).rates()
    scores, mated = gallery.score(PROBES, method=method), TRUTH < 45
    own = TRUTH[:, None] == gallery.subjects
    passes = np.greater if rule == "strict" else np.greater_equal
    searched = ls.metrics.fnir_at_fpir(scores, np.where(mated, TRUTH, -1), 0.1, **options)
    named = passes(scores, searched.threshold) & (scores == scores.max(axis=1, keepdims=True))
    verified = ls.metrics.tar_at_far(scores[own], scores[~own], 0.01, **options)
    accepted = passes(scores, verified.threshold)
    for group in set(GROUPS):
        rows = group == GROUPS
        expected = {
            "fnir": 1 - named[rows][own[rows]].mean(),
            "fpir": named[rows & ~mated].any(axis=1).mean(),
            "frr": 1 - accepted[rows][own[rows]].mean(),
            "far": accepted[rows][~own[rows]].mean(),
        }
        assert {name: by_group(found, name)[group] for name in expected} == pytest.approx(expected)


def test_groups_add_up_to_the_whole_over_splits():
    report = ls.evaluate(ls.Gallery(X[HALF], Y[HALF]), PROBES, TRUTH, fpir=0.05, far=None, splits=8)
    fnir = [row.rates for row in measure_groups(report, GROUPS).rows if row.metric == "fnir"]
    whole = report.summary().query("metric == 'fnir'")["mean"]
    assert [one.errors.sum() / one.trials.sum() for one in fnir] == pytest.approx(list(whole))


def test_a_method_that_favours_one_group_widens_the_gap():
    rng, labels = np.random.default_rng(0), np.arange(200)
    truth = labels.repeat(4)
    scores = rng.normal(3.0 * (truth[:, None] == labels))
    marks = np.where(truth % 2, 1.0, -1.0)
    # The top score's last digits give the probe's group away to the method.
    scores = np.round(scores, 3) + 1e-4 * marks[:, None]
    odd = ls.scoring.Boost("odd", lambda top, nearest: 1.0 * (top > np.round(top, 3)))
    report = ls.evaluate(
        ls.ScoreGallery(labels), scores, truth, method=["baseline", odd], fpir=0.2, splits=10
    )
    found = measure_groups(report, truth % 2)
    assert found.gaps().query("metric == 'fnir'")["verdict"].tolist() == ["", "widens"]
    assert "odd widens a gap: FNIR at 20% FPIR" in repr(found)


def test_groups_follow_the_probes_that_cameras_keep():
    cameras = np.arange(len(Y)) % 2
    gallery = ls.Gallery(X[HALF], Y[HALF], cameras=cameras[HALF])
    truth = np.where(GROUPS == "c", -1, TRUTH)
    report = ls.evaluate(gallery, PROBES, truth, probe_cameras=cameras[~HALF], splits=3)
    found = measure_groups(report, GROUPS)
    assert set(found.rates()["group"]) == {"a", "$b$"}
    ax = found.plot("FRR at 1% FAR", ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$b\$", "a"]
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    with pytest.raises(ValueError, match="3 values for"):
        measure_groups(report, [1, 2, 3])
    with pytest.raises(ValueError, match="no scores left"):
        measure_groups(pickle.loads(pickle.dumps(report)), GROUPS)
