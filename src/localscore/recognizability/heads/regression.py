"""Linear and kernel ridge regression on two targets, tuned on held-out identities.

Both reduce the data to one set of normal equations per fold, so trying another penalty or
leaving out another fold costs a small solve and no pass over the samples.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve

from localscore._machine import in_threads, spans, thread_count
from localscore._types import Bools, Floats, Ints

_BLOCK = 4096
_LINEAR_PENALTIES = (1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3)
_KERNEL_PENALTIES = (0.03, 0.3, 2.0, 20.0)
_GAMMAS = (0.5, 2.0, 4.0, 8.0)  # For rows scaled to lie a mean squared distance of 1 apart.
_MOST_KNOTS = 64
_SAMPLES_PER_KNOT = 20


@dataclass(frozen=True, eq=False)
class Linear:
    """x · weights + offsets, with weights of shape (dimensions, 2)."""

    weights: Floats
    offsets: Floats

    def predict(self, rows: Floats) -> Floats:
        """Shape (n, 2) from shape (n, dimensions)."""
        blocks = [rows[span] @ self.weights for span in spans(len(rows), _BLOCK)]
        return np.asarray(np.concatenate(blocks) + self.offsets)

    def shapes(self, dimensions: int) -> list[tuple[int, ...]]:
        """The shape that each field must have."""
        return [(dimensions, 2), (2,)]


@dataclass(frozen=True, eq=False)
class Kernel:
    """g(Σ weight · exp(−gamma · ‖x − landmark‖²)) for each target: a Nyström approximation.

    The sum is fitted to the target's ranks, which a few hopeless samples cannot dominate. The
    rising, piecewise-linear g then leads back to the target's mean value at that rank.

    Attributes:
        centre: Shape (dimensions,), subtracted from x.
        landmarks: Shape (landmarks, dimensions), already centred.
        gammas: Shape (2,).
        weights: Shape (landmarks, 2).
        knots: Shape (2, 2, knots): for each target, the inputs and outputs of g.
    """

    centre: Floats
    landmarks: Floats
    gammas: Floats
    weights: Floats
    knots: Floats

    def predict(self, rows: Floats) -> Floats:
        """Shape (n, 2) from shape (n, dimensions)."""
        sums, (low, high) = np.empty((len(rows), 2)), np.argsort(self.gammas)
        ratio = self.gammas[high] / self.gammas[low]
        for span in spans(len(rows), _BLOCK // 8):
            features = _features(rows[span], self.centre, self.landmarks, self.gammas[low])
            sums[span, low] = features @ self.weights[:, low]
            if ratio in (1, 2, 4, 8, 16):  # As among `_GAMMAS`. Squaring is far quicker.
                for _ in range(int(np.log2(ratio))):
                    features *= features
            else:
                features **= ratio
            sums[span, high] = features @ self.weights[:, high]
        return self.rescaled(sums)

    def rescaled(self, sums: Floats) -> Floats:
        """g of each column. The slight extra slope keeps the order where g is flat."""
        curves = [np.interp(sums[:, target], *self.knots[target]) for target in (0, 1)]
        return np.asarray(np.column_stack(curves) + 1e-6 * sums)

    def shapes(self, dimensions: int) -> list[tuple[int, ...]]:
        """The shape that each field must have."""
        anchors, knots = self.weights.size // 2, max(1, self.knots.size // 4)
        return [(dimensions,), (anchors, dimensions), (2,), (anchors, 2), (2, 2, knots)]


def working_bytes(features: int) -> int:
    """A bound on a fit's memory beyond its rows."""
    return 8 * 22 * features**2 * min(thread_count(), len(_GAMMAS))


def fit_linear(rows: Floats, targets: Floats, folds: Ints) -> tuple[Linear, Floats]:
    """Ridge regression, with each target's penalty chosen by its squared error out of fold.

    Args:
        rows: Shape (n, dimensions).
        targets: Shape (n, 2).
        folds: Each row's fold, from 0. An identity lies in one fold.

    Returns:
        The fit to all rows, and each row's prediction by the fit without its fold.
    """
    centre, spread = _centre_and_spread(rows)
    means, size = targets.mean(axis=0), rows.shape[1]
    weights, held_out = _ridge_fits(
        lambda chosen: rows[chosen] - centre,
        targets - means,
        folds,
        np.full(size, -1),
        [strength * spread * np.eye(size) for strength in _LINEAR_PENALTIES],
    )
    best = np.square(held_out + means - targets).sum(axis=1).argmin(axis=0)
    chosen = _picked(weights, best)
    return Linear(chosen, means - centre @ chosen), _picked(held_out, best) + means


