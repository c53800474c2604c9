"""Linear scorers that minimise a loss plus a Gaussian prior. See :doc:`/book/leaderboard`.

The parameters ``theta`` have shape (d + 1, folds, q): the weights, then the intercepts. All folds
are solved as one problem.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ...encoders.features import Features
from ...fitting.design import TINY, Blocks, principal_directions
from ...fitting.settings import Settings
from ...objective import Objective

INTERCEPT_PRECISION = 0.25  # About their mean. It only keeps finite that of a label with no tag.
TOLERANCE = 0.003  # Nats, and steps in standard errors. No choice turns on less.
MAX_ITER = 15  # Each fit starts from the last, so few need as many.


def minimum(loss: Callable[[Tensor], Tensor], like: Tensor) -> Tensor:
    """By L-BFGS, from 0."""
    x = torch.zeros_like(like, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [x], max_iter=MAX_ITER, tolerance_change=TOLERANCE, line_search_fn="strong_wolfe"
    )

    def evaluate() -> Tensor:
        value = loss(x)
        (x.grad,) = torch.autograd.grad(value, x)
        return value

    optimiser.step(evaluate)
    return x.detach()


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
        self.mean, self.basis, variances = principal_directions(self.blocks, Settings.directions)
        self.variances = variances[:, None] + TINY
        allowed = self.variances**Settings.spectral_power
        self.stiffness = (self.variances * allowed).sum() / allowed
        self.start = self.mean.new_zeros(len(self.mean) + 1, folds, q)

    def linear(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        """The weights, and the intercepts for features that are not centred."""
        weight = theta[:-1].flatten(1)
        return weight, theta[-1].flatten() - self.mean @ weight

    def scores(self, theta: Tensor) -> Tensor:
        """Of shape (n, folds, q)."""
        weight, bias = self.linear(theta)
        f = torch.cat([block.x @ weight for block in self.blocks]) + bias
        return f.unflatten(1, theta.shape[1:])

    def _scaled(self, weight: Tensor, factors: Tensor) -> Tensor:
        """The weights, times a factor along each principal direction."""
        return factors[0] * weight + self.basis @ ((factors - factors[0]) * (self.basis.T @ weight))

    def minimise(self, theta: Tensor, used: Tensor, l2: float) -> Tensor:
        """Go on from ``theta``. ``used[i, fold]`` is true if that fold learns from row i."""
        rows = used.nonzero()[:, 0]
        f = self.scores(theta).requires_grad_()
        (slope,) = torch.autograd.grad(total_loss(self.objective, rows, f[used]), f)
        # Moves are in units of the Hessian that equal curvature in every row would give.
        information = slope.square().sum(0).flatten()
        units = (self.variances * information + l2 * self.stiffness).rsqrt()
        intercept_units = (information + INTERCEPT_PRECISION).rsqrt()

        def moved(move: Tensor) -> Tensor:
            step = torch.cat([self._scaled(move[:-1], units), intercept_units * move[-1:]])
            return theta + step.view_as(theta)

        def loss(move: Tensor) -> Tensor:
            new = moved(move)
            weight = new[:-1].flatten(1)
            offset = new[-1] - new[-1].mean(1, keepdim=True)
            penalty = (weight * self._scaled(weight, l2 * self.stiffness)).sum()
            penalty = penalty + INTERCEPT_PRECISION * offset.square().sum()
            return total_loss(self.objective, rows, self.scores(new)[used]) + penalty / 2

        return moved(minimum(loss, theta.flatten(1)))
