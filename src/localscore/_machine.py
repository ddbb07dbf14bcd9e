"""What this process may use of the machine: memory and threads."""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

_T = TypeVar("_T")
_R = TypeVar("_R")

_ALWAYS_FITS = 64 << 20
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_memory() -> int:
    """Bytes that can still be allocated, under any container or address-space limit."""
    import psutil

    used = psutil.Process().memory_info()
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        import resource

        for limit, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
            if (cap := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
                room.append(cap - taken)
        for path in map(Path, _CGROUP_LIMITS):
            if path.exists() and (text := path.read_text().strip()).isdigit():
                room.append(int(text) - (used.rss - used.shared))
    return max(0, int(min(room)))


def require_memory(size: float, what: str, alternative: str) -> None:
    """Refuse a request of ``size`` bytes that cannot fit, and name the alternative."""
    if size > _ALWAYS_FITS and size > (room := available_memory()):
        raise ValueError(
            f"{what} needs {size / 1e9:,.1f} GB, but {room / 1e9:,.1f} GB is available; "
            f"{alternative}"
        )


@functools.cache
def _cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def thread_count() -> int:
    """Usable cores, capped by ``OMP_NUM_THREADS``, which joblib and Dask set in their workers."""
    cap = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(_cores(), int(cap))) if cap.isdigit() else _cores()


def in_threads(function: Callable[[_T], _R], items: Sequence[_T]) -> list[_R]:
    """Map a function that releases the GIL over ``items``, in order.

    This serves jobs of milliseconds, where joblib's 10 ms polling would dominate.
    """
    if len(items) < 2 or thread_count() == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(min(thread_count(), len(items))) as pool:
        return list(pool.map(function, items))


def spans(total: int, step: int) -> list[slice]:
    """Consecutive slices of at most ``step`` that cover ``range(total)``."""
    step = max(1, step)
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]
