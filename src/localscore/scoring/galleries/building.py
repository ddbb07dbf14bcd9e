"""From users' arrays to enrolled samples, and back."""

from dataclasses import replace
from typing import Any

import numpy as np

from localscore import _checks
from localscore._labels import is_junk, positions
from localscore._machine import require_memory
from localscore._types import Array, Bools, Floats, Ints
from localscore.scoring.enrolled import EnrolledEmbeddings, EnrolledScores
from localscore.scoring.samples import Samples

_HEAVIEST = 1e100


def _arranged(
    labels: Any, cameras: Any, within: Array, keep: Bools | None = None
) -> tuple[dict[str, Any], Ints, int]:
    """The fields that every gallery has, the rows in order of subject, and how many were junk."""
    labels = _checks.labels(labels, "labels", len(within))
    junk = is_junk(labels) & (cameras is not None)
    rows = np.flatnonzero(~junk if keep is None else keep & ~junk)
    if not rows.size:
        raise ValueError("the gallery is empty: it has no sample with a label and a weight above 0")
    subjects, owner = np.unique(labels[rows], return_inverse=True)
    keys, names = [within[rows], owner], None
    if cameras is not None:
        names, codes = np.unique(
            _checks.labels(cameras, "cameras", len(within)), return_inverse=True
        )
        keys.insert(0, codes[rows])
    order = _lexsorted(keys)
    subjects.flags.writeable = False
    fields = {"subjects": subjects, "owner": owner[order], "camera_names": names}
    fields["cameras"] = None if cameras is None else keys[0][order]
    return fields, rows[order], int(junk.sum())


def _lexsorted(keys: list[Array]) -> Ints:
    """``np.lexsort``. The last key and the high bits of a hash before it nearly always suffice."""
    if keys[-2].dtype == np.uint64:
        bits = int(keys[-1].max()).bit_length() or 1
        packed = keys[-1].astype(np.uint64) << 64 - bits | keys[-2] >> bits
        order = np.argsort(packed)
        if np.diff(packed[order]).all():
            return order
    return np.lexsort(keys)


def _checked_weights(weights: Any, labels: Array) -> Floats:
    values = _checks.floats(weights, "weights").astype(np.float64)
    if values.shape != labels.shape:
        raise ValueError(f"weights must have shape {labels.shape}, not {values.shape}")
    if (_checks.finite(values, "weights") < 0).any():
        raise ValueError("weights cannot be negative; give 0 to leave a sample out")
    if values.max() > _HEAVIEST:
        raise ValueError(f"weights cannot exceed {_HEAVIEST:g}; only their ratios matter")
    if (emptied := np.setdiff1d(labels, labels[values > 0])).size:
        raise ValueError(f"every weight is 0 for subjects {_checks.listing(emptied)}")
    return values


def _checked_templates(templates: Any, labels: Any, samples: Samples, subjects: Array) -> Samples:
    given = samples.matching(templates, "templates", copy=True)
    if labels is None:
        if len(given) != len(subjects):
            raise ValueError(
                f"there are {len(given):,} templates for {len(subjects):,} subjects; give one for "
                "each, in the order of the sorted labels, or name them with template_labels"
            )
        return given
    columns = positions(
        subjects, _checks.labels(labels, "template_labels", len(given)), "template_labels"
    )
    rows = np.flatnonzero(columns >= 0)
    if (wrong := subjects[np.bincount(columns[rows], minlength=len(subjects)) != 1]).size:
        raise ValueError(f"subjects {_checks.listing(wrong)} do not have exactly one template")
    return given[rows[np.argsort(columns[rows])]]


def _checked_sources(labels: Any, hashes: Any, subjects: Array) -> Array:
    owners = positions(subjects, _checks.labels(labels, "source_labels"), "source_labels")
    hashes = np.asarray(hashes)
    if (owners < 0).any() or hashes.shape != owners.shape or hashes.dtype.kind != "u":
        raise ValueError("source_labels must be enrolled, with one of source_hashes for each")
    return np.column_stack([owners.astype(np.uint64), hashes])


def enrol_embeddings(
    samples: Samples,
    labels: Any,
    *,
    cameras: Any = None,
    weights: Any = None,
    templates: Any = None,
    template_labels: Any = None,
    source_labels: Array | None = None,
    source_hashes: Any = None,
) -> tuple[EnrolledEmbeddings, int]:
    """The enrolled samples, and how many were dropped as junk."""
    labels = _checks.labels(labels, "labels", len(samples))
    weights = None if weights is None else _checked_weights(weights, labels)
    keep = None if weights is None else weights > 0
    fields, rows, junk = _arranged(labels, cameras, samples.fingerprints, keep)
    if templates is not None:
        templates = _checked_templates(templates, template_labels, samples, fields["subjects"])
    weights = None if weights is None else weights[rows]
    sources = None
    if source_labels is not None or source_hashes is not None:
        sources = _checked_sources(source_labels, source_hashes, fields["subjects"])
    enrolled = EnrolledEmbeddings(
        **fields, samples=samples[rows], weights=weights, templates=templates, sources=sources
    )
    return enrolled, junk


def enrol_columns(labels: Any, cameras: Any, distance: bool | None) -> tuple[EnrolledScores, int]:
    """The enrolled columns of a score matrix, and how many were dropped as junk."""
    width = len(_checks.labels(labels))
    fields, rows, junk = _arranged(labels, cameras, np.arange(width))
    return EnrolledScores(**fields, columns=rows, width=width, distance=distance), junk


def as_arrays(gallery: EnrolledEmbeddings) -> dict[str, Array]:
    """The arrays from which ``enrol_embeddings`` builds this gallery again."""
    samples = gallery.samples
    require_memory(samples.rows[0].nbytes * len(samples), "a copy of the gallery", "cluster it")
    arrays = {"embeddings": samples.values(), "labels": gallery.subjects[gallery.owner]}
    if gallery.camera_names is not None:
        arrays["cameras"] = gallery.camera_names[gallery.cameras]
    if gallery.weights is not None:
        arrays["weights"] = gallery.weights
    if gallery.templates is not None:
        arrays |= {"templates": gallery.templates.values(), "template_labels": gallery.subjects}
    if gallery.sources is not None:
        arrays["source_labels"] = gallery.subjects[gallery.sources[:, 0]]
        arrays["source_hashes"] = gallery.sources[:, 1]
    return arrays


def from_arrays(arrays: dict[str, Array], similarity: str) -> EnrolledEmbeddings:
    """The inverse of ``as_arrays``."""
    rest = {name: values for name, values in arrays.items() if name != "embeddings"}
    if similarity == "cosine" and "source_hashes" in arrays:
        # The centroid of opposite samples is a zero vector, which no sample may be.
        checked = Samples.of(arrays["embeddings"], "euclidean")
        samples = replace(checked, cosine=True).like(checked.rows)
    else:
        samples = Samples.of(arrays["embeddings"], similarity)
    return enrol_embeddings(samples, **rest)[0]
