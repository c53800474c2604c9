"""The default on ordinary tasks, against independent judges. See :doc:`/book/leaderboard`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
import torch
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from .. import metrics
from ..estimators import LabelRanker
from ..feedback import Feedback, Kind
from . import tasks
from .data import catalogue
from .grids import Cell, Experiment
from .tasks import Rng, Task

REAL = ["emotions", "scene", "yeast", "enron", "voc"]
MOST_DISTURBED = 1000  # Items. A task with more is fitted only once.


def log_loss(Y: np.ndarray, scores: np.ndarray) -> float:
    """The mean over the cells."""
    return float(np.mean(np.logaddexp(0, scores) - Y * scores))


def frequencies(feedback: Feedback) -> np.ndarray:
    """The log-odds of each label that the answers imply, with no features.

    That is its share of yeses among its checks, if anyone said no; else its share of tags; and
    else it follows from its wins, as P(j beats k) = (1 + p_j - p_k) / 2, if the rarest is rare.
    """
    n, q = feedback.shape
    tag, yes, no, wins, _ = (np.bincount(feedback.label[feedback.kind == k], None, q) for k in Kind)
    if no.any():
        return logit((yes + 0.5) / (yes + no + 1))
    if (tag + yes).any():
        return logit((tag + yes + 0.5) / (n + 1))
    losses = np.bincount(feedback.other[feedback.kind == Kind.BEATS], minlength=q)
    lead = (wins - losses) / (wins + losses + 1) * (q - 1) / q
    return logit((lead - lead.min() + 1 / (q + 2)).clip(max=0.9))


def logistic(task: Task) -> np.ndarray:
    """Test scores from each label's checks, by scikit-learn alone, if they can fill three folds."""
    scaler = StandardScaler(with_mean=not scipy.sparse.issparse(task.X)).fit(task.X)
    X, X_test = map(scaler.transform, (task.X, task.X_test))
    scores = np.tile(frequencies(task.feedback), (len(task.Y_test), 1))
    for j, column in enumerate(scores.T):
        said = task.feedback.only(task.feedback.label == j)
        yes = said.kind == Kind.YES
        if min(yes.sum(), (~yes).sum()) >= 3:
            model = LogisticRegression(max_iter=1000)
            search = GridSearchCV(model, {"C": np.logspace(-4, 3, 8)}, scoring="neg_log_loss", cv=3)
            column[:] = search.fit(X[said.item], yes).decision_function(X_test)
    return scores


def disturbed(task: Task, rng: Rng) -> Iterator[tuple[str, Task]]:
    """The task after changes that should not matter; and, from tags, with three checks more."""
    n, d = task.X.shape
    yield "repeated", task._replace(feedback=task.feedback + task.feedback)

    rows = np.tile(np.arange(n), 3)
    copies = tasks.near_copies(task.X, rows, rng)
    yield "copied", task._replace(X=copies, feedback=task.feedback[rows])

    X, X_test = (x @ scipy.sparse.eye_array(d, 4 * d) for x in (task.X, task.X_test))
    yield "padded", task._replace(X=X, X_test=X_test)

    rows = rng.permutation(n)
    columns = rng.permutation(d)
    X, X_test = task.X[rows][:, columns], task.X_test[:, columns]
    yield "reordered", task._replace(X=X, feedback=task.feedback[rows], X_test=X_test)

    if task.feedback.tagging:
        answers = np.full(task.Y.shape, np.nan)
        cells = rng.choice(answers.size, 3)
        answers.flat[cells] = task.Y.flat[cells]
        yield "checked", task._replace(feedback=task.feedback + Feedback.from_answers(answers))


def judge(task: Task, device: torch.device, disturb: bool = True) -> dict[str, Any]:
    """The test losses of the default and its judges, and its log loss after each disturbance."""

    def default(task: Task) -> np.ndarray:
        model = LabelRanker(device=device, random_state=0).fit(task.X, task.feedback)
        return model.decision_function(task.X_test)

    Y = task.Y_test
    scores = {"auto": default(task), "frequency": np.tile(frequencies(task.feedback), (len(Y), 1))}
    if task.about["answers"] in tasks.YES_NO:
        scores["logistic"] = logistic(task)
    row = dict(task.about)
    for name, found in scores.items():
        row[f"{name}_log_loss"] = log_loss(Y, found)
        row[f"{name}_ranking_loss"] = metrics.per_example(Y, found).ranking_loss.nanmean().item()
    if disturb and len(task.Y) <= MOST_DISTURBED:
        for name, other in disturbed(task, np.random.default_rng(0)):
            row[f"{name}_log_loss"] = log_loss(Y, default(other))
    return row


def _run(cells: list[Cell], device: torch.device) -> Iterator[dict[str, Any]]:
    for cell in cells:
        real = catalogue.split(cell["dataset"], device)[0].X if "dataset" in cell else None
        seed = cell["seed"] + 1000 * REAL.index(cell.get("dataset", REAL[0]))
        yield judge(tasks.draw(seed, real=real), device)


# The default was developed on seeds from 10,000 up.
EXPERIMENTS = {
    "battery": Experiment(
        "The default on generated tasks, against frequencies and logistic regression",
        {"seed": range(300)},
        (),
        _run,
    ),
    "battery-real": Experiment(
        "The same on real features",
        {"dataset": REAL, "seed": range(12)},
        (),
        _run,
        choices={"dataset": REAL},
    ),
}
