"""Detection costs, re-identification, fold accuracy and group rates, at their fields' sizes."""

import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from harness import Race, race

import localscore as ls

TRIALS = 600_000
close = partial(np.allclose, atol=1e-6)


def dcf_by_argsort(genuine, impostor):
    mated = np.argsort(np.r_[genuine, impostor]) < len(genuine)
    misses, alarms = np.cumsum(mated) / len(genuine), 1 - np.cumsum(~mated) / len(impostor)
    return (misses + 99 * alarms).min()


def dcf_by_two_sorts(genuine, impostor):
    misses = np.searchsorted(np.sort(genuine), np.sort(impostor), "right") / len(genuine)
    return (misses + 99 * np.arange(len(impostor))[::-1] / len(impostor)).min()


def actual_dcf(genuine, impostor):
    return np.mean(genuine <= np.log(99)) + 99 * np.mean(impostor > np.log(99))


def cllr_by_logaddexp(genuine, impostor):
    return (np.logaddexp(0, -genuine).mean() + np.logaddexp(0, impostor).mean()) / np.log(4)


def cllr_by_log1p(genuine, impostor):
    sides = (-genuine, impostor)
    return sum((np.maximum(s, 0) + np.log1p(np.exp(-abs(s)))).mean() for s in sides) / np.log(4)


