"""Figures 3 to 8 of Kanehira and Harada. See :doc:`/book/experiments-pu`."""

from collections.abc import Sequence
from itertools import product

from ..methods import PU_METHODS
from .linear import REFERENCES, REPEATS
from .photographs import PHOTOS
from .runner import Cell, Experiment
from .trials import train_as_printed, train_in_batches

Axis = Sequence[object]

PASS = 7200  # The synthetic set's training examples, less the tenth that is held out.
PAPER = ["baseline", "method-1", "method-2", "method-3"]
PRIORS = ["", "/naive", "/pearson", "/pearson-shared"]
DELETIONS = ["even", "uneven", "multinomial", "case-control"]
A: dict[str, Axis] = {"classes": [40], "labels": [2, 4, 8, 12, 16, 32], "features": [100]}
B: dict[str, Axis] = {"classes": [40, 80, 160], "labels": [2, 4, 8], "features": [50, 100, 150]}
RUNS: dict[str, Axis] = {"seed": REPEATS, "deficit": [0.0, 0.2, 0.4, 0.6, 0.8]}


def _references_once(cell: Cell) -> bool:
    return cell["method"] not in REFERENCES or cell["deficit"] == 0


def _one_change(cell: Cell) -> bool:
    """Experiment B varies one thing at a time, about 80 classes, 4 labels and 100 features."""
    changes = (cell["classes"] != 80) + (cell["labels"] != 4) + (cell["features"] != 100)
    return changes <= 1 and _references_once(cell)


def _in_batches(summary: str, methods: list[str], data: dict[str, Axis]) -> Experiment:
    methods = ["baseline", *methods, "against-all", "any-loss", *REFERENCES]
    training: dict[str, Axis] = {"method": methods, "steps": [180], "batch_size": [200]}
    names = {"deletion": DELETIONS, "method": list(map("".join, product(PU_METHODS, PRIORS)))}
    return Experiment(
        summary,
        {"deletion": ["uneven"], **data, **RUNS, **training},
        ("method", "deficit"),
        train_in_batches,
        _one_change if data is B else _references_once,
        linear="dataset" not in data,
        choices=names | ({"dataset": list(PHOTOS)} if "backbone" in data else {}),
    )


def _as_printed(summary: str, methods: list[str], data: dict[str, Axis]) -> Experiment:
    """Rows at half of the steps show how far from converged each run is."""
    training: dict[str, Axis] = {"method": [*methods, "frequency"], "steps": [16 * PASS, 32 * PASS]}
    names = list(map("".join, product(["", "warm/"], PAPER, PRIORS)))
    return Experiment(
        summary,
        {"deletion": ["multinomial"], **data, **RUNS, **training},
        ("method", "deficit", "steps"),
        train_as_printed,
        _one_change if data is B else _references_once,
        linear=True,
        choices={"deletion": DELETIONS, "method": names},
    )


EXPERIMENTS = {
    "pu-a-sgd": _as_printed(
        "PU Figure 3, trained as printed: one example a step", [*PAPER, "warm/method-3"], A
    ),
    "pu-a-long": _as_printed("one point of 'pu-a-sgd', trained for 512 passes", PAPER, A).only(
        labels=4, deficit=0.6, seed=0, steps=[PASS * 2**i for i in range(10)]
    ),
    "pu-symmetry": _as_printed(
        "PU Eq. 18: case-control tags, little noise, and labels of unequal prominence",
        ["baseline", "method-1", "method-3", "warm/method-3"],
        {**A, "words": [20_000], "prominence": [0.0, 0.25, 0.5, 0.75, 1.0]},
    ).only(deletion="case-control", classes=10, labels=3, features=30, deficit=[0, 0.9]),
    "pu-b-sgd": _as_printed(
        "PU Figure 4, trained as printed: the true prior against Pearson's estimate",
        ["baseline", "warm/method-3", "warm/method-3/pearson"],
        B,
    ).only(classes=80, features=100, seed=range(2), steps=16 * PASS),
    "pu-a": _in_batches("PU Figure 3, on batches of centred features", PAPER[1:], A),
    "pu-b": _in_batches("PU Figures 4 to 6, likewise", ["method-3", "method-3/pearson"], B),
    "pu-vgg": _in_batches(
        "PU Figure 7 on photographs: VGG-16's 4,096 features of a COCO subset and of VOC2007",
        ["method-3", "method-3/naive"],
        {"dataset": ["voc", "coco-subset"], "backbone": ["timm/vgg16.tv_in1k"], "size": [96]},
    ).only(seed=range(3)),
    "pu-images-full": _in_batches(
        "PU Figures 7 and 8 on the paper's data: all of COCO and NUS-WIDE through AlexNet",
        ["method-3", "method-3/naive"],
        {"dataset": ["coco-full", "nuswide-full"]},
    ),
}
