"""What every pooling offers."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

from localscore._needs import Needs
from localscore._types import Floats, Ints
from localscore.scoring._search.index import Index, Skip
from localscore.scoring.enrolled import Enrolled, EnrolledEmbeddings
from localscore.scoring.poolings import POOLINGS

Pooler: TypeAlias = Callable[[Any, Skip], Floats]
"""Gives (probes, subjects) float64 scores for a block of probes, less the samples to skip."""


class Pooling:
    """Gives one score for all of a subject's samples. Subclass it, or use `Pool`.

    Attributes:
        name: What the ``pooling`` column of a result holds.
        needs: Whether it needs ``embeddings``, and whether it depends on ``others``. One that
            does not must leave out the samples that ``skip`` names.
        from_samples: Whether it scores the gallery's samples, so that these can play probes.
    """

    name: str
    needs: Needs = Needs()
    from_samples: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        """A subclass that scores in its own way does not inherit the searches for its parent's."""
        own = vars(cls)
        if "bind" in own and "index" not in own:
            cls.index = Pooling.index  # type: ignore[method-assign]
        if "index" in own and "best_subjects" not in own:
            cls.best_subjects = Pooling.best_subjects  # type: ignore[method-assign]

    def __str__(self) -> str:
        return self.name

    def bind(self, gallery: Any) -> Pooler:
        """Build what it needs from the enrolled samples, and give the function that scores."""
        raise NotImplementedError(f"the pooling {self} needs a bind(gallery)")

    def index(self, gallery: Any) -> Index | None:
        """An index in which a group's best entry is that subject's score, if there is one."""
        return None

    def best_subjects(
        self, gallery: Any, probes: Any, depth: int, skip: Skip
    ) -> tuple[Floats, Ints] | None:
        """Each probe's leading scores and their columns, if the `index` can find them."""
        index = self.index(gallery)
        return None if index is None else index.best_groups(probes, depth, skip)

    def bound(self, gallery: Enrolled) -> Pooler:
        """`bind`, done once for each gallery where it depends on all the subjects."""
        if not self.needs.others:
            return self.bind(gallery)
        if self not in gallery.models:
            gallery.models[self] = self.bind(gallery)
        pooler: Pooler = gallery.models[self]
        return pooler


def checked_pooling(given: object, gallery: Enrolled) -> Pooling:
    """A pooling that suits the gallery. None is ``center``, or ``mean`` for a score matrix."""
    embedded = isinstance(gallery, EnrolledEmbeddings)
    pooling = POOLINGS.resolve(("center" if embedded else "mean") if given is None else given)
    if pooling.needs.embeddings and not embedded:
        able = ", ".join(name for name, kind in POOLINGS.items() if not kind.needs.embeddings)
        raise ValueError(
            f"the pooling '{pooling}' needs embeddings; with a score matrix, use {able}"
        )
    return pooling
