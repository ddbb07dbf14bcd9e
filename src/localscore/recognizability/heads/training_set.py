"""The samples and targets that either kind of head learns from, and folds of identities."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._types import Array, Bools, Floats, Ints, Seed
from localscore.recognizability import geometry
from localscore.recognizability.sigmoid import Calibration

MIN_IDENTITIES = 3


@dataclass(frozen=True)
class TrainingSet:
    """Usable rows, with their identities and their CCS and CCAS in shape (rows, 2)."""

    rows: Ints
    identities: Array
    targets: Floats
    calibration: Calibration | None

    @classmethod
    def of(
        cls,
        embeddings: ArrayLike,
        labels: ArrayLike,
        gallery: ArrayLike | None,
        gallery_labels: ArrayLike | None,
        leave_one_out: bool,
        calibrate: bool,
    ) -> "TrainingSet":
        """Label the samples, and keep those whose CCS means something."""
        true = geometry.labels(
            embeddings,
            labels,
            gallery=gallery,
            gallery_labels=gallery_labels,
            leave_one_out=leave_one_out,
        )
        rows = np.flatnonzero(true.usable)
        identities = _checks.labels(labels)[rows]
        if (found := len(np.unique(identities))) < MIN_IDENTITIES:
            needs = "two or more samples" if gallery is None else "samples in the gallery"
            raise ValueError(
                f"too few identities: a head needs at least {MIN_IDENTITIES} with {needs}, so "
                f"that some can be held out, and there are {found}; add identities"
            )
        calibration = Calibration.fit(true.ccs[rows], true.nnccs[rows]) if calibrate else None
        true = true.calibrated(calibration) if calibration else true
        return cls(rows, identities, np.column_stack([true.ccs, true.ccas])[rows], calibration)

    def take(self, chosen: Array) -> "TrainingSet":
        """The same set with only the chosen entries."""
        return replace(
            self,
            rows=self.rows[chosen],
            identities=self.identities[chosen],
            targets=self.targets[chosen],
        )


def deal(labels: Array, folds: int, rng: np.random.Generator) -> Ints:
    """Each sample's fold, from 0, after dealing the shuffled identities out like cards."""
    identities, codes = np.unique(labels, return_inverse=True)
    if len(identities) < 2:
        raise ValueError("too few identities: holding some out takes at least 2; add identities")
    return np.asarray(rng.permutation(len(identities))[codes] % folds)


def hold_out(labels: ArrayLike, *, share: float = 0.25, rng: Seed = 0) -> Bools:
    """Mark all samples of a random share of the identities, rounded but never none or all.

    Returns:
        (n,) True for the samples to test on.

    Examples:
        >>> int(hold_out(["a", "a", "b", "b", "c", "c", "d", "d"], share=0.25).sum())
        2
    """
    labels = _checks.labels(labels)
    places = deal(labels, max(1, len(labels)), np.random.default_rng(rng))
    identities = int(places.max()) + 1
    held = round(_checks.rate(share, "the held-out share") * identities)
    return np.asarray(places < min(max(held, 1), identities - 1))
