"""``evaluate``: every pooling, method and k, under the paper's open-set protocol."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from localscore import _checks
from localscore._machine import require_memory
from localscore._types import Seed
from localscore.metrics import table
from localscore.metrics.base import Metric
from localscore.metrics.equal_error import Eer
from localscore.metrics.rank import Rank
from localscore.metrics.thresholds import RULES
from localscore.protocol import notes, weighting
from localscore.protocol.bootstrap import tail_depth
from localscore.protocol.deployment import add_thresholds
from localscore.protocol.experiment import FUSED, Experiment, by_modality
from localscore.protocol.fusion import FusedLoop, Fusion, checked_weights
from localscore.protocol.outcomes import Setting, Targets
from localscore.protocol.recommendation import complexity
from localscore.protocol.report import Report, Source
from localscore.protocol.series import Series
from localscore.scoring.enrolled import Enrolled
from localscore.scoring.galleries.base import BaseGallery
from localscore.scoring.loop import Loop, passes
from localscore.scoring.methods import METHODS
from localscore.scoring.methods.base import Baseline, Method
from localscore.scoring.poolings import POOLINGS
from localscore.scoring.poolings.base import Pooling, checked_pooling

if TYPE_CHECKING:
    from localscore.recognizability import Weighting

USUAL_METHODS = ("baseline", "localscore", "fitted", "learned")
_MOST_WORK = 6e12
"""The most multiplications that a method which was not asked for may take: two minutes' worth."""


