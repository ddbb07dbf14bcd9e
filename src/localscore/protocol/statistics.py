"""The tables of a report: rates with intervals, paired gains, and the paper's t-tests."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from scipy import special

from localscore._types import Floats
from localscore.protocol.bootstrap import Bootstrap
from localscore.protocol.outcomes import Outcome, Rates, Setting, Targets
from localscore.protocol.systems import System

Row = dict[str, Any]

_VISIBLE = 5e-5  # An interval that prints as reaching 0.00 points gives no verdict.


def binomial_interval(rate: float, size: float) -> tuple[float, float]:
    """The exact (Clopper–Pearson) 95% interval."""
    hits, size = round(rate * size), round(size)
    low = special.betaincinv(hits, size - hits + 1, 0.025) if hits else 0.0
    high = special.betaincinv(hits + 1, size - hits, 0.975) if hits < size else 1.0
    return float(low), float(high)


def _rate_row(values: Floats, positives: float) -> Row:
    mean = float(values.mean())
    if len(values) == 1:
        low, high = binomial_interval(mean, positives)
    else:
        half = special.stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / len(values) ** 0.5
        low, high = max(mean - half, 0.0), min(mean + half, 1.0)
    return {"mean": mean, "low": low, "high": high, "median": float(np.median(values))}


def rate_rows(outcome: Outcome, targets: Targets) -> Iterator[Row]:
    """FNIR, TAR and rank accuracy, with 95% intervals over splits, or binomial on one gallery."""
    for metric, rates, wanted in (
        ("fnir", outcome.fnir, targets.fpir),
        ("tar", outcome.tar, targets.far),
    ):
        for column, target in enumerate(wanted):
            assert rates is not None
            yield {
                "metric": metric,
                "target": target,
                **_rate_row(rates.value[:, column], rates.positives[0, column]),
                "threshold": float(np.median(rates.threshold[:, column])),
                "achieved": float(rates.achieved[:, column].mean()),
                "resolved": bool(rates.resolved[:, column].all()),
            }
    cmc = outcome.cmc
    for rank in sorted({1, targets.rank}):
        yield whole_gallery_row(outcome, "rank", rank, cmc[min(rank, len(cmc)) - 1])


def whole_gallery_row(outcome: Outcome, metric: str, target: float, value: float) -> Row:
    """A share of the mated probes that needs no threshold of its own."""
    mated = np.count_nonzero(outcome.system.whole.summary.mates >= 0)
    row = {"metric": metric, "target": target, **_rate_row(np.array([value]), int(mated))}
    return row | {"threshold": np.nan, "achieved": np.nan, "resolved": True}


def _compared(outcomes: Mapping[Setting, Outcome]) -> Iterator[tuple[Setting, Outcome, Outcome]]:
    for setting, outcome in outcomes.items():
        if setting.method != "baseline":
            yield setting, outcome, outcomes[setting._replace(method="baseline")]


def _replicates(
    outcomes: Iterable[Outcome], bootstrap: Bootstrap, targets: Targets
) -> dict[tuple[Outcome, str], Floats]:
    """Each outcome's replicated rates by metric, with higher always better."""
    by_system: dict[System, list[Outcome]] = {}
    for outcome in dict.fromkeys(outcomes):
        by_system.setdefault(outcome.system, []).append(outcome)
    found: dict[tuple[Outcome, str], Floats] = {}
    for system, group in by_system.items():
        arms = [outcome.arm for outcome in group]
        if targets.fpir:
            means = bootstrap.over_splits(group[0].open_set(), arms, targets.fpir, targets.rank)
            found |= {(one, "fnir"): mean for one, mean in zip(group, means, strict=True)}
        if targets.far:
            shares = bootstrap.verified(system.whole, arms, targets.far)
            found |= {(one, "tar"): share for one, share in zip(group, shares, strict=True)}
    return found


def gain_rows(
    outcomes: Mapping[Setting, Outcome], bootstrap: Bootstrap, targets: Targets
) -> Iterator[tuple[Setting, Row]]:
    """Each method's gain over the baseline, with the 95% percentile interval of the bootstrap."""
    replicates = _replicates(outcomes.values(), bootstrap, targets)
    for setting, outcome, base in _compared(outcomes):
        for metric, sign, wanted in (("fnir", -1, targets.fpir), ("tar", 1, targets.far)):
            for column, target in enumerate(wanted):
                before, after = (
                    getattr(one, metric).value[:, column].mean() for one in (base, outcome)
                )
                gain = sign * (after - before) + 0.0
                spread = (replicates[outcome, metric] - replicates[base, metric])[column]
                # The shift is 0 under the default rule, and carries the interval to any other.
                low, high = np.nanquantile(spread[1:], [0.025, 0.975]) + round(gain - spread[0], 12)
                low, high = min(low, gain), max(high, gain)
                verdict = (
                    "helps" if low >= _VISIBLE else "hurts" if high <= -_VISIBLE else "can't tell"
                )
                yield setting, {
                    "metric": metric, "target": target, "baseline": before, "value": after,
                    "gain": gain, "low": low, "high": high,
                    "verdict": "no change" if low == high == 0 else verdict,
                }  # fmt: skip


def _t_test(first: Floats, second: Floats) -> tuple[float, float]:
    """Student's two-sample t-test for equal sizes: the statistic and its two-sided p."""
    gap = first.mean() - second.mean()
    error = np.sqrt((first.var(ddof=1) + second.var(ddof=1)) / len(first))
    statistic = gap / error if error else np.copysign(np.inf, gap) if gap else 0.0
    return float(statistic), float(2 * special.stdtr(2 * len(first) - 2, -abs(statistic)))


def t_test_rows(
    outcomes: Mapping[Setting, Outcome], targets: Targets
) -> Iterator[tuple[Setting, Row]]:
    """Tab. 7's tests over splits. t is positive where the method is better."""
    for setting, outcome, base in _compared(outcomes):
        pairs: list[tuple[str, list[float], Rates | None, Rates | None]] = [
            ("fnir", targets.fpir, base.fnir, outcome.fnir),
            ("tar", targets.far, outcome.split_tar, base.split_tar),
        ]
        for metric, wanted, first, second in pairs:
            if first is not None and second is not None and len(first.value) > 1:
                for column, target in enumerate(wanted):
                    t, p = _t_test(first.value[:, column], second.value[:, column])
                    yield setting, {"metric": metric, "target": target, "t": t, "p": p}
