"""What a user of scikit-learn would do: a tuned logistic regression for each label."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils.parallel import Parallel, delayed

from ...encoders.maps import standardise
from .search import FOLDS, walk

Column = tuple[Any, np.ndarray]
"""The rows that speak of one label, and whether each speaks for it."""


def _columns(weak: np.ndarray, q: int) -> list[Column]:
    """Given tags against the rest or, for comparisons, the label's wins against its defeats."""
    if weak.ndim == 2:
        return [(np.arange(len(weak)), column) for column in weak.T.astype(bool)]
    labels = weak.ravel()
    ends = np.bincount(labels + 1, minlength=q + 1).cumsum()  # The first group is the padding.
    groups = np.split(labels.argsort(kind="stable"), ends)
    return [(at // weak[0].size, at % 2 == 0) for at in groups[1:-1]]


def _fit(Z: Any, columns: list[Column], used: np.ndarray, l2: float, start: Any) -> np.ndarray:
    """Each label's weights and intercept, as a row. They are fitted from those in ``start``."""
    fitted = start.copy()
    everything = Z[used]
    for theta, (rows, y) in zip(fitted, columns, strict=True):
        same = np.array_equal(rows, np.arange(len(used)))
        y = y[used[rows]]
        rows = rows[used[rows]]
        if y.all() or not y.any():
            theta[:-1], theta[-1] = 0, np.log((y.sum() + 0.5) / ((~y).sum() + 0.5))
            continue
        model = LogisticRegression(C=1 / l2, warm_start=True, max_iter=1000)
        model.coef_, model.intercept_ = theta[None, :-1], theta[-1:]
        model.fit(everything if same else Z[rows], y)
        theta[:-1], theta[-1] = model.coef_[0], model.intercept_[0]
    return fitted


def logistic_scores(
    X: Any, weak: np.ndarray, q: int, X_test: Any, seed: int, jobs: int = 1
) -> np.ndarray:
    """Test scores. The scaling and the walk along the penalties are the other rivals'."""
    to = standardise(X)
    columns = _columns(weak, q)
    Z = to(X)
    held = np.random.default_rng(seed).permutation(X.shape[0]) % FOLDS == 0
    shares = np.array_split(np.arange(q), jobs)

    def fit(used: np.ndarray, l2: float, start: np.ndarray) -> np.ndarray:
        work = (delayed(_fit)(Z, [columns[j] for j in s], used, l2, start[s]) for s in shares)
        return np.concatenate(Parallel(jobs)(work))

    def trial(l2: float, last: Any) -> tuple[float, float, np.ndarray]:
        theta = fit(~held, l2, last[2] if last else np.zeros((q, Z.shape[1] + 1), np.float32))
        place = held.cumsum() - 1
        scores = Z[held] @ theta[:, :-1].T + theta[:, -1]
        loss = 0.0
        for f, (rows, y) in zip(scores.T, columns, strict=True):
            margins = f[place[rows[held[rows]]]] * np.where(y[held[rows]], 1, -1)
            loss += np.logaddexp(0, -margins).sum()
        return loss, l2, theta

    theta = fit(np.ones_like(held), *walk(trial, 1.0)[1:])
    return to(X_test) @ theta[:, :-1].T + theta[:, -1]


def balanced_scores(X: Any, Y: np.ndarray, X_test: Any) -> np.ndarray:
    """Test scores with ``class_weight="balanced"``, and everything else as scikit-learn has it."""
    constant = np.where(Y[0], 99.0, -99.0)  # For a label that never varies.
    scores = np.tile(constant, (X_test.shape[0], 1))
    for j in np.flatnonzero(Y.any(0) & ~Y.all(0)):
        model = LogisticRegression(class_weight="balanced", max_iter=1000)
        scores[:, j] = model.fit(X, Y[:, j]).decision_function(X_test)
    return scores
