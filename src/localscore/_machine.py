"""What this process may use of the machine: memory and threads."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from localscore._threads import Lock, cached_property

_ONE_OF_MANY = ContextVar("one_of_many", default=False)
_T = TypeVar("_T")
_R = TypeVar("_R")

_ALWAYS_FITS = 64 << 20
_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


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
        room += [limit - (used.rss - used.shared) for limit in _cgroup_limits()]
    return max(0, int(min(room)))


def _cgroup_limits() -> Iterator[int]:
    """The memory limits of this process's control group and those above it, such as SLURM's."""
    groups = {"": "", "memory": ""}  # Version 2 names no controller.
    with contextlib.suppress(OSError):
        for line in _MEMBERSHIP.read_text(errors="replace").splitlines():
            _, controllers, group = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), group.lstrip("/"))
    for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        own = Path(groups[controller])
        for folder in (own, *own.parents):
            with contextlib.suppress(OSError, ValueError):  # No such file, or "max".
                yield int((_CGROUPS / controller / folder / name).read_text())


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
    cap = "1" if _ONE_OF_MANY.get() else os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(_cores(), int(cap))) if cap.isdigit() else _cores()


@contextlib.contextmanager
def one_of_many(wanted: bool = True) -> Iterator[None]:
    """This thread starts no others meanwhile, as the other cores have work of their own."""
    token = _ONE_OF_MANY.set(wanted)
    try:
        yield
    finally:
        _ONE_OF_MANY.reset(token)


def in_threads(
    function: Callable[[_T], _R], items: Sequence[_T], *, blas: bool = False
) -> list[_R]:
    """Map a function that releases the GIL over ``items``, in order.

    This serves jobs of milliseconds, where joblib's 10 ms polling would dominate. ``blas`` says
    that the function multiplies matrices, so BLAS must not start threads of its own meanwhile.
    """
    if len(items) < 2 or thread_count() == 1:
        return [function(item) for item in items]
    with (
        serial_blas(blas),
        ThreadPoolExecutor(min(thread_count(), len(items))) as pool,
    ):
        return list(pool.map(function, items))


class _SerialBlas:
    """Holds BLAS to one thread until the last of any overlapping users leaves."""

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0

    @cached_property
    def _libraries(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._libraries.limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_SERIAL_BLAS = _SerialBlas()


def serial_blas(wanted: bool = True) -> contextlib.AbstractContextManager[None]:
    """Holds BLAS to one thread, for a run of products too small to pay for waking others."""
    return _SERIAL_BLAS if wanted else contextlib.nullcontext()


def shares(total: int, most: int, *, fewest: int = 1) -> list[slice]:
    """Slices of at most ``most`` that cover ``range(total)`` and keep every thread equally busy.

    They are not cut below ``fewest`` for that, as starting threads would cost more than it saves.
    """
    threads = max(1, min(thread_count(), total // max(fewest, 1)))
    jobs = threads * -(-total // (threads * max(most, 1)))
    return spans(total, -(-total // max(jobs, 1)))


def spans(total: int, step: int) -> list[slice]:
    """Consecutive slices of at most ``step`` that cover ``range(total)``."""
    step = max(1, step)
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]
