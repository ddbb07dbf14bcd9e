"""Turning a name into its object: one of the package's own, or a user's ``file.py:name``."""

import importlib
import runpy
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

T = TypeVar("T")


def first_line(error: BaseException) -> str:
    """A library's error, cut to fit in one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]


def named(name: str, what: str, *, call: bool = False) -> Any:
    """Run ``file.py:name`` or import ``package.module:name``, and perhaps call what is found."""
    source, _, attribute = name.rpartition(":")
    try:
        module = runpy.run_path if source.endswith(".py") else _namespace
        found = module(source)[attribute]
        return found() if call else found
    except Exception as error:  # Users' code may raise anything.
        raise ValueError(
            f"cannot build the {what} {name}: {type(error).__name__}: {first_line(error)}"
        ) from error


def _namespace(module: str) -> dict[str, Any]:
    return vars(importlib.import_module(module))


class Catalogue(Mapping[str, type[T]]):
    """The package's classes of one kind, by name. Listing the names imports none of them.

    Args:
        kind: Such as "method".
        package: Where their modules are.
        entries: Each name's ``module:Class``.
    """

    def __init__(self, kind: str, package: str, entries: Mapping[str, str]) -> None:
        self.kind, self._package, self._entries = kind, package, entries

    def __getitem__(self, name: str) -> type[T]:
        module, attribute = self._entries[name].split(":")
        found: type[T] = _namespace(f"{self._package}.{module}")[attribute]
        return found

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return ", ".join(self)
