"""Ordinary tasks, drawn from a seed. See :doc:`/book/leaderboard`.

Some hidden causes give each item its features and its labels. All the answers are simulated.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import softmax
from sklearn.preprocessing import scale

from ..feedback import Feedback
from ..pro.annotators import sample_comparisons
from ..pu.deficits import keep_one

Rng = np.random.Generator
LABELS = ["independent", "one of", "complementary", "nested", "rare", "always", "mostly empty"]
FEATURES = ["dense", "sparse", "mixed", "categories", "empty", "copies", "wide", "noise"]
YES_NO = ["complete", "checks", "erring"]
TAGS = ["yeses", "complete tags", "thinned tags", "one tag"]
ANSWERS = [*YES_NO, *TAGS, "comparisons", "mix"]
CAUSES = 6
TEST = 2000  # Items, unless real features have fewer to spare.


class Task(NamedTuple):
    """What a user has, the true labels that they lack, and a test part."""

    X: Any
    feedback: Feedback
    Y: np.ndarray
    X_test: Any
    Y_test: np.ndarray
    about: dict[str, Any]


def draw_labels(kind: str, causes: np.ndarray, rng: Rng) -> np.ndarray:
    """From 2 to 10 labels, which the causes decide faintly or almost surely."""
    q = rng.integers(2, 11)
    signal = rng.choice([1, 3, 10]) * scale(causes @ rng.normal(size=(CAUSES, q)))
    worth = scale(signal + rng.logistic(size=signal.shape))
    Y = worth > rng.uniform(0, 1.5, q)
    match kind:
        case "one of":
            Y = worth == worth.max(1, keepdims=True)
        case "complementary":
            Y = np.hstack([Y, ~Y])[:, np.arange(q) // 2 + np.arange(q) % 2 * q]
        case "nested":
            Y = worth[:, :1] > np.linspace(-0.5, 1.8, q)
        case "rare":
            Y[:, ::2] = worth[:, ::2] > 2.6
        case "always":
            Y[:, 0] = True
        case "mostly empty":
            Y &= causes[:, :1] > 0.7
    return Y.astype(np.int8)


def draw_features(kind: str, n: int, rng: Rng) -> tuple[Any, np.ndarray]:
    """The features and the causes of ``n`` training items and of the test items."""
    causes = rng.normal(size=(n + TEST, CAUSES))
    d = 2 * n if kind == "wide" else rng.choice([4, 20, 100])
    X = causes @ rng.normal(size=(CAUSES, d)) + rng.choice([0.3, 3]) * rng.normal(
        size=(n + TEST, d)
    )
    X = (X + rng.normal(size=d)) * rng.lognormal(size=d)
    levels = rng.choice([3, 20])
    category = (causes.argsort(0).argsort(0) * levels) // len(causes)
    one_hot = np.eye(levels)[category]
    match kind:
        case "sparse":
            rates = softmax(causes @ rng.normal(size=(CAUSES, 300)) / 2, 1)
            X = scipy.sparse.csr_array(rng.poisson(rng.choice([5, 40]) * rates).astype(float))
        case "mixed":
            numbers = np.hstack([100 * causes[:, :3] + 2000, X[:, :8]])
            X = np.hstack([numbers, *one_hot.swapaxes(0, 1)[3:]])
        case "categories":
            X = np.hstack([*one_hot.swapaxes(0, 1)[:2]])
            X = X @ rng.normal(size=(2 * levels, 8)) if d == 100 else X  # As embeddings.
            causes = rng.normal(size=(2, levels, CAUSES))[[0, 1], category[:, :2]].sum(1) / 2**0.5
        case "empty":
            X = np.hstack([X, np.zeros((len(X), 3 * d))])
        case "noise":
            X = rng.normal(size=X.shape)
    return X, causes


def checks(Y: np.ndarray, share: float, rng: Rng) -> Feedback:
    """Yes or no about that share of the cells, and about the whole of the first item."""
    asked = rng.random(Y.shape) < share
    asked[0] = True
    return Feedback.from_answers(np.where(asked, Y, np.nan), "checker")


def draw_answers(kind: str, Y: np.ndarray, rng: Rng) -> Feedback:
    """What simulated people say of those labels."""
    n, q = Y.shape
    propensity = rng.uniform(0.1, 0.9, rng.choice([1, q]))
    thinned = Y * (rng.random(Y.shape) < propensity)
    thinned[0] = Y[0]
    match kind:
        case "complete":
            return checks(Y, 1, rng)
        case "checks":
            return checks(Y, rng.choice([10, 60]) / n, rng)
        case "erring":  # Three people, of whom the last may toss a coin.
            who = rng.integers(3, size=Y.shape)
            error = np.array([0.02, 0.1, rng.choice([0.1, 0.5])])[who]
            return Feedback.from_answers(Y ^ (rng.random(Y.shape) < error), who)
        case "yeses":
            return Feedback.from_answers(np.where(thinned, 1, np.nan), "checker")
        case "complete tags":
            return Feedback.from_tags(Y)
        case "thinned tags":
            return Feedback.from_tags(thinned)
        case "one tag":
            return Feedback.from_tags(keep_one(Y, rng))
        case "comparisons":
            pairs = sample_comparisons(Y, min(q - 1, rng.choice([1, 6])), random_state=rng)
            said = Feedback.from_comparisons(pairs, annotators="comparer")
            return replace(said, n_labels=q)
    first, second = rng.choice(["checks", "thinned tags", "comparisons"], 2, replace=False)
    return draw_answers(first, Y, rng) + draw_answers(second, Y, rng)


def near_copies(X: Any, rows: np.ndarray, rng: Rng) -> Any:
    """Those rows, with each value moved by a millionth to a tenth of its column's spread."""
    jitter = 10 ** rng.uniform(-6, -1)
    if scipy.sparse.issparse(X):
        copies = X[rows].astype(float)
        copies.data *= 1 + jitter * rng.normal(size=copies.nnz)
        return copies
    is_number = (X != 0).mean(0) > 0.9
    return X[rows] + jitter * is_number * X.std(0) * rng.normal(size=X[rows].shape)


def draw(seed: int, most: int = 10_000, real: Any = None) -> Task:
    """A task of 20 to ``most`` items. With ``real`` features, the causes are mixtures of them."""
    rng = np.random.default_rng(seed)
    labels, features, answers = (str(rng.choice(kinds)) for kinds in (LABELS, FEATURES, ANSWERS))
    most = min(most, 500) if features == "wide" else most
    if real is None:
        n = round(20 * (most / 20) ** rng.random())
        X, causes = draw_features(features, n, rng)
    else:
        n = round(20 * (real.shape[0] / 40) ** rng.random())
        features = "real"
        X = real[rng.permutation(real.shape[0])]
        causes = scale(X @ rng.normal(size=(X.shape[1], CAUSES)))
    Y = draw_labels(labels, causes, rng)
    Y[0, 0] = 1  # So that there is something to tag.
    rows = np.arange(n)
    train = X[rows]
    if features == "copies":  # Each copy has answers of its own.
        rows = rng.integers(max(10, n // rng.choice([2, 5])), size=n)
        rows[0] = 0
        train = near_copies(X, rows, rng)
    about = {"labels": labels, "features": features, "answers": answers, "items": n}
    return Task(train, draw_answers(answers, Y[rows], rng), Y[rows], X[n:], Y[n:], about)
