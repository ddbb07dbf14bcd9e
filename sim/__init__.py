"""Monte Carlo simulation: models that draw data sets, and sweeps over their parameters."""

from localscore.sim.circle import UnitCircle as UnitCircle
from localscore.sim.datasets import EmbeddingSet as EmbeddingSet
from localscore.sim.datasets import Model as Model
from localscore.sim.datasets import ScoreSet as ScoreSet
from localscore.sim.demo import demo_embeddings as demo_embeddings
from localscore.sim.driver import sweep as sweep
from localscore.sim.matrices import ScoreMatrices as ScoreMatrices
from localscore.sim.result import SweepResult as SweepResult
from localscore.sim.views import ViewClusters as ViewClusters
from localscore.sim.workers import on_cluster as on_cluster
