"""Prediction from typed moments, anchored to the baseline that a paper's table gives.

Normal scores with a real system's moments put its threshold far from where it is. So all scores
get one common skew, that at which the model has the known baseline. The forecast is LocalScore's
gain in that model, and its range comes from changing each assumption in turn.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import betaincinv, exprel, ndtri

from localscore.metrics.thresholds import allowed_false_accepts
from localscore.theory._profile.rivals import ANY_RANK, Rivals, at_least, ranked
from localscore.theory._profile.shapes import Units
from localscore.theory._profile.thresholding import Contest
from localscore.theory._profile.weighted_points import Cloud, assumed_cloud, score_cloud
from localscore.theory._values import Value
from localscore.theory.gain import Gain
from localscore.theory.stats import ScoreStats

USUAL_CORRELATION = 0.85
PLAUSIBLE_CORRELATIONS = (0.5, 0.7, USUAL_CORRELATION, 0.97)
_SHAPES = np.linspace(-1, 1, 400)  # Skews of up to about 6 either way.


@dataclass(frozen=True)
class _Guess:
    """One way to fill in what the moments leave open.

    Attributes:
        rho_mated: As in ``ScoreStats``.
        rho_non_mated: Likewise.
        rank1: Likewise.
        skewed: Whether the baseline is reached by a skew, and not by a shift of normal scores.
        offset: How far the k-NN scores near the threshold lie off their straight line, in units of
            their scatter: up for mated probes, and down for non-mated ones.
        strangers: The share of TAR's probes that are non-mated.
    """

    rho_mated: float
    rho_non_mated: float
    rank1: float | None
    skewed: bool = True
    offset: float = 0.0
    strangers: float = 0.0


def anchored_fnir(
    stats: ScoreStats, fpir: float, fnir: float, rank: int, rho: float | None = None
) -> Gain:
    """The gain in FNIR from a baseline of ``fnir``. ``rho`` fixes any unknown correlation."""
    r = allowed_false_accepts(fpir, stats.non_mated)
    rate = float(betaincinv(r + 1, stats.non_mated - r, 0.5))  # The threshold's median true FPIR.
    model = _Anchored(stats, 1 - fnir, rate)

    def contest(guess: _Guess) -> Contest:
        genuine, tops, _ = model.clouds(guess)
        rivals = Rivals.fitted(tops, genuine, guess.rank1).above(genuine.plain)
        return Contest.at(rate, tops, ranked(genuine, rivals, rank))

    return model.gain(contest, rho, {}).as_misses()


def anchored_tar(stats: ScoreStats, far: float, tar: float, rho: float | None = None) -> Gain:
    """The gain in TAR from a baseline of ``tar``, with every probe mated, as in ``evaluate``.

    The range also spans a test with the non-mated probes, and an unknown rank-1 rate from ``tar``
    to 1.
    """
    model = _Anchored(stats, tar, min(-np.expm1(stats.subjects * np.log1p(-far)), 1 - 1e-6))

    def contest(guess: _Guess) -> Contest:
        genuine, tops, others = model.clouds(guess)
        rivals = Rivals.fitted(tops, genuine, guess.rank1).above(genuine.plain)
        wrong = tops * np.maximum(1 - genuine.survivals[0].above(tops.plain), 1e-12)
        wrong *= genuine.weight @ at_least(1, rivals) / wrong.weight.sum()  # Those above a mate.
        mated = 1 - guess.strangers
        on_top = (wrong * mated + tops * guess.strangers) * (1 / max(stats.subjects - mated, 1))
        negatives = on_top + others * (1 - on_top.weight.sum())
        return Contest.at(far, negatives, ranked(genuine, rivals, ANY_RANK))

    doubts = {"strangers": [stats.non_mated / (stats.mated + stats.non_mated)]}
    return model.gain(contest, rho, doubts | ({"rank1": [tar, 1]} if stats.rank1 is None else {}))


def _log_normal(z: Value, shape: Value) -> Value:
    """The Q-Q curve of a log-normal of mean 0 and variance 1, mirrored for a negative ``shape``."""
    centred = z - shape / 2
    return centred * exprel(shape * centred) / np.sqrt(exprel(shape**2))


@dataclass(frozen=True)
class _Anchored:
    """Moments, and the shares of mated and of non-mated probes that the baseline accepts."""

    stats: ScoreStats
    hits: float
    top_rate: float

    @property
    def _pair_rate(self) -> float:
        """The share of all impostor scores that the baseline accepts, if they are independent."""
        return float(-np.expm1(np.log1p(-self.top_rate) / self.stats.subjects))

    def _threshold(self, shape: Value) -> Value:
        """Where the genuine scores put the threshold."""
        z = -ndtri(np.clip(self.hits, 0.5 / self.stats.mated, 1 - 0.5 / (self.stats.mated + 1)))
        return self.stats.mu1 + self.stats.sigma1 * _log_normal(z, shape)

    @functools.cached_property
    def _shape(self) -> float:
        """The shape at which the impostor scores put the threshold where the genuine ones do."""
        stats = self.stats
        mean, spread, rate = stats.mu_top, stats.sigma_top, self.top_rate
        if mean is None:
            mean, spread, rate = stats.mu2, stats.sigma2, self._pair_rate
        gaps = mean + spread * _log_normal(-ndtri(rate), _SHAPES) - self._threshold(_SHAPES)
        roots = _SHAPES[np.flatnonzero(gaps[1:] * gaps[:-1] <= 0)]
        return float(min(roots, key=abs, default=_SHAPES[abs(gaps).argmin()]))

    def clouds(self, guess: _Guess) -> tuple[Cloud, Cloud, Cloud]:
        """The genuine, top impostor and all impostor scores, moved to meet at the threshold."""
        stats, shape = self.stats, self._shape * guess.skewed
        curve, threshold = functools.partial(_log_normal, shape=shape), self._threshold(shape)
        # A top score and a k-NN score are both among the best of many, so they spread alike.
        spread = stats.sigma_top or stats.sigma4
        mean = threshold - spread * curve(-ndtri(self.top_rate))
        tops = Units(mean, spread, stats.mu4, stats.sigma4, guess.rho_non_mated)
        genuine = replace(stats.genuine_units(), rho=guess.rho_mated)
        mu2 = threshold - stats.sigma2 * curve(-ndtri(self._pair_rate))
        return (
            assumed_cloud(curve, genuine, guess.offset),
            assumed_cloud(curve, tops, -guess.offset),
            score_cloud(curve, mu2, stats.sigma2),
        )

    def gain(
        self, contest: Callable[[_Guess], Contest], rho: float | None, doubts: dict[str, list[Any]]
    ) -> Gain:
        """The usual guess's gain. Each side of its range sums the doubts' effects in quadrature."""

        def gain_of(guess: _Guess) -> float:
            found = contest(guess)
            return float(found.hits(1) - found.hits(0))

        doubts = doubts | {"skewed": [False], "offset": [-0.5, 0.5]}
        rhos = {name: getattr(self.stats, name) for name in ("rho_mated", "rho_non_mated")}
        for name in [name for name in rhos if rhos[name] is None]:
            rhos[name] = USUAL_CORRELATION if rho is None else rho
            if rho is None:
                doubts[name] = [min(PLAUSIBLE_CORRELATIONS), max(PLAUSIBLE_CORRELATIONS)]
        usual = _Guess(**rhos, rank1=self.stats.rank1)
        hits, gain, probes = self.hits, gain_of(usual), self.stats.mated
        counting = ndtri(0.975) * np.sqrt((abs(gain) + 1 / probes) / probes)
        moves = [[-counting, counting]] + [
            [0, *(gain_of(replace(usual, **{name: value})) - gain for value in values)]
            for name, values in doubts.items()
        ]
        down, up = (np.linalg.norm([end(move) for move in moves]) for end in (min, max))
        gain, low, high = np.clip([gain, gain - down, gain + up], -hits, 1 - hits).tolist()
        return Gain(gain, low, high, hits, hits + gain, hits, hits)
