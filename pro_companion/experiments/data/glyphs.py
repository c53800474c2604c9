"""Images of two glyphs each, labelled with their classes. See :doc:`/book/experiments-glyphs`."""

import gzip
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from ...datasets.base import Dataset
from .folder import reading, require

SOURCES = ("multi-mnist", "multi-kmnist", "multi-fmnist")


def compose(
    glyphs: np.ndarray,
    classes: np.ndarray,
    n: int,
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> Dataset:
    """``n`` images, each with a random glyph at a random place in each half."""
    size = glyphs.shape[1]
    height, width = shape
    images = np.zeros((n, *shape), dtype=np.float32)
    Y = np.zeros((n, 10), dtype=np.int8)
    example = np.arange(n)
    offset = np.arange(size)
    for half in (0, width // 2):
        pick = rng.integers(len(glyphs), size=n)
        top = rng.integers(height - size, size=(n, 1, 1))
        left = half + rng.integers(width // 2 - size, size=(n, 1, 1))
        images[example[:, None, None], top + offset[:, None], left + offset] = glyphs[pick]
        Y[example, classes[pick]] = 1
    return Dataset(images.reshape(n, -1), Y, [str(label) for label in range(10)])


def compose_split(
    glyphs: np.ndarray, classes: np.ndarray, n_train: int, n_test: int, shape: tuple[int, int]
) -> tuple[Dataset, Dataset]:
    """Training images from 60% of the glyphs, and test images from the other 40%."""
    rng = np.random.default_rng(0)
    first, second = np.split(rng.permutation(len(glyphs)), [len(glyphs) * 3 // 5])
    return (
        compose(glyphs[first], classes[first], n_train, shape, rng),
        compose(glyphs[second], classes[second], n_test, shape, rng),
    )


def _read_idx(path: Path, header: int, *shape: int) -> np.ndarray:
    with reading(path, "IDX"):
        content = gzip.decompress(path.read_bytes())
        return np.frombuffer(content, np.uint8, offset=header).reshape(10_000, *shape)


def multi_glyphs(name: str, height: int = 64) -> tuple[Dataset, Dataset]:
    """6,000 training and 4,000 test images, 64 wide, from one set's 10,000 test glyphs."""
    images, labels = require(name)
    return compose_split(
        _read_idx(images, 16, 28, 28) / 255, _read_idx(labels, 8), 6000, 4000, (height, 64)
    )


def two_digits(height: int = 18) -> tuple[Dataset, Dataset]:
    """2,000 and 1,000 images, 18 wide, from the digits that scikit-learn bundles."""
    digits = load_digits()
    return compose_split(digits.images / 16, digits.target, 2000, 1000, (height, 18))
