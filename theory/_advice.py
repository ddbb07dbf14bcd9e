"""A prediction in sentences: what to do, and the findings behind that."""

from typing import TYPE_CHECKING

from localscore._display.verdicts import CANT_TELL, HELPS
from localscore.theory.gain import SMALLEST_GAIN, Gain
from localscore.theory.theorem import Sides

if TYPE_CHECKING:
    from localscore.theory.prediction import Prediction

_ANCHORS = ("baseline_fnir", "baseline_tar")
_PILOT = "measure a pilot (localscore.measure, or `localscore predict DATA`)"


def actions(prediction: "Prediction") -> list[str]:
    """What to do for search and for verification, or else how to get a forecast."""
    if prediction.model == "theorem":
        return [
            "Don't decide on Theorem 1 alone: it assumes independent normal scores, so it can't "
            f"tell what real data will do. For a forecast, give {_spelled(_ANCHORS, ' or ')}: "
            f"the rate without LocalScore. Or best, {_PILOT}."
        ]
    best = prediction.recommended_k
    search = prediction.by_k[best].fnir if best else prediction.fnir_gain
    tasks = {
        "open-set search": (search, _search_k(prediction)),
        "verification": (prediction.tar_gain, ""),
    }
    return [f"For {task}, {_action(gain)}{k}." for task, (gain, k) in tasks.items() if gain.known]


def _action(gain: Gain) -> str:
    if gain.verdict == HELPS:
        return "use LocalScore"
    if gain.verdict != CANT_TELL:
        return "keep the baseline"
    if not gain.subjects_to_settle:
        return "keep the baseline until you have measured a pilot"
    limit = " to half a point" * (abs(gain.value) < SMALLEST_GAIN)
    return (
        f"keep the baseline for now: a pilot of about {gain.subjects_to_settle:,} subjects would "
        f"settle it{limit}"
    )


def _search_k(prediction: "Prediction") -> str:
    best, by_k = prediction.recommended_k, prediction.by_k
    if best:
        largest = ". That is the largest k measured, so try larger ones too" * (best == max(by_k))
        return f" with k = {best}{largest}"
    return ""


def findings(prediction: "Prediction") -> list[str]:
    """Each metric's verdict and gain, forecasts first; and how to narrow a range."""
    (fnir, tar), theorem = prediction.metric_names, prediction.theorem
    lines = [
        _finding(prediction, fnir, prediction.fnir_gain, theorem.open_set, 7),
        _finding(prediction, tar, prediction.tar_gain, theorem.verification, 8),
    ]
    if (best := prediction.recommended_k) and best != prediction.k:
        gains = prediction.by_k[best].fnir, prediction.fnir_gain
        lines[0] = f"{fnir}: helps at k = {best}, by {gains[0]} points."
        lines[0] += f" At k = {prediction.k} the gain is {gains[1]}."
    if prediction.model != "anchored":
        return lines
    if not prediction.fnir_gain.known:
        lines.reverse()
    if anchors := tuple(name for name in prediction.missing if name in _ANCHORS):
        lines[1] += f" That is no forecast for real data; for one, give {_spelled(anchors, '')}."
    others = tuple(name for name in prediction.missing if name not in _ANCHORS)
    add = f"add {_spelled(others, ', ')}; or best, " * bool(others)
    return [*lines, f"For a closer answer, {add}{_PILOT}."]


def _finding(prediction: "Prediction", name: str, gain: Gain, sides: Sides, equation: int) -> str:
    if not gain.known:
        expected, state = ("a gain", "holds") if sides.gap > 0 else ("no gain", "fails")
        return f"Theorem 1 expects {expected} in {name}: Eq. {equation} {state}."
    at_k = f" at k = {prediction.k}" if prediction.k else ""
    if prediction.model == "anchored":
        return (
            f"{name}: {gain.verdict}. The gain{at_k} may be from {gain.ends} points; the best "
            f"guess is {100 * gain.value:+z.1f}."
        )
    return f"{name}: {gain.verdict}. The predicted gain{at_k} is {gain} points."


def _spelled(names: tuple[str, ...], joint: str) -> str:
    """Arguments as Python spells them, and then as the command does."""
    flags = (f"--{name.replace('_', '-')}" for name in names)
    return f"{joint.join(names)} ({joint.join(flags)})"
