import naive_metrics as naive
import numpy as np
import pytest

from localscore import metrics


def trials(seed, size, decimals=1, gap=2):
    rng = np.random.default_rng(seed)
    mated = rng.permutation(size) % 3 == 0
    return rng.normal(gap * mated).round(decimals), mated


@pytest.mark.parametrize("prior", [0.001, 0.05, 0.5, 0.9])
@pytest.mark.parametrize(("decimals", "gap"), [(0, 2), (6, 2), (1, -2), (6, 20)])
def test_min_dcf_is_the_lowest_cost_and_its_threshold_pays_it(prior, decimals, gap):
    scores, mated = trials(0, 300, decimals, gap)
    scores[:4] = -np.inf
    genuine, impostor = scores[mated], scores[~mated]
    cost = metrics.min_dcf(genuine, impostor, prior, distance=False)
    assert cost.value == pytest.approx(naive.min_dcf(genuine, impostor, prior))
    assert cost.miss_rate == np.mean(genuine <= cost.threshold)
    assert cost.false_alarm_rate == np.mean(impostor > cost.threshold)


@pytest.mark.parametrize("decimals", [0, 2])
def test_min_dcf_of_a_long_list_needs_only_its_tail(decimals):
    scores, mated = trials(1, 600_000, decimals, 4)
    curve = metrics.roc(scores[mated], scores[~mated])
    expected = (1 - curve.true_rate + 99 * curve.false_rate).min()
    assert metrics.min_dcf(scores[mated], scores[~mated]).value == pytest.approx(expected)


def test_costs_act_as_a_prior_and_calibrated_scores_lose_little():
    scores, mated = trials(2, 60_000, 6)
    ratios = 2 * scores - 2  # The true log-likelihood ratio of N(2, 1) against N(0, 1).
    lists = ratios[mated], ratios[~mated]
    lowest = metrics.min_dcf(*lists, 0.5, false_alarm_cost=9).value
    assert lowest == pytest.approx(metrics.min_dcf(*lists, 0.1).value)
    actual = metrics.actual_dcf(*lists, 0.1)
    assert actual.threshold == pytest.approx(np.log(9))
    assert lowest <= actual.value < lowest + 0.01


@pytest.mark.parametrize("scale", [1, 12, 1000])
def test_cllr_follows_its_definition_at_any_scale(scale):
    scores, mated = trials(3, 100_003, 6)
    genuine, impostor = scale * (scores[mated] - 1), np.r_[scale * (scores[~mated] - 1), -np.inf]
    expected = (np.logaddexp(0, -genuine).mean() + np.logaddexp(0, impostor).mean()) / np.log(4)
    assert metrics.cllr(genuine, impostor) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("metric", [metrics.min_dcf, metrics.actual_dcf, metrics.cllr])
def test_costs_refuse_undefined_input(metric):
    for genuine, impostor, message in ([], [1], "empty"), ([1], [0, np.nan], "NaN"):
        with pytest.raises(ValueError, match=message):
            metric(genuine, impostor)


