"""What every method offers, and the two steps of Alg. 1 that all boosts share."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from localscore._jit import filling_kernel
from localscore._needs import Needs as Needs
from localscore._types import Array, Bools, Floats, Ints
from localscore.scoring.comparison import Comparison
from localscore.scoring.enrolled import Enrolled
from localscore.scoring.poolings.base import Pooling
from localscore.scoring.rehearsal import WHOLE


class Ranking(NamedTuple):
    """What a `Method.boost` sees of each probe. It never sees who the probe is.

    Attributes:
        top: (probes,) the highest subject score.
        leaders: (probes, at least ``needs.leaders``) the highest subject scores, padded with -inf.
        columns: The subjects that ``leaders`` belong to, as columns of the gallery, or -1.
        nearest: (probes, k) the nearest samples' scores, highest first, if ``needs.neighbours``.
    """

    top: Floats
    leaders: Floats
    columns: Ints
    nearest: Floats


class Context(NamedTuple):
    """What a `Method.rescore` may use besides its block of scores.

    Attributes:
        comparison: The block's ``probes``, the ``gallery``, and the samples to ``skip``.
        nearest: As in `Ranking`.
        k: The k asked for.
        pooling: What gave the block.
    """

    comparison: Comparison
    nearest: Floats
    k: int
    pooling: Pooling


class Method:
    """Changes the pooled scores. Subclass it with `boost` or `rescore`, or use `Boost`.

    Attributes:
        name: What the ``method`` column of a result holds.
        needs: What it reads, and whether it depends on other subjects.
        fallback: Of a fitted method, why it gives a simpler method's scores, or "".
        fit_type: The dataclass that `fit` gives, if one of this package's is to be saved.
        weights: How many fitted numbers could lower the few highest strangers' scores, which
            calibration allows for.
    """

    name: str
    needs: Needs = Needs()
    fallback: str = ""
    fit_type: ClassVar[type["Method"] | None] = None
    weights: ClassVar[int] = 0

    def __str__(self) -> str:
        return self.name

    def fit(self, gallery: Enrolled, pooling: Pooling, k: int) -> "Method":
        """Learn from the enrolled samples, and give the method that scores. Optional.

        It is called on a copy, once for each gallery. A split's gallery lacks all who left.
        """
        return self

    def boost(self, ranking: Ranking) -> Floats:
        """(probes,) what is added to each top score. A negative value counts as 0."""
        raise NotImplementedError(f"the method {self} needs a boost or a rescore")

    def rescore(self, block: Floats, context: Context) -> Floats:
        """In place of `boost`: new (probes, subjects) scores, each row from its own probe alone."""
        raise NotImplementedError

    def refit(self, whole: Enrolled, gallery: Any, pooling: Pooling, k: int) -> "Method":
        """The fit on a gallery that is the ``whole`` one less those who now play strangers.

        Its scores must be on the scale of the whole one's, for which they set a threshold.
        """
        return self.fit(gallery, pooling, k)

    def search(
        self, comparison: Comparison, pooling: Pooling, top: int
    ) -> tuple[Floats, Ints] | None:
        """The ``top`` scores of `rescore` and their columns, if it can spare whole rows."""
        return None

    def probabilities(
        self, scores: Floats, comparison: Comparison, pooling: Pooling, enrolled_share: float
    ) -> Floats | None:
        """(probes,) the chance that each score is for the probe's own subject, if it can tell."""
        return None

    def work(self, gallery: Enrolled, probes: int) -> float:
        """About how many multiplications each split adds, where that can be very many."""
        return 0.0

    def check_others(self, samples: Any, labels: Array, what: str) -> None:
        """Raise if data of its own overlap these samples, which the message calls ``what``."""

    def without(self, labels: Any) -> "Method":
        """The method with no data of its own on these people."""
        return self

    @property
    def learns(self) -> bool:
        """Whether it has a `fit`."""
        return type(self).fit is not Method.fit

    @property
    def rescores(self) -> bool:
        """Whether it has a `rescore`."""
        return type(self).rescore is not Method.rescore

    @property
    def uses_k(self) -> bool:
        """Whether its scores can change with k."""
        return self.needs.neighbours

    @property
    def depends_on_others(self) -> bool:
        """Whether a subject must leave the gallery before it can play a stranger."""
        return self.needs.others and (self.learns or self.rescores)

    def fitted(self, gallery: Enrolled, pooling: Pooling, k: int) -> "Method":
        """The gallery's own fit, which is made on first use and then kept."""
        if not self.learns:
            return self
        if (key := (self, pooling, k)) not in gallery.fits:
            own, whole = copy.copy(self), gallery.models.get(WHOLE)
            found = (own.fit if whole is None else partial(own.refit, whole))(gallery, pooling, k)
            if not isinstance(found, Method):
                raise ValueError(f"the fit of '{self}' must return a Method, such as self")
            gallery.fits[key] = found
        fit: Method = gallery.fits[key]
        return fit

    def fitter(
        self, gallery: Enrolled, pooling: Pooling, ks: Sequence[int], splits: Sequence[Bools]
    ) -> Callable[[Bools | None], list["Method"]]:
        """Gives the fit at each k on a split's subjects, or with None the gallery's own.

        A method overrides this where its splits, or its ks, can share work.
        """

        def fits(present: Bools | None) -> list[Method]:
            smaller = gallery if present is None else gallery.only(present)
            return [self.fitted(smaller, pooling, k) for k in ks]

        return fits

    def boosts(self, ranking: Ranking, ks: Sequence[int]) -> Floats:
        """(ks, probes) `boost` at each k, from a ranking that reaches the largest."""
        found = np.empty((len(ks), len(ranking.top)))
        for row, k in zip(found, ks, strict=True):
            seen = ranking._replace(nearest=ranking.nearest[:, : k * self.needs.neighbours])
            values = np.asarray(self.boost(Ranking._make(map(_read_only, seen))))
            if values.dtype.kind not in "biuf" or values.shape not in ((), row.shape):
                gave = f"shape {values.shape}" if values.ndim else f"{values.item()!r:.40}"
                raise ValueError(
                    f"the method '{self}' must give one boost for each of {len(row):,} probes, but "
                    f"gave {gave}"
                )
            if not np.isfinite(values).all():
                raise ValueError(
                    f"the method '{self}' must give finite boosts, not NaN or infinity"
                )
            row[:] = values
        return found


