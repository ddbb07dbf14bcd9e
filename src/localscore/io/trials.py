"""Lists of trials: pairs of ids with their scores, their truth or both, and joining the two."""

import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from localscore import _checks
from localscore._labels import reconciled
from localscore._log import understood
from localscore._types import Array, Bools, FilePath, Floats, Ints
from localscore.io import _arrays, _cells, _ids, _lfw, _names, _roles
from localscore.io._layout import MISSING
from localscore.io._table import Table
from localscore.io.containers import Trials

_ATTACK_TYPE: _names.Role = (("probeattacktype",), ("attacktype",))
_FOLD: _names.Role = (("fold",),)


def read_trials(
    path: FilePath, *, groups: str | None = None, similar_labels: str | None = None
) -> Trials:
    """Read a list of trials, with whichever of ids, truth and scores it holds.

    Args:
        path: A table with its columns in any order, such as VoxCeleb's ``1 enrol test`` or Kaldi's
            ``enrol test target``; one of bob's score files; or LFW's ``pairs.txt``.
        groups: The name of a column that gives each trial's group.
        similar_labels: As in `Gallery`, for the subjects that bob's formats name.

    Returns:
        The trials, without any that the file marks as presentation attacks.
    """
    if _lfw.is_list(path):
        return _lfw.read(path)
    if _arrays.suffix(path) == ".npy":
        values = read_vector(path)
        known = np.isin(values, (-1, 0, 1)).all()
        understood(path, f"{len(values):,} {'marks of genuine trials' if known else 'scores'}")
        return Trials(mated=values == 1) if known else Trials(values)
    return from_table(_roles.read(path), groups, similar_labels)[0]


def read_vector(path: FilePath) -> Floats:
    """The numbers of an ``.npy`` file that holds one list."""
    values = _checks.floats(_arrays.read_npy(path), str(path))
    if values.size != max(values.shape, default=0):
        raise ValueError(f"{path} must hold a list of scores, not shape {values.shape}")
    return values.ravel()


def from_table(
    given: Table, groups: str | None = None, similar: str | None = None, *, ids: bool = True
) -> tuple[Trials, Table]:
    """The trials, and their rows under the names that the columns were taken to have.

    Numbering the ``ids`` is most of the work, so a caller that needs none can leave them out.
    """
    table, path = _roles.named(given), given.path
    score = _names.pick(table.names, _roles.SCORE, path)
    claimed = _names.pick(table.names, _roles.CLAIMED, path)
    mark = None if claimed else _names.pick(table.names, _roles.MATED, path)
    if not (score or mark):
        _names.require(table.names, _roles.SCORE, path, "name the column of scores 'score'")
    kinds = None if mark is None else _roles.flags(table, mark)
    attacks = _attacks(table, kinds)
    if attacks.all():
        raise ValueError(f"every row of {path} is a presentation attack")
    if attacks.any():
        table, kinds = table.kept(~attacks), None if kinds is None else kinds[~attacks]
    found = Trials(
        scores=None if score is None else score_column(table, score),
        mated=None if kinds is None else kinds == _roles.GENUINE,
        distance=_names.key(score) in _names.DISTANCE[0],
        attacks=int(attacks.sum()),
    )
    if claimed:
        remedy = "bob's CSV files have 'bio_ref_subject_id', 'probe_subject_id' and 'score'"
        sides = [claimed, _names.require(table.names, _roles.REAL, path, remedy)]
        names, subjects = _roles.numbered(table, sides)
        spelled = reconciled(names, similar, source=path).tolist()
        subjects = _cells.renumbered(spelled, subjects)[1]
        found = replace(found, mated=subjects[0] == subjects[1], subjects=subjects)
    elif (sides := _sides(table, {score, mark}, groups)) and ids:
        names, pairs = _roles.numbered(table, sides)
        found = replace(found, ids=names, pairs=pairs)
    if ids and not (claimed or sides) and (lone := _lone_id(table, {score, mark}, groups)):
        names, places = _roles.numbered(table, [lone])
        found, sides = replace(found, names=names[places[0]]), [lone]
    if (fold := _names.pick(table.names, _FOLD, path)) is not None:
        found = replace(found, folds=table.values(fold))
    if groups and (column := _names.pick(table.names, [[_names.key(groups)]], path)):
        found = replace(found, groups=table.labels(column))
    used = [name for name in table.names if name in {score, mark, *sides}]
    understood(path, _meaning(found, used, given.has_header))
    return found, table


def score_column(table: Table, name: str) -> Floats:
    """A column of scores, with NaN for a failure to acquire."""
    scores = table.numbers([table.names.index(name)], missing=True)[:, 0]
    if (infinite := np.isinf(scores)).any():
        raise ValueError(
            f"{table.place(int(infinite.argmax()), name)}: the score is infinite; write NaN for a "
            "failure to acquire"
        )
    return scores


def _attacks(table: Table, kinds: Array | None) -> Bools:
    """The rows marked as attacks: by a word, by bob's column, or by its older "attack" id."""
    attacks = np.zeros(len(table), bool) if kinds is None else kinds == _roles.ATTACK
    for role, pattern, marked in (
        (_ATTACK_TYPE, rf"(?i){MISSING}|^(nan|-|bona.?fide|licit)$", False),
        (_roles.REAL, r"^attack(/|$)", True),
    ):
        if name := _names.pick(table.names, role, table.path):
            texts, codes = _cells.distinct(table.text(name))
            attacks |= np.array([bool(re.search(pattern, text)) == marked for text in texts])[codes]
    return attacks


