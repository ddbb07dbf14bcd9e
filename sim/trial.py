"""One trial: draw a data set, reduce it with the scoring core, and measure its points."""

from typing import Any

import numpy as np

from localscore import _checks, theory
from localscore._jit import kernel, summing_kernel
from localscore._types import Floats, Ints
from localscore.metrics.fnir import checked_mates
from localscore.scoring import Gallery, Summary, summarise
from localscore.scoring.poolings.base import checked_pooling
from localscore.sim._run.plan import Job
from localscore.sim.models.datasets import ScoreSet, as_dataset
from localscore.sim.models.matrices import SharedScores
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
    # Freeing one large block makes glibc keep its heap, and not fault it in anew for each trial.
    np.empty(30 << 20, np.uint8)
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
        data.gallery,
        data.gallery_labels,
        similarity=data.similarity,
        weights=data.gallery_weights,
        similar_labels="distinct",
        copy=False,
    )
    return gallery.compare(data.probes, data.probe_labels).summary(
        checked_pooling(job.pooling, gallery.enrolled), k=k, far=far
    )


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
        np.require(_checks.finite(values, name), np.float64, ["C", "W"])
        for name, values in (("scores", scores), ("knn", knn))
    )
    return ScoreSet(scores, knn, checked_mates(data.mates, *scores.shape))


def _measured(summary: Summary, ks: Ints, settings: Settings) -> tuple[Floats, Floats]:
    """The rates (1 + ks, rates), the baseline's first, and the statistics (ks, ``_STATISTICS``)."""
    assert summary.impostors is not None
    boosts = np.empty((1 + len(ks), len(summary.mates)))
    stats = np.empty((len(ks), len(_STATISTICS)))
    _boosts_and_moments(summary.nearest, ks, summary.mates, summary.mate, boosts, stats)
    stats[:, 6:8], stats[:, 10] = (summary.impostors.mean, summary.impostors.std), summary.subjects
    fnir = summary.fnir(boosts, settings.fpir, settings.rank)
    return np.concatenate([fnir.value, summary.tar(boosts, settings.far).value], axis=1), stats


@summing_kernel
def _moments(
    values: Floats, mates: Ints, mated: bool, count: int, first: int
) -> tuple[float, float]:
    """The mean and standard deviation over one kind of probe, of which ``first`` is one."""
    pivot, total, squares = values[first], 0.0, 0.0
    for probe in range(len(values)):
        value = values[probe]
        gap = (value if (mates[probe] >= 0) == mated else pivot) - pivot
        total += gap
        squares += gap * gap
    shift = total / count
    return pivot + shift, np.sqrt(squares / count - shift * shift)


@kernel
def _boosts_and_moments(
    nearest: Floats, ks: Ints, mates: Ints, mate: Floats, boosts: Floats, stats: Floats
) -> None:
    """Fill the baseline's boost and Alg. 1's for each k, and ``stats`` but for the impostors'."""
    probes, mated, one_mated, one_other = len(mates), 0, 0, 0
    for probe in range(probes):
        boosts[0, probe] = 0.0
        if mates[probe] >= 0:
            mated, one_mated = mated + 1, probe
        else:
            one_other = probe
    genuine = _moments(mate, mates, True, mated, one_mated)
    for row in range(len(ks)):
        line, column = boosts[1 + row], np.uint64(ks[row] - 1)
        for probe in range(probes):
            line[probe] = nearest[probe, column]
        stats[row, 0], stats[row, 1] = _moments(line, mates, True, mated, one_mated)
        stats[row, 2], stats[row, 3] = _moments(line, mates, False, probes - mated, one_other)
        stats[row, 4], stats[row, 5] = genuine
        stats[row, 8], stats[row, 9] = mated, probes - mated
        for probe in range(probes):
            line[probe] = line[probe] if line[probe] > 0 else 0.0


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
