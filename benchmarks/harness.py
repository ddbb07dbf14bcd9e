"""What every benchmark shares: timing two implementations in one run, and peak memory."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psutil


@dataclass(frozen=True)
class Race:
    """One job, timed through localscore and through a peer whose answer agreed."""

    job: str
    size: str
    peer: str
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def best_time(function: Callable[[], Any], budget: float = 1.5) -> tuple[float, Any]:
    """The shortest of the runs that fit in ``budget`` seconds (two at least), and the answer."""
    time.sleep(0.2)  # Lets the previous library's spinning worker threads go to sleep.
    times: list[float] = []
    while len(times) < 2 or (sum(times) < budget and len(times) < 200):
        start = time.perf_counter()
        answer = function()
        times.append(time.perf_counter() - start)
    return min(times), answer


def race(
    job: str,
    size: str,
    ours: Callable[[], Any],
    peers: dict[str, Callable[[], Any]],
    agree: Callable[[Any, Any], bool],
) -> Race:
    """Time ``ours`` against the fastest of ``peers``. Answers that disagree stop the run."""
    our_time, our_answer = best_time(ours)
    times = {}
    for name, peer in peers.items():
        times[name], answer = best_time(peer)
        if not agree(our_answer, answer):
            raise AssertionError(f"{job} ({size}) disagrees with {name}")
    fastest = min(times, key=times.__getitem__)
    return Race(job, size, fastest, our_time, times[fastest])


def python(*arguments: object) -> str:
    """Run a fresh interpreter, as a command-line user would, and return what it printed."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def time_and_memory(function: Callable[[], Any]) -> tuple[float, float]:
    """Seconds taken, and the peak growth in bytes of resident memory that no file backs."""
    process, done = psutil.Process(), threading.Event()

    def used() -> int:
        info = process.memory_info()
        return info.rss - getattr(info, "shared", 0)

    readings = [used()]

    def watch() -> None:
        while not done.wait(0.005):
            readings.append(used())

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        function()
    finally:
        done.set()
        watcher.join()
    return time.perf_counter() - start, max(readings) - readings[0]
