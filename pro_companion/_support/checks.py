"""Turning what callers pass into checked tensors, with errors that say what to mend."""

from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

Seed = int | Sequence[int] | np.random.Generator | None
"""What ``numpy.random.default_rng`` takes."""


def as_tensor(values: Any, name: str) -> Tensor:
    """A tensor from a tensor, array, data frame, sparse matrix or nested list of numbers."""
    if isinstance(values, Tensor):
        return values if values.layout == torch.strided else values.to_dense()
    try:
        array = values.toarray() if scipy.sparse.issparse(values) else np.asarray(values)
        if array.dtype.kind not in "bif" and array.dtype != np.uint8:
            array = array.astype(np.int64 if array.dtype.kind == "u" else np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))


def as_labels(labels: Any, name: str = "Y") -> Tensor:
    """An (n, q) boolean tensor from labels coded 0/1, -1/+1 or False/True."""
    values = as_tensor(labels, name)
    if values.ndim != 2 or 0 in values.shape:
        raise ValueError(
            f"{name} must have shape (examples, labels) with at least one of each, "
            f"not {tuple(values.shape)}."
        )
    if values.dtype == torch.bool:
        return values
    relevant = values == 1
    absent = -1 if values.min() < 0 else 0
    if not (relevant | (values == absent)).all():
        found = np.unique(values.detach().cpu().double().numpy())
        shown = ", ".join(f"{v:g}" for v in found[:8]) + (", ..." if len(found) > 8 else "")
        raise ValueError(f"{name} must be coded 0/1, -1/+1 or False/True, but it holds {shown}.")
    return relevant


def as_comparisons(
    comparisons: Any,
    n_labels: int | None = None,
    place: Callable[[int, int], tuple[int, int]] = lambda row, slot: (row, slot),
) -> Tensor:
    """An (n, K, 2) integer tensor of (winner, loser), in which (-1, -1) pads.

    ``place`` turns a row and a slot into those that the caller knows, for an error's message.
    """
    if is_dataclass(comparisons):
        raise ValueError("comparisons is a whole table. Pass its array: table.comparisons.")
    pairs = as_tensor(comparisons, "comparisons")
    if pairs.ndim != 3 or pairs.shape[2] != 2:
        raise ValueError(
            "comparisons must have shape (examples, K, 2), each pair being (winner, loser), "
            f"not {tuple(pairs.shape)}. Pad short rows with (-1, -1)."
        )

    def refuse(bad: Tensor, reason: str) -> None:
        if bad.any():
            row, slot = bad.nonzero()[0].tolist()
            where = "comparisons[{}, {}]".format(*place(row, slot))
            raise ValueError(f"{where} is {pairs[row, slot].tolist()}: {reason}")

    if pairs.is_floating_point():
        refuse((pairs % 1 != 0).any(-1), "labels are whole numbers; pad with (-1, -1), not NaN.")
    pairs = pairs.long()
    real = (pairs != -1).any(-1)
    refuse(real & (pairs < 0).any(-1), "labels count from 0, and only (-1, -1) pads.")
    if n_labels is not None:
        refuse((pairs >= n_labels).any(-1), f"with {n_labels} labels the last is {n_labels - 1}.")
    refuse(real & (pairs[..., 0] == pairs[..., 1]), "a label is compared with itself; remove it.")
    return pairs


def as_probabilities(values: Any, n_labels: int, name: str) -> Tensor:
    """One probability a label, in float64, from that many numbers or from a single one."""
    p = as_tensor(values, name).double()
    if p.shape not in ((), (n_labels,)):
        raise ValueError(
            f"{name} must be one number, or one for each of the {n_labels} labels, "
            f"not of shape {tuple(p.shape)}."
        )
    outside = ~((p >= 0) & (p <= 1))
    if outside.any():
        raise ValueError(f"{name} must lie in [0, 1], but it holds {p[outside][0].item():g}.")
    return p.expand(n_labels)


def check_count(value: Any, name: str, low: int, high: int | None = None) -> None:
    """Refuse anything but a whole number from ``low`` to ``high``."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or value < low or (high is not None and value > high):
        span = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}.")


def check_scores(scores: Any, n_examples: int, other: str) -> None:
    """Refuse anything but a floating-point tensor with a row for each row of ``other``."""
    if not isinstance(scores, Tensor) or not scores.is_floating_point() or scores.ndim != 2:
        raise ValueError("scores must be a floating-point tensor of shape (examples, labels).")
    if len(scores) != n_examples:
        raise ValueError(f"scores has {len(scores)} rows but {other} has {n_examples}.")
