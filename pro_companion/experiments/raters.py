"""Learning from raters who disagree: BRIGHTER. See :doc:`/book/real`.

``said`` is always of shape (n, raters, q): intensities from 0 to 3, and NaN where none was given.
"""

from functools import reduce
from itertools import combinations
from operator import add

import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from ..estimators import LabelRanker
from ..feedback import Feedback
from ..training import named
from .contest import Contest
from .data import brighter, catalogue
from .grids import Cell, Experiment
from .linear import Rows, measure_chances


def keep_raters(said: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The ratings of up to ``count`` of each text's raters, drawn at random."""
    absent = np.isnan(said).all(2)
    place = (rng.random(absent.shape) + absent).argsort().argsort()
    return np.where(place[..., None] < count, said, np.nan)


def as_checks(said: np.ndarray, are_named: bool) -> Feedback:
    """Any intensity above 0 is a yes."""
    each = enumerate(said.clip(max=1).swapaxes(0, 1))
    return reduce(add, (Feedback.from_answers(own, i if are_named else None) for i, own in each))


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
        answers = pd.DataFrame({"task": task, "worker": worker, "label": yes})
        found = DawidSkene().fit_predict(answers)
        labels[found.index, j] = found
    return labels


VOTES = {"majority-vote": majority_vote, "dawid-skene": dawid_skene}


def _learn(cells: list[Cell], device: torch.device) -> Rows:
    """One method, on so many of each text's raters."""
    (cell,) = cells
    method = cell["method"]
    train, test = catalogue.split("brighter", device)
    rng = np.random.default_rng(cell["seed"])
    said = keep_raters(brighter.intensities("train")[0], cell["raters"], rng)
    contest = Contest(train, test, majority_vote(said), cell["seed"], device)
    if method == "scikit-learn":
        yield measure_chances(train, test, expit(contest.rival(method)))
    elif method in ("u-pro", "b-pro"):
        pairs = named.supervision(method, as_comparisons(said), None, rng).labels.numpy()
        yield contest._replace(weak=pairs).row(f"converged/{method}")
    else:
        if method in VOTES or method == "auto/full-labels":
            feedback = Feedback.from_answers(VOTES[method](said) if method in VOTES else train.Y)
        elif method == "auto/comparisons":
            feedback = as_comparisons(said)
        else:
            feedback = as_checks(said, are_named=method == "auto")
        model = LabelRanker(device=device, random_state=cell["seed"]).fit(train.X, feedback)
        yield measure_chances(train, test, model.predict_proba(test.X))


_METHODS = ["u-pro", "b-pro", "scikit-learn", *VOTES]
_METHODS += ["auto/comparisons", "auto/unnamed", "auto", "auto/full-labels"]
EXPERIMENTS = {
    "real-raters": Experiment(
        "Learning from a few raters of each text",
        {"method": _METHODS, "raters": [2], "seed": range(3)},
        (),
        _learn,
        data=("brighter",),
    ),
}
