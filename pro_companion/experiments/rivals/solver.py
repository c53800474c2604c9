"""Linear scorers that minimise a loss plus a Gaussian prior. See :doc:`/book/leaderboard`.

The parameters ``theta`` have shape (d + 1, folds, q): the weights, then the intercepts. All folds
are solved as one problem.
"""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from ...encoders.features import Features
from ...fitting.design import Block, Blocks, principal_directions
from ...fitting.settings import Settings
from ...objective import Objective
from . import lbfgs

INTERCEPT_PRECISION = 0.25  # About their mean. It only keeps finite that of a label with no tag.
TOLERANCE = 0.1  # Nats for each label and fold. No choice turns on less.
DIRECTIONS = 96  # More gain the rivals nothing.
MAX_ITER = 40  # Each fit starts from the last, so few need as many.


def total_loss(objective: Objective, rows: Tensor, scores: Tensor) -> Tensor:
    """Of those rows, which may repeat."""
    return objective.to(rows.device)(scores, rows).double().sum()


class Solver:
    """Fits of one loss on the same features, with the default's prior at its usual power.

    The weights' precision along each principal direction is ``l2 * stiffness``, which gives a score
    a variance of about ``1 / l2``. Other directions are treated like the least of those.
    """

    def __init__(self, X: Features, objective: Objective, q: int, folds: int) -> None:
        self.objective = objective
        self.blocks = Blocks(X, folds * q)
        self.mean, self.basis, variances = principal_directions(self.blocks, DIRECTIONS)
        self.variances = variances[:, None] + 1e-12
        allowed = self.variances**Settings.spectral_power
        self.stiffness = (self.variances * allowed).sum() / allowed
        self.start = self.mean.new_zeros(len(self.mean) + 1, folds, q)

    def linear(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        """The weights, and the intercepts for features that are not centred."""
        weight = theta[:-1].flatten(1)
        return weight, theta[-1].flatten() - self.mean @ weight

    def _scores(self, theta: Tensor) -> Iterator[tuple[Tensor, Block, Tensor]]:
        """Each block's rows, the block, and its scores of shape (rows * folds, q)."""
        weight, bias = self.linear(theta)
        for rows, block in zip(self.blocks.rows, self.blocks, strict=True):
            yield rows, block, (block.x @ weight).add_(bias).view(-1, theta.shape[2])

    def held_out(self, theta: Tensor, held: Tensor) -> Tensor:
        """The scores of each (row, fold) that ``held`` flags, in the order of the rows."""
        return torch.cat([f[held[rows].flatten()] for rows, _, f in self._scores(theta)])

    def minimise(self, theta: Tensor, used: Tensor, l2: float) -> Tensor:
        """Improve a copy of ``theta``. ``used[i, fold]`` is true if that fold learns from row i."""
        evaluate = partial(self._evaluate, used, l2)
        return lbfgs.minimise(evaluate, theta, MAX_ITER, TOLERANCE * theta[-1].numel())

    def _evaluate(self, used: Tensor, l2: float, theta: Tensor) -> lbfgs.Point:
        value, gradient = self._penalty(theta.flatten(1), l2)
        total = torch.zeros_like(gradient[-1])
        information = torch.zeros_like(gradient[-1])
        for rows, block, scores in self._scores(theta):
            places = used[rows].flatten().nonzero()[:, 0]
            trained = scores[places].requires_grad_()
            loss = total_loss(self.objective, rows[places // used.shape[1]], trained)
            (slope,) = torch.autograd.grad(loss, trained)
            slope = scores.zero_().index_copy_(0, places, slope).view(len(rows), -1)
            value += loss.item()
            block.add_back(gradient[:-1], slope)
            total += slope.sum(0)
            information += slope.square_().sum(0)
        gradient[:-1].addr_(self.mean, total, alpha=-1)
        gradient[-1] += total
        precondition = partial(self._precondition, information, l2)
        return lbfgs.Point(value, gradient.view_as(theta), precondition)

    def _scale(self, weights: Tensor, factors: Tensor) -> None:
        """Multiply ``weights`` by a factor along each principal direction, in place."""
        along = (self.basis.T @ weights) * (factors - factors[0])
        weights.mul_(factors[0]).addmm_(self.basis, along)

    def _penalty(self, theta: Tensor, l2: float) -> tuple[float, Tensor]:
        """Minus the log of the prior, and its gradient."""
        gradient = theta.clone()
        self._scale(gradient[:-1], l2 * self.stiffness)
        intercepts = theta[-1].view(-1, self.start.shape[2])
        offset = (intercepts - intercepts.mean(1, keepdim=True)).flatten()
        gradient[-1] = INTERCEPT_PRECISION * offset
        value = lbfgs.dot(gradient[:-1], theta[:-1]) + lbfgs.dot(gradient[-1], offset)
        return value / 2, gradient

    def _precondition(self, information: Tensor, l2: float, vector: Tensor) -> Tensor:
        """Divide, in place, by the Hessian that equal curvature in every row would give."""
        flat = vector.flatten(1)
        self._scale(flat[:-1], 1 / (self.variances * information + l2 * self.stiffness))
        flat[-1] /= information + INTERCEPT_PRECISION
        return vector
