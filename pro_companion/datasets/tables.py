"""Tables of text cells, from a delimited file or a data frame. See :doc:`/book/file-formats`.

The ``csv`` module splits the cells. Unlike pandas it keeps "007" and "NA" as they are written,
and knows the line of every row.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

import pandas as pd

from .._support import limits
from .._support.names import as_text, fold, show
from .columns import is_label, names_of, words

Row = tuple[int, list[str]]
ID_COLUMNS = ("item", "file", "filename", "file_name", "id", "path", "image", "photo", "name")
TOP_ROWS = 50  # Enough to pass any title, and to see what a column holds.
_DELIMITERS = "\t;,|"  # Of two that fit equally well, the earlier wins.


class Table:
    """Named columns and numbered rows of text: here a data frame's, as it would be saved."""

    header_doubt = ""
    """A sentence for error messages, if the header may be a row of data."""
    unseen: Collection[int] | None = None
    """The lines of items that nobody has looked at, if the table tells."""

    def __init__(self, path: Path, frame: pd.DataFrame) -> None:
        if named := [name for name in frame.index.names if name and name not in frame.columns]:
            frame = frame.reset_index(named)
        self.path = path
        self.header = names_of(frame.columns, f"{path}: column names")
        self.frame = frame

    def rows(self, required: int = 0) -> Iterator[Row]:
        """The rows, as wide as the header. Cells past the first ``required`` may be left off."""
        for place, values in enumerate(self.frame.itertuples(index=False, name=None)):
            if any(cells := list(map(as_text, values))):
                yield place, cells

    def at(self, line: int) -> str:
        """A row's place, for an error message."""
        return f"{self.path}, row {self.frame.index[line]}"

    def where(self, line: int, column: int) -> str:
        """A cell's place, for an error message."""
        return f"{self.at(line)}, column {show([self.header[column]])}"

    @cached_property
    def top(self) -> list[list[str]]:
        """The first rows."""
        return [cells for _, cells in islice(self.rows(), TOP_ROWS)]

    def written(self, j: int) -> dict[str, int]:
        """The different cells of one column that are not blank, each with its first line."""
        lines: dict[str, int] = {}
        for line, cells in self.rows():
            lines.setdefault(cells[j], line)
        return {cell: line for cell, line in lines.items() if cell}

    def find(self, *names: str) -> list[int]:
        """The columns with these names, in that order, however spelled: ImageID is image_id."""
        wanted = ("".join(words(name)) for name in names)
        return [j for name in wanted for j, found in enumerate(self._plain) if found == name]

    @cached_property
    def _plain(self) -> list[str]:
        return ["".join(words(name)) for name in self.header]

    def id_columns(self) -> list[int]:
        """The columns that name the rows, the best first. A label called "photo" is not one."""
        cells = {j: {row[j] for row in self.top} for j in self.find(*ID_COLUMNS)}
        flags = [j for j in cells if any(cells[j]) and all(map(is_label, cells[j]))]
        named = [j for j in cells if len(self.top) < 3 or j not in flags]
        return named + [j for j, name in enumerate(self.header[:2]) if name in ("", "Unnamed: 0")]


class _Guess(NamedTuple):
    """How well a delimiter fits the top of a file, and the header that it gives."""

    is_known: bool
    fit: int
    line: int
    header: list[str]