def _sides(table: Table, taken: set[str | None], groups: str | None) -> list[str]:
    """The two columns of ids: those so named, or else the only two left."""
    named = [_names.pick(table.names, role, table.path) for role in (_roles.FIRST, _roles.SECOND)]
    named = _others(table, taken, groups) if None in named else named
    usable = [name for name in named if name and table.is_plain(name)]
    # Columns that only may be ids must not stop the reading of a file that needs none.
    whole = len(usable) == 2 and not any(_cells.is_blank(table.text(n)).any() for n in usable)
    return usable if whole else []


def _others(table: Table, taken: set[str | None], groups: str | None) -> list[Any]:
    known = {"fold", _names.key(groups or "")}
    return [name for name in table.names if name not in taken and _names.key(name) not in known]


def _lone_id(table: Table, taken: set[str | None], groups: str | None) -> str | None:
    """The first other column that names each trial once."""
    plain = filter(table.is_plain, _others(table, taken, groups))
    return next((name for name in plain if len(table.distinct(name)[0]) == len(table)), None)


def _meaning(trials: Trials, columns: list[str], has_header: bool) -> str:
    text = f"{len(trials):,} trials, "
    text += "from the columns " if has_header else "with the columns taken as "
    text += ", ".join(columns)
    return text + f"; {trials.attacks:,} attack rows are left out" * bool(trials.attacks)


def joined(scored: Trials, key: Trials, path: FilePath, key_path: FilePath) -> Trials:
    """The key's trials, with the scores of another file: by their ids, or else row by row."""
    if scored.scores is None or key.mated is None:
        path, lacks = (path, "scores") if scored.scores is None else (key_path, "truth")
        raise ValueError(
            f"{path} has no column of {lacks}; a score file is like 'enrol test 0.7', and its key "
            "like 'enrol test target' or '1 enrol test'"
        )
    ours, theirs = _named_like(scored, key), _named_like(key, scored)
    if ours.names is not None and theirs.names is not None:
        rows = _rows(_as_pairs(ours), _as_pairs(theirs), path, key_path)
    elif scored.pairs is None or key.pairs is None:
        if len(scored) != len(key):
            raise ValueError(
                f"{path} has {len(scored):,} scores for the {len(key):,} trials of {key_path}; "
                "without two ids in both files, they must match row by row"
            )
        rows = np.arange(len(key))
        understood(key_path, f"the truth of each score of {path}, row by row")
    else:
        rows = _rows(scored, key, path, key_path)
    groups = key.groups if scored.groups is None else scored.groups[rows]
    return replace(key, scores=scored.scores[rows], distance=scored.distance, groups=groups)


def _named_like(trials: Trials, other: Trials) -> Trials:
    """Where one of two supposed sides holds the other file's ids of trials, those as its own."""
    if other.names is None or trials.ids is None or trials.pairs is None:
        return trials
    sides = (side for side in trials.ids[trials.pairs] if np.isin(other.names[:100], side).all())
    return replace(trials, names=next(sides, trials.names))


def _as_pairs(trials: Trials) -> Trials:
    return replace(trials, ids=trials.names, pairs=np.tile(np.arange(len(trials)), (2, 1)))


def _rows(scored: Trials, key: Trials, path: FilePath, key_path: FilePath) -> Ints:
    """The row of each of the key's trials among the scored ones."""
    assert scored.ids is not None and scored.pairs is not None and scored.scores is not None  # noqa: PT018
    assert key.ids is not None and key.pairs is not None  # noqa: PT018
    first, second = _ids.rows_of(scored.ids, key.ids)[key.pairs]
    held = scored.pairs[0].astype(np.int64) << 32 | scored.pairs[1]
    wanted = first << 32 | second
    if np.array_equal(held, wanted):
        return np.arange(len(held))
    order = np.argsort(held)
    held, scores = held[order], scored.scores[order]
    places, by_id = np.empty(len(wanted), np.int64), np.argsort(wanted)  # Sorted, they search fast.
    places[by_id] = np.minimum(np.searchsorted(held, wanted[by_id]), len(held) - 1)
    if (missing := np.flatnonzero(held[places] != wanted)).size:
        pairs = (
            repr(" ".join(pair[: 1 + (key.names is None)]))
            for pair in key.ids[key.pairs[:, missing[:3]].T].tolist()
        )
        raise ValueError(
            f"{path} has no score for {len(missing):,} of the {len(key):,} trials in {key_path}, "
            f"such as {', '.join(pairs)}; score them, with the ids in that order, or write nan for "
            "a failure"
        )
    if (twice := np.flatnonzero((np.diff(held) == 0) & (abs(np.diff(scores)) > 0))).size:
        pair = " ".join(scored.ids[scored.pairs[:, order[twice[0]]]].tolist())
        raise ValueError(f"{path} gives the trial {pair!r} two different scores; keep one")
    if spare := np.count_nonzero(np.diff(held)) + 1 - np.count_nonzero(np.bincount(places)):
        warnings.warn(
            f"{spare:,} scores in {path} are not among the trials of {key_path}, and are left out",
            stacklevel=4,
        )
    rows: Ints = order[places]
    return rows
