"""What a report says beside its rates: how they were obtained, and what a reader should know."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from localscore._display.labels import Column
from localscore._types import Seed
from localscore.protocol.experiment import Experiment
from localscore.protocol.outcomes import Outcome, Setting, Targets

TOO_FEW = "There are too few negatives to resolve"

_DROPPED = {
    "junk_gallery_samples": "gallery samples labelled -1 were dropped as junk",
    "junk_probes": "probes labelled -1 were dropped as junk",
    "same_camera_probes": "probes were dropped, having their subject only on their own camera",
    "nameless_probes": "strangers had no label of their own, and each counts as a subject",
}


def facts_of(
    experiment: Experiment,
    galleries: list[Any],
    targets: Targets,
    weights: dict[str, float],
    rng: Seed,
) -> dict[str, Any]:
    """``Report.protocol``: the sizes and options of a run, as plain values."""
    comparison, splits = experiment.comparison, experiment.splits
    samples = sum(map(len, galleries))
    return {
        "subjects": len(comparison.gallery.subjects),
        "gallery_samples": samples,
        "gallery_kept": samples / sum(getattr(one, "original_size", len(one)) for one in galleries),
        "clusters": getattr(galleries[0], "clusters", None),
        "similarity": "+".join(
            dict.fromkeys(getattr(one, "similarity", "scores") for one in galleries)
        ),
        "probes": len(comparison),
        "non_mated_probes": int(np.count_nonzero(comparison.mates < 0)),
        "splits": len(splits),
        "subjects_leaving": float(np.mean([(~present).sum() for present in splits] or 0)),
        "rank": targets.rank,
        "rule": targets.rule,
        "cameras": comparison.cameras is not None,
        "junk_gallery_samples": sum(one.junk for one in galleries),
        **experiment.dropped,
        "nameless_probes": experiment.nameless,
        "fusion_weights": weights or None,
        "fusion_scales": None,
        "seed": int(rng) if isinstance(rng, int | np.integer) else None,
    }


def notes_on(
    facts: dict[str, Any], outcomes: dict[Setting, Outcome], columns: list[Column]
) -> Iterator[str]:
    """``Report.notes``: dropped samples, unresolved targets, negative boosts and fallbacks."""
    yield from (f"{facts[name]:,} {text}." for name, text in _DROPPED.items() if facts[name])
    for column, reading in zip(columns, next(iter(outcomes.values())).readings, strict=True):
        if not reading.resolved and column.target:
            yield f"{TOO_FEW} {column.label}: it takes {np.ceil(1 / column.target):,.0f}."
    if samples := facts["deployed_samples"]:
        yield f"Thresholds are for a gallery of all {samples:,} samples, probes included."
    refusals = dict.fromkeys(reason for one in outcomes.values() for reason in one.refusals)
    yield from (f"There is no threshold to deploy: {reason}." for reason in refusals)
    for (modality, pooling, method, k), outcome in outcomes.items():
        where = " ".join(filter(None, (modality, pooling))) + f", k = {k}"
        if outcome.clamped:
            yield f"{outcome.clamped:,} negative boosts of {method} counted as 0 ({where})."
        if reasons := outcome.fallbacks:
            yield (
                f"{method} fell back on {len(reasons)} of {facts['splits'] + 1} galleries "
                f"({where}): {reasons[0]}."
            )


def in_words(facts: Mapping[str, Any]) -> dict[str, str]:
    """``Report.protocol`` in words."""
    gallery = f"{facts['gallery_samples']:,} {'centroids' if facts['clusters'] else 'samples'}"
    gallery += f" of {facts['subjects']:,} subjects"
    if facts["gallery_kept"] < 1:
        gallery += f" ({facts['gallery_kept']:.1%} of the samples)"
    splits = "none; the probes are used as given"
    if facts["splits"]:
        splits = f"{facts['splits']:,}, with {facts['subjects_leaving']:g} subjects leaving in each"
    strangers = facts["non_mated_probes"]
    seed = "" if facts["seed"] is None else f"; seed {facts['seed']}"
    words = {
        "Gallery": gallery,
        "Probes": f"{facts['probes']:,}"
        + f", of which {strangers:,} are non-mated" * bool(strangers),
        "Splits": splits + seed,
        "Scoring": "{similarity}; {rule} thresholds; rank {rank}, by subject".format(**facts),
    }
    if facts["cameras"]:
        words["Cameras"] = "a probe ignores its own subject's samples from its own camera"
    if weights := facts["fusion_weights"]:
        words["Fusion"] = " + ".join(f"{share:.3g} × {name}" for name, share in weights.items())
    for pooling, scales in (facts["fusion_scales"] or {}).items():
        each = (f"{name} {mean:.6g} ± {spread:.6g}" for name, (mean, spread) in scales.items())
        words[f"Scales, {pooling}"] = "; ".join(each)
    return words
