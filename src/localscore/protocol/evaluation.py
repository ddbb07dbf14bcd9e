"""``evaluate``: every pooling, method and k, under the paper's open-set protocol."""

import time
from collections.abc import Iterator, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any

from tqdm.auto import tqdm

from localscore import _checks
from localscore._machine import require_memory
from localscore._types import Seed
from localscore.metrics import RULES
from localscore.protocol import remarks, weighting
from localscore.protocol.bootstrap import tail_depth
from localscore.protocol.experiment import Experiment, by_modality
from localscore.protocol.outcomes import Outcome, Setting, Targets, measure_system
from localscore.protocol.report import Report
from localscore.protocol.systems import Arm, Plan, System, fused_systems, systems
from localscore.scoring.methods.base import METHODS, WITHOUT_K
from localscore.scoring.poolings.base import checked_pooling

if TYPE_CHECKING:
    from localscore.recognizability import Weighting


def evaluate(
    gallery: Any,
    probes: Any,
    probe_labels: Any,
    *,
    pooling: Any = None,
    method: Any = ("baseline", "localscore", "fitted"),
    k: Any = 1,
    fpir: Any = (0.01, 0.05),
    far: Any = (1e-3, 1e-2),
    rank: int = 1,
    rule: str = "strict",
    splits: Any = None,
    non_mated: float = 0.2,
    split_tar: bool = False,
    eer: bool = False,
    probe_cameras: Any = None,
    allow_overlap: bool = False,
    fusion_weights: Mapping[str, float] | None = None,
    recognizability: "Weighting | None" = None,
    probe_templates: Any = None,
    rng: Seed = 0,
    progress: bool = False,
    copy: bool = True,
) -> Report:
    """Measure open-set search, verification and rank accuracy.

    In each split, some subjects leave the gallery with all their samples, and every probe stays.
    Everything in a split, from k-NN scores to fitted weights, comes from what remains. TAR and
    rank accuracy use the whole gallery once.

    Args:
        gallery: A ``Gallery`` or ``ScoreGallery``, or a dict of them, one for each modality.
        probes: The probes' embeddings or score matrix, or a dict of them for the same probes.
        probe_labels: (probes,) their subjects. A label not in the gallery is non-mated.
        pooling: One or several, as in ``Gallery.score``; ``center`` by default.
        method: One or several, as in ``Gallery.score``.
        k: One or several. Poolings, methods and ks are crossed.
        fpir: The targets for FNIR, or None for no open-set search.
        far: The targets for TAR, or None.
        rank: The worst rank at which a mate counts as found.
        rule: The threshold rule: ``strict``, ``inclusive`` or ``nearest``.
        splits: A count, or one list of leaving labels for each split. By default 50, or none if
            some probes are non-mated already.
        non_mated: The share of the probes' subjects that leaves in a split, rounded down.
        split_tar: Also measure TAR in each split, for Tab. 7. Each split is then scored afresh.
        eer: Also measure the equal error rate, which takes a pass for each setting.
        probe_cameras: (probes,) camera ids. A probe ignores its own subject's samples from its own
            camera, and is dropped if that leaves none, or if its label is −1.
        allow_overlap: Accept probes that are also gallery samples, or a head fitted on those.
        fusion_weights: Each modality's weight in the sum of z-normalised scores; equal by default.
        recognizability: Filters and weights the gallery's samples, and probe templates.
        probe_templates: (probes,) ids. Probes that share one are aggregated into one probe.
        rng: Seeds the splits and the bootstrap.
        progress: Show a progress bar on standard error.
        copy: False shares the probes with the report, whose curves read them when first asked for.
    """
    started = time.perf_counter()
    notes: list[str] = []
    targets = Targets(
        _rates(fpir, "fpir"), _rates(far, "far"), _checks.count(rank, "rank"),
        _checks.choice(rule, "rule", RULES),
    )  # fmt: skip
    methods = [
        _checks.choice(name, "method", METHODS) for name in _checks.several(method, "method")
    ]
    if recognizability is not None:
        gallery, notes = weighting.weighted_gallery(gallery, recognizability, allow_overlap)
    if probe_templates is not None:
        probes, probe_labels, probe_cameras, said = weighting.probe_templates_of(
            probes, probe_labels, probe_cameras, probe_templates, recognizability
        )
        notes += said
    experiment = Experiment(
        gallery, probes, probe_labels, probe_cameras=probe_cameras, non_mated=non_mated,
        splits=splits if targets.fpir or split_tar else 0, allow_overlap=allow_overlap, rng=rng,
        copy=copy,
    )  # fmt: skip
    ks = [_checks.count(one, "k") for one in _checks.several(k, "k")]
    experiment.checked_k(max(ks))
    plan = _plan(experiment, ["baseline", *methods], ks, targets, split_tar)
    poolings = [
        {name: checked_pooling(one, some.gallery) for name, some in experiment.modalities.items()}
        for one in _checks.several(pooling, "pooling")
    ]
    weights = _fusion_weights(fusion_weights, list(experiment.modalities))
    outcomes = _run(_systems(plan, poolings, weights), plan, targets, ks, progress)

    groups = dict.fromkeys((setting.modality, setting.pooling) for setting in outcomes)
    settings = [Setting._make((*group, *arm)) for group in groups for arm in product(methods, ks)]
    galleries = [one for one, _ in by_modality(gallery, probes).values()]
    protocol = remarks.facts_of(experiment, galleries, targets, weights, rng)
    protocol["seconds"] = time.perf_counter() - started
    notes += remarks.notes_on(protocol, outcomes, targets)
    return Report(experiment, settings, outcomes, targets, protocol, notes, eer)


