"""Running a sweep: from its start, from a checkpoint, or on from a finished result."""

import contextlib
import dataclasses
import functools
import math
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from localscore import _checks
from localscore._types import FilePath, Seed
from localscore.sim._run.checkpoint import Checkpoint
from localscore.sim._run.plan import Job, plan
from localscore.sim._run.workers import Workers, checked_jobs
from localscore.sim.models.catalogue import is_built_in
from localscore.sim.models.datasets import Model
from localscore.sim.result import SweepResult, versions
from localscore.sim.settings import Settings, checked_settings
from localscore.sim.trial import first_trial, run_trials

DEFAULT_TRIALS = 1_000
MOST_TRIALS = 100_000

_PILOT_TRIALS = 50


def sweep(
    model: Model,
    grid: Mapping[str, Any] | None = None,
    *,
    fpir: float | Iterable[float] = 0.01,
    far: float | Iterable[float] = 1e-3,
    k: int = 1,
    pooling: str = "center",
    rank: int = 1,
    trials: int | None = None,
    width: float | None = None,
    rng: Seed = None,
    n_jobs: int | None = -1,
    checkpoint: FilePath | None = None,
    progress: bool = True,
) -> SweepResult:
    """Measure the baseline and LocalScore (Alg. 1) over many draws, at each point of a grid.

    Every point of a trial sees the same random stream, so gains are paired differences and
    intervals are pointwise. One seed gives the same numbers on any workers.

    Args:
        model: Any object whose ``draw(rng)`` returns an ``EmbeddingSet`` or a ``ScoreSet``.
        grid: Values of ``"k"``, ``"pooling"`` or the model's parameters. Names are crossed.
        fpir: One or more targets for FNIR@FPIR.
        far: One or more targets for TAR@FAR.
        k: The neighbour whose score is added, unless the grid has ``"k"``.
        pooling: As in ``Gallery.score``, unless the grid has ``"pooling"``.
        rank: The rank within which a mate counts as found.
        trials: Draws per point, 1,000 by default. With ``width``, the most to make, 100,000 by
            default.
        width: Stop once no interval of ``summary()`` is wider than this, from low to high.
        rng: The seed. ``None`` takes the checkpoint's, or else a fresh one, which is recorded.
        n_jobs: Workers, -1 for every core. Under ``joblib.parallel_config(backend="dask")``
            the cluster's workers run the trials.
        checkpoint: A file that keeps finished trials. The same call resumes from it.
        progress: Whether to show a progress bar.

    Raises:
        ValueError: An argument is bad, or the checkpoint comes from other settings.
        OSError: The checkpoint cannot be written, or workers keep dying.
    """
    file = None if checkpoint is None else Checkpoint(checkpoint)
    if rng is None and file and file.stored:
        rng = file.stored.settings.entropy
    settings = checked_settings(
        model, grid, fpir=fpir, far=far, k=k, pooling=pooling, rank=rank, rng=rng
    )
    goal = Goal.checked(trials, width)
    return run(model, settings, goal, None, n_jobs=n_jobs, file=file, progress=progress)


@dataclasses.dataclass(frozen=True)
class Goal:
    """When to stop: at ``trials``, or sooner once the intervals are within ``width``."""

    trials: int
    width: float | None

    @classmethod
    def checked(cls, trials: Any, width: Any, done: int = 0) -> "Goal":
        """The goal of making ``trials`` beyond those ``done``."""
        if trials is None:
            trials = DEFAULT_TRIALS if width is None else MOST_TRIALS
        return cls(
            done + _checks.count(trials, "trials"),
            None if width is None else _checks.rate(width, "width"),
        )

    def first_stop(self, done: int) -> int:
        """The number of trials at which to look at the intervals first."""
        return self.trials if self.width is None else min(self.trials, max(done, _PILOT_TRIALS))

    def next_stop(self, result: SweepResult) -> int | None:
        """Where to look next. It depends on the values alone, never on workers or timing."""
        if self.width is None or result.width <= self.width:
            return None
        if result.trials == self.trials:
            warnings.warn(
                f"after {self.trials:,} trials the widest interval is {result.width:.3g}, above "
                f"the requested {self.width:g}; allow more trials",
                stacklevel=4,
            )
            return None
        growth = min(4.0, 1.02 * (result.width / self.width) ** 2)
        return min(self.trials, math.ceil(result.trials * growth))


def run(
    model: Model,
    settings: Settings,
    goal: Goal,
    earlier: SweepResult | None,
    *,
    n_jobs: int | None,
    file: Checkpoint | None,
    progress: bool,
) -> SweepResult:
    """Reach ``goal``, reusing the trials of ``earlier`` or ``file``, whichever has more."""
    stop: int | None = goal.first_stop(earlier.trials if earlier else 1)
    settings.require_room(goal.first_stop(1))
    known = [one for one in (earlier, file.resume(settings) if file else None) if one]
    jobs, n_jobs = plan(model, settings), checked_jobs(n_jobs)
    bar = tqdm(
        total=stop,
        initial=min(max((one.trials for one in known), default=1), goal.trials),
        unit="trial",
        leave=False,
        disable=not progress,
        mininterval=0.1 if sys.stderr.isatty() or "ipykernel" in sys.modules else 10,
    )
    # Trials are the unit of parallel work. BLAS's own threads would only fight over the cores.
    with bar, threadpool_limits(1, user_api="blas"):
        running = _Running(model, settings, jobs, known, n_jobs, file)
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
        settings: Settings,
        jobs: list[Job],
        known: list[SweepResult],
        n_jobs: int | None,
        file: Checkpoint | None,
    ) -> None:
        # Trial 0 runs here: it finds bad models early and compiles before the workers start.
        start = time.perf_counter()
        values, notes = first_trial(jobs, settings)
        pace = time.perf_counter() - start
        first = SweepResult(settings, values, notes, versions(), model)
        for result in known:
            _require_same_draws(result, first)
        longest = max([*known, first], key=lambda result: result.trials)
        self._result = dataclasses.replace(first, values=longest.values)
        self._blocks = [longest.values]
        self._file = file
        work = functools.partial(run_trials, jobs, settings)
        self._workers = Workers(work, n_jobs, is_built_in(model), pace)

    @property
    def trials(self) -> int:
        return sum(map(len, self._blocks))

    def reach(self, trials: int, bar: Any) -> SweepResult:
        """The result of exactly the first ``trials`` trials."""
        self._result.settings.require_room(trials)
        with self._kept(), contextlib.closing(self._workers.run(self.trials, trials)) as blocks:
            for block in blocks:
                self._blocks.append(block)
                bar.update(len(block))
                if self._file:
                    self._file.offer(self._joined)
        return dataclasses.replace(self._result, values=self._joined().values[:trials])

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

    def _joined(self) -> SweepResult:
        if len(self._blocks) > 1:
            self._blocks = [np.concatenate(self._blocks)]
        return dataclasses.replace(self._result, values=self._blocks[0])


def _require_same_draws(earlier: SweepResult, first: SweepResult) -> None:
    """Settings cannot show that a model's code or data changed, but replaying a trial does."""
    if not np.allclose(earlier.values[0], first.values[0], rtol=1e-5, atol=1e-8, equal_nan=True):
        raise ValueError(
            "the earlier trials cannot be continued, as trial 0 now gives other numbers: the "
            "model's code or data or a library has changed, or draw() uses randomness other "
            "than its rng. Start a new sweep, with a new checkpoint"
        )
