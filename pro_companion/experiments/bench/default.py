"""The time and memory of the default. See :doc:`/book/fast` and :doc:`/book/project`."""

import multiprocessing
import re
import tracemalloc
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
    weak = (
        weak_labels(dataset, train.Y, 0)
        if kind == "pro"
        else drop_labels(train.Y, 0.5, random_state=0)
    )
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
    """A problem with random features and answers. The steps are fixed."""

    examples: int = 5_000
    features: int = 200
    labels: int = 100
    tags: int = 4
    comparisons: int = 4
    annotators: int = 20
    stored: int = 0
    """With sparse features, how many an example has."""
    method: str = "auto"
    steps: int = 10


GROWTH = {
    "usual": Size(),
    "10x examples": Size(examples=50_000),
    "10x answers": Size(tags=40, comparisons=40),
    "10x annotators": Size(annotators=200),
}
WIDE = {"10,000 items by 10,000 labels": Size(10_000, labels=10_000, comparisons=0, steps=16)}
LARGE = {
    "NUS-WIDE's size": Size(161_789, 4096, 81, tags=2, comparisons=0),
    "large and sparse": Size(100_000, 50_000, 4000, 4, 0, stored=50, method="against-all", steps=1),
}


def _gigabytes(field: str) -> float:
    """This process's resident memory, now (VmRSS) or at its peak (VmHWM). Only Linux tells."""
    status = Path("/proc/self/status")
    found = re.search(rf"{field}:\s+(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 / 1e9 if found else float("nan")


def _problem(size: Size) -> tuple[Matrix, Feedback]:
    rng = np.random.default_rng(0)
    n = size.examples

    def scattered(width: int, count: int) -> Matrix:
        stride = width // count
        columns = np.arange(count) * stride + rng.integers(stride, size=(n, count))
        parts = np.ones(n * count, np.float32), columns.ravel(), np.arange(n + 1) * count
        return scipy.sparse.csr_array(parts, (n, width))

    shape = n, size.features
    X = scattered(size.features, size.stored) if size.stored else rng.random(shape, np.float32)
    tags = Feedback.from_tags(scattered(size.labels, size.tags))
    pairs = draw_pairs(n, size.labels, size.comparisons, rng)
    people = rng.integers(size.annotators, size=pairs.shape[:2])
    return X, tags + Feedback.from_comparisons(pairs, annotators=people)


def measure(size: Size, device: str) -> Row:
    """Fit once, after a tiny fit that loads the libraries."""
    l2 = None if size.method == "auto" else 1.0  # A named method would search for it.
    model = LabelRanker(size.method, l2=l2, kernel="linear", max_iter=size.steps, device=device)
    model.fit(*_problem(Size(examples=50, comparisons=0)))
    idle = _gigabytes("VmRSS")
    X, feedback = _problem(size)
    _, times = timed(lambda: model.fit(X, feedback), torch.device(device))
    return times | {"peak_gb": _gigabytes("VmHWM"), "idle_gb": idle}


def scale(sizes: Mapping[str, Size], device: torch.device, repeats: int) -> Iterator[Row]:
    """A row for each size and repeat, each fitted in a new process."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        for repeat in range(repeats):
            for name, size in sizes.items():
                measured = pool.submit(measure, size, str(device)).result()
                yield {"contestant": name, "repeat": repeat, **measured}
