"""One fit's features, and their candidate maps. See :doc:`/book/fitting`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..encoders import maps
from ..encoders.features import Features
from ..encoders.maps import FeatureMap, Matrix
from ..encoders.scorer import Scorer
from .copies import originals
from .settings import Settings


class Space(NamedTuple):
    """Features to train on: ``map(X)``, times ``projection`` if there is one."""

    features: Features
    map: FeatureMap
    projection: np.ndarray | None = None

    def scorer(self, weight: Tensor, bias: Tensor) -> Scorer:
        """The scorer of raw features that has these weights."""
        matrix = weight.cpu().numpy()
        if self.projection is not None:
            matrix = self.projection @ matrix
        return Scorer(self.map, matrix, bias.cpu().numpy())


class Fitted(NamedTuple):
    """A model, and the penalty that it was trained with."""

    scorer: Scorer
    l2: float


@dataclass
class Problem:
    """What the user gave and chose. A choice that is None or "auto" is left to the fit."""

    X: Matrix
    q: int
    kernel: str
    l2: float | None
    max_iter: int | None
    device: torch.device
    rng: np.random.Generator
    settings: Settings = field(default_factory=Settings)

    @cached_property
    def order(self) -> np.ndarray:
        """A random number for each row, from 0 to n - 1."""
        return self.rng.permutation(self.X.shape[0])

    @cached_property
    def linear(self) -> Space:
        """The standardised features."""
        to = maps.standardise(self.X)
        return Space(to.features(self.X, self.device), to)

    @cached_property
    def original(self) -> np.ndarray:
        """For each row, the one that stands for it and its copies."""
        return originals(self.X, self.linear.map)

    def spaces(self) -> Iterator[Space]:
        """The candidates: the standardised features, a Gaussian kernel on them, or both."""
        if self.kernel != "gaussian":
            yield self.linear
        n, d = self.linear.features.shape
        is_small = n * (d + self.q) <= self.settings.kernel_numbers
        promising = is_small and not self.linear.map.unit_rows
        if self.kernel == "gaussian" or (self.kernel == "auto" and promising):
            waves, projection = maps.gaussian(self.X, self.linear.map, self.rng)
            Z = Scorer(waves, projection, np.zeros(projection.shape[1]))(self.X)
            yield Space(Features(Z, self.device), waves, projection)
