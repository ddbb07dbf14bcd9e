"""Slow, obvious twins of the simulation's kernels, and models as users would write them."""

import math
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from localscore import sim, theory


def stream(seed, trial):
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(trial,)))


def circle(model, rng):
    absent = math.floor(round(model.non_mated * model.classes, 9))
    enrolled = np.sort(rng.permutation(model.classes)[absent:])
    drawn = []
    for classes in (enrolled, np.arange(model.classes)):
        labels = classes.repeat(model.samples)
        angles = 2 * np.pi * labels / model.classes
        centres = np.column_stack([np.cos(angles), np.sin(angles)])
        drawn += [centres + model.sigma * rng.standard_normal(centres.shape), labels]
    return sim.EmbeddingSet(*drawn, "euclidean")


def matrices(stats, rng):
    mated, probes = stats.mated, stats.mated + stats.non_mated
    z, noise = rng.standard_normal((probes, stats.subjects)), rng.standard_normal(probes)
    rows = np.arange(mated)
    mates = np.concatenate([rows % stats.subjects, np.full(stats.non_mated, -1)])
    scores = stats.mu2 + stats.sigma2 * z
    scores[rows, mates[rows]] = stats.mu1 + stats.sigma1 * z[rows, mates[rows]]
    mean, spread = theory.maximum_moments(stats.subjects)
    anchor = np.concatenate([z[rows, mates[rows]], (z[mated:].max(axis=1) - mean) / spread])
    rho = np.where(mates >= 0, stats.rho_mated or 0, stats.rho_non_mated or 0)
    unit = rho * anchor + np.sqrt(1 - rho**2) * noise
    knn = np.where(mates >= 0, stats.mu3 + stats.sigma3 * unit, stats.mu4 + stats.sigma4 * unit)
    return sim.ScoreSet(scores, knn, mates)


def similarities(probes, points):
    return 1 / (1 + np.linalg.norm(probes[:, None] - points, axis=2))


def scored(data, k):
    subjects = np.unique(data.gallery_labels).tolist()
    centres = np.array([data.gallery[data.gallery_labels == s].mean(axis=0) for s in subjects])
    mates = np.array([subjects.index(p) if p in subjects else -1 for p in data.probe_labels])
    knn = np.sort(similarities(data.probes, data.gallery), axis=1)[:, -k]
    return sim.ScoreSet(similarities(data.probes, centres), knn, mates)


def _threshold(negatives, rate):
    return np.sort(negatives)[::-1][math.floor(round(rate * len(negatives), 9))]


def trial(data, fpir, far, rank=1):
    """(2, 4): for FNIR and TAR, the baseline, LocalScore, and the theorem's two sides."""
    mated = data.mates >= 0
    genuine = np.arange(data.scores.shape[1]) == data.mates[:, None]
    top = data.scores == data.scores.max(axis=1, keepdims=True)
    fnir, tar = [], []
    for scores in (data.scores, data.scores + top * data.knn.clip(0)[:, None]):
        own = scores[genuine]
        ranked = (scores[mated] >= own[:, None]).sum(axis=1) <= rank
        fnir.append(1 - np.mean(ranked & (own > _threshold(scores[~mated].max(axis=1), fpir))))
        tar.append(np.mean(own > _threshold(scores[~genuine], far)))
    groups = (data.scores[genuine], data.scores[~genuine], data.knn[mated], data.knn[~mated])
    stats = theory.ScoreStats(
        **{f"mu{index}": group.mean() for index, group in enumerate(groups, 1)},
        **{f"sigma{index}": group.std() for index, group in enumerate(groups, 1)},
        mated=mated.sum(),
        non_mated=(~mated).sum(),
        subjects=data.scores.shape[1],
    )
    return [
        [*fnir, *theory.open_set_sides(stats, fpir=fpir)],
        [*tar, *theory.verification_sides(stats, far=far)],
    ]


@dataclass(frozen=True)
class Fragile:
    """A small model that takes its time, and whose worker dies on finding the file ``trap``."""

    trap: str = ""
    owner: int = 0
    once: bool = True
    seconds: float = 0.0

    def draw(self, rng):
        time.sleep(self.seconds)
        if self.trap and os.getpid() != self.owner and Path(self.trap).exists():
            if self.once:
                Path(self.trap).unlink(missing_ok=True)
            os.kill(os.getpid(), signal.SIGKILL)
        return sim.UnitCircle(classes=20, samples=4, sigma=0.1).draw(rng)
