"""Arrays that grow at the end without a copy, while every earlier view of them stays as it was."""

from typing import Any

import numpy as np

from localscore._threads import Lock
from localscore._types import Floats


class Spare:
    """Unfilled rows, and an eighth more after them, which take no memory until they are written."""

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        self._all = np.empty((shape[0] + shape[0] // 8, *shape[1:]), dtype)
        self.rows: Floats = self._all[: shape[0]]
        self._appending = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled view has its own memory, with nothing after it."""
        return type(self), ((0,), float)

    def appended(self, size: int, more: Floats) -> Floats | None:
        """The first ``size`` rows and ``more``. None if they don't fit, or others came first."""
        with self._appending:
            if size != len(self.rows) or size + len(more) > len(self._all):
                return None
            self._all[size : size + len(more)] = more
            self.rows = self._all[: size + len(more)]
            return self.rows
