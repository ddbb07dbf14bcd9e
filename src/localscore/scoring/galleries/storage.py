"""The saved gallery: its arrays, and a header that is checked as strictly as they are."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from localscore import _checks, _files
from localscore._types import Array, FilePath
from localscore.scoring.calibration.negatives import Survival
from localscore.scoring.calibration.thresholds import Calibration, Probes, Targets, Threshold
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.galleries.building import as_arrays, from_arrays
from localscore.scoring.galleries.state import State
from localscore.scoring.methods.fitted import Fit
from localscore.scoring.poolings.evm import Evm
from localscore.scoring.poolings.rerank import Rerank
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
class _Threshold:
    value: float | None
    refusal: str
    decay: float = 0.0
    least: float = 0.0


@dataclass
class _Calibration:
    targets: Targets
    thresholds: tuple[_Threshold, _Threshold]
    subjects: _Count
    samples: _Count


@dataclass
class _Header:
    """Version 1 ends at ``fits``, and the defaults are what it meant."""

    similarity: str
    clusters: _Count | None
    junk: Annotated[int, msgspec.Meta(ge=0)]
    fits: list[dict[str, Any]]
    method: str = "localscore"
    pooling: str = "center"
    pooling_options: dict[str, int | float] | None = None
    k: _Count = 1
    similar_labels: str | None = None
    calibration: _Calibration | None = None


def save_gallery(path: FilePath, stored: Stored, force: bool) -> None:
    """Write it atomically, with its thresholds and the weights fitted so far."""
    state, clusters, junk, similar_labels = stored
    enrolled, (method, pooling, k) = state.enrolled, state.scoring
    fits = [
        {"pooling": pooling, "k": k, **vars(fit)}
        for (pooling, k), fit in enrolled.fits.copy().items()
        if isinstance(pooling, str)
    ]
    name, options = (
        (pooling, None)
        if isinstance(pooling, str)
        else (type(pooling).__name__.lower(), vars(pooling))
    )
    similarity, arrays = enrolled.samples.similarity, as_arrays(enrolled)
    header = _Header(similarity, clusters, junk, fits, method, name, options, k, similar_labels)
    if state.probes is not None:
        arrays["calibration_probes"] = state.probes.values.values()
        arrays["calibration_labels"] = state.probes.labels
    if (last := state.calibration) is not None:
        both = _saved(last.identification, "fpir", arrays), _saved(last.verification, "far", arrays)
        header.calibration = _Calibration(last.targets, both, last.subjects, last.samples)
    _files.save_archive(path, "gallery", _VERSION, msgspec.to_builtins(header), arrays, force)


def _saved(threshold: Threshold, name: str, arrays: dict[str, Array]) -> _Threshold:
    if (survival := threshold.survival) is None:
        return _Threshold(None, threshold.refusal)
    arrays[f"{name}_survival"] = np.array([survival.scores, survival.shares])
    return _Threshold(threshold.value, "", survival.decay, survival.least)


def _loaded(stored: _Threshold, name: str, arrays: dict[str, Array]) -> Threshold:
    if stored.value is None:
        return Threshold(refusal=stored.refusal)
    scores, shares = _checks.finite(arrays.pop(f"{name}_survival"), f"{name}_survival")
    return Threshold(stored.value, Survival(scores, shares, stored.decay, stored.least))


def load_gallery(path: FilePath) -> Stored:
    """Read what ``save_gallery`` wrote, in any version."""
    with _files.open_archive(path, "gallery", _VERSION) as (fields, arrays):
        try:
            header = msgspec.convert(fields, _Header)
            return Stored(
                _state(header, arrays), header.clusters, header.junk, header.similar_labels
            )
        except (ValueError, msgspec.ValidationError) as error:
            raise ValueError(f"{path} is a damaged gallery: {error}") from error


def _state(header: _Header, arrays: dict[str, Array]) -> State[EnrolledEmbeddings]:
    probes, labels = (arrays.pop(f"calibration_{name}", None) for name in ("probes", "labels"))
    stored = header.calibration
    pairs = zip(stored.thresholds if stored else (), ("fpir", "far"), strict=False)
    both = [_loaded(one, name, arrays) for one, name in pairs]
    enrolled = from_arrays(arrays, header.similarity)
    if (header.clusters is None) != (enrolled.sources is None):
        raise ValueError("clusters and source_hashes belong together")
    for fit in header.fits:
        enrolled.fits[fit["pooling"], _checks.count(fit["k"], "k")] = msgspec.convert(fit, Fit)
    pooling: Any = header.pooling
    if header.pooling_options is not None:
        pooling = {"evm": Evm, "rerank": Rerank}[pooling](**header.pooling_options)
    scoring = Scoring.checked(enrolled, header.method, pooling, header.k)
    if stored is None:
        return State(enrolled, scoring)
    kept = None
    if probes is not None:
        values = enrolled.accept(probes) if len(probes) else enrolled.samples[:0]
        kept = Probes(values, _checks.labels(labels, "calibration_labels", len(values)))
    calibration = Calibration(
        scoring, stored.targets, both[0], both[1], stored.subjects, stored.samples
    )
    return State(enrolled, scoring, stored.targets, kept, calibration)
