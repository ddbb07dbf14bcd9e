"""A file that keeps a running sweep's finished trials. It is an ordinary saved result."""

import math
import time
from collections.abc import Callable

from localscore._files import writable_file
from localscore._types import FilePath
from localscore.sim.record import SweepRecord
from localscore.sim.settings import Settings

_SHORTEST_GAP = 1.0
_WORK_PER_SAVE = 20  # Saving takes at most a twentieth of the time.
_GAUSSIAN = ". A sweep of normal scores resumes with ScoreMatrices(stats, gaussian=True)"


class Checkpoint:
    """Reads the trials kept at ``path``, and replaces the file, whole, with longer runs only."""

    def __init__(self, path: FilePath) -> None:
        self.path = writable_file(path)
        self._due = -math.inf
        self._read()

    def _read(self) -> None:
        self._seen = self._identity()
        self.stored = SweepRecord.load(self.path) if self._seen else None
        self._trials = self.stored.trials if self.stored else 0

    def _identity(self) -> tuple[int, int] | None:
        if not self.path.exists():
            return None
        status = self.path.stat()
        return status.st_ino, status.st_mtime_ns

    def resume(self, settings: Settings) -> SweepRecord | None:
        """The stored trials, if there are any, once they are known to be of these settings."""
        if self.stored and (names := self.stored.settings.differences(settings)):
            raise ValueError(
                f"{self.path} is from a sweep with other settings ({', '.join(names)}) and was "
                "left as it is; repeat those settings, or name another file"
                + _GAUSSIAN
                * ("profile" in settings.model["parameters"])
            )
        return self.stored

    def offer(self, result: Callable[[], SweepRecord]) -> None:
        """Save the result so far, if enough time has passed since the last save."""
        if time.monotonic() >= self._due:
            self.save(result())

    def save(self, result: SweepRecord) -> None:
        """Save now. If that fails, the file still holds the last save."""
        start = time.monotonic()
        if self._identity() != self._seen:  # Another sweep has written here meanwhile.
            self._read()
            self.resume(result.settings)
        if result.trials <= self._trials:
            return
        try:
            result.save(self.path)
        except OSError as error:
            raise OSError(
                error.errno,
                f"cannot update {self.path}: {error.strerror}. It still holds {self._trials:,} "
                "trials; make room, then run the same sweep to resume",
            ) from error
        self._trials, self._seen = result.trials, self._identity()
        self._due = start + max(_SHORTEST_GAP, _WORK_PER_SAVE * (time.monotonic() - start))
