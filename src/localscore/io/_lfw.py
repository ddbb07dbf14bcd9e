"""LFW's ``pairs.txt``: three cells for a mated pair, and four for any other."""

import re

import numpy as np

from localscore._log import understood
from localscore._types import FilePath
from localscore.io import _layout
from localscore.io.containers import Trials

_GAP = r"[ \t,;]+"
_END = r"[ \t,;]*[\r\n]\s*"
_HEADER = rf"(?:(?:(\d{{1,9}}){_GAP})?(\d{{1,9}})|name{_GAP}imagenum1{_GAP}imagenum2)"
_START = re.compile(rf"(?:\A|[\r\n])\ufeff?{_HEADER}{_END}(?=\D\S*?{_GAP}\d+{_GAP}\d+{_END})", re.I)


def is_list(path: FilePath) -> bool:
    """Whether a file starts with LFW's counts, and then a mated pair."""
    return _START.search(_layout.first_bytes(path).decode(errors="replace")) is not None


def read(path: FilePath) -> Trials:
    """The pairs, as ids such as "Ann_Lee/Ann_Lee_0001". A fold starts at each run of mated ones."""
    with _layout.text_errors(path):
        text = "".join(_layout.lines(_layout.read_bytes(path)))
    start = _START.search(text)
    assert start is not None
    skipped, sides, mated = text.count("\n", 0, start.end()), [], []
    rows = re.sub(_GAP, " ", text[start.end() :]).split("\n")
    for line, cells in _layout.records(rows, _layout.SPACES):
        mated.append(len(cells) == 3)
        four = [*cells[:2], cells[0], cells[2]] if mated[-1] else cells
        if len(four) != 4 or not all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in four[1::2]):
            raise ValueError(
                f"{path}, line {skipped + line} must be 'name number number' or "
                "'name number name number', as in LFW's pairs.txt"
            )
        sides += [f"{name}/{name}_{int(number):04}" for name, number in (four[:2], four[2:])]
    flags = np.array(mated)
    folds = np.cumsum(flags & ~np.r_[False, flags[:-1]])
    if start[2] and (int(start[1] or 1), 2 * int(start[2])) != (folds[-1], len(flags) / folds[-1]):
        raise ValueError(
            f"{path} announces {start[1] or 1} folds of {start[2]} mated and {start[2]} other "
            f"pairs, but holds {len(flags):,} pairs in {folds[-1]:,} folds; copy it again"
        )
    ids, codes = np.unique(sides, return_inverse=True)
    pairs = codes.reshape(-1, 2).T
    owners = np.unique([name.partition("/")[0] for name in ids.tolist()], return_inverse=True)[1]
    understood(path, f"LFW's list of {len(flags):,} pairs, in {folds[-1]:,} folds")
    return Trials(None, flags, pairs, ids, owners[pairs], folds=folds if folds[-1] > 1 else None)
