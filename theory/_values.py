"""Checks for quantities that may be one number or an array of them."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from localscore import _checks

# A float, or an array of floats that broadcasts. A union would make callers narrow every field.
Value: TypeAlias = Any


def checked(value: Any, name: str, rule: str, holds: Callable[[Any], Any] = np.isfinite) -> Value:
    """A number or a read-only array, once every element is finite and ``holds``."""
    found = _checks.array(value, name)
    if found.dtype.kind not in "fiu" or found.size == 0:
        raise ValueError(f"{name} must be {rule}, not {value!r:.60}")
    bad = ~(np.isfinite(found) & holds(found))
    if bad.any():
        raise ValueError(f"{name} must be {rule}, not {found[bad].flat[0]}")
    if found.ndim == 0:
        return found.item()
    found = found.astype(np.float64)
    found.flags.writeable = False
    return found


def mean(value: Any, name: str) -> Value:
    """Any finite number."""
    return checked(value, name, "a finite number")


def spread(value: Any, name: str) -> Value:
    """A standard deviation."""
    return checked(value, name, "a standard deviation above 0", lambda x: x > 0)


def correlation(value: Any, name: str) -> Value:
    """A correlation coefficient."""
    return checked(value, name, "a correlation from -1 to 1", lambda x: abs(x) <= 1)


def share(value: Any, name: str) -> Value:
    """A fraction from 0 to 1, both included."""
    return checked(value, name, "a fraction from 0 to 1", lambda x: (x >= 0) & (x <= 1))


def size(value: Any, name: str) -> Value:
    """A count, which may be fractional because it is an average over splits."""
    return checked(value, name, "a count from 1 to 1e12", lambda x: (x >= 1) & (x <= 1e12))


def rates(value: Any, name: str) -> Value:
    """Target rates strictly between 0 and 1."""
    if np.ndim(value) == 0:
        return _checks.rate(value[()] if isinstance(value, np.ndarray) else value, name)
    return checked(value, name, "between 0 and 1 (write 1% as 0.01)", lambda x: (x > 0) & (x < 1))


def vector(values: Any, name: str, length: int | None = None) -> tuple[float, ...]:
    """A short list of numbers of moderate size."""
    found = checked(values, name, "a list of numbers under 1e9", lambda x: abs(x) < 1e9)
    if np.ndim(found) != 1 or not 2 <= len(found) <= 100 or length not in (None, len(found)):
        raise ValueError(f"{name} must be a list of {length or '2 to 100'} numbers")
    return tuple(found.tolist())


def settle(instance: object, **checks: Callable[[Any, str], Any]) -> None:
    """Replace the named fields of a frozen dataclass by their checked values."""
    for name, check in checks.items():
        object.__setattr__(instance, name, check(getattr(instance, name), name))


def single(check: Callable[[Any, str], Value]) -> Callable[[Any, str], Value]:
    """The same check, for a field that cannot be an array."""

    def one(value: Any, name: str) -> Value:
        if np.ndim(found := check(value, name)):
            raise ValueError(f"{name} must be one number, not an array")
        return found

    return one
