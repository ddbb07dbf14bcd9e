"""What ``learned`` has learned, and the scores and probabilities that follow from it."""

from dataclasses import dataclass

import numpy as np

from localscore import _checks
from localscore._machine import serial_blas
from localscore._needs import Needs
from localscore._types import Floats, Ints
from localscore.scoring.comparison import Comparison
from localscore.scoring.discriminant import is_small
from localscore.scoring.enrolled import Enrolled, EnrolledEmbeddings
from localscore.scoring.methods.base import Context, Method, Ranking
from localscore.scoring.methods.fitted import Fit
from localscore.scoring.methods.learned.combiner import Combiner
from localscore.scoring.methods.learned.evidence import Subjects, Variation
from localscore.scoring.poolings.base import Pooling

SHORTLIST = 12


@dataclass(frozen=True, eq=False, repr=False)
class LearnedFit(Method):
    """What `Learned` has learned. A score is the log odds that the probe is that subject.

    Attributes:
        combiner: The weights of the evidence.
        variation: How samples vary.
        length: How many subjects a probe's shortlist holds.
        simpler: What scores in its place, after a fallback.
        fallback: Why, or "".
    """

    combiner: Combiner | None = None
    variation: Variation | None = None
    length: int = SHORTLIST
    simpler: Fit | None = None
    fallback: str = ""
    name = "learned"

    def __post_init__(self) -> None:
        _checks.count(self.length, "length")
        if {self.combiner is None, self.variation is None} != {self.simpler is not None}:
            raise ValueError("a fit of 'learned' has either weights or a simpler method")

    def __repr__(self) -> str:
        return f"<LearnedFit: {self.fallback or f'shortlists of {self.length}'}>"

    @property
    def needs(self) -> Needs:  # type: ignore[override]
        return Needs() if self.simpler is None else self.simpler.needs

    @property
    def rescores(self) -> bool:
        return self.simpler is None

    def boost(self, ranking: Ranking) -> Floats:
        assert self.simpler is not None
        return self.simpler.boost(ranking)

    def _subjects(self, gallery: Enrolled) -> Subjects:
        assert isinstance(gallery, EnrolledEmbeddings)
        fit, subjects = gallery.models.get(LearnedFit, (None, None))
        if fit is not self:
            assert self.variation is not None
            with serial_blas(is_small(gallery)):
                subjects = Subjects(gallery, self.variation)
            gallery.models[LearnedFit] = self, subjects
        found: Subjects = subjects
        return found

    def rescore(self, block: Floats, context: Context) -> Floats:
        assert self.combiner is not None
        subjects = self._subjects(context.comparison.gallery)
        with serial_blas():
            columns, features = subjects.in_block(context.comparison.probes, block, self.length)
            listed = self.combiner.log_odds(features)
        # Subjects off the shortlist follow it, in the order of their pooled scores.
        scores: Floats = (block - features[..., :1].max(axis=1)) * self.combiner.slope
        scores += listed.min(axis=1, keepdims=True) - 1
        np.put_along_axis(scores, columns, listed, axis=1)
        return scores

    def search(
        self, comparison: Comparison, pooling: Pooling, top: int
    ) -> tuple[Floats, Ints] | None:
        if self.combiner is None or top > self.length:
            return None
        lists = self._subjects(comparison.gallery).searched(comparison, pooling, self.length)
        parts = [(self.combiner.log_odds(one.features), one.columns) for one in lists]
        scores, columns = map(np.concatenate, zip(*parts, strict=True))
        best = np.arange(len(scores))[:, None], np.lexsort((columns, -scores))[:, :top]
        return scores[best], columns[best]

    def probabilities(
        self, scores: Floats, comparison: Comparison, pooling: Pooling, enrolled_share: float
    ) -> Floats | None:
        if self.combiner is None:
            return None
        chances = self.combiner.chances(scores)
        if (odds := enrolled_share / (1 - enrolled_share)) == 1:
            return chances
        listed = self.search(comparison, pooling, self.length)
        assert listed is not None
        stranger = self.combiner.stranger(listed[0])
        shifted: Floats = np.minimum(chances / (1 + (1 / odds - 1) * stranger), 1.0)
        return shifted
