"""Where answers meet ``X``: an exact match, or an error. See :doc:`/book/file-formats`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._support.names import rows_by_id, show
from .items import Items
from .table import Feedback


def matched(feedback: Feedback, items: Items, name: str = "the feedback") -> Feedback:
    """The same answers, with a row for each of the items.

    An item is known by its sheet's key; else by its id, text or path; and only if the items have
    no ids, by its row's number.
    """
    places = _places(feedback, items, name)
    rows = _by_origin(feedback, items, places[feedback.item])
    if (rows < 0).any():
        raise _not_found(feedback, items, np.unique(feedback.item[rows < 0]), name)
    is_in_place = np.array_equal(places, np.arange(items.n))
    ids = feedback.items if is_in_place and feedback.items != items.texts else items.ids
    placed = feedback.at_rows(places, items.n)
    return replace(placed, item=rows, items=feedback.items and ids, origin=None)


def _places(feedback: Feedback, items: Items, name: str) -> np.ndarray:
    """The row of each of the feedback's items, as the table as a whole has it; or -1."""
    own = np.arange(len(feedback))
    if feedback.items == items.texts is not None or (
        feedback.index is not None and feedback.index.equals(items.index)
    ):
        return own
    if feedback.items is not None:
        rows = items.rows(feedback.items)
        if not feedback.in_order or rows.min(initial=0) >= 0:
            return rows
        # items= has stated the order. An index of numbers may be only what a split has left.
        if rows.max() >= 0 or (items.ids and items.index.inferred_type == "string"):  # type: ignore[union-attr]
            raise _not_found(feedback, items, np.flatnonzero(rows < 0), name)
    elif feedback.more_rows:
        return items.rows(list(map(str, own))) if items.ids else np.where(own < items.n, own, -1)
    elif (by_id := rows_by_id(feedback.index, items.index, name)) is not None:
        return by_id
    return own if len(own) == items.n else np.full(len(own), -1)


def _by_origin(feedback: Feedback, items: Items, expected: np.ndarray) -> np.ndarray:
    """Each answer's row, once its own key, number and text have had their say."""
    if feedback.origin is None:
        return expected
    codes, origins = pd.factorize(feedback.origin)
    cases, case = np.unique(codes * (items.n + 1) + expected + 1, return_inverse=True)
    codes, expected = np.divmod(cases, items.n + 1)
    expected -= 1
    rows = expected.copy()
    rows[codes >= 0] = list(map(items.row, origins[codes[codes >= 0]], expected[codes >= 0]))
    has_moved = ((rows >= 0) & (expected >= 0) & (rows != expected)).any()
    for at in np.flatnonzero((rows < 0) & (codes >= 0)):
        origin = origins[codes[at]]
        is_new_text = origin.shown and items.texts and (feedback.items or not origin.key)
        if origin.is_settled and expected[at] >= 0 and not (has_moved or is_new_text):
            rows[at] = expected[at]
        elif origin.key or (origin.shown and items.texts):
            remedy = (
                "or delete the column 'key'" if origin.key else "or name that column in ignore="
            )
            raise ValueError(
                f"The item {show([origin.shown or origin.key])} is not found, or has changed. Give "
                "the items that were asked about, with their ids as the index if they had any; or "
                f"delete its answers. If no row has moved, say so with items=len(X), {remedy}."
            )
    return rows[case]


def _not_found(feedback: Feedback, items: Items, lost: np.ndarray, name: str) -> ValueError:
    if feedback.items is None and not feedback.more_rows and len(feedback) != items.n:
        return ValueError(f"X has {items.n} rows but {name} has {len(feedback)}: give a row each.")
    names = [str(row) if feedback.items is None else feedback.items[row] for row in lost]
    known = f"items are {show(known)}" if (known := items.ids or items.texts) else None
    names.sort(key=str.isdecimal)  # A mistyped number makes ids of them all, so show it first.
    return ValueError(
        f"{len(names):,} item(s) of {name} are not found: {show(names)}. X's "
        f"{known or f'{items.n} rows have no ids'}. A file's name must fit just one path. Give X "
        "its ids as its index, or list them in its order with items=ids. For rows' numbers give "
        "items=len(X), or pass an array."
    )
