"""The stacked, blocked descent must take the very steps that the PU paper prints."""

from dataclasses import replace

import pytest
import torch

from pro_companion.methods import build
from pro_companion.objective import Supervision
from pro_companion.training.online import Descent, Learner

N, D, Q = 70, 4, 5
STEP_SIZES = (0.3, 5.0)
PASSES = 3


def problem():
    generator = torch.Generator().manual_seed(1)
    X = torch.rand(N, D, generator=generator, dtype=torch.float64)
    tags = [torch.rand(N, Q, generator=generator) < share for share in (0.2, 0.5)]
    return X, [Supervision(s, Q, torch.linspace(0.6, 0.9, Q).double()) for s in tags]


def plain_loop(X, learner, step_size):
    weight = X.new_zeros(D, Q, requires_grad=True)
    generator = torch.Generator().manual_seed(0)
    order = torch.cat([torch.randperm(N, generator=generator) for _ in range(PASSES)])
    for t, i in enumerate(order[:, None], 1):
        early = t <= learner.hinge_steps
        loss = replace(learner.objective, surrogate="hinge") if early else learner.objective
        (gradient,) = torch.autograd.grad(loss(X[i] @ weight, i).sum(), weight)
        weight.data -= step_size / t**0.5 * gradient
    return weight.detach()


def test_every_run_ends_where_a_plain_loop_does(device):
    X, (few, many) = problem()
    learners = [Learner(build(name, few)) for name in ("baseline", "method-2", "method-3")]
    learners += [Learner(build("method-1", many)), Learner(build("method-3", many), 45)]
    moved = [Learner(o.to(device, torch.float64), steps) for o, steps in learners]
    descent = Descent(X.to(device), moved, STEP_SIZES, Q)
    for _ in range(PASSES):
        descent.one_pass()
    for learner, weights in zip(learners, descent.weights().cpu(), strict=True):
        for step_size, weight in zip(STEP_SIZES, weights, strict=True):
            torch.testing.assert_close(weight, plain_loop(X, learner, step_size))


def test_other_losses_are_refused():
    X, (few, _) = problem()
    with pytest.raises(ValueError, match="the PU paper's four"):
        Descent(X, [Learner(build("against-all", few))], STEP_SIZES, Q)
