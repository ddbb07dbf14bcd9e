"""Adding to a gallery. The result equals one built afresh, but reuses what the old one built."""

from typing import Any

import numpy as np

from localscore import _checks
from localscore._labels import positions, spelling_keys
from localscore._types import Array, Ints
from localscore.scoring._search.index import Index
from localscore.scoring._search.selection import runs
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.samples import Samples


class _Weave:
    """Where old entries and new ones go, when new entry j stands before old entry ``at[j]``.

    One that is ``known`` takes that old entry's place instead.
    """

    def __init__(self, old: int, at: Ints, known: Any = False) -> None:
        added = ~np.broadcast_to(known, len(at))
        self.size = old + int(added.sum())
        self.new = at + np.cumsum(added) - added
        self._from_old = np.ones(self.size, bool)
        self._from_old[self.new[added]] = False
        self.old = np.flatnonzero(self._from_old)
        self._replaced = at[~added]

    def __call__(self, old: Array, new: Array) -> Array:
        woven = np.empty(self.size, np.result_type(old, new))
        edges = np.flatnonzero(~self._from_old)
        if len(edges) > len(old) // 256:
            woven[self.old] = old
        else:  # Whole runs copy many times faster, above all for text.
            for shift, (start, stop) in enumerate(np.c_[np.r_[0, edges + 1], [*edges, self.size]]):
                woven[start:stop] = old[start - shift : stop - shift]
        woven[self.new] = new
        return woven

    def samples(self, old: Samples, new: Samples) -> Samples:
        return old.extended(new)[self(np.arange(len(old)), len(old) + np.arange(len(new)))]

    def inherit(self, index: Index, earlier: Index) -> None:
        places = self.old.copy()
        places[self._replaced] = -1
        index.inherit(earlier, places)


def _labels_woven(old: Array, new: Array, name: str) -> _Weave:
    return _Weave(len(old), np.searchsorted(old, new), positions(old, new, name) >= 0)


def _check(old: EnrolledEmbeddings, new: EnrolledEmbeddings, known: Array) -> None:
    if known.size and (old.sources is not None or old.templates is not None):
        raise ValueError(
            f"subjects {_checks.listing(known)} are already summarised by clusters or a template; "
            "remove them, then add all their samples together"
        )
    if known.size and old.weights is not None and new.weights is None:
        raise ValueError(
            f"the samples of subjects {_checks.listing(known)} are weighted, so give weights for "
            "the new ones too"
        )
    extras = ("cameras", "templates")
    if odd := [one for one in extras if (vars(old)[one] is None) != (vars(new)[one] is None)]:
        raise ValueError(f"give {' and '.join(odd)} if the gallery has them, and only then")


def _samples_woven(
    old: EnrolledEmbeddings, new: EnrolledEmbeddings, known: Ints, cameras: list[Ints]
) -> _Weave:
    """The order of subject, hash and camera. ``known`` is each new subject's old column, or -1."""
    starts = old.starts[np.searchsorted(old.subjects, new.subjects)]
    members, edges = runs(starts, np.where(known < 0, starts, old.starts[known + 1]))
    keys = [
        *([np.r_[cameras[0][members], cameras[1]]] if cameras else []),
        np.r_[old.samples[members].fingerprints, new.samples.fingerprints],
        np.r_[np.repeat(np.arange(len(known)), np.diff(edges)), new.owner],
    ]
    earlier = np.flatnonzero(np.lexsort(keys) >= len(members)) - np.arange(len(new))
    return _Weave(len(old), earlier + (starts - edges[:-1])[new.owner])


def merged(old: EnrolledEmbeddings, new: EnrolledEmbeddings) -> EnrolledEmbeddings:
    """One gallery with the samples of both. The old one's embeddings are seldom read or copied."""
    known = positions(old.subjects, new.subjects, "the new labels")
    _check(old, new, new.subjects[known >= 0])
    by_subject = _labels_woven(old.subjects, new.subjects, "the new labels")
    fields: dict[str, Any] = {"subjects": by_subject(old.subjects, new.subjects)}
    fields["subjects"].flags.writeable = False
    cameras = []
    if old.camera_names is not None and new.camera_names is not None:
        by_camera = _labels_woven(old.camera_names, new.camera_names, "the new cameras")
        fields["camera_names"] = by_camera(old.camera_names, new.camera_names)
        cameras = [by_camera.old[old.cameras], by_camera.new[new.cameras]]
    by_sample = _samples_woven(old, new, known, cameras)
    if cameras:
        fields["cameras"] = by_sample(*cameras)
    if old.weights is not None or new.weights is not None:
        fields["weights"] = by_sample(old.masses, new.masses)
    if old.templates is not None and new.templates is not None:
        fields["templates"] = by_subject.samples(old.templates, new.templates)
    if old.sources is not None and new.sources is not None:
        first = by_subject.old[old.sources[:, 0]].astype(np.uint64)
        second = by_subject.new[new.sources[:, 0]].astype(np.uint64)
        fields["sources"] = np.r_[np.c_[first, old.sources[:, 1]], np.c_[second, new.sources[:, 1]]]
    both = EnrolledEmbeddings(
        **fields,
        owner=by_sample(by_subject.old[old.owner], by_subject.new[new.owner]),
        samples=by_sample.samples(old.samples, new.samples),
    )
    _carry_over(old, new, both, by_subject, by_sample)
    return both


def _carry_over(
    old: EnrolledEmbeddings, new: EnrolledEmbeddings, both: EnrolledEmbeddings,
    by_subject: _Weave, by_sample: _Weave,
) -> None:  # fmt: skip
    """Update what the old gallery has built so far, in place of building it again."""
    built = vars(old)
    if "spellings" in built:
        vars(both)["spellings"] = by_subject(old.spellings, spelling_keys(new.subjects))
    if "index" in built:
        by_sample.inherit(both.index, old.index)
    if "template_index" in built:
        by_subject.inherit(both.template_index, old.template_index)
    if "centres" in built and both.samples.rows.dtype == old.samples.rows.dtype:
        members, edges = runs(both.starts[by_subject.new], both.starts[by_subject.new + 1])
        weights = None if both.weights is None else both.weights[members]
        changed = both.summands[members].means(edges, weights)
        vars(both)["centres"] = Index(by_subject.samples(old.centres.samples, changed))
        by_subject.inherit(both.centres, old.centres)
