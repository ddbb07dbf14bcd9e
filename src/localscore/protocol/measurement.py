"""``measure``: from embeddings or score matrices to the statistics that predict the gain."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._machine import require_memory
from localscore._types import Seed
from localscore.protocol.experiment import Experiment
from localscore.protocol.profiling import score_statistics
from localscore.scoring.galleries.base import BaseGallery
from localscore.scoring.loop import Loop, Pass
from localscore.scoring.methods.localscore import LocalScore
from localscore.scoring.poolings.base import Pooling, checked_pooling
from localscore.theory.stats import ScoreStats

MOST_KS = 100
_USUAL_KS = (1, 2, 4)
# The impostor scores kept: this share of them, unless that is more than this many.
_TAIL_SHARE, _TAIL_SCORES = 0.12, 1_000_000


def measure(
    gallery: BaseGallery[Any],
    probes: ArrayLike,
    probe_labels: ArrayLike,
    *,
    k: int | Iterable[int] = 1,
    pooling: str | Pooling | None = None,
    splits: int | Iterable[ArrayLike] | None = None,
    non_mated: float = 0.2,
    probe_cameras: ArrayLike | None = None,
    allow_overlap: bool = False,
    rng: Seed = 0,
) -> ScoreStats:
    """Measure Theorem 1's eight moments, and the profile that ``theory.predict`` needs.

    The protocol is ``evaluate``'s, and one ``rng`` gives both the same splits. Moments and counts
    describe an average split, except that μ2 and σ2 come from the whole gallery. The result holds
    no per-probe data and no error rate at any threshold; ``save`` writes it as a small JSON file.

    Args:
        gallery: A ``Gallery``, or a ``ScoreGallery`` for a score matrix.
        probes: (probes, dimensions) embeddings, or (probes, gallery samples) scores.
        probe_labels: (probes,) their subjects. A label not in the gallery is non-mated.
        k: The k to describe. So that k can be recommended, 1, 2 and 4 are measured as well, and
            8, 16 or 32 where subjects have twice as many samples. A list gives exactly the values
            to measure, with the main one first.
        pooling: As in ``Gallery.score``; ``center`` by default, or ``mean`` for a score matrix.
        splits: A count, or one list of leaving labels for each split. By default 50, or none if
            some probes are non-mated already.
        non_mated: The share of the probes' subjects that leaves in a split, rounded down.
        probe_cameras: (probes,) camera ids, as in ``evaluate``.
        allow_overlap: Accept probes that are also gallery samples.
        rng: Seeds the splits.

    Returns:
        The statistics. With under 8 non-mated probes, or 8 with their mate on top, there are
        moments but no profile.

    Examples:
        >>> import localscore as ls
        >>> x, y = ls.sim.demo_embeddings(60)
        >>> ls.measure(ls.Gallery(x[::2], y[::2]), x[1::2], y[1::2]).measured_k
        [1, 2, 4]
    """
    if isinstance(gallery, Mapping):
        raise ValueError("measure takes one modality at a time, not a dict of galleries")
    experiment = Experiment(
        gallery, probes, probe_labels, probe_cameras=probe_cameras, splits=splits,
        non_mated=non_mated, allow_overlap=allow_overlap, rng=rng,
    )  # fmt: skip
    comparison, count = experiment.comparison, len(experiment.splits)
    experiment.require_open_set()
    ks = _values_of_k(k, experiment)
    require_memory(
        8 * len(comparison) * ((count + 1) * (4 * len(ks) + 10) + 9 * max(ks)),
        f"measuring {len(comparison):,} probes in {count:,} splits",
        "ask for fewer splits, or fewer or smaller values of k",
    )
    far = min(_TAIL_SHARE, _TAIL_SCORES / (len(comparison) * len(comparison.gallery.subjects)))
    shared = Pass(checked_pooling(pooling, comparison.gallery), {LocalScore(): [max(ks)]})
    loop = Loop(comparison, shared, experiment.splits, far=far, depth=2)
    trials = map(loop.split, range(count)) if count else [loop.whole]
    summaries = (trial.summary for trial in trials)
    return score_statistics(loop.whole.summary, summaries, experiment.person, ks)


def _values_of_k(k: Any, experiment: Experiment) -> list[int]:
    asked = _checks.several(k, "k")
    if len(asked) > MOST_KS:
        raise ValueError(f"k has {len(asked):,} values, and the limit is {MOST_KS}")
    ks = [_checks.count(one, "k") for one in asked]
    experiment.checked_k(max(ks))
    if np.isscalar(k):
        samples = np.median(np.diff(experiment.comparison.gallery.starts))
        large = [one for one in (8, 16, 32) if 2 * one <= samples]
        for one in (*_USUAL_KS, *large[-1:]):
            with contextlib.suppress(ValueError):  # The gallery is too small for this k.
                ks.append(experiment.checked_k(one))
    return list(dict.fromkeys(ks))
