"""How real weak labels depart from the papers' assumptions. See :doc:`/book/real`."""

import numpy as np
import torch

from .data import brighter, captions, catalogue, texts
from .data.folder import FIGURES
from .grids import Cell, Experiment
from .linear import Rows

SETS = ["coco-captions", "docred", "brighter"]
CROWDED = 7  # Items with this many labels or more make one group.


def _paired(name: str, device: torch.device) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each training item and label: how many people gave it, how many could, and the truth."""
    relevant = catalogue.split(name, device)[0].Y == 1
    said = captions.tags() if name == "coco-captions" else brighter.intensities("train")[0]
    return (said > 0).sum(1), (said >= 0).sum(1), relevant


def _share(count: float, total: float) -> float:
    return float(count / total) if total else np.nan


def _docred_labels(cells: list[Cell]) -> Rows:
    """No text has both tags and full labels, so the rates of different texts are compared."""
    train, dev, _ = texts.docred()
    for j in (cell["label"] for cell in cells):
        prior = dev.Y[:, j].mean()
        yield {
            "name": dev.label_names[j],
            "relevant": dev.Y[:, j].sum(),
            "prior": prior,
            "tag_rate": train.Y[:, j].mean(),
            "propensity": _share(train.Y[:, j].mean(), prior),
        }


def _labels(cells: list[Cell], device: torch.device) -> Rows:
    """Each label's propensity, its false tags, and the mean number of labels on its items."""
    name = cells[0]["dataset"]
    if name == "docred":
        yield from _docred_labels(cells)
        return
    given, chances, relevant = _paired(name, device)
    for j in (cell["label"] for cell in cells):
        own = relevant[:, j]
        yield {
            "name": catalogue.split(name, device)[0].label_names[j],
            "relevant": own.sum(),
            "prior": own.mean(),
            "tag_rate": given[:, j].sum() / chances[:, j].sum(),
            "propensity": _share(given[own, j].sum(), chances[own, j].sum()),
            "false_share": _share(given[~own, j].sum(), given[:, j].sum()),
            "crowd": _share(relevant[own].sum(), own.sum()),
        }


def _crowding(cells: list[Cell], device: torch.device) -> Rows:
    """The share of labels given on items that have so many; and what censoring would predict."""
    given, chances, relevant = _paired(cells[0]["dataset"], device)
    given = given * relevant
    chances = chances * relevant
    propensity = given.sum(0) / chances.sum(0).clip(1)
    for cell in cells:
        rows = relevant.sum(1).clip(max=CROWDED) == cell["labels"]
        total = chances[rows].sum()
        yield {
            "items": rows.sum(),
            "observed": _share(given[rows].sum(), total),
            "censored": _share((chances[rows] * propensity).sum(), total),
        }


EXPERIMENTS = {
    "real-labels": Experiment(
        "How often people give each relevant label",
        {"dataset": SETS, "label": range(max(FIGURES[name].labels for name in SETS))},
        ("label",),
        _labels,
        lambda cell: cell["label"] < FIGURES[cell["dataset"]].labels,
        choices={"dataset": SETS},
    ),
    "real-crowding": Experiment(
        "How often people give a relevant label, among few labels and among many",
        {"dataset": ["coco-captions", "brighter"], "labels": range(1, CROWDED + 1)},
        ("labels",),
        _crowding,
        choices={"dataset": ()},
    ),
}
