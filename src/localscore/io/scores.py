"""Genuine and impostor scores, from two plain lists, a list of trials, or bob's files."""

from dataclasses import replace

import numpy as np

from localscore._log import understood
from localscore._types import Array, FilePath, Floats, Ints
from localscore.io import _arrays, _cells, _lfw, _names, _roles, trials
from localscore.io._table import Table
from localscore.io.containers import ScoreLists

_MODEL: _names.Role = (("bioreftemplateid",), ("biorefreferenceid",), ("modellabel", "model"))
_PROBE: _names.Role = (
    ("probetemplateid",), ("probekey",), ("probereferenceid",), ("testlabel", "probe", "key"),
)  # fmt: skip


def read_scores(
    path: FilePath,
    key: FilePath | None = None,
    *,
    groups: str | None = None,
    similar_labels: str | None = None,
) -> ScoreLists:
    """Read a list of scored trials, or one of bob's score files. NaN is a failure to acquire.

    Args:
        path: Two ids, a score and a mark of the genuine trials, in any order; or the score and
            mark alone. bob's formats give the claimed and the real subject in place of the mark.
        key: A list of trials with those marks, if ``path`` has none. The two are joined by
            their ids, or row by row if either has no ids.
        groups: The name of a column, in either file, that gives each trial's group.
        similar_labels: As in `Gallery`, for the subjects that bob's formats name.

    Returns:
        The scores of each kind, with the trials behind them.

    Examples:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     file = pathlib.Path(folder, "trials.txt")
        ...     _ = file.write_text("a1 a2 target 0.9\\na1 b1 nontarget 0.2")
        ...     lists = read_scores(file)
        >>> lists.genuine.tolist(), lists.impostor.tolist()
        ([0.9], [0.2])
    """
    table = None
    if key is not None:
        scored, truth = (
            trials.read_trials(one, groups=groups, similar_labels=similar_labels)
            for one in (path, key)
        )
        found = trials.joined(scored, truth, path, key)
    elif _is_table(path):
        found, table = trials.from_table(
            _roles.read(path), groups, similar_labels, ids=bool(groups)
        )
    else:
        found = trials.read_trials(path)
    lists = found.lists(key or path)
    if groups is not None and found.groups is None:
        raise ValueError(f"{path} has no column {groups!r} to take the groups from")
    if table is None or found.subjects is None or found.scores is None:
        return lists
    return _with_matrix(lists, table, found.scores, *found.subjects)


def read_score_lists(genuine: FilePath, impostor: FilePath) -> ScoreLists:
    """Read genuine and impostor scores from a file each, as PyEER takes them.

    A file has one score per line (the last, if spaces separate several cells), a column named
    ``score`` or ``distance``, or is ``.npy``. NaN is a failure to acquire. If one of the two is
    plainly the other's trial key, they are joined as in `read_scores`.

    Returns:
        The scores of each kind.
    """
    paths = genuine, impostor
    tables = [_roles.read(path) if _is_table(path) else None for path in paths]
    for key, table in enumerate(tables):
        if _lfw.is_list(paths[key]) if table is None else _is_key(table):
            scored, truth = (
                trials.from_table(held)[0] if held else trials.read_trials(path)
                for path, held in ((paths[at], tables[at]) for at in (1 - key, key))
            )
            return trials.joined(scored, truth, paths[1 - key], paths[key]).lists(paths[key])
    (mated, distance), (others, also_distance) = map(
        _score_list, paths, tables, ("genuine", "impostor")
    )
    if distance != also_distance:
        raise ValueError(f"only one of {genuine} and {impostor} names its scores as distances")
    marks = [set(np.unique(one[:1000]).tolist()) in ({0, 1}, {-1, 1}) for one in (mated, others)]
    if len(mated) == len(others) and sum(marks) == 1:
        raise ValueError(
            f"{paths[marks.index(True)]} looks like a 0/1 mark for each score of the other file; "
            "give it as --key. If it does hold scores, put both kinds in one table of trials"
        )
    return ScoreLists.of(mated, others, distance, f"{genuine} and {impostor}")


def _is_table(path: FilePath) -> bool:
    return _arrays.suffix(path) != ".npy" and not _lfw.is_list(path)


def _is_key(table: Table) -> bool:
    """Whether a table has two ids and marks of both kinds, but no scores."""
    if len(table.names) < 3 or _names.pick(table.names, _roles.SCORE, table.path):
        return False
    if any(_roles.has_fractions(table, name) for name in table.names):
        return False
    marks = _roles.flag_columns(table)
    # Beside ids that are words, a column of whole numbers holds scores.
    kinds = {table.is_numeric(name) for name in table.names if name not in marks}
    return bool(marks) and (table.has_header or (len(table.names) == 3 and len(kinds) == 1))


