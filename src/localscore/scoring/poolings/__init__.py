"""How a subject's samples become one score. A new pooling is one file, and one entry here."""

from typing import TYPE_CHECKING

from localscore._catalogue import Catalogue

if TYPE_CHECKING:
    from localscore.scoring.poolings.base import Pooling

POOLINGS: "Catalogue[Pooling]" = Catalogue(
    "pooling",
    __name__,
    {
        "center": "by_vector:Center",
        "mean": "by_samples:Mean",
        "max": "by_samples:Max",
        "min": "by_samples:Min",
        "plda": "plda:Plda",
        "evm": "evm:Evm",
        "rerank": "rerank:Rerank",
        "template": "by_vector:Template",
    },
)
