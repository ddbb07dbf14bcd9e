"""What the paper says of its Monte Carlo figures (Secs. 5 and D), judged over many parameters.

The paper's claims are in words, so each comes with the test that we read into it. The paper gives
no parameters, so each test runs in many cases, and a claim holds always, sometimes or never.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from localscore import _checks
from localscore.figures.paper_data import DRAWN, PaperData

METRICS = {5: "fnir", 6: "fnir", 9: "tar", 10: "tar"}

_CLOSE_MU3 = 0.02  # A fifth of the k-NN scores' default standard deviation.
_CORRELATED = 0.5
_NEARLY_ALL = 0.9

Rows = pd.DataFrame
Finding = tuple[object, str]  # Whether the claim holds, and what was measured.


class Case(NamedTuple):
    """One setting of the parameters, its gains, and whether the figure shows it."""

    name: str
    rows: Rows
    drawn: bool


def _matrices(data: PaperData, metric: str) -> Iterator[Case]:
    for name, variant in data.matrices_variants.items():
        yield Case(name, variant.mu3_gains[metric], name == DRAWN)


def _each_sigma(data: PaperData, metric: str) -> Iterator[Case]:
    for name, variant in data.circle_variants.items():
        for sigma, rows in (
            variant.circle_gains[metric].loc[lambda table: table["errs"]].groupby("sigma")
        ):
            drawn = name == DRAWN and sigma == variant.circle_model.sigma
            yield Case(f"{name}, σ = {sigma!s}", rows, drawn)


def _pooled_sigmas(data: PaperData, metric: str) -> Iterator[Case]:
    for name, variant in data.circle_variants.items():
        rows, own = (
            variant.circle_gains[metric].loc[lambda table: table["errs"]],
            variant.circle_model.sigma,
        )
        lowest = rows["sigma"].iloc[:1].tolist()
        for low in sorted({*lowest, *(max(own, one) for one in lowest)}):
            drawn = name == DRAWN and low >= own
            yield Case(f"{name}, σ from {low}", rows[rows["sigma"] >= low], drawn)


def _each_k(data: PaperData, metric: str) -> Iterator[Case]:
    for name, variant in data.circle_variants.items():
        rows, ks = variant.circle_gains[metric], variant.shown_ks
        for k in ks[-2:]:
            yield Case(f"{name}, k = {k}", rows[rows["k"] == k], name == DRAWN and k == ks[-1])


def _points(rows: Rows, by: str, places: Iterable[int]) -> str:
    chosen = rows.iloc[sorted({place % len(rows) for place in places})]
    symbol = "σ" if by == "sigma" else by
    pairs = zip(chosen["mean"], chosen[by], strict=True)
    return "Gain " + ", ".join(f"{100 * gain:+z.1f} at {symbol} = {value}" for gain, value in pairs)


def _share(passed: "pd.Series[bool]", enough: float) -> Finding:
    return passed.mean() >= enough, f"{passed.sum()} of {len(passed)} points"


def correlation(first: "pd.Series[float]", second: "pd.Series[float]") -> float:
    """Pearson's r, or NaN where either is constant."""
    return first.corr(second) if min(first.nunique(), second.nunique()) > 1 else np.nan


def _signs_follow(rows: Rows) -> Finding:
    above = rows["mu3"] > rows["theorem_break_even"]
    return _share((rows["mean"] > 0).where(above, rows["mean"] < 0), _NEARLY_ALL)


def _aligns(rows: Rows) -> Finding:
    theorem, losing = rows["theorem_break_even"].iloc[0], np.flatnonzero(rows["mean"] <= 0)
    if losing.size == 0 or losing[-1] == len(rows) - 1:
        return False, f"Theorem {theorem:.3f}, and no simulated break-even"
    pair = rows.iloc[losing[-1] : losing[-1] + 2]
    crossing = np.interp(0, pair["mean"], pair["mu3"])
    return abs(crossing - theorem) <= _CLOSE_MU3, f"Theorem {theorem:.3f}, simulated {crossing:.3f}"


