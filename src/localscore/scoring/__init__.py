"""The one scoring path, from embeddings or score matrices to per-probe summaries."""

from localscore.scoring.base import Matches
from localscore.scoring.calibration import Calibration, Decisions
from localscore.scoring.comparison import Comparison
from localscore.scoring.evm import Evm
from localscore.scoring.fitted import Fit
from localscore.scoring.gallery import Gallery, ScoreGallery
from localscore.scoring.methods import METHODS, local_score
from localscore.scoring.neighbours import Index, Skip
from localscore.scoring.pooling import POOLINGS
from localscore.scoring.rerank import Rerank
from localscore.scoring.samples import SIMILARITIES, Samples
from localscore.scoring.summary import Summary, summarise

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
