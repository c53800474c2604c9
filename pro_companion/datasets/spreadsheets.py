"""Tables of features and labels, one row an example. See :doc:`/book/file-formats`."""

import math
import re
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._support import limits
from .._support.names import show
from . import meanings
from .columns import MISSING_WORDS, LoadedDataset, select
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


_WORDS = dict.fromkeys(MISSING_WORDS, math.nan) | {"true": 1.0, "false": 0.0}
_NUMERAL = re.compile(r"[-+\u2212]?[.,]?\d[-+\u2212\d.,eE'\u2019\s]*")


def read_numbers(
    table: Table, required: int, columns: list[int], decimal: str | None
) -> np.ndarray:
    """These columns as floats, with NaN for a missing value."""
    decimal = decimal or _decimal_mark(table, required, columns)
    grouping = re.escape(",.".replace(decimal, "")) + "' \u00a0\u202f\u2019"
    grouped = re.compile(rf"[+-]?[1-9]\d{{0,2}}([{grouping}]\d{{3}})+([{decimal}]\d*)?")

    def number(cell: str) -> float:
        if cell.lower() in _WORDS:
            return _WORDS[cell.lower()]
        cell = cell.replace("\N{MINUS SIGN}", "-")
        if grouped.fullmatch(cell):
            cell = re.sub(f"[{grouping}]", "", cell)
        if "_" in cell or (decimal == "," and "." in cell):
            raise ValueError
        if math.isinf(value := float(cell.replace(decimal, "."))):
            raise ValueError
        return value

    values = array("d")
    n = 0
    for n, (line, cells) in enumerate(table.rows(required), 1):
        limits.check(table.path, n * len(columns), limits.FEATURE_CELLS, "feature cells")
        with suppress(ValueError):  # Most rows are plain numbers, which this reads much faster.
            written = [cells[j] for j in columns]
            row = list(map(float, written))
            if decimal == "." and math.isfinite(sum(row)) and "_" not in "".join(written):
                values.extend(row)
                continue
        try:
            for j in columns:
                values.append(number(cells[j]))
        except ValueError:
            fault = "is not a finite number"
            if _NUMERAL.fullmatch(cells[j]):
                fault += f" with {decimal!r} as its decimal mark"
            raise ValueError(
                f"{table.where(line, j)}: {show([cells[j]])} {fault}. {table.header_doubt}"
                "Correct it, or name the column: item= for ids, labels= for labels, ignore= to "
                "leave it out. For a table of answers, use read_feedback."
            ) from None
    return np.frombuffer(values).reshape(n, len(columns))


def _decimal_mark(table: Table, required: int, columns: list[int]) -> str:
    """The mark of the first number that can be read in only one way."""
    doubtful = None
    for line, cells in table.rows(required):
        for j in columns:
            if (marks := re.findall("[.,]", cells[j])) and _NUMERAL.fullmatch(cells[j]):
                if not re.fullmatch(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}", cells[j]):
                    # A mark that comes twice separates thousands.
                    return marks[-1] if marks.count(marks[-1]) == 1 else ",.".replace(marks[-1], "")
                if marks == [","] or getattr(table, "delimiter", "") == ";":
                    doubtful = doubtful or f"{table.where(line, j)}: {cells[j]!r}"
                else:
                    return "."
    if doubtful:
        raise ValueError(f"{doubtful} may be a fraction or thousands. Give decimal='.' or ','.")
    return "."
