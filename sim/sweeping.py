"""``sweep``: methods against the baseline, over many draws at each point of a grid."""

from collections.abc import Iterable, Mapping
from typing import Any

from localscore._types import FilePath, Seed
from localscore.metrics.base import Metric
from localscore.scoring.methods.base import Method
from localscore.scoring.poolings.base import Pooling
from localscore.sim._run.checkpoint import Checkpoint
from localscore.sim._run.driver import Goal, run
from localscore.sim.models.datasets import Model
from localscore.sim.result import SweepResult
from localscore.sim.settings import USUAL_METHODS, Objects, checked_settings


def sweep(
    model: Model,
    grid: Mapping[str, Any] | None = None,
    *,
    method: str | Method | Iterable[str | Method] = USUAL_METHODS,
    fpir: float | Iterable[float] = 0.01,
    far: float | Iterable[float] = 1e-3,
    metric: str | Metric | Iterable[str | Metric] | None = None,
    k: int = 1,
    pooling: str | Pooling = "center",
    clusters: int | None = None,
    rank: int = 1,
    rule: str = "strict",
    trials: int | None = None,
    width: float | None = None,
    width_of: str = "all",
    rng: Seed = None,
    n_jobs: int | None = -1,
    checkpoint: FilePath | None = None,
    progress: bool = True,
) -> SweepResult:
    """Measure methods against the baseline over many draws, at each point of a grid.

    Every method scores the same draws, and every point of a trial sees the same random stream. So
    gains are paired differences, and intervals are pointwise. One seed gives the same numbers on
    any workers.

    Args:
        model: Any object whose ``draw(rng)`` returns an ``EmbeddingSet`` or a ``ScoreSet``.
        grid: Values of ``"k"``, ``"pooling"``, ``"clusters"`` or the model's parameters. Names
            are crossed. An impossible point, such as a k past the gallery's size, is skipped.
        method: One or several, as in ``Gallery.score``. The baseline is always among them.
        fpir: One or more targets for FNIR@FPIR.
        far: One or more targets for TAR@FAR.
        metric: Further metrics, such as a ``metrics.Statistic`` of your own.
        k: The neighbour that methods use, unless the grid has ``"k"``.
        pooling: As in ``Gallery.score``, unless the grid has ``"pooling"``.
        clusters: As in ``Gallery``, unless the grid has ``"clusters"``. None is every sample.
        rank: The rank within which a mate counts as found.
        rule: The threshold rule: ``strict``, ``inclusive`` or ``nearest``.
        trials: Draws per point, 1,000 by default. With ``width``, the most to make, 100,000 by
            default.
        width: Stop once no interval is wider than this, from low to high.
        width_of: ``all``, or ``gain`` for the intervals of ``gains()`` alone.
        rng: The seed. ``None`` takes the checkpoint's, or else a fresh one, which is recorded.
        n_jobs: Workers, -1 for every core. Under ``joblib.parallel_config(backend="dask")``
            the cluster's workers run the trials.
        checkpoint: A file that keeps finished trials. The same call resumes from it.
        progress: Whether to show a progress bar.

    Returns:
        Every trial's values, with their tables and plots.

    Raises:
        ValueError: An argument is bad, or the checkpoint comes from other settings.
        OSError: The checkpoint cannot be written, or workers keep dying.

    Examples:
        >>> import localscore as ls
        >>> result = ls.sim.sweep(ls.sim.UnitCircle(), {"k": [1, 30]}, trials=20, progress=False)
        >>> result.gains().query("metric == 'fnir'")["k"].tolist()
        [1, 30]
    """
    file, own = None if checkpoint is None else Checkpoint(checkpoint), Objects()
    if rng is None and file and file.stored:
        rng = file.stored.settings.entropy
    settings = checked_settings(
        model, grid, own, method=method, metric=metric, fpir=fpir, far=far, k=k, pooling=pooling,
        clusters=clusters, rank=rank, rule=rule, rng=rng,
    )  # fmt: skip
    goal = Goal.checked(trials, width, width_of)
    record = run(model, settings, own, goal, None, n_jobs=n_jobs, file=file, progress=progress)
    return SweepResult(**vars(record))