def _score_list(path: FilePath, table: Table | None, kind: str) -> tuple[Floats, bool]:
    name = None if table is None else _score_name(table)
    scores = trials.score_column(table, name) if table and name else trials.read_vector(path)
    column = f", from column {name!r}" if table and len(table.names) > 1 else ""
    understood(path, f"{len(scores):,} {kind} scores{column}")
    return scores, _names.key(name) in _names.DISTANCE[0]


def _score_name(table: Table) -> str:
    """The column of scores in a list of one kind, once nothing else could be meant."""
    path, names = table.path, table.names
    if len(names) == 1:
        if not table.has_header and _starts_as_pandas(table[names[0]]):
            raise ValueError(
                f"{path}, line 1: '0' could be a score, or the header that pandas writes; write "
                "0.0 for a score, or 'score' for a header"
            )
        return names[0]
    if table.has_header:
        name = _names.require(names, _roles.SCORE, path, "name the column of scores 'score'")
        mark = _names.pick(names, _roles.MATED, path)
    else:
        fractions = [name for name in names if _roles.has_fractions(table, name)]
        if table.separator == "," and not fractions:
            raise ValueError(
                f"{path} has commas, which could mark decimals or separate columns; use decimal "
                "points, or add a header that names the column 'score'"
            )
        if len(fractions) > 1 or len(names) > min(len(table), 5) or _is_grid(table):
            raise ValueError(
                f"{path} has {len(names)} columns, and more than one could be scores; put one "
                "score on each line, or add a header that names the column 'score'"
            )
        numeric = [name for name in names if table.is_numeric(name)]
        name = (fractions or numeric or names)[-1]
        if len(numeric) > 1 and None not in _kinds(table, name):
            raise ValueError(
                f"{path}: column {name} could be the scores, or mark their kind; add a header "
                "that names the column 'score'"
            )
        # Among three or five cells, a 0 or 1 may well number a sample.
        marks = [one for one in _roles.flag_columns(table) if one != name]
        mark = next((m for m in marks if len(names) % 2 == 0 or not table.is_numeric(m)), None)
    kinds = _kinds(table, mark) if mark else set()
    if {_roles.GENUINE, _roles.IMPOSTOR} <= kinds and None not in kinds:
        raise ValueError(
            f"{path}: column {mark!r} marks both genuine and impostor scores, so this is not a "
            "list of one kind; give the file alone"
        )
    return name


def _is_grid(table: Table) -> bool:
    """Whether every column is of numbers that are spread like the last one's, and in no order."""
    if not all(map(table.is_numeric, table.names)):
        return False
    values = table.numbers(range(len(table.names)), missing=True)[:10_000]
    low, high = np.nanquantile(values, [0.25, 0.75], axis=0)
    alike = (low < high[-1]) & (high > low[-1]) & (np.diff(values, axis=0) < 0).any(axis=0)
    return bool(alike.all()) and not _roles.flag_columns(table)


def _kinds(table: Table, name: str) -> set[int | None]:
    """What a column's cells say as marks. None stands for any cell that is no mark."""
    column = table.text(name)
    head = set(map(_roles.flag, _cells.distinct(column[:50])[0]))
    return head if None in head else set(map(_roles.flag, _cells.distinct(column)[0]))


def _starts_as_pandas(cells: _cells.Column) -> bool:
    """Whether a bare 0 heads numbers that are all written with a point."""
    if cells[0].as_py() != "0" or len(cells) == 1:
        return False
    return not _cells.matches(cells[1:], r"^\s*-?\d+\s*$").any()


def _groups(table: Table, role: _names.Role, subjects: Ints) -> tuple[Ints, Array]:
    """Each row's probe or model, numbered from 0, and the subject of each of those."""
    name = _names.pick(table.names, role, table.path)
    ids = subjects if name is None else _cells.distinct(table.text(name))[1]
    owners = np.full(ids.max() + 1, -1)
    owners[ids] = subjects
    if owners.min() >= 0 and (owners[ids] == subjects).all():
        return ids, owners
    # Names repeat across subjects, as in each subject's "probe_1".
    pairs = subjects.astype(np.int64) * len(owners) + ids
    distinct, groups = np.unique(pairs, return_inverse=True)
    return groups, distinct // len(owners)


def _with_matrix(
    lists: ScoreLists, table: Table, scores: Floats, claimed: Ints, real: Ints
) -> ScoreLists:
    """Add the probes × models matrix, if the rows fill each of its cells once."""
    rows, probe_owners = _groups(table, _PROBE, real)
    columns, model_owners = _groups(table, _MODEL, claimed)
    if len(probe_owners) * len(model_owners) != len(scores):
        return lists
    matrix = np.full((len(probe_owners), len(model_owners)), np.inf)
    matrix[rows, columns] = scores
    if np.isinf(matrix).any():
        return lists
    # Claimed subjects are numbered first, so any higher number is not enrolled.
    mates = np.where(probe_owners <= model_owners.max(), probe_owners, -1)
    return replace(lists, matrix=matrix, model_subjects=model_owners, mates=mates)
