"""What a fixed number of questions buys. See :doc:`/book/people`.

Every kind of answer trains a linear scorer by its likelihood: the default's, or for single tags,
which it does not model, a softmax that is trained as the rivals are.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._support.checks import check_count
from ..estimators import LabelRanker, PRORanker
from ..feedback import Feedback
from ..fitting.problem import Problem
from ..objective import Objective
from ..pro.annotators import ask_people
from .data import catalogue, scenes
from .grids import Cell, Experiment
from .linear import REPEATS, Rows, measure
from .people import SCENES
from .rivals.search import fit_smooth


def training_places(dataset: str, Y: np.ndarray) -> np.ndarray:
    """The people's places; or, where there are none, one simulated annotator who knows ``Y``."""
    return scenes.rankings("train") if dataset == SCENES else np.where(Y, 0, Y.shape[1])[:, None]


def yes_no(places: np.ndarray, K: int, rng: np.random.Generator) -> Feedback:
    """Ask of ``K`` distinct random labels an example whether each is relevant."""
    n, people, q = places.shape
    check_count(K, f"K, for yes/no questions about {q} labels,", 1, q)
    asked = rng.permuted(np.tile(np.arange(q) < K, (n, 1)), axis=1)
    yes = np.take_along_axis(places, rng.integers(people, size=(n, 1, q)), 1)[:, 0] < q
    return Feedback.from_answers(np.where(asked, yes, np.nan))


def first_named(places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One random person's top label for each example, as (n, q) tags. Lots decide among equals."""
    n, people, q = places.shape
    own = places[np.arange(n), rng.integers(people, size=n)]
    return (np.arange(q) == (own + rng.random((n, q))).argmin(1)[:, None]) & (own < q)


def naming_loss(scores: Tensor, counts: Tensor, *, surrogate: str) -> Tensor:
    """Minus the log of the chance of the tags, if each is drawn from softmax(f)."""
    return -(counts * scores.log_softmax(-1)).sum(-1)


def learn(
    question: str, X: Any, places: np.ndarray, K: int, seed: int, device: torch.device
) -> Callable[[Any], np.ndarray]:
    """Ask ``K`` questions about each row of ``X``, and return the scorer that the answers train."""
    q = places.shape[2]
    rng = np.random.default_rng([seed, 1])
    settings: dict[str, Any] = {"kernel": "linear", "device": device, "random_state": seed}
    if question == "yes-no":
        return LabelRanker(**settings).fit(X, yes_no(places, K, rng)).decision_function
    if question == "pair":
        pairs, _ = ask_people(places, K, rng)
        return PRORanker(n_labels=q, **settings).fit(X, pairs).decision_function
    counts = torch.from_numpy(np.sum([first_named(places, rng) for _ in range(K)], 0)).float()
    problem = Problem(X, q, "linear", None, None, device, rng)
    return fit_smooth(problem, [Objective(naming_loss, "log", (counts,), terms=q)])


def _spend(cells: list[Cell], device: torch.device) -> Rows:
    for cell in cells:
        train, test = catalogue.split(cell["dataset"], device)
        check_count(cell["examples"], f"examples, on {cell['dataset']},", 1, len(train.Y))
        rows = np.random.default_rng(cell["seed"]).permutation(len(train.Y))[: cell["examples"]]
        places = training_places(cell["dataset"], train.Y)[rows]
        scorer = learn(cell["question"], train.X[rows], places, cell["K"], cell["seed"], device)
        yield measure(train, test, torch.from_numpy(scorer(test.X)))


def _grid(questions: list[str], examples: list[int], K: list[int]) -> dict[str, Any]:
    axes = {"question": questions, "examples": examples, "K": K, "seed": REPEATS}
    return {"dataset": ["voc", "yeast", SCENES], **axes}


EXPERIMENTS = {
    "budget": Experiment(
        "Random pairs, yes/no questions and single tags, question for question",
        _grid(["pair", "yes-no", "tag"], [1500], [1, 3, 9]),
        ("seed",),
        _spend,
    ),
    "budget-spread": Experiment(
        "3,000 random pairs, about many examples or about few",
        _grid(["pair"], [100, 200, 375, 750, 1500], [2, 4, 8, 15, 30]),
        ("seed",),
        _spend,
        lambda cell: cell["examples"] * cell["K"] == 3000,
        choices={"question": ["yes-no", "tag"]},
    ),
}
