"""What each method does to the pooled scores: Alg. 1 and its variants."""

from typing import Any

import numpy as np

from localscore import _checks
from localscore._types import Floats

METHODS = (
    "baseline", "localscore", "fitted", "one-to-one", "naive", "constant", "double", "knn-mean",
)  # fmt: skip
WITHOUT_K = ("baseline", "constant", "double")
"""Methods that use no nearest sample."""
EVERY_SCORE = ("one-to-one", "naive")
"""Methods that change more than the top score."""


def checked_k(k: Any, samples: int) -> int:
    """A k from 1 to the number of gallery samples."""
    if _checks.count(k, "k") > samples:
        raise ValueError(f"k is {k}, but the gallery has only {samples:,} samples to search")
    return int(k)


def boost(method: str, top: Floats, nearest: Floats, k: int) -> Floats:
    """(probes,) what a method adds to the top score. Never negative, so ranks never change.

    Args:
        method: ``baseline``, ``localscore``, ``constant``, ``double`` or ``knn-mean``.
        top: (probes,) the highest subject scores.
        nearest: (probes, at least k) the nearest samples' scores, highest first.
        k: Which neighbour, or how many.
    """
    if method == "localscore":
        return np.maximum(nearest[:, k - 1], 0.0)
    if method == "knn-mean":
        mean: Floats = nearest[:, :k].mean(axis=1)
        return np.maximum(mean, 0.0)
    if method == "double":
        return np.maximum(top, 0.0)
    return np.full(len(top), {"baseline": 0.0, "constant": 1.0}[method])


def naive_average(scores: Floats, knn: Floats) -> Floats:
    """Sec. 3.2's average of each subject score with the probe's k-NN score."""
    return (scores + knn) / 2


def add_to_top(scores: Floats, boosts: Floats) -> Floats:
    """Add each row's boost, in place, to every entry tied for the row's maximum (Eq. 4)."""
    np.add(scores, boosts[:, None], out=scores, where=scores == scores.max(axis=1, keepdims=True))
    return scores


def local_score(subject_scores: Any, media_scores: Any, k: int = 1) -> Floats:
    """LocalScore (Alg. 1): add each probe's k-th highest sample score to its top subject score.

    Every subject tied for the top gets the boost. A negative k-NN score counts as 0, so ranks
    never change (Theorem 2). The inputs are left as they are.

    Args:
        subject_scores: (probes, subjects) similarities, or (subjects,) for one probe.
        media_scores: (probes, samples) similarities to each gallery sample, or (samples,).
        k: Which neighbour; 1 is the nearest.

    Returns:
        float64 scores in the shape of ``subject_scores``.

    Examples:
        >>> local_score([[0.5, 0.25]], [[0.75, 0.125, 0.5]], k=2).tolist()
        [[1.0, 0.25]]
    """
    subjects = _checks.floats(subject_scores, "subject_scores")
    media = _checks.floats(media_scores, "media_scores")
    ranks = {subjects.ndim, media.ndim}
    if ranks not in ({1}, {2}) or subjects.shape[:-1] != media.shape[:-1] or not subjects.size:
        raise ValueError(
            "subject_scores and media_scores must be (probes, subjects) and (probes, samples) for "
            f"the same probes, not {subjects.shape} and {media.shape}"
        )
    k = checked_k(k, media.shape[-1])
    scores = _checks.finite(np.atleast_2d(subjects), "subject_scores").astype(np.float64)
    media = _checks.finite(np.atleast_2d(media), "media_scores")
    knn = media.max(axis=1) if k == 1 else np.partition(media, -k, axis=1)[:, -k]
    boosts = boost("localscore", scores[:, 0], knn[:, None].astype(np.float64), 1)
    return add_to_top(scores, boosts).reshape(subjects.shape)
