from dataclasses import replace

import numpy as np
import pytest
from naive_prediction import evaluated, halves, views
from scipy.spatial.distance import cdist

import localscore as ls
from localscore import theory

MOMENTS = theory.ScoreStats(
    mu1=0.6, sigma1=0.1, mu2=0.2, sigma2=0.1, mu3=0.9, sigma3=0.1, mu4=0.4, sigma4=0.1,
    mated=2000, non_mated=2000, subjects=100,
)  # fmt: skip


@pytest.fixture(scope="module")
def data():
    return halves(*views(0))


@pytest.fixture(scope="module")
def stats(data):
    return ls.measure(*data)


def assert_predicts(prediction, rates, points=2.0):
    for gain, metric in [(prediction.fnir_gain, "fnir"), (prediction.tar_gain, "tar")]:
        assert [gain.baseline, gain.localscore] == pytest.approx(rates[metric], abs=points / 100)
        assert gain.low < gain.value < gain.high
    assert prediction.fnir_gain.value == pytest.approx(-np.diff(rates["fnir"])[0], abs=points / 100)


def test_moments_are_those_of_the_scores():
    embeddings, labels = views(1, subjects=30)
    gallery, probes, probe_labels = halves(embeddings, labels)
    stats = ls.measure(gallery, probes, probe_labels, k=2, splits=[range(24, 30)])
    scores = gallery.score(probes, method="baseline")
    knn = np.sort(1 / (1 + cdist(probes, embeddings[::2][labels[::2] < 24])))[:, -2]
    mated, own = probe_labels < 24, probe_labels[:, None] == np.arange(30)
    genuine, top = scores[own][mated], scores[~mated, :24].max(axis=1)
    expected = {
        "mu1": genuine.mean(), "sigma1": genuine.std(),
        "mu2": scores[~own].mean(), "sigma2": scores[~own].std(),
        "mu3": knn[mated].mean(), "sigma3": knn[mated].std(),
        "mu4": knn[~mated].mean(), "sigma4": knn[~mated].std(),
        "mated": 192, "non_mated": 48, "subjects": 24,
        "rho_mated": np.corrcoef(genuine, knn[mated])[0, 1],
        "rho_non_mated": np.corrcoef(top, knn[~mated])[0, 1],
        "mu_top": top.mean(), "sigma_top": top.std(),
        "rank1": np.mean(scores[mated, :24].argmax(axis=1) == probe_labels[mated]),
    }  # fmt: skip
    assert stats.numbers() == pytest.approx(expected, rel=1e-5)
    assert (stats.k, stats.measured_k) == (2, [1, 2, 4])


@pytest.mark.parametrize(("k", "fpir", "far"), [(1, 0.01, 1e-3), (2, 0.05, 1e-2), (4, 0.1, 3e-3)])
def test_one_measurement_predicts_any_target(data, stats, k, fpir, far):
    assert_predicts(theory.predict(stats, fpir=fpir, far=far, k=k), evaluated(data, k, fpir, far))


def test_probes_that_are_non_mated_already():
    embeddings, labels = views(2, subjects=300)
    enrolled = labels[::2] < 150
    gallery = ls.Gallery(embeddings[::2][enrolled], labels[::2][enrolled])
    data = gallery, embeddings[1::2], labels[1::2]
    stats = ls.measure(*data)
    assert (stats.mated, stats.non_mated, stats.subjects) == (1200, 1200, 150)
    prediction = theory.predict(stats, fpir=0.05, far=2e-3)
    assert_predicts(prediction, evaluated(data, fpir=0.05, far=2e-3), points=3)


@pytest.mark.parametrize(
    ("rescale", "pooling"),
    [
        (lambda scores: 1e4 * scores, "mean"),
        (lambda scores: np.round(1e3 * scores), "mean"),
        (lambda scores: scores - 0.16, "mean"),
        (lambda scores: scores, "max"),
    ],
    ids=["large", "tied", "partly negative", "perfectly correlated"],
)
def test_score_matrices(rescale, pooling):
    embeddings, labels = views(3)
    scores = rescale(1 / (1 + cdist(embeddings[1::2], embeddings[::2])))
    data = ls.scoring.ScoreGallery(labels[::2]), scores, labels[1::2]
    prediction = theory.predict(ls.measure(*data, pooling=pooling), fpir=0.05, far=1e-2)
    assert_predicts(prediction, evaluated(data, fpir=0.05, far=1e-2, pooling=pooling))


def test_cameras_hide_a_probes_own_samples():
    embeddings, labels = views(4)
    cameras = np.random.default_rng(0).integers(3, size=len(labels))
    gallery = ls.Gallery(embeddings[::2], labels[::2], cameras=cameras[::2])
    data, options = (gallery, embeddings[1::2], labels[1::2]), {"probe_cameras": cameras[1::2]}
    prediction = theory.predict(ls.measure(*data, **options), fpir=0.05, far=1e-2)
    assert_predicts(prediction, evaluated(data, fpir=0.05, far=1e-2, **options))


def test_a_saturated_system_gains_nothing():
    labels = np.repeat(np.arange(40), 10)
    embeddings = np.eye(40)[labels] + 0.02 * np.random.default_rng(0).normal(size=(400, 40))
    prediction = theory.predict(ls.measure(*halves(embeddings, labels, "cosine")))
    assert abs(prediction.fnir_gain.value) + abs(prediction.tar_gain.value) < 1e-3
    assert prediction.fnir_gain.verdict == "can't tell"


