"""Many linear runs, trained as one. See :doc:`/book/fast`.

The runs' weights stand side by side, so a step is a few large matrix products. Runs share the
schedule and the order of the batches. Each has its own labels, loss, initial weights, penalty and
optimiser state, and no sum ever crosses from one run to another.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from tqdm import tqdm

from .._support.checks import check_count
from .._support.notices import QUIET
from ..encoders.features import Features
from ..objective import Objective
from . import slopes
from .panels import Batch, Optimiser, batch, panels
from .replay import Replay

CPU_STACK_BYTES = 2 * 2**30  # A stack's share of memory. On a GPU it is half of what is free.
CPU_TERMS = 2**19  # Terms of a loss at a time for each thread, so that they stay in the cache.
GPU_TERMS = 2**26  # The same on a GPU: 0.27 GB a tensor, which takes longer to fill than to launch.


@dataclass(frozen=True, eq=False)
class Run:
    """Minimise ``scale * mean(objective) + l2 / 2 * |weight|^2``. The bias is not penalised."""

    objective: Objective
    l2: float = 0.0
    seed: int | None = None
    """Draws the initial weights from the range of ``torch.nn.Linear``. With none they are 0."""
    scale: float = 1.0
    """Under SGD, this gives a run a step size of its own."""


@dataclass(frozen=True)
class Schedule:
    """What the runs of a stack share. SGD's step t is ``lr / sqrt(t)``, as in the PU paper."""

    epochs: int
    optimiser: Literal["adam", "sgd"] = "adam"
    lr: float = 0.001
    batch_size: int = 200
    seed: int = 0
    average: bool = False
    """Whether to return the mean over the second half of the steps, which has less noise."""

    def __post_init__(self) -> None:
        check_count(self.epochs, "epochs", 1)
        check_count(self.batch_size, "batch_size", 1)
        if self.optimiser not in ("adam", "sgd"):
            raise ValueError(f"optimiser must be 'adam' or 'sgd', not {self.optimiser!r}.")

    def batches(self, n: int, device: torch.device) -> Iterator[Tensor]:
        """The rows of each step: every epoch is a fresh shuffle, the same on every device."""
        generator = torch.Generator().manual_seed(self.seed)
        for _ in range(self.epochs):
            yield from torch.randperm(n, generator=generator).to(device).split(self.batch_size)


class Linear(NamedTuple):
    """A trained scorer, ``X @ weight + bias``."""

    weight: Tensor
    bias: Tensor


def initial_weight(d: int, q: int, seed: int | None) -> Tensor:
    """A run's first weights, the same on every device."""
    if seed is None:
        return torch.zeros(()).expand(d, q)
    generator = torch.Generator().manual_seed(seed)
    return torch.empty(d, q).uniform_(-(d**-0.5), d**-0.5, generator=generator)


def _joined(parts: Sequence[Tensor], dim: int) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(list(parts), dim)


def _copies(runs: Sequence[Run]) -> int:
    """How many runs in a row always have the same labels, as when a step size is searched for."""
    groups = groupby(runs, lambda run: run.objective)
    return math.gcd(*(len(list(same)) for _, same in groups))


class Block:
    """The runs of a stack that have one kind of loss, which is then worked out for all at once."""

    def __init__(self, X: Features, runs: Sequence[Run], q: int, schedule: Schedule) -> None:
        self.q = q
        self.scale = X.values.new_tensor([run.scale for run in runs])[:, None]
        self.bias = X.values.new_zeros(len(runs) * q)
        self.bias_optimiser = Optimiser(self.bias, 0.0, schedule.optimiser, schedule.lr)
        weight = _joined([initial_weight(X.shape[1], q, run.seed) for run in runs], 1)
        l2 = [run.l2 for run in runs for _ in range(q)]
        self.panels = panels(X, weight, l2, schedule.optimiser, schedule.lr)
        self.copies = _copies(runs)
        objectives = [run.objective.to(X.device, X.values.dtype) for run in runs[:: self.copies]]
        self.objective = Objective.stack(objectives)

    def step(self, x: Batch, index: Tensor) -> None:
        """One update of every run on the rows ``index``, whose features are ``x``."""
        products = [x.scores(panel.stored) for panel in self.panels]
        scores = _joined(products, 1).add_(self.bias)
        slope = self.slope(scores.unflatten(1, (-1, self.q)), index)
        slope = slope.mul_(self.scale / len(index)).flatten(1)
        parts = slope.split([panel.columns for panel in self.panels], 1)
        for panel, part in zip(self.panels, parts, strict=True):
            panel.optimiser.update(x.gradient(part))
        self.bias_optimiser.update(slope.sum(0))

    def slope(self, scores: Tensor, index: Tensor) -> Tensor:
        """The gradient of the summed loss with respect to scores of shape (rows, runs, q)."""
        limit = CPU_TERMS * torch.get_num_threads() if scores.is_cpu else GPU_TERMS
        terms = len(self.scale) * max(self.q, self.objective.mean_terms or 0)
        size = len(index) if self.objective.whole_batch else max(1, int(limit / terms))
        scores = scores.unflatten(1, (-1, self.copies))
        parts = [
            slopes.slope(self.objective.take(rows), some_scores)
            for some_scores, rows in zip(scores.split(size), index.split(size), strict=True)
        ]
        return _joined(parts, 0).flatten(1, 2)

    def models(self) -> list[Linear]:
        """Each run's scorer."""
        weight = _joined([panel.weight for panel in self.panels], 1)
        return list(map(Linear, weight.split(self.q, 1), self.bias.split(self.q)))


