"""Small generated data for the prediction tests, and the gains that ``evaluate`` measures on it."""

import numpy as np

import localscore as ls


def views(seed, subjects=120, samples=16):
    """Embeddings and labels, with three view clusters for each subject."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(subjects), samples)
    clusters = rng.normal(size=(subjects, 1, 24)) + 0.8 * rng.normal(size=(subjects, 3, 24))
    points = clusters[labels, rng.integers(3, size=len(labels))]
    return points + 0.6 * rng.normal(size=points.shape), labels


def halves(embeddings, labels, similarity="euclidean"):
    gallery = ls.Gallery(embeddings[::2], labels[::2], similarity=similarity)
    return gallery, embeddings[1::2], labels[1::2]


def evaluated(data, k=1, fpir=0.01, far=1e-3, **options):
    """The baseline's and LocalScore's rates, by metric."""
    methods = ["baseline", "localscore"]
    summary = ls.evaluate(*data, method=methods, k=k, fpir=fpir, far=far, **options).summary()
    rates = summary.set_index(["metric", "method"])["mean"]
    return {metric: rates[metric][methods].to_numpy() for metric in ("fnir", "tar")}
