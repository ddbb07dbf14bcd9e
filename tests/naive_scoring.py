"""Slow, obvious twins of the scoring code. They share nothing with it."""

import numpy as np
from scipy.optimize import brentq


def clouds(seed, subjects=12, most=6, dimensions=32, noise=0.8, parts=None, offset=0.0):
    """A gallery and probes. The last quarter of the probes' subjects is not enrolled."""
    rng = np.random.default_rng(seed)
    shape = (dimensions,) if parts is None else (dimensions, parts)
    centres = rng.normal(size=(subjects + subjects // 3, *shape)) + offset
    labels = rng.permutation(np.repeat(np.arange(subjects), rng.integers(1, most + 1, subjects)))
    probe_labels = np.repeat(np.arange(len(centres)), 3)

    def draw(who):
        return centres[who] + noise * rng.normal(size=(len(who), *shape))

    return draw(labels), labels, draw(probe_labels), probe_labels


def with_parts(values):
    values = np.asarray(values, float)
    return values if values.ndim == 3 else values[:, :, None]


def unit(values):
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def similarities(probes, samples, similarity="cosine"):
    probes, samples = with_parts(probes), with_parts(samples)
    if similarity == "cosine":
        return np.array([(unit(samples) * q).sum(axis=1).mean(axis=1) for q in unit(probes)])
    return np.array([1 / (1 + np.linalg.norm(samples - q, axis=1).mean(axis=1)) for q in probes])


def distances(scores, similarity):
    return np.maximum(1 - scores if similarity == "cosine" else 1 / scores - 1, 0)


def weibull(values):
    top, x = values.max(), values / values.max()
    shape = brentq(
        lambda k: (x**k * np.log(x)).sum() / (x**k).sum() - 1 / k - np.log(x).mean(), 1e-3, 1e4
    )
    return shape, top * np.mean(x**shape) ** (1 / shape)


def evm(probes, samples, labels, similarity, tail=50, multiplier=0.5):
    inside = distances(similarities(samples, samples, similarity), similarity)
    outside = distances(similarities(probes, samples, similarity), similarity)
    for i, row in enumerate(inside):
        shape, scale = weibull(multiplier * np.sort(row[labels != labels[i]])[:tail])
        outside[:, i] = np.exp(-((outside[:, i] / scale) ** shape))
    return outside


def rerank(probes, samples, similarity, k1=20, k2=6, mix=0.3):
    power = 1 if similarity == "cosine" else 2
    inside = distances(similarities(samples, samples, similarity), similarity) ** power
    order = np.argsort(inside, axis=1)

    def reciprocal(i, k):
        return {j for j in order[i, : k + 1] if i in order[j, : k + 1]}

    def encode(members, row, own):
        grown = set(members)
        for j in members:
            core = reciprocal(j, round(k1 / 2))
            if len(core & members) > 2 / 3 * len(core):
                grown |= core
        weights = np.array([np.exp(-row[j] / row.max()) * (j in grown) for j in range(len(row))])
        return weights / (weights.sum() + own)

    plain = np.array([encode(reciprocal(i, k1), inside[i], 0) for i in range(len(inside))])
    averaged = plain[order[:, :k2]].mean(axis=1)
    out = []
    for row in distances(similarities(probes, samples, similarity), similarity) ** power:
        near = np.argsort(row)
        members = {j for j in near[:k1] if k1 >= len(row) or row[j] <= inside[j, order[j, k1]]}
        own = np.vstack([encode(members, row, 1), plain[near[: k2 - 1]]]).mean(axis=0)
        shared = np.minimum(own, averaged).sum(axis=1)
        out.append(1 - ((1 - mix) * (1 - shared / (2 - shared)) + mix * row / row.max()))
    return np.array(out)


def score(probes, samples, labels, similarity="cosine", pooling="center", method="localscore", k=1):
    media = similarities(probes, samples, similarity)
    members = [labels == subject for subject in np.unique(labels)]
    if pooling == "center":
        rows = unit(with_parts(samples)) if similarity == "cosine" else with_parts(samples)
        scores = similarities(probes, [rows[own].mean(axis=0) for own in members], similarity)
    else:
        values = media
        if pooling == "evm":
            values = evm(probes, samples, labels, similarity)
        if pooling == "rerank":
            values = rerank(probes, samples, similarity)
        reduce = {"mean": np.mean, "min": np.min}.get(pooling, np.max)
        scores = np.column_stack([reduce(values[:, own], axis=1) for own in members])
    ordered, top = np.sort(media)[:, ::-1], scores.max(axis=1)
    if method == "one-to-one":
        own_knn = [np.sort(media[:, own])[:, -min(k, own.sum())] for own in members]
        return scores + np.maximum(np.column_stack(own_knn), 0)
    if method == "naive":
        return (scores + ordered[:, k - 1, None]) / 2
    added = {
        "baseline": 0 * top,
        "localscore": ordered[:, k - 1],
        "constant": 0 * top + 1,
        "double": top,
        "knn-mean": ordered[:, :k].mean(axis=1),
    }[method]
    return scores + (scores == top[:, None]) * np.maximum(added, 0)[:, None]


def score_with_cameras(probes, probe_labels, probe_cameras, samples, labels, cameras, **options):
    rows = []
    for probe, label, camera in zip(probes, probe_labels, probe_cameras, strict=True):
        keep = (labels != label) | (cameras != camera)
        rows.append(score(probe[None], samples[keep], labels[keep], **options)[0])
    return np.array(rows)


def best_rows(scores, depth, allowed=None, groups=None, cap=0):
    """Each row's best columns, ties to the earlier, at most ``cap`` from one group."""
    lists = []
    for probe, row in enumerate(scores):
        kept = []
        for column in np.argsort(-row, kind="stable"):
            crowded = cap and sum(groups[other] == groups[column] for other in kept) >= cap
            if not crowded and (allowed is None or allowed[probe, column]):
                kept.append(column)
            if len(kept) == depth:
                break
        lists.append(kept + [-1] * (depth - len(kept)))
    return np.array(lists)
