"""Figures 2 and 3 of Xie and Huang. See :doc:`/book/experiments-photographs`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields

import numpy as np
import torch

from .. import metrics
from .._support.checks import as_labels
from ..datasets.images import Photos
from ..encoders.backbones import RESNET18, Backbone
from ..encoders.features import Features
from ..objective import Objective
from ..training.finetune import FineTuner, Recipe
from ..training.stack import Run, Schedule, train_stack
from . import linear
from .data import catalogue, coco, voc
from .linear import Part, Row
from .runner import Cell, Experiment

PHOTOS: dict[str, Callable[[], tuple[Photos, Photos]]] = {
    "voc": lambda: (voc.photos("train"), voc.photos("val")),
    "voc-full": lambda: (voc.photos("trainval"), voc.photos("test")),
    "coco-subset": coco.subset,
    "coco-sample": coco.pro_sample,
}


def measure_photos(train: Part, test: Part, scores: torch.Tensor) -> Row:
    """The usual metrics, and the recall of the top labels with every label counted equally."""
    row = linear.measure(train, test, scores)
    truth = as_labels(test.Y)
    found = metrics.top_labels(scores, int(row["top_k"])).cpu() & truth
    return row | {"mean_recall": (found.sum(0) / truth.sum(0)).nanmean().item()}


beside_the_list = linear.beside_the_list(lambda cell, _: PHOTOS[cell["dataset"]](), measure_photos)


def choose_penalties(
    X: Features, objectives: list[Objective], q: int, schedule: Schedule, penalties: list[float]
) -> list[float]:
    """Each objective's penalty: the best on every fifth example, after training on the rest."""
    every = torch.arange(X.shape[0], device=X.device)
    kept = every[every % 5 > 0]
    held = every[::5]
    parts = [objective.take(kept) for objective in objectives]
    trials = [Run(part, l2, seed=0) for part in parts for l2 in penalties]
    models = iter(train_stack(Features(X.rows(kept), X.device), trials, q, schedule))
    scores = Features(X.rows(held), X.device).scores
    losses = [[o(scores(*next(models)), held).mean().item() for _ in penalties] for o in objectives]
    return [penalties[best] for best in np.argmin(losses, 1)]


@linear.beside_the_list(lambda cell, d: catalogue.split(cell["dataset"], d), measure_photos)
def train_frozen(cells: list[Cell], device: torch.device) -> Iterator[Row]:
    """Linear scorers on cached features: a stack to choose the penalties, and one to use them."""
    job = cells[0]
    train, test = catalogue.split(job["dataset"], device)
    X = Features(train.X, device)
    q = train.Y.shape[1]
    schedule = Schedule(job["epochs"], "adam", job["lr"], job["batch_size"])
    objectives = list(map(linear.from_comparisons(train.Y, device), cells))
    chosen = choose_penalties(X, objectives, q, schedule, [*map(float, job["penalties"].split())])
    runs = list(map(Run, objectives, chosen, [cell["seed"] for cell in cells]))
    scores = linear.scores_of(train_stack(X, runs, q, schedule), Features(test.X, device))
    for l2, each in zip(chosen, scores, strict=True):
        yield {"l2": l2} | measure_photos(train, test, each)


@beside_the_list
def train_finetuned(cells: list[Cell], device: torch.device) -> list[Row]:
    """One run that trains the whole network. Only its last epoch is measured."""
    (cell,) = cells
    recipe = Recipe(**{f.name: cell[f.name] for f in fields(Recipe) if f.name in cell})
    train, test = PHOTOS[cell["dataset"]]()
    weights = None if cell["weights"] == "published" else cell["weights"]
    tuner = FineTuner(train.paths, Backbone(cell["backbone"], weights, cell["size"]), device)
    network = tuner.fit(linear.from_comparisons(train.Y, device)(cell), train.Y.shape[1], recipe)
    return [measure_photos(train, test, torch.from_numpy(network.scores(test.paths)))]


METHODS = "u-pro", "b-pro", "u-ccmn", "b-ccmn", "sigmoid", "logistic", *linear.REFERENCES
VOC_K = [0, *range(6, 17, 2)]
COCO_K = [0, *range(5, 31, 5)]


def _frozen(summary: str, dataset: str, K: list[int]) -> Experiment:
    """The settings were chosen on held-out comparisons of VOC's train."""
    grid: dict[str, Sequence[object]]
    grid = {"dataset": [dataset], "method": METHODS, "K": K, "seed": linear.REPEATS}
    grid |= {"epochs": [30], "lr": [0.003], "batch_size": [200], "penalties": ["0.001 0.01 0.1 1"]}
    names = linear.FROM_COMPARISONS
    stacked = "method", "K"
    return Experiment(summary, grid, stacked, train_frozen, linear.references_once, True, names)


def _finetuned(summary: str, dataset: str, backbone: str, K: list[int]) -> Experiment:
    grid: dict[str, Sequence[object]]
    grid = {"dataset": [dataset], "backbone": [backbone], "weights": ["published"], "size": [224]}
    grid |= {"seed": linear.REPEATS, "K": K, "method": METHODS}
    for setting in ("epochs", "lr", "l2", "batch_size", "momentum"):
        grid[setting] = [getattr(Recipe, setting)]
    names = linear.FROM_COMPARISONS | {"dataset": list(PHOTOS)}
    return Experiment(summary, grid, (), train_finetuned, linear.references_once, choices=names)


_FEWER = {"method": ["u-pro", "b-pro", "sigmoid", "frequency"], "seed": range(3)}
EXPERIMENTS = {
    "voc": _frozen("PRO Figure 2, on frozen features: VOC2007 train to val", "voc", VOC_K),
    "coco": _frozen(
        "PRO Figure 3, on frozen features of a COCO subset", "coco-subset", COCO_K
    ).only(seed=range(3)),
    "voc-finetuned": _finetuned(
        "part of 'voc', with the ResNet-18 fine-tuned", "voc", RESNET18, [0, 6, 16]
    ).only(**_FEWER),
    "coco-finetuned": _finetuned(
        "part of 'coco', with the ResNet-18 fine-tuned", "coco-subset", RESNET18, [0, 5, 30]
    ).only(**_FEWER),
    "voc-paper": _finetuned(
        "PRO Figure 2 as published: AlexNet, trainval to test", "voc-full", "alexnet", VOC_K
    ),
    "coco-paper": _finetuned(
        "PRO Figure 3 as published: ResNet-18, 20,000 / 10,000", "coco-sample", "resnet18", COCO_K
    ),
}
