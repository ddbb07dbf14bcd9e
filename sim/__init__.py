"""Monte Carlo simulation: models that draw data sets, and sweeps over their parameters."""

from localscore.sim.circle import UnitCircle as UnitCircle
from localscore.sim.datasets import EmbeddingSet as EmbeddingSet
from localscore.sim.datasets import Model as Model
from localscore.sim.datasets import ScoreSet as ScoreSet
