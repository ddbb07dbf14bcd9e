"""Checked probes, galleries and splits: the input of ``evaluate`` and ``measure``."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._labels import is_junk, people_of
from localscore._types import Bools, Seed
from localscore.metrics.fnir import require_mated
from localscore.protocol.leaks import refuse_leaks
from localscore.protocol.splits import draw_splits
from localscore.scoring.galleries.base import BaseGallery

FUSED = "fused"


def by_modality(gallery: Any, probes: Any) -> dict[str, tuple[BaseGallery[Any], Any]]:
    """Each modality's gallery and probes. A lone modality has the name ""."""
    if not isinstance(gallery, Mapping):
        pairs = {"": (gallery, probes)}
    elif not gallery or not isinstance(probes, Mapping) or probes.keys() != gallery.keys():
        raise ValueError("with several modalities, give galleries and probes under the same names")
    elif FUSED in gallery:
        raise ValueError(f"a modality cannot be called '{FUSED}', which names their fusion")
    else:
        pairs = {str(name): (gallery[name], probes[name]) for name in gallery}
    for one, _ in pairs.values():
        if not isinstance(one, BaseGallery):
            raise ValueError(
                f"gallery must be a Gallery or ScoreGallery, not {type(one).__name__}; build one "
                "with ls.Gallery(embeddings, labels)"
            )
    return pairs


class Experiment:
    """Probes with known subjects, against a gallery and its splits. Arguments are ``evaluate``'s.

    Attributes:
        modalities: Each modality's comparison, over the probes that were kept.
        comparison: The first of them, usually the only one.
        splits: For each split, which subjects stay. Empty if the probes are used as given.
        labels: (probes,) their labels.
        person: (probes,) each probe's subject, enrolled or not, numbered from 0.
        nameless: How many strangers had no label of their own, and count as a subject each.
        kept: Which of the probes that were given are used.
        dropped: How many probes were left out: ``junk_probes`` and ``same_camera_probes``.
        seed: Drawn after the splits, for later resampling.
    """

    def __init__(
        self,
        gallery: BaseGallery[Any] | Mapping[str, BaseGallery[Any]],
        probes: ArrayLike | Mapping[str, ArrayLike],
        probe_labels: ArrayLike,
        *,
        probe_cameras: ArrayLike | None = None,
        splits: int | Iterable[ArrayLike] | None = None,
        non_mated: float = 0.2,
        allow_overlap: bool = False,
        rng: Seed = 0,
        copy: bool = False,
    ) -> None:
        non_mated = _checks.rate(non_mated, "non_mated")
        pairs = by_modality(gallery, probes)
        labels = next(iter(pairs.values()))[0].spelled(probe_labels, "probe_labels")
        given = {
            name: one.compare(values, labels, probe_cameras, copy=copy)
            for name, (one, values) in pairs.items()
        }
        first = next(iter(given.values())).gallery
        for name, comparison in given.items():
            if not np.array_equal(comparison.gallery.subjects, first.subjects):
                raise ValueError(f"all modalities must enrol the same subjects, but {name} differs")
        if first.cameras is not None and probe_cameras is None:
            raise ValueError("the gallery has cameras, so give probe_cameras too")
        junk = is_junk(labels) & (probe_cameras is not None)
        stranded = np.any([comparison.stranded() for comparison in given.values()], axis=0)
        self.dropped = {"junk_probes": int(junk.sum()), "same_camera_probes": int(stranded.sum())}
        self.kept = ~junk & ~stranded
        rows = np.flatnonzero(self.kept)
        self.modalities = {name: comparison[rows] for name, comparison in given.items()}
        self.comparison = next(iter(self.modalities.values()))
        if stranded.any() and not (self.comparison.mates >= 0).any():
            raise ValueError("no mated probe is left: each has its subject only on its own camera")
        require_mated(np.append(self.comparison.mates, -1))
        for comparison in () if allow_overlap else self.modalities.values():
            refuse_leaks(comparison, rows)
        self.labels = labels[rows]
        self.person, self.nameless = people_of(labels[rows], self.comparison.mates >= 0)
        generator = np.random.default_rng(rng)
        self.splits: list[Bools] = draw_splits(
            first.subjects, self.comparison.mates, splits, non_mated, generator
        )
        self.seed = int(generator.integers(2**63))

    def require_open_set(self) -> None:
        """Refuse an experiment in which no probe is ever non-mated."""
        if not self.splits and self.comparison.mates.min() >= 0:
            raise ValueError(
                "no probe is non-mated and splits is 0, so FPIR is undefined; ask for splits, or "
                "add probes of subjects that are not enrolled"
            )

    def checked_k(self, k: int) -> int:
        """A k that every probe has that many samples for, in every split."""
        for comparison in self.modalities.values():
            k = comparison.checked_k(k)
            sizes = np.diff(comparison.gallery.starts)
            hidden = np.zeros_like(sizes)  # The most that any of a subject's probes cannot see.
            np.maximum.at(hidden, comparison.mates, comparison.hidden())
            for present in self.splits:
                if k > (left := int(sizes[present].sum() - hidden[present].max())):
                    raise ValueError(
                        f"k is {k}, but a split leaves only {left:,} samples to search"
                    )
        return int(k)
