"""What is done to the pooled scores. A new method is one file, and one entry here."""

from typing import TYPE_CHECKING

from localscore._catalogue import Catalogue

if TYPE_CHECKING:
    from localscore.scoring.methods.base import Method

METHODS: "Catalogue[Method]" = Catalogue(
    "method",
    __name__,
    {
        "baseline": "base:Baseline",
        "localscore": "localscore:LocalScore",
        "fitted": "fitted:Fitted",
        "learned": "learned.method:Learned",
        "as-norm": "as_norm:AsNorm",
        "one-to-one": "variants:OneToOne",
        "naive": "variants:Naive",
        "constant": "variants:Constant",
        "double": "variants:Double",
        "knn-mean": "variants:KnnMean",
    },
)
