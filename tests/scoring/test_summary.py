import naive_scoring as naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import localscore as ls
from localscore.scoring import POOLINGS, shortlist, summarise
from localscore.scoring.methods.base import add_to_top
from localscore.scoring.summaries import summary

CENTER = POOLINGS["center"]()


@pytest.mark.parametrize("rule", ls.metrics.RULES)
@given(st.integers(0, 10**6), st.sampled_from([2, 9, 10**6]), st.sampled_from([1, 7, 200]))
def test_rates_from_a_summary_equal_those_from_the_matrix(rule, seed, levels, block):
    rng = np.random.default_rng(seed)
    scores = rng.integers(levels, size=(120, 9)) / levels
    mates, boosts = rng.integers(-1, 9, 120), rng.integers(3, size=(3, 120)) / 4
    mates[:2] = -1, 0
    own = mates[:, None] == np.arange(9)
    blocks = [scores[start : start + block] for start in range(0, 120, block)]
    reduced = summarise(blocks, np.empty((120, 0)), mates, far=0.05)
    known = reduced.impostors
    assert_allclose(
        [known.count, known.mean, known.std],
        [(~own).sum(), scores[~own].mean(), scores[~own].std()],
    )
    rates = [0.0005, 0.01, 0.05]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(summary, "_BLOCK_VALUES", 1 if seed % 2 else 10**6)
        tar, fnir = reduced.tar(boosts, rates, rule), reduced.fnir(boosts, [0.1, 0.5], 2, rule)
    for row, boost in enumerate(boosts):
        final = add_to_top(scores.copy(), boost[None])
        for got, expected in (
            (tar, ls.metrics.tar_at_far(final[own], final[~own], rates, rule=rule)),
            (fnir, ls.metrics.fnir_at_fpir(final, mates, [0.1, 0.5], 2, rule=rule)),
        ):
            for field in ("value", "threshold", "achieved"):
                assert_array_equal(getattr(got, field)[row], getattr(expected, field))


@pytest.mark.parametrize("spare", [True, False])
@given(st.integers(0, 10**6), st.integers(1, 4))
def test_a_shortlist_equals_scoring_the_smaller_gallery(spare, seed, k):
    x, y, probes, truth = naive.clouds(seed, subjects=60)
    present = np.random.default_rng(seed).random(60) < 0.6
    comparison = ls.Gallery(x, y).compare(probes, truth)
    with pytest.MonkeyPatch.context() as patch:
        if not spare:
            patch.setattr(shortlist, "with_spare", lambda needed, absent: needed)
        lists = shortlist.Shortlist(comparison, CENTER, [present], k=k, depth=4)
    keep = present[y]
    got = lists.only(present)
    expected = ls.Gallery(x[keep], y[keep]).compare(probes, truth).summary(CENTER, k=k, depth=4)
    for field in ("mates", "mate", "top", "nearest", "leaders", "columns"):
        assert_array_equal(getattr(got, field), getattr(expected, field))
    assert_array_equal(got.rank, np.minimum(expected.rank, 4))

    rows = np.array([0, 40, 100])
    strangers = lists.only(present, rows, unmated=True)
    for place, row in enumerate(rows):
        others = keep & (y != truth[row])
        alone = ls.Gallery(x[others], y[others]).compare(probes[row]).summary(CENTER, k=k, depth=4)
        assert_array_equal(strangers.leaders[place], alone.leaders[0])
        assert_array_equal(strangers.nearest[place], alone.nearest[0])


@pytest.mark.parametrize("pooling", ["center", "max"])
def test_a_search_gives_the_same_summary_where_impostors_are_not_wanted(pooling):
    x, y, probes, truth = naive.clouds(0, subjects=1100, most=3, noise=1.7)
    comparison = ls.Gallery(x, y).compare(probes[::9], truth[::9])
    got, expected = (
        comparison.summary(POOLINGS[pooling](), far=far, depth=8) for far in (None, 0.0)
    )
    assert got.impostors is None
    assert expected.rank.max() > 8
    for field in ("mate", "rank", "top", "nearest", "leaders", "columns"):
        assert_array_equal(getattr(got, field), getattr(expected, field))
