"""The result of `measure_lists`, as text, HTML and JSON."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from localscore._display.groups import gap, ranges
from localscore._display.table import Part, Table, as_html, as_text
from localscore._display.text import percent, target
from localscore._types import Floats
from localscore.io.containers import ScoreLists
from localscore.metrics import Cost, Curve, FoldAccuracy, GroupErrors, OperatingPoint

_RANKS = (1, 5, 10, 20)


@dataclass(frozen=True, eq=False, repr=False)
class ListResult:
    """What `measure_lists` finds. What the scores do not allow is empty, or None.

    Attributes:
        lists: The scores.
        settings: The rule, rank, direction and cost function that were used.
        verification: TAR at each target FAR and each threshold, among acquired comparisons.
        roc: The whole trade-off, among acquired comparisons.
        min_dcf: The lowest detection cost.
        actual_dcf: The cost if the scores are taken for natural log-likelihood ratios.
        cllr: Their log-likelihood-ratio cost. Distances have neither of these two.
        identification: FNIR at each target FPIR and each threshold. A failure is a miss.
        open_set: The whole open-set trade-off.
        cmc: The share of mated probes whose subject is within each rank, rank 1 first.
        folds: The cross-validated accuracy. A failure is a rejection.
        groups: Each group's rates, at each threshold of ``verification``.
    """

    lists: ScoreLists
    settings: dict[str, Any]
    verification: list[OperatingPoint]
    roc: Curve
    min_dcf: Cost
    actual_dcf: Cost | None
    cllr: float | None
    identification: list[OperatingPoint] = field(default_factory=list)
    open_set: Curve | None = None
    cmc: Floats | None = None
    folds: FoldAccuracy | None = None
    groups: list[GroupErrors] = field(default_factory=list)

    @property
    def eer(self) -> float:
        """The equal error rate."""
        return self.roc.equal_error_rate()

    @property
    def tar_with_failures(self) -> list[float]:
        """Each TAR of ``verification``, if a genuine failure to acquire counts as a rejection."""
        failed = self.lists.genuine_failures
        return [float(point.hits / (point.positives + failed)) for point in self.verification]

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints, with rates as fractions."""
        lists = self.lists
        failures = lists.genuine_failures + lists.impostor_failures
        return {
            "genuine": len(lists.genuine),
            "impostor": len(lists.impostor),
            "attacks": lists.trials.attacks if lists.trials else 0,
            "failures_to_acquire": {
                "genuine": lists.genuine_failures,
                "impostor": lists.impostor_failures,
                "rate": failures / (failures + len(lists.genuine) + len(lists.impostor)),
            },
            "eer": self.eer,
            "min_dcf": self.min_dcf.value,
            "min_dcf_threshold": self.min_dcf.threshold,
            "actual_dcf": self.actual_dcf and self.actual_dcf.value,
            "cllr": self.cllr,
            "tar": [
                vars(point) | {"value_with_failures": share}
                for point, share in zip(self.verification, self.tar_with_failures, strict=True)
            ],
            "fnir": [vars(point) for point in self.identification],
            "cmc": self.cmc,
            "accuracy": self.folds and self.folds.value,
            "folds": self.folds and vars(self.folds),
            "groups": [
                {"target": point.target, "threshold": found.threshold}
                | {"far": vars(found.far), "frr": vars(found.frr)}
                for point, found in zip(self.verification, self.groups, strict=False)
            ],
            **self.settings,
        }

    def __repr__(self) -> str:
        return as_text(self._parts())

    def _repr_html_(self) -> str:
        return as_html(self._parts())

    def _parts(self) -> Iterator[Part]:
        trials = self.lists.trials
        yield "\n".join(self._headlines())
        columns = _columns(self.verification, "TAR", "FAR", "True accepts")
        if self.lists.genuine_failures or self.lists.impostor_failures:
            columns["TAR % with failures"] = list(map(percent, self.tar_with_failures))
        yield Table(columns)
        if self.identification:
            hits = f"Identified within rank {self.settings['rank']}"
            yield Table(_columns(self.identification, "FNIR", "FPIR", hits))
        if self.cmc is not None:
            ranks = [r for r in sorted({*_RANKS, self.settings["rank"]}) if r <= len(self.cmc)]
            shares = (f"rank {rank} {percent(self.cmc[rank - 1])}%" for rank in ranks)
            yield f"CMC by subject: {', '.join(shares)}"
        elif trials and trials.ids is None and trials.subjects is not None:
            yield "No CMC or FNIR: the file does not compare each probe with each model once."
        for point, found in zip(self.verification, self.groups, strict=False):
            cells = {"FRR % (95% interval)": found.frr, "FAR % (95% interval)": found.far}
            yield Table(
                {"Group": found.far.groups.tolist()} | {n: ranges(r) for n, r in cells.items()},
                f"Each group at the one threshold {threshold_name(point)}",
            )
            yield f"{gap('FRR', found.frr)}\n{gap('FAR', found.far)}"
        if self.groups and trials and trials.ids is None and trials.subjects is None:
            yield "With no ids, these intervals take trials as independent, and are too narrow."
        if not all(point.resolved for point in self.verification + self.identification):
            yield "* Too few negatives to resolve this target."

    def _headlines(self) -> Iterator[str]:
        lists = self.lists
        yield f"{len(lists.genuine):,} genuine and {len(lists.impostor):,} impostor scores"
        if lists.genuine_failures or lists.impostor_failures:
            yield (
                f"Failures to acquire: {lists.genuine_failures:,} genuine and "
                f"{lists.impostor_failures:,} impostor, in addition"
            )
        if lists.trials and lists.trials.attacks:
            yield f"Presentation attacks: {lists.trials.attacks:,}, left out"
        if folds := self.folds:
            yield (
                f"Accuracy {percent(folds.value)}% over {len(folds.accuracies)} folds (standard "
                f"deviation {percent(folds.deviation)}, standard error "
                f"{percent(folds.standard_error)})"
            )
        yield f"EER {percent(self.eer)}%"
        costs = "{prior:g} (a miss costs {miss_cost:g}, and a false alarm {false_alarm_cost:g})"
        yield f"minDCF {self.min_dcf.value:.4f} at a prior of {costs.format(**self.settings)}"
        if self.actual_dcf is not None:
            yield (
                f"Actual DCF {self.actual_dcf.value:.4f} and Cllr {self.cllr:.4f}, which mean "
                "something only if the scores are log-likelihood ratios"
            )


def threshold_name(point: OperatingPoint) -> str:
    """Words that follow "the threshold": its value, or the target that set it."""
    return f"{point.threshold:g}" if math.isnan(point.target) else f"for {target(point.target)} FAR"


def _columns(points: list[OperatingPoint], value: str, false: str, hits: str) -> dict[str, Any]:
    return {
        f"Target {false}": [
            "–" if math.isnan(p.target) else target(p.target) + ("" if p.resolved else " *")
            for p in points
        ],
        f"{value} %": [percent(p.value) for p in points],
        # Every digit: a threshold rounded down would accept the impostor who set it.
        "Threshold": [repr(float(p.threshold)) for p in points],
        f"Achieved {false}": [target(p.achieved) for p in points],
        hits: [f"{p.hits}/{p.positives}" for p in points],
        "False accepts": [f"{p.false_accepts}/{p.negatives}" for p in points],
    }
