"""Running an encoder over many image files, in batches, without losing finished work."""

import contextlib
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from localscore import _checks
from localscore._files import open_archive, save_archive, writable_folder
from localscore._machine import in_threads, require_memory, spans
from localscore._types import Bools, FilePath, Floats
from localscore.io.images import read_image
from localscore.recognizability.images.encoders import Encoder, Flipped, same_signature
from localscore.recognizability.images.loading import Model, load_encoder

_FORMAT = ("embedding checkpoint", 1)
_SAVE_EVERY_SECONDS = 10.0
_PIECES = "embedded-*.npz"


@dataclass(frozen=True)
class Embedded:
    """Embeddings of the images that could be read.

    Attributes:
        embeddings: One float32 row per readable image, in the order given.
        readable: Which of the files those are, shape (files,).
        failures: Why each other file failed, by its position.
        resumed: How many rows came from the checkpoint.
    """

    embeddings: Floats
    readable: Bools
    failures: dict[int, str]
    resumed: int


def embed(
    files: Sequence[FilePath],
    model: Model,
    *,
    flip: bool = False,
    batch_size: int = 64,
    checkpoint: FilePath | None = None,
    progress: bool = False,
) -> Embedded:
    """Embed image files. One that cannot be read is listed in the result, and the rest go on.

    Args:
        files: Paths, such as ``list_images(folder).files``.
        model: An `Encoder`, or anything that `load_encoder` takes.
        flip: Add each mirror image's embedding, as InsightFace does for its IJB results.
        batch_size: Images per pass through the model.
        checkpoint: A folder that receives finished rows every ten seconds and on any
            interruption. A later call reuses those whose files have not changed, and refuses
            the folder if the model or its preprocessing has.
        progress: Show a bar on standard error.

    Returns:
        The embeddings of the readable images, and why each other one failed.
    """
    batch_size = _checks.count(batch_size, "batch_size")
    if isinstance(files, str | Path) or not len(files):
        raise ValueError("files must be a list of image paths, such as list_images(folder).files")
    encoder = Flipped(load_encoder(model)) if flip else load_encoder(model)
    signature = encoder.signature()
    require_memory(2 * len(files) * signature.nbytes, "these embeddings", "embed the list in parts")
    rows = np.empty((len(files), *signature.shape), np.float32)
    store = _Checkpoint(checkpoint, signature, files, rows)
    pending = np.flatnonzero(~store.done).tolist()
    resumed, failures = len(files) - len(pending), {}
    bar = tqdm(total=len(files), initial=resumed, unit="image", disable=not progress)
    with bar, contextlib.closing(store):
        for span in spans(len(pending), batch_size):
            results = _embed_batch([files[row] for row in pending[span]], encoder)
            for row, result in zip(pending[span], results, strict=True):
                if isinstance(result, str):
                    failures[row] = result
                else:
                    store.add(row, result)
            bar.update(len(results))
    if len(failures) == len(files):
        raise ValueError(f"none of the {len(files):,} images could be embedded: {failures[0]}")
    return Embedded(rows[store.done] if failures else rows, store.done, failures, resumed)


def prepare_files(files: Sequence[FilePath], encoder: Encoder) -> list[Floats | str]:
    """Each file as the encoder's input, or the reason that it cannot be read."""

    def prepare(file: FilePath) -> Floats | str:
        try:
            image = read_image(file)
        except ValueError as error:
            return str(error)
        return encoder.prepare(image)

    return in_threads(prepare, files)


def _embed_batch(files: Sequence[FilePath], encoder: Encoder) -> list[Floats | str]:
    results = prepare_files(files, encoder)
    inputs = {place: found for place, found in enumerate(results) if not isinstance(found, str)}
    if inputs:
        for place, row in zip(inputs, encoder.run(np.stack(list(inputs.values()))), strict=True):
            finite = np.isfinite(row).all()
            results[place] = row if finite else f"the model gave NaN or infinity for {files[place]}"
    return results


def remove_checkpoint(folder: FilePath) -> None:
    """Delete what `embed` wrote there, and the folder if nothing else is in it."""
    for piece in Path(folder).glob(_PIECES):
        piece.unlink()
    with contextlib.suppress(OSError):
        Path(folder).rmdir()


class _Checkpoint:
    """Fills ``rows``, and mirrors them in a folder of append-only pieces if there is one."""

    def __init__(
        self, folder: FilePath | None, signature: Floats, files: Sequence[FilePath], rows: Floats
    ) -> None:
        self.done = np.zeros(len(files), dtype=bool)
        self._folder = None if folder is None else writable_folder(folder)
        self._signature, self._rows = signature, rows
        self._unsaved: list[int] = []
        self._saved_at = time.monotonic()
        if self._folder is not None:
            self._keys = [_key(Path(file)) for file in files]
            places = {key: row for row, key in enumerate(self._keys)}
            for piece in self._folder.glob(_PIECES):
                self._restore(piece, places)

    def _restore(self, piece: Path, places: dict[str, int]) -> None:
        with open_archive(piece, *_FORMAT) as (header, arrays):
            if not same_signature(arrays["signature"], self._signature):
                raise ValueError(
                    f"{self._folder} holds unfinished work from another model or preprocessing; "
                    "repeat that command to finish it, or delete the folder"
                )
            for key, embedding in zip(header["files"], arrays["embeddings"], strict=True):
                if key in places:
                    self._rows[places[key]], self.done[places[key]] = embedding, True

    def add(self, row: int, embedding: Floats) -> None:
        self._rows[row], self.done[row] = embedding, True
        self._unsaved.append(row)
        if time.monotonic() - self._saved_at > _SAVE_EVERY_SECONDS:
            self.close()

    def close(self) -> None:
        """Write the rows added since the last piece."""
        if self._folder is not None and self._unsaved:
            save_archive(
                self._folder / _PIECES.replace("*", uuid.uuid4().hex),
                *_FORMAT,
                {"files": [self._keys[row] for row in self._unsaved]},
                {"signature": self._signature, "embeddings": self._rows[self._unsaved]},
            )
        self._unsaved, self._saved_at = [], time.monotonic()


def _key(file: Path) -> str:
    """Names one version of one file."""
    try:
        status = file.stat()
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {str(file.absolute())!a}"
