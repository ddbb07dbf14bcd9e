"""Running a sweep: from its start, from a checkpoint, or on from a finished result."""

import contextlib
import dataclasses
import functools
import math
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from localscore import _checks
from localscore._display.text import target
from localscore._types import Floats
from localscore.sim._run.checkpoint import Checkpoint
from localscore.sim._run.plan import Plan, plan
from localscore.sim._run.trial import run_trials
from localscore.sim._run.workers import Workers, checked_jobs
from localscore.sim.models.catalogue import is_built_in
from localscore.sim.models.datasets import Model
from localscore.sim.models.resampled import Resampled
from localscore.sim.record import NEGATIVES, SweepRecord, versions
from localscore.sim.settings import Objects, Settings

DEFAULT_TRIALS = 1_000
MOST_TRIALS = 100_000

_PILOT_TRIALS = 50
_MOST_REMARKS = 5


@dataclasses.dataclass(frozen=True)
class Goal:
    """When to stop: at ``trials``, or sooner once the intervals are within ``width``."""

    trials: int
    width: float | None
    of_gain: bool

    @classmethod
    def checked(cls, trials: Any, width: Any, width_of: Any, done: int = 0) -> "Goal":
        """The goal of making ``trials`` beyond those ``done``."""
        if trials is None:
            trials = DEFAULT_TRIALS if width is None else MOST_TRIALS
        return cls(
            done + _checks.count(trials, "trials"),
            None if width is None else _checks.rate(width, "width"),
            _checks.choice(width_of, "width_of", ("all", "gain")) == "gain",
        )

    def first_stop(self, done: int) -> int:
        """The number of trials at which to look at the intervals first."""
        return self.trials if self.width is None else min(self.trials, max(done, _PILOT_TRIALS))

    def next_stop(self, result: SweepRecord) -> int | None:
        """Where to look next. It depends on the values alone, never on workers or timing."""
        if self.width is None:
            return None
        if (widest := result.gain_width if self.of_gain else result.width) <= self.width:
            return None
        if result.trials == self.trials:
            warnings.warn(
                f"after {self.trials:,} trials the widest interval is {widest:.3g}, above "
                f"the requested {self.width:g}; allow more trials",
                stacklevel=4,
            )
            return None
        growth = min(4.0, 1.02 * (widest / self.width) ** 2)
        return min(self.trials, math.ceil(result.trials * growth))


def run(
    model: Model,
    settings: Settings,
    own: Objects,
    goal: Goal,
    earlier: SweepRecord | None,
    *,
    n_jobs: int | None,
    file: Checkpoint | None,
    progress: bool,
) -> SweepRecord:
    """Reach ``goal``, reusing the trials of ``earlier`` or ``file``, whichever has more."""
    stop: int | None = goal.first_stop(earlier.trials if earlier else 1)
    settings.require_room(goal.first_stop(1))
    known = [one for one in (earlier, file.resume(settings) if file else None) if one]
    done = min(max((one.trials for one in known), default=1), goal.trials)
    work, n_jobs = plan(model, settings, own, goal.first_stop(done) - done), checked_jobs(n_jobs)
    new_bar = functools.partial(
        tqdm,
        total=stop,
        initial=done,
        unit="trial",
        leave=False,
        disable=not progress,
        mininterval=0.1 if sys.stderr.isatty() or "ipykernel" in sys.modules else 10,
    )
    # Trials are the unit of parallel work. BLAS's own threads would only fight over the cores.
    with threadpool_limits(1, user_api="blas"):
        running = _Running(model, work, own, known, n_jobs, file)
        with new_bar() as bar:  # Only now, so that the note about compiling has its own line.
            while stop is not None:
                bar.total = stop
                result = running.reach(stop, bar)
                stop = goal.next_stop(result)
    return result


class _Running:
    """The trials of one sweep so far, and the means to make more."""

    def __init__(
        self,
        model: Model,
        work: Plan,
        own: Objects,
        known: list[SweepRecord],
        n_jobs: int | None,
        file: Checkpoint | None,
    ) -> None:
        # Trial 0 runs here: it finds bad models early and compiles before the workers start.
        start = time.perf_counter()
        remarks = list(work.impossible)
        block = run_trials(work, range(1), remarks)
        pace = time.perf_counter() - start
        first = SweepRecord(work.settings, *_parts(block), [], versions(), model, own)
        if first.skipped.all():
            raise ValueError(remarks[0])
        resampled = [job.model for job in work.jobs if isinstance(job.model, Resampled)]
        first.notes.extend(dict.fromkeys(note for one in resampled for note in one.notes))
        first.notes.extend(_notes(first, remarks))
        for result in known:
            _require_same_draws(result, first)
        longest = max([*known, first], key=lambda result: result.trials)
        self._result, self._file = first, file
        self._blocks = [np.concatenate([longest.values, longest.counts[:, :, None]], axis=2)]
        ours = work.ours and is_built_in(model)
        self._workers = Workers(functools.partial(run_trials, work), n_jobs, ours, pace)

    @property
    def trials(self) -> int:
        return sum(map(len, self._blocks))

    def reach(self, trials: int, bar: Any) -> SweepRecord:
        """The result of exactly the first ``trials`` trials."""
        self._result.settings.require_room(trials)
        with self._kept(), contextlib.closing(self._workers.run(self.trials, trials)) as blocks:
            for block in blocks:
                self._blocks.append(block)
                bar.update(len(block))
                if self._file:
                    self._file.offer(self._joined)
        return self._joined(trials)

    @contextlib.contextmanager
    def _kept(self) -> Iterator[None]:
        """Save on the way in, which claims the file, and on the way out, as after Ctrl-C."""
        if self._file:
            self._file.save(self._joined())
        try:
            yield
        finally:
            if self._file:
                self._file.save(self._joined())

    def _joined(self, trials: int | None = None) -> SweepRecord:
        if len(self._blocks) > 1:
            self._blocks = [np.concatenate(self._blocks)]
        values, counts = _parts(self._blocks[0][:trials])
        return dataclasses.replace(self._result, values=values, counts=counts)


def _parts(block: Floats) -> tuple[Floats, Floats]:
    return block[:, :, :-1], block[:, :, -1]


def _notes(first: SweepRecord, remarks: list[str]) -> Iterator[str]:
    """What the first trial shows: targets that it cannot resolve, skipped points and fallbacks."""
    settings, possible = first.settings, ~first.skipped
    kinds = [(0, "FPIR", rate) for rate in settings.fpir] + [
        (1, "FAR", rate) for rate in settings.far
    ]
    for (kind, name, rate), resolved in zip(kinds, first.resolved.T, strict=False):
        if not resolved.all():
            yield (
                f"* {first.counts[0, possible, kind - 2].min():,.0f} {NEGATIVES[kind]} are too few "
                f"to resolve {name} {target(rate)}, so none is accepted."
            )
    if skipped := len(possible) - possible.sum():
        yield f"{skipped:,} of {len(possible):,} points are impossible, and were skipped."
    yield from (f"{remark}." for remark in list(dict.fromkeys(remarks))[:_MOST_REMARKS])


def _require_same_draws(earlier: SweepRecord, first: SweepRecord) -> None:
    """Settings cannot show that a model's code or data changed, but replaying a trial does."""
    if not np.allclose(earlier.values[0], first.values[0], rtol=1e-5, atol=1e-8, equal_nan=True):
        raise ValueError(
            "the earlier trials cannot be continued, as trial 0 now gives other numbers: the "
            "model, a method or a library has changed, or draw() uses randomness other "
            "than its rng. Start a new sweep, with a new checkpoint"
        )
