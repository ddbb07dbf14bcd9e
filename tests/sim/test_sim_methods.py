import dataclasses
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import localscore as ls
from localscore.scoring import METHODS, Boost
from localscore.sim import ScoreMatrices, SweepResult, UnitCircle

pytestmark = pytest.mark.filterwarnings("ignore:.*falls back")
sweep = partial(ls.sim.sweep, rng=0, progress=False, n_jobs=1)
SMALL = UnitCircle(30, 8, 0.06)
MINE = Boost("mine", lambda top, nearest: nearest[:, -1])


@pytest.mark.parametrize(
    "options",
    [{"rule": "nearest", "clusters": 3}, {"pooling": "evm"}, {"pooling": "rerank", "rank": 2}],
    ids=str,
)
def test_every_method_gives_what_evaluate_gives_on_the_same_draw(options):
    options = options | {"method": [*METHODS, MINE], "fpir": 0.1, "far": 0.01}
    result = sweep(SMALL, {"k": [1, 3]}, trials=1, **options)
    drawn = SMALL.draw(result.settings.generator(0))
    gallery = ls.Gallery(
        drawn.gallery,
        drawn.gallery_labels,
        similarity="euclidean",
        clusters=options.pop("clusters", None),
    )
    expected = ls.evaluate(gallery, drawn.probes, drawn.probe_labels, k=[1, 3], **options).summary()
    both = result.summary().merge(expected, on=["method", "k", "metric"])
    assert len(both) == 4 * (len(METHODS) + 1)
    assert_allclose(both["mean_x"], both["mean_y"])


def test_score_matrices_serve_methods_that_read_every_neighbour_and_count_clamps():
    model = ScoreMatrices(dataclasses.replace(ScoreMatrices().stats, mated=200, non_mated=200))
    grid = {"mu3": [0.0, 0.6]}
    plain, more = (
        sweep(model, grid, trials=4),
        sweep(model, grid, trials=4, method=["knn-mean", "naive"]),
    )
    assert_array_equal(plain.values[..., 1], more.values[..., 1])
    clamped = plain.summary().query("metric == 'fnir'")["clamped"]
    assert clamped.tolist() == pytest.approx([0, 100, 0, 0], abs=15)
    assert "clamped at 0" in repr(plain)


def test_own_objects_reach_workers_and_are_asked_for_again(tmp_path):
    options = {
        "method": MINE,
        "pooling": ls.scoring.Pool("median", lambda scores: np.median(scores, axis=-1)),
        "metric": ls.metrics.Statistic("found", lambda mated, _: np.isfinite(mated).mean()),
    }
    whole = sweep(SMALL, trials=6, **options | {"n_jobs": 2})
    sweep(SMALL, trials=3, checkpoint=tmp_path / "run.npz", **options)
    loaded = SweepResult.load(tmp_path / "run.npz")
    assert loaded.plot("found", ax=Figure().subplots()).get_ylabel() == "found (%)"
    with pytest.raises(ValueError, match="pass your 'mine' again as method="):
        loaded.extend(3)
    pd.testing.assert_frame_equal(loaded.extend(3, n_jobs=1, **options).flat(), whole.flat())


def test_a_version_1_checkpoint_resumes(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "stored" / "sweep-v1.npz", tmp_path)
    old = SweepResult.load(path)
    options = {name: getattr(old.settings, name) for name in ("grid", "fpir", "far")}
    resumed = sweep(old.model, trials=5, checkpoint=path, **options)
    assert_allclose(resumed.values, sweep(old.model, trials=5, **options).values, rtol=1e-6)
    assert_array_equal(old.resolved, resumed.resolved)
    assert SweepResult.load(path).trials == 5


def test_impossible_and_unresolved_points_are_marked_everywhere():
    result = sweep(SMALL, {"classes": [2, 30, 100], "k": [1, 500]}, trials=3, width=0.999)
    assert result.skipped.tolist() == [True, True, False, True, False, False]
    assert result.resolved[2:, 0].tolist() == [False, True, True, True]
    for table in (result.summary(), result.gains(), result.sides(), result.flat()):
        assert_array_equal(table["mean"].isna(), table["skipped"])
        assert set(table[~table["resolved"]]["classes"]) == {30}
    assert repr(result).count("FNIR@1%FPIR*") == result.to_latex().count("FPIR{*}") == 1
    legend = result.plot(ax=Figure().subplots()).get_legend()
    assert {"Skipped", "Too few negatives"} <= {text.get_text() for text in legend.get_texts()}


def with_gains(grid, gains):
    """A sweep whose gains in FNIR are the given ones, with a little noise."""
    result = sweep(SMALL, grid, trials=1)
    values = np.full((200, *result.values.shape[1:]), 0.5)
    noise = np.random.default_rng(0).normal(0, 0.002, (100, np.size(gains)))
    values[:, :, 0, 1] -= np.ravel(gains) + np.r_[noise, -noise]
    return dataclasses.replace(result, values=values)


def test_the_best_k_and_the_break_even_come_with_intervals():
    result = with_gains({"k": [1, 2, 3, 4, 5, 6]}, [-0.01, 0.03, 0.0499, 0.05, 0.01, 0.0])
    assert result.best_k().loc[0, ["k", "k_low", "k_high"]].tolist() == [4, 3, 4]
    (found,) = result.break_even().to_dict("records")
    assert (found["k"], found["helps"]) == (pytest.approx(1.25), "above")
    assert 1.23 < found["low"] < 1.25 < found["high"] < 1.27


@pytest.mark.parametrize(("loss", "contours"), [(-1e-5, 0), (-0.02, 1)])
def test_a_heat_map_draws_a_break_even_only_between_clear_signs(loss, contours):
    grid = {"sigma": [0.01, 0.02, 0.04], "k": [1, 4, 16, 64]}
    ax = with_gains(grid, [[0.02, 0.01, 1e-5, loss]] * 3).plot(ax=Figure().subplots())
    assert sum(isinstance(one, ContourSet) for one in ax.collections) == contours
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert len(ax.collections[1].get_offsets()) == 6 - 3 * contours


def test_a_width_on_the_gain_stops_sooner():
    gain, every = (
        sweep(SMALL, fpir=0.1, far=0.01, k=20, width=0.03, width_of=one) for one in ("gain", "all")
    )
    assert gain.gain_width <= 0.03 < gain.width
    assert gain.trials < every.trials


def test_flags_and_toml_choose_methods_rule_and_clusters(cli):
    Path("run.toml").write_text(
        'method = ["double", "naive"]\nrule = "inclusive"\n[grid]\nclusters = "2,all"'
    )
    cli("sweep", "run.toml", "--trials", 2, "--csv", "a.csv", "--latex", "a.tex")
    cli(
        "sweep",
        "--method",
        "double,naive",
        "--rule",
        "inclusive",
        "--vary",
        "clusters=2,all",
        "--trials",
        2,
        "--csv",
        "b.csv",
    )
    table = pd.read_csv("a.csv")
    pd.testing.assert_frame_equal(table, pd.read_csv("b.csv"))
    assert_array_equal(table["gain"].isna(), table["method"] == "baseline")
    assert "naive" in Path("a.tex").read_text()
