"""A rival's kernel, penalty and settings, chosen on held-out weak labels.

See :doc:`/book/leaderboard`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from ...encoders.scorer import Scorer
from ...fitting.problem import Problem, Space
from ...objective import Objective
from .calibration import Calibration
from .solver import Solver, total_loss

FOLDS = 5
SMALL = 2**19  # With more items times labels, one fold is held out, and not each in turn.
STEP = 2**1.5  # Between one penalty and the next,
REACH = 9  # and the most steps to either side: a factor of 10,000.
BLENDS = (0, 0.25, 0.5, 1, 2, 4)  # Weights of the names' scores, against a fit's of equal spread.

T = TypeVar("T", bound=tuple)
Judge = Callable[[Tensor, Tensor], float]
"""From held-out rows and their scores to a loss."""


def walk(trial: Callable[[float, T | None], T], l2: float, patience: int = 1) -> T:
    """Weaken ``l2``, or else strengthen it, until ``patience`` trials in a row do no better.

    A trial is a tuple that begins with its loss. Each is given the last, to start from.
    """
    best = first = trial(l2, None)
    for step in 1 / STEP, STEP:
        last = first
        misses = 0
        for power in range(1, REACH + 1):
            last = trial(l2 * step**power, last)
            best = min(best, last, key=itemgetter(0))
            misses = 0 if best is last else misses + 1
            if misses == patience:
                break
        if best is not first:
            break
    return best


class Folds:
    """Held-out rows, and the judge of their scores. The names' scores ``base`` are blended in."""

    def __init__(self, problem: Problem, judge: Judge, base: np.ndarray | None = None) -> None:
        fold = torch.from_numpy(problem.order[problem.original] % FOLDS)
        folds = FOLDS if len(fold) * problem.q <= SMALL else 1
        self.held = (fold[:, None] == torch.arange(folds)).to(problem.device)
        self.rows = self.held.any(1).nonzero()[:, 0]
        self.judge = partial(judge, self.rows)
        self.base = None if base is None else torch.tensor(base).to(problem.device)[self.rows]

    def blend(self, scores: Tensor) -> tuple[float, float]:
        """The least loss of those held-out scores, and the names' weight that gives it."""
        if self.base is None:
            return self.judge(scores), 0
        unit = (scores.var(0).mean() / self.base.var(0).mean()).sqrt().item()
        return min((self.judge(scores + unit * a * self.base), unit * a) for a in BLENDS)

    def named(self, scorer: Scorer, weight: float) -> Scorer:
        """That scorer, with the names at that weight if there are any."""
        return scorer if self.base is None else replace(scorer, base_weight=np.array(weight))


class _Trial(NamedTuple):
    """One model for each fold, and the loss of their held-out scores."""

    loss: float
    names_weight: float
    theta: Tensor
    l2: float
    solver: Solver
    space: Space


def _search(problem: Problem, folds: Folds, objectives: Sequence[Objective], l2: float) -> _Trial:
    def trial(solver: Solver, space: Space, l2: float, last: _Trial | None) -> _Trial:
        theta = solver.minimise(last.theta if last else solver.start, ~folds.held, l2)
        return _Trial(*folds.blend(solver.scores(theta)[folds.held]), theta, l2, solver, space)

    trials = []
    for space in problem.spaces():
        for objective in objectives:
            solver = Solver(space.features, objective, problem.q, folds.held.shape[1])
            trials.append(walk(partial(trial, solver, space), l2, patience=2))
            l2 = trials[-1].l2
    return min(trials, key=itemgetter(0))


def _refitted(best: _Trial, folds: Folds) -> Tensor:
    every = torch.ones_like(folds.held[:, :1])
    return best.solver.minimise(best.theta.mean(1, keepdim=True), every, best.l2)


def fit_ranking(problem: Problem, objective: Objective) -> Scorer:
    """One of the papers' losses, trained to convergence, and judged by its 0-1 version."""
    errors = replace(objective, surrogate="zero-one")
    folds = Folds(problem, lambda rows, scores: total_loss(errors, rows, scores).item())
    level = torch.zeros(len(folds.rows), problem.q, device=problem.device)
    size = abs(total_loss(objective, folds.rows, level).item()) / len(level)
    best = _search(problem, folds, [objective], size or 1.0)
    return best.space.scorer(*best.solver.linear(_refitted(best, folds)))


def fit_smooth(
    problem: Problem, objectives: Sequence[Objective], folds: Folds | None = None
) -> Scorer:
    """The best of some likelihoods, or losses much like one, with its shrinkage undone.

    By default they are judged by the first one's own calibrated loss. The mean of five folds has
    seen every row. A single fold is refitted, and then gets no corrections by label: it would
    learn from the held-out rows twice.
    """

    def calibrated(rows: Tensor, scores: Tensor) -> float:
        return Calibration(scores).fit(partial(total_loss, objectives[0], rows))

    folds = folds or Folds(problem, calibrated)
    best = _search(problem, folds, objectives, 1.0)
    is_whole = folds.held.shape[1] > 1
    theta = best.theta.mean(1, keepdim=True) if is_whole else _refitted(best, folds)
    weight, bias = best.solver.linear(theta)
    if best.names_weight:  # Calibration would change the balance that the blend has found.
        return folds.named(best.space.scorer(weight, bias), best.names_weight)
    calibration = Calibration(best.solver.scores(best.theta)[folds.held], by_label=is_whole)
    calibration.fit(partial(total_loss, best.solver.objective, folds.rows))
    bias = calibration.stretch(bias) + calibration.shift
    return folds.named(best.space.scorer(calibration.stretch(weight), bias), 0)
