import pickle
import warnings

import numpy as np
import pytest
from scipy import optimize, special, stats

import localscore as ls
from localscore.scoring import Learned, discriminant
from localscore.scoring.methods.learned import combiner, evidence, folds


def people(seed, subjects, samples, width=16):
    """Subjects whose samples vary far more along four fixed directions than along the rest."""
    rng = np.random.default_rng(seed)
    noise = np.r_[np.full(4, 1.6), np.full(width - 4, 0.35)]
    x = rng.normal(size=(subjects, 1, width)) + noise * rng.normal(size=(subjects, samples, width))
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(width, width)))[0]
    return x.reshape(-1, width) @ turn + 0.5, np.arange(subjects).repeat(samples)


def sides(seed=1, subjects=80, enrolled=4, **options):
    """A gallery, and probes of whom half are strangers."""
    x, y = people(seed, 2 * subjects, enrolled + 4)
    first = np.arange(len(y)) % (enrolled + 4) < enrolled
    rows = first & (y < subjects)
    return ls.Gallery(x[rows], y[rows], **options), x[~first], y[~first]


def fnir(gallery, probes, truth, method):
    report = ls.evaluate(gallery, probes, truth, method=method, fpir=0.05, far=None)
    return report.summary()["mean"][0]


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
def test_it_learns_which_directions_vary_within_a_subject(similarity):
    data = sides(similarity=similarity)
    assert fnir(*data, "learned") < 0.4 * fnir(*data, "fitted")


@pytest.mark.parametrize("pooling", ["center", "max", "plda"])
def test_search_and_single_probes_give_the_entries_of_score(pooling):
    gallery, probes, _ = sides(subjects=40)
    gallery.use(method="learned", pooling=pooling)
    scores = gallery.score(probes)
    for top in (1, 12, 13):
        matches, order = gallery.search(probes, top=top), np.argsort(-scores, kind="stable")
        assert np.array_equal(matches.labels, order[:, :top])
        assert np.array_equal(matches.scores, np.take_along_axis(scores, order[:, :top], 1))
    assert np.array_equal(gallery.score(probes[7]), scores[7:8])
    assert (special.expit(scores).sum(axis=1) < 1.001).all()


def test_row_order_leaves_no_trace_and_copies_do_not_flatter_the_fit():
    x, y = people(1, 40, 4)
    order, fit = (
        np.random.default_rng(0).permutation(len(y)),
        ls.Gallery(x, y).fit(method="learned"),
    )
    shuffled = ls.Gallery(x[order], y[order]).fit(method="learned")
    doubled = ls.Gallery(np.r_[x, x], np.r_[y, y]).fit(method="learned")
    assert np.array_equal(fit.combiner.weights, shuffled.combiner.weights)
    assert np.array_equal(fit.combiner.weights, doubled.combiner.weights)


def test_features_equal_their_definitions():
    x, y = people(2, 14, 5, 8)
    x, y = x[:-7], y[:-7]
    gallery, probes = ls.Gallery(x, y, similarity="euclidean"), people(3, 5, 1, 8)[0]
    variation = evidence.Variation.of(gallery.enrolled)
    space, block = variation.space, gallery.score(probes, method="baseline")
    subjects = evidence.Subjects(gallery.enrolled, variation)
    columns, features = subjects.in_block(gallery.compare(probes).probes, block, 6)
    b, means = space.between, np.array([space.project(x[y == s]).mean(0) for s in range(13)])

    def cosines(point):
        u, v = point * np.sqrt(b / (1 + b)), means * np.sqrt(b / (1 + b))
        return v @ u / np.linalg.norm(u) / np.linalg.norm(v, axis=1)

    for point, pooled, listed, found in zip(
        space.project(probes), block, columns, features, strict=False
    ):
        nearest = np.argsort(-cosines(point))
        wanted = dict.fromkeys([nearest[0], *np.argsort(-pooled)[:2], *nearest])
        assert listed.tolist() == list(wanted)[:6]
        stranger, rows = 1 + point**2 @ (1 / (1 + b)), []
        for s in listed:
            own = space.project(x[y == s]) - means[s]
            posterior = 1 / (1 / b + len(own))
            gap, covariance = point - len(own) * posterior * means[s], np.diag(1 + posterior)
            widened = covariance + own.T @ own / (0.3 * space.spread)
            plain, forgiven = (1 + gap @ np.linalg.solve(c, gap) for c in (covariance, widened))
            logs = np.log((1 + posterior) / (1 + b)).sum()
            rows.append([
                pooled[s], cosines(point)[s], np.log(stranger / plain) - logs / 8,
                1 - (forgiven + logs) / stranger, np.log(stranger),
                point @ variation.noise / np.linalg.norm(point),
                np.mean([p @ variation.noise / np.linalg.norm(p) for p in own + means[s]]),
                np.sort(cosines(means[s]))[-6:-1].mean(), 1 / len(own),
            ])  # fmt: skip
        rows = np.array(rows)
        rivals = np.tile(np.sort(rows[:, :4], axis=0)[:-1].mean(axis=0), (6, 1))
        np.testing.assert_allclose(found, np.c_[rows[:, :4], rivals, rows[:, 4:]], atol=1e-5)


