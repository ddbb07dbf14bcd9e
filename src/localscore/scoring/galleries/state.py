"""All that a gallery holds at one moment, and how each change affects its thresholds."""

from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np

from localscore._types import Array
from localscore.scoring.calibration.thresholds import Calibration, FalseRates, Probes, calibrate
from localscore.scoring.enrolled import Enrolled
from localscore.scoring.scorer import Scoring

E = TypeVar("E", bound=Enrolled)

_SMALL_GROWTH = 1.01  # FPIR grows no faster than the gallery, so this much can wait.


@dataclass(frozen=True, eq=False)
class State(Generic[E]):
    """A gallery's contents. A change makes a new one, so each call sees one of them whole.

    Attributes:
        enrolled: The samples, and what was fitted on them.
        scoring: The default method, pooling and k.
        targets: The false rates to keep, or None if the gallery was never calibrated.
        probes: The strangers to calibrate on, or None for the gallery's own samples.
        calibration: The thresholds, or None while they have to be set again.
    """

    enrolled: E
    scoring: Scoring
    targets: FalseRates | None = None
    probes: Probes | None = None
    calibration: Calibration | None = None

    def calibrated(self) -> Self:
        """This state, with thresholds that belong to it if it has targets."""
        if self.targets is None or self.calibration is not None:
            return self
        found = calibrate(self.enrolled, self.scoring, self.targets, self.probes)
        return replace(self, calibration=found)

    def without_fits(self) -> Self:
        """The state in which weights will be fitted anew, and thresholds set again."""
        return replace(self, enrolled=self.enrolled.without_fits(), calibration=None)

    def using(self, scoring: Scoring) -> Self:
        """The state with other settings, to which the old thresholds never apply."""
        return self if scoring == self.scoring else replace(self, scoring=scoring, calibration=None)

    def grown(self, enrolled: E) -> Self:
        """The state with more samples."""
        last = self.calibration
        waits = (
            last is not None
            and len(enrolled) < _SMALL_GROWTH * last.samples
            and len(enrolled.subjects) < _SMALL_GROWTH * last.subjects
            and not last.refusals()
            and not self.scoring.pooling.needs.others
        )
        return self._holding(enrolled, last if waits else None)

    def without(self, labels: Array) -> Self:
        """The state with no trace of some subjects, in its samples, probes or method."""
        if not (present := ~np.isin(self.enrolled.subjects, labels)).any():
            raise ValueError("a gallery cannot be left empty; keep at least one subject")
        probes = self.probes
        if probes is not None:
            kept = ~np.isin(probes.labels, labels)
            probes = Probes(probes.values[kept], probes.labels[kept])
        state = replace(self, probes=probes)._holding(self.enrolled.only(present), None)
        if (method := self.scoring.method.without(labels)) == self.scoring.method:
            return state
        return state.using(self.scoring._replace(method=method)).without_fits()

    def _holding(self, enrolled: E, calibration: Calibration | None) -> Self:
        """Fitted weights stay, unless the thresholds that go with them are to be set again."""
        if self.targets is None or calibration is not None:
            enrolled.fits.update(self.enrolled.fits.copy())
        return replace(self, enrolled=enrolled, calibration=calibration)
