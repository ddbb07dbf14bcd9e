"""The vector kernels that sweeps spend their time in, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from localscore import sim
from localscore.metrics.thresholds import operating_point
from localscore.scoring import summarise
from localscore.scoring.summaries.reductions import reduce_rows

# A stranger's nearest samples are all its own, so the pool's lists run out.
FEW_AND_LARGE = sim.ViewClusters(5, 150, dimensions=32, poor=0, sigma=0.3).identities(0)[:2]


@st.composite
def matrices(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    probes, subjects = draw(st.integers(2, 90)), draw(st.integers(2, 50))
    scores = rng.standard_normal((probes, subjects)) * draw(st.sampled_from([1e-9, 1, 1e9]))
    if draw(st.booleans()):
        scores = np.round(scores / scores.std(), draw(st.integers(0, 3)))
    mates = np.where(rng.random(probes) < 0.4, -1, rng.integers(subjects, size=probes))
    mates[:2] = 0, -1
    boosts = rng.choice(abs(scores).ravel(), (3, probes)) * [[0], [1], [1]]
    return scores, mates, boosts


@given(matrices())
def test_row_reductions_equal_numpy(case):
    scores, mates, _ = case
    (mate, top, second), (rank, at_top) = np.empty((3, len(mates))), np.empty((2, len(mates)), int)
    sums = np.array([[scores[0, 0], 0, 0]])
    reduce_rows(scores, mates, mate, rank, top, second, at_top, sums)
    _, total, squares = sums[0]
    own, best = np.arange(scores.shape[1]) == mates[:, None], scores.max(axis=1, keepdims=True)
    np.testing.assert_array_equal(mate, scores.max(axis=1, where=own, initial=-np.inf))
    np.testing.assert_array_equal(top, best[:, 0])
    np.testing.assert_array_equal(rank, (scores >= mate[:, None]).sum(axis=1) * (mates >= 0))
    np.testing.assert_array_equal(at_top, ((scores == best) & ~own).sum(axis=1))
    others = ~own & (scores < best)
    np.testing.assert_array_equal(second, scores.max(axis=1, where=others, initial=-np.inf))
    gaps = scores[~own] - scores[0, 0]
    np.testing.assert_allclose(total, gaps.sum(), atol=1e-12 * abs(gaps).sum())
    np.testing.assert_allclose(squares, gaps @ gaps)


@given(matrices(), st.sampled_from([[0.001], [0.05, 0.01], [0.5, 0.99]]), st.integers(1, 3))
def test_fused_counts_equal_thresholding_the_boosted_matrix(case, rates, rank):
    scores, mates, boosts = case
    summary = summarise(scores, boosts.T, mates, far=max(rates))
    own = np.arange(scores.shape[1]) == mates[:, None]
    boosted = scores + (scores == scores.max(axis=1, keepdims=True)) * boosts[..., None]
    found = np.where(summary.rank[mates >= 0] <= rank, boosted[:, own], -np.inf)
    open_set = operating_point(found, boosted[:, mates < 0].max(axis=2), np.array(rates))
    verification = operating_point(boosted[:, own], boosted[:, ~own], np.array(rates))
    np.testing.assert_equal(vars(summary.fnir(boosts, rates, rank)), vars(open_set.as_misses()))
    np.testing.assert_equal(vars(summary.tar(boosts, rates)), vars(verification))


@given(matrices(), st.sampled_from([[0.001], [0.05, 0.01], [0.5, 0.99]]), st.integers(2, 4))
def test_a_summary_of_several_draws_measures_each_as_if_alone(case, rates, draws):
    scores, mates, boosts = case
    rng = np.random.default_rng(0)
    each = [(rng.permuted(scores) * (n + 1), rng.permutation(mates)) for n in range(draws)]
    alone = [summarise(block, boosts.T, own, far=max(rates)) for block, own in each]
    block, own = map(np.concatenate, zip(*each, strict=True))
    stack = summarise(block, np.tile(boosts, draws).T, own, far=max(rates), draws=draws)
    for metric in ("fnir", "tar"):
        found = getattr(stack, metric)(np.tile(boosts, draws), rates)
        expected = [getattr(one, metric)(boosts, rates) for one in alone]
        for name in ("value", "threshold", "achieved"):
            np.testing.assert_array_equal(getattr(found, name), [vars(e)[name] for e in expected])
    np.testing.assert_array_equal(stack.impostors.mean, [one.impostors.mean for one in alone])
    np.testing.assert_array_equal(stack.impostors.std, [one.impostors.std for one in alone])


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (sim.UnitCircle(12, 3, 0.2, probes=5), {"k": [1, 4, 30, 31], "sigma": [1e-12, 0.2]}),
        (
            sim.UnitCircle(2, 1, 1.0, 0.5, probes=3),
            {"classes": [3, 40], "similarity": ["euclidean", "cosine"]},
        ),
        (sim.ScoreMatrices(), {"mated": [30], "non_mated": [20], "mu3": [0.0, 0.6]}),
        (sim.Sphere(12, 3, uneven=1.0), {"k": [1, 4, 500], "similarity": ["euclidean", "cosine"]}),
        (sim.Sphere(12, 3, 0.3, dimensions=2, label_noise=0.1), {"k": [2], "views": [1, 3]}),
        (sim.Resampled(*sim.demo_embeddings()), {"k": [1, 9], "samples": [4, 8]}),
        (
            sim.Resampled(*FEW_AND_LARGE),
            {"k": [1, 3], "similarity": ["euclidean", "cosine"]},
        ),
    ],
)
def test_stacked_trials_equal_trials_run_one_by_one(monkeypatch, model, grid):
    methods = ["localscore", "double"] + ["knn-mean"] * ("k" in grid)
    options = {"method": methods, "fpir": [0.1, 0.5], "far": [0.01, 0.3], "rank": 2, "rng": 0}

    def run():
        return sim.sweep(model, grid, trials=30, n_jobs=1, progress=False, **options)

    monkeypatch.setattr("localscore.sim._run.stacks._SCORES", 30_000)  # Several blocks a stack.
    stacked = run()
    monkeypatch.setattr("localscore.sim._run.stacks._SCORES", 0)
    monkeypatch.setattr("localscore.sim._run.resampling._MOST_ENTRIES", 0)
    np.testing.assert_allclose((alone := run()).values, stacked.values, rtol=1e-7)
    np.testing.assert_array_equal(alone.counts, stacked.counts)
