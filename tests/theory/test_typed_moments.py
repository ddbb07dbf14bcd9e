import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from naive_prediction import evaluated, halves, views

import localscore as ls
from localscore import theory

MOMENTS = theory.ScoreStats(
    mu1=0.6, sigma1=0.1, mu2=0.2, sigma2=0.1, mu3=0.7, sigma3=0.1, mu4=0.4, sigma4=0.05,
    mated=2000, non_mated=2000, subjects=100,
)  # fmt: skip
UNKNOWN = dict.fromkeys(["rho_mated", "rho_non_mated", "mu_top", "sigma_top", "rank1"])


def test_without_a_baseline_there_is_only_the_theorem():
    prediction = theory.predict(MOMENTS)
    assert prediction.verdict.startswith("Theorem 1 expects a gain in FNIR@1%FPIR")
    assert "baseline_fnir" in prediction.verdict
    assert "points" not in str(prediction)
    assert prediction.fnir_gain.verdict == prediction.tar_gain.verdict == "can't tell"
    plain = json.loads(json.dumps(prediction.to_dict(), allow_nan=False))
    assert plain["fnir_gain"]["value"] is plain["tar_gain"]["baseline"] is None
    bars = prediction.plot(ax=Figure().subplots()).patches
    assert bars[0].get_height() == prediction.theorem.open_set.gap


def test_each_baseline_gives_its_own_forecast_and_the_range_leads():
    prediction = theory.predict(MOMENTS, baseline_fnir=0.3)
    gain = prediction.fnir_gain
    assert (gain.baseline, gain.localscore) == pytest.approx((0.3, 0.3 - gain.value))
    assert f"may be from {100 * gain.low:+.1f} to" in prediction.verdict
    assert not prediction.tar_gain.known
    assert all(
        gain.low <= one.fnir.value <= gain.high for one in prediction.by_correlation.values()
    )
    assert len(prediction.plot(ax=Figure().subplots()).containers) == 1


def test_normal_scores_give_the_gaussian_models_answer():
    mean, spread = theory.maximum_moments(MOMENTS.subjects)
    stats = replace(
        MOMENTS, rho_mated=0.7, rho_non_mated=0.8, mu_top=0.2 + 0.1 * mean, sigma_top=0.1 * spread
    )
    exact = theory.exact_fnir(stats)
    found = theory.predict(stats, baseline_fnir=exact.baseline).fnir_gain
    assert found.value == pytest.approx(exact.gain, abs=0.03)


def test_anchored_moments_beat_saying_no_change():
    errors = []
    for similarity in ("cosine", "euclidean"):
        data = halves(*views(0), similarity)
        for k in (1, 4):
            twelve, rates = replace(ls.measure(*data, k=[k]), profile=None), evaluated(data, k)
            baselines = {f"baseline_{metric}": pair[0] for metric, pair in rates.items()}
            gains = np.array([-np.diff(rates["fnir"])[0], np.diff(rates["tar"])[0]])
            errors.append([gains])
            for stats in (replace(twelve, **UNKNOWN), twelve):
                found = theory.predict(stats, **baselines)
                errors[-1].append(gains - [found.fnir_gain.value, found.tar_gain.value])
                assert found.fnir_gain.low < gains[0] < found.fnir_gain.high
    no_change, eight, twelve = np.abs(errors).mean(axis=0)
    assert (eight < 0.75 * no_change).all()
    assert (twelve < 0.5 * no_change).all()


@given(
    st.sampled_from([0, 1e-9, 0.5, 1]),
    st.sampled_from([1, 3, 1e12]),
    st.sampled_from([1, 2, 1e12]),
    st.sampled_from([1e-8, 0.5]),
    st.sampled_from([-5, 0.6, 1e6]),
    st.sampled_from([None, 0, 1]),
)
def test_extreme_input_gives_possible_rates(baseline, probes, subjects, rate, mu1, rank1):
    stats = replace(
        MOMENTS, mu1=mu1, mated=probes, non_mated=probes, subjects=subjects, rank1=rank1,
        rho_mated=1, rho_non_mated=-1,
    )  # fmt: skip
    found = theory.predict(
        stats, fpir=rate, far=rate, baseline_fnir=baseline, baseline_tar=baseline
    )
    for gain in (found.fnir_gain, found.tar_gain):
        assert -1 <= gain.low <= gain.value <= gain.high <= 1
        assert 0 <= gain.localscore <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline_fnir": 14}, "write 14% as 0.14"),
        ({"baseline_tar": "high"}, "baseline_tar"),
        ({"baseline_fnir": np.nan}, "baseline_fnir"),
        ({"rank": 0}, "rank"),
        ({"baseline_fnir": 0.1, "subjects": 500}, "a gallery of 100"),
    ],
)
def test_bad_baselines(options, message):
    with pytest.raises(ValueError, match=message):
        theory.predict(MOMENTS, **options)


def test_nothing_measured_is_dropped_in_silence():
    stats = ls.measure(*halves(*views(0, subjects=40)), k=[1], splits=5)
    assert "not used" in str(theory.predict(stats, baseline_fnir=0.2))
    for solve in (theory.exact_fnir, theory.exact_tar):
        with pytest.warns(UserWarning, match="solves the Gaussian model") as caught:
            assert "Gaussian" in repr(solve(stats))
        assert caught[0].filename == __file__
