from dataclasses import replace

import numpy as np
import pytest
from naive_prediction import evaluated, halves, views

import localscore as ls
from localscore import theory
from localscore.theory._profile.model import ProfileModel
from localscore.theory._profile.sampling import Pilot, gain_in_hits
from localscore.theory._profile.thresholding import Contest
from localscore.theory._profile.weighted_points import Cloud


@pytest.fixture(scope="module")
def pilots():
    """Predictions from 30 pilots of one population, and ``evaluate``'s rates on each."""
    found = []
    for seed in range(30):
        data = halves(*views(seed, subjects=50, samples=12))
        stats = ls.measure(*data, k=[1], splits=20)
        found.append((stats, theory.predict(stats), evaluated(data, splits=20)))
    return found


@pytest.mark.parametrize(("metric", "sign"), [("fnir", -1), ("tar", 1)])
def test_intervals_cover_the_mean_of_such_pilots_and_are_no_wider_than_needed(pilots, metric, sign):
    baseline, localscore = np.mean([rates[metric] for _, _, rates in pilots], axis=0)
    gains = [getattr(prediction, f"{metric}_gain") for _, prediction, _ in pilots]
    assert np.mean([g.low < sign * (localscore - baseline) < g.high for g in gains]) >= 0.85
    assert np.mean([g.baseline_low < baseline < g.baseline_high for g in gains]) >= 0.85
    needed = 2 * 1.96 * np.std([g.value for g in gains])
    assert np.median([g.high - g.low for g in gains]) < 1.6 * needed


def test_extrapolations_cover_a_gallery_of_three_times_the_size(pilots):
    larger = [halves(*views(100 + seed, subjects=150, samples=12)) for seed in range(4)]
    baseline, localscore = np.mean([evaluated(one, splits=20)["fnir"] for one in larger], axis=0)
    gains = [theory.predict(stats, subjects=120).fnir_gain for stats, _, _ in pilots]
    assert np.mean([g.low < baseline - localscore < g.high for g in gains]) >= 0.85
    assert np.mean([g.baseline_low < baseline < g.baseline_high for g in gains]) >= 0.85


def test_the_interval_is_that_of_simulated_independent_pilots(pilots):
    rng, probes, rate = np.random.default_rng(0), 4000, 0.05

    def cloud(size, shift):
        scores = rng.normal(shift, size=size)
        return Cloud(scores, 9 + rng.normal(scores), np.full(size, 1 / size))

    def contest(size):
        return Contest.at(rate, cloud(size, 0), cloud(size, 2))

    group = replace(pilots[0][0].profile.correct, probes=probes, per_subject=1, clustering=0)
    # These pilots draw no gallery, which would double the variance: so twice the searches.
    found = gain_in_hits(contest(200_000), Pilot(probes, group, group, 2 * probes, rate))
    before, after = np.array([(c.hits(0), c.hits(1)) for c in map(contest, [probes] * 300)]).T
    assert found.high - found.low == pytest.approx(3.92 * np.std(after - before), rel=0.25)
    assert found.baseline_high - found.baseline_low == pytest.approx(3.92 * before.std(), rel=0.15)


def test_cannot_tell_names_a_size_and_no_k():
    stats = ls.measure(*halves(*views(0, subjects=30, samples=6)), k=[1])
    prediction = theory.predict(stats)
    gain = prediction.fnir_gain
    assert (gain.verdict, prediction.recommended_k) == ("can't tell", None)
    assert gain.subjects_to_settle > 30
    assert f"about {gain.subjects_to_settle:,} subjects" in prediction.verdict
    assert "Recommended" not in prediction.verdict


def test_a_verdict_needs_no_more_subjects(pilots):
    for _, prediction, _ in pilots:
        gain = prediction.fnir_gain
        assert (gain.subjects_to_settle is None) == (gain.verdict != "can't tell")
        assert (prediction.recommended_k == 1) == (gain.verdict == "helps")


@pytest.mark.parametrize("rank", [2, 20])
def test_rank_counts_the_mates_below_the_top(rank):
    drawn = ls.sim.Sphere(classes=200, dimensions=4, sigma=0.2).draw(0)
    data = ls.Gallery(drawn.gallery, drawn.gallery_labels), drawn.probes, drawn.probe_labels
    stats = ls.measure(*data, k=[1])
    first, deeper = (theory.predict(stats, fpir=0.4, rank=one) for one in (1, rank))
    at_first, at_rank = (evaluated(data, fpir=0.4, rank=one)["fnir"] for one in (1, rank))
    assert at_first[0] - at_rank[0] > 0.03
    assert first.fnir_gain.baseline - deeper.fnir_gain.baseline == pytest.approx(
        at_first[0] - at_rank[0], abs=0.025
    )
    assert deeper.fnir_gain.localscore == pytest.approx(at_rank[1], abs=0.025)
    assert f"rank {rank}" in deeper.verdict.lower()
    assert deeper.tar_gain == first.tar_gain


def test_uneven_subjects_scatter_the_number_of_non_mated_probes():
    rng = np.random.default_rng(0)
    embeddings, labels = views(0)
    kept = np.arange(len(labels)) % 16 < 2 * rng.integers(1, 9, size=120)[labels]
    data = halves(embeddings[kept], labels[kept])
    splits = [rng.choice(120, 24, replace=False) for _ in range(200)]
    stats = ls.measure(*data, k=[1], splits=splits)
    counts = [np.isin(data[2], leaving).sum() for leaving in splits]
    assert ProfileModel(stats).scatter(stats.non_mated) == pytest.approx(np.std(counts), rel=0.15)


def test_an_end_near_zero_shows_its_side():
    gain = theory.Gain(-0.009, -0.019, -0.0002)
    assert (gain.verdict, str(gain)) == ("hurts", "-0.9 (-1.9 to -0.02)")
