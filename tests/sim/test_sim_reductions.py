"""The vector kernels that sweeps spend their time in, against plain NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from localscore.metrics.thresholds import operating_point
from localscore.scoring import summarise
from localscore.scoring.summaries.reductions import reduce_rows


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
    total, squares = reduce_rows(scores, mates, scores[0, 0], mate, rank, top, second, at_top)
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
