"""The features as the fit sees them: in blocks of rows, along their principal directions."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from ..encoders.features import Features, SparseRows
from ..encoders.maps import BLOCK, MAX_COPY

TINY = 1e-12  # Stands for 0 in a divisor or a logarithm.
ITERATIONS = 3  # Of subspace iteration. A prior needs only rough directions.
GPU_BLOCK = 2**25  # Numbers in a block on a GPU, where a call costs as much as a million of them.


def _by_rows(x: Tensor) -> SparseRows:
    x = x.coalesce()
    rows, columns = x.indices()
    return SparseRows(len(x), rows, columns, x.values())


class Block:
    """Some rows ``x`` of the features, dense or sparse."""

    def __init__(self, X: Features, rows: Tensor) -> None:
        x = X.rows(rows)
        self.x = _by_rows(x) if X.sparse else x
        if X.sparse:
            self.used = x.coalesce().indices()[1].unique()
            self.transposed = _by_rows(x.t().index_select(0, self.used))

    def add_back(self, total: Tensor, slope: Tensor) -> None:
        """``total += x.T @ slope``, touching only the features that a sparse block uses."""
        if isinstance(self.x, Tensor):
            total.addmm_(self.x.T, slope)
        else:
            total.index_add_(0, self.used, self.transposed @ slope)


class Blocks:
    """Some rows, in blocks whose product with ``width`` columns suits the device."""

    def __init__(self, X: Features, width: int, rows: Tensor | None = None) -> None:
        self.X = X
        n, d = X.shape
        rows = torch.arange(n, device=X.device) if rows is None else rows
        numbers = BLOCK if X.device.type == "cpu" else GPU_BLOCK
        size = numbers // (width if X.sparse else max(width, d // 4))
        self.rows = rows.split(max(64, size))
        affordable = X.sparse or len(rows) * d <= MAX_COPY
        self._kept = [Block(X, part) for part in self.rows] if affordable else []

    def __iter__(self) -> Iterator[Block]:
        return iter(self._kept or (Block(self.X, part) for part in self.rows))


def principal_directions(blocks: Blocks, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The features' mean, their leading directions as columns, and their rising variances."""
    n, d = blocks.X.shape
    mean = blocks.X.values.new_zeros(d)
    for rows, block in zip(blocks.rows, blocks, strict=True):
        block.add_back(mean[:, None], mean.new_full((len(rows), 1), 1 / n))
    image = torch.randn(d, min(d, count), generator=torch.Generator().manual_seed(0)).to(mean)
    for _ in range(ITERATIONS):
        basis = torch.linalg.qr(image).Q.contiguous()
        image = -torch.outer(mean, mean @ basis)
        for block in blocks:
            block.add_back(image, block.x @ basis / n)
    variances, rotation = torch.linalg.eigh(basis.T @ image)
    return mean, basis @ rotation, variances.clamp(min=1e-6 * variances[-1])


class Design:
    """Coordinates in which the prior on the weights is diagonal, and the posterior nearly so.

    A label's parameters ``theta`` fall in groups: its d weights across the principal directions,
    which are all treated alike; a weight along each principal direction; and the intercept.

    Attributes
    ----------
    group : Tensor
        The group of each parameter.
    sizes : Tensor
        The number of directions in each group along which the items vary.
    variances : Tensor
        The mean square of an item's coordinates in each group.
    squares : list of Tensor
        For each block of ``rows``, each item's own.
    """

    def __init__(self, X: Features, rows: Tensor, q: int, directions: int) -> None:
        every = Blocks(X, max(q, directions))
        self.mean, self.basis, principal = principal_directions(every, directions)
        self.blocks = every if len(rows) == X.shape[0] else Blocks(X, max(q, directions), rows)
        d, k = self.basis.shape
        self.group = torch.arange(1 - d, k + 2, device=X.device).clamp(min=0)
        self.sizes = self.mean.new_tensor([max(1, min(X.shape) - k), *[1] * (k + 1)])[:, None]
        self.squares = list(map(self._squares, self.blocks.rows, self.blocks))
        minor = torch.cat(self.squares)[:, :1].sum(0) / max(1, len(rows))
        self.variances = torch.cat([minor, principal, torch.ones_like(minor)])[:, None]

    def _squares(self, rows: Tensor, block: Block) -> Tensor:
        x = self.blocks.X.rows(rows)
        length = (x * x) @ torch.ones_like(self.mean)[:, None]
        length = length - 2 * (block.x @ self.mean[:, None]) + self.mean @ self.mean
        along = (block.x @ self.basis - self.mean @ self.basis).square()
        across = (length - along.sum(1, keepdim=True)).clamp(min=0)
        return torch.cat([across, along, torch.ones_like(across)], 1)

    def linear(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        """The weights and the intercepts of the features themselves."""
        across, along, intercept = theta.split([*self.basis.shape, 1])
        weight = torch.addmm(across, self.basis, along - self.basis.T @ across)
        return weight, intercept[0] - self.mean @ weight

    def scores(self, theta: Tensor) -> Iterator[Tensor]:
        """Each block's scores."""
        weight, bias = self.linear(theta)
        return ((block.x @ weight).add_(bias) for block in self.blocks)

    def gradient(self, theta: Tensor, slopes: Sequence[Callable[[Tensor], Tensor]]) -> Tensor:
        """The gradient in ``theta``, given each block's function from scores to their slopes."""
        weight, bias = self.linear(theta)
        total = torch.zeros_like(bias)
        across = torch.zeros_like(weight)
        for block, slope_at in zip(self.blocks, slopes, strict=True):
            slope = slope_at((block.x @ weight).add_(bias))
            block.add_back(across, slope)
            total += slope.sum(0)
        across.addr_(self.mean, total, alpha=-1)
        along = self.basis.T @ across
        return torch.cat([across.addmm_(self.basis, along, alpha=-1), along, total[None]])
