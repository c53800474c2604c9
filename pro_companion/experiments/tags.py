"""Figures 3 to 8 of Kanehira and Harada. See :doc:`/book/experiments-pu`."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor

from .. import metrics
from .._support.checks import as_labels
from ..datasets.base import Dataset
from ..encoders.backbones import Backbone, frozen
from ..encoders.features import Features
from ..methods import PU_METHODS, build
from ..objective import Objective, Supervision
from ..pu import priors
from ..pu.deficits import drop_labels
from ..training.online import Descent, Learner
from ..training.stack import Linear, Run, Schedule, train_stack
from .data import catalogue, generated
from .grids import Cell, Experiment
from .linear import REFERENCES, REPEATS, Part, Row, beside_the_list, measure, scores_of
from .photographs import PHOTOS

# The paper gives no step size. Each run takes the best of these on a validation part.
BATCH_STEP_SIZES = (0.5, 3.0, 18.0)
PRINTED_STEP_SIZES = (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
MOST_HELD_OUT = 2000  # The validation part is a tenth of the examples, up to this many.
WARM_PASSES = 8  # On the hinge, before a "warm/" method turns to the ramp.


def _features(cell: Cell, device: torch.device) -> tuple[Dataset, Dataset]:
    if "backbone" in cell:
        backbone = Backbone(cell["backbone"], size=cell["size"])
        return frozen(*PHOTOS[cell["dataset"]](), backbone, device)
    if "dataset" in cell:
        return catalogue.split(cell["dataset"], device)
    settings = "classes", "labels", "features", "seed", "words", "prominence"
    return generated.synthetic(**{name: cell[name] for name in settings if name in cell})


def _parts(cell: Cell, device: torch.device) -> Sequence[Part]:
    return PHOTOS[cell["dataset"]]() if "backbone" in cell else _features(cell, device)


class Trial:
    """The data of one seed, which draws them or their validation part, and the deletions."""

    def __init__(self, job: Cell, device: torch.device, centred: bool) -> None:
        self.job = job
        self.train, self.test = _features(job, device)
        X = self.train.X
        X_test = self.test.X
        if not isinstance(X, np.ndarray):
            raise ValueError("dataset must have dense features in this experiment.")
        if centred:  # To a mean squared length of 100, so that the step sizes suit every set.
            centre = X.mean(0)
            scale = 10 * len(X) ** 0.5 / float(np.linalg.norm(X - centre))
            X, X_test = ((part - centre) * scale for part in (X, X_test))
        order = np.random.default_rng(job["seed"]).permutation(len(X))
        held, kept = np.split(order, [min(len(X) // 10, MOST_HELD_OUT)])
        self.X = Features(X[kept], device)
        self.X_held = Features(X[held], device)
        self.X_test = Features(X_test, device)
        self.Y_held = as_labels(self.train.Y[held]).to(device)
        self.truth = as_labels(self.train.Y[kept]).to(device)
        self.n, self.q = self.truth.shape
        self.tags = cache(self._tags)
        self.prior = cache(self._prior)

    def _tags(self, deficit: float) -> Tensor:
        Y = self.truth.cpu().numpy()
        rng = np.random.default_rng(self.job["seed"])
        match self.job["deletion"]:
            case "multinomial":
                tags = generated.multinomial_tags(Y, deficit, rng)
            case "case-control":
                tags = generated.case_control_tags(Y, deficit, rng)
            case deletion:
                tags = drop_labels(Y, deficit, uneven=deletion == "uneven", random_state=rng)
        return as_labels(tags).to(self.X.device)

    def _prior(self, source: str, deficit: float) -> Tensor:
        if source.startswith("pearson"):
            shared = source == "pearson-shared"
            return priors.pearson(self.X.values, self.tags(deficit), shared_centres=shared)
        return priors.naive(self.tags(deficit) if source == "naive" else self.truth)

    def objective(self, cell: Cell) -> Objective:
        """A name such as ``method-3/naive`` says where the prior comes from, if not the truth."""
        method, _, source = cell["method"].removeprefix("warm/").partition("/")
        prior = self.prior(source, cell["deficit"])
        data = Supervision(self.tags(cell["deficit"]), self.q, prior, self.truth)
        return build(method, data).to(self.X.device)

    def row(self, cell: Cell, models: Sequence[Linear], step_sizes: Sequence[float]) -> Row:
        """The measurements of the model that does best on the validation part."""
        held_out = scores_of(models, self.X_held)
        best = int(np.argmax([metrics.average_precision(self.Y_held, f) for f in held_out]))
        source = cell["method"].removeprefix("warm/").partition("/")[2]
        true = priors.naive(self.truth)
        error = (self.prior(source, cell["deficit"]) - true).abs().sum() / true.sum()
        f = self.X.scores(*models[best])[:MOST_HELD_OUT]
        return (
            measure(self.train, self.test, self.X_test.scores(*models[best]))
            | {"step_size": step_sizes[best], "prior_error": error.item()}
            | margins(f, self.tags(cell["deficit"])[: len(f)], self.truth[: len(f)])
        )


def margins(f: Tensor, tags: Tensor, truth: Tensor) -> Row:
    """Where the hinge and the ramp part: shares of the pairs (given, not given), and Eq. 18.

    ``error_term`` is the hinge's E / N - 1: what a pair of relevant labels adds, beyond a constant.
    """
    row, label = truth.nonzero().unbind(1)
    margin = f[row, label, None] - f[row]
    trained = margin[tags[row, label, None] & ~tags[row]]
    both = margin[truth[row].scatter(1, label[:, None], False)]
    return {
        "margins_beyond_1": (trained.abs() > 1).double().mean().item(),
        "margins_below_minus_1": (trained < -1).double().mean().item(),
        "error_term": (both.abs() - 1).relu().mean().item(),
    }


@beside_the_list(_parts)
def train_in_batches(cells: list[Cell], device: torch.device) -> Iterator[Row]:
    """A few steps on batches of centred features, with an intercept."""
    job = cells[0]
    trial = Trial(job, device, centred=True)
    runs = []
    for objective in map(trial.objective, cells):
        level = objective(trial.X.values.new_zeros(trial.n, trial.q)).mean().item()
        runs += [Run(objective, scale=size / (abs(level) or 1)) for size in BATCH_STEP_SIZES]
    epochs = math.ceil(job["steps"] * job["batch_size"] / trial.n)
    schedule = Schedule(epochs, "sgd", lr=1.0, batch_size=job["batch_size"])
    models = iter(train_stack(trial.X, runs, trial.q, schedule))
    for cell in cells:
        yield trial.row(cell, [next(models) for _ in BATCH_STEP_SIZES], BATCH_STEP_SIZES)


@beside_the_list(_parts)
def train_as_printed(cells: list[Cell], device: torch.device) -> list[Row]:
    """One example a step, in whole passes. Cells that differ only in ``steps`` are one run."""
    trial = Trial(cells[0], device, centred=False)
    runs = {(cell["method"], cell["deficit"]): cell for cell in cells}
    learners = [
        Learner(trial.objective(cell), WARM_PASSES * trial.n * method.startswith("warm/"))
        for (method, _), cell in runs.items()
    ]
    descent = Descent(trial.X.values, learners, PRINTED_STEP_SIZES, trial.q)
    no_bias = trial.X.values.new_zeros(trial.q)
    rows = {}
    for place, cell in sorted(enumerate(cells), key=lambda entry: entry[1]["steps"]):
        while descent.taken < cell["steps"]:
            descent.one_pass()
        weights = descent.weights()[list(runs).index((cell["method"], cell["deficit"]))]
        models = [Linear(weight, no_bias) for weight in weights]
        rows[place] = {"batch_size": 1} | trial.row(cell, models, PRINTED_STEP_SIZES)
    return [rows[place] for place in range(len(cells))]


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
