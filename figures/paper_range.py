"""The plausible parameters over which the paper's claims are judged: one change at a time.

Each function gives, by name, the fields of ``PaperData`` that a change replaces.
"""

import contextlib
from dataclasses import replace
from typing import Any

from localscore.sim import ScoreMatrices, UnitCircle


def tidy(value: float) -> float:
    """A product without its rounding error, so that it prints as a user would type it."""
    return float(f"{value:.10g}")


def matrices_changes(model: ScoreMatrices) -> dict[str, dict[str, Any]]:
    """Each σ down and up by half, and a quarter and four times the subjects.

    Eqs. 7 and 8 give the same break-even wherever σ3/σ1 = σ4/σ2, so only these tell them apart.
    """
    stats = model.stats
    changes: list[tuple[str, Any]] = [
        (name, tidy(getattr(stats, name) * factor))
        for name in ("sigma1", "sigma2", "sigma3", "sigma4")
        for factor in (0.5, 1.5)
    ] + [("subjects", max(round(stats.subjects * factor), 2)) for factor in (0.25, 4)]
    return {
        f"{name} = {value}": {
            "matrices_model": replace(model, stats=replace(stats, **{name: value})),
            "mu3s": None,
        }
        for name, value in changes
    }


def circle_changes(
    model: UnitCircle, sigmas: list[float], ks: list[int]
) -> dict[str, dict[str, Any]]:
    """Half and twice the classes or samples, another non-mated share, and the other similarity.

    σ keeps in step with the gaps between the classes.
    """
    changes: list[tuple[str, Any]] = [
        *[("classes", size) for size in (model.classes // 2, model.classes * 2)],
        *[("samples", size) for size in (model.samples // 2, model.samples * 2)],
        ("non_mated", 0.2 if model.non_mated == 0.5 else 0.5),
        ("similarity", "euclidean" if model.similarity == "cosine" else "cosine"),
    ]
    found = {}
    for name, value in changes:
        with contextlib.suppress(ValueError):  # A small model has no half.
            other = replace(model, **{name: value})
            scale, fitting = (
                model.classes / other.classes,
                [k for k in ks if k <= other.gallery_size],
            )
            if len(fitting) >= min(len(ks), 3):
                found[f"{name} = {value}"] = {
                    "circle_model": replace(other, sigma=tidy(model.sigma * scale)),
                    "sigmas": [tidy(sigma * scale) for sigma in sigmas],
                    "ks": fitting,
                }
    return found
