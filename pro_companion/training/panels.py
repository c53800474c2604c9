"""Weights that stand side by side: their two matrix products, and their optimiser.

A panel is some columns of a stack's weights. See :doc:`/book/fast`.
"""

import torch
from torch import Tensor
from torch.optim.adam import adam

from ..encoders.features import Features, SparseRows

# A CPU works on this much at a time, so that it stays in the cache from the gradient to the update.
SPARSE_COLUMNS = 64
DENSE_WEIGHTS = 2**20  # For each thread.
DENSE_COLUMNS = 512  # The least at which a dense product has its full speed.


class Optimiser:
    """Adam or SGD on one tensor. Both work element by element, so runs stay apart."""

    def __init__(self, parameter: Tensor, l2: float | Tensor, name: str, lr: float) -> None:
        self.parameter = parameter
        self.l2 = l2
        self.name = name
        self.lr = lr
        self.count = torch.zeros((), device=parameter.device)
        if name == "adam":
            self.mean = torch.zeros_like(parameter)
            self.mean_square = torch.zeros_like(parameter)

    def update(self, gradient: Tensor) -> None:
        """Add the penalty's gradient to ``gradient``, in place, and take a step."""
        l2 = self.l2
        if isinstance(l2, Tensor):
            gradient.addcmul_(self.parameter, l2)
            l2 = 0.0
        if self.name == "adam":
            self._adam(gradient, l2)
        else:
            self._sgd(gradient, l2)

    def _sgd(self, gradient: Tensor, l2: float) -> None:
        if l2:
            gradient.add_(self.parameter, alpha=l2)
        decay = self.count.add_(1).to(gradient).rsqrt()
        self.parameter.addcmul_(gradient, decay, value=-self.lr)

    def _adam(self, gradient: Tensor, l2: float) -> None:
        adam(
            params=[self.parameter],
            grads=[gradient],
            exp_avgs=[self.mean],
            exp_avg_sqs=[self.mean_square],
            max_exp_avg_sqs=[],
            state_steps=[self.count],
            fused=True,
            capturable=gradient.is_cuda,
            lr=self.lr,
            weight_decay=l2,
            beta1=0.9,  # From here on, the defaults of torch.optim.Adam.
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


class DenseBatch:
    """Rows of dense features. Their products are fastest with weights stored as (columns, d)."""

    def __init__(self, x: Tensor) -> None:
        self.x = x

    def scores(self, stored: Tensor) -> Tensor:
        """``x @ weight``."""
        return self.x @ stored.T

    def gradient(self, slope: Tensor) -> Tensor:
        """``x.T @ slope``, stored as the weights are."""
        return slope.T @ self.x


class SparseBatch:
    """Rows of sparse features, with their entries in order. The weights are stored as they are."""

    def __init__(self, x: Tensor) -> None:
        rows, columns = x._indices()
        values = x._values()
        order = columns.int().argsort(stable=True)
        by_column = (part.index_select(0, order) for part in (columns, rows, values))
        self.x = SparseRows(x.shape[0], rows, columns, values)
        self.transposed = SparseRows(x.shape[1], *by_column)

    def scores(self, stored: Tensor) -> Tensor:
        """``x @ weight``."""
        return self.x @ stored

    def gradient(self, slope: Tensor) -> Tensor:
        """``x.T @ slope``."""
        return self.transposed @ slope.contiguous()


Batch = DenseBatch | SparseBatch


def batch(X: Features, index: Tensor) -> Batch:
    """The rows ``index`` of ``X``, ready for both products."""
    return SparseBatch(X.rows(index)) if X.sparse else DenseBatch(X.rows(index))


class Panel:
    """Weights of shape (d, columns) on the features ``X``, with a penalty for each column."""

    def __init__(
        self, X: Features, weight: Tensor, l2: list[float], optimiser: str, lr: float
    ) -> None:
        self.X = X
        self.columns = len(l2)
        stored = weight if X.sparse else weight.T
        self.stored = X.values.new_empty(stored.shape).copy_(stored)
        penalty: float | Tensor = l2[0]  # Adam adds a common penalty at no cost.
        if len(set(l2)) > 1:
            each = X.values.new_tensor(l2)
            penalty = each if X.sparse else each[:, None]
        self.optimiser = Optimiser(self.stored, penalty, optimiser, lr)

    @property
    def weight(self) -> Tensor:
        """The weights, of shape (d, columns)."""
        return self.stored if self.X.sparse else self.stored.T


def panels(X: Features, weight: Tensor, l2: list[float], optimiser: str, lr: float) -> list[Panel]:
    """``weight`` as one panel on a GPU, and as narrow ones on a CPU."""
    width = len(l2)
    if X.device.type == "cpu" and X.sparse:
        width = SPARSE_COLUMNS
    elif X.device.type == "cpu":
        width = max(DENSE_COLUMNS, DENSE_WEIGHTS // X.shape[1]) * torch.get_num_threads()
    parts = (slice(start, start + width) for start in range(0, len(l2), width))
    return [Panel(X, weight[:, part], l2[part], optimiser, lr) for part in parts]
