"""Rows that are copies of one another, exact or near. See :doc:`/book/fitting`.

A row that is left out while its copy is learned from would reward memorising.
"""

import numpy as np
import torch
from torch import Tensor

from ..encoders.maps import FeatureMap, Matrix
from ..encoders.scorer import Scorer

DIMENSIONS = 32  # Of a random projection, which keeps distances to within about a quarter.
WINDOW = 1024  # Rows that are compared with each other, so that the cost grows only as n does.
RADII = 2.0 ** torch.arange(-14, 0)  # In typical distances: from rounding error up to a half.
TIGHT = 2  # The most that a group's size times its radius may be. A looser one is a kind of item.


def originals(X: Matrix, to: FeatureMap) -> np.ndarray:
    """For each row, one row that stands for it and all its copies."""
    n = X.shape[0]
    rng = np.random.default_rng(0)
    first, second = rng.integers(n, size=(2, min(n, WINDOW)))
    differ = (X[first] != X[second]).mean(0)
    original = np.arange(n)
    if n * np.prod(1 - differ) > 1:  # Rows of a few categories are alike by chance.
        return original

    # Mapped rows have a variance of 1, so two of these points are typically 1 apart.
    directions = rng.normal(0, (2 * DIMENSIONS) ** -0.5, (len(to.scale), DIMENSIONS))
    points = torch.from_numpy(Scorer(to, directions, np.zeros(DIMENSIONS))(X)).double()
    for rows in points[:, 0].argsort().tensor_split(1 + n // WINDOW):
        original[rows] = rows[_first_of_group(torch.cdist(points[rows], points[rows]))]
    return original


def _first_of_group(distances: Tensor) -> Tensor:
    """A row's group lies within some radius of it, with no other row within twice that."""
    shells = torch.bucketize(distances, RADII.to(distances))
    counts = shells.new_zeros(len(shells), len(RADII) + 1)
    within = counts.scatter_add_(1, shells, torch.ones_like(shells)).cumsum(1)[:, :-1]
    is_group = (within[:, :-1] == within[:, 1:]) & (within[:, :-1] * RADII[:-1] <= TIGHT)
    radius = (is_group * RADII[:-1]).amax(1, keepdim=True).clamp(min=RADII[0])
    return (distances <= radius).byte().argmax(1)
