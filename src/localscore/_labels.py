"""What labels mean: which name the same subject, and which name nobody."""

import re
import unicodedata
import warnings
import zlib

import numpy as np

from localscore import _checks
from localscore._types import Array, Bools, Ints

UNKNOWN = "unknown"
_NOBODY = (UNKNOWN, "unk", "stranger", "impostor", "imposter", "distractor", "?")
_PADDING = re.compile(r"(?<!\d)0+(?=\d)|\.0*$")


def positions(known: Array, values: Array, name: str) -> Ints:
    """Each value's position among the sorted ``known`` ones, or -1."""
    if len(values) and known.dtype.kind != values.dtype.kind:
        kinds = ["text" if array.dtype.kind == "U" else "integers" for array in (values, known)]
        raise ValueError(
            f"{name} are {kinds[0]} but the gallery's are {kinds[1]}, so none could match "
            '("0002" is not 2); convert one side'
        )
    found = np.minimum(np.searchsorted(known, values), len(known) - 1)
    return np.where(known[found] == values, found, -1)


def _loose(label: str) -> str:
    return _PADDING.sub("", unicodedata.normalize("NFKC", label).casefold().strip())


def spelling_keys(labels: Array) -> Array:
    """A checksum of each text label, which its twins share."""
    loose = (_loose(label).encode(errors="replace") for label in labels.tolist())
    return np.fromiter(map(zlib.crc32, loose), np.uint32, len(labels))


def reconciled(
    labels: Array, similar: str | None, known: Array | None = None, source: object = None
) -> Array:
    """The labels, once none is another's twin, as ``ann`` is of ``Ann`` and ``001`` of ``1``.

    Under "same", twins take the ``known`` spelling, or else the first in sorted order. Under
    "distinct" or "warn" they stay apart, and under None they are refused.
    """
    if similar is not None:
        _checks.choice(similar, "similar_labels", ("same", "distinct", "warn"))
    if labels.dtype.kind != "U" or similar == "distinct":
        return labels
    distinct, which = np.unique(labels, return_inverse=True)
    settled = dict.fromkeys([] if known is None else known.astype(str).tolist())
    if not (new := [label for label in distinct.tolist() if label not in settled]):
        return labels
    first: dict[str, str] = {}
    for label in (*settled, *new):
        first.setdefault(_loose(label), label)
    twins = {label: twin for label in new if (twin := first[_loose(label)]) != label}
    if twins and similar != "same":
        pairs = _checks.listing(f"{twin!r} and {label!r}" for label, twin in twins.items())
        finding = f"labels{f' in {source}' if source else ''} are spelled almost alike: {pairs}"
        if similar is None:
            raise ValueError(
                f"{finding}. Say whether each pair is one subject, with --similar-labels same or "
                "distinct (similar_labels= in Python)"
            )
        warnings.warn(finding, stacklevel=4)
        return labels
    spelled: Array = np.array([twins.get(label, label) for label in distinct.tolist()])[which]
    return spelled


def is_junk(labels: Array) -> Bools:
    """Which labels are −1, the mark of a useless detection in re-identification data."""
    junk: Bools = labels == ("-1" if labels.dtype.kind == "U" else -1)
    return junk


def names_nobody(labels: Array) -> Bools:
    """Which labels are a word such as "unknown", which many different people may carry."""
    if labels.dtype.kind != "U":
        return np.zeros(len(labels), bool)
    return np.isin(np.char.lower(labels), _NOBODY)


def beside(labels: Array, known: Array) -> Array:
    """Probes' labels in the type of the ``known`` ones. Among integers, a name is a stranger's.

    Each name then gets a negative number of its own, and a word such as "unknown" gets −1.
    """
    if labels.dtype.kind == known.dtype.kind or known.dtype.kind == "U" or known.min() < 0:
        return labels
    names, which = np.unique(np.where(names_nobody(labels), "-1", labels), return_inverse=True)
    numbers = [
        int(name) if re.fullmatch(r"-1|0|[1-9]\d{0,17}", name) else -2 - place
        for place, name in enumerate(names.tolist())
    ]
    return np.array(numbers)[which]


def people_of(labels: Array, enrolled: Bools) -> tuple[Ints, int]:
    """Number the probes' subjects from 0, and count the probes that had no name of their own.

    A stranger labelled "unknown" or −1 is a subject alone. So is each stranger where all of them
    share one label, and outnumber every enrolled subject's probes.
    """
    if (mixed := np.unique(labels[names_nobody(labels) & enrolled])).size:
        raise ValueError(
            f"the gallery and the probes both have the label {_checks.listing(mixed)}, which would "
            "count as one enrolled person; take it out of the gallery, or give each person a label"
        )
    _, person, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    nameless = (names_nobody(labels) | is_junk(labels)) & ~enrolled
    strangers = np.unique(person[~enrolled])
    if len(strangers) == 1 and np.count_nonzero(sizes >= sizes[strangers]) == 1:
        nameless = ~enrolled
    person[nameless] = len(sizes) + np.arange(nameless.sum())
    return np.unique(person, return_inverse=True)[1], int(nameless.sum())
