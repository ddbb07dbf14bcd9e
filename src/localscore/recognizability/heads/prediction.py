"""What both kinds of head return: predictions, and how well they did on held-out identities."""

from dataclasses import dataclass

import numpy as np

from localscore._types import Array, Floats


@dataclass(frozen=True, eq=False)
class Prediction:
    """Predicted recognizability, one value per sample.

    Attributes:
        ccs: Similarity to the sample's own centre.
        ccas: Margin over the nearest other centre; above 0 means recognizable.
        calibrated: Whether these are f(CCS) and f(CCS) − f(NNCCS). If so, templates are
            weighted by ``ccas``, as in the poster's body-recognition table.
    """

    ccs: Floats
    ccas: Floats
    calibrated: bool = False

    def take(self, rows: Array | slice) -> "Prediction":
        """The predictions of the chosen samples."""
        return Prediction(self.ccs[rows], self.ccas[rows], self.calibrated)


@dataclass(frozen=True)
class Validation:
    """Agreement with the true labels of identities that were held out of the fit.

    Attributes:
        spearman_ccs: Rank correlation of predicted and true CCS.
        spearman_ccas: The same for CCAS.
        loss: MSE(CCS) + MSE(CCAS).
        identities: How many identities it was measured on.
        samples: How many samples.
    """

    spearman_ccs: float
    spearman_ccas: float
    loss: float
    identities: int
    samples: int

    @classmethod
    def of(cls, predicted: Floats, true: Floats, identities: int) -> "Validation":
        """Compare two arrays of shape (samples, 2)."""
        loss = float(np.square(predicted - true).mean(axis=0).sum())
        ccs, ccas = (spearman(predicted[:, column], true[:, column]) for column in (0, 1))
        return cls(ccs, ccas, loss, identities, len(true))

    @classmethod
    def stored(cls, fields: dict[str, float | None]) -> "Validation":
        """Read back from JSON, where an undefined correlation is null."""
        names = ("spearman_ccs", "spearman_ccas", "loss", "identities", "samples")
        ccs, ccas, loss, identities, samples = np.array([fields[n] for n in names], float).tolist()
        return cls(ccs, ccas, loss, int(identities), int(samples))


def spearman(first: Floats, second: Floats) -> float:
    """Rank correlation, with ties given their mean rank. NaN where either side is constant."""
    from scipy.stats import spearmanr

    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return float("nan")
    return float(spearmanr(first, second).statistic)
