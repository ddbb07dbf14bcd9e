"""The one scoring path, from embeddings or score matrices to per-probe summaries."""

from localscore.scoring._search.index import Index, Skip
from localscore.scoring.calibration.thresholds import Calibration, Decisions
from localscore.scoring.comparison import Comparison
from localscore.scoring.galleries.base import Matches
from localscore.scoring.galleries.gallery import Gallery, ScoreGallery
from localscore.scoring.methods.base import METHODS, local_score
from localscore.scoring.methods.fitted import Fit
from localscore.scoring.poolings.base import POOLINGS
from localscore.scoring.poolings.evm import Evm
from localscore.scoring.poolings.rerank import Rerank
from localscore.scoring.samples import SIMILARITIES, Samples
from localscore.scoring.summaries.summary import Summary, summarise

__all__ = [
    "METHODS",
    "POOLINGS",
    "SIMILARITIES",
    "Calibration",
    "Comparison",
    "Decisions",
    "Evm",
    "Fit",
    "Gallery",
    "Index",
    "Matches",
    "Rerank",
    "Samples",
    "ScoreGallery",
    "Skip",
    "Summary",
    "local_score",
    "summarise",
]
