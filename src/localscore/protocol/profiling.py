"""From the per-probe summaries of an experiment to statistics with no per-probe data."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from localscore._types import Bools, Floats, Ints
from localscore.scoring.summaries.summary import Impostors, Summary
from localscore.theory._profile import fitting
from localscore.theory._profile.shapes import Group, KnnMoments, Profile, Units, WholeGallery
from localscore.theory.stats import ScoreStats

_LEAST_SPREAD = 1e-9  # Relative to the mean, so that constant scores still have standard units.


@dataclass(frozen=True)
class _Searches:
    """One row for each probe in each gallery, in fields of shape (galleries, probes)."""

    top: Floats
    mate: Floats
    mated: Bools
    correct: Bools
    knn: dict[int, Floats]
    subjects: float

    @classmethod
    def of(cls, summaries: Iterable[Summary], ks: Sequence[int]) -> "_Searches":
        columns = [k - 1 for k in ks]
        rows = [
            (s.top, s.mate, s.mates >= 0, s.rank == 1, s.nearest[:, columns], s.subjects)
            for s in summaries
        ]
        top, mate, mated, correct, knn, subjects = map(np.array, zip(*rows, strict=True))
        by_k = {k: knn[..., column] for column, k in enumerate(ks)}
        return cls(top, mate, mated, mated & correct, by_k, float(subjects.mean()))

    def group(
        self, rows: Bools, units: dict[int, Units], owners: Ints, focus: fitting.Focus
    ) -> Group | None:
        """Fit the searches in ``rows``. ``owners`` numbers the probes' subjects."""
        top = self.top[rows]
        galleries, probes = np.nonzero(rows)
        return fitting.fit_group(
            next(iter(units.values())).standard(top),
            {k: units[k].remainder(top, knn[rows]) for k, knn in self.knn.items()},
            galleries * (owners.max() + 1) + owners[probes],
            int(rows.any(axis=0).sum()),
            focus,
        )


def _spread(std: float, mean: float) -> float:
    return max(std, _LEAST_SPREAD * (abs(mean) or 1))


def _units(score: Floats, knn: Floats) -> Units:
    means = float(score.mean()), float(knn.mean())
    spreads = _spread(float(score.std()), means[0]), _spread(float(knn.std()), means[1])
    rho = np.mean((score - means[0]) / spreads[0] * ((knn - means[1]) / spreads[1]))
    return Units(means[0], spreads[0], means[1], spreads[1], float(np.clip(rho, -1, 1)))


def _whole_gallery(
    whole: _Searches,
    impostors: Impostors,
    units: tuple[dict[int, Units], dict[int, Units]],
    owners: Ints,
    *,
    split: bool,
) -> WholeGallery:
    genuine, top_impostor = units
    wrong, tail = whole.mated & ~whole.correct, impostors.tail
    others = fitting.fit_upper_tail(
        (tail.scores - impostors.mean) / _spread(impostors.std, impostors.mean),
        tail.multiplicities(),
        impostors.count - int(impostors.at_top.sum()),
    )
    return WholeGallery(
        subjects=round(whole.subjects),
        mated=int(whole.mated.sum()),
        non_mated=int((~whole.mated).sum()),
        rank1=float(whole.correct.sum() / whole.mated.sum()),
        others=others,
        correct=whole.group(whole.correct, genuine, owners, fitting.COARSE) if split else None,
        wrong=whole.group(wrong, top_impostor, owners, fitting.WRONG),
        missed=fitting.fit_quantiles(next(iter(genuine.values())).standard(whole.mate[wrong])),
    )


def score_statistics(
    whole: Summary, splits: Iterable[Summary], owners: Ints, ks: Sequence[int]
) -> ScoreStats:
    """Moments pooled over the splits, with a profile where there are enough probes for one.

    Args:
        whole: The probes against the whole gallery, with its impostor scores.
        splits: The same probes against each split's gallery; ``[whole]`` if there are no splits.
        owners: (probes,) the probes' subjects, numbered from 0.
        ks: The values of k, with the main one first.
    """
    impostors = whole.impostors
    assert impostors is not None
    pooled = _Searches.of(splits, ks)
    mated, k = pooled.mated, ks[0]
    genuine = {k: _units(pooled.mate[mated], knn[mated]) for k, knn in pooled.knn.items()}
    top_impostor = {k: _units(pooled.top[~mated], knn[~mated]) for k, knn in pooled.knn.items()}
    moments = {
        k: KnnMoments(a.knn_mean, a.knn_spread, b.knn_mean, b.knn_spread, a.rho, b.rho)
        for k, a, b in zip(ks, genuine.values(), top_impostor.values(), strict=True)
    }
    main = dataclasses.asdict(moments.pop(k))
    correct = pooled.group(pooled.correct, genuine, owners, fitting.CORRECT)
    non_mated = pooled.group(~mated, top_impostor, owners, fitting.NON_MATED)
    profile = None
    if correct and non_mated and whole.subjects > 1:
        split = pooled.subjects < whole.subjects
        units = genuine, top_impostor
        entire = _whole_gallery(_Searches.of([whole], ks), impostors, units, owners, split=split)
        profile = Profile(pooled.subjects, correct, non_mated, entire, moments)
    return ScoreStats(
        mu1=genuine[k].mean,
        sigma1=genuine[k].spread,
        mu2=impostors.mean,
        sigma2=_spread(impostors.std, impostors.mean),
        mu_top=top_impostor[k].mean,
        sigma_top=top_impostor[k].spread,
        mated=mated.sum(axis=1).mean(),
        non_mated=(~mated).sum(axis=1).mean(),
        subjects=pooled.subjects,
        rank1=pooled.correct.sum() / mated.sum(),
        k=k,
        profile=profile,
        **main,
    )