def test_too_few_probes_give_moments_only():
    stats = ls.measure(*halves(*views(0, subjects=5, samples=2)))
    assert stats.profile is None
    assert theory.predict(stats).model == "theorem"


def test_the_prediction_follows_the_moments(stats):
    def gain(**changes):
        return theory.predict(replace(stats, **changes)).fnir_gain.value

    assert gain(mu3=stats.mu3 - stats.sigma3) < gain() - 0.1
    assert gain(mu4=stats.mu4 - stats.sigma4) > gain()
    assert gain(rho_non_mated=0.0) > gain()


def test_recommends_the_k_that_evaluate_prefers():
    drawn = ls.sim.UnitCircle().draw(rng=0)
    gallery = ls.Gallery(drawn.gallery, drawn.gallery_labels, similarity=drawn.similarity)
    data, ks = (gallery, drawn.probes, drawn.probe_labels), [1, 5, 30, 100]
    fnir = [evaluated(data, k, fpir=0.05)["fnir"][1] for k in ks]
    stats = ls.measure(*data, k=ks)
    assert theory.predict(stats, fpir=0.05).recommended_k == ks[np.argmin(fnir)] != 1


@pytest.mark.parametrize(
    "steps",
    [[{"fpir": rate} for rate in (1e-2, 1e-3, 1e-4)], [{"subjects": n} for n in (96, 1e3, 1e4)]],
    ids=["lower rate", "larger gallery"],
)
def test_extrapolation_raises_fnir_and_widens_the_interval(stats, steps):
    predictions = [theory.predict(stats, **step) for step in steps]
    gains = [prediction.fnir_gain for prediction in predictions]
    assert (np.diff([gain.baseline for gain in gains]) > 0.03).all()
    assert (np.diff([gain.high - gain.low for gain in gains]) > 0).all()
    assert "xtrapolated" in str(predictions[-1])


def test_extrapolation_beats_assuming_no_change(stats):
    larger = evaluated(halves(*views(7, subjects=750)), splits=10)["fnir"]
    planned, unchanged = (theory.predict(stats, subjects=n).fnir_gain for n in (600, None))
    assert abs(planned.baseline - larger[0]) < abs(unchanged.baseline - larger[0])
    assert planned.low < larger[0] - larger[1] < planned.high


def test_text_html_and_plot_show_the_same_prediction(stats):
    prediction = theory.predict(stats)
    assert prediction.fnir_gain.verdict == "helps"
    for form in (str(prediction), prediction._repr_html_()):
        assert all(part in form for part in (str(prediction.fnir_gain), "Theorem 1", "mu3**"))
    assert "lhs &lt; rhs" in prediction._repr_html_()
    points, _, (bars,) = prediction.plot().containers[0]
    gains = [both.fnir for both in prediction.by_k.values()]
    assert list(points.get_ydata()) == pytest.approx([100 * gain.value for gain in gains])
    assert bars.get_segments()[0][:, 1] == pytest.approx([100 * gains[0].low, 100 * gains[0].high])


def test_figure_4_draws_both_predictors(data):
    table = ls.protocol.check_predictions({"_a$b$": data}, rng=np.random.default_rng(0), splits=10)
    assert (table["predicted"] - table["measured"]).abs().max() < 0.03
    left, right = ls.figures.figure4(table).axes
    fnir = table[table["metric"] == "fnir"]
    assert left.collections[0].get_offsets()[:, 0].tolist() == fnir["theorem_gap"].tolist()
    assert right.collections[0].get_offsets()[:, 0].tolist() == (100 * fnir["predicted"]).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fpir": 0}, "fpir"), ({"far": 0.9}, "far"), ({"fpir": [0.1, 0.2]}, "fpir"),
        ({"subjects": 20}, "from 96 up"), ({"subjects": 1e11}, "million"),
        ({"k": 3}, "k = 1, 2, 4"),
    ],
)  # fmt: skip
def test_bad_targets(stats, options, message):
    with pytest.raises(ValueError, match=message):
        theory.predict(stats, **options)


def test_bad_arguments(data):
    with pytest.raises(ValueError, match="mu3 holds an array"):
        theory.predict(replace(MOMENTS, mu3=[0.5, 0.6]))
    with pytest.raises(ValueError, match=r"ScoreStats\.load"):
        theory.predict("stats.json")
    for options, message in [
        ({"k": 0}, "k must"),
        ({"k": 900}, "k is 900"),
        ({"splits": 0}, "non-mated"),
    ]:
        with pytest.raises(ValueError, match=message):
            ls.measure(*data, **options)


def test_real_embeddings(real_data):
    datasets = {}
    for name in ("yaleb_dlib", "librispeech_ge2e"):
        with np.load(real_data / "embeddings" / f"{name}.npz") as stored:
            for similarity in ("cosine", "euclidean"):
                datasets[name, similarity] = halves(
                    stored["embeddings"], stored["labels"], similarity
                )
    for _, rows in ls.protocol.check_predictions(datasets).groupby("metric"):
        assert rows["predicted"].corr(rows["measured"]) >= 0.95
        assert (rows["predicted"] - rows["measured"]).abs().mean() <= 0.012


@pytest.mark.parametrize("seed", range(10))
def test_a_handful_of_probes_gives_no_verdict(seed):
    prediction = theory.predict(ls.measure(*halves(*views(seed, subjects=5, samples=6)), splits=1))
    assert prediction.fnir_gain.verdict == "can't tell"
    assert "only 12 mated and 3 non-mated" in prediction.notes[-1]
