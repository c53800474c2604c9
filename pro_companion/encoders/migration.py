"""The ``.npz`` files in which ``extract_features`` used to cache 256 photographs at a time."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from .._support.files import cache_folder, check_archive, fingerprint
from ..datasets.images import Location, read_image

CHUNK = 256


def read(
    identity: str, paths: Sequence[Location], sums: Sequence[str], number: int
) -> dict[int, np.ndarray]:
    """The features of that chunk of photographs, by place, if they are there and still right."""
    places = range(len(paths))[number * CHUNK : (number + 1) * CHUNK]
    digest = fingerprint(*(sums[place] for place in places))
    file = cache_folder() / "features-v1" / fingerprint(identity) / f"{digest}.npz"
    with suppress(Exception):  # A flipped bit in a zip file's headers can raise almost any kind.
        check_archive(file)
        with np.load(file) as stored:
            if (stored["backbone"], stored["photographs"]) == (identity, digest):
                rows = zip(places, stored["features"], strict=True)
                return {place: row for place, row in rows if _decoded_alike(Path(paths[place]))}
    return {}


def _decoded_alike(path: Path) -> bool:
    """The first release took the top byte of deep grey pixels, and clipped floating-point ones."""
    with suppress(Exception), Image.open(path) as image:  # If in doubt, it is extracted again.
        if image.mode.startswith("I"):
            grey = np.asarray(read_image(path, 1))[..., 0]
            return np.array_equal(np.asarray(image) >> 8, grey)
        return image.mode != "F"
    return False
