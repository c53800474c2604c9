"""Labelling projects: how far answers go, and how well a model knows it. See :doc:`/book/project`.

The labels are real. A simulated annotator answers questions from them.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from sklearn.metrics import f1_score, precision_recall_fscore_support

from .._support.checks import check_count
from ..answers import audit
from ..datasets.base import Dataset
from ..estimators import LabelRanker
from ..feedback import Feedback
from . import encoded
from .data import catalogue
from .encoded import Named
from .linear import measure
from .people import Rows
from .rivals.per_label import balanced_scores
from .runner import Cell, Experiment

ROUNDS = 6
MOST = 150  # Answers a label, after which a project that is not done is given up.
EXCHANGE = 10  # Yes/no answers that are taken to cost as much as one fully labelled text.
AUDITS = 200  # Repeats of an audit, which give its coverage to within about two points.
SEEDS = range(3)


def answered(
    model: LabelRanker, X: object, base: np.ndarray | None, Y: np.ndarray, said: Feedback, n: int
) -> Feedback:
    """That feedback, and after it the answers in ``Y`` to the model's next ``n`` questions."""
    asked = model.next_questions(X, said, n, base_scores=base)
    answers = np.full(Y.shape, np.nan)
    where = asked["item"], asked["label"].astype(int)
    answers[where] = Y[where]
    return said + Feedback.from_answers(answers)


def ask(model: LabelRanker, train: Dataset, questions: int, chosen: bool) -> Feedback:
    """Answers to random questions; or to one round of those, and five that ``model`` chooses."""
    check_count(questions, "The number of questions", ROUNDS, train.Y.size)
    sizes = [len(part) for part in np.array_split(range(questions), ROUNDS if chosen else 1)]
    rng = np.random.default_rng(model.random_state)
    cells = rng.choice(train.Y.size, sizes.pop(), replace=False)
    answers = np.full(train.Y.shape, np.nan)
    answers.flat[cells] = train.Y.flat[cells]
    said = Feedback.from_answers(answers)
    for size in sizes:
        said = answered(model.fit(train.X, said), train.X, None, train.Y, said, size)
    return said


def _questions(cells: list[Cell], device: torch.device) -> Rows:
    train, test = catalogue.split(cells[0]["dataset"], device)
    for cell in cells:
        model = LabelRanker(kernel="linear", device=device, random_state=cell["seed"])
        questions = cell["per_label"] * train.Y.shape[1]
        said = ask(model, train, questions, cell["method"] == "chosen-questions")
        scores = model.fit(train.X, said).decision_function(test.X)
        yield {"questions": questions} | measure(train, test, torch.from_numpy(scores))


def _f1s(Y: np.ndarray, for_micro: np.ndarray, for_macro: np.ndarray) -> dict[str, float]:
    present = Y.any(0)  # A label that no test text has cannot be scored.
    macro = f1_score(Y[:, present], for_macro[:, present], average="macro")
    return {"micro_f1": f1_score(Y, for_micro, average="micro"), "macro_f1": macro}


def _judge(model: LabelRanker, test: Named) -> dict[str, float]:
    aims = "micro-f1", "macro-f1"
    given = (model.predict(test.data.X, aim=aim, base_scores=test.scores) for aim in aims)
    return _f1s(test.data.Y, *given)


def _audits(model: LabelRanker, test: Named) -> dict[str, float]:
    """Audits of 300 questions: the error of F1, designed and uniform, and the intervals' worth."""
    rng = np.random.default_rng(model.random_state)
    Y = test.data.Y
    p = model.predict_proba(test.data.X, base_scores=test.scores)
    given = model.predict(test.data.X, base_scores=test.scores) == 1
    truth = precision_recall_fscore_support(Y, given, average="micro")
    row = {}
    for name, weight in ("uniform", np.ones(p.shape)), ("audit", audit.weights(p, given)):
        chance = audit.chances(weight, 300)
        draws = (audit.draw(chance, rng) for _ in range(AUDITS))
        samples = [audit.Sample(*cells, Y[cells], chance[cells]) for cells in draws]
        errors = np.array([audit.errors(audit.corrected(p, s), given)[:, -1] for s in samples])
        f1 = audit.measure(audit.MEASURES["f1"], given.sum(), *errors.T)
        row[f"{name}_error"] = np.sqrt(np.mean((f1 - truth[2]) ** 2))
    ends = [audit.intervals(p, given, sample) for sample in samples]
    for name, true in zip(audit.MEASURES, truth, strict=False):
        low, high = (np.array([e[f"{name}_{end}"][-1] for e in ends]) for end in ("low", "high"))
        row[f"{name}_coverage"] = np.mean((low <= true) & (true <= high))
        row[f"{name}_width"] = np.mean(high - low)
    return row


