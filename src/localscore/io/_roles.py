"""Which column of a file of comparisons is which: by its name, or else by what it holds."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from localscore._types import Array, FilePath, Ints
from localscore.io import _arrays, _cells, _layout, _names, _table
from localscore.io._table import Table

SCORE: _names.Role = ((*_names.SIMILARITY[0], *_names.DISTANCE[0]), ("llr", "cosine", "sim"))
CLAIMED: _names.Role = (("biorefsubjectid",), ("claimedid",), ("biorefreferenceid",))
REAL: _names.Role = (("probesubjectid",), ("realid",), ("probereferenceid",))
MATED: _names.Role = (
    ("mated", "genuine"), ("label", "labels"),
    ("target", "istarget", "targettype", "same", "issame", "match", "ismatch"),
)  # fmt: skip
_SIDES = ("p", "id", "path", "file", "img", "image", "utt", "sample", "template")
FIRST: _names.Role = (
    ("enrol", "enroll", "enrolment", "enrollment", "enrolid", "enrollid", "modelid"),
    (*(side + "1" for side in _SIDES), "filex"), ("model", "reference", "gallery", "first"),
)  # fmt: skip
SECOND: _names.Role = (
    ("test", "testid", "segment", "segmentid"),
    (*(side + "2" for side in _SIDES), "filey"), ("probe", "query", "second"),
)  # fmt: skip

GENUINE, IMPOSTOR, ATTACK = 1, 0, 2
_WORDS = {
    GENUINE: "1 +1 true yes genuine target tgt same match mated client positive",
    IMPOSTOR: "0 -1 false no impostor imposter nontarget non-target imp different diff nonmatch "
    "non-match mismatch nonmated non-mated negative",
    ATTACK: "spoof attack",
}
FLAGS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
# Words that a row of data may hold do not mark a header.
_HEADER = _names.spellings(SCORE[:1], MATED, FIRST[:1]) - set(FLAGS)
_BOB = {
    4: ["claimed_id", "real_id", "test_label", "score"],
    5: ["claimed_id", "model_label", "real_id", "test_label", "score"],
}
_HINT = "give it a header, such as 'enrol test label score'"


def read(path: FilePath) -> Table:
    """A table of comparisons, without the index and the numbered header that pandas adds."""
    if _arrays.is_archive(path):
        return _table.of_arrays(_arrays.read_archive(path), path)
    table = _table.read(path, _HEADER, spaces=True)
    if not table.has_header and table.separator != _layout.SPACES and len(table.names) > 1:
        first = [str(column[0]) for column in table.columns]
        if (numbers := first[not first[0] :]) == list(map(str, range(len(numbers)))):
            raise ValueError(
                f"{path}: the first row, {', '.join(first)}, could be a trial, or the header that "
                f"pandas writes; {_HINT}"
            )
    if table.names[0] == "Unnamed: 0" and len(table.names) > 1:
        table = replace(table, names=table.names[1:], columns=table.columns[1:])
    if all(name.isdigit() for name in table.names):
        numbers = [str(column) for column in range(1, len(table.names) + 1)]
        return replace(table, names=numbers, has_header=False)
    return table


def flag(text: str) -> int | None:
    """What a word or number says of a comparison, if anything."""
    if _layout.is_number(text) and re.fullmatch(r"[-+]?\d(\.0+)?([eE]\+00)?", text):
        text = str(int(float(text)))
    return FLAGS.get(text.lower().replace("_", "-").replace("−", "-"))


def flags(table: Table, name: str) -> Array:
    """A column as ``GENUINE``, ``IMPOSTOR`` or ``ATTACK``."""
    texts, codes = table.distinct(name)
    kinds = list(map(flag, texts))
    if None in kinds:
        row = int(np.argmax(codes == kinds.index(None)))
        raise ValueError(
            f"{table.place(row, name)}: {texts[codes[row]]!r} must be 1 or 'target' for a genuine "
            "comparison, and 0, -1 or 'nontarget' for an impostor"
        )
    found: Array = np.array(kinds, np.int8)[codes]
    return found


def numbered(table: Table, names: list[str]) -> tuple[Array, Ints]:
    """The distinct cells of some columns, and (columns, rows) each cell's place among them."""
    texts, codes = table.distinct(*names)
    return np.array(texts), codes.reshape(len(names), -1)


