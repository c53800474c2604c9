"""Generated features, deletions and splits. See :doc:`/book/experiments-pu`."""

import numpy as np
from scipy.stats import poisson
from sklearn.preprocessing import normalize

from ...datasets.base import Dataset
from ...pu.deficits import MAX_UNEVEN_RATE

LEAST_ACCEPTED = 1e-4  # If fewer draws than this share are in range, redrawing takes too long.


def split(X: np.ndarray, Y: np.ndarray, n_train: int) -> tuple[Dataset, Dataset]:
    """The first ``n_train`` rows, and the rest."""
    names = [f"class {j}" for j in range(Y.shape[1])]
    return Dataset(X[:n_train], Y[:n_train], names), Dataset(X[n_train:], Y[n_train:], names)


def two_to_one(n: int) -> list[np.ndarray]:
    """The training rows and the test rows of a set that has no official split."""
    # RandomState, unlike default_rng, promises the same stream in every version of NumPy.
    return list(map(np.sort, np.split(np.random.RandomState(0).permutation(n), [2 * n // 3])))


def synthetic(
    classes: int = 40,
    labels: float = 4,
    features: int = 100,
    n: int = 10_000,
    seed: int = 0,
    words: int = 500,
    prominence: float = 0,
) -> tuple[Dataset, Dataset]:
    """The PU paper's synthetic set: 80% of ``n`` examples for training, and 20% for testing.

    An example has Poisson(``labels``) distinct classes, redrawn until from 1 to ``classes``, and
    taken in proportion to uniformly drawn weights, as in ``make_multilabel_classification``. Its
    features count Poisson(``words``) words, and have length 1. Each word comes from one of its
    classes, and each class has uniformly drawn weights for the ``features`` distinct words.

    In the paper an example's classes supply words equally. With a ``prominence``, their shares are
    log-normal, with that standard deviation of the logarithm.
    """
    if not poisson.cdf(classes, labels) - poisson.pmf(0, labels) >= LEAST_ACCEPTED:
        raise ValueError(f"labels must be above 0 and no more than classes={classes}: {labels}.")
    rng = np.random.default_rng(seed)
    counts = np.zeros(n, dtype=int)
    while (redraw := (counts < 1) | (counts > classes)).any():
        counts[redraw] = rng.poisson(labels, redraw.sum())
    arrival = rng.exponential(size=(n, classes)) / rng.random(classes)
    Y = (arrival.argsort(1).argsort(1) < counts[:, None]).astype(np.int8)
    topics = normalize(rng.random((classes, features)), "l1").astype(np.float32)
    shares = Y * rng.lognormal(0, prominence, Y.shape) if prominence else Y
    mix = normalize(shares.astype(np.float32) @ topics, "l1")
    # A Poisson number of multinomial draws gives independent Poisson counts.
    X = normalize(rng.poisson(words * mix).astype(np.float32))
    return split(X, Y, n * 4 // 5)


def multinomial_tags(Y: np.ndarray, deficit: float, rng: np.random.Generator) -> np.ndarray:
    """The paper's three steps: a total to delete, each class's part of it, and which examples.

    The multinomial's parameters are ours: each class's count, times a draw from a flat Dirichlet.
    A class loses at most 95% of its labels, and the excess is drawn again among the others.
    """
    counts = Y.sum(0)
    most = (MAX_UNEVEN_RATE * counts).astype(int)
    total = min(round(deficit * counts.sum()), most.sum())
    weights = counts * rng.dirichlet(np.ones(len(counts)))
    lost = np.zeros_like(most)
    while left := total - lost.sum():
        chances = weights * (lost < most)
        lost = np.minimum(most, lost + rng.multinomial(left, chances / chances.sum()))
    place = np.where(Y, rng.random(Y.shape), np.inf).argsort(0).argsort(0)
    return (Y > 0) & (place >= lost)


def case_control_tags(Y: np.ndarray, deficit: float, rng: np.random.Generator) -> np.ndarray:
    """At most one tag an example: each relevant label, with chance ``1 - deficit``; or all at 0."""
    if not deficit:
        return Y > 0
    n, q = Y.shape
    if round(q * (1 - deficit), 9) > 1:
        raise ValueError(f"With at most one tag of {q}, deficit must be at least 1 - 1/{q}.")
    asked = rng.random((n, 1)) // (1 - deficit)
    return (Y > 0) & (asked == np.arange(q))
