"""Whether an aggregation's TAR beats the plain average's, by a paired bootstrap over identities."""

import numpy as np

from localscore._machine import spans
from localscore._types import Floats, Ints
from localscore.recognizability.assessment.pairs import Pairs

REPLICATES = 500
_BLOCK = 1 << 22


class Redraws:
    """Identities drawn with replacement, and the TAR that each draw would have measured.

    A mated pair counts as often as its identity is drawn, and an impostor pair as often as the
    product for its two. The threshold is chosen anew for each draw.
    """

    def __init__(self, pairs: Pairs, owners: Ints, rng: np.random.Generator) -> None:
        """``owners`` is each template's identity, numbered from 0."""
        people, others = int(owners.max()) + 1, ~pairs.mated
        self._own = owners[pairs.first[pairs.mated]]
        self._sides = owners[pairs.first[others]], owners[pairs.second[others]]
        shares = np.full(people, 1 / people)
        self._draws = rng.multinomial(people, shares, REPLICATES).astype(np.float32)
        met = sum(np.bincount(side, minlength=people) for side in self._sides)
        # The impostor pairs of a draw, to first order in how often each identity is drawn.
        self._impostors = np.maximum(len(self._sides[0]) + (self._draws - 1) @ met, 1)

    def tars(self, genuine: Floats, impostor: Floats, rates: list[float]) -> Floats:
        """(rates, replicates) from the scores of `Pairs.split_scores`; NaN with no mated pair."""
        depth = min(len(impostor), int(5 * max(rates) * len(impostor)) + 200)
        top = np.argpartition(impostor, -depth)[-depth:]
        top = top[np.argsort(-impostor[top])]
        first, second = (side[top] for side in self._sides)
        found = np.empty((len(rates), REPLICATES))
        for span in spans(REPLICATES, _BLOCK // max(depth, len(genuine))):
            draws = self._draws[span]
            accepted, own = np.cumsum(draws[:, first] * draws[:, second], 1), draws[:, self._own]
            for row, rate in enumerate(rates):
                passed = (accepted <= rate * self._impostors[span, None]).sum(axis=1)
                above = genuine > impostor[top[np.minimum(passed, depth - 1)], None]
                with np.errstate(invalid="ignore"):
                    found[row, span] = (own * above).sum(axis=1) / own.sum(axis=1)
        return found
