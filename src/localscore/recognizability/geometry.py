"""Recognizability labels from an encoder's own geometry (the poster's stage 1)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._codes import encode
from localscore._types import Array, Bools, Floats, Ints
from localscore.recognizability._kernels import part_cosines, weighted_sums
from localscore.recognizability.sigmoid import Calibration
from localscore.scoring import Index, Samples, Skip


@dataclass(frozen=True, eq=False)
class Labels:
    """True recognizability, one value per sample.

    Attributes:
        ccs: Cosine to the sample's own centre; NaN where it has none.
        nnccs: The highest cosine to another identity's centre.
        ccas: ``ccs − nnccs``, above 0 where the own centre is strictly the nearest.
        usable: False where no other sample shapes the own centre, so CCS means nothing.
    """

    ccs: Floats
    nnccs: Floats
    ccas: Floats
    usable: Bools

    def calibrated(self, calibration: Calibration | None = None) -> "Labels":
        """f(CCS), f(NNCCS) and their difference. By default f is fitted to the usable samples."""
        f = calibration or Calibration.fit(self.ccs[self.usable], self.nnccs[self.usable])
        ccs, nnccs = f(self.ccs), f(self.nnccs)
        return Labels(ccs, nnccs, ccs - nnccs, self.usable)


def labels(
    embeddings: ArrayLike,
    labels: ArrayLike,
    *,
    gallery: ArrayLike | None = None,
    gallery_labels: ArrayLike | None = None,
    leave_one_out: bool = False,
) -> Labels:
    """CCS, NNCCS and CCAS of every sample, exactly, with no samples × identities matrix.

    A centre is the mean of an identity's raw, unnormalised embeddings. A zero centre has cosine 0.

    Args:
        embeddings: Shape (n, dimensions), or (n, channels, parts) for a mean over parts.
        labels: Each sample's identity, integer or text.
        gallery: Embeddings to take the centres from; by default, all of ``embeddings``.
        gallery_labels: The identities of ``gallery``.
        leave_one_out: Take each sample out of its own centre first, so that an identity with
            few samples does not look more recognizable.

    Returns:
        Each sample's CCS, NNCCS and CCAS, and whether they are usable.

    Examples:
        >>> true = labels([[1, 0], [1, 0], [0, 9], [3, 1]], ["ann", "ann", "bo", "bo"])
        >>> (true.ccas > 0).tolist()  # The last sample lies nearer to Ann's centre than to Bo's.
        [True, True, True, False]
    """
    samples = Samples.of(embeddings)
    names = _checks.labels(labels, "labels", len(samples))
    if (gallery is None) != (gallery_labels is None):
        raise ValueError("give gallery and gallery_labels together")
    if gallery is None or gallery_labels is None:
        enrolled = samples
        identities, members = encode(names)
        own, inside = members, np.ones(len(samples), dtype=bool)
    else:
        enrolled = Samples.of(gallery, name="gallery")
        enrolled.matching(samples[:1].values(), "embeddings")
        identities, members = encode(
            _checks.labels(gallery_labels, "gallery_labels", len(enrolled))
        )
        own = _places(names, identities)
        inside = np.isin(_tagged(samples, own), _tagged(enrolled, members))
    if len(identities) < 2:
        raise ValueError("too few identities: NNCCS needs at least 2; add another identity")

    flat = enrolled.rows.reshape(len(enrolled), -1)
    precision = np.float64 if leave_one_out else flat.dtype
    sums = weighted_sums(flat, members, np.ones(len(flat)), len(identities), precision)[0]
    sums = sums.reshape(-1, *enrolled.rows.shape[1:])
    rivals = Index(enrolled.like(sums)).search(samples, 1, Skip(groups=own))[1][:, 0]
    # Scored again by the loop that gives CCS, so that rounding cannot turn a tie into a margin.
    nnccs = part_cosines(samples.rows, np.arange(len(samples)), sums, rivals)

    usable = (own >= 0) & (np.bincount(members)[own] > inside)
    removed = inside & leave_one_out
    ccs = np.full(len(samples), np.nan)
    for without_self, chosen in ((False, (own >= 0) & ~removed), (True, usable & removed)):
        rows = np.flatnonzero(chosen)
        ccs[rows] = part_cosines(samples.rows, rows, sums, own[rows], without_left=without_self)
    return Labels(ccs, nnccs, ccs - nnccs, usable)


def _places(names: Array, identities: Array) -> Ints:
    """Each name's place among the gallery's sorted identities, or -1."""
    if names.dtype.kind == identities.dtype.kind:
        places = np.minimum(np.searchsorted(identities, names), len(identities) - 1)
        if (found := identities[places] == names).any():
            return np.where(found, places, -1)
    raise ValueError(
        f"no label is in the gallery (labels start with {names[0].item()!r}, and gallery_labels "
        f"with {identities[0].item()!r}); name identities in the same way in both"
    )


def _tagged(samples: Samples, identities: Ints) -> Array:
    """Hashes that are equal for the same sample of the same identity."""
    return np.asarray(samples.fingerprints + identities.astype(np.uint64))
