"""Finding image files, and reading them as upright 8-bit RGB."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from localscore import _checks
from localscore._files import files_under
from localscore._log import understood
from localscore._types import Array, FilePath

MAX_PIXELS = 80_000_000

# Raster formats only: Pillow hands some others, such as EPS, to an outside program.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF", "JPEG2000")
# The last three are found so that they are reported as unreadable, not passed over.
_SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm",
    ".pbm", ".pnm", ".gif", ".jp2", ".heic", ".heif", ".avif",
})  # fmt: skip


@dataclass(frozen=True)
class ImageList:
    """Image files and what is known about each.

    Attributes:
        root: The folder that ``paths`` start from.
        paths: Text, one per image, with forward slashes.
        labels: Each image's identity as text, or None where the source names none.
        extras: A table's other columns, as text.
    """

    root: Path
    paths: Array
    labels: Array | None = None
    extras: dict[str, Array] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        """Where each image is."""
        return [self.root / path for path in self.paths.tolist()]


def list_images(source: FilePath, *, root: FilePath | None = None) -> ImageList:
    """List a folder with one subfolder per identity, or a table with a ``path`` column.

    A folder is searched to any depth, in sorted order, without hidden files. If it holds only
    images, they have no labels. A table keeps its order, and may have a ``label`` column.

    Args:
        source: The folder, or a CSV or TSV file.
        root: Where a table's relative paths start; by default, the table's own folder.

    Returns:
        The images' paths, with any labels and other columns.
    """
    source = Path(source)
    if not source.exists():
        raise ValueError(f"{source} does not exist; give a folder of images or a CSV of paths")
    start = source.parent if root is None else Path(root)
    found = _list_folder(source) if source.is_dir() else _list_table(source, start)
    people = "no labels" if found.labels is None else f"{len(set(found.labels)):,} identities"
    understood(source, f"{len(found.paths):,} images; {people}")
    return found


def _list_folder(root: Path) -> ImageList:
    found = files_under(root, _SUFFIXES)
    if not found:
        raise ValueError(f"{root} holds no images; give it one subfolder of images per identity")
    paths = ["/".join(parts) for parts in found]
    if odd := [ascii(path) for path in paths if path.encode(errors="replace").decode() != path]:
        raise ValueError(f"the names {_checks.listing(odd)} in {root} are not UTF-8; rename them")
    loose = [parts[0] for parts in found if len(parts) == 1]
    if 0 < len(loose) < len(found):
        raise ValueError(
            f"{_checks.listing(loose)} in {root} belong to no identity; move them into a "
            "subfolder, or list the images in a CSV with path and label columns"
        )
    labels = None if loose else np.array([parts[0] for parts in found])
    return ImageList(root, np.array(paths), labels)


def _list_table(path: Path, root: Path) -> ImageList:
    from localscore.io import read_table

    table = read_table(path)
    columns = {str(name): table[name].to_numpy(dtype=str) for name in table}
    paths = columns.pop("path", columns.pop("paths", None))
    if paths is None or not len(paths):
        raise ValueError(f"{path} needs a header with a 'path' column, and one row per image")
    labels = columns.pop("label", columns.pop("labels", None))
    if labels is not None and (blank := np.flatnonzero(labels == "")).size:
        raise ValueError(f"{path} has no label in rows {_checks.listing(blank)} (from 0)")
    return ImageList(root, paths, labels, columns)


def read_image(path: FilePath) -> Image.Image:
    """An image as 8-bit RGB, turned as its EXIF tag says.

    Greyscale is repeated in each channel, 16-bit values are scaled, and transparency is laid
    over black. A file that cannot be decoded whole raises ``ValueError``.
    """
    try:
        with Image.open(path, formats=_FORMATS) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise ValueError(f"it has more than the limit of {MAX_PIXELS:,} pixels")
            return _to_rgb(ImageOps.exif_transpose(stored) or stored)
    except UnidentifiedImageError as error:
        raise ValueError(f"cannot read {path}: not a {', '.join(_FORMATS)} image") from error
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        reason = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot read {path}: {reason}") from error


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        raise ValueError("floating-point pixels have no fixed range; save it with 8 or 16 bits")
    if image.mode.startswith("I"):  # Pillow's own conversion would clip these at 255.
        scaled = np.rint(np.clip(np.asarray(image), 0, 65535) / 257)
        return Image.fromarray(scaled.astype(np.uint8)).convert("RGB")
    if image.has_transparency_data:
        black = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(black, image.convert("RGBA"))
    return image.convert("RGB")
