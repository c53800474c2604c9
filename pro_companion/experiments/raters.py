"""Learning from raters who disagree: BRIGHTER. See :doc:`/book/real`.

``said`` is always of shape (n, raters, q): intensities from 0 to 3, and NaN where none was given.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from sklearn.metrics import f1_score

from .. import metrics
from ..datasets.base import Dataset
from ..estimators import LabelRanker, named
from ..estimators.decisions import f1_threshold
from ..feedback import Feedback
from ..fitting.problem import Problem
from ..methods import build
from .data import brighter, catalogue
from .rivals.per_label import logistic_scores
from .rivals.search import fit_ranking
from .runner import Cell, Experiment


def keep_raters(said: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The ratings of up to ``count`` of each text's raters, drawn at random."""
    absent = np.isnan(said).all(2)
    place = (rng.random(absent.shape) + absent).argsort().argsort()
    return np.where(place[..., None] < count, said, np.nan)


def as_checks(said: np.ndarray, names: np.ndarray | None) -> Feedback:
    """Any intensity above 0 is a yes. ``names[rater, label]`` is who is taken to have said it."""
    n, raters, q = said.shape
    feedback = Feedback.none(n, q)
    for rater in range(raters):
        who = None if names is None else np.tile(names[rater], (n, 1))
        feedback += Feedback.from_answers(said[:, rater].clip(max=1), who)
    return feedback


def as_comparisons(said: np.ndarray) -> Feedback:
    """Every pair of one rater's intensities. Equal ones are "about the same"."""
    n, raters, q = said.shape
    pairs = np.array(list(combinations(range(q), 2)))
    lead = (said[..., pairs[:, 0]] - said[..., pairs[:, 1]]).reshape(n, -1)
    pairs = np.tile(pairs, (raters, 1))
    ordered = np.where(lead[..., None] < 0, pairs[:, ::-1], pairs)
    ordered[np.isnan(lead)] = -1
    who = np.tile(np.arange(raters).repeat(len(pairs) // raters), (n, 1))
    return Feedback.from_comparisons(ordered, lead == 0, who, range(q))


def majority_vote(said: np.ndarray) -> np.ndarray:
    """Of shape (n, q). A tie counts as a yes, which did better on validation than as a no."""
    return (said > 0).sum(1) >= (said == 0).sum(1)


def dawid_skene(said: np.ndarray) -> np.ndarray:
    """Of shape (n, q): crowd-kit's labels, from a model of the raters for each label."""
    from crowdkit.aggregation import DawidSkene  # The optional extra "crowd".

    labels = np.zeros((len(said), said.shape[2]), bool)
    for j, column in enumerate(said.transpose(2, 0, 1)):
        task, worker = np.nonzero(~np.isnan(column))
        yes = (column[task, worker] > 0).astype(int)
        found = DawidSkene().fit_predict(
            pd.DataFrame({"task": task, "worker": worker, "label": yes})
        )
        labels[found.index, j] = found
    return labels


Row = dict[str, float]
VOTES = {"majority-vote": majority_vote, "dawid-skene": dawid_skene}


def _judge(Y: np.ndarray, scores: np.ndarray, given: np.ndarray) -> Row:
    return {
        "ranking_loss": metrics.ranking_loss(Y, scores),
        "average_precision": metrics.average_precision(Y, scores),
        "micro_f1": f1_score(Y, given, average="micro"),
    }


def learn(
    method: str, said: np.ndarray, train: Dataset, test: Dataset, seed: int, device: torch.device
) -> Row:
    """One method's measures on ``test``; and the F1 of its labels for the texts that were rated."""
    _, raters, q = said.shape
    if method in ("u-pro", "b-pro"):
        rng = np.random.default_rng(seed)
        data = named.supervision(method, as_comparisons(said), None, rng)
        problem = Problem(train.X, q, "auto", None, None, device, rng)
        scores = fit_ranking(problem, build(method, data))(test.X)
        return _judge(test.Y, scores, scores == scores.max(1, keepdims=True))
    if method == "scikit-learn":
        scores = logistic_scores(train.X, majority_vote(said), q, test.X, seed)
        return _judge(test.Y, scores, expit(scores) >= f1_threshold(expit(scores)))

    labels = VOTES[method](said) if method in VOTES else None
    names = np.arange(raters * q).reshape(raters, q)
    if labels is not None:
        feedback = Feedback.from_answers(labels)
    elif method == "auto/full-labels":
        feedback = Feedback.from_answers(train.Y)
    elif method == "auto/comparisons":
        feedback = as_comparisons(said)
    else:
        who = {"auto/unnamed": None, "auto": names // q, "auto/by-label": names}
        feedback = as_checks(said, who[method])
    model = LabelRanker(device=device, random_state=seed).fit(train.X, feedback)
    scores = model.decision_function(test.X)
    if labels is None:
        labels = model.posterior(train.X, feedback) > 0.5
    return _judge(test.Y, scores, model.predict(test.X)) | {
        "expected_over_true": float(expit(scores).sum() / test.Y.sum()),
        "rated_f1": f1_score(train.Y, labels, average="micro"),
    }


def _compare(cells: list[Cell], device: torch.device) -> Iterator[Row]:
    train, test = catalogue.split("brighter", device)
    everything, _ = brighter.intensities("train")
    for cell in cells:
        said = keep_raters(everything, cell["raters"], np.random.default_rng(cell["seed"]))
        yield learn(cell["method"], said, train, test, cell["seed"], device)


_OURS = ["auto/comparisons", "auto/unnamed", "auto", "auto/by-label", "auto/full-labels"]

EXPERIMENTS = {
    "real-raters": Experiment(
        "Learning from a few raters of each text",
        {
            "method": ["u-pro", "b-pro", "scikit-learn", *VOTES, *_OURS],
            "raters": [2],
            "seed": range(3),
        },
        ("method",),
        _compare,
        data=("brighter",),
    ),
}
