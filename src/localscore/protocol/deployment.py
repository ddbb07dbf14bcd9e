"""What a setting would do in use: its calibrated thresholds, and the rates at a fixed one.

The probes play strangers against the whole gallery, exactly as in ``Gallery.calibrate``. Where they
are to be enrolled as well, that larger gallery is calibrated on its own samples.
"""

from collections.abc import Sequence

from localscore._types import Ints
from localscore.metrics.base import Metric
from localscore.protocol.fusion import FusedLoop
from localscore.protocol.outcomes import Outcome, Targets
from localscore.scoring.calibration.negatives import Negatives
from localscore.scoring.calibration.strangers import Cast, rehearse_strangers
from localscore.scoring.calibration.thresholds import rehearsed, threshold_at
from localscore.scoring.enrolled import Enrolled
from localscore.scoring.loop import Loop

_AUDITED_RATE = 0.01  # Sets how many strangers play in an audit that has no targets.


def add_thresholds(
    outcomes: list[Outcome], loop: Loop | FusedLoop, person: Ints, metrics: Sequence[Metric],
    targets: Targets, fixed: float | None, deployed: Enrolled | None,
) -> None:  # fmt: skip
    """Fill in each arm's thresholds or its refusals, and its audit of a ``fixed`` threshold."""
    gallery = loop.comparisons[0].gallery if deployed is None else deployed
    audited = [_AUDITED_RATE] * (fixed is not None)
    subjects, casts = len(gallery.subjects), {}
    if fpir := targets.fpir or audited:
        casts["FPIR"] = Cast.for_fpir(min(fpir))
    if audited:
        casts["any FAR"] = Cast.for_any_far(subjects)
    if far := targets.far or audited:
        casts["FAR"] = Cast.for_far(min(far), subjects)._replace(far=max(far))
    try:
        if deployed is None:
            played = rehearse_strangers(
                loop.comparisons, person, loop.again, list(casts.values()), loop.depends_on_others,
                loop.as_strangers,
            )  # fmt: skip
        elif isinstance(loop, Loop):
            played = rehearsed(deployed, loop.shared, list(casts.values()))
        else:
            raise ValueError("fused modalities need a separate gallery and probes")
    except ValueError as error:  # Such as a k too large for the gallery less a subject.
        for outcome in outcomes:
            outcome.refusals.append(str(error))
        return
    kinds = [(metric.false_rate, target) for metric in metrics for target in metric.targets]
    for arm, outcome in enumerate(outcomes):
        negatives = {kind: found[arm] for kind, found in zip(casts, played, strict=True)}
        for (kind, target), reading in zip(kinds, outcome.readings, strict=True):
            if kind in negatives and target:
                found = threshold_at(target, None, negatives[kind])
                reading.threshold = found.value
                outcome.refusals += [found.refusal] * bool(found.refusal)
                if isinstance(loop, Loop):
                    reading.distance = loop.arms[arm].distance(gallery, found.value)
        if fixed is not None:
            outcome.audit = _audit(loop, arm, negatives, targets.rank, fixed)
            if deployed is not None and loop.arms[arm].method.learns:
                outcome.audit |= {"fnir": None, "tar": None}  # The half's fit has another scale.


def _audit(
    loop: Loop | FusedLoop, arm: int, negatives: dict[str, Negatives], rank: int, fixed: float
) -> dict[str, float | None]:
    summary, boost = loop.whole.summary, loop.whole.boosts[arm]
    far = negatives["FAR"].share_above(fixed)
    return {
        "threshold": fixed,
        "fnir": float((summary.genuine(boost, rank) <= fixed).mean()),
        "fpir": negatives["FPIR"].share_above(fixed),
        "tar": float((summary.genuine(boost) > fixed).mean()),
        "far": negatives["any FAR"].share_above(fixed) if far is None else far,
    }
