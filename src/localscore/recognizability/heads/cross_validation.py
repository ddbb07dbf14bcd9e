"""Predictions for every sample, each from a head that never saw its identity."""

import copy

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._types import Seed
from localscore.recognizability.heads.head import Head
from localscore.recognizability.heads.prediction import Prediction
from localscore.recognizability.heads.training_set import deal


def cross_predict(
    embeddings: ArrayLike,
    labels: ArrayLike,
    *,
    head: Head | None = None,
    folds: int = 5,
    rng: Seed = 0,
) -> Prediction:
    """Predict every sample with a copy of ``head`` fitted on the other folds' identities.

    Returns:
        Each sample's CCS and CCAS, from a head that never saw its identity.
    """
    rows = _checks.embeddings(embeddings)
    names = _checks.labels(labels, "labels", len(rows))
    places = deal(names, _checks.count(folds, "folds", 2), np.random.default_rng(rng))
    if (identities := len(np.unique(names))) < 4:
        raise ValueError(
            f"too few identities: cross-validation needs at least 4, and there are {identities}; "
            "add identities"
        )
    head = copy.copy(head or Head())
    ccs, ccas = np.empty((2, len(rows)))
    for fold in range(places.max() + 1):
        held = places == fold
        predicted = head.fit(rows[~held], names[~held]).predict(rows[held])
        ccs[held], ccas[held] = predicted.ccs, predicted.ccas
    return Prediction(ccs, ccas, head.calibrate)
