"""Tables of features and labels, one row an example. See :doc:`/book/file-formats`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._support.names import show
from . import meanings
from .columns import LoadedDataset, select
from .numerals import read_numbers
from .tables import Table
from .tags import LabelOptions, flag_matrix, tag_columns, tag_matrix

_COUNTING_ROWS = 5  # Fewer rows than this may rise by one by chance.


def read_spreadsheet(
    table: Table,
    ids: list[int],
    features: Sequence[str] | range | None,
    decimal: str | None,
    options: LabelOptions,
) -> LoadedDataset:
    """Read a table whose columns are features, labels and perhaps ids, the best first."""
    path = table.path
    header = table.header
    skipped = {*ids, *options.ignored}
    rest = [j for j, name in enumerate(header) if name and j not in skipped]
    chosen = lists = tag_columns(table, rest, options)
    if not lists:
        wanted = options.names if options.labels is None else options.labels
        chosen = [
            rest[j] for j in select(path, [header[j] for j in rest], wanted, table.header_doubt)
        ]
    free = sorted(set(rest) - set(chosen))
    columns = free if features is None else select(path, header, features)
    # Last cells of tags may be left off, as when an example has none.
    required = 1 + max(set(range(len(header))) - set(lists), default=0)
    items = [cells[ids[0]] for _, cells in table.rows(required)] if ids else []
    if items and re.fullmatch(r"(grand )?totals?:?|sum|average", items[-1].lower()):
        raise ValueError(f"{path}: the last row, {items[-1]!r}, is a summary. Delete or rename it.")
    is_long = len(set(filter(None, items))) < sum(map(bool, items))

    if lists:
        unclaimed = set(free) - set(() if features is None else columns)
        answers = meanings.answer_column(table, unclaimed, is_long)
        if answers is not None and not meanings.holds_answers(table.written(answers)):
            answers = None
        Y, names = tag_matrix(table, lists, answers, options)
        columns = [j for j in columns if j != answers]
        doubted = unclaimed - {answers} if Y.sum(1).max() < 2 else ()
        for j, written in meanings.unread(table, doubted).items():
            if meanings.may_deny_tags(header[j], written, False):
                raise meanings.doubt(table, j)
    X = read_numbers(table, required, columns, decimal)
    if not lists:
        Y = flag_matrix(table, chosen, options.coding)
        names = [header[j] for j in chosen]
    if not lists and options.labels is None and options.names is None:
        _refuse_flags(table, X, columns)
    if features is None and not ids and columns[:1] == [0]:
        _refuse_numbered_rows(table, X[:, 0])
    id_column = header[ids[0]] if ids else ""
    feature_names = [header[j] for j in columns]
    data = LoadedDataset(X, Y, names, feature_names, items if any(items) else [], id_column)
    return _merged(data) if is_long and lists else data


def _merged(data: LoadedDataset) -> LoadedDataset:
    """One example for each id, if its rows have the same features and only spread its tags."""
    first: dict[str | int, int] = {}
    leader = np.array([first.setdefault(item or i, i) for i, item in enumerate(data.items)])
    are_copies = np.array_equal(data.Y, data.Y[leader])  # They may be meant as weights.
    if are_copies or not np.array_equal(data.X, data.X[leader], equal_nan=True):
        return data
    Y = data.Y.copy()
    np.maximum.at(Y, leader, data.Y)
    kept = list(first.values())
    return replace(data, X=data.X[kept], Y=Y[kept], items=[data.items[i] for i in kept])


def _refuse_flags(table: Table, X: np.ndarray, columns: list[int]) -> None:
    flags = (np.isin(X, (0, 1, -1)) | np.isnan(X)).all(axis=0)
    if suspects := [table.header[j] for j, flag in zip(columns, flags, strict=True) if flag]:
        raise ValueError(
            f"{table.path}: are {show(suspects)} labels or features? Give labels=: a list of "
            "names, n for the first n columns, -n for the last n, or 0 if there are none."
        )


def _refuse_numbered_rows(table: Table, values: np.ndarray) -> None:
    """Refuse a first column that counts the rows, or has numbers like 007, as a feature."""
    padded = any(re.fullmatch(r"0\d+", cells[0]) for cells in table.top)
    if padded or (len(values) >= _COUNTING_ROWS and (np.diff(values) == 1).all()):
        raise ValueError(
            f"{table.path}: {show(table.header[:1])} looks like ids. Name it with item=, or, if it "
            "is a feature, list it with the others in features=."
        )
