"""The time and memory of the default. See :doc:`/book/fast` and :doc:`/book/project`."""

import multiprocessing
import re
import tracemalloc
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
import torch

from ...datasets.answers import read_feedback
from ...encoders.maps import Matrix
from ...estimators import LabelRanker, PRORanker, PURanker
from ...feedback import Feedback
from ...metrics import ranking_loss
from ...pro.annotators import draw_pairs
from ...pu.deficits import drop_labels
from ..data import catalogue
from ..leaderboard import weak_labels
from ..rivals.per_label import logistic_scores
from .timing import Contestants, Row, race, timed


def fitting(dataset: str, kind: str, device: torch.device) -> Contestants:
    """The default and scikit-learn, with as many cores, on comparisons or on half of the tags."""
    train, test = catalogue.split(dataset)
    q = train.Y.shape[1]
    if kind == "pro":
        weak = weak_labels(dataset, train.Y, seed=0)
    else:
        weak = drop_labels(train.Y, 0.5, random_state=0)
    model = PRORanker(n_labels=q) if kind == "pro" else PURanker()
    model.set_params(device=device, random_state=0)
    rival = partial(logistic_scores, seed=0, jobs=min(q, torch.get_num_threads()))
    return {
        "ours": lambda: ranking_loss(test.Y, model.fit(train.X, weak).decision_function(test.X)),
        "scikit-learn": lambda: ranking_loss(test.Y, rival(train.X, weak, q, test.X)),
    }


def questions(device: torch.device, repeats: int, items: int = 100_000) -> Iterator[Row]:
    """Choosing 1,000 questions about 1,000 labels, which is "ours", and scoring every item."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((items, 384), np.float32)  # As a small encoder of texts gives.
    item = np.arange(500).repeat(40)  # The model's quality has no bearing on the cost.
    label = np.arange(len(item)) % 1000
    answers = pd.DataFrame({"item": item, "label": [f"label {j}" for j in label]})
    feedback = read_feedback(answers.assign(answer=X[item, label % X.shape[1]] > 1))
    model = LabelRanker(l2=1.0, kernel="linear", max_iter=3, device=device, random_state=0)
    model.fit(X[:500], feedback)
    contestants = {
        "ours": lambda: model.next_questions(X, feedback, 1000),
        "scoring every item": lambda: model.decision_function(X),
    }
    peaks = {}
    for name, work in contestants.items():
        tracemalloc.start()
        work()
        peaks[name] = tracemalloc.get_traced_memory()[1] / 1e9
        tracemalloc.stop()
    for row in race(lambda _: contestants, device, repeats, warm=False):
        yield row | {"added_gb": peaks[str(row["contestant"])]}


class Size(NamedTuple):
    """A problem with random features and labels. The penalty and the steps are fixed."""

    kind: str
    method: str = "auto"
    examples: int = 5_000
    features: int = 200
    labels: int = 100
    each: int = 4
    """Comparisons or tags an example."""
    stored: int = 0
    """With sparse features, how many an example has."""
    steps: int = 10
    annotators: int = 20
    busiest: int = 0
    """More comparisons, all about the first example."""


PRO = Size("pro", each=10)
PU = Size("pu", "against-all")
MIXED = Size("mixed")
GROWTH = {
    "comparisons: usual": PRO,
    "comparisons: 10x examples": PRO._replace(examples=50_000),
    "comparisons: 10x comparisons": PRO._replace(each=100),
    "tags: usual": PU,
    "tags: 10x examples": PU._replace(examples=50_000),
    "tags: 10x tags": PU._replace(each=40),
    "mixed: usual": MIXED,
    "mixed: 10x examples": MIXED._replace(examples=50_000),
    "mixed: 10x answers": MIXED._replace(each=40),
    "mixed: 10x annotators": MIXED._replace(annotators=200),
    "mixed: 1,000 comparisons on one example": MIXED._replace(busiest=1000),
}
WIDE = {"10,000 items by 10,000 labels": Size("pu", examples=10_000, labels=10_000, steps=16)}
LARGE = {
    "NUS-WIDE's size": Size("pu", examples=161_789, features=4096, labels=81, each=2),
    "large and sparse": Size("pu", "against-all", 100_000, 50_000, 4000, stored=50, steps=1),
}


def _gigabytes(field: str) -> float:
    """This process's resident memory, now (VmRSS) or at its peak (VmHWM). Only Linux tells."""
    status = Path("/proc/self/status")
    found = re.search(rf"{field}:\s+(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 / 1e9 if found else float("nan")


def _problem(size: Size) -> tuple[Matrix, Matrix | Feedback]:
    rng = np.random.default_rng(0)
    n = size.examples

    def scattered(width: int, count: int) -> Matrix:
        stride = width // count
        columns = np.arange(count) * stride + rng.integers(stride, size=(n, count))
        parts = np.ones(n * count, np.float32), columns.ravel(), np.arange(n + 1) * count
        return scipy.sparse.csr_array(parts, (n, width))

    shape = n, size.features
    X = scattered(size.features, size.stored) if size.stored else rng.random(shape, np.float32)
    if size.kind == "pro":
        return X, draw_pairs(n, size.labels, size.each, rng)
    tags = scattered(size.labels, size.each)
    if size.kind == "pu":
        return X, tags
    pairs = draw_pairs(n, size.labels, size.each, rng)
    people = rng.integers(size.annotators, size=(n, size.each))
    feedback = Feedback.from_tags(tags) + Feedback.from_comparisons(pairs, annotators=people)
    busy = draw_pairs(1, size.labels, size.busiest, rng)[0]
    return X, feedback + Feedback.from_comparisons([busy, *[[]] * (n - 1)])


def measure(size: Size, device: str) -> Row:
    """Fit once, after a tiny fit that loads the libraries."""
    warnings.simplefilter("ignore", UserWarning)  # They are about the random answers.
    ranker = {"pro": PRORanker, "pu": PURanker, "mixed": LabelRanker}[size.kind]
    model = ranker(size.method, l2=1.0, kernel="linear", max_iter=size.steps, device=device)
    model.fit(*_problem(Size(size.kind, examples=50)))
    idle = _gigabytes("VmRSS")
    X, labels = _problem(size)
    _, times = timed(lambda: model.fit(X, labels), torch.device(device))
    stored = (X.data if size.stored else X).nbytes
    memory = {"peak_gb": _gigabytes("VmHWM"), "idle_gb": idle, "features_gb": stored / 1e9}
    return times | memory


def scale(sizes: Mapping[str, Size], device: torch.device, repeats: int) -> Iterator[Row]:
    """A row for each size and repeat, each fitted in a new process."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        for repeat in range(repeats):
            for name, size in sizes.items():
                measured = pool.submit(measure, size, str(device)).result()
                yield {"contestant": name, "repeat": repeat, **measured}
