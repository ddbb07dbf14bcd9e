"""Who is enrolled: halving a data set, and the subjects that leave the gallery in each split."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._labels import is_junk, names_nobody, positions
from localscore._machine import require_memory
from localscore._types import Array, Bools, Ints, Seed
from localscore.metrics.thresholds import allowed_false_accepts
from localscore.scoring.samples import Samples

DEFAULT_SPLITS = 50
MOST_SPLITS = 100_000


def enrol_half(embeddings: ArrayLike, labels: ArrayLike, *, rng: Seed = 0) -> Bools:
    """Choose half of each subject's samples, rounded up, for the gallery.

    The choice depends on the samples and the seed, not on the order of the rows. Samples labelled
    "unknown" or −1 are all probes.

    Returns:
        (n,) True for a gallery sample, False for a probe.

    Examples:
        >>> int(enrol_half(np.eye(5), [7, 7, 7, 8, 8]).sum())
        3
    """
    hashes = Samples.of(embeddings, "euclidean").fingerprints
    labels = _checks.labels(labels, "labels", len(hashes))
    owner = np.unique(labels, return_inverse=True)[1]
    distinct, which = np.unique(hashes, return_inverse=True)
    order = np.lexsort((np.random.default_rng(rng).permutation(len(distinct))[which], owner))
    sizes = np.bincount(owner)
    place = np.arange(len(owner)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    enrolled = np.empty(len(owner), bool)
    enrolled[order] = place < np.repeat((sizes + 1) // 2, sizes)
    return enrolled & ~names_nobody(labels) & ~is_junk(labels)


def draw_splits(
    subjects: Array, mates: Ints, splits: Any, non_mated: float, rng: np.random.Generator
) -> list[Bools]:
    """For each split, which subjects stay. No splits means that the probes are used as given.

    Args:
        subjects: The gallery's sorted labels.
        mates: Each probe's column, or -1.
        splits: A count; one list of leaving labels for each split; or None, which is 50 unless
            some probes are non-mated already.
        non_mated: The share of the probes' enrolled subjects that leaves, rounded down.
        rng: Draws them.
    """
    if splits is None:
        splits = 0 if mates.min() < 0 else DEFAULT_SPLITS
    if isinstance(splits, numbers.Number | str):
        leaving = _random_leavers(mates, splits, non_mated, len(subjects), rng)
    else:
        leaving = [_listed_leavers(subjects, labels) for labels in splits]
        if not leaving:
            raise ValueError("splits is empty; give a count, or one list of labels for each split")
    stay = np.ones((len(leaving), len(subjects)), bool)
    for number, (present, columns) in enumerate(zip(stay, leaving, strict=True), start=1):
        present[columns] = False
        mated = present[mates] & (mates >= 0)
        if not mated.any() or mated.all():
            raise ValueError(f"split {number} leaves no {'non-' * bool(mated.any())}mated probe")
    return list(stay)


def _random_leavers(
    mates: Ints, splits: Any, non_mated: float, subjects: int, rng: np.random.Generator
) -> list[Ints]:
    if _checks.count(splits, "splits", 0) > MOST_SPLITS:
        raise ValueError(f"splits is {splits:,}, and the limit is {MOST_SPLITS:,}")
    require_memory(3 * splits * subjects, f"{splits:,} splits", "ask for fewer")
    candidates = np.unique(mates[mates >= 0])
    size = allowed_false_accepts(non_mated, len(candidates))
    if splits and not size:
        raise ValueError(
            f"{non_mated:.1%} of the probes' subjects is less than one, so no probe would be "
            f"non-mated; use {math.ceil(1 / non_mated):,} or more subjects, not {len(candidates)}. "
            "In evaluate, you can also raise non_mated (--non-mated), give the splits yourself, or "
            "skip open-set search with fpir=None (--closed-set)"
        )
    return [rng.choice(candidates, size, replace=False) for _ in range(splits)]


def _listed_leavers(subjects: Array, labels: Any) -> Ints:
    if isinstance(labels, str | numbers.Number):
        raise ValueError("splits must be a count, or one list of labels for each split")
    labels = _checks.labels(list(labels), "a split's labels")
    columns = positions(subjects, labels, "a split's labels")
    if (unknown := labels[columns < 0]).size:
        raise ValueError(f"a split names subjects not in the gallery: {_checks.listing(unknown)}")
    return columns