def evaluate(
    gallery: BaseGallery[Any] | Mapping[str, BaseGallery[Any]],
    probes: ArrayLike | Mapping[str, ArrayLike],
    probe_labels: ArrayLike,
    *,
    pooling: str | Pooling | Iterable[str | Pooling] | None = None,
    method: str | Method | Iterable[str | Method] | None = None,
    k: int | Iterable[int] | None = None,
    fpir: float | Iterable[float] | None = (0.01, 0.05),
    far: float | Iterable[float] | None = (1e-3, 1e-2),
    metric: str | Metric | Iterable[str | Metric] | None = None,
    threshold: float | None = None,
    deployed: BaseGallery[Any] | Mapping[str, BaseGallery[Any]] | None = None,
    rank: int = 1,
    rule: str = "strict",
    splits: int | Iterable[ArrayLike] | None = None,
    non_mated: float = 0.2,
    split_tar: bool = False,
    eer: bool = False,
    timed: bool = False,
    probe_cameras: ArrayLike | None = None,
    allow_overlap: bool = False,
    fusion_weights: Mapping[str, float] | None = None,
    recognizability: "Weighting | None" = None,
    probe_templates: ArrayLike | None = None,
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
        pooling: One or several, as in ``Gallery.score``; the gallery's own by default.
        method: One or several, as in ``Gallery.score``. By default ``baseline``, ``localscore``,
            ``fitted``, ``learned`` unless it would take minutes, and the gallery's own; with a
            ``threshold``, only the gallery's own.
        k: One or several; the gallery's own by default. Poolings, methods and ks are crossed.
        fpir: The targets for FNIR, or None for no open-set search.
        far: The targets for TAR, or None.
        metric: Further metrics, such as a ``metrics.Statistic`` of your own.
        threshold: A fixed threshold to check. ``Report.audit`` gives the rates at it.
        deployed: The gallery that thresholds are for, if ``gallery`` and ``probes`` are halves of
            one that you will enrol whole. Its own samples then play the strangers.
        rank: The worst rank at which a mate counts as found.
        rule: The threshold rule: ``strict``, ``inclusive`` or ``nearest``.
        splits: A count, or one list of leaving labels for each split. By default 50, or none if
            some probes are non-mated already.
        non_mated: The share of the probes' subjects that leaves in a split, rounded down.
        split_tar: Also measure TAR in each split, for Tab. 7. Each split is then scored afresh.
        eer: Also measure the equal error rate, which takes a pass for each setting.
        timed: Also time a warm search of all the probes, as in Tab. 1. It is the protocol's
            ``search_seconds``.
        probe_cameras: (probes,) camera ids. A probe ignores its own subject's samples from its own
            camera, and is dropped if that leaves none, or if its label is −1.
        allow_overlap: Accept probes that are also gallery samples, or a head fitted on those.
        fusion_weights: Each modality's weight in the sum of z-normalised scores; equal by default.
        recognizability: Filters and weights the gallery's samples, and probe templates.
        probe_templates: (probes,) ids. Probes that share one are aggregated into one probe.
        rng: Seeds the splits and the bootstrap.
        progress: Show a progress bar on standard error.
        copy: False shares the probes with the report, whose curves read them when first asked for.

    Returns:
        The rates, gains and thresholds of every setting.

    Examples:
        >>> import localscore as ls
        >>> x, y = ls.sim.demo_embeddings()
        >>> half = ls.protocol.enrol_half(x, y)
        >>> gallery = ls.Gallery(x[half], y[half])
        >>> report = ls.evaluate(gallery, x[~half], y[~half], method="localscore", fpir=0.01)
        >>> report.gains()["verdict"][0]
        'helps'
    """
    started = time.perf_counter()
    targets = Targets(
        _rates(fpir, "fpir"), _rates(far, "far"), _checks.count(rank, "rank"),
        _checks.choice(rule, "rule", RULES),
    )  # fmt: skip
    more = [Rank(tuple(sorted({1, targets.rank}))), *[Eer()] * eer]
    more += [] if metric is None else table.METRICS.several(metric)
    metrics = table.chosen(targets.fpir, targets.far, targets.rank, rule, more)
    fixed = None if threshold is None else _checks.number(threshold, "threshold")
    own = {name: one.scoring for name, (one, _) in by_modality(gallery, probes).items()}
    first = next(iter(own.values()))
    usual = [name for name in USUAL_METHODS if fixed is None] + [first.method]
    asked = usual if method is None else method
    asked = asked if isinstance(asked, Iterable) and not isinstance(asked, str) else [asked]
    methods = METHODS.several([first.own(one) for one in asked])
    ks = [_checks.count(one, "k") for one in _checks.several(first.k if k is None else k, "k")]

    said: list[str] = []
    if recognizability is not None:
        gallery, said = weighting.weighted_gallery(gallery, recognizability, allow_overlap)
        if deployed is not None:
            deployed = weighting.weighted_gallery(deployed, recognizability, True)[0]
    if probe_templates is not None:
        probes, probe_labels, probe_cameras, note = weighting.probe_templates_of(
            probes, probe_labels, probe_cameras, probe_templates, recognizability
        )
        said += note
    open_set = any(one.needs.strangers for one in metrics)
    experiment = Experiment(
        gallery, probes, probe_labels, probe_cameras=probe_cameras, non_mated=non_mated,
        splits=splits if open_set or split_tar else 0, allow_overlap=allow_overlap, rng=rng,
        copy=copy,
    )  # fmt: skip
    experiment.checked_k(max(ks))
    if open_set:
        experiment.require_open_set()
    if split_tar and not (targets.far and experiment.splits):
        raise ValueError("split_tar needs splits, and at least one far")
    for one in methods:
        for comparison in () if allow_overlap else experiment.modalities.values():
            one.check_others(comparison.probes, experiment.labels, "probes")
    if method is None:
        slow = [
            one for one in methods if one != first.method and _work(one, experiment) > _MOST_WORK
        ]
        methods = [one for one in methods if one not in slow]
        said += [
            f"{one} was left out, as fitting it to every split would take minutes or more. Ask for "
            f"it by name, with few splits (--method baseline,{one} --splits 5)."
            for one in slow
        ]
    poolings = [
        {
            name: checked_pooling(one or own[name].pooling, comparison.gallery)
            for name, comparison in experiment.modalities.items()
        }
        for one in ([None] if pooling is None else POOLINGS.several(pooling))
    ]
    weights = checked_weights(fusion_weights, list(experiment.modalities))
    fusions = [Fusion(experiment, one, weights) if weights else None for one in poolings]
    every = list(dict.fromkeys([Baseline(), *methods]))
    loops = list(_loops(experiment, poolings, fusions, every, ks, metrics, targets.rank, split_tar))

    whole = _deployed(deployed, experiment)
    source, outcomes, once = Source(experiment), {}, {}
    steps = len(loops) * max(len(experiment.splits), 1)
    with tqdm(total=steps, unit=" galleries", disable=not progress, leave=False, delay=1) as bar:
        for group, make in loops:
            loop = make()
            bar.set_description(", ".join(dict.fromkeys(str(a.method) for a in loop.arms)), False)
            series = Series(loop, len(experiment.splits), metrics, targets)
            found = series.measured(split_tar, bar.update)
            add_thresholds(
                found, loop, experiment.person, metrics, targets, fixed, whole.get(group[0])
            )
            for arm, (one, _, its_k) in enumerate(loop.arms):
                found[arm].complexity = complexity(loop.arms[arm])
                once[Setting(*group, str(one), its_k)] = found[arm]
                for setting in (
                    Setting(*group, str(one), k) for k in ([its_k] if one.uses_k else ks)
                ):
                    outcomes[setting], source.arms[setting] = found[arm], (series, arm)

    groups = dict.fromkeys((setting.modality, setting.pooling) for setting in outcomes)
    names = [str(one) for one in methods]
    settings = [Setting._make((*group, *arm)) for group in groups for arm in product(names, ks)]
    pairs = by_modality(gallery, probes).values()
    facts = notes.facts_of(experiment, [one for one, _ in pairs], targets, weights, rng)
    facts["fusion_scales"] = {
        one.name: dict(zip(weights, one.scales(None), strict=True)) for one in fusions if one
    } or None
    facts["false_rate"] = metrics[0].false_rate or ""
    facts["deployed_samples"] = len(whole[FUSED]) if whole else None
    facts["aggregated"] = recognizability is not None or probe_templates is not None
    facts["methods_with_data"] = [
        str(one) for one in methods if str(one) in METHODS and one != METHODS.resolve(str(one))
    ]
    facts["seconds"] = time.perf_counter() - started
    if timed:
        facts["search_seconds"] = sum(_search_seconds(*pair, ks[0]) for pair in pairs)
    columns = [column for one in metrics for column in one.columns()]
    said += notes.notes_on(facts, once, columns)
    without_k = [str(one) for one in every if not one.uses_k]
    return Report(settings, outcomes, columns, targets, facts, said, without_k, source)


def _rates(values: Any, name: str) -> list[float]:
    if values is None:
        return []
    return [_checks.rate(one, name) for one in _checks.several(values, name)]


def _deployed(given: Any, experiment: Experiment) -> dict[str, Enrolled]:
    """Each modality's gallery to deploy, and the first for their fusion too."""
    if given is None:
        return {}
    named = dict(given) if isinstance(given, Mapping) else {"": given}
    if named.keys() != experiment.modalities.keys() or not all(
        isinstance(one, BaseGallery) for one in named.values()
    ):
        raise ValueError("deployed must be a gallery, or a dict of them, just as gallery is")
    whole = {name: one.enrolled for name, one in named.items()}
    return whole | {FUSED: next(iter(whole.values()))}


def _work(method: Method, experiment: Experiment) -> float:
    each = sum(method.work(one.gallery, len(one)) for one in experiment.modalities.values())
    return each * (len(experiment.splits) + 1) * min(len(experiment.modalities), 2)


def _loops(
    experiment: Experiment, poolings: list[dict[str, Pooling]], fusions: list[Fusion | None],
    methods: list[Method], ks: list[int], metrics: list[Metric], rank: int, split_tar: bool,
) -> Iterator[tuple[tuple[str, str], Callable[[], Loop | FusedLoop]]]:  # fmt: skip
    """Each pass over the scores, under the names of its modality and pooling."""
    probes, subjects = len(experiment.comparison), len(experiment.comparison.gallery.subjects)
    arms, rank = sum(len(ks) if one.uses_k else 1 for one in methods), min(rank, subjects)
    require_memory(
        8 * probes * (6 * arms + 9 * max(ks) + 6 * rank),
        f"measuring {arms:,} settings, with k up to {max(ks):,} and rank {rank:,},",
        "ask for fewer settings, a smaller k or a smaller rank",
    )
    far = table.deepest_far(metrics)
    far = far and tail_depth(far, probes * subjects)
    for of_modality, fusion in zip(poolings, fusions, strict=True):
        for modality, pooling in of_modality.items():
            comparison, shared = experiment.modalities[modality], passes(pooling, methods, ks)
            for one in shared:
                loop = partial(
                    Loop,
                    comparison,
                    one,
                    experiment.splits,
                    far=far,
                    depth=rank + 1,
                    split_far=split_tar,
                    strangers=True,
                )
                yield (modality, str(pooling)), loop
        if fusion is not None:
            for arm in (arm for one in shared for arm in one.arms):
                yield (FUSED, fusion.name), partial(FusedLoop, fusion, arm, far, split_tar)


def _search_seconds(gallery: BaseGallery[Any], probes: ArrayLike, k: int) -> float:
    times: list[float] = []
    while len(times) < 2 or (len(times) < 10 and sum(times) < 0.2):
        started = time.perf_counter()
        gallery.search(probes, k=k, method="localscore")
        times.append(time.perf_counter() - started)
    return min(times)
