"""LocalScore (Alg. 1): the k-th nearest sample's score is added to the top subject's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._needs import Needs
from localscore._types import Floats
from localscore.scoring.comparison import checked_k
from localscore.scoring.methods.base import Method, Ranking, add_to_top


@dataclass(frozen=True)
class LocalScore(Method):
    """The paper's method: adds the k-th nearest sample's score to the top subject's."""

    name, needs = "localscore", Needs(neighbours=True, nearer=False)

    def boosts(self, ranking: Ranking, ks: Sequence[int]) -> Floats:
        every = list(ks) == list(range(1, len(ks) + 1))  # A slice needs no copy.
        return ranking.nearest.T[slice(len(ks)) if every else np.subtract(ks, 1)]


def local_score(subject_scores: ArrayLike, media_scores: ArrayLike, k: int = 1) -> Floats:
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
    return add_to_top(scores, knn[None].astype(np.float64)).reshape(subjects.shape)
