"""What the paper says of its Monte Carlo figures (Secs. 5 and D), set against one run.

The paper's claims are in words, so each comes with the test that we read into it.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from localscore.figures.paper_data import SHOWN_KS, PaperData, gain_of

_CLOSE_MU3 = 0.02  # A fifth of the k-NN scores' standard deviation.
_CORRELATED = 0.5
_MOST = 0.75


class Claim(NamedTuple):
    """One row of the table. ``holds`` is "yes", "partly" or "no"."""

    figure: str
    claim: str
    test: str
    measured: str
    holds: str


def _verdict(fully: object, partly: object = False) -> str:
    return "yes" if fully else "partly" if partly else "no"


def _everywhere(figure: str, claim: str, test: str, passed: "pd.Series[bool]") -> Claim:
    return Claim(
        figure,
        claim,
        f"{test} at every point; partly, at {_MOST:.0%}",
        f"{passed.sum()} of {len(passed)} points",
        _verdict(passed.all(), passed.mean() >= _MOST),
    )


def _crossing(gain: "pd.Series[float]") -> float:
    """Where the gain last turns positive, by linear interpolation."""
    losing = np.flatnonzero(gain.to_numpy() <= 0)
    if losing.size == 0 or losing[-1] == len(gain) - 1:
        return np.nan
    pair = gain.iloc[losing[-1] : losing[-1] + 2]
    return float(np.interp(0, pair, pair.index))


def _break_even(data: PaperData, metric: str, figure: str, name: str) -> Iterator[Claim]:
    gain = gain_of(data.over_mu3(metric), "mu3")
    theorem, exact = data.break_evens[metric]
    yield _everywhere(
        figure,
        f"LocalScore hurts {metric.upper()} below {name} and helps above it",
        "The gain has that sign",
        (gain > 0) == (gain.index > theorem),
    )
    crossing = _crossing(gain)
    yield Claim(
        figure,
        f"{name} aligns with the simulated break-even",
        f"They are within {_CLOSE_MU3}",
        f"{name} {theorem:.3f}, simulated {crossing:.3f}, exact {exact:.3f}",
        _verdict(abs(crossing - theorem) <= _CLOSE_MU3),
    )


def _gap_predicts(rows: pd.DataFrame, figure: str, equation: int) -> Claim:
    pooled = rows["gap"].corr(rows["mean"])
    each = {sigma: part["gap"].corr(part["mean"]) for sigma, part in rows.groupby("sigma")}
    within = ", ".join(f"{r:.2f} at σ = {sigma!s}" for sigma, r in each.items())
    return Claim(
        figure,
        f"A larger RHS − LHS in Eq. {equation} goes with a larger gain",
        f"Pearson r ≥ {_CORRELATED} over all points; partly, within most values of σ",
        f"r = {pooled:.2f} over all; {within}",
        _verdict(pooled >= _CORRELATED, np.median(list(each.values())) >= _CORRELATED),
    )


def _figure_5(data: PaperData) -> Iterator[Claim]:
    yield from _break_even(data, "fnir", "5a", "μ3*")
    rows = data.over_gap("fnir")
    yield _everywhere("5b", "Eq. 7's RHS consistently exceeds its LHS", "It does", rows["gap"] > 0)
    gains = rows["mean"] > 0
    yield Claim(
        "5b",
        "FNIR improves in most cases",
        "A gain at over half of the points",
        f"{gains.sum()} of {len(gains)} points",
        _verdict(gains.mean() > 0.5),
    )
    yield _gap_predicts(rows, "5b", 7)


def _figure_6(data: PaperData) -> Iterator[Claim]:
    rows = data.over_k("fnir")
    gain, baseline = gain_of(rows, "k"), 100 * rows["mean"].iloc[0]
    first, best, last = gain.index[[0, int(gain.argmax()), -1]]
    fnir = baseline - gain
    turns = first < best < last
    yield Claim(
        "6a",
        "FNIR falls sharply with k, then rises gradually",
        "Lowest inside the range of k, and steeper before that than after",
        ", ".join(f"{fnir[k]:.1f}% at k = {k}" for k in (first, best, last)),
        _verdict(
            turns
            and (fnir[first] - fnir[best]) / (best - first)
            > (fnir[last] - fnir[best]) / (last - best),
            turns,
        ),
    )
    yield _everywhere("6a", "LocalScore consistently improves FNIR", "A gain", gain > 0)
    yield Claim(
        "6a",
        "The best k gains over 15%",
        "Over 15 points",
        f"{gain[best]:.1f} points, from {baseline:.1f}%",
        _verdict(gain[best] > 15),
    )
    over_sigma, shown = _at_largest_k(data, "fnir")
    yield Claim(
        "6b",
        "The gain is small at small σ and grows with σ",
        f"At k = {SHOWN_KS[-1]} it grows at every step of σ; partly, it starts below its peak",
        shown,
        _verdict(over_sigma.is_monotonic_increasing, over_sigma.argmax() > 0),
    )


def _at_largest_k(data: PaperData, metric: str) -> tuple["pd.Series[float]", str]:
    """The gain over σ, and in words its values at both ends and where it is farthest from 0."""
    rows = data.over_sigma(metric)
    gain = gain_of(rows[rows["k"] == SHOWN_KS[-1]], "sigma")
    sigmas = dict.fromkeys([gain.index[0], gain.index[int(gain.abs().argmax())], gain.index[-1]])
    return gain, ", ".join(f"{gain[sigma]:+.1f} points at σ = {sigma}" for sigma in sigmas)


def _figure_9(data: PaperData) -> Iterator[Claim]:
    yield from _break_even(data, "tar", "9a", "μ3**")
    rows = data.over_gap("tar")
    yield _gap_predicts(rows, "9b", 8)
    losses, median = rows["mean"] < 0, 100 * rows["mean"].median()
    yield Claim(
        "9b",
        "TAR declines slightly with LocalScore",
        "The median gain is between −3 points and 0; partly, it is negative",
        f"Median {median:+.1f} points; a loss at {losses.sum()} of {len(losses)} points",
        _verdict(-3 <= median < 0, median < 0),
    )


def _figure_10(data: PaperData) -> Iterator[Claim]:
    gain = gain_of(data.over_k("tar"), "k")
    trend, worst = gain.corr(gain.index.to_series(), method="spearman"), gain.idxmin()
    yield Claim(
        "10a",
        "TAR decreases gradually as k grows",
        f"Spearman's ρ with k is below −{_CORRELATED}; partly, TAR ends lower than it starts",
        f"ρ = {trend:.2f}; "
        + ", ".join(f"{gain[k]:+.1f} points at k = {k}" for k in gain.index[[0, -1]]),
        _verdict(trend < -_CORRELATED, gain.iloc[-1] < gain.iloc[0]),
    )
    yield Claim(
        "10a",
        "TAR loses about 2% at worst",
        "Under 2.5 points; partly, under 4",
        f"{gain.min():+.1f} points at k = {worst}",
        _verdict(gain.min() > -2.5, gain.min() > -4),
    )
    over_sigma, shown = _at_largest_k(data, "tar")
    gap = over_sigma.abs()
    yield Claim(
        "10b",
        "The gap to the baseline narrows as σ grows",
        f"At k = {SHOWN_KS[-1]} it narrows at every step of σ; partly, it ends below its peak",
        shown,
        _verdict(gap.is_monotonic_decreasing, gap.iloc[-1] < gap.max()),
    )
    yield Claim(
        "10b",
        "TAR stays comparable to the baseline at high σ",
        f"At k = {SHOWN_KS[-1]} and the largest σ, within 2.5 points",
        f"{over_sigma.iloc[-1]:+.1f} points at σ = {over_sigma.index[-1]}",
        _verdict(gap.iloc[-1] < 2.5),
    )


_CLAIMS: dict[int, Callable[[PaperData], Iterator[Claim]]] = {
    5: _figure_5,
    6: _figure_6,
    9: _figure_9,
    10: _figure_10,
}


def paper_claims(data: PaperData, *, numbers: Iterable[int] = tuple(_CLAIMS)) -> pd.DataFrame:
    """One row per claim about these figures: figure, claim, test, measured and holds."""
    return pd.DataFrame([claim for number in numbers for claim in _CLAIMS[number](data)])


def claims_markdown(claims: pd.DataFrame) -> str:
    """The table of ``paper_claims`` in Markdown."""
    rows = [[name.capitalize() for name in claims.columns], ["---"] * claims.shape[1]]
    rows += claims.to_numpy().tolist()
    return "".join(f"| {' | '.join(row)} |\n".replace("*", r"\*") for row in rows)
