"""The PU paper's own training, for many runs at once. See :doc:`/book/experiments-pu`.

Step t takes one example, and moves the weights by ``step_size / sqrt(t)`` times its gradient. The
weights start at 0, and have no penalty or intercept. Runs lie along the last axis of each tensor.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..objective import Objective
from .replay import Replay

BLOCK = 32  # Steps that share one reading and one writing of the weights: most of the work.


class Learner(NamedTuple):
    """One of the PU paper's four methods, bound to its tags."""

    objective: Objective
    hinge_steps: int = 0
    """So many first steps take the hinge, even if the method's loss is the ramp."""


def _tags_and_weights(objective: Objective, q: int) -> tuple[Tensor, Tensor]:
    """The (n, q) flags of the given labels, and the (q, q) weights of the pairs."""
    labels, gain, discount = objective.rows
    if objective.surrogate not in ("hinge", "ramp") or not torch.equal(gain, discount):
        raise ValueError("method must be one of the PU paper's four, to train as it does.")
    (weights,) = objective.shared or [gain.new_ones(q, q)]
    return gain.new_zeros(len(gain), q).scatter_add_(1, labels, gain) > 0, weights


class Descent:
    """Every learner with every step size, on the same examples in the same order."""

    def __init__(
        self, X: Tensor, learners: Sequence[Learner], step_sizes: Sequence[float], q: int
    ) -> None:
        tags, weights = zip(*(_tags_and_weights(o, q) for o, _ in learners), strict=True)
        hinge_steps = [n if o.surrogate == "ramp" else math.inf for o, n in learners]
        self.X = X
        self.copies = len(step_sizes)
        self.tags = torch.stack(tags, -1)
        self.pair_weights = self._each_run(torch.stack(weights, -1).to(X))
        self.hinge_steps = self._each_run(X.new_tensor(hinge_steps))
        self.step_sizes = X.new_tensor(step_sizes).repeat(len(learners))
        self.weight = X.new_zeros(X.shape[1], q, len(self.step_sizes))
        self.taken = X.new_zeros((), dtype=torch.long)
        self.generator = torch.Generator().manual_seed(0)
        self.step = Replay(self._steps) if X.is_cuda else self._steps

    def _each_run(self, each_learner: Tensor) -> Tensor:
        return each_learner.repeat_interleave(self.copies, -1)

    def _steps(self, index: Tensor) -> None:
        """A step on each of those examples in turn.

        A step on x_s changes the scores of x_t by x_s . x_t times a vector. So each example gets
        the scores that the steps before it have left, though the weights are written only once.
        """
        x = self.X[index]
        t = self.taken + torch.arange(1, len(x) + 1, device=x.device)[:, None]
        ramp = (t > self.hinge_steps).to(x.dtype)
        sizes = self.step_sizes * t.to(x.dtype).rsqrt() * (1 - ramp / 2)  # Its slope is 1/2.
        tags = self.tags[index]
        scores = x @ self.weight.flatten(1)
        overlaps = x @ x.T
        moves = torch.empty_like(scores)
        for i, (given, used) in enumerate(zip(self._each_run(tags), tags.any(-1), strict=True)):
            f = torch.addmv(scores[i], moves[:i].T, overlaps[i, :i], alpha=-1).view(given.shape)
            slope = self._slope(f, given, used, -ramp[i])
            torch.mul(slope, sizes[i], out=moves[i].view(given.shape))
        self.weight.flatten(1).addmm_(x.T, moves, alpha=-1)
        self.taken += len(x)

    def _slope(self, f: Tensor, given: Tensor, used: Tensor, floor: Tensor) -> Tensor:
        """A pair (given, not given) has a slope while its margin is below 1, and the ramp's only
        while it is above -1 too. ``floor`` is -1 for the ramp, and 0 for the hinge."""
        # A CPU skips the labels that no run was given. A CUDA graph needs fixed shapes.
        j = torch.arange(len(f), device=f.device) if f.is_cuda else used.nonzero()[:, 0]
        better = f.where(given, math.inf).index_select(0, j)
        margin = better[:, None] - f.masked_fill(given, -math.inf)  # Infinite for other pairs.
        push = margin.clamp_(min=floor).abs_().lt_(1).mul_(self.pair_weights.index_select(0, j))
        return push.sum(0).index_add_(0, j, push.sum(1), alpha=-1)

    def one_pass(self) -> None:
        """A step on every example, in a fresh random order."""
        order = torch.randperm(len(self.X), generator=self.generator)
        for index in order.to(self.X.device).split(BLOCK):
            self.step(index)

    def weights(self) -> Tensor:
        """Of shape (learners, step sizes, d, q)."""
        return self.weight.permute(2, 0, 1).unflatten(0, (-1, self.copies))
