"""Rivals from work on learning from a single positive label. See :doc:`/book/tags-alone`.

Each takes scores f, and tags s as 0/1, and gives each item's loss.
"""

import itertools
import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from ...encoders.scorer import Scorer
from ...fitting.problem import Problem
from ...objective import Objective
from .search import Folds, fit_smooth

EPOCHS = 25  # Of Adam, as in Cole et al.'s linear protocol.
BATCH = 128
STEP_SIZES = (0.01, 0.03, 0.1)  # Our rows have a length of about 1.


def cross_entropy(f: Tensor, target: Tensor | float) -> Tensor:
    """Of each cell."""
    return softplus(f) - target * f


def assume_negative(f: Tensor, s: Tensor, weight: float) -> Tensor:
    """A missing tag is a no of that weight: 1, or 1 / (q - 1) in the weak form (Cole et al.)."""
    return ((s + weight * (1 - s)) * cross_entropy(f, s)).sum(-1)


def entropy(f: Tensor, s: Tensor, alpha: float) -> Tensor:
    """A missing tag is unknown, so its probability is drawn towards 1/2 (Zhou et al.)."""
    return (s * softplus(-f) - alpha * (1 - s) * cross_entropy(f, f.sigmoid())).sum(-1)


def hill(f: Tensor, s: Tensor, margin: float) -> Tensor:
    """A focal loss for tags, and a squared loss that spares likely labels (Zhang et al.)."""
    p = f.sigmoid()
    tagged = (margin - f).sigmoid() ** 2 * softplus(margin - f)
    return (s * tagged + (1 - s) * (1.5 - p) * p**2).sum(-1)


def large_loss(f: Tensor, s: Tensor, share: float) -> Tensor:
    """Assume negative, but reject the worst untagged cells: that share of all (Kim et al.)."""
    losses = cross_entropy(f, s)
    untagged = (losses * (1 - s)).detach().flatten(-2)
    worst = untagged.topk(math.ceil(share * untagged.shape[-1])).indices
    return losses.flatten(-2).scatter(-1, worst, 0).view_as(f).sum(-1)


def role(f: Tensor, s: Tensor, estimates: Tensor, expected: float) -> Tensor:
    """The scores and a table of estimated labels each learn from the other (Cole et al.).

    Both also fit the tags, and keep their mean number of labels near that ``expected``.
    """

    def half(learner: Tensor, teacher: Tensor) -> Tensor:
        cells = s * softplus(-learner) + cross_entropy(learner, teacher.sigmoid().detach())
        count = learner.sigmoid().sum(-1).mean(-1, keepdim=True)
        return cells.sum(-1) + (count - expected) ** 2 / s.shape[-1]

    return (half(f, estimates) + half(estimates, f)) / 2


def tags_map(tags: Tensor, rows: Tensor, scores: Tensor) -> float:
    """Minus the mAP of held-out tags. It needs no true label, and rises with the true mAP."""
    ranked = tags[rows].gather(0, scores.argsort(dim=0, descending=True))
    precision = ranked.cumsum(0) / torch.arange(1, len(rows) + 1).to(ranked)[:, None]
    return -((ranked * precision).sum(0) / ranked.sum(0)).nanmean().item()


def _by_epochs(method: str, problem: Problem, tags: Tensor, folds: Folds) -> Scorer:
    """Adam for each fold at once, with the step size, setting and epoch that do best held out."""
    X = problem.linear.features
    used = ~folds.held.T
    generator = torch.Generator().manual_seed(int(problem.rng.integers(2**31)))
    best: tuple = (math.inf,)
    for lr, setting in itertools.product(STEP_SIZES, BY_EPOCHS[method]):
        weight = tags.new_zeros(X.shape[1], len(used) * problem.q, requires_grad=True)
        bias = tags.new_zeros(weight.shape[1], requires_grad=True)
        # ROLE's table starts at 0.995 for a tag, and else near a half. It learns ten times as fast.
        unsure = 0.4 + 0.2 * torch.rand(len(used), *tags.shape, generator=generator).to(tags)
        estimates = torch.where(tags > 0, 0.995, unsure).logit().requires_grad_()
        groups: list[dict] = [{"params": [weight, bias]}, {"params": [estimates], "lr": 10 * lr}]
        optimiser = torch.optim.Adam(groups, lr, fused=True)
        for epoch in range(EPOCHS):
            for rows in torch.randperm(len(tags), generator=generator).to(X.device).split(BATCH):
                f = (X.rows(rows) @ weight + bias).unflatten(1, (len(used), -1)).transpose(0, 1)
                if method == "role":
                    losses = role(f, tags[rows], estimates[:, rows], setting)
                else:
                    losses = large_loss(f, tags[rows], setting * epoch)
                optimiser.zero_grad()
                (losses * used[:, rows]).mean().backward()
                optimiser.step()
            with torch.no_grad():
                scores = X.scores(weight, bias).unflatten(1, (len(used), -1))[folds.held]
                mean = (part.unflatten(-1, (len(used), -1)).mean(-2) for part in (weight, bias))
                best = min(best, (*folds.blend(scores), *mean), key=lambda trial: trial[0])
    _, names_weight, weight, bias = best
    return folds.named(problem.linear.scorer(weight, bias), names_weight)


CONVERGED: dict[str, Callable[[int], list[Callable[[Tensor, Tensor], Tensor]]]] = {
    "assume-negative": lambda q: [partial(assume_negative, weight=1)],
    "weak-negative": lambda q: [partial(assume_negative, weight=1 / (q - 1))],
    "entropy": lambda q: [partial(entropy, alpha=alpha) for alpha in (0.03, 0.1, 0.3)],
    "hill": lambda q: [partial(hill, margin=margin) for margin in (1, 0.5)],
}
"""From the number of labels to each loss, at the settings that are tried."""
BY_OWN_LOSS = [f"{name}/own-loss" for name in ("assume-negative", "weak-negative", "entropy")]
"""The mAP of few tags is noisy, so these choose the penalty by their own held-out loss."""
BY_EPOCHS = {"role": (1.5, 3), "large-loss": (0.0005, 0.002)}
"""The labels that an item is expected to have; and the share that each epoch rejects more."""


def fit(method: str, problem: Problem, tags: np.ndarray, base: np.ndarray | None = None) -> Scorer:
    """That rival, tuned by the mAP of held-out tags; or, at one setting, by its own loss."""
    s = torch.tensor(tags, dtype=torch.float32, device=problem.device)
    folds = Folds(problem, partial(tags_map, s), base)
    if method in BY_EPOCHS:
        return _by_epochs(method, problem, s, folds)

    def objective(loss: Callable[[Tensor, Tensor], Tensor]) -> Objective:
        return Objective(lambda f, s, surrogate: loss(f, s), "log", (s,))

    objectives = list(map(objective, CONVERGED[method.partition("/")[0]](problem.q)))
    if method in BY_OWN_LOSS:
        return fit_smooth(problem, [objectives[len(objectives) // 2]])
    return fit_smooth(problem, objectives, folds)
