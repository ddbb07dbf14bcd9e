"""One trial: draw a data set, run the scoring loop on it, and measure its points."""

import numpy as np

from localscore import theory
from localscore._jit import kernel
from localscore._types import Floats, Ints
from localscore.metrics.table import deepest_far
from localscore.scoring.loop import Loop
from localscore.sim._run.draws import compared
from localscore.sim._run.plan import Plan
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
    settings, far, said = plan.settings, deepest_far(plan.metrics), [] if notes is None else notes
    points, rates, width = settings.trial_shape
    values = np.full((len(trials), points, rates + 1, width), np.nan)
    stats = np.zeros((len(trials), points, len(_STATISTICS)))
    for row, trial in enumerate(trials):
        for job in plan.jobs:
            comparison, whole, samples = compared(job, settings.generator(trial))
            passes, ks, at, arms = job.layout(samples)
            if notes is not None and len(ks) < len(job.ks):
                said.append(f"k={max(job.ks):,} is more than the gallery's {samples:,} samples")
            if not passes:
                continue
            loops = [Loop(comparison, one, far=far) for one in passes]
            wholes = loops if whole is None else [Loop(whole, one, far=far) for one in passes]
            measured = np.concatenate(
                [_measured(*both, plan) for both in zip(loops, wholes, strict=True)]
            )
            values[row, at, :, :-2] = measured[arms].transpose(0, 2, 1)
            summary, deepest = loops[0].whole.summary, int(ks.max())
            assert summary.impostors is not None
            nearest = summary.nearest if passes[0].neighbours else comparison.nearest(deepest)
            found = np.empty((deepest, len(_STATISTICS)))
            found[:, 6:8] = summary.impostors.mean, summary.impostors.std
            found[:, 10] = summary.subjects
            _moments(np.ascontiguousarray(nearest), summary.mates, summary.mate, found)
            stats[row, at] = found[ks - 1]
            for loop in loops if notes is not None else ():
                said += [
                    f"{loop.arms[arm].method} fell back in the first trial: {reason}"
                    for arm, reason in loop.whole.fallbacks.items()
                ]
    mated, non_mated, subjects = np.moveaxis(stats[..., -3:], -1, 0)
    values[..., -1, -2], values[..., -1, -1] = non_mated, (mated + non_mated) * subjects - mated
    sides = _sides(stats, settings)
    values[..., : sides.shape[2], -2:] = sides
    return values


def _measured(loop: Loop, whole: Loop, plan: Plan) -> Floats:
    """(arms, rates + 1) the rates, and the number of clamped boosts."""
    trials = [
        (metric, (loop if metric.needs.strangers else whole).whole) for metric in plan.metrics
    ]
    rates = [metric.measure(trial.summary, trial.boosts).value for metric, trial in trials]
    return np.concatenate([*rates, loop.whole.clamped[:, None]], axis=1)


@kernel
def _moments(nearest: Floats, mates: Ints, mate: Floats, stats: Floats) -> None:
    """Fill each k's row of ``stats``, but for the impostors' moments and the subjects."""
    depth = nearest.shape[1]
    # For mated probes and then the others: a pivot, and the sums of gaps from it and of squares.
    sums, counts = np.zeros((2, 3, depth)), np.zeros(2)
    pivot = total = squares = 0.0
    for probe in range(len(mates)):
        kind, line = int(mates[probe] < 0), nearest[probe]
        if not counts[kind]:
            for k in range(depth):
                sums[kind, 0, k] = line[k]
            pivot = pivot if kind else mate[probe]
        counts[kind] += 1
        for k in range(depth):
            gap = line[k] - sums[kind, 0, k]
            sums[kind, 1, k] += gap
            sums[kind, 2, k] += gap * gap
        gap = 0.0 if kind else mate[probe] - pivot
        total, squares = total + gap, squares + gap * gap
    for k in range(depth):
        for kind in range(2):
            shift = sums[kind, 1, k] / counts[kind]
            stats[k, 2 * kind] = sums[kind, 0, k] + shift
            stats[k, 2 * kind + 1] = np.sqrt(sums[kind, 2, k] / counts[kind] - shift * shift)
            stats[k, 8 + kind] = counts[kind]
        shift = total / counts[0]
        stats[k, 4], stats[k, 5] = pivot + shift, np.sqrt(squares / counts[0] - shift * shift)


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
