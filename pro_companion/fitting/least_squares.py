"""A first fit to the tags, which needs no propensity. See :doc:`/book/tags-alone`."""

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ..encoders.features import Features
from ..feedback import Feedback
from .design import TINY, Blocks, principal_directions

COMPONENTS = 256  # On pretrained features 96 lose 0.01 of mAP, and 384 gain nothing.
PENALTIES = torch.logspace(-4, 1, 11)  # For each item. They span every use of unit variance.


class LeastSquares:
    """Ridge regression of the standardised tags on the principal components, with one penalty.

    A row and its copies are one item, with their mean tags. As in the default's prior, a weight's
    variance grows as a ``power`` of its component's.

    Attributes
    ----------
    weight : torch.Tensor
        Of shape (d, q), scaled so that the scores of centred features have a mean variance of 1.
    """

    def __init__(self, X: Features, feedback: Feedback, original: np.ndarray, power: float):
        blocks = Blocks(X, COMPONENTS)
        mean, basis, variances = principal_directions(blocks, COMPONENTS)
        new = mean.new_tensor
        rows = np.setdiff1d(np.arange(len(feedback)), feedback.skipped)
        copies = np.bincount(original[rows], minlength=len(original))
        shares = 1 / copies[original[rows]], (original[rows], rows)
        self.tags = scipy.sparse.csr_array(shares, (len(original),) * 2) @ feedback.tag_matrix()
        self.original = original
        self.is_used = new(copies > 0)[:, None]
        self.n = n = self.is_used.sum()
        self.rate = new(self.tags.sum(0)) / n
        variance = (new((self.tags**2).sum(0)) / n - self.rate**2).clamp(min=0)
        self.per_spread = (variance > 0) / (variance + TINY).sqrt()

        # In these coordinates the penalty is a plain ridge, and x'x is diagonal.
        variances = variances + TINY
        scale = (variances**power / (variances ** (1 + power)).sum()).sqrt()
        x = torch.cat([block.x @ basis for block in blocks]) * scale
        x = x - (self.is_used * x).sum(0) / n
        squares, rotation = torch.linalg.eigh(x.T @ (self.is_used * x))
        squares = squares.clamp(min=0)
        self.x = x @ rotation
        products = new(self.tags.T @ self.x.cpu().numpy()).T * self.per_spread

        # Generalised cross-validation chooses the penalty.
        inverses = 1 / (squares + n * PENALTIES.to(x)[:, None])
        explained = inverses * (2 - squares * inverses) @ products.square().sum(1)
        unused = (n - 1 - inverses @ squares).clamp(min=TINY)
        self.inverse = inverses[((n * (variance > 0).sum() - explained) / unused**2).argmin()]
        self.fitted = self.inverse[:, None] * products
        self.unit = ((squares @ self.fitted.square()).mean() / n + TINY).rsqrt()
        self.weight = basis * scale @ (rotation @ self.fitted) * self.unit

    def left_out(self, rows: Tensor) -> Tensor:
        """The scores of those rows, each from a fit without it and its copies."""
        original = self.original[rows.cpu().numpy()]
        x = self.x[original]
        fitted = x @ self.fitted
        target = (x.new_tensor(self.tags[original].toarray()) - self.rate) * self.per_spread
        leverage = self.is_used[original] * (x.square() @ self.inverse)[:, None]
        residual = (target - fitted) / (1 - leverage - 1 / self.n).clamp(min=TINY)
        return (fitted - leverage * residual) * self.unit