def fit_kernel(rows: Floats, targets: Floats, folds: Ints, anchors: Ints) -> tuple[Kernel, Floats]:
    """As `fit_linear`, choosing width and penalty by the correlation with the ranks out of fold.

    ``anchors`` are the rows that serve as landmarks.
    """
    from scipy.stats import rankdata

    centre, spread = _centre_and_spread(rows)
    landmarks = rows[anchors] - centre
    ranks = (rankdata(targets, axis=0) - 0.5) / len(rows) - 0.5

    def fits(gamma: float) -> tuple[Floats, Floats]:
        def features(chosen: Ints) -> Floats:
            return _features(rows[chosen], centre, landmarks, gamma / spread)

        # The small diagonal keeps duplicate landmarks from making the system singular.
        penalty = features(anchors) + 1e-4 * np.eye(len(anchors))
        penalties = [strength * penalty for strength in _KERNEL_PENALTIES]
        return _ridge_fits(features, ranks, folds, folds[anchors], penalties)

    # BLAS's own threads wait on each other so often in a factorisation that a busy core stalls it.
    tried = in_threads(fits, _GAMMAS, blas=True)
    weights, held_out = map(np.concatenate, zip(*tried, strict=True))
    best = ((held_out * ranks).sum(axis=1) / (held_out.std(axis=1) + 1e-12)).argmax(axis=0)
    gammas = np.repeat(_GAMMAS, len(_KERNEL_PENALTIES))[best] / spread
    sums = _picked(held_out, best)
    knots = np.array([_rising_curve(sums[:, target], targets[:, target]) for target in (0, 1)])
    kernel = Kernel(centre, landmarks, gammas, _picked(weights, best), knots)
    return kernel, kernel.rescaled(sums)


def _centre_and_spread(rows: Floats) -> tuple[Floats, float]:
    """The mean row, and the mean squared distance between two rows."""
    spread = 2 * float(rows.var(axis=0, dtype=np.float64).sum())
    if spread == 0:
        raise ValueError("every embedding is the same, so there is nothing to learn from")
    return rows.mean(axis=0, dtype=np.float64), spread


def _features(rows: Floats, centre: Floats, landmarks: Floats, gamma: float) -> Floats:
    """exp(−gamma · ‖row − centre − landmark‖²). Two more columns carry the squared norms."""
    left, right = (
        np.empty((len(rows), len(centre) + 2)),
        np.empty((len(landmarks), len(centre) + 2)),
    )
    centred = np.subtract(rows, centre, out=left[:, :-2])
    left[:, -2], left[:, -1] = np.vecdot(centred, centred), -gamma
    np.multiply(landmarks, 2 * gamma, out=right[:, :-2])
    right[:, -2], right[:, -1] = -gamma, np.vecdot(landmarks, landmarks)
    exponents: Floats = left @ right.T
    return np.exp(exponents, out=exponents)


def _picked(candidates: Floats, best: Ints) -> Floats:
    """Shape (n, 2) from (candidates, n, 2), with each target's column from its best candidate."""
    return np.column_stack([candidates[best[target], :, target] for target in (0, 1)])


def _rising_curve(inputs: Floats, outputs: Floats) -> tuple[Floats, Floats]:
    """The knots of an isotonic fit to the means of equally full bins."""
    from scipy.optimize import isotonic_regression

    count = min(_MOST_KNOTS, max(2, len(inputs) // _SAMPLES_PER_KNOT))
    bins = np.array_split(np.argsort(inputs, kind="stable"), count)
    x, y = np.array([[values[rows].mean() for rows in bins] for values in (inputs, outputs)])
    fit = isotonic_regression(y)
    # Joining the middles of the flat stretches turns a staircase into a slope.
    starts = fit.blocks[:-1]
    middles = np.add.reduceat(x, starts) / np.diff(fit.blocks)
    return x, np.asarray(np.interp(x, middles, fit.x[starts]))


def _ridge_fits(
    features: Callable[[Ints], Floats],
    targets: Floats,
    folds: Ints,
    owners: Ints,
    penalties: Sequence[Floats],
) -> tuple[Floats, Floats]:
    """For each penalty, the weights (features, 2) and the predictions out of fold (n, 2).

    A feature that a fold owns, because its landmark lies there, is held out with that fold.
    """
    members = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    blocks = [[rows[span] for span in spans(len(rows), _BLOCK)] for rows in members]
    size = len(owners)
    grams, moments = np.zeros((len(blocks), size, size)), np.zeros((len(blocks), size, 2))
    for fold, parts in enumerate(blocks):
        for rows in parts:
            design = features(rows)
            grams[fold] += design.T @ design
            moments[fold] += design.T @ targets[rows]
    gram, moment = grams.sum(axis=0), moments.sum(axis=0)
    held_out = np.empty((len(penalties), *targets.shape))
    for fold, parts in enumerate(blocks):
        weights = _solve(gram - grams[fold], moment - moments[fold], penalties, owners != fold)
        for rows in parts:
            held_out[:, rows] = features(rows) @ weights
    return _solve(gram, moment, penalties, np.ones(size, dtype=bool)), held_out


def _solve(gram: Floats, moment: Floats, penalties: Sequence[Floats], used: Bools) -> Floats:
    weights = np.zeros((len(penalties), *moment.shape))
    for place, penalty in enumerate(penalties if used.any() else []):
        # NumPy's factorisation releases the GIL. Its transpose is in the order that SciPy wants.
        upper = np.linalg.cholesky((gram + penalty)[used][:, used]).T
        weights[place, used] = cho_solve((upper, False), moment[used], check_finite=False)
    return weights