def fold_accuracy(scores, mated):
    """One sort, then a running count of errors for each fold."""
    order, fold = np.argsort(scores), np.arange(10).repeat(len(scores) // 10)
    scores, mated, fold = scores[order], mated[order], fold[order]
    steps, found = np.where(mated, 1, -1).astype(np.int32), []
    for held in range(10):
        test = fold == held
        threshold = scores[np.cumsum(steps * ~test, dtype=np.int32).argmin()]
        found.append(np.mean((scores[test] > threshold) == mated[test]))
    return np.mean(found)


def group_rates(scores, mated, groups, subjects):
    """Both rates by group, from the counts by subject that their intervals need."""
    impostor = scores[~mated]
    place = len(impostor) - 1 - len(impostor) // 100
    cell = (groups * 2 + mated) * 2 + (scores > np.partition(impostor, place)[place])
    kinds, people = 4 * (groups.max() + 1), max(map(np.max, subjects)) + 1
    first = np.bincount(subjects[0] * kinds + cell, minlength=people * kinds)
    second = np.bincount(subjects[1] * kinds + cell, ~mated, people * kinds)
    counts, totals = (first + second).reshape(people, -1, 2, 2), first.reshape(people, -1, 2, 2)
    rates = totals.sum(axis=0)[..., 1] / totals.sum(axis=(0, 3))
    variances = ((counts[..., 1] - rates * counts.sum(axis=3)) ** 2).sum(axis=0)
    return np.r_[rates[:, 0], 1 - rates[:, 1]], variances


def map_by_argsort(scores, labels, truth, cameras, own):
    """As re-identification toolkits do it: rank each whole row."""
    found = []
    for row, label, camera in zip(scores, truth, own, strict=True):
        order = np.argsort(-row)
        order = order[((labels != -1) & ((labels != label) | (cameras != camera)))[order]]
        ranks = np.flatnonzero(labels[order] == label) + 1
        found.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    return np.mean(found)


def map_by_rivals(scores, labels, truth, cameras, own):
    """Sort only the scores that reach the worst mate's."""
    found, real = [], labels != -1
    for row, label, camera in zip(scores, truth, own, strict=True):
        same = labels == label
        mates = np.sort(row[same & (cameras != camera)])
        rivals = np.sort(row[(row >= mates[0]) & real & ~same])
        hits = np.arange(len(mates), 0, -1)
        found.append(np.mean(hits / (hits + len(rivals) - np.searchsorted(rivals, mates))))
    return np.mean(found)


def retrieval_race(separation):
    """Market-1501's shape: 750 subjects on 6 cameras, 2,793 distractors and 3,819 junk boxes."""
    rng = np.random.default_rng(0)
    labels = np.r_[np.full(3819, -1), np.zeros(2793, int), np.sort(np.arange(13_120) % 750) + 1]
    truth, own = rng.integers(1, 751, 3368), rng.integers(6, size=3368)
    scores = rng.standard_normal((3368, len(labels)), np.float32)
    scores[truth[:, None] == labels] += separation
    given = scores, labels, truth, np.arange(len(labels)) % 6, own
    peers = {
        "NumPy, whole rows": partial(map_by_argsort, *given),
        "NumPy, rivals only": partial(map_by_rivals, *given),
    }
    job = f"Re-ID mAP and CMC, at {ls.metrics.retrieval(*given).map:.0%} mAP"
    return race(job, "3,368 × 19,732", lambda: ls.metrics.retrieval(*given).map, peers, close)


def cosines_by_chunks(embeddings, keys, ids, pairs):
    unit = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    row_of = {key: row for row, key in enumerate(keys.tolist())}
    rows = np.array([row_of[name] for name in ids.tolist()])[pairs]
    chunks = np.array_split(rows, rows.shape[1] // 1000, axis=1)
    return np.concatenate([np.einsum("ij,ij->i", unit[a], unit[b]) for a, b in chunks])


def joined_by_pandas(scores, key):
    read = partial(pd.read_csv, sep=" ", engine="pyarrow")
    table = read(key, names=["mated", "a", "b"]).merge(read(scores, names=["a", "b", "score"]))
    return table["score"][table["mated"] == 1].to_numpy()


def list_races() -> Iterator[Race]:
    """VoxCeleb1-E's shape: 145,000 utterances."""
    rng, size = np.random.default_rng(0), f"{TRIALS:,} trials"
    ids = np.array([f"id{row // 120}/video{row // 8}/{row % 8}.wav" for row in range(145_000)])
    pairs = np.array(np.divmod(np.sort(rng.choice(len(ids) ** 2, TRIALS, replace=False)), len(ids)))
    embeddings = rng.standard_normal((len(ids), 192), np.float32)
    samples = ls.io.Embeddings(embeddings, np.array([]), extras={"keys": ids})
    trials = ls.io.Trials(ids=ids, pairs=pairs)
    yield race(
        "Scoring trials from embeddings", f"{size} × 192",
        lambda: ls.protocol.score_trials(trials, samples).scores,
        {"NumPy": partial(cosines_by_chunks, embeddings, ids, ids, pairs)}, close,
    )  # fmt: skip
    table = pd.DataFrame({"mated": rng.integers(2, size=TRIALS), "a": ids[pairs[0]]})
    table = table.assign(b=ids[pairs[1]], score=rng.normal(size=TRIALS).round(5))
    with tempfile.TemporaryDirectory() as folder:
        files = f"{folder}/scores", f"{folder}/key"
        for file, columns in zip(files, (table.columns[1:], table.columns[:3]), strict=True):
            table[columns].to_csv(file, sep=" ", header=False, index=False)
        yield race(
            "Reading scores and their key", size, lambda: ls.io.read_scores(*files).genuine,
            {"pandas": partial(joined_by_pandas, *files)}, close,
        )  # fmt: skip


def races(quick: bool) -> Iterator[Race]:
    rng, size, metrics = np.random.default_rng(0), f"{TRIALS:,} trials", ls.metrics
    mated = rng.random(TRIALS) < 0.5
    scores = rng.normal(np.where(mated, 8, -8), 4)
    lists = scores[mated], scores[~mated]
    for job, ours, peers in (
        ("minDCF", lambda: metrics.min_dcf(*lists).value, (dcf_by_argsort, dcf_by_two_sorts)),
        ("Actual DCF", lambda: metrics.actual_dcf(*lists).value, (actual_dcf,)),
        ("Cllr", lambda: metrics.cllr(*lists), (cllr_by_logaddexp, cllr_by_log1p)),
    ):
        named = {"NumPy" + ", second way" * n: partial(one, *lists) for n, one in enumerate(peers)}
        yield race(job, size, ours, named, close)
    yield race(
        "Ten-fold accuracy", size, lambda: metrics.fold_accuracy(scores, mated).value,
        {"NumPy": partial(fold_accuracy, scores, mated)}, partial(np.allclose, atol=1e-4),
    )  # fmt: skip
    first = rng.integers(1251, size=TRIALS)
    second = np.where(mated, first, (first + rng.integers(1, 1251, TRIALS)) % 1251)
    given = scores, mated, first % 4, (first, second)
    yield race(
        "Rates of four groups", size, lambda: metrics.group_rates(*given),
        {"NumPy": partial(group_rates, *given)},
        lambda ours, theirs: close(np.r_[ours.far.values, ours.frr.values], theirs[0]),
    )  # fmt: skip
    if not quick:
        yield retrieval_race(4.5)
        yield retrieval_race(2.5)
        yield from list_races()
