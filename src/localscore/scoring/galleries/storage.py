"""The saved gallery: its arrays, and a header that is checked as strictly as they are."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import msgspec

from localscore import _checks, _files
from localscore._catalogue import Catalogue
from localscore._types import Array, FilePath
from localscore.scoring.calibration.thresholds import Calibration, FalseRates, Probes, Threshold
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.galleries.building import as_arrays, from_arrays
from localscore.scoring.galleries.state import State
from localscore.scoring.methods import METHODS
from localscore.scoring.poolings import POOLINGS
from localscore.scoring.scorer import Scoring

_VERSION = 2
_Count = Annotated[int, msgspec.Meta(ge=1)]


class Stored(NamedTuple):
    """The attributes of a ``Gallery``."""

    state: State[EnrolledEmbeddings]
    clusters: int | None
    junk: int
    similar_labels: str | None


@dataclass
class _Calibration:
    targets: FalseRates
    identification: Threshold
    verification: Threshold
    subjects: _Count
    samples: _Count


@dataclass
class _Choice:
    """A method or pooling. ``options`` is None for a user's own, whose code no file holds."""

    name: str
    options: dict[str, Any] | None


@dataclass
class _Fit:
    """``method`` is None for the gallery's own, so that a background is stored once."""

    method: _Choice | None
    pooling: _Choice
    k: _Count
    learned: dict[str, Any]


@dataclass
class _Header:
    similarity: str
    clusters: _Count | None
    junk: Annotated[int, msgspec.Meta(ge=0)]
    fits: list[_Fit]
    method: _Choice
    pooling: _Choice
    k: _Count
    similar_labels: str | None = None
    calibration: _Calibration | None = None


def _from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept no settings, and only the weights of ``fitted``."""

    def plain(name: str) -> dict[str, Any]:
        return {"name": name, "options": {}}

    fits = [
        {"method": plain("fitted"), "pooling": plain(fit["pooling"]), "k": fit["k"], "learned": fit}
        for fit in fields["fits"]
    ]
    return fields | {
        "fits": fits,
        "method": plain("localscore"),
        "pooling": plain("center"),
        "k": 1,
    }


def save_gallery(path: FilePath, stored: Stored, force: bool) -> None:
    """Write it atomically, with its thresholds and what the package's methods have fitted."""
    state, clusters, junk, similar_labels = stored
    enrolled, arrays = state.enrolled, as_arrays(state.enrolled)

    def named(method: Any) -> _Choice | None:
        return None if method == state.scoring.method else _choice(method, METHODS, arrays)

    fits = [
        _Fit(named(method), _choice(pooling, POOLINGS, arrays), k, _files.packed(fit, arrays))
        for (method, pooling, k), fit in enrolled.fits.copy().items()
        if METHODS.holds(method) and POOLINGS.holds(pooling) and method.fit_type
    ]
    method, pooling, k = state.scoring
    similarity = enrolled.samples.similarity
    own = _choice(method, METHODS, arrays), _choice(pooling, POOLINGS, arrays)
    header = _Header(similarity, clusters, junk, fits, *own, k, similar_labels)
    if state.probes is not None:
        arrays["calibration_probes"] = state.probes.values.values()
        arrays["calibration_labels"] = state.probes.labels
    if (last := state.calibration) is not None:
        header.calibration = _Calibration(
            last.targets, last.identification, last.verification, last.subjects, last.samples
        )
    _files.save_archive(path, "gallery", _VERSION, _files.packed(header, arrays), arrays, force)


def _choice(one: Any, table: Catalogue[Any], arrays: dict[str, Array]) -> _Choice:
    return _Choice(one.name, _files.packed(one, arrays) if table.holds(one) else None)


def _chosen(choice: _Choice, table: Catalogue[Any], arrays: dict[str, Array]) -> Any:
    if choice.options is None:
        return None
    if choice.name not in table:
        raise ValueError(f"this release has no {table.kind} {choice.name!r}")
    return _files.unpacked(choice.options, table[choice.name], arrays)


def load_gallery(path: FilePath, method: Any, pooling: Any) -> Stored:
    """Read what ``save_gallery`` wrote, in any version, under any method or pooling given."""
    with _files.open_archive(path, "gallery", _VERSION) as (fields, arrays):
        try:
            fields = _from_version_1(fields) if fields["version"] == 1 else fields
            header = _files.unpacked(fields, _Header, arrays)
            own = _chosen(header.method, METHODS, arrays), _chosen(header.pooling, POOLINGS, arrays)
            state = _state(header, arrays, own[0] or "baseline", own[1])
        except ValueError as error:
            raise ValueError(f"{path} is a damaged gallery: {error}") from error
    for kind, stored, given in zip(("method", "pooling"), own, (method, pooling), strict=True):
        if stored is None and given is None:
            raise ValueError(
                f"{path} uses your own {kind} {getattr(header, kind).name!r}, and a file holds no "
                f"code; give it again, or another ({kind}=, or --{kind} FILE.py:NAME)"
            )
    state = state if all(own) else replace(state, calibration=None)
    state = state.using(state.scoring.but(state.enrolled, method, pooling, None))
    return Stored(state, header.clusters, header.junk, header.similar_labels)


def _state(
    header: _Header, arrays: dict[str, Array], method: Any, pooling: Any
) -> State[EnrolledEmbeddings]:
    probes, labels = (arrays.pop(f"calibration_{name}", None) for name in ("probes", "labels"))
    fits = {}
    for fit in header.fits:
        fitted = method if fit.method is None else _chosen(fit.method, METHODS, arrays)
        key = fitted, _chosen(fit.pooling, POOLINGS, arrays), fit.k
        fits[key] = _files.unpacked(fit.learned, getattr(key[0], "fit_type", None), arrays)  # type: ignore[arg-type]
    enrolled = from_arrays(arrays, header.similarity)
    enrolled.fits.update(fits)
    if (header.clusters is None) != (enrolled.sources is None):
        raise ValueError("clusters and source_hashes belong together")
    scoring = Scoring.checked(enrolled, method, pooling, header.k)
    if (stored := header.calibration) is None:
        return State(enrolled, scoring)
    kept = None
    if probes is not None:
        values = enrolled.accept(probes) if len(probes) else enrolled.samples[:0]
        kept = Probes(values, _checks.labels(labels, "calibration_labels", len(values)))
    return State(enrolled, scoring, stored.targets, kept, Calibration(scoring, **vars(stored)))
