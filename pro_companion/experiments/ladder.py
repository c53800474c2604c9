"""Does a correction of real tags change the order, or only a threshold? See :doc:`/book/real`.

Each rung of the ladder is a prior, which every method is told alike.
"""

from functools import cache
from typing import Any

import numpy as np
import scipy.sparse
import torch
from scipy.special import expit

from ..estimators import LabelRanker
from ..feedback import Feedback
from .contest import Contest
from .data import catalogue, texts
from .grids import Cell, Experiment
from .leaderboard import weak_labels
from .linear import Rows, measure_chances

CHECKS = 300
RUNGS = ["none", "guessed", "checked", "true"]
METHODS = ["auto", "scikit-learn", "converged/method-3"]
SETS = ["coco-captions", "docred"]


def checks(model: LabelRanker, X: Any, tags: Feedback, truth: np.ndarray) -> Feedback:
    """True answers to the model's questions about the last rows, whose labels are ``truth``."""
    known = slice(-len(truth), None)
    asked = model.next_questions(X[known], tags[known], CHECKS)
    cells = asked["item"], asked["label"].astype(int)
    answers = np.full(tags.shape, np.nan)
    answers[known][cells] = truth[cells]
    return Feedback.from_answers(answers)


def _climb(cells: list[Cell], device: torch.device) -> Rows:
    name = cells[0]["dataset"]
    seed = cells[0]["seed"]
    train, test = catalogue.split(name, device)
    contest = Contest(train, test, weak_labels(name, train.Y, seed, "real"), seed, device)
    X, tags, truth = train.X, Feedback.from_tags(contest.weak), train.Y
    if name == "docred":  # Only its dev texts have full labels, and they have no tags.
        _, dev, _ = texts.docred()
        X, truth = scipy.sparse.vstack([X, dev.X], "csr"), dev.Y
        is_dev = np.arange(X.shape[0]) >= len(tags)
        tags = Feedback.from_tags(np.vstack([contest.weak, 0 * dev.Y]), skipped=is_dev)
    rates = tags.tag_rates()
    tag_chances = cache(lambda: expit(contest.rival("scikit-learn")))

    @cache
    def default(rung: str) -> LabelRanker:
        prior = {"none": rates, "true": np.maximum(truth.mean(0), rates)}.get(rung)
        said = tags + checks(default("guessed"), X, tags, truth) if rung == "checked" else tags
        return LabelRanker(prior=prior, device=device, random_state=seed).fit(X, said)

    for cell in cells:
        model = default(cell["rung"])
        prior = np.maximum(model.prior_, rates)
        if cell["method"] == "auto":
            yield measure_chances(train, test, model.predict_proba(test.X))
        elif cell["method"] == "scikit-learn":  # With Elkan and Noto's correction.
            per_tag = np.divide(prior, rates, np.ones(len(rates)), where=rates > 0)
            yield measure_chances(train, test, tag_chances() * per_tag)
        else:
            yield contest.row(cell["method"], prior)


EXPERIMENTS = {
    "real-ladder": Experiment(
        "Real tags under no correction, the default's guess, 300 checks, and the true prior",
        {"dataset": SETS, "method": METHODS, "rung": RUNGS, "seed": range(3)},
        ("method", "rung"),
        _climb,
        choices={"dataset": SETS},
    ),
}
