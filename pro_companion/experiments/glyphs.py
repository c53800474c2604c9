"""Figures 1 and 4 of Xie and Huang. See :doc:`/book/experiments-glyphs`."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse
import torch

from ..encoders.features import Features
from ..training.stack import Run, Schedule, train_stack
from . import linear
from .data import catalogue, glyphs
from .grids import Cell, Experiment

SPARSE_BELOW = 0.25  # With a fifth of the pixels inked, a CPU's sparse products are twice as fast.
# The paper gives all of these but the number of epochs.
SETTINGS: dict[str, list[float]] = {"epochs": [50], "lr": [1e-3], "l2": [1e-4], "batch_size": [200]}


def _images(cell: Cell, device: torch.device) -> catalogue.Split:
    if "height" in cell:
        return glyphs.multi_glyphs(cell["dataset"], cell["height"])
    return catalogue.split(cell["dataset"], device)


@linear.beside_the_list(_images)
def train_on_comparisons(cells: list[Cell], device: torch.device) -> list[linear.Row]:
    """A job of the PRO paper's protocol. A run's seed draws its comparisons and first weights."""
    job = cells[0]
    train, test = _images(job, device)
    blank = isinstance(train.X, np.ndarray) and np.mean(train.X != 0) < SPARSE_BELOW
    X = scipy.sparse.csr_array(train.X) if blank and device.type == "cpu" else train.X
    objective = linear.from_comparisons(train.Y, device)
    runs = [Run(objective(cell), cell["l2"], cell["seed"]) for cell in cells]
    schedule = Schedule(job["epochs"], "adam", job["lr"], job["batch_size"])
    models = train_stack(Features(X, device), runs, train.Y.shape[1], schedule, progress=True)
    scores = linear.scores_of(models, Features(test.X, device))
    return [linear.measure(train, test, each) for each in scores]


def _experiment(summary: str, methods: list[str], **more: Sequence[object]) -> Experiment:
    grid = {"dataset": glyphs.SOURCES, "method": methods, "K": [0, *range(3, 9)]}
    return Experiment(
        summary,
        {**grid, "seed": linear.REPEATS, **SETTINGS, **more},
        ("method", "K", "seed"),
        train_on_comparisons,
        linear.references_once,
        linear="height" not in more,
        choices=linear.FROM_COMPARISONS | ({"dataset": []} if "height" in more else {}),
    )


EXPERIMENTS = {
    "glyphs": _experiment(
        "PRO Figure 1: linear scorers on images of two glyphs",
        ["u-pro", "b-pro", "u-ccmn", "b-ccmn", "sigmoid", "logistic", *linear.REFERENCES],
    ),
    "glyphs-ablation": _experiment(
        "PRO Figure 4: the two variants of u-PRO that 'glyphs' lacks", ["u-pro-ramp", "u-pro-hinge"]
    ),
    "glyphs-canvas": _experiment(
        "How the levels of PRO Figures 1 and 4 depend on the images' height, 64 in 'glyphs'",
        ["u-pro", "b-pro", "u-pro-hinge", "sigmoid", "full-labels"],
        height=[30, 36, 42, 52],
    ).only(K=[0, 8], seed=range(3)),
    "glyphs-penalty": _experiment(
        "Could the strength of the penalty explain the gap in PRO Figure 4?",
        ["u-pro", "u-pro-hinge"],
        l2=[1.78e-5, 1e-3, 1e-2, 1e-1],  # The first is 1e-4 * 8 / 45.
    ).only(dataset="multi-mnist", K=8),
}
