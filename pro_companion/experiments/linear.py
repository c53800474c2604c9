"""What the papers' experiments share: from a job's cells to one stack, and on to its metrics."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, wraps
from typing import Any

import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import Tensor

from .. import metrics
from .._support.checks import as_labels
from ..datasets.base import Dataset
from ..datasets.images import Photos
from ..encoders.features import Features
from ..estimators.decisions import f1_threshold
from ..methods import PRO_METHODS, build
from ..objective import Objective, Supervision
from ..pro.annotators import sample_comparisons
from ..training.stack import Linear
from .grids import Cell, Train

REPEATS = range(5)
SCORES_AT_A_TIME = 2**21  # 8 MB.
REFERENCES = ("full-labels", "frequency")
"""The ceiling, and the floor: one fixed list of the labels, by their true frequency."""
FROM_COMPARISONS = {"method": [*PRO_METHODS, *REFERENCES]}
"""The names that an experiment on comparisons takes."""

Part = Dataset | Photos
Row = dict[str, Any]
Rows = Iterator[Row]


def measure(train: Part, test: Part, scores: Tensor) -> Row:
    """The metrics of test scores. The labels predicted are the ``top_k``: the true mean count."""
    top_k = max(1, round(np.count_nonzero(train.Y) / len(train.Y)))
    context = {"top_k": top_k, "hamming_of_none": np.count_nonzero(test.Y) / test.Y.size}
    return metrics.evaluate(test.Y, scores, top_k) | context


def measure_chances(train: Part, test: Part, p: np.ndarray) -> Row:
    """The same, and the micro-F1 of the labels that those chances expect to give the best."""
    given = p >= f1_threshold(p.clip(max=1))
    f1 = f1_score(test.Y, given, average="micro")
    return measure(train, test, torch.from_numpy(p)) | {"micro_f1": f1}


def beside_the_list(
    parts: Callable[[Cell, torch.device], Sequence[Part]],
    measure: Callable[[Part, Part, Tensor], Row] = measure,
) -> Callable[[Train], Train]:
    """Let a function that trains take the method ``frequency`` too, which needs only ``parts``."""

    def listed(cell: Cell, device: torch.device) -> Row:
        train, test = parts(cell, device)
        return measure(train, test, torch.from_numpy(train.Y.mean(0)).repeat(len(test.Y), 1))

    def decorate(train: Train) -> Train:
        @wraps(train)
        def both(cells: list[Cell], device: torch.device) -> list[Row]:
            learners = [cell for cell in cells if cell["method"] != "frequency"]
            rows = iter(train(learners, device) if learners else ())
            return [dict(next(rows)) if c in learners else listed(c, device) for c in cells]

        return both

    return decorate


def references_once(cell: Cell) -> bool:
    """The references need no comparisons, so they are run at K = 0, and nothing else is."""
    return (cell["method"] in REFERENCES) == (cell["K"] == 0)


def scores_of(models: Sequence[Linear], X: Features) -> Iterator[Tensor]:
    """Each model's scores in turn. Several share one product, since a thin one is slow."""
    q = len(models[0].bias)
    size = max(1, SCORES_AT_A_TIME // (X.shape[0] * q))
    for start in range(0, len(models), size):
        some = models[start : start + size]
        weight = torch.cat([model.weight for model in some], 1)
        bias = torch.cat([model.bias for model in some])
        yield from (part.contiguous() for part in X.scores(weight, bias).split(q, 1))


def from_comparisons(Y: np.ndarray, device: torch.device) -> Callable[[Cell], Objective]:
    """From a run to its objective. Runs with the same K and seed share their comparisons."""
    truth = as_labels(Y).to(device)

    @cache
    def supervision(K: int, seed: int) -> Supervision:
        pairs = sample_comparisons(Y, K, random_state=[seed, K])
        return Supervision(torch.from_numpy(pairs).to(device), Y.shape[1], truth=truth)

    return lambda cell: build(cell["method"], supervision(cell["K"], cell["seed"])).to(device)
