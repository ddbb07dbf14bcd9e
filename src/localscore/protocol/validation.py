"""Predicted gains beside measured ones: the numbers behind the paper's Fig. 4."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._types import Seed
from localscore.protocol.evaluation import evaluate
from localscore.protocol.measurement import measure
from localscore.scoring.galleries.base import BaseGallery
from localscore.theory import open_set_sides, predict, verification_sides


def check_predictions(
    datasets: Mapping[str, tuple[BaseGallery[Any], ArrayLike, ArrayLike]],
    *,
    k: int | Sequence[int] = (1, 2, 4),
    fpir: float = 0.01,
    far: float = 1e-3,
    rank: int = 1,
    rng: Seed = 0,
    probe_cameras: Mapping[str, ArrayLike | None] | None = None,
    **protocol: Any,
) -> pd.DataFrame:
    """Run ``evaluate`` and both predictors on each data set, over the same splits.

    Args:
        datasets: Each data set's gallery, probes and probe labels, by name.
        k: One or several.
        fpir: The target for FNIR.
        far: The target for TAR.
        rank: The worst rank at which a mate counts as found.
        rng: Seeds the splits.
        probe_cameras: The probes' camera ids, for those data sets that have them.
        **protocol: Other options that ``evaluate`` and ``measure`` share, such as ``splits``.

    Returns:
        One row for each ``dataset``, ``k`` and ``metric`` ("fnir" or "tar"), with its ``target``;
        the ``measured`` gain; the ``predicted`` gain with its ``low`` and ``high`` ends; and
        ``theorem_gap``, the right side of Eq. 7 or 8 less the left, with the ``theorem_gain`` that
        the proof implies, Φ(rhs) − Φ(lhs). ``figures.figure4`` draws it.

    Examples:
        >>> import localscore as ls
        >>> x, y = ls.sim.demo_embeddings(60)
        >>> data = ls.Gallery(x[::2], y[::2]), x[1::2], y[1::2]
        >>> check_predictions({"demo": data}, k=1, splits=5)["metric"].tolist()
        ['fnir', 'tar']
    """
    if not isinstance(datasets, Mapping) or not datasets:
        raise ValueError("datasets must map at least one name to (gallery, probes, probe_labels)")
    if len(_checks.several(protocol.get("pooling"), "pooling")) > 1:
        raise ValueError("give one pooling at a time")
    # A generator would give measure and evaluate different splits.
    seed = rng if isinstance(rng, int) else int(np.random.default_rng(rng).integers(2**63))
    rows, targets = [], {"fpir": fpir, "far": far, "rank": rank}
    for name, data in datasets.items():
        if not isinstance(data, tuple | list) or len(data) != 3:
            raise ValueError(f"data set {name!r} must be (gallery, probes, probe_labels)")
        options = protocol | {"k": _checks.several(k, "k"), "rng": seed}
        options["probe_cameras"] = (probe_cameras or {}).get(name)
        rows += [{"dataset": name} | row for row in _rows(data, targets, options)]
    return pd.DataFrame(rows)


def _rows(
    data: tuple[Any, Any, Any], targets: dict[str, Any], options: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    gallery, probes, labels = data
    stats = measure(gallery, probes, labels, **options)
    if stats.profile is None:
        raise ValueError("a data set has too few probes to predict from; it takes 8 of each kind")
    report = evaluate(
        gallery, probes, labels, method=["baseline", "localscore"], **targets, **options
    )
    summary = report.summary().query("metric != 'rank'")
    rates = summary.set_index(["metric", "k", "method"])["mean"].to_dict()
    by_k, fpir, far = predict(stats, **targets).by_k, targets["fpir"], targets["far"]
    for k, gains in by_k.items():
        at_k = stats.for_k(k)
        for metric, target, sign, gain, sides in [
            ("fnir", fpir, -1, gains.fnir, open_set_sides(at_k, fpir=fpir)),
            ("tar", far, 1, gains.tar, verification_sides(at_k, far=far)),
        ]:
            yield {
                "k": k,
                "metric": metric,
                "target": target,
                "measured": sign * (rates[metric, k, "localscore"] - rates[metric, k, "baseline"]),
                "predicted": gain.value,
                "low": gain.low,
                "high": gain.high,
                "theorem_gap": sides.gap,
                "theorem_gain": sides.gain,
            }
