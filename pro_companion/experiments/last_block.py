"""PRO Figures 2 and 3, on a ResNet's last block. See :doc:`/book/experiments-photographs`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ..encoders.backbones import RESNET18, Backbone
from ..methods import build
from ..objective import Supervision
from ..pro.annotators import sample_comparisons
from ..training.finetune import FineTuner, Network, Recipe
from .grids import Cell, Experiment
from .linear import FROM_COMPARISONS, REFERENCES, Row, references_once
from .photographs import PHOTOS, beside_the_list, measure_photos

STEP_SIZES = {"u-pro": 0.03, "b-pro": 0.001, "sigmoid": 0.01}
"""The best in 'voc-last-block-steps'. The other methods take the sigmoid's, as it is their loss."""


def train_last_block(cells: list[Cell], device: torch.device, tested: bool = True) -> list[Row]:
    """One run, with a row for each epoch. Every fifth photograph's answers are held out."""
    job = cells[0]
    own = STEP_SIZES.get(job["method"], STEP_SIZES["sigmoid"])
    lr = job["lr"] if "lr" in job else own * job["lr_factor"]
    train, test = PHOTOS[job["dataset"]]()
    n, q = train.Y.shape
    truth = torch.from_numpy(train.Y > 0)
    pairs = sample_comparisons(train.Y, job["K"], random_state=[job["seed"], job["K"]])
    kept = np.flatnonzero(np.arange(n) % 5)
    held = torch.arange(0, n, 5)
    objective = build(job["method"], Supervision(torch.tensor(pairs[kept]), q, truth=truth[kept]))
    judge = build(job["method"], Supervision(torch.tensor(pairs), q, truth=truth)).to("cpu")
    backbone = Backbone(job["backbone"], size=job["size"])
    cut = {"train_from": job["train_from"], "pooled": job["pooled"]}
    tuner = FineTuner(train.take(kept).paths, backbone, device, **cut)
    held_bank = tuner.read(train.paths[::5])
    test_bank = tuner.read(test.paths) if tested else None

    def watch(network: Network) -> Row:
        scores = torch.from_numpy(network.scores(held_bank))
        notes = {"lr": lr, "held_out_loss": judge(scores, held).mean().item()}
        if test_bank:
            notes |= measure_photos(train, test, torch.from_numpy(network.scores(test_bank)))
        return {name: float(value) for name, value in notes.items()}

    epochs = [cell["epoch"] for cell in cells]
    recipe = Recipe(
        max(epochs), lr, job["l2"], job["batch_size"], seed=job["seed"], optimiser="adam"
    )
    history = tuner.fit(objective, q, recipe, watch=watch).history
    return [history[epoch - 1] for epoch in epochs]


_TRAIN = beside_the_list(train_last_block)


def _experiment(
    summary: str, dataset: str, methods: list[str], K: list[int], **step: list[float]
) -> Experiment:
    grid: dict[str, Sequence[object]]
    grid = {"dataset": [dataset], "K": K, "seed": range(3), "method": methods}
    grid |= {"backbone": [RESNET18], "size": [160], "train_from": ["layer4.1"], "pooled": [2]}
    grid |= {**step, "l2": [0.0001], "batch_size": [200], "epoch": range(1, 16)}
    names = FROM_COMPARISONS | {"dataset": list(PHOTOS), "train_from": ["layer3", "layer4"]}
    return Experiment(summary, grid, ("epoch",), _TRAIN, references_once, choices=names)


def _searched(cell: Cell) -> bool:
    """The search went no further once a method's held-out loss had clearly risen."""
    return cell["lr"] <= {"b-pro": 0.01, "sigmoid": 0.03}.get(cell["method"], cell["lr"])


_THREE = list(STEP_SIZES)
_ALL = [*_THREE, "u-ccmn", "b-ccmn", *REFERENCES]
_SHARED = [STEP_SIZES["b-pro"]]
_SEARCH = _experiment(
    "the step sizes of those, by held-out answers; no test photograph is read",
    *("voc", _THREE, [16]),
    lr=[0.0003, 0.001, 0.003, 0.01, 0.03, 0.1],
).only(seed=0)
EXPERIMENTS = {
    "voc-last-block-shared": _experiment(
        "PRO Figure 2, with a ResNet-18's last block trained, and one step size for all",
        *("voc", _ALL, [16, 10, 6, 0]),
        lr=_SHARED,
    ),
    "coco-last-block-shared": _experiment(
        "PRO Figure 3, likewise, on a COCO subset", "coco-subset", _ALL, [30, 10, 0], lr=_SHARED
    ),
    "voc-last-block": _experiment(
        "the largest K on VOC, with each method's own step size",
        *("voc", _ALL, [16, 0]),
        lr_factor=[1.0],
    ),
    "voc-last-block-small": _experiment(
        "the same, with the step size that suits b-PRO's last epoch, for all",
        *("voc", _THREE, [16]),
        lr=[0.0003],
    ),
    "voc-last-block-steps": replace(
        _SEARCH, train=partial(train_last_block, tested=False), keep=_searched
    ),
}
