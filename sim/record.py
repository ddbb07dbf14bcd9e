"""Every trial's values, as a run makes them and a file keeps them."""

import dataclasses
import platform
import re
from dataclasses import dataclass, field
from typing import Any, Self

import numba
import numpy as np
import scipy
from scipy.special import stdtrit

import localscore
from localscore import _checks
from localscore._files import open_archive, save_archive
from localscore._types import Bools, FilePath, Floats
from localscore.metrics.thresholds import allowances
from localscore.sim.models.catalogue import restore
from localscore.sim.models.datasets import Model
from localscore.sim.models.parameters import describe
from localscore.sim.settings import Objects, Settings, stored_settings

CONFIDENCE = 0.99
NEGATIVES = ("non-mated probes", "impostor scores")

_KIND, _VERSION = "sweep", 2


def versions() -> dict[str, str]:
    """The releases of the software that decides the numbers."""
    modules: list[Any] = [localscore, np, numba, scipy]
    return {"python": platform.python_version()} | {m.__name__: m.__version__ for m in modules}


def interval(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean over the first axis and the ends of its 99% Student t interval."""
    trials, values = len(values), np.ascontiguousarray(values)  # Far quicker to sum.
    mean = values.mean(axis=0)
    if trials == 1:
        return mean, mean + np.nan, mean + np.nan
    half = stdtrit(trials - 1, (1 + CONFIDENCE) / 2) * values.std(axis=0, ddof=1) / trials**0.5
    return mean, mean - half, mean + half


@dataclass(frozen=True, eq=False, repr=False)
class SweepRecord:
    """The trials of a sweep. Rates are fractions, and intervals are 99% and pointwise.

    Attributes:
        settings: The model's parameters, the grid, the methods, the target rates and the seed.
        values: Shape (trials, points, rates, methods + 2). The last axis holds each method's value,
            the baseline's first, and the two sides of Eq. 7 (FNIR) or Eq. 8 (TAR).
        counts: Shape (trials, points, methods + 2): each method's boosts that were clamped at 0,
            the non-mated probes and the impostor scores.
        notes: Cautions, such as a target rate that the data is too small to resolve.
        versions: The software that ran the sweep.
        model: The model. After ``load``, one of the user's own is ``None``.
    """

    settings: Settings
    values: Floats
    counts: Floats
    notes: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    model: Model | None = None
    _objects: Objects = field(default_factory=Objects)

    @property
    def trials(self) -> int:
        """The number of trials at each point."""
        return len(self.values)

    @property
    def skipped(self) -> Bools:
        """(points,) where the grid asks for something impossible. Their values are NaN."""
        missing: Bools = np.isnan(self.values[:, :, 0, 0].sum(axis=0))
        return missing

    @property
    def resolved(self) -> Bools:
        """(points, rates) whether every draw had enough negatives for the target."""
        settings, fewest = self.settings, self.counts[..., -2:].min(axis=0).clip(max=1e15)
        found = np.ones(self.values.shape[1:3], bool)
        kinds = [0] * len(settings.fpir) + [1] * len(settings.far)
        found[:, : len(kinds)] = allowances(settings.fpir + settings.far, fewest[:, kinds]) > 0
        return found | self.skipped[:, None]

    @property
    def width(self) -> float:
        """The widest interval of ``summary()`` or ``gains()``, from low to high."""
        _, low, high = self._rates()
        return max(float((high - low)[~self.skipped].max()), self.gain_width)

    @property
    def gain_width(self) -> float:
        """The widest interval of ``gains()``."""
        _, low, high = interval(self._gains())
        return float((high - low)[~self.skipped].max())

    def _rates(self) -> tuple[Floats, Floats, Floats]:
        mean, *ends = interval(self.values[..., :-2])
        shares = len(self.settings.fpir) + len(self.settings.far)
        for end in ends:
            end[:, :shares] = end[:, :shares].clip(0, 1)
        return mean, ends[0], ends[1]

    def _gains(self) -> Floats:
        """(trials, points, rates, methods − 1), positive where a method beats the baseline."""
        signs = np.array([[column.sign] for column in self.settings.columns])
        gains: Floats = signs * (self.values[..., 1:-2] - self.values[..., :1]) + 0.0
        return gains

    def _header(self) -> dict[str, Any]:
        return {
            "settings": dataclasses.asdict(self.settings),
            "trials": self.trials,
            "notes": self.notes,
            "versions": self.versions,
        }

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Write the values, settings, seed and versions to one ``.npz`` file, atomically."""
        arrays = {"values": self.values, "counts": self.counts}
        save_archive(path, _KIND, _VERSION, self._header(), arrays, force)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a saved result or a checkpoint. Nothing is unpickled or imported."""
        with open_archive(path, _KIND, _VERSION) as (header, arrays):
            settings, values = stored_settings(header["settings"]), arrays["values"]
            notes = [str(note) for note in header["notes"]]
            if values.shape != (header["trials"], *settings.trial_shape) or values.size == 0:
                raise TypeError("values")
            counts = (
                _counts_of_version_1(values, notes) if header["version"] == 1 else arrays["counts"]
            )
            if counts.shape != values[:, :, 0].shape:
                raise TypeError("counts")
            values, counts = (_checks.floats(one, f"{path}") for one in (values, counts))
            if model := restore(settings.model):  # It may have gained parameters since.
                settings = dataclasses.replace(settings, model=describe(model))
            return cls(settings, values, counts, notes, dict(header["versions"]), model)


def _counts_of_version_1(values: Floats, notes: list[str]) -> Floats:
    """It counted no clamped boosts. Its notes name the fewest negatives, if too few."""
    counts = np.full(values[:, :, 0].shape, np.nan)
    for column, what in enumerate(NEGATIVES, -2):
        found = re.search(rf"([\d,]+) {what} are too few", " ".join(notes))
        counts[..., column] = float(found[1].replace(",", "")) if found else np.inf
    return counts