def _gap_predicts(rows: Rows) -> Finding:
    r = correlation(rows["gap"], rows["mean"])
    return r >= _CORRELATED, f"r = {r:.2f}, from σ = {rows['sigma'].min()} up"


def _falls_then_rises(rows: Rows) -> Finding:
    best, gain, k = int(rows["mean"].argmax()), rows["mean"].to_numpy(), rows["k"].to_numpy()
    turns = 0 < best < len(rows) - 1 and (
        (gain[best] - gain[0]) / (k[best] - k[0]) > (gain[best] - gain[-1]) / (k[-1] - k[best])
    )
    return turns, _points(rows, "k", [0, best, -1])


def _best_gain(rows: Rows) -> Finding:
    return rows["mean"].max() > 0.15, _points(rows, "k", [int(rows["mean"].argmax())])


def _starts_small(rows: Rows) -> Finding:
    gain = rows["mean"]
    holds = gain.max() > max(2 * gain.iloc[0], 0)
    return holds, _points(rows, "sigma", [0, int(gain.argmax()), -1])


def _declines_slightly(rows: Rows) -> Finding:
    median = 100 * rows["mean"].median()
    return -3 <= median < 0, f"Median gain {median:+z.1f}"


def _falls_with_k(rows: Rows) -> Finding:
    trend = correlation(rows["k"].rank(), rows["mean"].rank())
    return trend <= -_CORRELATED, f"ρ = {trend:.2f}; {_points(rows, 'k', [0, -1])}"


def _worst_loss(rows: Rows) -> Finding:
    return rows["mean"].min() > -0.025, _points(rows, "k", [int(rows["mean"].argmin())])


def _narrows(rows: Rows) -> Finding:
    gap = rows["mean"].abs()
    return gap.iloc[-1] < gap.max() / 2, _points(rows, "sigma", [0, int(gap.argmax()), -1])


def _ends_close(rows: Rows) -> Finding:
    return abs(rows["mean"].iloc[-1]) < 0.025, _points(rows, "sigma", [-1])


class Claim(NamedTuple):
    """What the paper says of a panel, the test that we read into it, and the cases to test."""

    figure: str
    claim: str
    test: str
    cases: Callable[[PaperData, str], Iterator[Case]]
    check: Callable[[Rows], Finding]


_SIGNS = f"The gain has that sign at {_NEARLY_ALL:.0%} of the points"
_ALIGNS = f"They are within {_CLOSE_MU3}"
_GAP = f"Pearson r ≥ {_CORRELATED} over σ and k"

CLAIMS = [
    Claim("5a", "LocalScore hurts FNIR below μ3* and helps above it", _SIGNS,
          _matrices, _signs_follow),
    Claim("5a", "μ3* aligns with the simulated break-even", _ALIGNS, _matrices, _aligns),
    Claim("5b", "Eq. 7's RHS consistently exceeds its LHS", "It does at every k",
          _each_sigma, lambda rows: _share(rows["gap"] > 0, 1)),
    Claim("5b", "FNIR improves in most cases", "A gain at half of the values of k",
          _each_sigma, lambda rows: _share(rows["mean"] > 0, 0.5)),
    Claim("5b", "A larger RHS − LHS in Eq. 7 goes with a larger gain", _GAP,
          _pooled_sigmas, _gap_predicts),
    Claim("6a", "FNIR falls sharply with k, then rises gradually",
          "Lowest inside the range of k, and steeper before that than after",
          _each_sigma, _falls_then_rises),
    Claim("6a", "LocalScore consistently improves FNIR",
          f"A gain at {_NEARLY_ALL:.0%} of the values of k",
          _each_sigma, lambda rows: _share(rows["mean"] > 0, _NEARLY_ALL)),
    Claim("6a", "The best k gains over 15%", "Over 15 points", _each_sigma, _best_gain),
    Claim("6b", "The gain is small at small σ, then rises rapidly",
          "At the smallest σ it is under half of its peak", _each_k, _starts_small),
    Claim("9a", "LocalScore hurts TAR below μ3** and helps above it", _SIGNS,
          _matrices, _signs_follow),
    Claim("9a", "μ3** aligns with the simulated break-even", _ALIGNS, _matrices, _aligns),
    Claim("9b", "A larger RHS − LHS in Eq. 8 goes with a larger gain", _GAP,
          _pooled_sigmas, _gap_predicts),
    Claim("9b", "TAR declines slightly with LocalScore",
          "The median gain over k is from −3 points to 0", _each_sigma, _declines_slightly),
    Claim("10a", "TAR decreases gradually as k grows", f"Spearman's ρ with k ≤ −{_CORRELATED}",
          _each_sigma, _falls_with_k),
    Claim("10a", "TAR loses about 2% at worst", "Under 2.5 points", _each_sigma, _worst_loss),
    Claim("10b", "The gap to the baseline narrows as σ grows",
          "At the largest σ it is under half of its peak", _each_k, _narrows),
    Claim("10b", "TAR stays comparable to the baseline at high σ",
          "Within 2.5 points at the largest σ", _each_k, _ends_close),
]  # fmt: skip


