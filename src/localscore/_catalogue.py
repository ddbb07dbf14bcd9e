"""Turning a name into its object: one of the package's own, or a user's ``file.py:name``."""

import functools
import importlib
import runpy
from collections.abc import Hashable, Iterable, Iterator, Mapping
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
        if (found := module(source).get(attribute)) is None:
            raise NameError(f"{source} does not define {attribute}")
        return found() if call else found
    except Exception as error:  # Users' code may raise anything.
        raise ValueError(
            f"cannot build the {what} {name}: {type(error).__name__}: {first_line(error)}"
        ) from error


@functools.cache
def _namespace(module: str) -> dict[str, Any]:
    return vars(importlib.import_module(module))


class Catalogue(Mapping[str, type[T]]):
    """The package's classes of one kind, by name. Listing the names imports none of them.

    Args:
        kind: Such as "method".
        package: Where their modules are. Their base class is there too, as in ``base:Method``.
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

    def resolve(self, given: object) -> T:
        """The object for a name, or a user's own object once it is known to be usable."""
        if isinstance(given, str):
            if given not in self:
                raise ValueError(f"unknown {self.kind} {given!r}; choose from {self}")
            return self[given]()
        base = self.kind.capitalize()
        if not isinstance(given, _namespace(f"{self._package}.base")[base]):
            raise ValueError(
                f"unknown {self.kind} {given!r}; choose from {self}, or give an instance of a "
                f"subclass of {base}"
            )
        name = getattr(given, "name", None)
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"a {self.kind} needs a name, which is text")
        if name in self and not self.holds(given):
            raise ValueError(f"the {self.kind} name {name!r} is taken; choose another")
        if not isinstance(given, Hashable):
            raise ValueError(f"the {self.kind} {name!r} must be hashable: @dataclass(frozen=True)")
        found: T = given  # type: ignore[assignment]
        return found

    def several(self, given: object) -> list[T]:
        """One or several, resolved, without repeats. Results tell them apart by name."""
        listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        found = list(dict.fromkeys(map(self.resolve, listed)))
        if not found:
            raise ValueError(f"{self.kind} needs at least one value")
        if len(set(map(str, found))) < len(found):
            raise ValueError(f"two {self.kind}s share a name, among {', '.join(map(str, found))}")
        return found

    def holds(self, one: Any) -> bool:
        """Whether an object runs only this package's code."""
        return one.name in self and type(one) is self[one.name]

    def parse(self, word: str) -> T:
        """A word of a command line: a name, or ``file.py:name`` for an object or its class."""
        found = named(word, self.kind) if ":" in word else word
        return self.resolve(found() if isinstance(found, type) else found)
