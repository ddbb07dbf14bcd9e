"""Spreading blocks of trials over joblib's workers, and outliving the loss of one."""

import contextlib
import functools
import multiprocessing
import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import dataclass
from typing import Any, ClassVar

import joblib

import localscore
from localscore import _checks
from localscore._machine import one_of_many
from localscore._types import Floats

_Finished = Generator[tuple[Floats, float], None, None]

_BLOCK_SECONDS = 0.2
_SHORTEST_BLOCK = 0.01
_PACING_SECONDS = 0.002
_WORTH_PROCESSES = 3.0
_ATTEMPTS = 3
_CLUSTER_PATIENCE = 600.0


def checked_jobs(n_jobs: Any) -> int | None:
    """A number of workers as joblib counts them: -1 is every core, -2 all but one."""
    if n_jobs is not None and (n_jobs == 0 or _checks.number(n_jobs, "n_jobs") % 1):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for every core, not {n_jobs}")
    return None if n_jobs is None else int(n_jobs)


@dataclass
class Workers:
    """Runs ``work`` on consecutive blocks of trials, each sized to take a fraction of a second.

    Attributes:
        work: Gives the values of a range of trials, whichever worker runs it.
        n_jobs: The number of workers.
        thread_safe: Whether threads may run ``work``, where starting processes would not pay.
        pace: The latest measure of seconds per trial.
    """

    work: Callable[[range], Floats]
    n_jobs: int | None
    thread_safe: bool
    pace: float
    _asked: ClassVar[float] = 0.0  # Seconds of work that this process's sweeps have come to.

    def run(self, start: int, stop: int) -> Generator[Floats, None, None]:
        """Yield the values of trials ``start`` to ``stop`` in order, redoing lost blocks."""
        # The pace so far may include compiling, and small trials are quicker in numbers.
        size, seconds = 1, 0.0
        while self.thread_safe and 8 * (size - 1) < stop - start and seconds < _PACING_SECONDS:
            values, seconds = _timed(self.work, range(start, start + size))
            start, size, self.pace = start + len(values), 4 * size, seconds / len(values)
            yield values
        failures = 0
        while start < stop:
            try:
                with _closed_quietly(self._submit(start, stop)) as finished:
                    for values, seconds in finished:
                        start, failures = start + len(values), 0
                        self.pace = seconds / len(values)
                        yield values
            except CancelledError as error:
                raise ConnectionError(
                    f"the cluster dropped the sweep near trial {start:,}, as it does when its "
                    "scheduler is lost; run the sweep again, which resumes from any checkpoint"
                ) from error
            except pickle.PicklingError as error:
                raise ValueError(
                    "the model or a method cannot be pickled for the workers; open its files and "
                    "locks where it uses them, or pass n_jobs=1"
                ) from error
            except (BrokenExecutor, multiprocessing.TimeoutError) as error:
                if (failures := failures + 1) == _ATTEMPTS:
                    raise ChildProcessError(
                        f"workers were lost {_ATTEMPTS} times in a row near trial {start:,}, "
                        "which a lack of memory or a crash in the model can cause; try fewer jobs"
                    ) from error

    def _submit(self, start: int, stop: int) -> _Finished:
        # joblib is never told of a task that Dask has given up on, and would wait for ever.
        on_dask = "dask" in type(joblib.parallel.get_active_backend()[0]).__module__
        parallel = joblib.Parallel(
            self.n_jobs,
            prefer=self._preference(self.pace * (stop - start)),
            return_as="generator",
            batch_size=1,
            timeout=max(_CLUSTER_PATIENCE, 100 * self.pace) if on_dask else None,
        )
        # Bound, not passed: Dask would store a large argument on one worker and lose it there.
        task = joblib.delayed(functools.partial(_task, self.work, os.getpid()))
        blocks = self._blocks(start, stop, joblib.effective_n_jobs(self.n_jobs))
        finished: _Finished = parallel(task(block) for block in blocks)
        return finished

    def _preference(self, seconds: float) -> str:
        """Threads share the GIL, so they serve only until processes repay their start-up.

        This is a hint, which a ``parallel_config`` overrides.
        """
        if getattr(joblib.parallel.get_active_backend()[0], "uses_threads", False):
            return "threads"
        Workers._asked += seconds
        brief = seconds < _BLOCK_SECONDS / 2 or Workers._asked < _WORTH_PROCESSES
        return "threads" if self.thread_safe and brief else "processes"

    def _blocks(self, start: int, stop: int, workers: int) -> Iterator[range]:
        """Blocks shrink towards the end, so that the workers finish together."""
        while start < stop:
            share = max(self.pace * (stop - start) / (2 * workers), _SHORTEST_BLOCK)
            size = max(1, int(min(share, _BLOCK_SECONDS) / max(self.pace, 1e-6)))
            yield range(start, min(start + size, stop))
            start += size


def _timed(work: Callable[[range], Floats], trials: range) -> tuple[Floats, float]:
    start = time.perf_counter()
    return work(trials), time.perf_counter() - start


def _task(work: Callable[[range], Floats], sender: int, trials: range) -> tuple[Floats, float]:
    _follow(sender)
    in_pool = sender == os.getpid() and threading.current_thread() is not threading.main_thread()
    with one_of_many(in_pool):
        return _timed(work, trials)


@functools.cache
def _follow(sender: int) -> None:
    """Make a child process of ``sender`` leave Ctrl-C to it, and end if it is killed."""
    parent = multiprocessing.parent_process()
    on_main = threading.current_thread() is threading.main_thread()
    if parent is None or parent.pid != sender or os.name != "posix" or not on_main:
        return

    def watch() -> None:
        while os.getppid() == sender:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def _closed_quietly(results: _Finished) -> Iterator[_Finished]:
    """Cancel the remaining tasks on the way out, without joblib's warning that some were left."""
    try:
        yield results
    finally:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            results.close()


@contextlib.contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Send the sweeps of this block to the workers of a Dask scheduler.

    Raises:
        ValueError: The scheduler cannot be reached, or its workers have another localscore.

    Returns:
        A context manager.
    """
    distributed = _checks.extra("distributed", "dask")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with (
        client,
        joblib.parallel_config(
            backend="dask", client=client, wait_for_workers_timeout=_CLUSTER_PATIENCE
        ),
    ):
        versions = client.run(lambda: __import__("localscore").__version__, on_error="return")
        if wrong := [name for name, found in versions.items() if found != localscore.__version__]:
            names = _checks.listing(wrong)
            raise ValueError(f"install localscore {localscore.__version__} on the workers {names}")
        yield