class Stack:
    """The parameters and the optimiser state of some runs, and their common step."""

    def __init__(self, X: Features, runs: Sequence[Run], q: int, schedule: Schedule) -> None:
        self.X = X
        self.schedule = schedule
        kinds = groupby(runs, lambda run: run.objective.kind)
        self.blocks = [Block(X, list(alike), q, schedule) for _, alike in kinds]

    def step(self, index: Tensor) -> None:
        """One update of every run on the rows ``index``."""
        x = batch(self.X, index)
        for block in self.blocks:
            block.step(x, index)

    def stepper(self) -> Callable[[Tensor], None]:
        """The step, as a CUDA graph where that pays.

        A graph needs fixed shapes. A sparse batch has none, and tags have them only when every
        example is padded to the one with the most, which may take far more memory than it should.
        """
        batch_size = min(self.X.shape[0], self.schedule.batch_size)
        padded = batch_size * max(len(block.scale) * block.objective.terms for block in self.blocks)
        if self.X.device.type == "cuda" and not self.X.sparse and padded <= GPU_TERMS:
            return Replay(self.step)
        return self.step

    def models(self) -> list[Linear]:
        """Each run's scorer."""
        return [model for block in self.blocks for model in block.models()]

    def train(self, progress: bool) -> list[Linear]:
        """Take every step of the schedule."""
        n = self.X.shape[0]
        schedule = self.schedule
        steps = schedule.epochs * math.ceil(n / schedule.batch_size)
        batches = schedule.batches(n, self.X.device)
        step = self.stepper()
        weights = [panel.stored for block in self.blocks for panel in block.panels]
        averaged = weights + [block.bias for block in self.blocks] if schedule.average else []
        means = {parameter: torch.zeros_like(parameter) for parameter in averaged}
        for done, index in enumerate(tqdm(batches, "steps", steps, disable=not progress, **QUIET)):
            step(index)
            count = done + 1 - steps // 2
            if count > 0:
                for parameter, mean in means.items():
                    mean.lerp_(parameter, 1 / count)
        for parameter in averaged:
            parameter.copy_(means.pop(parameter))
        return self.models()


def _runs_that_fit(X: Features, runs: Sequence[Run], q: int, batch_size: int) -> int:
    """How many runs one stack may hold. The terms of the loss have a limit of their own."""
    cuda = X.device.type == "cuda"
    budget = torch.cuda.mem_get_info(X.device)[0] // 2 if cuda else CPU_STACK_BYTES
    copies = _copies(runs)
    labels = max(run.objective.nbytes for run in runs)
    weights = 5 * X.shape[1] * q  # With their gradient, their mean and Adam's two moments.
    scores = 6 * batch_size * q  # With their slopes, and the copies that join and split both.
    # A loss that needs its whole batch holds all its terms at once, with autograd's copies.
    terms = 6 * batch_size * max(run.objective.terms * run.objective.whole_batch for run in runs)
    each = (weights + scores + terms) * X.values.element_size()
    together = copies * (budget // (labels + copies * each))
    return together or max(1, budget // (labels + each))


def train_stack(
    X: Features, runs: Sequence[Run], n_labels: int, schedule: Schedule, progress: bool = False
) -> list[Linear]:
    """Train every run on the device of ``X``, in as few stacks as memory allows.

    It returns their scorers in order. With ``progress``, a long training shows a bar.
    """
    if wrong := {len(run.objective.rows[0]) for run in runs} - {X.shape[0]}:
        raise ValueError(f"X has {X.shape[0]} rows but the labels have {wrong.pop()}.")
    kinds = [run.objective.kind for run in runs]
    order = sorted(range(len(runs)), key=lambda i: kinds.index(kinds[i]))
    size = _runs_that_fit(X, runs, n_labels, min(X.shape[0], schedule.batch_size))
    models: dict[int, Linear] = {}
    for start in range(0, len(order), size):
        members = order[start : start + size]
        trained = Stack(X, [runs[i] for i in members], n_labels, schedule).train(progress)
        models.update(zip(members, trained, strict=True))
    return [models[i] for i in range(len(runs))]