def _rates(values: Any, name: str) -> list[float]:
    if values is None:
        return []
    return [_checks.rate(one, name) for one in _checks.several(values, name)]


def _plan(
    experiment: Experiment, methods: list[str], ks: list[int], targets: Targets, split_tar: bool
) -> Plan:
    comparison = experiment.comparison
    if targets.fpir:
        experiment.require_open_set()
    if split_tar and not (targets.far and experiment.splits):
        raise ValueError("split_tar needs splits, and at least one far")
    arms = list(dict.fromkeys(_arm(name, k) for name, k in product(methods, ks)))
    subjects = len(comparison.gallery.subjects)
    rank = min(targets.rank, subjects)
    require_memory(
        8 * len(comparison) * (6 * len(arms) + 9 * max(ks) + 6 * rank),
        f"measuring {len(arms):,} settings, with k up to {max(ks):,} and rank {rank:,},",
        "ask for fewer settings, a smaller k or a smaller rank",
    )
    far = tail_depth(max(targets.far), len(comparison) * subjects) if targets.far else None
    return Plan(experiment, arms, rank, far, split_tar)


def _arm(method: str, k: int) -> Arm:
    return Arm(method, 1 if method in WITHOUT_K else k)


def _fusion_weights(given: Mapping[str, float] | None, names: list[str]) -> dict[str, float]:
    if given is None:
        return dict.fromkeys(names, 1 / len(names)) if len(names) > 1 else {}
    if len(names) < 2 or not isinstance(given, Mapping) or set(given) != set(names):
        raise ValueError("fusion_weights needs several modalities, and one weight for each by name")
    weights = {name: _checks.number(given[name], f"the weight of {name}") for name in names}
    if min(weights.values()) < 0 or not (total := sum(weights.values())):
        raise ValueError("fusion weights cannot be negative, or all 0")
    return {name: weight / total for name, weight in weights.items()}


def _systems(
    plan: Plan, poolings: list[dict[str, Any]], weights: dict[str, float]
) -> Iterator[System]:
    for of_modality in poolings:
        for modality, pooling in of_modality.items():
            yield from systems(plan, modality, pooling)
        if weights:
            yield from fused_systems(plan, of_modality, weights)


def _run(
    all_systems: Iterator[System], plan: Plan, targets: Targets, ks: list[int], progress: bool
) -> dict[Setting, Outcome]:
    outcomes: dict[Setting, Outcome] = {}
    with tqdm(desc="Scoring", unit=" galleries", disable=not progress, leave=False, delay=1) as bar:
        for system in all_systems:
            measured = measure_system(system, plan, targets, bar.update)
            outcomes |= {
                Setting(system.modality, str(system.pooling), arm.method, k): outcome
                for arm, outcome in zip(system.arms, measured, strict=True)
                for k in ks
                if _arm(arm.method, k) == arm
            }
    return outcomes
