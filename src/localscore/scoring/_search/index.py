"""Exact nearest-neighbour search, by whichever means suits the size and dimension."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from localscore._machine import in_threads, require_memory, shares, spans
from localscore._threads import Lock, cached_property
from localscore._types import Bools, Floats, Ints
from localscore.scoring._search.lowdim import LowDimensionalSearch
from localscore.scoring._search.rescoring import TALLY, Exact
from localscore.scoring._search.screens import UNLIMITED, FloatScreen, int8_screen
from localscore.scoring._search.selection import (
    NO_RULES,
    Rules,
    empty_lists,
    leading,
    runs,
    worth_sorting,
)
from localscore.scoring.samples import Samples

BLOCK_SCORES = 1 << 22
"""Scores held at once in a pass over a matrix."""

_INT8_WIDTHS = range(24, 65_537)  # Fewer values screen poorly; more could overflow 32 bits.
_FEW, _BATCH = 4, 64
_WORK_OF_A_THREAD = 1 << 26
_BLOCK_VALUES = 1 << 21


@dataclass(frozen=True)
class Skip:
    """Rows that a search leaves out.

    Attributes:
        groups: (probes,) a group whose rows each probe skips, or -1.
        cameras: (probes,) narrows that to the group's rows from this camera.
        present: (groups,) all probes skip the groups marked False.
        cap: The most rows of one group in a list; 0 for any number.
    """

    groups: Ints | None = None
    cameras: Ints | None = None
    present: Bools | None = None
    cap: int = 0

    def __getitem__(self, probes: slice | Ints) -> Self:
        groups = None if self.groups is None else self.groups[probes]
        cameras = None if self.cameras is None else self.cameras[probes]
        return type(self)(groups, cameras, self.present, self.cap)

    def rules(self, groups: Ints, cameras: Ints | None) -> Rules:
        """The kernels' form, for rows with these groups and cameras."""
        if self.groups is None and self.present is None and not self.cap:
            return NO_RULES
        return Rules(
            groups,
            NO_RULES.cameras if cameras is None or self.cameras is None else cameras,
            NO_RULES.present if self.present is None else self.present,
            NO_RULES.own_group if self.groups is None else self.groups,
            NO_RULES.own_camera if self.cameras is None else self.cameras,
            self.cap,
        )


KEEP_ALL = Skip()


class _Part(NamedTuple):
    """A screen, and the position among the samples of each of its rows; -1 if that has left."""

    screen: Any
    places: Ints


