"""The names that people give to columns and arrays, and how one is picked."""

import re
from collections.abc import Iterable, Sequence

from localscore import _checks

# Each role lists its names in tiers. An earlier tier wins; two names of one tier are ambiguous.
Role = Sequence[Sequence[str]]

_PEOPLE = ("subject", "identity", "person", "speaker", "user", "class")
LABEL: Role = (
    ("label", "labels"),
    (*(who + end for who in _PEOPLE for end in ("", "s", "id", "ids")), "identities", "classes",
     "pid", "pids"),
    ("spk", "spkid", "spkids"),
    ("id", "ids", "name", "names"),
)  # fmt: skip
CAMERA: Role = (("camera", "cameras", "cam", "cams", "camid", "camids", "cameraid", "cameraids"),)
VECTORS: Role = (
    ("embeddings", "embedding"),
    ("f", "features", "feature", "feats", "feat", "emb", "embs", "vectors", "vector"),
    ("xvectors", "xvector", "ivectors", "ivector", "encodings", "encoding", "representation"),
)
SAMPLE: Role = (
    ("path", "paths", "file", "files", "filename", "filenames", "filepath", "imagepath", "imgpath"),
    ("key", "keys", "utt", "utts", "uttid", "uttids", "utterance", "utterances", "utteranceid"),
    ("image", "images", "sample", "samples", "sampleid", "id", "ids"),
)
SIMILARITY: Role = (("score", "scores", "similarity", "similarities"),)
DISTANCE: Role = (("distance", "distances", "dist", "distmat"),)
PARTS = {"gallery": ("gallery", "g"), "probes": ("probes", "probe", "query", "q")}


def key(name: object) -> str:
    """A name without its letter case, spaces and punctuation, so "Subject ID" is "subjectid"."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def spellings(*roles: Role) -> set[str]:
    """Every name of the given roles."""
    return {name for role in roles for tier in role for name in tier}


def pick(names: Iterable[str], role: Role, source: object, remedy: str = "") -> str | None:
    """The one name that plays a role, or None."""
    names = list(names)
    for tier in role:
        found = [name for name in names if key(name) in tier]
        if len(found) > 1:
            raise ValueError(
                f"{source} has {_checks.listing(map(repr, found))}, and each could be the "
                f"{role[0][0]}; {remedy or 'keep one of them'}"
            )
        if found:
            return found[0]
    return None


def require(names: Iterable[str], role: Role, source: object, remedy: str) -> str:
    """The one name that plays a role, which must be there."""
    names = list(names)
    if (found := pick(names, role, source, remedy)) is None:
        held = _checks.listing(map(repr, names), 8) or "nothing"
        raise ValueError(f"{source} has no {role[0][0]!r} (it has {held}); {remedy}")
    return found


def label_name(names: Iterable[str], chosen: str | None, source: object) -> str | None:
    """The name that holds the labels: the user's choice, which must exist, or a usual one."""
    if chosen is not None:
        return require(names, [[key(chosen)]], source, "check the name of the label column")
    return pick(names, LABEL, source, "choose one with --label-column")
