"""Kaldi's archives of vectors, and the script files that point into them.

kaldi-native-io returns a truncated archive as a shorter one, with no error, and Kaldi's readers run
the commands that a script file names. So the two record layouts are read here.
"""

import functools
import re
from pathlib import Path

import numpy as np

from localscore._types import Array, FilePath, Floats
from localscore.io import _layout

_START = re.compile(rb"\s*[^\s,;]+ +(\0B|\[\s)")
_KEY = re.compile(rb"\s*(?:\xef\xbb\xbf)?(\S+) ")
_BINARY = re.compile(rb"\0B([FD])(?:V |M \x04(.{4}))\x04(.{4})", re.DOTALL)
_TEXT = re.compile(rb"\s*\[([^][]*)\]")
_BLANK = re.compile(rb"\s*\Z")


def is_archive(path: FilePath) -> bool:
    """Whether a file of any name starts as an archive does. A pipe is left unread."""
    return _START.match(_layout.first_bytes(path)) is not None


def read_archive(path: FilePath) -> dict[str, Array]:
    """The ``embeddings`` of a binary or text archive, and their ``keys``."""
    data, at = _layout.read_bytes(path), 0
    records = []
    while not _BLANK.match(data, at):
        if (found := _KEY.match(data, at)) is None:
            raise ValueError(f"{path} is truncated or not a Kaldi archive, at byte {at:,}")
        with _layout.text_errors(path):
            key = found[1].decode()
        vector, at = _vector(data, found.end(), f"{path}, record {key[:80]!r}")
        records.append((key, vector))
    return _stacked(records, path)


def read_script(path: FilePath) -> dict[str, Array]:
    """The same from lines of ``key archive:offset``. No command that it names is run."""

    @functools.cache
    def content(name: str) -> bytes | None:
        files = (Path(path).parent / name, Path(name))
        return next((_layout.read_bytes(file) for file in files if file.is_file()), None)

    records = []
    with _layout.text_errors(path):
        rows = list(_layout.records(_layout.lines(_layout.read_bytes(path)), _layout.SPACES))
    for line, (key, *rest) in rows:
        target, place = " ".join(rest), f"{path}, line {line}"
        if target.endswith("|"):
            raise ValueError(
                f"{place} names a command, and commands are never run; write the vectors to an "
                "archive first, as with copy-vector"
            )
        found = re.fullmatch(r"(.*):(\d{1,18})", target)
        name, offset = (found[1], int(found[2])) if found else (target, 0)
        if (data := content(name)) is None:
            raise ValueError(
                f"{place}: there is no file {name!r} beside it or in the current folder; each line "
                "must be 'key archive:offset'. If the archive has moved, give the archive itself"
            )
        records.append((key, _vector(data, offset, place)[0]))
    return _stacked(records, path)


def _vector(data: bytes, at: int, place: str) -> tuple[Floats, int]:
    """The vector, or matrix of one row, that starts at a byte, and the byte after it."""
    try:
        if found := _BINARY.match(data, at):
            rows, size = (int.from_bytes(n or b"\1", "little") for n in found.group(2, 3))
            vector = np.frombuffer(data, "<f4" if found[1] == b"F" else "<f8", size, found.end())
            end = found.end() + vector.nbytes
        elif found := _TEXT.match(data, at):
            rows = len(found[1].strip().splitlines())
            vector, end = np.array(found[1].split(), np.float32), found.end()
        else:
            raise ValueError("it is not an uncompressed vector")
    except ValueError as error:
        raise ValueError(f"{place} is truncated or damaged ({error})") from error
    if rows != 1:
        raise ValueError(f"{place} has {rows:,} rows, like frames; give one vector for each key")
    return vector, end


def _stacked(records: list[tuple[str, Floats]], path: FilePath) -> dict[str, Array]:
    if not records:
        raise ValueError(f"{path} is empty")
    keys, vectors = zip(*records, strict=True)
    seen: set[str] = set()
    for key, vector in records:
        if key in seen or len(key) > 1000:
            raise ValueError(f"{path}: the key {key[:80]!r} repeats, or has over 1,000 characters")
        if len(vector) != len(vectors[0]):
            raise ValueError(
                f"{path}: {key!r} has {len(vector):,} values, and {keys[0]!r} {len(vectors[0]):,}"
            )
        seen.add(key)
    return {"embeddings": np.stack(vectors), "keys": np.array(keys)}
