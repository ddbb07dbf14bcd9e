"""What a method, pooling or metric declares, so that shortcuts are taken only where exact."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What a method, pooling or metric has to see. The defaults are safe, and may be slow.

    Attributes:
        others: A method's or pooling's score for one subject depends on who else is enrolled,
            through what it fits or through whole rows. It is then scored afresh for every split,
            and a subject leaves the gallery before it plays a stranger.
        neighbours: A method reads the scores of the k nearest samples.
        nearer: It reads those nearer than the k-th as well.
        leaders: How many of the highest subject scores a method's ``boost`` reads, past ``top``.
        keeps_ranks: A method's ``rescore`` applies one rising function to all of a probe's scores.
        embeddings: A pooling cannot work on a score matrix.
        strangers: A metric needs non-mated probes, and so is measured in every split.
        impostors: A metric's targets are false accept rates, which the impostor scores must reach.
    """

    others: bool = True
    neighbours: bool = False
    nearer: bool = True
    leaders: int = 0
    keeps_ranks: bool = False
    embeddings: bool = False
    strangers: bool = False
    impostors: bool = False
