"""Labelled photographs, and decoding them to upright 8-bit RGB. See :doc:`/book/file-formats`."""

import hashlib
import os
import struct
from collections.abc import Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile

from .._support import limits

Location = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Photos:
    """Image files and their labels, one row a photograph."""

    paths: list[Path]
    """Where each photograph is. Nothing is opened until its pixels are needed."""
    Y: np.ndarray
    """Labels of shape (n, q), each 0 or 1, or NaN for a value named in ``unknown=``."""
    label_names: list[str]
    """The name of each column of ``Y``."""

    def __post_init__(self) -> None:
        expected = (len(self.paths), len(self.label_names))
        if np.shape(self.Y) != expected:
            raise ValueError(
                f"Y has shape {np.shape(self.Y)}, but the paths and label names need {expected}."
            )

    def take(self, rows: Sequence[int] | np.ndarray) -> "Photos":
        """The photographs with these row numbers."""
        return Photos([self.paths[i] for i in rows], self.Y[np.asarray(rows)], self.label_names)


class PhotoError(OSError):
    """A photograph is missing or cannot be decoded. The message names the file."""

    @classmethod
    def of(cls, path: Location, cause: Exception) -> "PhotoError":
        """The error to raise when reading ``path`` failed with ``cause``."""
        fault = "is missing" if isinstance(cause, FileNotFoundError) else f"is unreadable ({cause})"
        return cls(
            f"The photograph {path} {fault}. Restore it or leave it out, then run again: "
            "finished work is kept."
        )


def decode(path: Location, size: int) -> np.ndarray:
    """A photograph as a (size, size, 3) array of bytes, upright and in RGB.

    The whole frame is squeezed into the square, since a crop could cut a labelled object out.
    Transparent parts become white.
    """
    try:
        image = read_image(Path(path), size)
    except Image.DecompressionBombError as error:
        raise PhotoError(
            f"The photograph {path} is too large. {error} Scale it down or leave it out, then run "
            "again: finished work is kept."
        ) from error
    except DAMAGE as error:
        raise PhotoError.of(path, error) from error
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR))


def decode_all(paths: Sequence[Location], size: int) -> np.ndarray:
    """Many photographs as an (n, size, size, 3) array, decoded on every core."""
    pixels = np.empty((len(paths), size, size, 3), np.uint8)
    with ThreadPoolExecutor() as pool:
        for i, image in enumerate(pool.map(lambda path: decode(path, size), paths)):
            pixels[i] = image
    return pixels


def checksums(paths: Sequence[Location]) -> list[str]:
    """A hash of each file's contents, by which stored work recognises its photographs."""
    if isinstance(paths, str | os.PathLike) or not isinstance(paths, Sized) or not len(paths):
        raise ValueError(
            "paths must be a list of at least one image file, such as photos.paths or "
            "sorted(folder.glob('*.jpg'))."
        )

    def checksum(path: Location) -> str:
        try:
            return hashlib.sha256(Path(path).read_bytes()).hexdigest()
        except OSError as error:
            raise PhotoError.of(path, error) from error

    with ThreadPoolExecutor() as pool:
        return list(pool.map(checksum, paths))


# What Pillow raises on a damaged file.
DAMAGE = (OSError, ValueError, SyntaxError, TypeError, LookupError, EOFError, struct.error)
_DEPTHS = (8, 10, 12, 14, 16)  # Bits that cameras and scanners store in a 16-bit file.
_FAINT = 64  # Deep pixels that would span fewer of the 256 levels are stretched over them all.


def read_image(path: Path, size: int) -> Image.Image:
    """A photograph in RGB. A large JPEG comes at a reduced scale, but no smaller than ``size``."""
    image = _load(path, size)
    exif = image.getexif()
    for tag in set(exif) - {ExifTags.Base.Orientation}:
        del exif[tag]  # The next call writes them anew, and would fail on a mistyped one.
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to 0..255, not rescale them.
        image = Image.fromarray(_to_bytes(np.asarray(image)))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _load(path: Path, size: int) -> Image.Image:
    file: Image.Image
    try:
        file = JpegImageFile(path)  # Image.open refuses a size that costs little at 1/8 scale.
    except SyntaxError:
        file = Image.open(path)
    with file:
        pixels = file.width * file.height
        if pixels > limits.JPEG_PIXELS:
            raise Image.DecompressionBombError(
                f"It has {pixels:,} pixels, but the limit is {limits.JPEG_PIXELS:,}."
            )
        file.draft(None, (size, size))
        is_deep_colour = file.mode.startswith("RGB") and ";16" in str(file.tile)
        file.load()
    if is_deep_colour and np.asarray(file)[..., :3].max() < _FAINT:
        raise ValueError("only the top 8 bits of its 16-bit colour are read, and those are black")
    return file


def _to_bytes(values: np.ndarray) -> np.ndarray:
    """Grey levels of any range as 0..255. NaN is black."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        raise ValueError("no pixel is a finite number")
    low = float(finite.min())
    high = float(finite.max())
    # White is the first usual value that no pixel passes.
    whites = [2**bits - 1 for bits in _DEPTHS]
    is_float = values.dtype.kind == "f"
    white = next((w for w in ([1, *whites] if is_float else whites) if high <= w), high)
    values = np.nan_to_num(values.astype(np.float64), nan=low, posinf=high, neginf=low)
    is_usual = low >= 0 and white <= whites[-1]
    if high > low and (not is_usual or (high - low) / white * 256 < _FAINT):
        levels = (values - low) / (high - low) * 255
    else:
        levels = values * 255 if white == 1 else values * 256 / (white + 1)
    return levels.clip(0, 255).astype(np.uint8)
