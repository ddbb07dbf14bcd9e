"""Files of labels, and labels that come from different files."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._labels import reconciled
from localscore._log import understood
from localscore._types import Array, FilePath, Ints
from localscore.io import _arrays, _ids, _names, _spelling

if TYPE_CHECKING:
    from localscore.io._table import Table

HEADER_NAMES = _names.spellings(_names.LABEL, _names.CAMERA)
_SAMPLE_NAMES = _names.spellings(_names.SAMPLE)


@dataclass(frozen=True)
class Facts:
    """What a file says about each sample, apart from its embedding, and its labels' ``source``."""

    labels: Array | None = None
    cameras: Array | None = None
    extras: dict[str, Array] = field(default_factory=dict)
    source: str = ""

    def __str__(self) -> str:
        cameras = "" if self.cameras is None else f"; {len(np.unique(self.cameras)):,} cameras"
        if self.labels is None:
            return f"no labels{cameras}"
        return f"{len(np.unique(self.labels)):,} subjects, from {self.source}{cameras}"

    def take(self, rows: Ints) -> "Facts":
        """The facts of some rows."""
        labels, cameras = (
            None if one is None else one[rows] for one in (self.labels, self.cameras)
        )
        extras = {name: values[rows] for name, values in self.extras.items()}
        return Facts(labels, cameras, extras, self.source)

    def with_paths(self, wanted: bool) -> "Facts":
        """With folders as the labels, if the labels are really paths, or ``wanted`` and absent."""
        facts = self
        if self.labels is not None and _ids.are_files(self.labels):
            facts = Facts(None, self.cameras, {"paths": self.labels} | self.extras)
        elif self.labels is not None or not wanted:
            return self
        if (paths := _ids.among(facts.extras)) is None or (found := _ids.folders(paths)) is None:
            return facts
        # One folder of unlabelled files, such as "probes/", is no sign of one subject.
        if self.labels is None and (found == found[0]).all():
            return facts
        return replace(facts, labels=found, source="the folders in its paths")

    def completed(
        self, labels: FilePath | None, cameras: FilePath | None, rows: int, chosen: str | None
    ) -> "Facts":
        """With what a labels file and a cameras file say in place of its own."""
        facts = self
        if labels is not None:
            given = read_facts(labels, rows, chosen, _ids.among(self.extras, self.labels))
            seen_by = self.cameras if given.cameras is None else given.cameras
            facts = replace(given, cameras=seen_by, extras=self.extras | given.extras)
        if cameras is not None:
            given = read_facts(cameras, rows, None, _ids.among(facts.extras))
            facts = replace(facts, cameras=given.labels if given.cameras is None else given.cameras)
        return facts


def comparable(*groups: Array) -> list[Array]:
    """Put labels from several files into one type, so that 2 matches "2", but not "0002".

    Returns:
        The same groups: all as text, if any of them is.
    """
    if any(group.dtype.kind == "U" for group in groups):
        return [group.astype(str) for group in groups]
    return list(groups)


def like(labels: ArrayLike, known: Array, *, similar_labels: str | None = "distinct") -> Array:
    """Labels from another source, in the type of the ``known`` ones where they allow it.

    ``similar_labels`` is as in `Gallery`, for a label that is nearly a known one.

    Returns:
        The labels, as int64 or text.
    """
    found = _checks.labels(labels)
    if known.dtype.kind == found.dtype.kind == "i":
        return found
    found = reconciled(found.astype(str), similar_labels, known)
    return found if known.dtype.kind == "U" else _spelling.as_labels(found.tolist())


def subject_labels(table: "Table", name: str) -> Array:
    """A table's column of subjects, checked for what typing and spreadsheets leave behind."""
    labels = table.labels(name)
    if _names.key(labels[-1]) in ("total", "totals", "sum") and labels[-1] not in labels[:-1]:
        raise ValueError(
            f"{table.place(len(labels) - 1, name)}: {str(labels[-1])!r} looks like a row of "
            "totals; delete it, or rename that subject"
        )
    return labels


def table_facts(table: "Table", label: str | None, skip: Collection[str] = ()) -> Facts:
    """The label column, any camera column, and the others apart from ``skip``."""
    camera = _names.pick(table.names, _names.CAMERA, table.path)
    others = [name for name in table.names if name not in {label, camera} and name not in skip]
    return Facts(
        None if label is None else subject_labels(table, label),
        None if camera is None else table.labels(camera),
        {name.lower(): table.values(name) for name in others if table.is_plain(name)},
        f"the column {label!r}",
    )


