"""A lock and a cached property that still work in a process forked from under their holder."""

import os
import threading
from typing import TYPE_CHECKING, Any


class Lock:
    """A re-entrant lock that is free in a forked child, and in a pickled copy.

    What it guards must be whole at every moment, since a child may start at any.
    """

    def __init__(self) -> None:
        self._of_process: dict[int, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def __enter__(self) -> None:
        self._of_process.setdefault(os.getpid(), threading.RLock()).acquire()

    def __exit__(self, *_: object) -> None:
        self._of_process[os.getpid()].release()


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """As Python 3.12's. That of 3.11 holds one lock for all instances while it computes."""

        def __init__(self, function: Any) -> None:
            self._function, self.__doc__ = function, function.__doc__

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self._function.__name__, self._function(instance))