def rounds(model: LabelRanker, train: Named, size: int, wrong: float) -> Iterator[Feedback]:
    """Fit, yield the feedback, and ask ``size`` questions a label more. That share is ``wrong``."""
    X = train.data.X
    Y = train.data.Y ^ (
        np.random.default_rng(model.random_state).random(train.data.Y.shape) < wrong
    )
    said = Feedback.none(*Y.shape)
    for _ in range(1 + math.ceil(len(Y) / size)):
        model.fit(X, said, train.scores)
        yield said
        said = answered(model, X, train.scores, Y, said, size * Y.shape[1])


def _project(cells: list[Cell], device: torch.device) -> Rows:
    """One project: where ``progress`` stops it, and what twice as many answers would have given."""
    (cell,) = cells
    train, test = encoded.split(cell["dataset"], cell["encoder"], device)
    model = LabelRanker(kernel="linear", device=device, random_state=cell["seed"])
    project = rounds(model, train, cell["round"], cell["wrong"])
    for said in project:
        progress = model.progress(train.data.X, said, base_scores=train.scores)
        if progress.done or progress.answers_a_label >= MOST:
            break
    row = progress._asdict() | {"no_yes": len(progress.no_yes)}
    row |= _judge(model, test) | _audits(model, test)
    for more in project:
        if len(more.item) >= 2 * len(said.item):
            break
    yield row | {"doubled_f1": _judge(model, test)["micro_f1"]}


def _whole(cells: list[Cell], device: torch.device) -> Rows:
    """Chosen questions; random fully labelled texts that cost as much; or all of them."""
    train, test = encoded.split(cells[0]["dataset"], cells[0]["encoder"], device)
    n, q = train.data.Y.shape
    for cell in cells:
        size = n if cell["method"] == "full-labels" else max(1, cell["per_label"] * q // EXCHANGE)
        rows = np.random.default_rng(cell["seed"]).permutation(n)[:size]
        model = LabelRanker(kernel="linear", device=device, random_state=cell["seed"])
        if cell["method"] == "balanced":
            given = balanced_scores(train.data.X[rows], train.data.Y[rows], test.data.X) > 0
            yield _f1s(test.data.Y, given, given)
            continue
        if cell["method"] == "chosen-questions":
            project = rounds(model, train, 10, 0)
            next(said for said in project if len(said.item) >= cell["per_label"] * q)
        else:
            answers = np.full((n, q), np.nan)
            answers[rows] = train.data.Y[rows]
            model.fit(train.data.X, Feedback.from_answers(answers), train.scores)
        yield _judge(model, test)


_TEXTS = {"dataset": ["banking", "hotels", "goemotions"], "encoder": [encoded.ENCODERS["banking"]]}
_CHOICES = {"dataset": _TEXTS["dataset"], "encoder": ["words", encoded.MINILM]}

EXPERIMENTS = {
    "texts-rounds": Experiment(
        "Projects on texts, in rounds of chosen questions until they are done, and then audited",
        _TEXTS | {"round": [2, 10], "wrong": [0.0, 0.05], "seed": range(2)},
        (),
        _project,
        lambda cell: cell["round"] != 2 or not (cell["wrong"] or cell["seed"]),
        choices=_CHOICES,
    ),
    "texts-whole": Experiment(
        "Chosen questions against fully labelled texts that cost as much",
        _TEXTS
        | {
            "method": ["chosen-questions", "whole-texts", "balanced", "full-labels"],
            "per_label": [40],
            "seed": SEEDS,
        },
        ("method", "seed"),
        _whole,
        choices=_CHOICES,
    ),
    "questions": Experiment(
        "Chosen yes/no questions against as many, 1.5 times and twice as many random ones",
        {
            "dataset": ["voc", "coco-subset", "scene", "yeast", "enron"],
            "method": ["random-questions", "chosen-questions"],
            "per_label": [50, 75, 100, 150, 225, 300],
            "seed": SEEDS,
        },
        ("seed",),
        _questions,
        lambda cell: cell["method"] == "random-questions" or cell["per_label"] not in (75, 225),
    ),
}