def _read_only(values: Any) -> Any:
    view = values.view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True)
class Baseline(Method):
    """Scores each subject by plain similarity, and changes nothing."""

    name = "baseline"

    def boosts(self, ranking: Ranking, ks: Sequence[int]) -> Floats:
        return np.zeros((len(ks), len(ranking.top)))


@dataclass(frozen=True)
class Boost(Method):
    """Your own method, from one function that says what to add to each probe's top score.

    Attributes:
        name: Its name in tables and plots.
        function: Takes ``top``, (probes,), and ``nearest``, the (probes, k) scores of the nearest
            samples, highest first. Gives (probes,) boosts. A negative one counts as 0.

    Examples:
        >>> import localscore as ls
        >>> half = Boost("half", lambda top, nearest: nearest[:, -1] / 2)
        >>> ls.Gallery([[1, 0], [0, 1]], ["a", "b"]).score([1, 0], method=half).tolist()
        [[1.5, 0.0]]
    """

    name: str
    function: Callable[[Floats, Floats], Floats]
    needs = Needs(neighbours=True)

    def boost(self, ranking: Ranking) -> Floats:
        return self.function(ranking.top, ranking.nearest)


def clamp(boosts: Floats, out: Floats) -> Ints:
    """Copy boosts, with negative ones raised to 0 so that ranks never change (Theorem 2).

    Returns:
        How many of each row were negative.
    """
    _clamp(
        _read_only(np.ascontiguousarray(boosts, np.float64)),
        out,
        counts := np.empty(len(boosts), np.int64),
    )
    return counts


@filling_kernel
def _clamp(boosts: Floats, out: Floats, counts: Ints) -> None:
    for row in range(len(boosts)):
        line, kept, negative = boosts[row], out[row], 0
        for probe in range(len(line)):
            negative += line[probe] < 0
            kept[probe] = line[probe] if line[probe] > 0 else 0.0
        counts[row] = negative


def add_to_top(scores: Floats, boosts: Floats) -> Floats:
    """Add (1, probes) boosts, clamped, to every entry tied for its row's maximum (Eq. 4)."""
    clamp(boosts, added := np.empty(boosts.shape))
    np.add(scores, added.T, out=scores, where=scores == scores.max(axis=1, keepdims=True))
    return scores
