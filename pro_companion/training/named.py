"""A named method as the estimators train it: its input, and its penalty."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..encoders.features import Features
from ..encoders.maps import BLOCK
from ..feedback import Feedback, Kind
from ..fitting.problem import Fitted, Problem
from ..methods import PRO_METHODS, PU_METHODS
from ..objective import Objective, Supervision
from .stack import Linear, Run, Schedule, train_stack

# u-CCMN is given the true flip rates, so it can be run only where the full labels are known.
FROM_COMPARISONS = [name for name in PRO_METHODS if name != "u-ccmn"]
FROM_TAGS = list(PU_METHODS)


def supervision(
    method: str, feedback: Feedback, prior: Tensor | None, rng: np.random.Generator
) -> Supervision:
    """What that method learns from. It knows no "about the same", and tosses a coin instead."""
    from_tags = method in FROM_TAGS
    usable = feedback.kind == Kind.TAG if from_tags else feedback.kind >= Kind.BEATS
    if not usable.all() or not usable.any():
        raise ValueError(
            f"{method} learns from {'tags' if from_tags else 'comparisons'} alone, but it was "
            f"given {feedback}. Only method='auto' takes any mix."
        )
    if from_tags:
        prior = torch.from_numpy(feedback.tag_rates()) if prior is None else prior
        return Supervision(torch.from_numpy(feedback.tags()), feedback.n_labels, prior)
    pairs, tied = feedback.padded()
    swap = tied & (rng.random(tied.shape) < 0.5)
    pairs = np.where(swap[..., None], pairs[..., ::-1], pairs)
    return Supervision(torch.from_numpy(pairs), feedback.n_labels)


# A named method never changes, so neither do these.
FOLDS = 5  # One in so many rows is held out.
STEPS = 200  # Of Adam, at least.
MOVE = 0.2  # About how far a step moves a score.
PENALTIES = (2, 0.5, 0.12, 0.03, 0.006)  # Times the loss of equal scores,
SAMPLE = 2000  # as measured on this many rows.


def _mean_loss(Z: Features, objective: Objective, model: Linear, rows: Tensor) -> float:
    blocks = rows.split(max(1, BLOCK // max(objective.terms, len(model.bias))))
    parts = (objective(Z.rows(i) @ model.weight + model.bias, i).sum() for i in blocks)
    return sum(part.item() for part in parts) / len(rows)


def best_penalties(
    Z: Features,
    objectives: Sequence[Objective],
    q: int,
    schedule: Schedule,
    penalties: Sequence[float],
    order: np.ndarray,
) -> list[float]:
    """Each objective's best penalty on every fifth row of that order, when trained on the rest."""
    held = torch.from_numpy(order[:, None] % FOLDS == 0).to(Z.device)
    rest = [replace(o, rows=tuple(row * ~held for row in o.rows)) for o in objectives]
    runs = [Run(objective, l2) for objective in rest for l2 in penalties]
    models = iter(train_stack(Z, runs, q, schedule, progress=True))
    rows = held.nonzero()[:, 0]
    losses = [[_mean_loss(Z, o, next(models), rows) for _ in penalties] for o in objectives]
    return [penalties[best] for best in np.argmin(losses, 1)]


def train_named(problem: Problem, objective: Objective) -> Fitted:
    """Train by Adam, with the penalty that does best on a held-out fifth."""
    space = next(problem.spaces())
    Z = space.features
    n, d = Z.shape
    q = problem.q
    order = problem.order
    epochs = problem.max_iter or max(3, math.ceil(STEPS / math.ceil(n / Schedule.batch_size)))
    filled = len(Z.values) / n if Z.sparse else d
    seed = int(problem.rng.integers(2**31))
    schedule = Schedule(epochs, lr=MOVE / max(1, filled) ** 0.5, seed=seed, average=True)
    objective = objective.to(problem.device, Z.values.dtype)
    if (l2 := problem.l2) is None:
        level = Linear(Z.values.new_zeros(d, q), Z.values.new_zeros(q))
        sample = torch.from_numpy(order[:SAMPLE]).to(problem.device)
        size = abs(_mean_loss(Z, objective, level, sample)) or 1.0
        penalties = [size * share / n for share in PENALTIES]
        l2 = n * best_penalties(Z, [objective], q, schedule, penalties, order)[0]
    (model,) = train_stack(Z, [Run(objective, l2 / n)], q, schedule, progress=True)
    return Fitted(space.scorer(*model), l2)
