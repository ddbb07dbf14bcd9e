"""Thresholds that admit a chosen share of people who were never enrolled."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from localscore import _checks
from localscore._display import text
from localscore._display.text import target
from localscore._labels import UNKNOWN, people_of, positions
from localscore._types import Array, Bools, Floats
from localscore.scoring.calibration.negatives import Negatives, Survival, UnresolvedError
from localscore.scoring.calibration.strangers import Cast, rehearse_strangers
from localscore.scoring.comparison import Comparison
from localscore.scoring.enrolled import Enrolled, EnrolledEmbeddings
from localscore.scoring.loop import Loop, Pass
from localscore.scoring.poolings.base import Pooling
from localscore.scoring.scorer import Scoring


@dataclass(frozen=True)
class FalseRates:
    """The false rates to calibrate for. With ``confidence``, they are upper bounds."""

    fpir: float | None = 0.01
    far: float | None = None
    confidence: float | None = None

    def __post_init__(self) -> None:
        for name, rate in vars(self).items():
            object.__setattr__(self, name, None if rate is None else _checks.rate(rate, name))
        if self.fpir is None and self.far is None:
            raise ValueError("calibrating needs a target: give fpir, far or both")


class Probes(NamedTuple):
    """Labelled probes that play strangers, as the gallery's ``accept`` returned them."""

    values: Any
    labels: Array


@dataclass(frozen=True, eq=False)
class Decisions:
    """Who each probe is taken to be. Every field has shape (probes,).

    Attributes:
        accepted: Whether the score is strictly above the calibrated threshold.
        labels: The subject where accepted, and "unknown" elsewhere. Among integer labels, this is
            an array of objects.
        scores: The top subject's score, or the claimed one's.
        p_values: The share of strangers who would score as high.
        probabilities: With ``learned``, the chance that the probe is that top or claimed subject,
            accepted or not. None with other methods, and after a fallback.
    """

    accepted: Bools
    labels: Array
    scores: Floats
    p_values: Floats
    probabilities: Floats | None = None


@dataclass(frozen=True, eq=False)
class Threshold:
    """One calibrated threshold, with the strangers' scores behind it; or why there is none."""

    value: float | None = None
    survival: Survival | None = None
    refusal: str = ""
    distance: float | None = None

    def __str__(self) -> str:
        return text.threshold(self.value, self.distance)

    def decide(self, labels: Array, scores: Floats) -> Decisions:
        """Accept each subject whose score passes."""
        if self.value is None or self.survival is None:
            raise UnresolvedError(f"no decision can be made: {self.refusal}")
        accepted = scores > self.value
        names = np.where(
            accepted, labels if labels.dtype.kind == "U" else labels.astype(object), UNKNOWN
        )
        return Decisions(accepted, names, scores, self.survival(scores))


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """A gallery's thresholds. They hold only for its ``method``, ``pooling`` and ``k``.

    Attributes:
        scoring: Those three settings.
        targets: The ``fpir``, ``far`` and ``confidence`` that were asked for.
        identification: The threshold for ``fpir``, with what gives its p-values.
        verification: The same for ``far``.
        subjects: How many subjects were enrolled when the thresholds were set.
        samples: And how many samples.
    """

    scoring: Scoring
    targets: FalseRates
    identification: Threshold
    verification: Threshold
    subjects: int
    samples: int

    @property
    def threshold(self) -> float | None:
        """``identify`` accepts a top score strictly above this. None without a resolved FPIR."""
        return self.identification.value

    @property
    def far_threshold(self) -> float | None:
        """``authenticate`` accepts a score strictly above this. None without a resolved FAR."""
        return self.verification.value

    @property
    def distance(self) -> float | None:
        """`threshold` as a distance to stay under, for the ``baseline`` under ``euclidean``."""
        return self.identification.distance

    def asked(self) -> dict[str, Threshold]:
        """The thresholds that have a target, under names such as "FPIR 1%"."""
        rates = {"FPIR": self.targets.fpir, "FAR": self.targets.far}
        pairs = zip(rates.items(), (self.identification, self.verification), strict=True)
        return {f"{name} {target(rate)}": one for (name, rate), one in pairs if rate}

    def refusals(self) -> list[str]:
        """Why any target has no threshold."""
        return [one.refusal for one in self.asked().values() if one.refusal]

    def to_dict(self) -> dict[str, Any]:
        """The targets and thresholds as plain values."""
        thresholds = {"threshold": self.threshold, "far_threshold": self.far_threshold}
        thresholds |= {"distance": self.distance, "far_distance": self.verification.distance}
        return vars(self.targets) | thresholds | {"refusals": self.refusals()}

    def __repr__(self) -> str:
        found = (one.refusal or f"{name} above {one}" for name, one in self.asked().items())
        sure = self.targets.confidence
        holds = f"with {target(sure)} confidence" if sure else "on average"
        return f"<Calibration of {self.scoring}, {holds}: {'; '.join(found)}>"