def test_newton_finds_what_a_general_optimiser_does():
    rng = np.random.default_rng(0)
    design, offsets, counts = rng.normal(size=(60, 3, 4)), rng.normal(size=(60, 3)), rng.random(60)
    correct, ridge = rng.integers(4, size=60)[:, None] == np.arange(3), np.arange(1.0, 5)

    def loss(weights):
        logs = special.log_softmax(np.c_[design @ weights + offsets, np.zeros(60)], axis=1)
        return ridge @ weights**2 / 2 - counts @ logs[np.c_[correct, ~correct.any(axis=1)]]

    found, support = combiner.newton(design, correct, offsets, counts, ridge)
    np.testing.assert_allclose(found, optimize.minimize(loss, np.zeros(4)).x, atol=3e-3)
    near = stats.multivariate_normal(found, 0.08)
    logs = [-loss(weights) - near.logpdf(weights) for weights in near.rvs(2000, rng)]
    integral = special.logsumexp(logs, b=1 / 2000) + np.log(ridge / (2 * np.pi)).sum() / 2
    assert support == pytest.approx(integral, abs=0.15)


@pytest.mark.parametrize("samples", [2, 5])
def test_it_keeps_to_the_baseline_where_noise_is_alike_in_every_direction(samples):
    rng = np.random.default_rng(0)
    centres, y, truth = rng.normal(size=(400, 64)), np.arange(200), np.arange(400).repeat(5)
    x, probes = (
        centres[rows] + 1.4 * rng.normal(size=(len(rows), 64))
        for rows in (y.repeat(samples), truth)
    )
    gallery = ls.Gallery(x, y.repeat(samples))
    assert fnir(gallery, probes, truth, "learned") == fnir(gallery, probes, truth, "baseline")
    gallery.calibrate(method="learned")
    right = gallery.search(probes).labels[:, 0] == truth
    assert gallery.identify(probes).probabilities.mean() == pytest.approx(right.mean(), abs=0.12)


def test_no_rehearsed_probe_has_a_part_in_what_scores_it():
    sizes = np.arange(30) % 8 + 1
    gallery = ls.Gallery(people(1, sizes.sum(), 1)[0], np.arange(30).repeat(sizes)).enrolled
    rehearsal, roles = folds.Folds(gallery, sizes, 30), np.zeros(len(gallery), int)
    for fold in range(5):
        left, plays, training, enrolled, probes = rehearsal._parts(fold)
        assert plays.sum() == np.count_nonzero(~left[gallery.owner[probes]])
        assert set(enrolled) <= set(training)
        assert not set(probes) & set(training)
        assert (
            set(gallery.owner[training]) == set(gallery.owner[enrolled]) == set(np.where(~left)[0])
        )
        roles[probes] += left[gallery.owner[probes]]
    assert (roles == 1).all()


def test_strangers_in_calibration_never_reach_the_space(monkeypatch):
    gallery, seen = sides(subjects=40)[0], []
    fit = gallery.fit(method="learned")
    score = type(fit).rescore

    def spy(self, block, context):
        enrolled, probes = context.comparison.gallery, context.comparison.probes
        assert not np.isin(probes.fingerprints, enrolled.samples.fingerprints).any()
        basis = evidence.Variation.of(enrolled).space.basis
        np.testing.assert_allclose(np.abs(self.variation.space.basis), np.abs(basis), atol=1e-6)
        seen.append(len(probes))
        return score(self, block, context)

    monkeypatch.setattr(type(fit), "rescore", spy)
    gallery.calibrate(0.05, method="learned")
    assert sum(seen) == len(gallery)


def test_probabilities_hold_for_the_stated_share_of_enrolled_probes():
    gallery, probes, truth = sides(subjects=400)
    gallery.calibrate(method="learned")
    for share, rows in ((0.5, truth >= 0), (0.2, (truth >= 400) | (truth % 4 == 0))):
        chances = gallery.identify(probes[rows], enrolled_share=share).probabilities
        right = gallery.search(probes[rows]).labels[:, 0] == truth[rows]
        for low, high in ((0, 0.2), (0.2, 0.8), (0.8, 1)):
            some = (chances > low) & (chances <= high)
            assert chances[some].mean() == pytest.approx(right[some].mean(), abs=0.08)
    with pytest.raises(ValueError, match="enrolled_share must lie between"):
        gallery.identify(probes, enrolled_share=50)
    gallery.calibrate(method="baseline")
    assert gallery.identify(probes).probabilities is None


