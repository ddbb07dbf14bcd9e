"""Re-identification's mAP and CMC of a gallery, without holding the matrix of scores."""

import numpy as np
from numpy.typing import ArrayLike

from localscore.metrics.ranking import Retrieval, retrieval_in_blocks
from localscore.protocol.leaks import refuse_leaks
from localscore.scoring import Gallery, ScoreGallery


def measure_retrieval(
    gallery: Gallery | ScoreGallery,
    probes: ArrayLike,
    probe_labels: ArrayLike,
    *,
    probe_cameras: ArrayLike | None = None,
    trapezoid: bool = False,
    allow_overlap: bool = False,
) -> Retrieval:
    """`localscore.metrics.retrieval` of probes against a gallery's samples, a block at a time.

    Samples are ranked by plain similarity. Methods and poolings score subjects, and play no part.

    Args:
        gallery: The samples to rank. Those of a clustered gallery are its centroids.
        probes: The probes' embeddings, or their score matrix for a `ScoreGallery`.
        probe_labels: (probes,) their subjects.
        probe_cameras: (probes,) camera ids, for a gallery that has them.
        trapezoid: As in `localscore.metrics.retrieval`.
        allow_overlap: Accept probes that are also gallery samples.

    Returns:
        The mAP, the CMC by sample and each probe's average precision.

    Examples:
        >>> gallery = Gallery([[1, 0], [0, 1], [1, 1]], ["ann", "ann", "bo"])
        >>> round(measure_retrieval(gallery, [[1, 0.1]], ["ann"]).map, 3)
        0.833
    """
    comparison = gallery.compare(probes, probe_labels, probe_cameras)
    enrolled, own = comparison.gallery, comparison.cameras
    if enrolled.cameras is not None and own is None:
        raise ValueError("the gallery has cameras, so give probe_cameras too")
    if not allow_overlap:
        refuse_leaks(comparison, np.arange(len(comparison)))
    cameras = None if enrolled.cameras is None or own is None else (enrolled.cameras, own)
    score = enrolled.scorer(slice(0, len(enrolled)))
    return retrieval_in_blocks(
        lambda span: score(comparison.probes[span]),
        enrolled.owner, comparison.mates, cameras, trapezoid,
    )  # fmt: skip
