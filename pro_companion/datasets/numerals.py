"""Numbers as spreadsheets write them: decimal commas, thousands marks and words for "missing"."""

import math
import re
from array import array
from contextlib import suppress

import numpy as np

from .._support import limits
from .._support.names import show
from .columns import MISSING_WORDS
from .tables import Table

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
