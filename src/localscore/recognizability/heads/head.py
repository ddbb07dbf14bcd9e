"""A recognizability head on stored embeddings, with no PyTorch."""

import dataclasses
import hashlib
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from localscore import _checks
from localscore._files import open_archive, save_archive
from localscore._machine import require_memory
from localscore._types import Array, FilePath, Floats, Seed
from localscore.recognizability.heads import regression
from localscore.recognizability.heads.prediction import Prediction, Validation
from localscore.recognizability.heads.training_set import TrainingSet, deal
from localscore.recognizability.sigmoid import Calibration

_Regressor = regression.Kernel | regression.Linear
KINDS: dict[str, type[_Regressor]] = {"kernel": regression.Kernel, "linear": regression.Linear}
_FORMAT = ("head", 1)
_FOLDS = 5
_FINGERPRINTS = 4096


class Head:
    """Predicts CCS and CCAS from one embedding, without knowing whose it is.

    Args:
        kind: ``"kernel"`` is ridge regression on RBF features, at a cost linear in the samples.
            ``"linear"`` is the poster's two linear outputs, fitted by ridge regression.
        calibrate: Learn f(CCS) and f(CCS) − f(NNCCS), with f a `Calibration`.
        landmarks: How many training samples anchor the kernel. A saved head contains them.
        max_samples: A larger training set is labelled whole, then subsampled to this size.
        rng: Seeds the folds, the landmarks and any subsample.

    Attributes:
        validation: After `fit`, the five-fold result over identities. The same folds choose
            the penalty and the kernel's width, so it is slightly optimistic.
        calibration: After `fit` with ``calibrate``, the fitted sigmoid.
    """

    def __init__(
        self,
        kind: str = "kernel",
        *,
        calibrate: bool = False,
        landmarks: int = 1024,
        max_samples: int = 50_000,
        rng: Seed = 0,
    ) -> None:
        self.kind = _checks.choice(kind, "kind of head", KINDS)
        self.calibrate = calibrate
        self.landmarks = _checks.count(landmarks, "landmarks")
        self.max_samples = _checks.count(max_samples, "max_samples", 100)
        self.validation: Validation | None = None
        self.calibration: Calibration | None = None
        self._rng = rng
        self._regressor: _Regressor | None = None
        self._shape: tuple[int, ...] = ()
        self._fingerprints: Array = np.empty(0, np.uint64)

    def __repr__(self) -> str:
        return f"Head({self.kind!r}, calibrate={self.calibrate}, validation={self.validation})"

    def fit(
        self,
        embeddings: ArrayLike,
        labels: ArrayLike,
        *,
        gallery: ArrayLike | None = None,
        gallery_labels: ArrayLike | None = None,
        leave_one_out: bool = False,
    ) -> Self:
        """Label the embeddings as `labels` does, and learn to predict those labels.

        Samples whose CCS is meaningless, such as an identity's only one, are left out.

        Returns:
            This head, with its ``validation`` set.

        Examples:
            >>> from localscore.sim import ViewClusters
            >>> embeddings, labels, _ = ViewClusters(classes=12, samples=8).identities(0)
            >>> Head().fit(embeddings, labels).predict(embeddings[:3]).ccas.shape
            (3,)
        """
        embeddings = _checks.embeddings(embeddings)
        features = self.landmarks if self.kind == "kernel" else embeddings[0].size
        require_memory(
            regression.working_bytes(features) + 24 * embeddings[: self.max_samples].size,
            f"a {self.kind} head with {features:,} features",
            "use a kernel head with fewer landmarks, or lower max_samples",
        )
        data = TrainingSet.of(
            embeddings, labels, gallery, gallery_labels, leave_one_out, self.calibrate
        )
        rng = np.random.default_rng(self._rng)
        data = data.take(np.sort(rng.permutation(len(data.rows))[: self.max_samples]))
        rows = embeddings[data.rows].reshape(len(data.rows), -1)
        shuffled = rng.permutation(len(rows))
        problem = rows, data.targets, deal(data.identities, _FOLDS, rng)
        if self.kind == "kernel":
            self._regressor, held_out = regression.fit_kernel(*problem, shuffled[: self.landmarks])
        else:
            self._regressor, held_out = regression.fit_linear(*problem)
        self.validation = Validation.of(held_out, data.targets, len(np.unique(data.identities)))
        self.calibration, self._shape = data.calibration, embeddings.shape[1:]
        self._fingerprints = _fingerprints(rows[shuffled[:_FINGERPRINTS]])
        return self

    def predict(self, embeddings: ArrayLike) -> Prediction:
        """Predict each row alone. One embedding by itself counts as n = 1.

        Returns:
            ``.ccs`` and ``.ccas``, each of shape (n,).
        """
        values = self._fitted().predict(self._rows(embeddings))
        return Prediction(values[:, 0], values[:, 1], self.calibrate)

    def has_seen(self, embeddings: ArrayLike) -> bool:
        """Whether any of these is among the 4,096 training samples that the head remembers."""
        return bool(np.isin(_fingerprints(self._rows(embeddings)), self._fingerprints).any())

    def _fitted(self) -> _Regressor:
        if self._regressor is None:
            raise ValueError("this head is not fitted; call fit(embeddings, labels) or Head.load")
        return self._regressor

    def _rows(self, embeddings: ArrayLike) -> Floats:
        self._fitted()
        found = _checks.array(embeddings, "embeddings")
        found = _checks.embeddings(found[None] if found.shape == self._shape else found)
        if found.shape[1:] != self._shape:
            ours, theirs = (" × ".join(map(str, s)) for s in (self._shape, found.shape[1:]))
            raise ValueError(
                f"this head takes embeddings of dimension {ours}, not {theirs}; a head belongs to "
                "one encoder, so use that encoder's embeddings or fit a new head on these"
            )
        return found.reshape(len(found), -1)

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Write the head atomically, as ``.npz``. ``force`` replaces a file of another kind."""
        arrays = {**vars(self._fitted()), "fingerprints": self._fingerprints}
        header = {
            "kind": self.kind,
            "landmarks": self.landmarks,
            "max_samples": self.max_samples,
            "shape": self._shape,
            "calibration": self.calibration and vars(self.calibration),
            "validation": vars(self.validation),
        }
        save_archive(path, *_FORMAT, header, arrays, force)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read what `save` wrote. Nothing is unpickled."""
        with open_archive(path, *_FORMAT) as (header, arrays):
            sigmoid = header["calibration"]
            head = cls(
                header["kind"],
                calibrate=sigmoid is not None,
                landmarks=header["landmarks"],
                max_samples=header["max_samples"],
            )
            head.calibration = sigmoid and Calibration(**sigmoid)
            head.validation = Validation.stored(header["validation"])
            head._shape = tuple(header["shape"])
            head._fingerprints = arrays["fingerprints"]
            names = (field.name for field in dataclasses.fields(KINDS[head.kind]))
            head._regressor = KINDS[head.kind](*(arrays[name] for name in names))
            if not _is_whole(head._regressor, int(np.prod(head._shape))):
                raise ValueError(f"{path} is a damaged head: its arrays do not fit together")
        return head


def _is_whole(regressor: _Regressor, size: int) -> bool:
    parts = zip(vars(regressor).values(), regressor.shapes(size), strict=True)
    return all(part.shape == shape and np.isfinite(part).all() for part, shape in parts)


def _fingerprints(rows: Floats) -> Array:
    digests = (hashlib.blake2b(row.astype("<f4").tobytes(), digest_size=8) for row in rows)
    return np.frombuffer(b"".join(digest.digest() for digest in digests), "<u8")
