"""The 50-split protocol, and metrics from scores and from embeddings."""

import functools
from collections.abc import Iterator

import bob.measure
import generated
import numpy as np
import score_analysis
from harness import Race, race
from sklearn.metrics import roc_curve

import localscore as ls

FARS = np.array([1e-6, 1e-4, 1e-3])


def threshold(negatives, rate):
    place = -1 - int(rate * negatives.size)
    return np.partition(negatives, place, axis=None)[place]


def numpy_protocol(x, y, probes, truth, splits, pooled):
    """FNIR at 1% and TAR at 0.1% for the baseline and LocalScore: score once, slice per split.

    ``pooled`` is a shortcut for k = 1 alone: only each subject's nearest sample is kept.
    """
    probes, rows = generated.unit(probes), np.arange(len(probes))
    media, subject = probes @ generated.unit(x).T, probes @ generated.centres(x, y).T
    if pooled:
        each, y = len(x) // subject.shape[1], np.arange(subject.shape[1])
        media = functools.reduce(np.maximum, (media[:, place::each] for place in range(each)))
    fnir = []
    for leaving in splits:
        present = np.ones(subject.shape[1], bool)
        present[leaving] = False
        scores, mated = subject.compress(present, axis=1), present[truth]
        top, knn = scores.max(axis=1), media.compress(present[y], axis=1).max(axis=1)
        first = mated & (subject[rows, truth] == top)
        hits = [(s[first] > threshold(s[~mated], 0.01)).sum() for s in (top, top + knn)]
        fnir.append(1 - np.array(hits) / mated.sum())
    tar = []
    for boost in (0, media.max(axis=1)):
        scores = subject.copy()
        scores[rows, subject.argmax(axis=1)] += boost
        genuine = scores[rows, truth]
        scores[rows, truth] = -np.inf
        tar.append((genuine > threshold(scores, 1e-3 * (1 - 1 / scores.shape[1]))).mean())
    return np.column_stack([np.mean(fnir, axis=0), tar]).ravel()


def protocol_races(samples, count, dimensions, each):
    x, y, probes, truth = generated.sides(samples, count, dimensions, each=each)
    rng, people = np.random.default_rng(0), np.unique(truth)
    splits = [rng.choice(people, len(people) // 5, replace=False) for _ in range(50)]

    def ours():
        options = {"method": ["baseline", "localscore"], "fpir": 0.01, "far": 1e-3}
        table = ls.evaluate(ls.Gallery(x, y), probes, truth, splits=splits, **options).summary()
        return table.loc[table.metric != "rank", "mean"].to_numpy()

    size, agree = (
        f"{count:,} × {samples:,} × {dimensions}",
        functools.partial(np.allclose, atol=1e-3),
    )
    for name, pooled in (("NumPy", False), ("NumPy for k = 1 only", True)):
        peer = {name: functools.partial(numpy_protocol, x, y, probes, truth, splits, pooled)}
        yield race("50-split protocol", size, ours, peer, agree)


def tar_race(impostors):
    rng = np.random.default_rng(0)
    genuine, impostor = rng.normal(4, 1, 20_000), rng.normal(size=impostors)

    def with_score_analysis():
        scores = score_analysis.Scores(genuine, impostor)
        return scores.tpr(scores.threshold_at_fpr(FARS, method="lower"))

    def with_bob():
        ordered = np.sort(impostor)
        cuts = [bob.measure.far_threshold(ordered, genuine, far, is_sorted=True) for far in FARS]
        return [(genuine >= cut).mean() for cut in cuts]

    def with_sklearn():
        truth = np.arange(len(genuine) + impostors) < len(genuine)
        false, true, _ = roc_curve(truth, np.concatenate([genuine, impostor]))
        return true[np.searchsorted(false, FARS, "right") - 1]

    # The peers put the threshold on the r-th largest impostor rather than above the next one.
    peers = {
        "score-analysis": with_score_analysis,
        "bob.measure": with_bob,
        "scikit-learn": with_sklearn,
    }
    return race(
        "TAR at three FARs", f"{impostors:,} scores",
        lambda: ls.metrics.tar_at_far(genuine, impostor, FARS).value, peers,
        lambda a, b: np.allclose(a[1:], b[1:], atol=5e-3),
    )  # fmt: skip


def open_set_race(samples, count, dimensions):
    x, y, probes, truth = generated.sides(samples, count, dimensions)
    x, y = x[: samples * 4 // 5], y[: samples * 4 // 5]

    def ours():
        options = {"pooling": "max", "method": "baseline", "fpir": 0.01, "far": None}
        return ls.evaluate(ls.Gallery(x, y), probes, truth, **options).summary()["mean"][0]

    def theirs():
        scores = score_analysis.probe_gallery_distances(probes, x, truth, y, "cosine")
        return scores.fnir(scores.threshold_at_fpir(0.01, method="higher"), rank=1)

    size, peer = f"{count:,} × {len(x):,} × {dimensions}", {"score-analysis": theirs}
    return race("Open-set FNIR from embeddings", size, ours, peer, lambda a, b: abs(a - b) < 0.02)


def races(quick: bool) -> Iterator[Race]:
    yield from protocol_races(2500, 2500, 128, 4)
    yield tar_race(1_000_000)
    yield tar_race(15_000_000)
    yield open_set_race(5000, 3000, 128)
    if not quick:
        yield from protocol_races(30_000, 6000, 512, 10)
        yield open_set_race(50_000, 5000, 512)
