"""A head put to work on a gallery and on probe templates, for use with LocalScore."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from localscore import _checks
from localscore._types import Floats
from localscore.recognizability.heads.head import Head
from localscore.recognizability.templates.aggregation import (
    AGGREGATIONS,
    Templates,
    build_templates,
)


@dataclass(frozen=True)
class Weighting:
    """Filters and weights samples by predicted recognizability.

    Attributes:
        head: A fitted head. Fit it on other identities than those you evaluate.
        aggregation: ``"average"``, ``"filter"``, ``"weight"`` or ``"both"``, as in `aggregate`.
    """

    head: Head
    aggregation: str = "both"

    def __post_init__(self) -> None:
        if not isinstance(self.head, Head) or self.head.validation is None:
            raise ValueError("Weighting needs a fitted Head: use Head().fit(...) or Head.load(...)")
        _checks.choice(self.aggregation, "aggregation", AGGREGATIONS)

    def gallery_weights(self, embeddings: ArrayLike, labels: ArrayLike) -> Floats:
        """Weights for ``Gallery(weights=)``, shape (n,).

        A filtered sample gets 0. Each subject's weights add up to 1, so none is ever emptied,
        and they depend on no other subject's samples.
        """
        return self.build(embeddings, labels).weights

    def templates(self, embeddings: ArrayLike, template_ids: ArrayLike) -> tuple[Floats, int]:
        """One aggregated row per sorted id, and how many templates the filter would empty."""
        built = self.build(embeddings, template_ids)
        return built.embeddings, built.emptied

    def build(
        self, embeddings: ArrayLike, template_ids: ArrayLike, *, media: ArrayLike | None = None
    ) -> Templates:
        """Predict each sample's recognizability, and pass it to `build_templates`."""
        predicted = vars(self.head.predict(embeddings))
        return build_templates(
            embeddings, template_ids, method=self.aggregation, media=media, **predicted
        )
