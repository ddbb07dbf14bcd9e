"""The text files of the IJB-B and IJB-C 1:1 protocols, as InsightFace distributes them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from localscore import _checks
from localscore._log import understood
from localscore._machine import require_memory
from localscore._types import Array, Bools, FilePath, Floats, Ints
from localscore.io import _ids, _table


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
        rows = _ids.rows_of(paths.astype(str), self.images)
        if (rows < 0).any():
            raise ValueError(
                f"{_checks.listing(self.images[rows < 0])} have no embedding, or share a file "
                "name; embed them, or take their lines out of the list"
            )
        return rows


def read_membership(path: FilePath) -> Membership:
    """Read ``*_face_tid_mid.txt``: image, template and media on each line, with no header.

    Returns:
        Each listed image's name, template and medium.
    """
    types = {"image": pa.string(), "template": pa.int64(), "media": pa.int64()}
    images, templates, media = _columns(path, types)
    if max(map(len, images)) > 1000:
        raise ValueError(f"{path} has an image name longer than the limit of 1,000 characters")
    understood(path, f"the template and medium of each of {len(images):,} images")
    return Membership(images.astype(str), templates, media)


def read_pairs(path: FilePath) -> tuple[Ints, Ints, Bools]:
    """Read ``*_template_pair_label.txt``: two templates and 0 or 1 on each line.

    Returns:
        The first templates' ids, the second's, and whether each pair is mated.
    """
    types = {"template": pa.int64(), "other template": pa.int64(), "0 or 1": pa.uint8()}
    first, second, mated = _columns(path, types)
    if (bad := np.flatnonzero(mated > 1)).size:
        raise ValueError(
            f"{path} must end each line with 0 or 1, but pairs {_checks.listing(bad + 1)} do not"
        )
    understood(
        path, f"{len(mated):,} pairs of templates, {np.count_nonzero(mated):,} of them mated"
    )
    return first, second, mated.astype(bool)


def read_faceness(path: FilePath, paths: Array | None, count: int) -> Floats:
    """Read ``*_name_5pts_score.txt``: the detector's score for each of ``count`` embeddings.

    Lines are matched to the embeddings' ``paths``. With none, they must be in the same order.

    Returns:
        (count,) the scores, in the order of the embeddings.
    """
    table = _table.read(path, spaces=True)
    if len(table.names) < 2 or (paths is None and len(table) != count):
        raise ValueError(
            f"{path} must have a line for each of the {count:,} embeddings, which starts with the "
            "image and ends with its score"
        )
    scores = table.numbers([-1])[:, 0]
    if paths is not None:
        rows = _ids.rows_of(table.labels(table.names[0]).astype(str), paths.astype(str))
        if rows.min() < 0:
            raise ValueError(f"{path} has no single line for {_checks.listing(paths[rows < 0])}")
        scores = scores[rows]
    understood(path, f"the faceness of {len(table):,} images, from the last column")
    return scores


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
