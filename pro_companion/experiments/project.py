"""Labelling projects: how far answers go, and how well a model knows it. See :doc:`/book/project`.

The labels are real. A simulated annotator answers questions from them.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from sklearn.metrics import f1_score, precision_recall_fscore_support

from ..answers import audit
from ..estimators import LabelRanker
from ..feedback import Feedback
from . import encoded
from .encoded import Encoded
from .grids import Cell, Experiment
from .linear import Row, Rows
from .rivals.per_label import balanced_scores

MOST = 150  # Answers a label, after which a project that is not done is given up.
EXCHANGE = 10  # Yes/no answers that are taken to cost as much as one fully labelled text.
AUDITS = 200  # Repeats of an audit, which give its coverage to within about two points.


def _f1s(Y: np.ndarray, for_micro: np.ndarray, for_macro: np.ndarray) -> dict[str, float]:
    present = Y.any(0)  # A label that no test text has cannot be scored.
    macro = f1_score(Y[:, present], for_macro[:, present], average="macro")
    return {"micro_f1": f1_score(Y, for_micro, average="micro"), "macro_f1": macro}


def _judge(model: LabelRanker, data: Encoded) -> Row:
    aims = "micro-f1", "macro-f1"
    given = (model.predict(data.test.X, aim=aim, base_scores=data.test_names) for aim in aims)
    return _f1s(data.test.Y, *given)


def _audits(model: LabelRanker, data: Encoded) -> dict[str, float]:
    """Audits of 300 questions: the error of F1, designed and uniform, and the intervals' worth."""
    rng = np.random.default_rng(model.random_state)
    Y = data.test.Y
    p = model.predict_proba(data.test.X, base_scores=data.test_names)
    given = model.predict(data.test.X, base_scores=data.test_names) == 1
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


def rounds(model: LabelRanker, data: Encoded, size: int, wrong: float = 0) -> Iterator[Feedback]:
    """Fit, yield the feedback, and ask ``size`` questions a label more. That share is ``wrong``."""
    X = data.train.X
    n, q = data.train.Y.shape
    Y = data.train.Y ^ (np.random.default_rng(model.random_state).random((n, q)) < wrong)
    said = Feedback.none(n, q)
    for _ in range(1 + math.ceil(n / size)):
        model.fit(X, said, data.names)
        yield said
        asked = model.next_questions(X, said, size * q, base_scores=data.names)
        cells = asked["item"], asked["label"].astype(int)
        answers = np.full((n, q), np.nan)
        answers[cells] = Y[cells]
        said += Feedback.from_answers(answers)


def _project(cells: list[Cell], device: torch.device) -> Rows:
    """One project: where ``progress`` stops it, and what twice as many answers would have given."""
    (cell,) = cells
    data = encoded.split(cell["dataset"], cell["encoder"], device)
    model = LabelRanker(kernel="linear", device=device, random_state=cell["seed"])
    project = rounds(model, data, cell["round"], cell["wrong"])
    for said in project:
        progress = model.progress(data.train.X, said, base_scores=data.names)
        if progress.done or progress.answers_a_label >= MOST:
            break
    row = progress._asdict() | {"no_yes": len(progress.no_yes)}
    row |= _judge(model, data) | _audits(model, data)
    for more in project:
        if len(more.item) >= 2 * len(said.item):
            break
    yield row | {"doubled_f1": _judge(model, data)["micro_f1"]}


def _whole(cells: list[Cell], device: torch.device) -> Rows:
    """Chosen questions; random ones, or whole texts, that cost as much; or every text."""
    data = encoded.split(cells[0]["dataset"], cells[0]["encoder"], device)
    X, Y = data.train.X, data.train.Y
    for cell in cells:
        questions = cell["per_label"] * Y.shape[1]
        rng = np.random.default_rng(cell["seed"])
        rows = rng.permutation(len(Y))[: max(1, questions // EXCHANGE)]
        model = LabelRanker(kernel="linear", device=device, random_state=cell["seed"])
        if cell["method"] == "balanced":
            given = balanced_scores(X[rows], Y[rows], data.test.X) > 0
            yield _f1s(data.test.Y, given, given)
            continue
        if cell["method"] == "chosen-questions":
            next(said for said in rounds(model, data, 10) if len(said.item) >= questions)
        else:
            is_asked = {
                "random-questions": rng.permutation(Y.size).reshape(Y.shape) < questions,
                "whole-texts": np.isin(range(len(Y)), rows)[:, None],
                "full-labels": True,
            }[cell["method"]]
            model.fit(X, Feedback.from_answers(np.where(is_asked, Y, np.nan)), data.names)
        yield _judge(model, data)


_TEXTS = {"dataset": ["banking", "hotels", "goemotions"], "encoder": [encoded.ENCODERS["banking"]]}
_CHOICES = {"dataset": _TEXTS["dataset"], "encoder": ["words", encoded.MINILM]}
_WAYS = ["chosen-questions", "random-questions", "whole-texts", "balanced", "full-labels"]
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
        "Chosen questions against random ones, and against whole texts that cost as much",
        _TEXTS | {"method": _WAYS, "per_label": [40], "seed": range(3)},
        ("method", "seed"),
        _whole,
        choices=_CHOICES,
    ),
}
