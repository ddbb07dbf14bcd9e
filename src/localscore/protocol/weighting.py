"""Recognizability inside the protocol: a weighted gallery, and probes pooled into templates."""

from typing import TYPE_CHECKING, Any

import numpy as np

from localscore import _checks
from localscore._types import Array, Ints
from localscore.scoring import Gallery
from localscore.scoring.galleries.building import as_arrays

if TYPE_CHECKING:
    from localscore.recognizability import Weighting


def weighted_gallery(
    gallery: Any, weighting: "Weighting", allow_overlap: bool
) -> tuple[Gallery, list[str]]:
    """A gallery whose centres are weighted and whose samples are filtered, and a note on it."""
    if not isinstance(gallery, Gallery) or gallery.clusters is not None:
        raise ValueError(
            "recognizability needs one Gallery of unclustered embeddings; to cluster as well, pass "
            "Weighting.gallery_weights to Gallery(weights=, clusters=)"
        )
    arrays = as_arrays(gallery.enrolled)
    if not allow_overlap and weighting.head.has_seen(arrays["embeddings"]):
        raise ValueError(
            "leak: the recognizability head was fitted on these samples, which would flatter it. "
            "Fit it on other identities, or allow the overlap (allow_overlap=True, --allow-overlap)"
        )
    built = weighting.build(arrays["embeddings"], arrays["labels"])
    arrays["weights"] = built.weights * gallery.enrolled.masses
    weighted = Gallery(**arrays, similarity=gallery.similarity, similar_labels="distinct")  # type: ignore[arg-type]
    weighted.similar_labels = gallery.similar_labels
    weighted.junk = gallery.junk
    return weighted, [
        f"Recognizability ({weighting.aggregation}) kept {len(weighted):,} of {len(gallery):,} "
        f"gallery samples; {built.emptied:,} subjects that it would empty kept all theirs."
    ]


def _one_each(values: Array, first: Ints, which: Ints, name: str) -> Array:
    if (mixed := np.flatnonzero(values != values[first][which])).size:
        raise ValueError(
            f"each probe template needs one {name}, but rows {_checks.listing(mixed)} differ"
        )
    return values[first]


def probe_templates_of(
    probes: Any, labels: Any, cameras: Any, templates: Any, weighting: "Weighting | None"
) -> tuple[Array, Array, Array | None, list[str]]:
    """One probe, label and camera for each sorted template id, and a note on them."""
    from localscore.recognizability.templates.aggregation import build_templates

    probes = _checks.embeddings(probes, "probes")
    templates = _checks.labels(templates, "probe_templates", len(probes))
    _, first, which = np.unique(templates, return_index=True, return_inverse=True)
    labels = _one_each(_checks.labels(labels, "probe_labels", len(probes)), first, which, "label")
    if cameras is not None:
        cameras = _one_each(
            _checks.labels(cameras, "probe_cameras", len(probes)), first, which, "camera"
        )
    built = (
        weighting.build(probes, templates)
        if weighting
        else build_templates(probes, templates, method="average")
    )
    note = f"{len(probes):,} probe samples make {len(first):,} templates"
    emptied = f"; {built.emptied:,} that the filter would empty kept all their samples" * bool(
        built.emptied
    )
    return built.embeddings, labels, cameras, [f"{note}{emptied}."]
