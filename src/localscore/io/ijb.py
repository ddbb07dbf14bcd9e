"""The text files of the IJB-B and IJB-C 1:1 protocols, as InsightFace distributes them."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from localscore import _checks
from localscore._machine import require_memory
from localscore._types import Array, Bools, FilePath, Ints


@dataclass(frozen=True, eq=False)
class Membership:
    """Each listed image's name, template id and media id."""

    images: Array
    templates: Ints
    media: Ints

    def rows_in(self, paths: Array | None, count: int) -> Ints:
        """Each listed image's row among ``count`` embeddings.

        Rows are matched by path, or else by file name. With no ``paths``, they must be in the
        order of the list.
        """
        if paths is None:
            if count != len(self.images):
                raise ValueError(
                    f"there are {count:,} embeddings for {len(self.images):,} listed images; give "
                    "one for each line, in order, or store their 'paths' with them"
                )
            return np.arange(count)
        by_name: dict[str, int] = {}
        for row, path in enumerate(paths.tolist()):
            name = PurePosixPath(str(path)).name
            by_name[name] = -1 if name in by_name else row
        known = by_name | {str(path): row for row, path in enumerate(paths.tolist())}
        rows = np.array([known.get(image, -1) for image in self.images.tolist()])
        if (rows < 0).any():
            raise ValueError(
                f"{_checks.listing(self.images[rows < 0])} have no embedding, or share a file "
                "name; embed them, or take their lines out of the list"
            )
        return rows


def read_membership(path: FilePath) -> Membership:
    """Read ``*_face_tid_mid.txt``: image, template and media on each line, with no header."""
    types = {"image": pa.string(), "template": pa.int64(), "media": pa.int64()}
    images, templates, media = _columns(path, types)
    if max(map(len, images)) > 1000:
        raise ValueError(f"{path} has an image name longer than the limit of 1,000 characters")
    return Membership(images.astype(str), templates, media)


def read_pairs(path: FilePath) -> tuple[Ints, Ints, Bools]:
    """Read ``*_template_pair_label.txt``: both templates' ids, and whether they are mated."""
    types = {"template": pa.int64(), "other template": pa.int64(), "0 or 1": pa.uint8()}
    first, second, mated = _columns(path, types)
    if (bad := np.flatnonzero(mated > 1)).size:
        raise ValueError(
            f"{path} must end each line with 0 or 1, but pairs {_checks.listing(bad + 1)} do not"
        )
    return first, second, mated.astype(bool)


def _columns(path: FilePath, types: dict[str, Any]) -> list[Array]:
    try:
        require_memory(4 * Path(path).stat().st_size, f"reading {path}", "split it into parts")
        text = Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    try:
        table = _parse(text, types)
    except pa.ArrowInvalid:
        try:  # The quick parser takes only single spaces, so try again with those.
            table = _parse(_single_spaced(text), types)
        except pa.ArrowInvalid as error:
            raise ValueError(
                f"{path} must have three fields on each line ({', '.join(types)}), separated by "
                f"spaces, with no header: {str(error)[:200]!a}"
            ) from error
    if not table.num_rows:
        raise ValueError(f"{path} is empty")
    return [column.to_numpy() for column in table.columns]


def _parse(text: bytes, types: dict[str, Any]) -> Any:
    return csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=list(types)),
        csv.ParseOptions(delimiter=" ", quote_char=False),
        csv.ConvertOptions(column_types=types, null_values=[]),
    )


def _single_spaced(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ").replace(b"\r", b"\n")
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip()
