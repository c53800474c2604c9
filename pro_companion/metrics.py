"""How good a ranking is, given the true labels. See :doc:`/book/ranking`.

``Y`` is (n, q), coded 0/1, -1/+1 or False/True, and ``scores`` has the same shape. No result
depends on the order of the columns. An example that does not define a metric is left out of it.

NaN in ``Y`` means "not known". Such a label is taken out of its example, which is then measured on
the labels that remain. So coverage and average precision look better when fewer labels are known:
compare them only between models, on the same ``Y``. The ranking loss has no such drift, provided
that the known labels were chosen without regard to the scores.

Where two data frames both name their columns, or their rows, those are matched by name.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ._support.checks import as_labels, as_tensor, check_count
from ._support.names import column_names, distinct, index_of, places, rows_by_id

__all__ = ["average_precision", "coverage", "hamming_loss", "ranking_loss"]

_CHUNK = 2**19  # Label pairs compared at a time.


class PerExample(NamedTuple):
    """Each metric for each example, and NaN where the example does not define it."""

    ranking_loss: Tensor
    coverage: Tensor
    average_precision: Tensor


def ranking_loss(Y: object, scores: object) -> float:
    """The share of (relevant, irrelevant) pairs in the wrong order; a tie counts 1/2.

    It is averaged over the examples that have both kinds of label. Lower is better.

    Parameters
    ----------
    Y
        The true labels, of shape (n, q), with NaN where one is not known.
    scores
        Of the same shape. A higher score ranks a label earlier.
    """
    return _mean(per_example(Y, scores), "ranking_loss")


def coverage(Y: object, scores: object) -> float:
    """The worst rank of a relevant label, minus 1; tied labels all take their worst rank.

    It is averaged over the examples that have a relevant label. Lower is better.

    Parameters
    ----------
    Y, scores
        As for :func:`ranking_loss`. Ranks are counted among the known labels.
    """
    return _mean(per_example(Y, scores), "coverage")


def average_precision(Y: object, scores: object) -> float:
    """The share of relevant labels among those ranked at or above each relevant label.

    It is averaged within each example that has a relevant label, then over those examples.
    Higher is better.

    Parameters
    ----------
    Y, scores
        As for :func:`ranking_loss`. The share is taken among the known labels.
    """
    return _mean(per_example(Y, scores), "average_precision")


def hamming_loss(Y: object, predicted: object) -> float:
    """The share of the known (example, label) cells in which ``predicted`` differs from ``Y``.

    Parameters
    ----------
    Y
        The true labels, of shape (n, q), with NaN where one is not known.
    predicted
        Of the same shape, coded 0/1, -1/+1 or False/True.
    """
    guess = as_labels(_in_order_of(Y, predicted, "predicted"), "predicted")
    relevant, known = _truth(Y, guess, "predicted")
    if not known.any():
        raise ValueError("hamming_loss is undefined: no label of Y is known.")
    wrong = (relevant != guess) & known
    return wrong.count_nonzero().item() / known.count_nonzero().item()


def top_labels(scores: Tensor, k: int) -> Tensor:
    """Flag each row's ``k`` best labels. Labels that tie across the cut are all left out."""
    check_count(k, "top_k", 1)
    if k >= scores.shape[-1]:
        return torch.ones_like(scores, dtype=torch.bool)
    return scores > scores.topk(k + 1).values[..., -1:]


def evaluate(Y: object, scores: Tensor, top_k: int) -> dict[str, float]:
    """All four metrics in one pass. The Hamming loss is that of the ``top_k`` labels."""
    each = per_example(Y, scores)
    ranked = {metric: _mean(each, metric) for metric in each._fields}
    return ranked | {"hamming_loss": hamming_loss(Y, top_labels(scores, top_k))}


def per_example(Y: object, values: object) -> PerExample:
    """The three measures of order, before they are averaged over the examples."""
    scores = _in_order_of(Y, values, "scores").detach()
    relevant, known = _truth(Y, scores, "scores")
    if scores.isnan().any():
        row, column = scores.isnan().nonzero()[0].tolist()
        raise ValueError(f"scores[{row}, {column}] is NaN, so the labels have no order.")
    irrelevant = known & ~relevant
    n, q = scores.shape
    wrong, worst, precision = scores.new_zeros((3, n), dtype=torch.float64)
    # Each relevant label is set against every label of its example.
    for chunk in relevant.nonzero().split(max(1, _CHUNK // q)):
        row, label = chunk.unbind(1)
        own = scores[row, label][:, None]
        others = scores.index_select(0, row)
        is_irrelevant = irrelevant.index_select(0, row)
        level_or_above = others >= own
        rank = _count(level_or_above & known.index_select(0, row))
        intruders = _count(level_or_above & is_irrelevant)
        strictly_above = _count((others > own) & is_irrelevant)
        wrong.index_add_(0, row, (intruders + strictly_above) / 2)
        precision.index_add_(0, row, 1 - intruders / rank)
        worst.scatter_reduce_(0, row, rank, "amax")
    n_relevant = _count(relevant)
    return PerExample(
        ranking_loss=wrong / (n_relevant * _count(irrelevant)),
        coverage=torch.where(n_relevant > 0, worst - 1, torch.nan),
        average_precision=precision / n_relevant,
    )


def _count(flags: Tensor) -> Tensor:
    return flags.sum(1, dtype=torch.int32).double()


def _mean(each: PerExample, metric: str) -> float:
    values = getattr(each, metric)
    if values.isnan().all():
        needs = "a relevant and an irrelevant" if metric == "ranking_loss" else "a relevant"
        raise ValueError(f"{metric} is undefined: no row of Y has {needs} label.")
    return values.nanmean().item()


def _truth(Y: object, other: Tensor, name: str) -> tuple[Tensor, Tensor]:
    """Which labels are relevant, and which are known, on the device of ``other``."""
    if isinstance(Y, np.ma.MaskedArray):
        Y = np.ma.filled(Y.astype(float), np.nan)
    elif isinstance(Y, pd.DataFrame) and Y.isna().any(axis=None):
        Y = Y.astype(object).where(Y.notna(), np.nan)  # pd.NA is not a number.
    values = as_tensor(Y, "Y")
    known = ~values.isnan()
    relevant = as_labels(values.masked_fill(~known, 1)) & known
    if other.shape != values.shape:
        raise ValueError(f"Y has shape {tuple(values.shape)} but {name} has {tuple(other.shape)}.")
    return relevant.to(other.device), known.to(other.device)


def _in_order_of(Y: object, other: object, name: str) -> Tensor:
    """``other`` with its columns and rows in the order of ``Y``'s, where both name them."""
    values = as_tensor(other, name)
    ours = column_names(Y)
    theirs = column_names(other)
    if ours and theirs and ours != theirs and len(ours) == len(theirs):
        remedy = f"Name those of {name} alike, or pass arrays to go by position."
        values = values[:, places(distinct(ours, "Y's columns"), theirs, "Y's columns", remedy)]
    rows = rows_by_id(index_of(Y), index_of(other), "Y")
    return values if rows is None else values[rows]
