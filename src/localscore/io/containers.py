"""What the readers return."""

from dataclasses import dataclass, field

from localscore._types import Array, Floats, Ints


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
    """

    genuine: Floats
    impostor: Floats
    genuine_failures: int = 0
    impostor_failures: int = 0
    distance: bool = False
    matrix: Floats | None = None
    model_subjects: Ints | None = None
    mates: Ints | None = None
