"""Does a correction of real tags change the order, or only a threshold? See :doc:`/book/real`.

Each rung of the ladder is a prior, which every method is told alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import scipy.sparse
import torch
from scipy.special import expit

from .. import metrics
from ..datasets.base import Dataset
from ..encoders.maps import Matrix
from ..estimators import LabelRanker
from ..estimators.decisions import f1_threshold
from ..feedback import Feedback
from ..fitting.problem import Problem
from ..methods import build
from ..objective import Supervision
from .data import catalogue, docred
from .leaderboard import weak_labels
from .rivals.per_label import logistic_scores
from .rivals.search import fit_ranking
from .runner import Cell, Experiment

CHECKS = 300
RESAMPLES = 500  # They give a standard error to within 3% of itself.
RUNGS = {
    "auto": ["none", "guessed", "common", "each", "true"],
    "scikit-learn": ["none", "common", "each", "true"],
    "baseline": ["none", "common"],
    "method-3": ["each", "true"],
    "frequency": ["true"],
}
SETS = ["coco-captions", "docred"]
Row = dict[str, float]


@dataclass(frozen=True, eq=False)
class Task:
    """Training items, what people said of them, and the full labels of the ``checkable`` rows."""

    X: Matrix
    feedback: Feedback
    checkable: np.ndarray
    truth: np.ndarray
    test: Dataset
    seed: int
    device: torch.device

    @property
    def true_prior(self) -> np.ndarray:
        """Each label's frequency in the full labels, or its rate of tags if that is higher."""
        return np.maximum(self.truth.mean(0), self.feedback.tag_rates())

    def default(self, prior: np.ndarray | None = None) -> LabelRanker:
        """The default, fitted to all that was said."""
        model = LabelRanker(prior=prior, device=self.device, random_state=self.seed)
        return model.fit(self.X, self.feedback)

    def rival(self, method: str, prior: np.ndarray) -> np.ndarray:
        """A rival's test scores, from the tags alone. scikit-learn's are the chances of a tag."""
        kept = np.delete(np.arange(len(self.feedback)), self.feedback.skipped)
        X = self.X[kept]
        tags = self.feedback.tags()[kept]
        q = tags.shape[1]
        if method == "scikit-learn":
            return expit(logistic_scores(X, tags, q, self.test.X, self.seed).astype(float))
        data = Supervision(torch.from_numpy(tags), q, torch.from_numpy(prior))
        problem = Problem(X, q, "auto", None, None, self.device, np.random.default_rng(self.seed))
        return fit_ranking(problem, build(method, data))(self.test.X)

    def corrected(self, tag_chances: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """Elkan and Noto's correction: divide by the propensities that this prior implies."""
        rates = self.feedback.tag_rates()
        return tag_chances * np.divide(prior, rates, np.ones(len(rates)), where=rates > 0)

    def with_checks(self, model: LabelRanker, n: int, misses: float = 0) -> Self:
        """The task after ``n`` more questions, to a checker who misses that share of the labels."""
        asked = model.next_questions(self.X[self.checkable], self.feedback[self.checkable], n)
        row = asked["item"].to_numpy(int)
        label = asked["label"].to_numpy(int)
        noticed = np.random.default_rng(self.seed).random(len(row)) >= misses
        answers = np.full(self.feedback.shape, np.nan)
        answers[self.checkable[row], label] = self.truth[row, label] * noticed
        return replace(self, feedback=self.feedback + Feedback.from_answers(answers))


def make_task(name: str, seed: int, device: torch.device) -> Task:
    """One random caption of each photograph; or DocRED's tags, beside dev texts that have none."""
    train, test = catalogue.split(name, device)
    if name == "docred":
        _, dev, _ = docred.features()
        skipped = np.arange(len(train.Y) + len(dev.Y)) >= len(train.Y)
        feedback = Feedback.from_tags(np.vstack([train.Y, 0 * dev.Y]), skipped=skipped)
        X = scipy.sparse.vstack([train.X, dev.X], "csr")
        return Task(X, feedback, feedback.skipped, dev.Y, test, seed, device)
    tags = Feedback.from_tags(weak_labels(name, train.Y, seed, "real"))
    return Task(train.X, tags, np.arange(len(tags)), train.Y, test, seed, device)


def top_labels(scores: np.ndarray, expected: float) -> np.ndarray:
    """Flag each item's best labels, as many as an item is expected to have."""
    return metrics.top_labels(torch.from_numpy(scores), max(1, round(expected))).numpy()


def resampled(
    Y: np.ndarray, scores: np.ndarray, chosen: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Each measure on the test items, and then on resamples of them that all methods share."""
    n = len(Y)
    counts = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES)
    counts = np.vstack([np.ones(n), counts])
    found = {}
    each = metrics.per_example(Y, scores)
    for name in "ranking_loss", "average_precision":
        values = getattr(each, name).numpy()
        found[name] = counts @ np.nan_to_num(values) / (counts @ ~np.isnan(values))
    for name, given in chosen.items():
        found[name] = 2 * counts @ (Y * given).sum(1) / (counts @ (Y.sum(1) + given.sum(1)))
    return found


def _climb(cells: list[Cell], device: torch.device) -> Iterator[Row]:
    """Each measure, and two standard errors: of its gain on no correction, and of our lead."""
    task = make_task(cells[0]["dataset"], cells[0]["seed"], device)
    rates = task.feedback.tag_rates()

    @cache
    def default(rung: str, misses: float) -> LabelRanker:
        if rung == "each":
            return task.with_checks(default("guessed", 0), CHECKS, misses).default()
        return task.default({"none": rates, "guessed": None, "true": task.true_prior}[rung])

    @cache
    def uncorrected(method: str) -> np.ndarray:
        if method == "auto":
            return default("none", 0).predict_proba(task.test.X).astype(float)
        return task.rival(method, rates)

    @cache
    def measures(method: str, rung: str, misses: float) -> dict[str, np.ndarray]:
        prior = np.maximum(default("each" if rung == "common" else rung, misses).prior_, rates)
        if rung == "common":
            prior = rates * prior.sum() / rates.sum()
        if method == "frequency":
            scores = np.tile(prior, (len(task.test.Y), 1))
        elif method == "baseline":
            scores = uncorrected(method)
        elif method == "method-3":
            scores = task.rival(method, prior)
        elif rung == "common":
            scores = uncorrected(method) * prior.sum() / rates.sum()
        elif method == "auto":
            scores = default(rung, misses).predict_proba(task.test.X).astype(float)
        else:
            scores = task.corrected(uncorrected(method), prior)
        chosen = {"top_f1": top_labels(scores, prior.sum())}
        if method in ("auto", "scikit-learn"):
            p = scores.clip(max=1)
            chosen["threshold_f1"] = p >= f1_threshold(p)
        return resampled(task.test.Y, scores, chosen)

    for cell in cells:
        method = cell["method"]
        rung = cell["rung"]
        floor = measures(method if "none" in RUNGS[method] else "baseline", "none", 0)
        ours = measures("auto", "guessed" if rung == "none" else rung, cell["misses"])
        row = {}
        for name, values in measures(method, rung, cell["misses"]).items():
            row[name] = float(values[0])
            row[f"{name}_gain_error"] = float((values - floor[name])[1:].std())
            row[f"{name}_lead_error"] = float((ours[name] - values)[1:].std())
        yield row


def _is_run(cell: Cell) -> bool:
    """A checker matters on two rungs. Method 3 is slow, so it gets only the one who never errs."""
    checked = cell["rung"] in ("common", "each") and cell["method"] != "method-3"
    return cell["rung"] in RUNGS[cell["method"]] and (checked or not cell["misses"])


EXPERIMENTS = {
    "real-ladder": Experiment(
        "Real tags under no correction, one propensity, one for each label, and the true prior",
        {
            "dataset": SETS,
            "method": list(RUNGS),
            "rung": RUNGS["auto"],
            "misses": [0.0, 0.3],
            "seed": [0],
        },
        ("method", "rung", "misses"),
        _climb,
        _is_run,
        choices={"dataset": SETS},
    ),
}