def paper_cases(data: PaperData, *, numbers: Iterable[int] = tuple(METRICS)) -> pd.DataFrame:
    """Test each claim about these figures in each of its cases.

    Returns:
        One row for each ``figure``, ``claim`` and ``case``, with the ``test``, what was
        ``measured`` (gains are in points), whether it ``holds``, and whether the figure has
        that case ``drawn``.
    """
    found = []
    for claim in _claims_about(numbers):
        for case in claim.cases(data, METRICS[int(claim.figure[:-1])]):
            holds, measured = claim.check(case.rows)
            found.append((*claim[:3], case.name, measured, bool(holds), case.drawn))
    return pd.DataFrame(found, columns=[*Claim._fields[:3], "case", "measured", "holds", "drawn"])


def paper_claims(data: PaperData, *, numbers: Iterable[int] = tuple(METRICS)) -> pd.DataFrame:
    """Judge each claim about these figures over the cases of ``paper_cases``.

    Returns:
        One row for each ``figure`` and ``claim``, with the ``test``; what was ``measured`` in the
        case that is drawn; in how many ``cases`` it passed; and whether it ``holds`` "always",
        "sometimes" or "never". It is "untested" if no baseline had errors to remove.
    """
    numbers = list(numbers)
    return judged(paper_cases(data, numbers=numbers), numbers)


def judged(cases: pd.DataFrame, numbers: Iterable[int]) -> pd.DataFrame:
    """The table of ``paper_claims``, from that of ``paper_cases``."""
    found = []
    for claim in _claims_about(numbers):
        own = cases[cases["claim"] == claim.claim]
        passed, total = int(own["holds"].sum()), len(own)
        holds = "sometimes" if 0 < passed < total else "always" if passed else "never"
        measured = next(iter(own.loc[own["drawn"].astype(bool), "measured"]), "No errors to remove")
        found.append((*claim[:3], measured, f"{passed} of {total}", holds if total else "untested"))
    return pd.DataFrame(found, columns=[*Claim._fields[:3], "measured", "cases", "holds"])


def _claims_about(numbers: Iterable[int]) -> list[Claim]:
    wanted = [checked_figure(number) for number in numbers]
    return [claim for claim in CLAIMS if int(claim.figure[:-1]) in wanted]


def checked_figure(number: int) -> int:
    """The number of one of the paper's Monte Carlo figures."""
    return int(_checks.choice(str(number), "figure", [str(known) for known in METRICS]))


def claims_range(data: PaperData) -> str:
    """The parameters over which the claims are judged, in words."""
    matrices, circle = (
        "; ".join(variants) for variants in (data.matrices_variants, data.circle_variants)
    )
    return (
        f"The cases change one parameter at a time. Score matrices: {matrices}. Unit circle: "
        f"{circle}. Claims about k are tested at every σ at which the baseline has errors to "
        "remove, and claims about σ at two values of k."
    )


def claims_markdown(claims: pd.DataFrame) -> str:
    """The table of ``paper_claims`` in Markdown."""
    rows = [[name.capitalize() for name in claims.columns], ["---"] * claims.shape[1]]
    rows += claims.to_numpy().tolist()
    return "".join(f"| {' | '.join(row)} |\n".replace("*", r"\*") for row in rows)