def array_facts(arrays: dict[str, Array], rows: int, path: FilePath, chosen: str | None) -> Facts:
    """The labels, any cameras, and the other arrays that have one value for each of ``rows``."""
    label = _names.label_name(arrays, chosen, path)
    camera = _names.pick(arrays, _names.CAMERA, path)
    labels, cameras = (
        None if name is None else _checks.labels(arrays[name], f"{name!r} in {path}", rows)
        for name in (label, camera)
    )
    extras = {
        name.lower(): values.ravel()
        for name, values in arrays.items()
        if name not in (label, camera) and values.shape in ((rows,), (rows, 1), (1, rows))
    }
    return Facts(labels, cameras, extras, "its subfolders" if Path(path).is_dir() else repr(label))


def read_facts(
    path: FilePath, rows: int | None, chosen: str | None = None, ids: Array | None = None
) -> Facts:
    """A labels file for ``rows`` samples, joined to their ``ids`` if it names them too."""
    facts, keyed = _stored_facts(path, chosen, ids)
    count, own = len(np.asarray(facts.labels)), _ids.among(facts.extras)
    if ids is not None and own is not None and len(set(ids.tolist())) == len(ids):
        found = _ids.rows_of(own, ids)
        if keyed or (found.max() >= 0 and own.tolist() != ids.tolist()):
            if found.min() < 0:
                raise ValueError(
                    f"{path} has no row, or several, for the samples "
                    f"{_checks.listing(map(repr, ids[found < 0].tolist()))}; give each one row"
                )
            return replace(facts.take(found), source=f"{path}, joined by id")
    if rows is not None and count != rows:
        hint = "; if it has a header, name the column 'label'" * (count == rows + 1)
        raise ValueError(f"{path} has {count:,} labels for {rows:,} samples{hint}")
    return replace(facts, source=f"{'the second column of ' * keyed}{path}, row by row")


def _stored_facts(
    path: FilePath, chosen: str | None, ids: Array | None = None
) -> tuple[Facts, bool]:
    """What a labels file says, and whether it is a bare list of ``id label`` pairs."""
    remedy = "name its labels 'label', or choose them with --label-column"
    if _arrays.suffix(path) == ".npy":
        return Facts(_checks.labels(_arrays.read_npy(path), str(path))), False
    if _arrays.is_archive(path):
        arrays = _arrays.read_archive(path)
        label = _names.label_name(arrays, chosen, path) or _names.pick(arrays, _names.CAMERA, path)
        label = label or _names.require(arrays, _names.LABEL, path, remedy)
        return array_facts(arrays, arrays[label].size, path, label), False
    from localscore.io import _table  # Array files need no pyarrow.

    table = _table.read(path, HEADER_NAMES | {_names.key(chosen or "label")})
    if not table.has_header and chosen is None and (pairs := _keyed(table, ids)) is not None:
        return table_facts(pairs, "label"), True
    label = _names.label_name(table.names, chosen, path)
    if label is None:
        named = [name for name in table.names if not name.startswith("Unnamed: ")]
        if len(named) > 1:
            named = [name for name in named if _names.key(name) not in _SAMPLE_NAMES]
        if len(named) != 1:
            _names.require(table.names, _names.LABEL, path, f"give it a header and {remedy}")
        label = named[0]
    return table_facts(table, label), False


def _keyed(table: "Table", ids: Array | None) -> "Table | None":
    """Lines of ``id label``, as in utt2spk. Unlike a first name, an id is unique and no word."""
    import pyarrow.compute as pc

    from localscore.io import _cells

    columns = table.columns
    if len(columns) == 1:
        if not _cells.matches(columns[0], r"^\s*\S+\s+\S+\s*$").all():
            return None
        words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(columns[0]))
        columns = [pc.list_flatten(pc.list_slice(words, at, at + 1)) for at in (0, 1)]
    if len(columns) != 2:
        return None
    known = ids is not None and columns[0][0].as_py().strip() in ids
    unique = len(pc.unique(columns[0])) == len(table)
    like_ids = unique and (known or _cells.matches(columns[0], r"[\d/_]").all())
    if like_ids or "2spk" in Path(table.path).name.lower():
        return replace(table, names=["key", "label"], columns=columns)
    return None


def read_labels(path: FilePath, *, label_column: str | None = None) -> Array:
    """Read one label per line, a table's label column, an array, or ``id label`` pairs.

    Returns:
        The labels in the file's order, as int64 or text.
    """
    labels = np.asarray(_stored_facts(path, label_column)[0].labels)
    understood(path, f"{len(labels):,} labels, of {len(np.unique(labels)):,} subjects")
    return labels
