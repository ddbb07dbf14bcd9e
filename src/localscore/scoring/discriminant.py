"""The two-covariance model: a sample is its subject's mean plus noise, and both are Gaussian.

One change of basis makes the noise white and the covariance of the means diagonal. The ``plda``
pooling and the ``learned`` method both work in that space.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from localscore._machine import spans
from localscore._types import Floats, Ints
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.samples import Samples

WIDEST = 4096
"""The most values in a sample. Finding the basis takes time in the cube of this."""

_CHUNK_VALUES, _FEWEST_ROWS = 1 << 16, 512
_LEAST_BETWEEN = 0.01  # Of the mean, for directions in which no two enrolled subjects differ.
_GRID = 2.0**24


def vectors(samples: Samples) -> Floats:
    """(n, width) in float64: unit vectors under cosine, with any parts side by side."""
    return samples.prepared().reshape(len(samples), samples.width)


def subject_means(gallery: EnrolledEmbeddings) -> Floats:
    """(subjects, width) the unweighted mean of each subject's `vectors`."""
    rows = gallery.samples.mean_rows(gallery.starts, None, np.float64)
    return rows.reshape(len(rows), -1)


def chunks(count: int, width: int, each: int = 1) -> list[slice]:
    """Runs of items of ``each`` rows that stay in cache, if those are enough for quick products."""
    return spans(count, max(_CHUNK_VALUES // width, _FEWEST_ROWS) // each)


def is_small(gallery: EnrolledEmbeddings) -> bool:
    """Whether a fit's products are too small to share among threads."""
    return len(gallery) * gallery.samples.width < 1 << 22


def rounded(scores: Floats) -> Floats:
    """To multiples of 2⁻²⁴, so that a probe scores the same alone and in a batch."""
    multiples: Floats = np.rint(scores * _GRID)
    return multiples / _GRID


@dataclass(frozen=True, eq=False)
class Space:
    """Coordinates in which a subject's samples have unit covariance.

    Attributes:
        origin: (width,) the mean of the subjects' means.
        basis: (width, width) takes a sample, less the origin, to these coordinates.
        between: (width,) the variance of subjects' means along each.
        spread: A sample's mean squared distance from its subject's mean there. Shrinkage makes it
            less than the width.
    """

    origin: Floats
    basis: Floats
    between: Floats
    spread: float

    def __post_init__(self) -> None:
        width, parts = self.origin.size, (self.origin, self.basis, self.between)
        if [part.shape for part in parts] != [(width,), (width, width), (width,)] or not (
            all(part.dtype == np.float64 and np.isfinite(part).all() for part in parts)
            and min(self.between.min(), self.spread) > 0
        ):
            raise ValueError("the fitted covariances are not sound")

    def project(self, rows: Floats) -> Floats:
        """(n, width) the coordinates of `vectors`."""
        return (rows - self.origin) @ self.basis

    def predictive(self, sizes: Ints) -> tuple[Floats, Floats]:
        """Where the next sample falls, for subjects with each of these numbers of samples.

        Returns:
            (sizes, width) each: its mean as a share of the enrolled mean, and its variance.
        """
        evidence = sizes[:, None] * self.between
        return evidence / (evidence + 1), 1 + self.between / (evidence + 1)

    def log_ratios(self, variances: Floats) -> Floats:
        """The log determinant of each row of predictive variances, less that of a stranger's."""
        ratios: Floats = np.log(variances / (1 + self.between)).sum(axis=1)
        return ratios


def fit_space(gallery: EnrolledEmbeddings, robust: bool = False) -> Space:
    """Estimate both covariances by their moments.

    The within-subject one gains √(width / degrees of freedom) times its mean variance on the
    diagonal, which is how far sampling alone spreads its eigenvalues. With ``robust``, samples far
    from their subject's mean count for less.
    """
    width, sizes = gallery.samples.width, np.diff(gallery.starts)
    if width > WIDEST:
        raise ValueError(f"a sample has {width:,} values, and the limit is {WIDEST:,}")
    means, freedom = subject_means(gallery), len(gallery) - len(sizes)

    def residuals() -> Iterator[tuple[slice, Floats]]:
        for span in chunks(len(gallery), width):
            yield span, vectors(gallery.samples[span]) - means[gallery.owner[span]]

    squares = np.concatenate([np.einsum("ij,ij->i", rows, rows) for _, rows in residuals()])
    variance = squares.sum() / max(freedom, 1)
    if len(sizes) < 2 or variance <= 1e-24 * np.vdot(means, means) / len(means):
        raise ValueError("it takes two subjects, and a subject with two samples that differ")
    weights = np.ones(len(gallery))
    if robust:
        weights = (
            squares * (sizes / np.maximum(sizes - 1, 1))[gallery.owner] / variance + 0.2
        ) ** -0.8
    within = np.zeros((width, width))
    for span, rows in residuals():
        rows *= np.sqrt(weights[span, None])
        within += rows.T @ rows
    within *= variance / np.trace(within)
    means -= (origin := means.mean(axis=0))
    between = means.T @ means / len(means)
    shrunk = within + np.sqrt(width / freedom) * variance / width * np.eye(width)
    whitening = np.linalg.inv(np.linalg.cholesky(shrunk))
    values, turn = np.linalg.eigh(whitening @ between @ whitening.T)
    values, basis = np.maximum(values, 1e-12), whitening.T @ turn
    spread = float(np.vdot(within @ basis, basis))
    return Space(origin, basis, values + _LEAST_BETWEEN * values.mean(), spread)
