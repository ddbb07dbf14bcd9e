"""One trial: draw a data set, reduce it with the scoring core, and measure its points."""

from typing import Any

import numpy as np

from localscore import _checks, theory
from localscore._jit import summing_kernel
from localscore._types import Floats, Ints
from localscore.metrics.identification import checked_mates
from localscore.scoring import Gallery, Summary, summarise
from localscore.sim.datasets import ScoreSet, as_dataset
from localscore.sim.matrices import SharedScores
from localscore.sim.plan import Job
from localscore.sim.settings import Settings

_STATISTICS = (
    "mu3", "sigma3", "mu4", "sigma4", "mu1", "sigma1", "mu2", "sigma2",
    "mated", "non_mated", "subjects",
)  # fmt: skip
_SPREADS = slice(1, 8, 2)


def run_trials(jobs: list[Job], settings: Settings, trials: range) -> Floats:
    """The values (trials, points, rates, 4) of some trials."""
    return _run(jobs, settings, trials)[0]


def first_trial(jobs: list[Job], settings: Settings) -> tuple[Floats, list[str]]:
    """The values of trial 0, and a note on each target that its draws cannot resolve."""
    values, stats = _run(jobs, settings, range(1))
    mated, non_mated, subjects = stats[0, :, -3:].T
    kinds = (
        ("FPIR", settings.fpir, "non-mated probes", non_mated),
        ("FAR", settings.far, "impostor scores", (mated + non_mated) * subjects - mated),
    )
    return values, [
        f"{fewest:,.0f} {what} are too few to resolve {name} {100 * rate:g}%, so none is accepted."
        for name, rates, what, counts in kinds
        for rate in rates
        if rate < 1 / (fewest := counts.min())
    ]


def _run(jobs: list[Job], settings: Settings, trials: range) -> tuple[Floats, Floats]:
    values = np.empty((len(trials), *settings.trial_shape))
    stats = np.empty((*values.shape[:2], len(_STATISTICS)))
    for row, trial in enumerate(trials):
        for job in jobs:
            summary = _reduced(job, job.model.draw(settings.generator(trial)), max(settings.far))
            rates, stats[row, job.points] = _measured(summary, job.ks, settings)
            values[row, job.points, :, 0], values[row, job.points, :, 1] = rates[0], rates[1:]
    values[..., 2:] = _sides(stats, settings)
    return values, stats


def _reduced(job: Job, drawn: Any, far: float) -> Summary:
    data, k = as_dataset(drawn), int(job.ks.max())
    if isinstance(data, ScoreSet):
        if job.pooling != "center":
            raise ValueError("this model draws subject scores, so it has no pooling to choose")
        data = data if isinstance(job.model, SharedScores) else _checked_scores(data, k)
        return summarise(data.scores, data.knn, data.mates, far=far)
    gallery = Gallery(
        data.gallery, data.gallery_labels, similarity=data.similarity, weights=data.gallery_weights
    )
    return gallery.compare(data.probes, data.probe_labels).summary(job.pooling, k=k, far=far)


def _checked_scores(data: ScoreSet, k: int) -> ScoreSet:
    scores, knn = _checks.floats(data.scores, "scores"), _checks.floats(data.knn, "knn")
    if scores.ndim != 2 or not scores.size or knn.ndim > 2 or knn.shape[:1] != scores.shape[:1]:
        raise ValueError(
            "scores must have shape (probes, subjects), and knn (probes,) or (probes, neighbours), "
            f"not {scores.shape} and {knn.shape}"
        )
    knn = knn.reshape(len(knn), -1)
    if k > knn.shape[1]:
        raise ValueError(f"k={k:,} needs that many columns in knn, which has {knn.shape[1]:,}")
    scores, knn = (
        np.require(_checks.finite(values, name), np.float64, "CW")
        for name, values in (("scores", scores), ("knn", knn))
    )
    return ScoreSet(scores, knn, checked_mates(data.mates, *scores.shape))


def _measured(summary: Summary, ks: Ints, settings: Settings) -> tuple[Floats, Floats]:
    """The rates (1 + ks, rates), the baseline's first, and the statistics (ks, ``_STATISTICS``)."""
    assert summary.impostors is not None
    boosts = np.zeros((len(summary.mates), 1 + len(ks)))
    stats = np.empty((len(ks), len(_STATISTICS)))
    _boosts_and_moments(summary.nearest, ks, summary.mates, summary.mate, boosts, stats)
    stats[:, 6], stats[:, 7] = summary.impostors.mean, summary.impostors.std
    stats[:, 10] = summary.subjects
    fnir = summary.fnir(boosts.T, settings.fpir, settings.rank)
    return np.concatenate([fnir.value, summary.tar(boosts.T, settings.far).value], axis=1), stats


@summing_kernel
def _boosts_and_moments(
    nearest: Floats, ks: Ints, mates: Ints, mate: Floats, boosts: Floats, stats: Floats
) -> None:
    """Fill Alg. 1's boost for each k after column 0, and what it can of the statistics."""
    count = len(ks)
    # Sums about the first probe of each kind, the genuine score riding along as a last column.
    pivots, sums, squares = np.zeros((3, 2, count + 1))
    seen, scores = np.zeros(2), np.empty(count + 1)
    for probe in range(len(mates)):
        kind = int(mates[probe] < 0)
        for column in range(count):
            scores[column] = nearest[probe, ks[column] - 1]
            boosts[probe, column + 1] = max(scores[column], 0.0)
        scores[count] = 0.0 if kind else mate[probe]
        for column in range(0 if seen[kind] else count + 1):
            pivots[kind, column] = scores[column]
        seen[kind] += 1
        for column in range(count + 1):
            gap = scores[column] - pivots[kind, column]
            sums[kind, column] += gap
            squares[kind, column] += gap * gap
    for row in range(count):
        for group in range(3):
            kind, column = group % 2, count if group == 2 else row
            shift = sums[kind, column] / seen[kind]
            stats[row, 2 * group] = pivots[kind, column] + shift
            stats[row, 2 * group + 1] = np.sqrt(squares[kind, column] / seen[kind] - shift * shift)
        stats[row, 8], stats[row, 9] = seen[0], seen[1]


def _sides(stats: Floats, settings: Settings) -> Floats:
    """(trials, points, rates, 2) the sides of Eqs. 7 and 8; NaN where a spread is 0."""
    sides = np.full((*stats.shape[:2], len(settings.rates), 2), np.nan)
    defined = (stats[..., _SPREADS] > 0).all(axis=-1)
    if defined.any():
        measured = theory.ScoreStats(**dict(zip(_STATISTICS, stats[defined].T, strict=True)))
        found = [theory.open_set_sides(measured, fpir=rate) for rate in settings.fpir]
        found += [theory.verification_sides(measured, far=rate) for rate in settings.far]
        sides[defined] = np.transpose(found, (2, 0, 1))
    return sides