@pytest.mark.parametrize(("decimals", "gap"), [(0, 2), (6, 2), (2, 0), (2, -3), (6, 20)])
@pytest.mark.parametrize("size", [20, 1500])
def test_fold_accuracy_matches_its_twin(size, decimals, gap):
    scores, mated = trials(4, size, decimals, gap)
    found = metrics.fold_accuracy(scores, mated, distance=False)
    expected = naive.fold_accuracies(scores, mated, np.arange(size) // (size // 10))
    np.testing.assert_allclose(found.accuracies, expected)
    assert found.standard_error == pytest.approx(np.std(expected, ddof=1) / 10**0.5)
    folds = np.array(list("abc"))[np.arange(size) % 7 % 3]
    found = metrics.fold_accuracy(scores, mated, folds, distance=False)
    np.testing.assert_allclose(found.accuracies, naive.fold_accuracies(scores, mated, folds))


@pytest.mark.parametrize(
    ("mated", "folds", "message"),
    [([1, 0, 1], 2, "equal folds"), ([1, 1, 1], 3, "both mated"), ([1, 2, 0], 3, "0 or 1")],
)
def test_fold_accuracy_refuses(mated, folds, message):
    with pytest.raises(ValueError, match=message):
        metrics.fold_accuracy([0.1, 0.2, 0.3], mated, folds)


@pytest.mark.parametrize("trapezoid", [False, True])
@pytest.mark.parametrize("with_cameras", [False, True])
@pytest.mark.parametrize(("dtype", "decimals"), [(np.float16, 0), (np.float64, 6)])
def test_retrieval_matches_its_twin(monkeypatch, trapezoid, with_cameras, dtype, decimals):
    monkeypatch.setattr("localscore.metrics.ranking._BLOCK_SCORES", 1)
    rng = np.random.default_rng(5)
    labels, truth = rng.integers(-1, 40, 150) % 41 - 1, rng.integers(-1, 45, 90)
    labels[:40] = 3
    scores = rng.normal(2.0 * (truth[:, None] == labels)).round(decimals).astype(dtype)
    scores[rng.random(scores.shape) < 0.01] = -np.inf
    cameras = (rng.integers(2, size=150), rng.integers(3, size=90)) if with_cameras else ()
    found = metrics.retrieval(scores, labels, truth, *cameras, trapezoid=trapezoid)
    precisions, first = naive.retrieval(scores, labels, truth, *cameras, trapezoid=trapezoid)
    assert found.probes == len(first) < 90
    assert found.map == pytest.approx(precisions.mean())
    np.testing.assert_allclose(found.cmc, [np.mean(first <= rank) for rank in range(1, 151)])
    flipped = metrics.retrieval(
        -scores, labels, truth, *cameras, trapezoid=trapezoid, distance=True
    )
    assert flipped.map == found.map


@pytest.mark.parametrize(
    ("scores", "cameras", "message"),
    [
        ([[np.nan, 0]], (), "NaN"),
        ([[1, np.nan]], (), "NaN"),
        ([[1, 0]], ([1, 2], [1]), "from another camera"),
        ([[1, 0]], ([1, 2],), "or neither"),
        ([[1], [0]], (), "2 values for 1"),
    ],
)
def test_retrieval_refuses(scores, cameras, message):
    with pytest.raises(ValueError, match=message):
        metrics.retrieval(scores, ["a", "b"], ["a"], *cameras)


def grouped_pairs(seed, people=80, size=6000):
    """Pairs in which some subjects are harder than others, and the odd group is harder still."""
    rng = np.random.default_rng(seed)
    first, mated = rng.integers(people, size=size), np.arange(size) % 2 == 0
    second = np.where(mated, first, (first + 2 * rng.integers(1, people // 2, size)) % people)
    own = rng.normal(0, 0.5, people)
    shift = np.where(mated, 3 - first % 2 + 2 * own[first], own[first] + own[second])
    return rng.normal(shift), mated, first % 2, (first, second)


@pytest.mark.parametrize("kind", [int, str])
def test_groups_share_one_threshold(kind):
    scores, mated, groups, (first, second) = grouped_pairs(0)
    found = metrics.group_rates(scores, mated, groups, (first.astype(kind), second.astype(kind)))
    assert found.threshold == metrics.tar_at_far(scores[mated], scores[~mated], 0.01).threshold
    wrong = (scores > found.threshold) != mated
    for rates, rows in ((found.far, ~mated), (found.frr, mated)):
        expected = naive.group_counts(wrong[rows], groups[rows], first[rows], second[rows])
        np.testing.assert_array_equal([rates.errors, rates.trials, rates.subjects], expected)
        assert rates.ratio == rates.values.max() / rates.values.min()


def test_group_intervals_cover_although_subjects_differ():
    truth = metrics.group_rates(*grouped_pairs(0, 40_000, 400_000), threshold=2.0)
    found = [metrics.group_rates(*grouped_pairs(seed), threshold=2.0) for seed in range(150)]
    for name in ("far", "frr"):
        rates, true = [getattr(one, name) for one in found], getattr(truth, name).values
        assert 0.9 < np.mean([(one.low <= true) & (true <= one.high) for one in rates]) < 0.995


def test_a_group_without_errors_or_trials():
    subjects = [1, 2, 3, 4], [1, 2, 3, 5]
    found = metrics.group_rates([0.9, 0.9, 0.1, 0.5], [1, 1, 1, 0], list("aabb"), subjects)
    assert (found.frr.values.tolist(), found.frr.ratio) == ([0, 1], np.inf)
    assert found.frr.high[0] > 0.5
    assert np.isnan([found.far.values[0], found.far.high[0], found.far.ratio]).all()
    with pytest.raises(ValueError, match="distinct values, not 1"):
        metrics.group_rates([0.9, 0.9, 0.1, 0.5], [1, 1, 1, 0], list("aaaa"), subjects)


def test_distances_are_noticed_and_give_the_same_figures_once_declared():
    scores, mated = trials(0, 400, 6, 2)
    rows, labels = np.arange(400), np.arange(40) % 10
    matrix = scores[rows[:, None] * np.arange(40) % 400] / 2 + (rows[:, None] % 10 == labels)
    figures = [
        lambda s, **how: metrics.fold_accuracy(s * scores, mated, **how).thresholds * s,
        lambda s, **how: metrics.retrieval(s * matrix, labels, rows % 10, **how).cmc,
        lambda s, **how: (
            metrics.group_rates(s * scores, mated, rows % 2, (rows, rows), **how).threshold * s
        ),
    ]
    for figure in figures:
        np.testing.assert_allclose(figure(-1, distance=True), figure(1))
        with pytest.raises(ValueError, match="look reversed"):
            figure(-1)
    lists = -scores[mated], -scores[~mated]
    with pytest.warns(UserWarning, match="look reversed"):
        assert metrics.min_dcf(*lists).value == pytest.approx(1, abs=0.02)
    cost, plain = metrics.min_dcf(*lists, distance=True), metrics.min_dcf(-lists[0], -lists[1])
    assert (cost.value, cost.threshold) == (plain.value, -plain.threshold)
