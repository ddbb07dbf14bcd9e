"""A conditional logit: from each candidate's features to the chance that the probe is that one."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy

from localscore._types import Bools, Floats
from localscore.scoring.discriminant import rounded
from localscore.scoring.methods.learned.evidence import FEATURES, SCORES

# The ridge penalty of each standardised feature, and of the intercept. The pooled score's is
# light, so that a small gallery stays near the baseline.
_PENALTIES = np.array([0.3, *[3.0] * 3, *[6.0] * 4, *[9.0] * 5, 1e-3])
_PLATT_PENALTIES, _LEAST_SHARPENING = np.array([10.0, 10.0]), 0.1
_STRANGER_WEIGHT = 0.5
_PLAIN = [0, -1]  # The pooled score and the intercept.
_ODDS_ON_PLAIN = 3.0  # That those two are all that counts, before the rehearsal.
_LEAST_SIZE_SCALE = 0.25  # Of 1 / samples, in which a few odd subjects must not look extreme.


class Examples(NamedTuple):
    """Rehearsed probes.

    Attributes:
        features: (probes, candidates, features).
        correct: (probes, candidates) whether a candidate is the probe's subject.
        priors: (probes, candidates) each one's odds against a stranger, before the probe is seen.
        strangers: (probes,) whether the probe's subject was left out.
    """

    features: Floats
    correct: Bools
    priors: Floats
    strangers: Bools


def _shares(logits: Floats) -> tuple[Floats, Floats]:
    """Each candidate's probability, and the log of the sum of odds with 1 for "none of them"."""
    logits = np.asfortranarray(logits)  # Reducing short rows one by one is many times slower.
    peak = np.maximum(logits.max(axis=1), 0.0)
    odds = np.exp(logits - peak[:, None])
    total = odds.sum(axis=1) + np.exp(-peak)
    return odds / total[:, None], peak + np.log(total)


def newton(
    design: Floats, correct: Bools, offsets: Floats, counts: Floats, ridge: Floats
) -> tuple[Floats, float]:
    """The weights of least penalised loss, for probes that each count so much.

    With them comes the log of the model's marginal likelihood, by Laplace's approximation.
    """
    flat, (mated, own) = design.reshape(-1, design.shape[-1]), np.nonzero(correct)

    def assessed(weights: Floats) -> tuple[float, Floats]:
        logits = (flat @ weights).reshape(correct.shape) + offsets
        chances, normaliser = _shares(logits)
        loss = counts @ normaliser - counts[mated] @ logits[mated, own]
        return float(loss + ridge @ weights**2 / 2), chances

    weights = np.zeros(len(ridge))
    loss, chances = assessed(weights)
    for _ in range(100):
        gradient = ((chances - correct) * counts[:, None]).ravel() @ flat + ridge * weights
        expected = (chances[:, None, :] @ design)[:, 0]
        hessian = (flat.T * (chances * counts[:, None]).ravel()) @ flat
        hessian += np.diag(ridge) - (expected.T * counts) @ expected
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-4:
            break
        while (trial := assessed(weights - step))[0] > loss:
            step /= 2
        weights, (loss, chances) = weights - step, trial
    return weights, (np.log(ridge).sum() - np.linalg.slogdet(hessian)[1]) / 2 - loss


def _against_the_rest(logits: Floats, plain: bool) -> Floats:
    """Each candidate's log odds against all else that the probe could be. It changes ``logits``.

    If ``plain``, the leader's are against a stranger alone, which keeps the baseline's order of the
    probes. That is the best test where rivals say nothing about strangers.
    """
    best = (np.arange(len(logits)), logits.argmax(axis=1))
    top = logits[best]
    chances, normaliser = _shares(logits)
    chances[best] = 0.0  # Its 1 − chance would cancel, so its rivals are summed afresh.
    scores: Floats = logits - normaliser[:, None] - np.log1p(-chances)
    logits[best] = -np.inf
    scores[best] = top if plain else top - _shares(logits)[1]
    return scores


