"""Validation of users' arguments. Each check returns the clean value or raises ``ValueError``."""

import importlib
import math
import numbers
from collections.abc import Collection, Iterable
from types import ModuleType
from typing import Any

import numpy as np

from localscore._types import Array, Floats

_CHUNK = 1 << 20


def count(value: Any, name: str, minimum: int = 1) -> int:
    """A whole number of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def number(value: Any, name: str) -> float:
    """A finite real number."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def positive(value: Any, name: str) -> float:
    """A finite number above 0."""
    if number(value, name) <= 0:
        raise ValueError(f"{name} must be above 0, not {value}")
    return float(value)


def rate(value: Any, name: str) -> float:
    """A fraction strictly between 0 and 1."""
    if not 0 < number(value, name) < 1:
        raise ValueError(f"{name} must lie between 0 and 1 (write 1% as 0.01), not {value}")
    # A float32 0.01 is 0.0099999998 as a double, which would allow one false accept too few.
    return float(str(value)) if isinstance(value, np.floating) else float(value)


def several(values: Any, name: str) -> list[Any]:
    """One value or a sequence of them, as a non-empty list without repeats."""
    if isinstance(values, np.ndarray):
        values = values.ravel()
    single = isinstance(values, str) or not isinstance(values, Iterable)
    listed = [values] if single else list(dict.fromkeys(values))
    if not listed:
        raise ValueError(f"{name} needs at least one value")
    return listed


def choice(value: Any, name: str, options: Collection[str]) -> str:
    """One of the named options."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(options)}")
    return value


def listing(items: Iterable[Any], most: int = 5) -> str:
    """The first few items, for an error message."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def array(values: Any, name: str) -> Array:
    """A NumPy array from an array, list, DataFrame or CPU tensor, without a copy if possible."""
    if hasattr(values, "detach"):
        if values.device.type != "cpu":
            raise ValueError(f"{name} is on {values.device}; call .cpu() on it first")
        values = values.detach()
        values = (values.float() if "bfloat" in str(values.dtype) else values).numpy()
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; fill them or drop their rows")
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular, but its rows differ in length") from error


def floats(values: Any, name: str) -> Floats:
    """Real numbers as float32 or float64. Half precision widens to float32."""
    found = array(values, name)
    if found.dtype in (np.float32, np.float64):
        return found
    if found.dtype.kind not in "fiubO":
        raise ValueError(f"{name} must hold real numbers, not {found.dtype.name} values")
    narrow = found.dtype.kind != "O" and np.can_cast(found.dtype, np.float32)
    try:
        return found.astype(np.float32 if narrow else np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers ({error})") from error


def finite(values: Floats, name: str) -> Floats:
    """The same array, once no row holds NaN or infinity. Reads a memory map in chunks."""
    step = max(1, _CHUNK // max(1, values[:1].size))
    bad: list[int] = []
    for start in range(0, len(values), step):
        good = np.isfinite(values[start : start + step])
        if not good.all():
            bad.extend(start + np.flatnonzero(~good.reshape(len(good), -1).all(axis=1)))
    if bad:
        raise ValueError(f"{name} has NaN or infinite values in rows {listing(bad)} (from 0)")
    return values


def without_unit_axes(rows: Floats) -> Floats:
    """Samples without the axes of length 1 that batching and pooling leave, as in (n, 1, d)."""
    if rows.ndim > 3 or (rows.ndim == 3 and rows.shape[1] == 1):
        return rows.reshape(len(rows), *([side for side in rows.shape[1:] if side != 1] or [1]))
    return rows


def embedding_array(values: Any, name: str = "embeddings") -> Floats:
    """An array of shape (n, dimensions) or (n, channels, parts), its values not yet looked at."""
    found = without_unit_axes(floats(values, name))
    if found.ndim not in (2, 3) or found.size == 0:
        raise ValueError(
            f"{name} must have shape (samples, dimensions) or (samples, channels, parts), "
            f"with no empty axis, not {found.shape}"
        )
    return found


def embeddings(values: Any, name: str = "embeddings") -> Floats:
    """Finite embeddings of shape (n, dimensions) or (n, channels, parts)."""
    return finite(embedding_array(values, name), name)


def labels(
    values: Any, name: str = "labels", length: int | None = None, *, copy: bool = True
) -> Array:
    """A vector of int64 or of text. Text stays text: "0002" is not 2."""
    # NumPy would turn a list of mixed types into text, hiding a None or a NaN among them.
    mixed = isinstance(values, list | tuple) and any(isinstance(v, str) for v in values)
    found = np.array(values, dtype=object) if mixed else array(values, name)
    if found.ndim == 2 and 1 in found.shape:
        found = found.ravel()
    if found.ndim != 1:
        raise ValueError(f"{name} must be one value per sample, not shape {found.shape}")
    if length is not None and len(found) != length:
        raise ValueError(f"{name} has {len(found):,} values for {length:,} rows; give one per row")
    if found.dtype.kind in "OT":
        found = _unboxed(found.tolist(), name)
    if found.dtype.kind == "S":
        return np.char.decode(found, "utf-8")
    if found.dtype.kind == "U":
        return found
    if found.dtype.kind == "i":
        return found.astype(np.int64, copy=copy)
    if found.dtype.kind not in "fub":
        raise ValueError(f"{name} must be integers or text, not {found.dtype.name}")
    with np.errstate(invalid="ignore"):
        whole = found.astype(np.int64)
    if (bad := np.flatnonzero(whole != found)).size:
        raise ValueError(
            f"{name} must be 64-bit integers or text, but rows {listing(bad)} (from 0) are "
            "missing, fractional or too large"
        )
    return whole


def _unboxed(items: list[Any], name: str) -> Array:
    text = [isinstance(item, str | bytes) for item in items]
    if any(text):
        bad = [row for row, is_text in enumerate(text) if not is_text]
    else:
        bad = [row for row, item in enumerate(items) if not isinstance(item, numbers.Real)]
    if bad:
        raise ValueError(
            f"{name} must be all integers or all text, but rows {listing(bad)} (from 0) are "
            "missing or of another type"
        )
    if any(text) and max(map(len, items)) > 1000:
        raise ValueError(f"{name} has a value longer than the limit of 1,000 characters")
    return np.array(items)


def extra(module: str, name: str) -> ModuleType:
    """Import a module that the optional dependency group ``name`` provides."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ValueError(
            f"this needs {module}, from the '{name}' extra: in your clone of localscore, run "
            f'pip install ".[{name}]"'
        ) from error