class Index:
    """Finds each probe's most similar samples. Every route gives the same exact answer.

    Args:
        samples: What is searched.
        groups: (n,) ascending int64 group of each sample. By default each is its own.
        cameras: (n,) int64 camera of each sample.
    """

    def __init__(
        self, samples: Samples, groups: Ints | None = None, cameras: Ints | None = None
    ) -> None:
        self.samples = samples
        self._groups, self._grouped = np.arange(len(samples)) if groups is None else groups, groups
        self._cameras = cameras
        self._built: dict[Callable[[Samples], Any], list[_Part]] = {}
        self._inherited: dict[Callable[[Samples], Any], _Part] = {}
        self._building = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Send the samples alone to another process, which may have another kind of processor."""
        return type(self), (self.samples, self._grouped, self._cameras)

    def with_cameras(self, cameras: Ints) -> Self:
        """The same search under other cameras."""
        other = type(self)(self.samples, self._groups, cameras)
        other._built, other._building = self._built, self._building
        other._inherited = self._inherited
        return other

    def inherit(self, earlier: Self, places: Ints) -> None:
        """Reuse the screens of an index whose sample i is now at ``places[i]``, or gone if -1.

        Only the newer samples then need screening. Once those are so many that this costs more
        than an occasional fresh start, nothing is reused. ``places`` must keep the order.
        """
        size, moved = len(self.samples), np.append(places, -1)
        largest = {kind: parts[0] for kind, parts in earlier._built.copy().items()}
        for kind, part in (earlier._inherited | largest).items():
            now = moved[part.places]
            if max(size, len(now)) - np.count_nonzero(now >= 0) <= min(4 * size**0.5, size / 2):
                self._inherited[kind] = _Part(part.screen, now)

    def _screens(self, kind: Callable[[Samples], Any]) -> list[_Part]:
        """Screens that cover the samples: built on first use, by one thread only."""
        if built := self._built.get(kind):
            return built
        with self._building:
            if kind not in self._built:
                parts, new = [], np.ones(len(self.samples) + 1, bool)
                if kind in self._inherited:
                    parts.append(self._inherited[kind])
                    new[parts[0].places] = False
                if (places := np.flatnonzero(new[:-1])).size:
                    parts.append(_Part(kind(self.samples[places]), places))
                self._built[kind] = parts
            return self._built[kind]

    @cached_property
    def _low_dimensional(self) -> LowDimensionalSearch:
        return LowDimensionalSearch(self.samples.prepared()[:, 0])

    def nearest(self, probes: Samples, k: int, skip: Skip = KEEP_ALL) -> Floats:
        """(probes, k) the scores of ``search`` alone."""
        if (
            self.samples.low_dimensional
            and k <= len(self.samples)
            and self._rules(skip) is NO_RULES
        ):
            return self._low_dimensional.nearest(probes.prepared()[:, 0], k)
        return self.search(probes, k, skip)[0]

    def search(self, probes: Samples, depth: int, skip: Skip = KEEP_ALL) -> tuple[Floats, Ints]:
        """The scores and positions, (probes, depth) each, of the most similar samples.

        Scores fall along each row; a tie goes to the earlier sample. Where too few samples are
        allowed, rows end in -inf and -1.
        """
        require_memory(16 * len(probes) * depth, "that many neighbours a probe", "ask for fewer")
        scores, found = empty_lists(len(probes), depth)
        samples, size = self.samples, len(self._groups)
        deep = size <= 16 * depth or worth_sorting(depth, size)
        if deep or not self._screenable:
            for span in spans(len(probes), max(32, BLOCK_SCORES // size)):
                block = samples.scores(probes[span])
                scores[span], found[span] = leading(block, depth, self._rules(skip[span]))
            return scores, found
        coarse = self._coarse()
        parts = self._screens(coarse or FloatScreen)
        if not coarse or len(probes) < _BATCH:
            self._fill(parts, probes, skip, scores, found, UNLIMITED)
            return scores, found
        # Probes for which int8 rules out too little move on to the finer screen.
        left = self._fill(parts, probes, skip, scores, found, 32 * depth + 256 + size // 16)
        if (hard := np.flatnonzero(left < 0)).size:
            again = empty_lists(len(hard), depth)
            if len(hard) >= _BATCH:
                parts = [_Part(FloatScreen(samples, keep=False), np.arange(size))]
            self._fill(parts, probes[hard], skip[hard], *again, UNLIMITED)
            scores[hard], found[hard] = again
        return scores, found

    def best_groups(self, probes: Samples, depth: int, skip: Skip) -> tuple[Floats, Ints] | None:
        """As `search`, for each group's best sample. None if it cannot tell cameras apart."""
        if self._grouped is None:
            return self.search(probes, depth, skip) if skip.cameras is None else None
        scores, found = self.search(probes, depth, replace(skip, cap=1))
        return scores, np.where(found < 0, -1, self._groups[found])

    def ranks(self, probes: Samples, groups: Ints, skip: Skip) -> tuple[Floats, Ints] | None:
        """Each probe's best score in one group, and how many groups reach it, that one included.

        ``skip`` may hide some of that group by camera. None if whole rows of scores are quicker.
        """
        if self._grouped is None or not self._screenable or not (coarse := self._coarse()):
            return None
        if len(parts := self._screens(coarse)) > 1:  # A group in both would count twice.
            return None
        members, edges = runs(*np.searchsorted(self._groups, [groups, groups + 1]))
        which = np.repeat(np.arange(len(probes)), np.diff(edges))
        own = self.samples[members].paired(probes, which)
        if skip.cameras is not None and self._cameras is not None:
            own[self._cameras[members] == skip.cameras[which]] = -np.inf
        best, tallies = np.maximum.reduceat(own, edges[:-1]), np.tile([1, -1], (len(probes), 1))
        self._fill(parts, probes, Skip(groups, cap=TALLY), best[:, None].copy(), tallies, UNLIMITED)
        return best, tallies[:, 0]

    @property
    def _screenable(self) -> bool:
        """A mean of distances over parts is no dot product, so it has no screen."""
        return self.samples.parts == 1 or self.samples.cosine

    def _coarse(self) -> Callable[[Samples], Any] | None:
        return int8_screen() if self.samples.width in _INT8_WIDTHS else None

    def _rules(self, skip: Skip) -> Rules:
        return skip.rules(self._groups, self._cameras)

    def _fill(
        self, parts: list[_Part], probes: Samples, skip: Skip, scores: Floats, found: Ints,
        allowance: int,
    ) -> Ints:  # fmt: skip
        """Fill the lists, and return what is left of each probe's allowance of exact scores."""
        left, own = np.full(len(probes), allowance), self.samples

        def run(span: slice) -> None:
            prepared, rules = probes[span].prepared(), self._rules(skip[span])
            for screen, places in parts:
                exact = Exact(own.rows, own.scales, own.hashes, own.order, own.cosine, places)
                screen.search(prepared, exact, rules, scores[span], found[span], left[span])

        if len(probes) <= _FEW:
            run(slice(None))
        else:
            fewest = max(_FEW, _WORK_OF_A_THREAD // (len(own) * own.width))
            blocks = shares(len(probes), min(1024, _BLOCK_VALUES // own.width), fewest=fewest)
            in_threads(run, blocks, blas=isinstance(parts[0].screen, FloatScreen))
        return left
