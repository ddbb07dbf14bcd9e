"""Recognizability-informed template aggregation (the poster's stage 3)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._codes import encode
from localscore._types import Array, Floats, Ints
from localscore.recognizability._kernels import weighted_sums

AGGREGATIONS = ("average", "filter", "weight", "both")


@dataclass(frozen=True, eq=False)
class Templates:
    """Aggregated templates, and how they were made.

    Attributes:
        ids: The sorted template ids.
        embeddings: One row per id.
        weights: Each sample's share of its template; a template's shares add up to 1.
        emptied: How many templates the filter would have emptied. They keep all their samples.
    """

    ids: Array
    embeddings: Floats
    weights: Floats
    emptied: int


def aggregate(
    embeddings: ArrayLike,
    templates: ArrayLike,
    *,
    ccs: ArrayLike | None = None,
    ccas: ArrayLike | None = None,
    method: str | None = None,
    media: ArrayLike | None = None,
    calibrated: bool = False,
) -> Floats:
    """The weighted mean of each template's raw embeddings, one row per sorted template id.

    A template that the filter would empty keeps all its samples. Negative weights count as 0,
    and a template's weights count as equal if all are 0. `build_templates` takes the same
    arguments, and also returns the ids, the weights and the count of emptied templates.

    Args:
        embeddings: Shape (n, dimensions) or (n, channels, parts).
        templates: Each sample's template id, integer or text.
        ccs: Each sample's CCS, or any other quality to weight by.
        ccas: Each sample's CCAS.
        method: ``"average"``; ``"filter"``, which keeps CCAS > 0; ``"weight"``, by CCS; or
            ``"both"``. By default it uses what is given: both, given ``ccs`` and ``ccas``.
        media: Each sample's video or still, as in IJB-B/C. A medium then counts once, with the
            mean weight of its kept samples, however many frames it has.
        calibrated: The scores are calibrated ones, so weight by ``ccas`` in place of ``ccs``.

    Returns:
        (templates, dimensions), or (templates, channels, parts).

    Examples:
        >>> aggregate([[1, 0], [0, 1], [0, 3]], [7, 7, 9], ccas=[0.2, -0.1, 0.3]).tolist()
        [[1.0, 0.0], [0.0, 3.0]]
    """
    return build_templates(
        embeddings, templates, ccs=ccs, ccas=ccas, method=method, media=media, calibrated=calibrated
    ).embeddings


def build_templates(
    embeddings: ArrayLike,
    templates: ArrayLike,
    *,
    ccs: ArrayLike | None = None,
    ccas: ArrayLike | None = None,
    method: str | None = None,
    media: ArrayLike | None = None,
    calibrated: bool = False,
) -> Templates:
    """Aggregate as `aggregate` does, and keep how each template was made.

    Returns:
        The templates, with their ids, the samples' weights and the count of emptied ones.
    """
    rows = _checks.embedding_array(embeddings)
    ids, groups = encode(_checks.labels(templates, "templates", len(rows)))
    margin, quality = _scores_used(method, ccs, ccas, calibrated, len(rows))
    media = None if media is None else _checks.labels(media, "media", len(rows))
    weights, emptied = _shares(groups, margin, quality, media)
    means, finite = weighted_sums(
        rows.reshape(len(rows), -1), groups, weights, len(ids), rows.dtype
    )
    if not finite:  # Checked on the way, which saves a pass over the embeddings.
        _checks.embeddings(rows)
    return Templates(ids, means.reshape(len(ids), *rows.shape[1:]), weights, emptied)


def template_labels(templates: ArrayLike, labels: Array) -> Array:
    """The identity of each sorted template id. A template must hold only one."""
    ids, groups = encode(_checks.labels(templates, "templates", len(labels)))
    owners = np.empty(len(ids), labels.dtype)
    owners[groups] = labels
    if (mixed := np.unique(groups[owners[groups] != labels])).size:
        raise ValueError(
            f"templates {_checks.listing(ids[mixed])} hold several identities; give each template "
            "an id that no other identity uses"
        )
    return owners


def per_sample(values: ArrayLike, name: str, length: int) -> Floats:
    """One finite double for each of ``length`` samples."""
    found = _checks.floats(values, name)
    if found.shape not in ((length,), (length, 1)):
        raise ValueError(
            f"{name} has shape {found.shape}; give one value for each of {length:,} rows"
        )
    return _checks.finite(found.ravel(), name).astype(np.float64, copy=False)


def _scores_used(
    method: str | None, ccs: ArrayLike | None, ccas: ArrayLike | None, calibrated: bool, length: int
) -> tuple[Floats | None, Floats | None]:
    """What to filter by and what to weight by; None for a step that is not taken."""
    weight_name, quality = ("ccas", ccas) if calibrated else ("ccs", ccs)
    if method is None:
        filters, weighs = ccas is not None, quality is not None
    else:
        _checks.choice(method, "aggregation", AGGREGATIONS)
        filters, weighs = method in ("filter", "both"), method in ("weight", "both")

    def needed(values: ArrayLike | None, name: str) -> Floats:
        if values is None:
            raise ValueError(f"the aggregation {method!r} needs {name}=, from a head's predict()")
        return per_sample(values, name, length)

    return (
        needed(ccas, "ccas") if filters else None,
        needed(quality, weight_name) if weighs else None,
    )


def _shares(
    groups: Ints, margin: Floats | None, quality: Floats | None, media: Array | None
) -> tuple[Floats, int]:
    kept = np.ones(len(groups), dtype=bool) if margin is None else margin > 0
    emptied = np.bincount(groups, kept) == 0
    kept |= emptied[groups]
    weights = kept * (1.0 if quality is None else np.maximum(quality, 0))
    weights = np.where((np.bincount(groups, weights) == 0)[groups], kept, weights)
    if media is not None:
        distinct, codes = encode(media)
        clips = encode(groups * len(distinct) + codes)[1]
        weights /= np.maximum(np.bincount(clips, kept), 1)[clips]
    return weights / np.bincount(groups, weights)[groups], int(emptied.sum())
