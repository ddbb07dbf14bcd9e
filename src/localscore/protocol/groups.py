"""Counting each group's errors at the thresholds that all groups share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._display.verdicts import CANT_TELL, NO_CHANGE
from localscore._machine import require_memory
from localscore._types import Floats, Ints
from localscore.metrics.groups import GroupRates, Tally, group_codes
from localscore.metrics.thresholds import cuts_of
from localscore.protocol.group_report import Gap, GroupReport
from localscore.protocol.outcomes import Targets
from localscore.protocol.series import Series
from localscore.scoring.methods.base import Baseline

if TYPE_CHECKING:
    from localscore.protocol.report import Report

Tallies = Iterator[tuple[tuple[str, float], Tally]]


def measure_groups(report: "Report", groups: ArrayLike, *, replicates: int = 1000) -> GroupReport:
    """Each group's error rates, at the thresholds that the report set on all groups together.

    A group's probes are searched against the whole gallery. FNIR and FPIR are pooled over the
    splits. Intervals and verdicts are over subjects, and take the thresholds as fixed.

    Args:
        report: From `evaluate`, and not yet saved or pickled.
        groups: (probes,) each probe's group, as integers or text.
        replicates: The size of the paired bootstrap that says whether a method widens a gap.

    Returns:
        FNIR and FPIR at each target FPIR, and FRR and FAR at each target FAR, for each setting.

    Examples:
        >>> import localscore as ls
        >>> x, y = ls.sim.demo_embeddings()
        >>> half = ls.protocol.enrol_half(x, y)
        >>> report = ls.evaluate(ls.Gallery(x[half], y[half]), x[~half], y[~half], splits=5)
        >>> measure_groups(report, y[~half] % 2).rates()["group"].unique().tolist()
        [0, 1]
    """
    if (source := report._source) is None:
        raise ValueError("a saved or pickled report has no scores left to split by group")
    if not (report.targets.fpir or report.targets.far):
        raise ValueError("rates by group need a threshold; give evaluate an fpir or a far")
    experiment, replicates = source.experiment, _checks.count(replicates, "replicates", 100)
    kept = _checks.labels(groups, "groups", len(experiment.kept))[experiment.kept]
    names, codes = group_codes(kept, len(kept))
    counter = _Counter(experiment.person, experiment.comparison.mates, codes, report.targets)
    people = counter.shape[0]
    require_memory(32 * replicates * people, f"{replicates:,} replicates", "ask for fewer")
    rng = np.random.default_rng(experiment.seed)
    draws = rng.multinomial(people, np.full(people, 1 / people), replicates)
    counted: dict[tuple[Series, int], dict[tuple[str, float], Tally]] = {}
    rows = []
    for setting in report.settings:
        arms = [source.arms[one] for one in (setting, setting._replace(method=Baseline.name))]
        for arm in arms:
            if arm not in counted:
                counted[arm] = dict([*counter.open_set(*arm), *counter.verification(*arm)])
        for key, tally in counted[arms[0]].items():
            base = counted[arms[1]][key]
            change, rates = tally.log_ratios(draws) - base.log_ratios(draws), tally.rates(names)
            low, high = np.exp(np.quantile(change, [0.025, 0.975])).tolist()
            said = "" if tally is base else _verdict(low, high, rates, base.rates(names))
            rows.append(Gap(setting, *key, rates, low, high, said))
    return GroupReport(rows, report.without_k)


def _verdict(low: float, high: float, rates: GroupRates, baseline: GroupRates) -> str:
    """Fewer errors make a ratio noisier, and so higher. The wider gap must itself be shown."""
    if low == high == 1:
        return NO_CHANGE
    if low > 1 and rates.apart:
        return "widens"
    return "narrows" if high < 1 and baseline.apart else CANT_TELL


class _Counter:
    """Tallies one arm's errors by subject and group."""

    def __init__(self, person: Ints, mates: Ints, groups: Ints, targets: Targets) -> None:
        self._person, self._mates, self._groups, self._targets = person, mates, groups, targets
        self.shape = int(person.max()) + 1, int(groups.max()) + 1
        self._cells = person * self.shape[1] + groups

    def _of_probes(self, errors: Floats, trials: Floats) -> Tally:
        # A probe that many splits reuse is still one trial.
        share = np.count_nonzero(trials) / max(trials.sum(), 1)
        return Tally.of_probes(errors * share, trials * share, self._cells, self.shape)

    def open_set(self, series: Series, arm: int) -> Tallies:
        fpirs, rank, rule = self._targets.fpir, self._targets.rank, self._targets.rule
        errors = np.zeros((2, len(fpirs), len(self._mates)))
        trials = np.zeros((2, len(self._mates)))
        for summary, boosts, *_ in series.open_set() if fpirs else ():
            boost, mated = boosts[arm], summary.mates >= 0
            cuts = cuts_of(summary.fnir(boost, fpirs, rank, rule), rule)[:, None]
            errors[0][:, mated] += summary.genuine(boost, rank) <= cuts
            errors[1][:, ~mated] += summary.non_mated(boost) > cuts
            trials += [mated, ~mated]
        for place, fpir in enumerate(fpirs):
            for kind, metric in enumerate(("fnir", "fpir")):
                yield (metric, fpir), self._of_probes(errors[kind, place], trials[kind])

    def verification(self, series: Series, arm: int) -> Tallies:
        if not (fars := self._targets.far):
            return
        summary, boost = series.loop.whole.summary, series.loop.whole.boosts[arm]
        cuts = cuts_of(summary.tar(boost, fars, self._targets.rule), self._targets.rule)
        mated, subjects, count = self._mates >= 0, summary.subjects, self.shape[1]
        by_probe = np.zeros((len(fars), len(mated)))
        by_column = np.zeros((len(fars), subjects, count))
        done = 0
        for block in series.loop.blocks(arm):
            for place, cut in enumerate(cuts):
                rows, columns = np.divmod(np.flatnonzero(block > cut), subjects)
                false = columns != self._mates[rows + done]
                rows, columns = rows[false] + done, columns[false]
                np.add.at(by_probe[place], rows, 1)
                np.add.at(by_column[place], (columns, self._groups[rows]), 1)
            done += len(block)
        met = np.tile(np.bincount(self._groups), (subjects, 1))
        np.subtract.at(met, (self._mates[mated], self._groups[mated]), 1)
        # An impostor pair counts for its gallery subject too, if that subject has probes.
        columns, first = np.unique(self._mates[mated], return_index=True)
        owners = self._person[mated][first]
        for place, far in enumerate(fars):
            rejected = np.zeros(len(mated))
            rejected[mated] = summary.genuine(boost) <= cuts[place]
            yield ("frr", far), self._of_probes(rejected, mated.astype(float))
            tally = Tally.of_probes(by_probe[place], subjects - mated, self._cells, self.shape)
            tally.errors[owners] += by_column[place, columns]
            tally.trials[owners] += met[columns]
            yield ("far", far), tally