def _strangers(gallery: Enrolled, pooling: Pooling, probes: Probes | None) -> Comparison:
    if probes is not None:
        mates = positions(gallery.subjects, probes.labels, "probe_labels")
        return Comparison(gallery, probes.values, mates)
    if not isinstance(gallery, EnrolledEmbeddings):
        reason = "a score matrix has no scores between its own samples"
    elif gallery.sources is not None:
        reason = "a clustered gallery keeps only centroids, which score unlike probes"
    elif not pooling.from_samples:
        reason = "templates come from another model than the gallery's samples"
    else:
        return Comparison(gallery, gallery.samples, gallery.owner)
    raise UnresolvedError(
        f"{reason}; calibrate with labelled probes (probes= and probe_labels=, or "
        "--calibration-probes)"
    )


def rehearsed(
    gallery: Enrolled, shared: Pass, casts: list[Cast], probes: Probes | None = None
) -> list[list[Negatives]]:
    """Each cast's negatives for each arm, from the probes or else the gallery's own samples."""
    comparison = _strangers(gallery, shared.pooling, probes)
    mates = comparison.mates
    played = rehearse_strangers(
        [comparison], mates if probes is None else people_of(probes.labels, mates >= 0)[0],
        lambda staged, far: Loop(staged[0], shared, far=far, depth=1).whole, casts,
        shared.depends_on_others,
    )  # fmt: skip
    if probes is not None:
        return played
    weights = [arm.method.weights * (not arm.fitted(gallery).fallback) for arm in shared.arms]
    return [[replace(n, fitted=w) for n, w in zip(one, weights, strict=True)] for one in played]


def require_named(subjects: Array) -> None:
    """Refuse the label that rejected probes get."""
    if subjects.dtype.kind == "U" and UNKNOWN in subjects:
        raise UnresolvedError(
            f"the label {UNKNOWN!r} is for rejected probes, so a calibrated gallery cannot hold it"
        )


def threshold_at(rate: float, confidence: float | None, *negatives: Negatives) -> Threshold:
    """The threshold of the first negatives. Any others give the p-values of lower scores."""
    try:
        value = negatives[0].threshold(rate, confidence)
    except UnresolvedError as error:
        return Threshold(refusal=str(error))
    survival = negatives[0].survival()
    for coarse in negatives[1:]:
        survival = survival.continued(coarse.survival())
    return Threshold(value, survival)


def calibrate(
    gallery: Enrolled, scoring: Scoring, targets: FalseRates, probes: Probes | None
) -> Calibration:
    """Set the thresholds on the whole gallery. One that cannot be had holds the reason."""
    fpir, far, confidence = targets.fpir, targets.far, targets.confidence
    subjects = len(gallery.subjects)
    found = [
        Threshold(refusal=f"the gallery has no {name}; calibrate it with one")
        for name in ("fpir", "far")
    ]
    casts = [Cast.for_fpir(fpir)] if fpir else []
    if far:
        casts += [Cast.for_far(far, subjects), Cast.for_any_far(subjects)]
    shared = Pass(scoring.pooling, {scoring.method: [scoring.k]})
    try:
        require_named(gallery.subjects)
        negatives = rehearsed(gallery, shared, casts, probes)
    except ValueError as error:  # Such as a k too large for the gallery less a subject.
        found = [Threshold(refusal=str(error))] * 2
    else:
        if fpir:
            found[0] = threshold_at(fpir, confidence, negatives[0][0])
        if far:
            found[1] = threshold_at(far, confidence, negatives[-2][0], negatives[-1][0])
    found = [replace(one, distance=scoring.distance(gallery, one.value)) for one in found]
    return Calibration(scoring, targets, found[0], found[1], subjects, len(gallery))
