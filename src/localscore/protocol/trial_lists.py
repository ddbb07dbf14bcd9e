"""Scoring a list of trials from embeddings."""

from dataclasses import replace

import numpy as np

from localscore._codes import encode
from localscore._machine import in_threads, shares
from localscore.io.containers import Embeddings, Trials
from localscore.scoring import Samples

_FEWEST_PER_THREAD = 20_000


def score_trials(
    trials: Trials, samples: Embeddings, *, similarity: str = "cosine", groups: str | None = None
) -> Trials:
    """Score each trial by the plain similarity of its two samples, as VoxCeleb and LFW require.

    Args:
        trials: From `localscore.io.read_trials`, with two ids in each.
        samples: From `localscore.io.read_embeddings`, with those ids as ``paths`` or ``keys``.
        similarity: ``"cosine"``, or ``"euclidean"`` for 1/(1+d).
        groups: A column of ``samples``. If the list itself has no groups, a trial then belongs to
            the group of its second sample.

    Returns:
        The same trials with their scores. `Trials.lists` passes them on to `measure_lists`.

    Examples:
        >>> samples = Embeddings(np.eye(2), np.array([]), extras={"keys": np.array(["a", "b"])})
        >>> trials = Trials(ids=np.array(["a", "b"]), pairs=np.array([[0, 0], [0, 1]]))
        >>> score_trials(trials, samples).scores.tolist()
        [1.0, 0.0]
    """
    if trials.ids is None or trials.pairs is None:
        raise ValueError("the trials must name both samples, as in '1 enrol test'")
    first, second = samples.rows_of(trials.ids)[trials.pairs]
    points, order = Samples.of(samples.embeddings, similarity), np.argsort(first)
    scores = np.empty(len(order))

    def fill(span: slice) -> None:
        some = order[span]
        used, which = encode(first[some])
        scores[some] = points[second[some]].paired(points[used], which)

    in_threads(fill, shares(len(order), len(order), fewest=_FEWEST_PER_THREAD))
    found = replace(trials, scores=scores, distance=False)
    if groups is not None and trials.groups is None:
        found = replace(found, groups=samples.column(groups)[second])
    if len(samples.labels):
        subjects = encode(samples.labels)[1][[first, second]]
        # Labels that disagree with the list are something else than its subjects.
        if np.array_equal(subjects[0] == subjects[1], np.asarray(trials.mated)):
            found = replace(found, subjects=subjects)
    return found
