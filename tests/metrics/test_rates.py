import json
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from sklearn.metrics import auc, roc_curve

from localscore import metrics

tied_scores = st.lists(st.integers(0, 12), min_size=1, max_size=60).map(np.array)


def sklearn_roc(genuine, impostor):
    truth = np.r_[np.ones(len(genuine)), np.zeros(len(impostor))]
    return roc_curve(truth, np.r_[genuine, impostor], drop_intermediate=False)[:2]


@given(tied_scores, tied_scores, st.integers(1, 99))
def test_each_rule_matches_its_definition(genuine, impostor, per_cent):
    far, allowed = per_cent / 100, int(Fraction(per_cent, 100) * len(impostor))
    false, true = sklearn_roc(genuine, impostor)
    strict = metrics.tar_at_far(genuine, impostor, far)
    assert strict.value == pytest.approx(true[false <= far].max())
    assert strict.achieved == (impostor > strict.threshold).mean() <= far
    assert strict.resolved == (allowed > 0)

    ordered = np.sort(impostor)[::-1]
    accepted = genuine >= ordered[allowed - 1] if allowed else genuine > ordered[0]
    assert metrics.tar_at_far(genuine, impostor, far, rule="inclusive").hits == accepted.sum()

    gaps = np.abs(false - far)
    nearest = metrics.tar_at_far(genuine, impostor, far, rule="nearest")
    assert nearest.value == pytest.approx(true[gaps == gaps.min()].max())


@given(tied_scores, tied_scores)
def test_roc_and_eer_agree_with_scikit_learn(genuine, impostor):
    false, true = sklearn_roc(genuine, impostor)
    curve = metrics.roc(genuine, impostor)
    assert auc(curve.false_rate, curve.true_rate) == pytest.approx(auc(false, true))
    steps = np.arange(len(false))
    crossing = brentq(lambda at: np.interp(at, steps, false + true - 1), 0, steps[-1])
    assert metrics.eer(genuine, impostor) == pytest.approx(np.interp(crossing, steps, false))


@pytest.mark.parametrize("rule", metrics.RULES)
@pytest.mark.parametrize("kind", ["random", "sorted", "tied", "periodic"])
def test_long_lists_give_the_answer_of_a_full_sort(rule, kind):
    rng = np.random.default_rng(0)
    genuine, impostor = rng.normal(3, 1, 500), rng.normal(size=1 << 19)
    if kind == "sorted":
        impostor.sort()
    if kind == "tied":
        impostor = impostor.round()
    if kind == "periodic":
        impostor[::16] += 9
    rates = np.array([1e-5, 1e-3, 1e-2])
    got = metrics.tar_at_far(genuine, impostor, rates, rule=rule)
    expected = metrics.thresholds.operating_point(genuine, impostor, rates, rule)
    assert_array_equal([got.threshold, got.achieved], [expected.threshold, expected.achieved])
    if rule == "strict":
        assert_array_equal(got.threshold, np.sort(impostor)[::-1][[5, 524, 5242]])
    impostor[12345] = np.nan
    with pytest.raises(ValueError, match="rows 12345"):
        metrics.tar_at_far(genuine, impostor, rates)


def test_fpir_counts_probes_not_scores():
    point = metrics.identification_at([[0.9, 0.8], [0.1, 0.1], [0.95, 0]], [-1, -1, 0], 0.85)
    assert (point.achieved, point.value) == (0.5, 0)


def test_ties_at_the_top_are_not_accepted():
    assert metrics.tar_at_far([1], [0.9] * 5 + [0.1] * 5, 0.1).achieved == 0


def test_too_few_impostors_accept_none_and_say_so():
    point = metrics.tar_at_far(np.float32([0.9, 1]), np.float32([0.9, 0.5, 0.1]), 0.01)
    assert (point.false_accepts, point.resolved, point.value) == (0, False, 0.5)


@pytest.mark.parametrize("far", [0.29, np.float32(0.29)])
def test_29_per_cent_of_100_is_29(far):
    assert metrics.tar_at_far([1], np.arange(100), far).false_accepts == 29


def test_scores_are_not_squashed_and_distances_are_declared():
    assert metrics.tar_at_far([99], [98]).value == 1
    point = metrics.tar_at_far([0.1, 0.6], [0.5, 0.9], distance=True)
    assert (point.value, point.threshold) == (0.5, 0.5)
    assert metrics.cmc([[0.1, 0.5]], [0], distance=True).tolist() == [1, 1]


@pytest.mark.parametrize("rule", metrics.RULES)
def test_a_failure_is_never_accepted(rule):
    point = metrics.tar_at_far([-np.inf, 1], [-np.inf] * 9 + [0], 0.9, rule=rule)
    assert (point.value, point.achieved) == (0.5, 0.1)


def test_rank_ties_count_against_the_mate():
    scores, mates = [[0.9, 0.9, 0.1], [0.2, 0.8, 0.7], [0.8, 0.1, 0], [0.5, 0, 0]], [0, 2, 0, -1]
    assert_allclose(metrics.cmc(scores, mates), [1 / 3, 1, 1])
    assert metrics.fnir_at_fpir(scores, mates).value == 2 / 3
    assert metrics.fnir_at_fpir(scores, mates, rank=2).value == 0
    assert metrics.open_set_curve(scores, mates).true_rate[-1] == 1 / 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.tar_at_far([1], [0], 1), "between 0 and 1"),
        (lambda: metrics.tar_at_far([1], [0], np.nan), "finite number"),
        (lambda: metrics.tar_at_far([], [0]), "genuine is empty"),
        (lambda: metrics.tar_at_far([1, np.nan], [0]), "rows 1"),
        (lambda: metrics.tar_at_far([1], [0], rule="loose"), "unknown rule"),
        (lambda: metrics.fnir_at_fpir([[1, 0]], [0]), "no probe is non-mated"),
        (lambda: metrics.fnir_at_fpir([[1, 0]], [-1]), "no probe is mated"),
        (lambda: metrics.cmc([[1, 0]], [2]), "from 0 to 1"),
        (lambda: metrics.edc([1, 0], [1], 0.5), "pair_quality must have shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@given(st.integers(0, 10**6))
def test_edc_discards_equal_qualities_together(seed):
    rng = np.random.default_rng(seed)
    scores, quality = rng.integers(5, size=40), rng.integers(8, size=(40, 2))
    lower = quality.min(axis=1)
    curve = metrics.edc(scores, quality, 2)
    assert_allclose(curve.discarded, [(lower < level).mean() for level in np.unique(lower)])
    assert_allclose(
        curve.error, [(scores[lower >= level] < 2).mean() for level in np.unique(lower)]
    )
    heights = curve.error[np.searchsorted(curve.discarded, (np.arange(20) + 0.5) / 40) - 1]
    assert curve.area(0.5) == pytest.approx(heights.sum() / 40)


def test_edc_areas_of_schlett_et_al(real_data):
    data = json.loads((real_data / "scores/edc/example_data.json").read_text())
    pairs = data["similarity_scores"]["scores_by_pair_ids"]
    areas = [
        metrics.edc(
            list(pairs.values()),
            [[quality[sample] for sample in pair.split("-")] for pair in pairs],
            0.026744164070579553,
        ).area(limit=0.2)
        for quality in data["quality_scores_by_sample_id_per_algorithm"].values()
    ]
    expected = [0.0069596816, 0.0093187126, 0.0078432575, 0.0091138562, 0.0070677574]
    assert_allclose(areas, expected, atol=1e-10)