def test_subjects_of_one_sample_are_found_among_those_of_many():
    x, y = people(1, 160, 8)
    rows = (np.arange(len(y)) % 8 < np.where(y % 2, 1, 6)) & (y < 120)
    gallery, probes = ls.Gallery(x[rows], y[rows]), (np.arange(len(y)) % 8 >= 6) & (y % 2 == 1)
    data = gallery, x[probes], y[probes]
    assert fnir(*data, "learned") < 0.7 * fnir(*data, "baseline")


def test_a_saved_gallery_decides_as_before_and_keeps_its_fit_through_changes(tmp_path):
    gallery, probes, _ = sides(subjects=40)
    gallery.calibrate(0.05, 0.01, "learned")
    gallery.save(tmp_path / "people.npz")
    for other in (ls.Gallery.load(tmp_path / "people.npz"), pickle.loads(pickle.dumps(gallery))):
        for decide in (lambda g: g.identify(probes), lambda g: g.authenticate(probes, 3)):
            for name, values in vars(decide(gallery)).items():
                assert np.array_equal(getattr(decide(other), name), values)
    gallery, probes, truth = sides(subjects=40)
    fit = gallery.fit(method="learned")
    gallery.search(probes, method="learned")
    gallery.add(probes[truth == 50][:3], 50)
    assert gallery.search(probes[truth == 50][3], method="learned").labels[0, 0] == 50
    gallery.remove(np.arange(38))
    assert gallery.score(probes, method="learned").shape == (len(probes), 3)
    assert gallery.fit(method="learned") is fit


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"subjects": 9}, "it takes 10 subjects"),
        ({"enrolled": 1}, "background set, so the baseline"),
        ({"clusters": 3}, "centroids"),
        ({"cameras": np.arange(320) % 2}, "camera rule"),
    ],
)
def test_it_falls_back_to_fitted_and_says_so(options, reason):
    gallery, probes, truth = sides(**options)
    with pytest.warns(UserWarning, match=reason):
        gallery.calibrate(0.1, method="learned", probes=probes, probe_labels=truth)
    with warnings.catch_warnings(action="ignore"):
        assert np.array_equal(gallery.score(probes), gallery.score(probes, method="fitted"))
    decisions = gallery.identify(people(9, 1000, 1)[0])
    assert decisions.probabilities is None
    assert decisions.accepted.mean() < 0.2


def test_part_embeddings_are_learned_from():
    x, y = people(1, 60, 6)
    x, half = x.reshape(-1, 8, 2), np.arange(len(y)) % 6 < 4
    data = ls.Gallery(x[half & (y < 40)], y[half & (y < 40)]), x[~half], y[~half]
    assert fnir(*data, "learned") < fnir(*data, "baseline")


@pytest.mark.parametrize("subjects", [3, 100])
def test_a_background_serves_a_gallery_of_single_samples(subjects, tmp_path):
    gallery, probes, truth = sides(subjects=subjects, enrolled=1)
    method = Learned(*people(2, 60, 4))
    if subjects > 3:
        assert fnir(gallery, probes, truth, method) < 0.5 * fnir(gallery, probes, truth, "baseline")
    gallery.calibrate(0.1, method=method, probes=probes, probe_labels=truth)
    gallery.save(tmp_path / "people.npz")
    loaded = ls.Gallery.load(tmp_path / "people.npz")
    assert loaded.scoring.method == method != Learned()
    loaded.refit()
    assert np.array_equal(loaded.score(probes, method="learned"), gallery.score(probes))
    assert loaded.identify(people(9, 1000, 1)[0]).accepted.mean() < 0.2