def has_fractions(table: Table, name: str) -> bool:
    """Whether a column holds numbers, not all of them whole."""
    fraction = r"(?i)[.,]\d*[1-9]\d*\s*$|\de-\d|[.,]\d*[1-9]\d*e\+00"
    spread = table.text(name)[:: len(table) // 2000 + 1] if table.is_plain(name) else None
    return table.is_numeric(name) and bool(_cells.matches(spread, fraction).any())


def flag_columns(table: Table) -> list[str]:
    """The columns that tell genuine from impostor comparisons, and hold both kinds."""

    def holds_flags(name: str) -> bool:
        if None in map(flag, _cells.distinct(table.text(name)[:50])[0]):
            return False
        texts = _cells.distinct(pc.unique(table.text(name)))[0]
        kinds = set(map(flag, texts))
        # Among words, an unknown one is a slip that reading will name. Among numbers, it is an id.
        words = not any(map(_layout.is_number, texts))
        return words or ({GENUINE, IMPOSTOR} <= kinds and None not in kinds)

    return [name for name in table.names if table.is_plain(name) and holds_flags(name)]


def named(table: Table) -> Table:
    """The table, with the names that its columns' contents imply if it has no header."""
    if table.has_header:
        return table
    width, marks = len(table.names), flag_columns(table)
    # Of five columns, bob's third is the real subject, which is no mark unless the first is too.
    five = width == 5 and ("3" not in marks or "1" in marks) and not has_fractions(table, "3")
    if five and "4" in marks:  # A list of trials may begin with row numbers. Claimed ids repeat.
        five = len(pc.unique(table["1"])) < len(table)
    if five or (width == 4 and _is_bob(table, marks)):
        return replace(table, names=_BOB[width])
    if width > 4:
        raise ValueError(f"{table.path} has {width} columns and no header; {_HINT}")
    if width == 2 and not marks and _names_rows(table, "1") and table.is_numeric("2"):
        return replace(table, names=["trial", "score"])
    if width == 2 and marks == ["2"] and _names_rows(table, "1"):
        return replace(table, names=["trial", "mated"])
    if width == 2 and len(marks) != 1:  # bob's order, in which reading names any bad cell.
        reverse = has_fractions(table, "1") and not has_fractions(table, "2")
        return replace(table, names=["score", "mated"] if reverse else ["mated", "score"])
    if len(marks) > 1:
        raise ValueError(
            f"{table.path}: the columns {' and '.join(marks)} could each mark the genuine trials; "
            f"{_HINT}"
        )
    roles = dict.fromkeys(marks, "mated")
    rest = [name for name in table.names if name not in marks]
    scores = [name for name in rest if has_fractions(table, name)]
    if len(rest) in (1, 3):  # With two, they are the ids, unless one plainly holds scores.
        usual = rest[:1] if marks == ["2"] and width == 4 else rest  # A mark never parts the ids.
        scores = scores or [name for name in usual if table.is_numeric(name)][-1:] or rest[-1:]
    if len(scores) > 1:
        raise ValueError(
            f"{table.path}: the columns {' and '.join(scores)} could each be the scores; {_HINT}"
        )
    if len(rest) - len(scores) > 2:
        raise ValueError(f"{table.path} has more than two columns that could be ids; {_HINT}")
    roles |= dict.fromkeys(scores, "score")
    sides = iter(["enrol", "test"])
    return replace(table, names=[roles.get(name) or next(sides) for name in table.names])


def _names_rows(table: Table, name: str) -> bool:
    """Whether a column holds words, and each only once."""
    words = not any(map(_layout.is_number, _cells.distinct(table.text(name)[:50])[0]))
    return words and len(pc.unique(table.text(name))) == len(table) > 2


def _is_bob(table: Table, marks: list[str]) -> bool:
    """Whether four columns are claimed id, real id, probe and score, and not a list of trials.

    bob's genuine rows look like trials of a sample against itself, and its subjects, probes or
    scores may be just 0 and 1, so no single sign decides.
    """
    if any(has_fractions(table, name) for name in "123") or not all(map(table.is_numeric, marks)):
        return False
    if not marks:
        _refuse_unknown_marks(table)
        return True
    same = _cells.to_numpy(pc.equal(table["1"], table["2"]))
    if len(marks) > 1 or not same.any():
        return bool(same.any())
    mated = flags(table, marks[0]) == GENUINE
    if marks == ["4"]:  # Few genuine trials are of a sample against itself.
        if (bob := bool(same[mated].mean() > 0.5)) and table.is_numeric("3"):
            raise ValueError(f"{table.path}: the columns 3 and 4 could each be the scores; {_HINT}")
        return bob
    # No sample is its own impostor, and no pair of samples is both genuine and not.
    sides = [name for name in "123" if name not in marks]
    some = _cells.to_numpy(pc.is_in(table[sides[0]], table[sides[0]][:50]))
    pairs = _pair_codes(table.kept(some), sides)
    both = len(np.intersect1d(pairs[mated[some]], pairs[~mated[some]]))
    return 2 * both > len(np.unique(pairs)) or (marks == ["3"] and not mated[same].all())


def _pair_codes(table: Table, names: list[str]) -> Ints:
    first, second = numbered(table, names)[1]
    codes: Ints = first.astype(np.int64) << 32 | second
    return codes


def _refuse_unknown_marks(table: Table) -> None:
    """Two probe names for many subjects, and no pair of ids twice, are more likely marks."""
    two = len(pc.unique(table["3"])) == 2 and len(pc.unique(table["2"])) > 2
    if two and len(np.unique(_pair_codes(table, ["1", "2"]))) == len(table):
        values = " and ".join(map(repr, _cells.distinct(table["3"])[0]))
        raise ValueError(
            f"{table.path}: column 3 holds only {values}, which could name probes or mark the "
            f"genuine trials; write 1 and 0 for those, or {_HINT}"
        )
