"""Exact nearest-neighbour search, and all the code that emits LLVM instructions."""

import warnings
from collections.abc import Callable

WIDTH = 16
"""Values in one vector of ``lanes``."""
WORD = 64
"""Values that ``lanes.below`` compares at once."""


def passes(what: str, trial: Callable[[], bool]) -> bool:
    """Whether code that leans on numba's internals loads, compiles, and answers correctly."""
    try:
        if trial():
            return True
        fault = "a wrong answer"
    except Exception as error:  # A change to those internals can raise anything.
        fault = type(error).__name__
    warnings.warn(
        f"this version of numba cannot run {what} ({fault}), so slower code gives the same "
        "results; upgrade localscore, or install an earlier numba",
        RuntimeWarning,
        stacklevel=2,
    )
    return False
