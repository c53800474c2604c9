"""Checking what an estimator is given, and matching it up by name."""

import os
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from PIL import Image
from sklearn.utils import check_array
from torch import Tensor

from .._support.checks import as_probabilities, as_tensor
from .._support.names import column_names, index_of, places
from .._support.notices import warn
from ..datasets.base import Dataset
from ..encoders.maps import Matrix
from ..feedback import Feedback, Kind
from ..feedback.items import Items, listed
from ..feedback.matching import matched
from ..feedback.merging import unrepeated


def _from_torch(X: Tensor) -> Matrix:
    X = X.detach().cpu()
    X = X if X.dtype == torch.float64 else X.float()
    if X.layout == torch.strided:
        return X.numpy()
    X = X.to_sparse_coo().coalesce()
    return scipy.sparse.csr_array((X.values().numpy(), tuple(X.indices().numpy())), tuple(X.shape))


def feature_matrix(X: object) -> Matrix:
    """A finite float array, or a CSR matrix with no repeated entry. Floats are not copied."""
    if isinstance(X, Dataset):
        raise ValueError("X is a whole data set. Pass its features: data.X.")
    X = _from_torch(X) if isinstance(X, Tensor) else X
    values = listed(X) or [None]
    if np.ndim(values[0]) == 1 and not isinstance(X, list):  # A column of vectors.
        X = values
    if isinstance(values[0], str | os.PathLike | Image.Image):
        raise ValueError(
            "X holds texts, paths or images, not features. To learn from those, name an encoder: "
            "LabelRanker(encoder='sentence-transformers/all-MiniLM-L6-v2') for texts, or "
            "encoder='google/siglip-base-patch16-224' for the paths of photographs."
        )
    try:
        matrix = check_array(X, "csr", dtype=[np.float64, np.float32], input_name="X")
    except ValueError as error:
        if "NaN" not in str(error):
            raise
        matrix = check_array(X, "csr", ensure_all_finite=False)
        row, column = (where[0] for where in (matrix != matrix).nonzero())
        raise ValueError(
            f"X[{row}, {column}] is NaN. Fill in missing values first, for instance with "
            "scikit-learn's SimpleImputer."
        ) from None
    if scipy.sparse.issparse(matrix) and not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def checked(feedback: object) -> Feedback:
    """The feedback, if it is one."""
    if not isinstance(feedback, Feedback):
        raise ValueError(
            f"feedback must be a Feedback, not a {type(feedback).__name__}. Make one with "
            "Feedback.from_tags, from_answers or from_comparisons, or with read_feedback."
        )
    return feedback


def items_of(X: object, feedback: Feedback | None = None) -> Items:
    """The rows of ``X``. Features without ids take any that the feedback has, in X's order."""
    values = listed(X)
    if values and any(isinstance(value, str | os.PathLike) for value in values):
        return Items(len(values), index_of(X), values, partial(feature_matrix, X))
    matrix = feature_matrix(X)
    items = Items(matrix.shape[0], index_of(X), None, lambda: matrix)
    if feedback and feedback.in_order and len(feedback.items or ()) == items.n and not items.ids:
        return replace(items, index=pd.Index(feedback.items))
    return items


def for_rows(feedback: Feedback, items: Items, method: str = "auto") -> Feedback:
    """The feedback in the order of the items. A named method takes every answer as it stands."""
    found = matched(feedback, items)
    if method != "auto":
        return found
    if feedback.origin is not None:
        is_asked = np.array([bool(origin and origin.key) for origin in feedback.origin], bool)
        if is_asked[found.kind == Kind.NO].all() and (found.kind == Kind.NO).any():
            # A sheet's noes must not hide that the other answers are only yeses.
            found = found.as_tags((found.kind == Kind.YES) & ~is_asked)
    return found.only(unrepeated(found)) if found.annotator_names else found


def score_matrix(scores: object, name: str, items: Items, labels: list[str]) -> np.ndarray:
    """Finite scores of shape (n, q). A table's columns and rows are matched by name."""
    tensor = as_tensor(scores, name).detach().cpu()
    values = (tensor if tensor.dtype == torch.float64 else tensor.float()).numpy()
    if values.shape != (items.n, len(labels)):
        raise ValueError(
            f"{name} must have a row for each item and a column for each label, "
            f"{items.n, len(labels)}, not {values.shape}."
        )
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise ValueError(f"{name}[{row}, {column}] is {values[row, column]}. Give finite scores.")
    if (columns := column_names(scores)) and labels != list(map(str, range(len(labels)))):
        values = values[:, places(labels, columns, "The labels", f"Name {name}' columns alike.")]
    if (index := index_of(scores)) is None:
        return values
    rows = matched(Feedback.from_tags(pd.DataFrame(True, index, [0])), items, name).item
    if len(np.unique(rows)) < items.n:
        raise ValueError(f"{name} has two rows for one item. Give it the index of X.")
    return values[np.argsort(rows)]


def named_values(values: object) -> dict[str, float]:
    """The entries of a dictionary, or of a pandas series whose index is not just 0, 1, 2..."""
    if not hasattr(values, "items") or isinstance(getattr(values, "index", 0), pd.RangeIndex):
        return {}
    return {str(name): value for name, value in values.items()}


def stated(values: object, name: str, feedback: Feedback) -> Tensor | None:
    """A prior or a propensity for each label, from one number, a list, or values by name."""
    if values is None:
        return None
    labels = feedback.names
    if by_name := named_values(values):
        found = places(labels, list(by_name), "The labels", f"Give each a value in {name}.")
        values = np.array(list(by_name.values()))[found]
    shares = as_probabilities(values, len(labels), name).cpu()
    tagged = np.unique(feedback.label[feedback.kind == Kind.TAG])
    for j in tagged[shares.numpy()[tagged] == 0][:1]:
        raise ValueError(f"{name} is 0 for {labels[j]!r}, but that tag is given.")
    return shares


def warn_of_low_prior(prior: np.ndarray, feedback: Feedback) -> None:
    """Warn if a label is tagged more often than its prior allows, even with luck."""
    rates = feedback.tag_rates()
    # Of q labels that are always tagged, luck seldom puts one further above its prior than this.
    errors = 1 + np.sqrt(2 * np.log(len(prior)))
    low = np.flatnonzero(rates > prior + errors * np.sqrt(prior * (1 - prior) / len(feedback)))
    for j in low[:1]:
        warn(
            f"prior is {prior[j]:.3g} for {feedback.names[j]!r}, but {rates[j]:.3g} of the items "
            f"have that tag. {len(low)} label(s) are like this, and are taken to be always tagged. "
            "Raise the prior, or leave it out."
        )