class CsvTable(Table):
    """A delimited file, whose delimiter and header are found from its top.

    A row with two of the ``known`` column names is the header, whatever lies above it.
    """

    def __init__(self, path: Path, text: str, known: Iterable[str]) -> None:
        self.path = path
        # Strict parsing catches a quote that is never closed, but allows no space after one.
        text = re.sub(rf'" +(?=[{_DELIMITERS}\r\n]|$)', '"', text) if '" ' in text else text
        self._data = unicodedata.normalize("NFC", text).encode(errors="replace")
        top = islice(self._lines(), TOP_ROWS)
        widest = max(line.count(mark) + 1 for line in top for mark in _DELIMITERS)
        limits.check(path, widest, limits.NAMED_COLUMNS, "columns")
        known = set(map(fold, known))
        guesses = {delimiter: self._guess(delimiter, known) for delimiter in _DELIMITERS}
        self.delimiter = max(guesses, key=lambda mark: (guesses[mark].is_known, guesses[mark].fit))
        best = guesses[self.delimiter]
        self.header_line = best.line
        width = max((j + 1 for j, name in enumerate(best.header) if name), default=0)
        if not width:
            next(self._parse(","), None)  # A fault in the first row is the better explanation.
            raise ValueError(f"{path} has no header row that names two or more columns.")
        self._written_header = best.header[:width]
        self.header = _uncommented(self._written_header, known)
        numbers = list(filter(_is_number, self.header))
        counting = numbers == [str(j) for j in range(len(numbers))]  # As pandas names columns.
        if not best.is_known and not counting and 2 * len(numbers) > width:
            raise ValueError(
                f"{self.at(best.line)} is the first full row, but holds numbers. Give each column "
                "a name, such as 'x1', in a header above it."
            )
        if not known.intersection(map(fold, self.header)):
            self.header_doubt = (
                f"Line {best.line} is read as the header: if the file has no header, add one. "
            )
        names_of(filter(None, self.header), f"{self.at(best.line)}: column names")

    def at(self, line: int) -> str:
        return f"{self.path}, line {line}"

    def rows(self, required: int = 0) -> Iterator[Row]:
        width = len(self.header)
        unnamed = [j for j in range(1, width) if not self.header[j]]
        for line, cells in self._parse(self.delimiter):
            if line <= self.header_line or cells[:width] == self._written_header:
                continue
            row = cells[:width] + [""] * (width - len(cells))
            if len(cells) < required or any(cells[width:]) or any(row[j] for j in unnamed):
                raise ValueError(
                    f"{self.at(line)}: {len(cells)} cells, but the header on line "
                    f"{self.header_line} names {width}: {show(self.header)}. Give each column a "
                    f"name and a cell, and put quotes round a cell that holds {self.delimiter!r}."
                )
            yield line, row

    def _lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self._data), "utf-8", newline="")

    def _parse(self, delimiter: str) -> Iterator[Row]:
        reader = csv.reader(self._lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                if any(cells := [cell.strip() for cell in cells]):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise ValueError(f"{self.at(line)}: {error}. Check its quotes.") from None

    def _guess(self, delimiter: str, known: set[str]) -> _Guess:
        top: list[Row] = []
        with suppress(ValueError):
            for line, cells in islice(self._parse(delimiter), TOP_ROWS):
                if len(known.intersection(map(fold, _uncommented(cells, known)))) > 1:
                    return _Guess(True, -line, line, cells)
                if len(cells) > 1 and not cells[0].lower().startswith("sep="):
                    top.append((line, cells))
        if not top:
            return _Guess(False, -1, 1, [])
        top = _below_comments(top, known)
        # A title fills fewer cells than the rows do. pandas leaves the first name out.
        filled = [1 + sum(map(bool, cells[1:])) for _, cells in top]
        usual = max(2, median_high(filled))
        start = next((i for i, count in enumerate(filled) if count >= usual), 0)
        line, header = top[start]
        fit = sum(len(cells) == len(header) for _, cells in top[start:])
        return _Guess(False, fit, line, header)


def table_of(path: Path, contents: str | pd.DataFrame, known: Iterable[str]) -> Table:
    """The table in what :func:`text.read` gave, which must have a row."""
    is_frame = isinstance(contents, pd.DataFrame)
    table = Table(path, contents) if is_frame else CsvTable(path, contents, known)
    if not table.top:
        raise ValueError(f"{path} has no rows below its header.")
    return table


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?[.,]?\d[-+\d.,eE]*", cell) is not None


def _below_comments(top: list[Row], known: set[str]) -> list[Row]:
    """The rows from the header on. It is the last ``#`` line, unless a row of names follows."""

    def is_comment(row: Row) -> bool:
        _, cells = row
        return bool(re.match(r"#+\s*[^\d\s]", cells[0])) and not any(map(_is_number, cells))

    comments = len(list(takewhile(is_comment, top)))
    if comments in (0, len(top)):
        return top
    first, *rest = (cells for _, cells in top[comments:])
    is_words = not any(_is_number(cell) or is_label(cell) for cell in first[1:])
    numbers_follow = any(_is_number(cell) for cells in rest for cell in cells)
    if is_words and (numbers_follow or known.intersection(map(fold, first))):
        return top[comments:]
    return top[comments - 1 :]


def _uncommented(header: list[str], known: Collection[str]) -> list[str]:
    """A header without the ``#`` before a known first name. "# of rooms" keeps its own."""
    bare = header[0].lstrip("# ")
    if bare and fold(bare) in known and fold(header[0]) not in known and bare not in header[1:]:
        return [bare, *header[1:]]
    return header
