"""Each group's error rates at one threshold that all groups share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._codes import encode
from localscore._machine import require_memory
from localscore._types import Array, Floats, Ints
from localscore.metrics._inputs import flagged_scores
from localscore.metrics.tar import tar_at_far

MOST_GROUPS = 200
_Z = 1.959963984540054  # The normal deviate of a 95% interval.


@dataclass(frozen=True)
class GroupRates:
    """One error rate in each group. Every field but ``ratio`` has shape (groups,).

    Attributes:
        groups: The sorted group names.
        values: Each group's rate, or NaN where it has no trials.
        low: The lower end of its 95% interval over subjects.
        high: The upper end.
        errors: The errors counted.
        trials: The trials counted.
        subjects: How many subjects those trials involve.
        ratio: The worst rate over the best: infinite if only the best is 0, and NaN if all are.
    """

    groups: Array
    values: Floats
    low: Floats
    high: Floats
    errors: Floats
    trials: Floats
    subjects: Ints
    ratio: float

    @property
    def apart(self) -> bool:
        """Whether some two groups' intervals do not overlap."""
        return bool(np.fmax.reduce(self.low) > np.fmin.reduce(self.high))


@dataclass(frozen=True)
class Tally:
    """Errors and trials, shape (subjects + 1, groups). The last row is each group's total.

    A trial between two subjects counts for both, and once in the total.
    """

    errors: Floats
    trials: Floats

    @classmethod
    def of_probes(cls, errors: Array, trials: Array, cells: Ints, shape: tuple[int, int]) -> Self:
        """From each probe's counts, and its cell among ``shape``, which is (subjects, groups)."""
        tables = (np.bincount(cells, n, shape[0] * shape[1]) for n in (errors, trials))
        return cls(*(np.vstack([t.reshape(shape), t.reshape(shape).sum(axis=0)]) for t in tables))

    def rates(self, groups: Array) -> GroupRates:
        """The rates, with Wilson's intervals at the size that the spread over subjects implies.

        That size lies between the number of subjects and the number of trials. With no errors, or
        nothing else, there is no spread to go by, and it is the number of subjects.
        """
        errors, trials = self.errors[-1], self.trials[-1]
        subjects = np.count_nonzero(self.trials[:-1], axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            rate = errors / trials
            squares = ((self.errors[:-1] - rate * self.trials[:-1]) ** 2).sum(axis=0)
            variance = squares / trials**2 * subjects / (subjects - 1)
            size = np.minimum(np.fmax(rate * (1 - rate) / variance, subjects), trials)
            centre = rate + _Z**2 / (2 * size)
            half = _Z * np.sqrt(rate * (1 - rate) / size + (_Z / (2 * size)) ** 2)
            low, high = (centre + np.array([-half, half])) / (1 + _Z**2 / size)
            ratio = np.fmax.reduce(rate) / np.fmin.reduce(rate)
        low, high = np.clip(low, 0, rate), np.clip(high, rate, 1)
        return GroupRates(groups, rate, low, high, errors, trials, subjects, float(ratio))

    def log_ratios(self, draws: Array) -> Floats:
        """(replicates,) the log of worst over best, with subjects drawn ``draws`` times each.

        ``draws`` is (replicates, subjects). Half an error is added, so that no rate is 0.
        """
        used = self.trials[-1] > 0
        errors, trials = (
            np.maximum(table[-1] + (draws - 1.0) @ table[:-1], 0)[:, used]
            for table in (self.errors, self.trials)
        )
        spread: Floats = np.ptp(np.log((errors + 0.5) / (trials + 1)), axis=1)
        return spread


@dataclass(frozen=True)
class GroupErrors:
    """Both of verification's error rates in each group.

    Attributes:
        threshold: The one threshold. Scores strictly above it are accepted.
        far: The false accept rates.
        frr: The false reject rates, 1 − TAR.
    """

    threshold: float
    far: GroupRates
    frr: GroupRates


def group_codes(groups: ArrayLike, length: int) -> tuple[Array, Ints]:
    """The sorted group names, and the place of each of ``length`` values among them."""
    names, codes = encode(_checks.labels(groups, "groups", length, copy=False))
    if not 2 <= len(names) <= MOST_GROUPS:
        raise ValueError(
            f"groups must have from 2 to {MOST_GROUPS} distinct values, not {len(names):,}; put a "
            "quantity such as age into a few bands"
        )
    return names, codes


def _numbered(first: Array, second: Array) -> tuple[int, Ints, Ints]:
    """How many numbers both sides' subjects take, and each side in those numbers."""
    if first.dtype.kind == second.dtype.kind == "i" and min(first.min(), second.min()) >= 0:
        people = int(max(first.max(), second.max())) + 1
        if 16 * people < len(first):  # They are small numbers already.
            return people, first, second
    names, codes = encode(np.concatenate([first, second]))
    return len(names), codes[: len(first)], codes[len(first) :]


def group_rates(
    scores: ArrayLike,
    mated: ArrayLike,
    groups: ArrayLike,
    subjects: tuple[ArrayLike, ArrayLike],
    *,
    far: float = 0.01,
    threshold: float | None = None,
    distance: bool | None = None,
) -> GroupErrors:
    """Each group's FAR and FRR at the one threshold that gives ``far`` over all the pairs.

    Pairs that share a subject are not independent, so the intervals come from how the errors vary
    between subjects. They take the threshold as fixed.

    Args:
        scores: (pairs,) similarities.
        mated: (pairs,) 1 or True where both samples are of one subject.
        groups: (pairs,) each pair's group, as integers or text.
        subjects: Both sides' subjects, each of shape (pairs,).
        far: The target over all groups, under the ``strict`` rule.
        threshold: A fixed threshold to use in place of ``far``.
        distance: Whether lower scores are more alike. If that is not said, scores that look
            reversed are refused.

    Returns:
        The threshold, and each rate by group with its interval and the ratio of worst to best.

    Examples:
        >>> scores, mated = [0.9, 0.8, 0.9, 0.3, 0.2, 0.4], [1, 1, 1, 1, 0, 0]
        >>> subjects = [1, 2, 3, 4, 1, 3], [1, 2, 3, 4, 2, 4]
        >>> group_rates(scores, mated, list("aabbab"), subjects).frr.values.tolist()
        [0.0, 0.5]
    """
    from localscore.metrics._kernels import tally_pairs

    (values, flags), sign = flagged_scores(scores, mated, distance), -1 if distance else 1
    names, codes = group_codes(groups, len(values))
    if len(subjects) != 2:
        raise ValueError("subjects must be two arrays: each pair's first subject, and its second")
    first, second = (_checks.labels(side, "subjects", len(values), copy=False) for side in subjects)
    people, first, second = _numbered(first, second)
    if threshold is None:
        threshold = tar_at_far(
            values[flags.argmax()], values.compress(~flags), far, distance=False
        ).threshold
    else:
        threshold = sign * _checks.number(threshold, "threshold")
    require_memory(64 * people * len(names), "counting by subject", "use fewer groups")
    counts = np.zeros((2, 2, people + 1, len(names)), np.int64)
    tally_pairs(values > threshold, flags, codes, first, second, counts)
    (impostor, genuine), trials = counts.astype(float), counts.sum(axis=1, dtype=float)
    accepts, rejects = Tally(impostor[1], trials[0]), Tally(genuine[0], trials[1])
    return GroupErrors(sign * float(threshold), accepts.rates(names), rejects.rates(names))
