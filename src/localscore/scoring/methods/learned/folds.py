"""The rehearsal that ``learned`` trains on: no probe has any part in what scores it."""

from collections.abc import Iterator

import numpy as np

from localscore._types import Bools, Ints
from localscore.scoring.comparison import Comparison
from localscore.scoring.enrolled import EnrolledEmbeddings
from localscore.scoring.methods.learned.combiner import Examples
from localscore.scoring.methods.learned.evidence import MOST_SAMPLES, Subjects, Variation
from localscore.scoring.poolings.base import Pooling

FOLDS = 5
TRAINED = 4
"""How many of a shortlist's first candidates the weights are fitted on."""

_FOLD_PROBES = 4096
_MOST_TEAMS = 20
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread evenly over 0 to 1.


def without_copies(gallery: EnrolledEmbeddings) -> EnrolledEmbeddings:
    """The gallery with one of each subject's equal samples, lest a probe meet itself."""
    hashes = gallery.samples.fingerprints
    order = np.lexsort((hashes, gallery.owner))
    fresh = np.r_[True, (np.diff(hashes[order]) != 0) | (np.diff(gallery.owner[order]) != 0)]
    return gallery.some(order[fresh])


def _places(owner: Ints) -> Ints:
    return np.arange(len(owner)) - np.searchsorted(owner, owner)


def folds_played(samples: int) -> int:
    """In a large gallery, two folds give probes enough."""
    return FOLDS if samples < 4 * _FOLD_PROBES else 2


class Folds:
    """Five ways to part some people's samples into strangers, mated probes and a gallery.

    In each, a fifth of the people are strangers, and a fifth of the others' samples are mated
    probes. Everything is fitted again on what remains. Hashes decide, so row order does not.

    Args:
        people: The gallery and any background, `without_copies`.
        most: (people,) how many samples each may enrol.
        subjects: How many the real gallery has. More people than that play in teams of its size.
    """

    def __init__(self, people: EnrolledEmbeddings, most: Ints, subjects: int) -> None:
        self._people, self._most, self._subjects = people, most, subjects
        self._sizes = sizes = np.diff(people.starts)
        firsts = people.samples.fingerprints[people.starts[:-1]]
        self._turn = np.argsort(np.lexsort((firsts, sizes == 1)))

    def _parts(self, fold: int) -> tuple[Bools, Ints, Ints, Ints, Ints]:
        """Who is left out, and each one's count of probes; then rows to fit, enrol and probe."""
        owner, left = self._people.owner, self._turn % FOLDS == fold
        place, size = _places(owner), self._sizes[owner]
        step = ((fold + self._turn // FOLDS) % FOLDS)[owner]
        held = (place % FOLDS == step) & (place < MOST_SAMPLES) & (size > 1) & ~left[owner]
        training = np.flatnonzero(~left[owner] & ~held)
        # Subjects of one sample have no probe to give, so up to half of the others play their part.
        alone = (self._turn + fold / FOLDS) * _GOLDEN % 1 < min(np.mean(self._sizes == 1), 0.5)
        most = np.where(alone, 1, self._most)
        enrolled = training[_places(owner[training]) < most[owner[training]]]
        probes = np.flatnonzero(held | (left[owner] & (place < MOST_SAMPLES)))
        first = np.argsort(self._people.samples.fingerprints[probes], kind="stable")[:_FOLD_PROBES]
        plays = np.bincount(owner[held], minlength=len(left))
        return left, plays, training, enrolled, probes[first]

    def play(self, fold: int, pooling: Pooling, length: int) -> list[Examples]:
        """The probes of each of one fold's teams, with shortlists of this length."""
        people, (left, plays, training, enrolled, probes) = self._people, self._parts(fold)
        variation, found = Variation.of(people.some(training)), []
        for team, rows in _teams(self._turn, left, self._subjects, people.owner[probes]):
            mates = np.where(team, np.cumsum(team) - 1, -1)[people.owner[probes[rows]]]
            if not 0 < (mated := np.count_nonzero(mates >= 0)) < len(mates):
                continue
            gallery = people.some(enrolled[team[people.owner[enrolled]]])
            comparison = Comparison(gallery, people.samples[probes[rows]], np.full(len(mates), -1))
            lists = Subjects(gallery, variation).searched(comparison, pooling, length)
            columns, features = map(np.concatenate, zip(*lists, strict=True))
            # Who has probes in this fold shows in the fit and the counts, and must not be learned.
            priors = plays[team] / plays[team].sum() * mated / (len(mates) - mated)
            order = np.argsort(priors[columns] == 0, kind="stable")[:, :TRAINED]
            kept = np.arange(len(mates))[:, None], order
            columns, features = columns[kept], features[kept]
            found.append(Examples(features, columns == mates[:, None], priors[columns], mates < 0))
        return found


def _teams(turn: Ints, left: Bools, size: int, probed: Ints) -> Iterator[tuple[Bools, Bools]]:
    """Galleries of at least ``size`` people, if so many stay, and the probes that each meets."""
    staying = np.flatnonzero(~left)
    count = max(len(staying) // size, 1)
    team = np.full(len(turn), -1)
    team[staying] = np.argsort(np.argsort(turn[staying])) % count
    count = min(count, _MOST_TEAMS)
    meets = np.where(left[probed], np.arange(len(probed)) % count, team[probed])
    return ((team == number, meets == number) for number in range(count))
