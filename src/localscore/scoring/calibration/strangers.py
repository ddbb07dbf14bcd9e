"""Labelled samples as strangers: each is scored with its own subject left out of the gallery."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from localscore._types import Floats, Ints
from localscore.scoring.calibration.negatives import LOOK_AHEAD, Negatives, UnresolvedError
from localscore.scoring.comparison import Comparison
from localscore.scoring.loop import Trial
from localscore.scoring.rehearsal import FOLDS, as_strangers
from localscore.scoring.samples import Samples
from localscore.scoring.summaries.summary import Summary

Player: TypeAlias = Callable[[list[Comparison], float | None], Trial]
"""Scores each modality's probes, keeping the top subject, and impostors down to a FAR."""

_COARSE_PAIRS = 100_000
_EXPECTED = 100  # Enough strangers play for this many to pass, which sets a rate to about 10%,
_USUAL, _USUAL_PAIRS = 10_000, 20_000_000  # and more where that is cheap.


class Cast(NamedTuple):
    """How many strangers play, and down to which FAR their pairs count. None is top scores only."""

    most: int
    far: float | None

    @classmethod
    def for_fpir(cls, fpir: float) -> "Cast":
        """Enough for a threshold at this FPIR."""
        return cls(max(_USUAL, int(_EXPECTED / fpir)), None)

    @classmethod
    def for_far(cls, far: float, subjects: int) -> "Cast":
        """Enough for a threshold at this FAR."""
        usual = min(max(_USUAL_PAIRS // subjects, _USUAL // 10), _USUAL)
        return cls(max(usual, int(_EXPECTED / far / subjects)), far)

    @classmethod
    def for_any_far(cls, subjects: int) -> "Cast":
        """A few strangers with all their pairs, for the shares of low scores."""
        return cls(max(32, _COARSE_PAIRS // subjects), 1.0)


@dataclass(frozen=True)
class _Scene:
    """One arm's strangers against one gallery. ``enrolled`` numbers its subjects as people."""

    summary: Summary
    boost: Floats
    person: Ints
    enrolled: Ints
    faced: int

    def tops(self, subjects: int) -> tuple[Floats, Floats, Ints, Ints]:
        """Each top score, which counts for more where fewer than all ``subjects`` were faced."""
        scores, rivals = self.summary.top + self.boost, self.enrolled[self.summary.columns[:, 0]]
        return scores, np.full(len(scores), subjects / self.faced), self.person, rivals

    def pairs(self) -> tuple[Floats, Floats, Ints, Ints]:
        """The highest pair scores. The last is the level down to which none is missing."""
        assert self.summary.impostors is not None
        tail, ties = self.summary.impostors.tail, self.summary.impostors.at_top
        probes, columns = np.divmod(tail.pairs, self.summary.subjects)
        scores, _, person, rivals = self.tops(1)
        return (
            np.r_[
                scores, tail.scores[: len(probes)], tail.scores[len(probes) :].max(initial=-np.inf)
            ],
            np.r_[ties, np.ones(len(probes) + 1)],
            np.r_[person, self.person[probes], person[0]],
            np.r_[rivals, self.enrolled[columns], rivals[0]],
        )


def _negatives(scenes: list[_Scene], subjects: int, far: float | None) -> Negatives:
    parts = [scene.tops(subjects) if far is None else scene.pairs() for scene in scenes]
    floor = -np.inf if far is None else max(part[0][-1] for part in parts)
    scores, weights, who, rival = map(np.concatenate, zip(*parts, strict=True))
    kept = np.flatnonzero((scores >= floor) & (scores > -np.inf))
    kept = kept[np.argsort(-scores[kept])]
    person = np.concatenate([scene.person for scene in scenes])
    total = len(person) if far is None else sum(len(one.person) * one.faced for one in scenes)
    return Negatives(
        "FPIR" if far is None else "FAR", scores[kept], weights[kept], who[kept], rival[kept],
        total=total, people=len(np.unique(person)), each=total / len(person),
    )  # fmt: skip


def _turns(comparison: Comparison, afresh: bool) -> Ints:
    """Each probe's place in a shuffled order, which for embeddings ignores the order of rows.

    Where each fold of subjects costs a fit, and holds people enough, whole folds go first.
    """
    mates = comparison.mates
    if isinstance(comparison.probes, Samples):
        turns = np.argsort(np.argsort(comparison.probes.fingerprints))
    else:
        turns = np.random.default_rng(0).permutation(len(comparison))
    if afresh and len(np.unique(mates)) >= _USUAL:
        return np.argsort(np.lexsort((turns, np.where(mates < 0, -1, mates % FOLDS))))
    return turns


def rehearse_strangers(
    comparisons: Sequence[Comparison],
    person: Ints,
    play: Player,
    casts: list[Cast],
    afresh: bool,
    recall: Callable[[Ints, float | None], Trial | None] = lambda rows, far: None,
) -> list[list[Negatives]]:
    """Each cast's negatives, for each of the arms that ``play`` scores.

    Args:
        comparisons: The same labelled probes against each modality's gallery.
        person: (probes,) numbers the probes' subjects.
        play: Scores them.
        casts: What is wanted.
        afresh: Whether scores depend on who else is enrolled.
        recall: Gives the trial of some rows down to a FAR, where they were scored already.
    """
    first, turns = comparisons[0], _turns(comparisons[0], afresh)
    subjects = len(first.gallery.subjects)
    person = np.where(first.mates >= 0, first.mates, subjects + person)
    scenes: list[list[list[_Scene]]] = [[] for _ in casts]
    for rows, enrolled, staged in as_strangers(comparisons, afresh):
        faced, played = len(enrolled) - staged[0].strangers, {}
        for found, (most, far) in reversed(list(zip(scenes, casts, strict=True))):
            if not (some := np.flatnonzero(turns[rows] < most)).size:
                continue
            if far or len(some) not in played:  # Top scores come with any pairs' scores.
                # One stage of several may hold more than its share of the highest scores.
                margin = 1.0 if len(rows) == len(first) else 3.0
                depth = far and min(1.0, margin * far + 2 * LOOK_AHEAD / (len(some) * faced))
                known = recall(rows[some], far)
                played[len(some)] = known or play([one[some] for one in staged], depth)
            summary, boosts = played[len(some)][:2]
            found.append([_Scene(summary, b, person[rows[some]], enrolled, faced) for b in boosts])
    if not all(scenes):
        raise UnresolvedError("one subject cannot be a stranger to itself; give probes of others")
    return [
        [_negatives(list(system), subjects, cast.far) for system in zip(*found, strict=True)]
        for found, cast in zip(scenes, casts, strict=True)
    ]
