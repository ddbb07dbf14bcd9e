"""Score statistics as JSON: nested dataclasses out, and back in with errors that name the field."""

import dataclasses
import json
import re
import typing
from pathlib import Path
from typing import Any, TypeVar

from localscore import _checks, _files, _kinds
from localscore._types import FilePath

_T = TypeVar("_T")

_KIND, _VERSION = "statistics", 1
_LARGEST_FILE = 1 << 20
_STATISTICS = re.compile(
    rb'[\s\x80-\xff]*\{.*?"((mu|sigma)[1-4]"\s*:|localscore\.statistics)', re.S
)
_LIST_OF_NUMBERS = re.compile(r"\[[^\[\]{}]*\]")


def is_statistics(path: Path) -> bool:
    """Whether a file of any name is a JSON object with a moment in it, and so not embeddings."""
    if not path.is_file():
        return path.suffix.lower() == ".json"
    with path.open("rb") as stream:
        start = stream.read(_LARGEST_FILE).replace(b"\0", b"")  # UTF-16 has a 0 beside each letter.
    return bool(_STATISTICS.match(start))


def encode(stats: Any) -> dict[str, Any]:
    """A dataclass as stamped JSON values, without its unknown (None) fields."""
    known = dataclasses.asdict(
        stats, dict_factory=lambda items: {name: item for name, item in items if item is not None}
    )
    return dict(json.loads(_files.to_json(_files.stamp(_KIND, _VERSION) | known)))


def write(values: dict[str, Any], path: FilePath, force: bool) -> None:
    """Write indented JSON with each list on one line, so that a profile reads as a table."""
    _kinds.require_replaceable(path, _KIND, force)
    text = _files.to_json(values)
    _files.write_text(path, _LIST_OF_NUMBERS.sub(lambda m: json.dumps(json.loads(m[0])), text))


def read(kind: type[_T], path: FilePath) -> _T:
    """Build ``kind`` from a JSON file. A file written by hand may leave out the format's stamp."""
    try:
        with Path(path).open("rb") as stream:
            content = stream.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > _LARGEST_FILE:
        raise ValueError(f"{path} is over the limit of 1 MB, so it is not a statistics file")
    try:
        values = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON ({error}); is it cut short?") from error
    stamp = _files.stamp(_KIND, _VERSION)
    _files.check_stamp(stamp | values if isinstance(values, dict) else None, _KIND, _VERSION, path)
    try:
        return _build(kind, {name: item for name, item in values.items() if name not in stamp}, "")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _build(kind: type[_T], values: Any, prefix: str) -> _T:
    fields = dataclasses.fields(kind)  # type: ignore[arg-type]
    given = {name: item for name, item in _mapping(values, prefix).items() if item is not None}
    hints = typing.get_type_hints(kind)
    if unknown := [f"{prefix}{name!s:.40}" for name in given if name not in hints]:
        raise ValueError(f"unknown field {_checks.listing(unknown)}; expected {', '.join(hints)}")
    required = [field.name for field in fields if field.default is dataclasses.MISSING]
    if missing := [prefix + name for name in required if name not in given]:
        raise ValueError(f"missing field {_checks.listing(missing, 12)}")
    decoded = {name: _decode(hints[name], item, f"{prefix}{name}.") for name, item in given.items()}
    try:
        return kind(**decoded)
    except ValueError as error:
        raise ValueError(f"{prefix}{error}") from error


def _decode(hint: Any, value: Any, prefix: str) -> Any:
    if typing.get_origin(hint) is dict:
        table, entry = _mapping(value, prefix), typing.get_args(hint)[1]
        if len(table) > 200 or not all(re.fullmatch("[1-9][0-9]{0,8}", key) for key in table):
            raise ValueError(f"the keys of {prefix[:-1]} must be up to 200 values of k")
        return {int(key): _build(entry, item, f"{prefix}{key}.") for key, item in table.items()}
    for option in (hint, *typing.get_args(hint)):
        if isinstance(option, type) and dataclasses.is_dataclass(option):
            return _build(option, value, prefix)
    return value


def _mapping(value: Any, prefix: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{prefix[:-1]} must be a JSON object")
    return value