def test_a_background_must_be_other_people():
    gallery, probes, truth = sides(subjects=20)
    with pytest.raises(ValueError, match=r"other people.*probes"):
        ls.evaluate(gallery, probes, truth, method=Learned(probes, truth))
    x, y = people(1, 20, 4)
    with pytest.raises(ValueError, match=r"other people.*gallery"):
        ls.Gallery(x, y.astype(str)).fit(method=Learned(x + 1, y.astype(str)))
    with pytest.raises(ValueError, match="same encoder"):
        gallery.fit(method=Learned(x[:, :5], y))
    with pytest.raises(ValueError, match="together"):
        Learned(x)


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
def test_plda_is_the_gaussian_likelihood_ratio_written_out(similarity):
    x, y = people(1, 12, 3, 5)
    x, y, probes = x[:-4], y[:-4], people(2, 3, 1, 5)[0]
    gallery = ls.Gallery(x, y, similarity=similarity)
    found = gallery.score(probes, pooling="plda", method="baseline")
    if similarity == "cosine":
        x, probes = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (x, probes))
    means, freedom = np.array([x[y == s].mean(axis=0) for s in range(11)]), len(x) - 11
    within = (x - means[y]).T @ (x - means[y]) / freedom
    within += np.sqrt(5 / freedom) * np.trace(within) / 5 * np.eye(5)
    between = np.cov(means.T, bias=True)
    between += 0.01 * np.trace(np.linalg.solve(within, between)) / 5 * within

    def one_person(rows):
        n = len(rows)
        covariance = np.kron(np.ones((n, n)), between) + np.kron(np.eye(n), within)
        return stats.multivariate_normal(np.tile(means.mean(0), n), covariance).logpdf(rows.ravel())

    wanted = [
        [one_person(np.r_[x[y == s], p]) - one_person(x[y == s]) - one_person(p) for s in range(11)]
        for p in probes[:, None]
    ]
    np.testing.assert_allclose(found, wanted, atol=1e-6)


def test_plda_under_cameras_knows_nothing_of_the_hidden_samples():
    x, y = people(1, 12, 6)
    cameras, probes = np.arange(len(y)) % 3, people(2, 2, 1)[0]

    def scores(x):
        return ls.Gallery(x, y, cameras=cameras).score(
            probes, pooling="plda", method="baseline", probe_labels=[4, 99], probe_cameras=[1, 1]
        )

    changed = scores(np.where(((y == 4) & (cameras == 1))[:, None], probes[0], x))
    np.testing.assert_allclose(changed[0], scores(x)[0], atol=1e-6)
    assert abs(changed[1, 4] - scores(x)[1, 4]) > 1e-3


def test_plda_names_what_it_lacks(monkeypatch):
    x, y = people(1, 12, 2)
    with pytest.raises(ValueError, match=r"'plda' cannot be fitted.*two samples that differ"):
        ls.Gallery(x[::2], y[::2]).score(x, pooling="plda")
    monkeypatch.setattr(discriminant, "WIDEST", 8)
    with pytest.raises(ValueError, match="the limit is 8"):
        ls.Gallery(x, y).score(x, pooling="plda")


@pytest.mark.parametrize("cohort", [4, 100])
def test_as_norm_equals_its_definition(cohort):
    x, y = people(1, 9, 3)
    gallery, probes = ls.Gallery(x, y), people(2, 5, 1)[0]
    x = x / np.linalg.norm(x, axis=1, keepdims=True)
    plain = gallery.score(probes, method="baseline")
    among = gallery.score(x.reshape(9, 3, -1).mean(axis=1), method="baseline")

    def z(score, others, subject):
        best = np.sort(np.delete(others, subject))[-cohort:]
        return (score - best.mean()) / best.std()

    wanted = [[(z(r[s], r, s) + z(r[s], among[:, s], s)) / 2 for s in range(9)] for r in plain]
    found = gallery.score(probes, method=ls.scoring.AsNorm(cohort))
    np.testing.assert_allclose(found, wanted, atol=1e-6)


def test_thresholds_hold_for_unseen_people():
    strangers, found = people(99, 3000, 1)[0], []
    for seed in range(20):
        gallery = ls.Gallery(*people(seed, 100, 5))
        gallery.calibrate(0.01, 1e-3, "learned")
        far = (gallery.score(strangers) > gallery.calibration.far_threshold).mean()
        found.append([gallery.identify(strangers).accepted.mean() / 0.01, far / 1e-3])
    ratios = np.mean(found, axis=0)
    assert ((ratios > 0.5) & (ratios < 1.15)).all(), ratios


def test_removing_a_name_erases_it_from_the_background(tmp_path):
    (x, y), (others, who) = people(1, 30, 4), people(2, 20, 4)
    gallery, names = ls.Gallery(x, y.astype(str)), np.char.add("b", who.astype(str))
    gallery.calibrate(0.1, method=Learned(others, names))
    with pytest.raises(ValueError, match="takes it out of the background"):
        gallery.add(others[:2] + 1, "b0")
    gallery.remove("b0")
    gallery.save(tmp_path / "people.npz")
    with np.load(tmp_path / "people.npz") as stored:
        assert not any(np.array_equal(array, others) for array in stored.values())
    assert gallery.scoring.method == Learned(others[4:], names[4:])
    gallery.add(others[:3], "b0")
    assert gallery.search(others[3]).labels[0, 0] == "b0"


def test_it_says_when_a_change_makes_it_fall_back():
    gallery, probes, _ = sides(subjects=12)
    gallery.calibrate(0.1, method="learned")
    gallery.remove([0, 1, 2])
    with pytest.warns(UserWarning, match="falls back"):
        assert gallery.identify(probes).probabilities is None