def _platt(logits: Floats, correct: Bools, plain: bool) -> tuple[float, float]:
    """The line that best turns the leaders' log odds into those that the rehearsal shows."""
    scores = _against_the_rest(logits, plain)
    rows = np.flatnonzero(scores.max(axis=1) > -np.inf)
    leaders = rows[:, None], scores[rows].argmax(axis=1)[:, None]
    top = scores[leaders]
    design = np.stack([top, np.ones_like(top)], axis=2)
    more, shift = newton(design, correct[leaders], top, np.ones(len(top)), _PLATT_PENALTIES)[0]
    return max(1 + float(more), _LEAST_SHARPENING), float(shift)


@dataclass(frozen=True, eq=False)
class Combiner:
    """The log odds of a candidate against a stranger are ``features @ weights + intercept``.

    Attributes:
        weights: (features,).
        intercept: It holds the prior: half of the probes are enrolled, and all subjects alike.
        limits: (2, features) the range that was rehearsed. Features other than the candidate's own
            scores are held within it, so that a probe unlike any seen gains nothing by that.
        slope: What a unit of pooled score is worth among subjects off the shortlist.
        plain: Whether the rehearsal found no use for anything but the pooled score.
        sharpening: The factor and shift that undo the ridge's caution, in probabilities only.
    """

    weights: Floats
    intercept: float
    limits: Floats
    slope: float
    plain: bool
    sharpening: tuple[float, float]

    def __post_init__(self) -> None:
        if (self.weights.shape, self.limits.shape) != (
            (len(FEATURES),),
            (2, len(FEATURES)),
        ) or not (np.isfinite(np.r_[self.weights, self.limits.ravel()]).all() and self.slope > 0):
            raise ValueError("the fitted weights are not sound")

    @classmethod
    def of(cls, examples: Examples, subjects: int) -> Self:
        """Fit it for a gallery of so many subjects."""
        features, correct, priors, strangers = examples
        centre, scale = features[:, 0].mean(axis=0), features[:, 0].std(axis=0)
        scale[-1] = max(scale[-1], _LEAST_SIZE_SCALE)
        scale[scale <= 1e-9 * np.abs(centre)] = np.inf  # What never varied gets no weight.
        design = np.concatenate([(features - centre) / scale, np.ones((*correct.shape, 1))], axis=2)
        with np.errstate(divide="ignore"):
            offsets = np.log(priors / _STRANGER_WEIGHT)
        counts = np.where(strangers, _STRANGER_WEIGHT, 1.0)
        found, support = newton(design, correct, offsets, counts, _PENALTIES)
        few, rival = newton(design[..., _PLAIN], correct, offsets, counts, _PENALTIES[_PLAIN])
        if plain := bool(few[0] > 0 and rival + np.log(_ODDS_ON_PLAIN) > support):
            found[:], found[_PLAIN] = 0.0, few
        weights = found[:-1] / scale
        limits = np.array([features.min(axis=(0, 1)), features.max(axis=(0, 1))])
        intercept = float(found[-1] - weights @ centre - np.log(subjects))
        sharpening = _platt(design @ found + offsets + np.log(_STRANGER_WEIGHT), correct, plain)
        return cls(weights, intercept, limits, float(1 / scale[0]) or 1.0, plain, sharpening)

    def chances(self, scores: Floats) -> Floats:
        """The probabilities that `log_odds` stand for."""
        found: Floats = scipy.special.expit(self.sharpening[0] * scores + self.sharpening[1])
        return found

    def stranger(self, listed: Floats) -> Floats:
        """(probes,) the chance of being none of a shortlist, from its falling `log_odds`."""
        rivals, rest = (
            scipy.special.expit(listed[:, 1:]).sum(axis=1),
            scipy.special.expit(-listed[:, 0]),
        )
        rest = rivals + (1 - rivals) * rest if self.plain else rest
        share = np.clip(1 - rivals / np.maximum(rest, 1e-300), 1e-9, 1)
        factor, shift = self.sharpening
        chance: Floats = share * scipy.special.expit(-factor * listed[:, 0] - shift)
        return chance

    def log_odds(self, features: Floats) -> Floats:
        """(probes, candidates) of being the probe's subject, as in `_against_the_rest`."""
        own = len(SCORES)
        logits = features[..., :own] @ self.weights[:own] + self.intercept
        logits += np.clip(features[..., own:], *self.limits[:, own:]) @ self.weights[own:]
        return rounded(_against_the_rest(logits, self.plain))
