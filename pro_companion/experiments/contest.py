"""The default and its rivals on the same weak labels. See :doc:`/book/leaderboard`."""

from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.metrics import average_precision_score, f1_score

from .._support.checks import as_labels
from ..datasets.base import Dataset
from ..estimators import LabelRanker
from ..feedback import Feedback
from ..fitting.problem import Problem
from ..methods import METHODS, build
from ..objective import Supervision
from ..training.named import train_named
from .battery import log_loss
from .linear import measure
from .rivals import single_positive
from .rivals.per_label import balanced_scores, logistic_scores
from .rivals.search import fit_ranking, fit_smooth

SUGGESTED = 100  # Untagged cells on which the posterior is checked.


class Contest(NamedTuple):
    """What every method is given, and is tested on. The scores of the names may be None."""

    train: Dataset
    test: Dataset
    weak: np.ndarray
    seed: int
    device: torch.device
    names: Any = None
    test_names: Any = None

    def default(self, method: str) -> tuple[np.ndarray, dict[str, Any]]:
        """As it comes, or told the prior, or that tags are complete; or given the full labels."""
        X, Y = self.train.X, self.train.Y
        model = LabelRanker(device=self.device, random_state=self.seed)
        if method == "auto/linear" or self.names is not None:  # As under an encoder.
            model.kernel = "linear"
        model.prior = Y.mean(0) if method == "auto/prior" else None
        model.propensity = 1 if method in ("auto/complete", "auto/full-labels") else None
        weak = Y if method == "auto/full-labels" else self.weak
        read = Feedback.from_comparisons if weak.ndim == 3 else Feedback.from_tags
        feedback = read(weak, label_names=range(Y.shape[1]))
        model.fit(X, feedback, self.names)
        scores = model.decision_function(self.test.X, base_scores=self.test_names)
        given = model.predict(self.test.X, base_scores=self.test_names)
        row = {
            "kernel": model.kernel_,
            "micro_f1": f1_score(self.test.Y, given, average="micro"),
            "log_loss": log_loss(self.test.Y, scores),
        }
        if weak.ndim == 2 and (weak != Y).any():
            p = model.posterior(X, feedback, base_scores=self.names) * (1 - weak)
            top = np.argpartition(-p, SUGGESTED, None)[:SUGGESTED]
            row |= {"expected_missing": p.flat[top].sum(), "true_missing": Y.flat[top].sum()}
        return scores, row

    def rival(self, method: str, prior: np.ndarray | None = None) -> np.ndarray:
        """Test scores. It is tuned without the true labels, and by default told their prior."""
        X, X_test = self.train.X, self.test.X
        truth = as_labels(self.train.Y)
        q = truth.shape[1]
        labels = torch.from_numpy(self.weak) if self.weak.ndim == 3 else as_labels(self.weak)
        if prior is None:
            prior = (self.weak if method.endswith("/naive") else self.train.Y).mean(0)
        data = Supervision(labels, q, torch.from_numpy(prior), truth)
        method = method.removesuffix("/naive")
        kernel = "linear" if method in METHODS or self.names is not None else "auto"
        problem = Problem(X, q, kernel, None, None, self.device, np.random.default_rng(self.seed))
        match method.split("/"):
            case ["frequency"]:
                return np.tile(prior, (len(self.test.Y), 1))
            case ["scikit-learn"]:
                return logistic_scores(X, self.weak, q, X_test, self.seed)
            case ["balanced"]:
                return balanced_scores(X, self.weak, X_test)
            case ["auto", loss]:
                return fit_smooth(problem, [build(loss, data)])(X_test)
            case ["converged", loss]:
                return fit_ranking(problem, build(loss, data))(X_test)
        if method in METHODS:
            return train_named(problem, build(method, data)).scorer(X_test)
        return single_positive.fit(method, problem, self.weak, self.names)(X_test, self.test_names)

    def row(self, method: str, prior: np.ndarray | None = None) -> dict[str, Any]:
        """One method's measures."""
        Y = self.test.Y
        is_ours = method.startswith("auto") and method != "auto/logistic"
        scores, row = self.default(method) if is_ours else (self.rival(method, prior), {})
        if method == "balanced":
            row["micro_f1"] = f1_score(Y, scores > 0, average="micro")
        seen = Y.any(0)
        row["mean_class_ap"] = float(average_precision_score(Y[:, seen], scores[:, seen]))
        return measure(self.train, self.test, torch.as_tensor(scores)) | row
