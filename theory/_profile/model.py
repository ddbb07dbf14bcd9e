"""The profile model: FNIR and TAR from measured statistics, in any size of gallery."""

import numpy as np

from localscore.metrics.thresholds import allowed_false_accepts
from localscore.theory._profile.rivals import ANY_RANK, Rivals, at_least, ranked
from localscore.theory._profile.sampling import Pilot, gain_in_hits
from localscore.theory._profile.thresholding import Contest, split_rates
from localscore.theory._profile.weighted_points import best_of, group_cloud, score_cloud
from localscore.theory.gain import Gain
from localscore.theory.stats import ScoreStats

# Where the negatives allow fewer false accepts than this, the target rate is extrapolated. Above
# it, the threshold is the order statistic that `evaluate` would take. A usual split has a fifth of
# the pilot's negatives, so this is where the whole pilot holds one false accept.
RESOLVED = 1 / 5


class ProfileModel:
    """A profile at one k, unfolded. ``growth`` is a gallery's size over the size measured.

    Attributes:
        non_mated: The non-mated probes' top scores.
        correct: The mates on top, in a split.
        whole_correct: The same in the whole gallery.
        wrong: The impostors on top of a mated probe.
        missed: The mates of those probes.
        others: The impostor scores below the top.
        rivals: The impostors above a mate.
    """

    def __init__(self, stats: ScoreStats) -> None:
        profile, k = stats.profile, stats.k
        assert profile is not None
        assert k is not None
        self.stats, self.profile = stats, profile
        whole, genuine, impostor = profile.whole, stats.genuine_units(), stats.top_impostor_units()
        self.non_mated = group_cloud(profile.non_mated, k, impostor)
        self.correct = group_cloud(profile.correct, k, genuine)
        self.whole_correct = (
            group_cloud(whole.correct, k, genuine) if whole.correct else self.correct
        )
        self.wrong = group_cloud(whole.wrong, k, impostor) if whole.wrong else self.non_mated
        self.others = score_cloud(whole.others.at, stats.mu2, stats.sigma2)
        self.missed = (
            score_cloud(whole.missed.at, stats.mu1, stats.sigma1)
            if whole.missed
            else self.wrong.unboosted()
        )
        mates = self.whole_correct * whole.rank1 + self.missed * (1 - whole.rank1)
        self.rivals = Rivals.fitted(self.non_mated, mates, whole.rank1)

    def scatter(self, non_mated: float) -> float:
        """The standard deviation over splits of a mean of so many ``non_mated`` probes.

        Subjects differ in size as far as the average probe's subject exceeds the average subject.
        """
        profile, whole = self.profile, self.profile.whole
        if (leaving := whole.subjects - profile.subjects) <= 0:
            return 0.0
        mean = max(whole.mated / whole.subjects, (self.stats.non_mated - whole.non_mated) / leaving)
        excess = max(profile.non_mated.per_subject - mean, 0)
        return float(np.sqrt(non_mated * excess * profile.subjects / whole.subjects))

    def fnir_gain(self, fpir: float, rank: int, subjects: float | None) -> Gain:
        """The gain in FNIR. A larger gallery is tested with more probes, in step."""
        stats, profile, group = self.stats, self.profile, self.profile.non_mated
        growth = (subjects or stats.subjects) / profile.subjects
        probes = stats.non_mated * max((subjects or 0) / stats.subjects, 1)
        if fpir * probes < RESOLVED:
            probes = 100 / fpir
        rates, chances = split_rates(fpir, probes, self.scatter(probes), group)

        newcomers = self.rivals.newcomers(self.correct.plain, growth)
        positives = ranked(self.correct * stats.rank1, newcomers, rank)
        if rank > 1:  # A missed mate has one rival already.
            beyond = at_least(rank - 1, self.rivals.above(self.missed.plain) * growth)
            positives += self.missed * ((1 - stats.rank1) * (1 - beyond))

        seen = -float(np.expm1(np.log1p(-(rates @ chances)) / max(growth, 1)))
        pilot = Pilot(profile.whole.subjects, profile.correct, group, group.probes, seen)
        contest = Contest(best_of(self.non_mated, growth), positives, rates, chances)
        return gain_in_hits(contest, pilot).as_misses()

    def tar_gain(self, far: float, subjects: float | None) -> Gain:
        """The gain in TAR. Only a probe's top score is boosted, the mate's or an impostor's."""
        profile, whole = self.profile, self.profile.whole
        growth = subjects / whole.subjects if subjects else self.stats.subjects / profile.subjects
        correct = self.whole_correct * whole.rank1
        newcomers = self.rivals.newcomers(correct.plain, growth)
        positives = ranked(correct, newcomers, ANY_RANK) + self.missed * (1 - whole.rank1)

        # Growth leaves the distribution of an impostor score alone, but fewer of them are on top.
        measured = whole.impostor_scores()
        tops = self.wrong * (whole.mated * (1 - whole.rank1)) + self.non_mated * whole.non_mated
        on_top = tops.weight.sum()
        toppled = whole.mated * correct.weight @ at_least(1, newcomers)
        kept = (on_top + toppled) / max(on_top, 1e-9)
        kept = min(1, kept * measured / whole.impostor_scores(growth))
        negatives = tops * kept + tops.unboosted() * (1 - kept) + self.others * (measured - on_top)

        total = whole.impostor_scores(growth) * max(growth, 1)
        rate = (allowed_false_accepts(far, total) + 0.5) / total if far * total >= RESOLVED else far
        contest = Contest.at(rate, negatives * (1 / measured), positives)
        # One probe's false accepts come together, so the probes that have any are counted.
        probes, mated = whole.mated + whole.non_mated, whole.correct or profile.correct
        accepted = self.non_mated.survivals[0].above(contest.thresholds(0)[0])
        share = min(rate * measured / probes, max(accepted, rate))
        return gain_in_hits(contest, Pilot(whole.subjects, mated, profile.non_mated, probes, share))
