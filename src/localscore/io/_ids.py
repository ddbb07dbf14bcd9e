"""Samples' ids, such as paths and utterance keys: finding rows by them, and labels in them."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from localscore._types import Array, Ints
from localscore.io import _names, _spelling

_EXTENSIONS = re.compile(
    r"(\.(jpe?g|png|bmp|tiff?|webp|p[gp]m|gif|jp2|wav|flac|mp[34]|m4a|ogg|opus|sph|avi|npy))+$",
    re.I,
)


def among(extras: Mapping[str, Array], labels: Array | None = None) -> Array | None:
    """The column that names each sample, as text. Labels that never repeat can stand in."""
    named = (name for tier in _names.SAMPLE for name in extras if _names.key(name) in tier)
    if (name := next(named, None)) is not None:
        return extras[name].astype(str)
    unique = labels is not None and 0 < len(np.unique(labels)) == len(labels)
    return np.asarray(labels, str) if unique else None


def rows_of(known: Array, wanted: Array) -> Ints:
    """Each wanted id's row among the ``known`` ones, or -1.

    Ids match exactly, or else without a media extension and any folders that only one side has. An
    id that could mean two rows matches none.
    """
    rows = _unique_rows(known.tolist(), wanted.tolist())
    if rows.min(initial=0) >= 0:
        return rows
    sides = [list(map(_spelling.cleaned, ids.tolist())) for ids in (known, wanted)]
    rows = _unique_rows(*sides)
    parts = [[_parts(_EXTENSIONS.sub("", name)) for name in side] for side in sides]
    depth = min(len(name) for side in parts for name in side)
    tails = [["/".join(name[-depth:]) for name in side] for side in parts]
    meanings = Counter(dict(zip(sides[1], tails[1], strict=True)).values())
    clear = (rows < 0) & np.array([meanings[tail] == 1 for tail in tails[1]])
    return np.where(clear, _unique_rows(*tails), rows)


def _unique_rows(known: list[str], wanted: list[str]) -> Ints:
    rows = dict(zip(known, range(len(known)), strict=True))
    if len(rows) < len(known):
        rows |= {name: -1 for name, count in Counter(known).items() if count > 1}
    return np.array([rows.get(name, -1) for name in wanted], np.int64)


def _parts(path: str) -> list[str]:
    return re.split(r"[/\\]", path)


def are_files(labels: Array) -> bool:
    """Whether "labels" are in truth each sample's own media file, in a folder."""
    names = labels.tolist() if labels.dtype.kind == "U" else []
    files = all(_EXTENSIONS.search(name) and len(_parts(name)) > 1 for name in names)
    return files and 0 < len(set(names)) == len(names)


def folders(paths: Array) -> Array | None:
    """Each path's folder as its label, provided that all those folders lie side by side."""
    parts = list(map(_parts, paths.tolist()))
    if min(map(len, parts)) < 2 or len({tuple(path[:-2]) for path in parts}) > 1:
        return None
    return _spelling.as_labels([_spelling.cleaned(path[-2]) for path in parts])
