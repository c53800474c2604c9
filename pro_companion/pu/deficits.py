"""Simulated deletion of relevant labels. See :doc:`/book/deleted-labels`."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from .._support.checks import Seed, as_labels

MAX_UNEVEN_RATE = 0.95  # So that every label keeps some of its tags.


def uneven_rates(counts: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Rates ``min(0.95, scale * w)``, w from a flat Dirichlet, that delete ``rate`` in all."""
    w = rng.dirichlet(np.ones(len(counts)))

    def rates(scale: float) -> np.ndarray:
        return np.minimum(MAX_UNEVEN_RATE, scale * w)

    def excess(scale: float) -> float:
        return counts @ (rates(scale) - rate)

    return rates(brentq(excess, 0, 1 / w.min()))


def drop_labels(
    Y: ArrayLike, rate: float, *, uneven: bool = False, random_state: Seed = None
) -> np.ndarray:
    """Simulate incomplete tagging, by deleting relevant labels at random.

    See :doc:`/book/deleted-labels`.

    Parameters
    ----------
    Y
        The true labels, of shape (n, q).
    rate
        The expected share of all relevant labels that is deleted.
    uneven
        If true, each label has its own random deletion rate, of at most 0.95.
    random_state
        A seed or a NumPy generator.

    Returns
    -------
    numpy.ndarray
        The tags that are left, of shape (n, q), as 0/1.
    """
    relevant = as_labels(Y).cpu().numpy()
    most = MAX_UNEVEN_RATE if uneven else 1
    if not (isinstance(rate, Real) and 0 <= rate <= most):
        raise ValueError(f"rate must be a share from 0 to {most}, not {rate!r}.")
    rng = np.random.default_rng(random_state)
    counts = relevant.sum(0)
    rates = uneven_rates(counts, rate, rng) if uneven else np.full(len(counts), rate)
    row, label = relevant.nonzero()
    observed = np.zeros(relevant.shape, dtype=np.int8)
    observed[row, label] = rng.random(len(row)) >= rates[label]
    return observed


def keep_one(Y: ArrayLike, random_state: Seed = None) -> np.ndarray:
    """One relevant label of each example, drawn at random, as 0/1: the single-positive setting."""
    relevant = as_labels(Y).cpu().numpy()
    keys = relevant * np.random.default_rng(random_state).random(relevant.shape)
    return (relevant & (keys == keys.max(1, keepdims=True))).astype(np.int8)
