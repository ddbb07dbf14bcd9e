"""The profile model: FNIR and TAR from measured statistics, in any size of gallery."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from localscore._types import Floats
from localscore.theory._normal import allowed
from localscore.theory._profile.thresholding import Contest, gain_in_hits, split_rates
from localscore.theory._profile.weighted_points import Cloud, best_of, group_cloud, score_cloud
from localscore.theory._values import Value
from localscore.theory.gain import Gain
from localscore.theory.stats import ScoreStats

# Where the negatives allow fewer false accepts than this, the target rate is extrapolated. Above
# it, the threshold is the order statistic that `evaluate` would take.
RESOLVED = 1 / 3


class ProfileModel:
    """Predictions at one k. ``growth`` is the gallery's size over the size that was measured."""

    def __init__(self, stats: ScoreStats) -> None:
        profile, k = stats.profile, stats.k
        assert profile is not None
        assert k is not None
        self.stats, self.profile, self._seen = stats, profile, profile.whole.subjects
        whole, genuine, impostor = profile.whole, stats.genuine_units(), stats.top_impostor_units()
        self.non_mated = group_cloud(profile.non_mated, k, impostor)
        self.correct = group_cloud(profile.correct, k, genuine)
        self.whole_correct = (
            group_cloud(whole.correct, k, genuine) if whole.correct else self.correct
        )
        self.wrong = group_cloud(whole.wrong, k, impostor) if whole.wrong else self.non_mated
        self.others = score_cloud(whole.others, stats.mu2, stats.sigma2)
        self.missed = (
            score_cloud(whole.missed, stats.mu1, stats.sigma1)
            if whole.missed
            else self.wrong.unboosted()
        )

    def _beats_impostors(self, scores: Floats) -> Value:
        return np.clip(1 - self.non_mated.survivals[0].above(scores), 1e-6, 1)

    def _still_on_top(self, correct: Cloud, growth: float) -> Value:
        """The chance that each mate now on top stays there as the gallery grows.

        A genuine score g is on top with chance F(g)^power, F being the distribution of a non-mated
        probe's top score. The power, 1 for independent scores, is set to give the measured rank-1
        rate, and growth multiplies it.
        """
        if growth <= 1:
            return np.ones(len(correct.weight))
        rank1 = self.profile.whole.rank1
        genuine = self.whole_correct * rank1 + self.missed * (1 - rank1)
        beats = self._beats_impostors(genuine.plain)

        def excess(power: float) -> float:
            return float(genuine.weight @ beats**power - rank1)

        power = brentq(excess, 0, 2, xtol=1e-4) if excess(2) < 0 < excess(0) else 2 * (rank1 < 1)
        return self._beats_impostors(correct.plain) ** (power * (growth - 1))

    def open_set(self, fpir: float, growth: float, non_mated: float) -> Contest:
        """FNIR's contest, for thresholds set on ``non_mated`` probes."""
        group = self.profile.non_mated
        rates, chances = split_rates(fpir, non_mated, group)
        seen = -np.expm1(np.log1p(-(rates @ chances)) / max(growth, 1))
        return Contest(
            best_of(self.non_mated, growth),
            self.correct * (self.stats.rank1 * self._still_on_top(self.correct, growth)),
            rates,
            chances,
            group.probes * seen / group.design_effect(seen),
            self.profile.correct,
        )

    def verification(self, far: float, growth: float) -> Contest:
        """TAR's contest. Only a probe's top score is boosted, be it the mate's or an impostor's."""
        whole = self.profile.whole
        stays = self._still_on_top(self.whole_correct, growth)
        correct = self.whole_correct * whole.rank1
        toppled = correct * (1 - stays)
        positives = correct * stays + toppled.unboosted() + self.missed * (1 - whole.rank1)

        # Growth leaves the distribution of an impostor score alone, but fewer of them are on top.
        measured = whole.impostor_scores()
        tops = self.wrong * (whole.mated * (1 - whole.rank1)) + self.non_mated * whole.non_mated
        on_top = tops.weight.sum()
        kept = (on_top + whole.mated * toppled.weight.sum()) / max(on_top, 1e-9)
        kept = min(1, kept * measured / whole.impostor_scores(growth))
        negatives = tops * kept + tops.unboosted() * (1 - kept) + self.others * (measured - on_top)

        total = whole.impostor_scores(growth) * max(growth, 1)
        rate = (allowed(far, total) + 0.5) / total if far * total >= RESOLVED else far
        probes = whole.mated + whole.non_mated
        events = min(rate * measured, probes)
        return Contest(
            negatives * (1 / measured),
            positives,
            np.array([rate]),
            np.ones(1),
            events / self.profile.non_mated.design_effect(min(events / probes, 0.5)),
            whole.correct or self.profile.correct,
        )

    def fnir_gain(self, fpir: float, subjects: float | None) -> Gain:
        """The gain in FNIR at rank 1. A larger gallery is tested with more probes, in step."""
        growth = (subjects or self.stats.subjects) / self.profile.subjects
        probes = self.stats.non_mated * max((subjects or 0) / self.stats.subjects, 1)
        if fpir * probes < RESOLVED:
            probes = 100 / fpir
        hits = gain_in_hits(lambda growth: self.open_set(fpir, growth, probes), growth, self._seen)
        return replace(hits, baseline=1 - hits.baseline, localscore=1 - hits.localscore)

    def tar_gain(self, far: float, subjects: float | None) -> Gain:
        """The gain in TAR."""
        growth = self.stats.subjects / self.profile.subjects
        if subjects:
            growth = subjects / self.profile.whole.subjects
        return gain_in_hits(lambda growth: self.verification(far, growth), growth, self._seen)
