"""Figures 2 and 3 of Xie and Huang. See :doc:`/book/experiments-photographs`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields

import numpy as np
import pandas as pd
import torch

from .. import metrics
from .._support.checks import as_labels
from ..datasets.images import Photos
from ..encoders.backbones import RESNET18, Backbone
from ..encoders.features import Features
from ..training.finetune import FineTuner, Recipe
from ..training.named import best_penalties
from ..training.stack import Run, Schedule, train_stack
from . import linear, results
from .data import catalogue, coco, voc
from .grids import Cell, Experiment
from .linear import Part, Row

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


@linear.beside_the_list(lambda cell, d: catalogue.split(cell["dataset"], d), measure_photos)
def train_frozen(cells: list[Cell], device: torch.device) -> Iterator[Row]:
    """Linear scorers on cached features: a stack to choose the penalties, and one to use them."""
    job = cells[0]
    train, test = catalogue.split(job["dataset"], device)
    X = Features(train.X, device)
    q = train.Y.shape[1]
    schedule = Schedule(job["epochs"], "adam", job["lr"], job["batch_size"])
    objectives = list(map(linear.from_comparisons(train.Y, device), cells))
    penalties = list(map(float, job["penalties"].split()))
    chosen = best_penalties(X, objectives, q, schedule, penalties, np.arange(len(train.Y)))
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


PROTOCOLS = {2: "voc-paper", 3: "coco-paper"}
"""The experiment that follows each of the PRO paper's figures."""
SIGNS = {"ranking_loss": 1, "hamming_loss": 1, "coverage": 1, "average_precision": -1}
"""The paper's metrics, each with the sign that makes lower better."""
CLEAR = 0.8  # u-PRO has learned from the pictures if its ranking loss is below this of the list's.


def judge(figure: int, rows: pd.DataFrame) -> str:
    """Whether u-PRO has the best mean of the paper's methods, on each metric at each K of ``rows``.

    "Reproduced" needs that at all those points, and "partly reproduced" at half or more. Nothing
    follows unless u-PRO clearly beats the fixed list.
    """
    listed = rows.query("method == 'frequency'")["ranking_loss"].mean()
    rows = rows.merge(results.published(figure)[["method", "K"]])
    means = rows.groupby(["K", "method"])[list(SIGNS)].mean() * pd.Series(SIGNS)
    ours = means.xs("u-pro", level="method")
    if not ours["ranking_loss"].min() < CLEAR * listed:
        return "Inconclusive"
    first = (ours < means.drop(index="u-pro", level="method").groupby("K").min()).to_numpy()
    if first.all():
        return "Reproduced"
    return "Partly reproduced" if first.mean() >= 0.5 else "Not reproduced"


def verdict(figure: int) -> str:
    """:func:`judge` the paper's own protocol, once all its runs are recorded."""
    name = PROTOCOLS[figure]
    experiment = EXPERIMENTS[name]
    rows = experiment.own(results.recorded(name)) if results.has_recorded(name) else []
    return judge(figure, rows) if len(rows) == len(experiment.cells()) else "Not tested"
