"""From an image file to upright 8-bit RGB, whatever its depth."""

import struct
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile

from .._support import limits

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
