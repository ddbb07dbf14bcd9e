"""What the readers return."""

from dataclasses import dataclass, field, replace

import numpy as np

from localscore import _checks
from localscore._types import Array, Bools, Floats, Ints
from localscore.io import _ids


@dataclass(frozen=True, eq=False)
class Embeddings:
    """Samples, and what their file says about each.

    Attributes:
        embeddings: Shape (n, dimensions) or (n, channels, parts).
        labels: Each sample's subject, as int64 or text. Empty if labels were optional and absent.
        cameras: Each sample's camera, if the file has them.
        extras: Every other per-sample array or column, by its name in lower case.
        columns: The table columns that form the embedding, in order. Empty for array files.
    """

    embeddings: Floats
    labels: Array
    cameras: Array | None = None
    extras: dict[str, Array] = field(default_factory=dict)
    columns: tuple[str, ...] = ()

    def take(self, rows: Array) -> "Embeddings":
        """The samples that an index array or a mask selects."""
        return Embeddings(
            self.embeddings[rows],
            self.labels[rows] if len(self.labels) else self.labels,
            None if self.cameras is None else self.cameras[rows],
            {name: values[rows] for name, values in self.extras.items()},
            self.columns,
        )

    def column(self, name: str) -> Array:
        """One value for each sample: the array or column of that name in the file."""
        columns = self.extras | {"camera": self.cameras, "cameras": self.cameras}
        if (found := columns.get(name.lower())) is None:
            held = _checks.listing(map(repr, self.extras)) or "none"
            raise ValueError(f"there is no column {name!r}; the file's other columns are: {held}")
        return found

    def rows_of(self, ids: Array) -> Ints:
        """The row of each id among the samples' ``paths`` or ``keys``.

        Ids match exactly, or else without a media extension and folders that only one side has.
        """
        if (known := _ids.among(self.extras, self.labels)) is None:
            raise ValueError(
                "the embeddings have no ids to find the samples by; store 'paths' or 'keys' with "
                "them, or give a labels file with a column 'path' or 'key'"
            )
        if ((rows := _ids.rows_of(known, ids.astype(str))) < 0).any():
            raise ValueError(
                f"there is no embedding, or there are several, for {_checks.listing(ids[rows < 0])}"
                f"; the embeddings' ids are like {str(known[0])!r}"
            )
        return rows


@dataclass(frozen=True, eq=False)
class ScoreMatrix:
    """Every probe compared with every gallery sample.

    Attributes:
        matrix: Shape (probes, samples).
        gallery_labels: The subject of each column.
        probe_labels: The subject of each row.
        distance: Whether the file itself declares distances, where lower is more alike.
        gallery_cameras: The camera of each column, if known.
        probe_cameras: The camera of each row, if known.
    """

    matrix: Floats
    gallery_labels: Array
    probe_labels: Array
    distance: bool = False
    gallery_cameras: Array | None = None
    probe_cameras: Array | None = None


@dataclass(frozen=True, eq=False)
class Trials:
    """Comparisons, one for each row of a file. What the file does not say is None.

    Attributes:
        scores: (trials,) with NaN for a failure to acquire.
        mated: (trials,) whether both sides are one subject.
        pairs: (2, trials) the enrolment and the test side, as positions in ``ids``.
        ids: The distinct ids, as text.
        subjects: (2, trials) each side's subject, numbered from 0.
        groups: (trials,) the column that was asked for as groups.
        folds: (trials,) each trial's fold, as in LFW's list.
        distance: Whether the file itself declares distances, where lower is more alike.
        attacks: How many rows were left out as presentation attacks.
        names: (trials,) each trial's own id, where it has one in place of a pair.
    """

    scores: Floats | None = None
    mated: Bools | None = None
    pairs: Ints | None = None
    ids: Array | None = None
    subjects: Ints | None = None
    groups: Array | None = None
    folds: Array | None = None
    distance: bool = False
    attacks: int = 0
    names: Array | None = None

    def __len__(self) -> int:
        held = (self.scores, self.mated, self.pairs)
        return next((one.shape[-1] for one in held if one is not None), 0)

    def lists(self, source: object = "the list of trials") -> "ScoreLists":
        """The genuine and impostor scores. ``source`` names the file in an error."""
        if self.mated is None:
            raise ValueError(
                f"{source} has scores, but not which are genuine; give the trial key as --key, or "
                "separate lists of scores as --genuine and --impostor"
            )
        if self.scores is None:
            raise ValueError(
                f"{source} lists trials, but no scores; give it as --key beside the scores, or "
                "score it with --embeddings (in evaluate, give them as DATA)"
            )
        sides = self.scores[self.mated], self.scores[~self.mated]
        return replace(ScoreLists.of(*sides, self.distance, source), trials=self)


@dataclass(frozen=True, eq=False)
class ScoreLists:
    """Genuine and impostor scores, with failures to acquire (NaN) taken out and counted.

    Attributes:
        genuine: Scores of mated comparisons.
        impostor: Scores of non-mated comparisons.
        genuine_failures: Mated comparisons that gave no score.
        impostor_failures: Non-mated comparisons that gave no score.
        distance: Whether the file itself declares distances, where lower is more alike.
        matrix: Shape (probes, models), with NaN for failures. Present only where the file
            compares each probe with each model exactly once.
        model_subjects: The subject of each column of ``matrix``, numbered from 0.
        mates: Each probe's subject in that numbering, or -1 if it is non-mated.
        trials: The rows behind the scores, unless those came as two plain lists.
    """

    genuine: Floats
    impostor: Floats
    genuine_failures: int = 0
    impostor_failures: int = 0
    distance: bool = False
    matrix: Floats | None = None
    model_subjects: Ints | None = None
    mates: Ints | None = None
    trials: Trials | None = None

    @classmethod
    def of(cls, genuine: Floats, impostor: Floats, distance: bool, source: object) -> "ScoreLists":
        """From scores with NaN for failures. ``source`` names the file in an error."""
        kept = []
        for kind, scores in (("genuine", genuine), ("impostor", impostor)):
            failed = np.isnan(scores)
            if failed.all():
                raise ValueError(f"there are no {kind} scores in {source}, and both are needed")
            kept.append(scores[~failed] if failed.any() else scores)
        failures = len(genuine) - len(kept[0]), len(impostor) - len(kept[1])
        return cls(kept[0], kept[1], *failures, distance)
