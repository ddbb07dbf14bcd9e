"""Lists of comparison scores, as PyEER and bob write them."""

from dataclasses import replace

import numpy as np

from localscore import _checks
from localscore._labels import reconciled
from localscore._types import Array, Bools, FilePath, Floats, Ints
from localscore.io import _arrays, _cells, _names, _spelling, _table
from localscore.io._table import Table
from localscore.io.containers import ScoreLists

_SCORE: _names.Role = ((*_names.SIMILARITY[0], *_names.DISTANCE[0]),)
_CLAIMED: _names.Role = (("biorefsubjectid",), ("claimedid",), ("biorefreferenceid",))
_REAL: _names.Role = (("probesubjectid",), ("realid",), ("probereferenceid",))
_MODEL: _names.Role = (("bioreftemplateid",), ("biorefreferenceid",), ("modellabel", "model"))
_PROBE: _names.Role = (
    ("probetemplateid",), ("probekey",), ("probereferenceid",), ("testlabel", "probe", "key"),
)  # fmt: skip
_MATED: _names.Role = (("mated", "genuine"), ("label",))
_BOB_COLUMNS = {
    2: ["mated", "score"],
    4: ["claimed_id", "real_id", "test_label", "score"],
    5: ["claimed_id", "model_label", "real_id", "test_label", "score"],
}
_FLAGS = {"1": True, "true": True, "genuine": True, "target": True}
_FLAGS |= {"0": False, "-1": False, "false": False, "impostor": False, "nontarget": False}


def read_score_lists(genuine: FilePath, impostor: FilePath) -> ScoreLists:
    """Read genuine and impostor scores from a file each, as PyEER takes them.

    A file has one score per line (the last, if spaces separate several cells), a column named
    ``score`` or ``distance``, or is ``.npy``. NaN is a failure to acquire.
    """
    (mated, distance), (others, also_distance) = _score_list(genuine), _score_list(impostor)
    if distance != also_distance:
        raise ValueError(f"only one of {genuine} and {impostor} names its scores as distances")
    return _without_failures(mated, others, distance, f"{genuine} and {impostor}")


def read_scores(path: FilePath, *, similar_labels: str | None = None) -> ScoreLists:
    """Read one file of comparisons in any of bob's formats. NaN is a failure to acquire.

    Without a header, the columns are: claimed id, real id, probe, score; or those with a model
    label second; or 1 (genuine) or -1 (impostor), and score. With a header, they are
    ``bio_ref_subject_id``, ``probe_subject_id`` and ``score``, or ``mated`` and ``score``.
    ``similar_labels`` is as in `Gallery`.
    """
    table = _table.read(path, _names.spellings(_SCORE), spaces=True)
    if not table.has_header:
        if len(table.names) not in _BOB_COLUMNS:
            raise ValueError(
                f"{path} has {len(table.names)} columns and no header, but bob's files have 2, 4 "
                "or 5; give separate lists of scores as --genuine and --impostor"
            )
        table = replace(table, names=_BOB_COLUMNS[len(table.names)])
    scores, distance = _score_column(table)
    if not _names.pick(table.names, _CLAIMED, path) and _names.pick(table.names, _MATED, path):
        mated = _flags(table)
        return _without_failures(scores[mated], scores[~mated], distance, path)
    claimed, real = _subjects(table, similar_labels)
    mated = claimed == real
    lists = _without_failures(scores[mated], scores[~mated], distance, path)
    return _with_matrix(lists, table, scores, claimed, real)


def _score_column(table: Table) -> tuple[Floats, bool]:
    name = _names.require(table.names, _SCORE, table.path, "name the column of scores 'score'")
    scores = table.numbers([table.names.index(name)], missing=True)[:, 0]
    if (infinite := np.isinf(scores)).any():
        raise ValueError(
            f"{table.place(int(infinite.argmax()), name)}: the score is infinite; write NaN for a "
            "failure to acquire"
        )
    return scores, _names.key(name) in _names.DISTANCE[0]


def _score_list(path: FilePath) -> tuple[Floats, bool]:
    if _arrays.suffix(path) == ".npy":
        scores = _checks.floats(_arrays.read_npy(path), str(path))
        if scores.size != max(scores.shape, default=0):
            raise ValueError(f"{path} must hold a list of scores, not shape {scores.shape}")
        return scores.ravel(), False
    table = _table.read(path, _names.spellings(_SCORE), spaces=True)
    if not table.has_header:
        if len(table.names) > 1 and table.separator == ",":
            raise ValueError(
                f"{path} has commas, which could mark decimals or separate columns; use decimal "
                "points, or add a header that names the column 'score'"
            )
        if len(table.names) > len(table) or len(table.names) > 5:
            raise ValueError(f"{path} has {len(table.names)} columns; put one score on each line")
    if len(table.names) == 1 or not table.has_header:
        table = table if _names.pick(table.names, _SCORE, path) else table.renamed(-1, "score")
    return _score_column(table)


def _without_failures(
    genuine: Floats, impostor: Floats, distance: bool, source: object
) -> ScoreLists:
    kept = []
    for kind, scores in (("genuine", genuine), ("impostor", impostor)):
        failed = np.isnan(scores)
        if failed.all():
            raise ValueError(f"there are no {kind} scores in {source}, and both kinds are needed")
        kept.append(scores[~failed] if failed.any() else scores)
    failures = len(genuine) - len(kept[0]), len(impostor) - len(kept[1])
    return ScoreLists(kept[0], kept[1], *failures, distance)


def _flags(table: Table) -> Bools:
    name = _names.require(table.names, _MATED, table.path, "name it 'mated'")
    texts, codes = table.distinct(name)
    flags = [_FLAGS.get(str(_spelling.as_labels([text])[0]).lower()) for text in texts]
    if None in flags:
        row = int(np.argmax(codes == flags.index(None)))
        raise ValueError(
            f"{table.place(row, name)}: {texts[codes[row]]!r} must be 1 for a genuine comparison, "
            "or 0 or -1 for an impostor"
        )
    mated: Bools = np.array(flags)[codes]
    return mated


def _numbered(texts: list[str], codes: Ints, numbers: dict[str, int]) -> Ints:
    """A column as its cells' places in ``numbers``, which grows to hold them all."""
    return np.array([numbers.setdefault(text, len(numbers)) for text in texts], np.int32)[codes]


def _subjects(table: Table, similar: str | None) -> list[Ints]:
    """Each row's claimed and real subject, in one numbering from 0."""
    remedy = "bob's CSV files have 'bio_ref_subject_id', 'probe_subject_id' and 'score'"
    names = [_names.require(table.names, role, table.path, remedy) for role in (_CLAIMED, _REAL)]
    numbers: dict[str, int] = {}
    columns = [_numbered(*table.distinct(name), numbers) for name in names]
    spelled = reconciled(np.array(list(numbers)), similar, source=table.path).tolist()
    merged = _numbered(spelled, np.arange(len(spelled)), {})
    return [merged[column] for column in columns]


def _groups(table: Table, role: _names.Role, subjects: Ints) -> tuple[Ints, Array]:
    """Each row's probe or model, numbered from 0, and the subject of each of those."""
    name = _names.pick(table.names, role, table.path)
    ids = subjects if name is None else _numbered(*_cells.distinct(table.text(name)), {})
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
