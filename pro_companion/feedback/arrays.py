"""The answers in arrays and ragged lists, as columns with an entry for each."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import torch

from .._support import limits
from .._support.checks import as_comparisons, as_labels, as_tensor


def tags(observed: Any) -> tuple[Any, ...]:
    """The shape of a table of tags, and each tag's item and label."""
    if scipy.sparse.issparse(observed) and (table := scipy.sparse.csr_array(observed)).min() >= 0:
        as_labels(np.append(table.data, 0)[None], "observed")
        return table.shape, *table.nonzero()
    if len(shape := getattr(observed, "shape", ())) == 2:
        limits.check_labels("observed", *shape)
    table = as_labels(observed, "observed").cpu().numpy()
    return table.shape, *table.nonzero()


def checks(yes_no: Any) -> np.ndarray:
    """A table of 1, 0 and NaN."""
    if scipy.sparse.issparse(yes_no):
        raise ValueError("yes_no is sparse, so 'no' and 'not asked' look alike. Use NaN.")
    if isinstance(yes_no, pd.DataFrame | np.ndarray | list):
        with suppress(ValueError, TypeError):  # The next line names the fault.
            yes_no = np.where(pd.isna(np.asarray(yes_no)), np.nan, yes_no).astype(float)
    table = as_tensor(yes_no, "yes_no").cpu().double().numpy()
    if table.ndim != 2:
        raise ValueError(f"yes_no must have shape (items, labels), not {table.shape}.")
    for i, j in np.argwhere((table != 0) & (table != 1) & ~np.isnan(table))[:1]:
        raise ValueError(
            f"yes_no[{i}, {j}] is {table[i, j]:g}. Write 1 for yes, 0 for no, and NaN where nobody "
            "was asked."
        )
    return table


def pairs(comparisons: Any, n_labels: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each comparison's item, slot and (winner, loser). Ragged lists are never padded."""
    listed = isinstance(comparisons, list | tuple)
    if not listed or not all(hasattr(row, "__len__") for row in comparisons):
        padded = as_comparisons(comparisons, n_labels).cpu().numpy()
        item, slot = np.nonzero(padded[..., 0] >= 0)
        return item, slot, padded[item, slot]
    counts = np.array(lengths(comparisons), np.int64)
    item = np.repeat(np.arange(len(counts)), counts)
    slot = np.arange(len(item)) - (counts.cumsum() - counts)[item]
    flat = [pair for row in comparisons for pair in row]
    table = as_tensor(flat, "comparisons") if flat else torch.empty(0, 2)
    found = as_comparisons(table[:, None], n_labels, lambda at, _: (item[at], slot[at])).numpy()
    real = found[:, 0, 0] >= 0
    return item[real], slot[real], found[real, 0]


def lengths(table: Any) -> list[int]:
    """The length of each row of an array or of ragged lists; -1 for a row that is one value."""
    if isinstance(table, list | tuple):
        return [len(row) if hasattr(row, "__len__") else -1 for row in table]
    shape = (*np.shape(table), -1, -1)
    return [shape[1]] * shape[0]


def entries(table: Any, name: str, n: int, item: np.ndarray, column: np.ndarray) -> np.ndarray:
    """``table[item, column]``, from an array or ragged lists; or ``table[item]`` if it is flat."""
    table = table.cpu() if isinstance(table, torch.Tensor) else table
    rows = table if isinstance(table, list | tuple) else np.asarray(table)
    with suppress(IndexError, TypeError):
        if len(rows) == n and (not n or not np.ndim(rows[0])):
            return np.asarray(rows, object)[item]
        if len(rows) == n and isinstance(rows, np.ndarray) and rows.ndim == 2:
            return rows[item, column]
        if len(rows) == n:
            return np.array([rows[i][k] for i, k in zip(item, column, strict=True)], object)
    raise ValueError(f"{name} must have a row for each of the {n} items, and each answer's entry.")
