"""Trials: draw a data set, run the scoring loop on it, and measure its points."""

import numpy as np

from localscore import theory
from localscore._jit import inner_kernel
from localscore._machine import spans
from localscore._types import Floats, Ints
from localscore.metrics.table import deepest_far
from localscore.scoring.loop import Loop
from localscore.sim._run.draws import Drawn
from localscore.sim._run.plan import Job, Plan
from localscore.sim._run.stacks import Streams, sharing, stacking
from localscore.sim.settings import Settings

_STATISTICS = (
    "mu3", "sigma3", "mu4", "sigma4", "mu1", "sigma1", "mu2", "sigma2",
    "mated", "non_mated", "subjects",
)  # fmt: skip
_SPREADS = slice(1, 8, 2)


def run_trials(plan: Plan, trials: range, notes: list[str] | None = None) -> Floats:
    """(trials, points, rates + 1, methods + 2): the values, and then a row of counts.

    The counts are each method's clamped boosts, the non-mated probes and the impostor scores.
    An impossible point is NaN. ``notes`` is told why, and where methods fell back.
    """
    # Freeing one large block makes glibc keep its heap, and not fault it in anew for each trial.
    np.empty(30 << 20, np.uint8)
    settings = plan.settings
    points, rates, width = settings.trial_shape
    values = np.full((len(trials), points, rates + 1, width), np.nan)
    stats = np.zeros((len(trials), points, len(_STATISTICS)))
    for jobs in sharing(plan.jobs):
        stacks = [stacking(job, plan) for job in jobs]
        for some in spans(len(trials), max(most for most, _ in stacks)):
            noises: dict[range, tuple[Ints, Floats]] = {}
            for job, (most, draw) in zip(jobs, stacks, strict=True):
                for rows in spans(len(trials[some]), most):
                    streams = Streams(settings, trials[some][rows], noises)
                    _run(job, draw(streams), plan, values[some][rows], stats[some][rows], notes)
    mated, non_mated, subjects = np.moveaxis(stats[..., -3:], -1, 0)
    values[..., -1, -2], values[..., -1, -1] = non_mated, (mated + non_mated) * subjects - mated
    sides = _sides(stats, settings)
    values[..., : sides.shape[2], -2:] = sides
    return values


def _run(
    job: Job, drawn: Drawn, plan: Plan, values: Floats, stats: Floats, notes: list[str] | None
) -> None:
    """Fill in the job's points, for the one or more trials that were drawn."""
    comparison, whole, samples = drawn
    (passes, ks, at, arms), far = job.layout(samples), deepest_far(plan.metrics)
    if notes is not None and len(ks) < len(job.ks):
        notes.append(f"k={max(job.ks):,} is more than the gallery's {samples:,} samples")
    if not passes:
        return
    loops = [Loop(comparison, one, far=far) for one in passes]
    wholes = loops if whole is None else [Loop(whole, one, far=far) for one in passes]
    measured = np.hstack([_measured(*both, plan) for both in zip(loops, wholes, strict=True)])
    values[:, at, :, :-2] = measured[:, arms].transpose(0, 1, 3, 2)
    summary = loops[0].whole.summary
    assert summary.impostors is not None
    nearest = summary.nearest if passes[0].neighbours else comparison.nearest(int(ks.max()))
    found = np.empty((len(values), len(ks), len(_STATISTICS)))
    found.T[6], found.T[7] = summary.impostors.mean, summary.impostors.std
    found.T[10] = summary.subjects
    _moments(np.ascontiguousarray(nearest.T), ks, summary.mates, summary.mate, found)
    stats[:, at] = found
    if notes is not None:
        notes += [
            f"{loop.arms[arm].method} fell back in the first trial: {reason}"
            for loop in loops
            for arm, reason in loop.whole.fallbacks.items()
        ]


def _measured(loop: Loop, whole: Loop, plan: Plan) -> Floats:
    """(draws, arms, rates + 1) the rates, and the number of clamped boosts."""
    columns = []
    for metric in plan.metrics:
        summary, boosts, _, _ = (loop if metric.needs.strangers else whole).whole
        rates = metric(summary, boosts) if summary.draws > 1 else metric.measure(summary, boosts)
        columns.append(np.reshape(rates.value, (summary.draws, len(boosts), -1)))
    return np.dstack([*columns, loop.whole.clamped.reshape(-1, summary.draws).T])


@inner_kernel
def _by_kind(scores: Floats, mates: Ints, mated: int, stranger: int) -> tuple[float, ...]:
    """The mean, spread and count of the mated probes' scores, then those of the others'.

    Sums are taken about the scores of one probe of each kind, so equal scores have no spread.
    """
    first, second = scores[mated], scores[stranger]
    count, total, squares, other_total, other_squares = 0, 0.0, 0.0, 0.0, 0.0
    for probe in range(len(mates)):
        score, known = scores[probe], mates[probe] >= 0
        gap, other = score - first if known else 0.0, 0.0 if known else score - second
        count, total, squares = count + known, total + gap, squares + gap * gap
        other_total, other_squares = other_total + other, other_squares + other * other
    rest = len(mates) - count
    shift, other_shift = total / count, other_total / rest
    return (
        first + shift, np.sqrt(squares / count - shift * shift), float(count),
        second + other_shift, np.sqrt(other_squares / rest - other_shift**2), float(rest),
    )  # fmt: skip


@inner_kernel
def _moments(nearest: Floats, ks: Ints, mates: Ints, mate: Floats, stats: Floats) -> None:
    """Fill (draws, ks) rows of ``stats``, but for the impostors' moments and the subjects."""
    probes = len(mates) // len(stats)
    for draw in range(len(stats)):
        run, mated, stranger = slice(draw * probes, (draw + 1) * probes), 0, 0
        own = mates[run]
        for probe in range(probes):
            mated, stranger = (probe, stranger) if own[probe] >= 0 else (mated, probe)
        genuine = _by_kind(mate[run], own, mated, stranger)
        for place in range(len(ks)):
            row, line = stats[draw, place], nearest[ks[place] - 1]
            row[0], row[1], row[8], row[2], row[3], row[9] = _by_kind(
                line[run], own, mated, stranger
            )
            row[4], row[5] = genuine[0], genuine[1]


def _sides(stats: Floats, settings: Settings) -> Floats:
    """(trials, points, rates, 2) the sides of Eqs. 7 and 8; NaN where a spread is 0."""
    sides = np.full((*stats.shape[:2], len(settings.fpir) + len(settings.far), 2), np.nan)
    defined = (stats[..., _SPREADS] > 0).all(axis=-1)
    if defined.any():
        measured = theory.ScoreStats(**dict(zip(_STATISTICS, stats[defined].T, strict=True)))
        found = [theory.open_set_sides(measured, fpir=rate) for rate in settings.fpir]
        found += [theory.verification_sides(measured, far=rate) for rate in settings.far]
        sides[defined] = np.transpose(found, (2, 0, 1))
    return sides
