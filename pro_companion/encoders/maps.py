"""Feature maps, so that features of any scale work as they come. See :doc:`/book/fitting`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
import torch
from scipy.spatial.distance import pdist
from torch import Tensor

from .features import Features

BLOCK = 2**20  # Numbers handled at a time.
MAX_COPY = 2**26  # Larger dense features are mapped a batch at a time, and never copied.
WAVES = 1024  # Each gives a sine and a cosine. They match a Gaussian kernel to about 0.02.
SAMPLE = 1000  # Rows from which that kernel's width and principal components are found,
COMPONENTS = 256  # and how many of those are kept.
GAMMA = 1.5  # The kernel is exp(-GAMMA) between two rows at the median distance.

Matrix: TypeAlias = np.ndarray | scipy.sparse.csr_array


@lru_cache(maxsize=1)
def _frequencies(seed: int, d: int) -> np.ndarray:
    """Saved models hold only the seed, and NumPy never changes ``RandomState``'s stream."""
    return np.random.RandomState(seed).standard_normal((d, WAVES)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """``z = (x - offset) * scale``; then, for a Gaussian kernel, random Fourier features of z."""

    offset: np.ndarray
    scale: np.ndarray
    unit_rows: bool = False
    """Whether each z is divided by its length."""
    centres: np.ndarray | None = None
    """Models of formats 1 to 3 have a kernel as ``exp(-|z - centre|^2)``."""
    columns: np.ndarray | None = None
    """The columns that make up x, if the others are always 0."""
    seed: int | None = None
    """Of the waves, if there is a kernel."""
    width: float = 1.0
    """That kernel is ``exp(-|z - z'|^2 / (2 width^2))``."""

    @property
    def kernel(self) -> str:
        """``"linear"`` or ``"gaussian"``."""
        return "linear" if self.seed is None and self.centres is None else "gaussian"

    def _keeps_sparse(self, X: Any) -> bool:
        return scipy.sparse.issparse(X) and float(np.mean(self.offset != 0)) < 1 / 3

    def __call__(self, X: Any) -> Any:
        """The mapped rows in float32. They stay sparse if there are few offsets and no kernel."""
        X = X if self.columns is None else X[:, self.columns]
        if self._keeps_sparse(X):
            if self.offset.any():
                ones = scipy.sparse.csr_array(np.ones((X.shape[0], 1)))
                X = X - ones @ scipy.sparse.csr_array(self.offset[None])
            Z = scipy.sparse.csr_array(X @ scipy.sparse.diags_array(self.scale))
        else:
            Z = X.toarray() if scipy.sparse.issparse(X) else X
            Z = (Z - self.offset.astype(Z.dtype)) * self.scale.astype(Z.dtype)
        if self.unit_rows:
            Z = scipy.sparse.diags_array(1 / np.sqrt((Z * Z).sum(1)).clip(1e-12)) @ Z
        Z = Z.astype(np.float32, copy=False)
        if self.seed is not None:
            phase = Z @ _frequencies(self.seed, Z.shape[1]) / self.width
            return np.hstack([np.cos(phase), np.sin(phase)]) / WAVES**0.5
        if self.centres is None:
            return Z
        lengths = (Z * Z).sum(1)[:, None] + (self.centres**2).sum(1)
        return np.exp(np.minimum(2 * (Z @ self.centres.T) - lengths, 0))

    def features(self, X: Any, device: torch.device) -> Features:
        """The mapped rows, ready to train on."""
        if self._keeps_sparse(X) or X.shape[0] * len(self.scale) <= MAX_COPY:
            return Features(self(X), device)
        return _MappedOnDemand(X if self.columns is None else X[:, self.columns], self, device)


class _MappedOnDemand(Features):
    def __init__(self, X: Any, to: FeatureMap, device: torch.device) -> None:
        super().__init__(X.toarray() if scipy.sparse.issparse(X) else X, device)
        self.offset, self.scale = map(self.values.new_tensor, (to.offset, to.scale))
        self.unit_rows = to.unit_rows

    def rows(self, index: Tensor) -> Tensor:
        z = super().rows(index).sub_(self.offset).mul_(self.scale)
        return torch.nn.functional.normalize(z) if self.unit_rows else z


def _column_sums(X: Any, term: Callable[[np.ndarray, Any], np.ndarray]) -> np.ndarray:
    """The sum of ``term(values, their columns)`` over each column's stored values, in float64."""
    if scipy.sparse.issparse(X):
        return np.bincount(X.indices, term(X.data, X.indices), X.shape[1])
    blocks = np.array_split(X, min(len(X), 1 + X.size // BLOCK))
    return np.sum([term(x, slice(None)).sum(0, dtype=np.float64) for x in blocks], 0)


def standardise(X: Any) -> FeatureMap:
    """Give the columns equal weight, and the rows a total variance of about 1.

    Mostly-zero features, such as word counts, are weighted as in tf-idf, and then only the columns
    that hold no zero are centred.
    """
    n, d = X.shape
    filled = _column_sums(X, lambda x, _: x != 0)
    total = _column_sums(X, lambda x, _: x)
    used = np.flatnonzero(filled)
    mostly_zero = filled.sum() < n * len(used) / 3
    if 0 < len(used) < d:  # Empty columns change nothing and, as after hashing, cost nothing.
        return replace(standardise(X[:, used]), columns=used)
    if scipy.sparse.issparse(X) and not mostly_zero:
        return standardise(X.toarray())
    offset = np.where(mostly_zero & (filled < n), 0, total / n)
    power = _column_sums(X, lambda x, columns: (x - offset[columns]) ** 2)
    spread = np.sqrt(power / filled.clip(1))
    varies = spread > 1e-12 * np.abs(offset)
    rarity = 1 + np.log(n / filled.clip(1)) if mostly_zero else np.ones(d)
    length = np.sqrt((filled * rarity**2)[varies].sum() / n)
    scale = np.divide(rarity, spread * length, np.zeros(d), where=varies)
    unit_rows = bool(mostly_zero and filled.sum() >= 10 * n)  # Ten words a row make a text.
    return FeatureMap(offset, scale, unit_rows)


def gaussian(X: Any, linear: FeatureMap, rng: np.random.Generator) -> tuple[FeatureMap, np.ndarray]:
    """Random Fourier features (Rahimi and Recht, 2007), and their leading directions as columns."""
    sample = X[rng.permutation(X.shape[0])[:SAMPLE]]
    Z = linear(sample)
    distances = pdist(Z.toarray() if scipy.sparse.issparse(Z) else Z)
    distances = distances[distances > 0]
    median = float(np.median(distances)) if len(distances) else 1.0
    waves = replace(linear, seed=int(rng.integers(2**31)), width=median / (2 * GAMMA) ** 0.5)
    features = torch.from_numpy(waves(sample))
    values, vectors = torch.linalg.eigh(features @ features.T)
    kept = values >= max(values[-COMPONENTS:][0], 1e-5 * values[-1])
    return waves, (features.T @ vectors[:, kept] / values[kept].sqrt()).numpy()
