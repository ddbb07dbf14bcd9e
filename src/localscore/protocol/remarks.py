"""What a report says beside its rates: how they were obtained, and what a reader should know."""

from collections.abc import Iterator
from typing import Any

import numpy as np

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
        "seed": int(rng) if isinstance(rng, int | np.integer) else None,
    }


def notes_on(
    facts: dict[str, Any], outcomes: dict[Setting, Outcome], targets: Targets
) -> Iterator[str]:
    """``Report.notes``: dropped samples, unresolved targets, negative boosts and fallbacks."""
    yield from (f"{facts[name]:,} {text}." for name, text in _DROPPED.items() if facts[name])
    yield from _unresolved(next(iter(outcomes.values())), targets)
    for setting, outcome in outcomes.items():
        yield from _on_method(setting, outcome, facts["splits"])


def _unresolved(outcome: Outcome, targets: Targets) -> Iterator[str]:
    measured = (("FPIR", outcome.fnir, targets.fpir), ("FAR", outcome.tar, targets.far))
    for name, rates, wanted in measured:
        for column, target in enumerate(wanted):
            if rates is not None and not rates.resolved[:, column].all():
                yield f"{TOO_FEW} {name} {100 * target:g}%: it takes {np.ceil(1 / target):,.0f}."


def _on_method(setting: Setting, outcome: Outcome, splits: int) -> Iterator[str]:
    where = " ".join(filter(None, (setting.modality, setting.pooling))) + f", k = {setting.k}"
    if setting.method == "localscore":
        nearest = outcome.system.whole.summary.nearest
        if negative := np.count_nonzero(nearest[:, setting.k - 1 : setting.k] < 0):
            yield f"{negative:,} probes had a negative k-NN score, counted as 0 ({where})."
    if setting.method == "fitted":
        fits = [outcome.fit(split) for split in (None, *range(splits))]
        if reasons := [fit.fallback for fit in fits if fit and fit.fallback]:
            yield (
                f"fitted fell back to the baseline on {len(reasons)} of {len(fits)} galleries "
                f"({where}): {reasons[0]}."
            )
