"""One person's way through a sheet. The file of answers is its only state."""

import os
from pathlib import Path

from .._support.files import atomic_write
from .._support.names import fold
from ..datasets.answers import open_table
from ..datasets.text import Source
from ..feedback.sheets import Sheet, restored

Row = dict[str, str]


class Sitting:
    """The questions, and where that annotator's answers go."""

    def __init__(self, questions: Source, path: str | os.PathLike[str], annotator: str) -> None:
        self.questions = _rows(questions)
        self.path = Path(path).expanduser()
        self.annotator = annotator.strip()
        if self.path.suffix.lower() != ".csv":
            raise ValueError(f"{path} would be written as CSV. Give a name that ends in .csv.")
        asked = {(_cell(row), "chance" in row) for row in self.questions}
        saved = {(_cell(row), "chance" in row) for row in self._saved()}
        if any(is_audit for _, is_audit in asked | saved) and not saved <= asked:
            raise ValueError(f"{path} holds other answers. An audit needs a file of its own.")
        with atomic_write(self.path) as file:  # A file that cannot be written fails now.
            file.write(self.path.read_bytes() if self.path.exists() else b"item,label,answer\n")

    def answered(self) -> list[bool]:
        """For each question, whether this annotator has answered it. An audit takes one answer."""
        done = {_cell(row) for row in self._saved() if row.get("answer") and self._counts(row)}
        return [_cell(question) in done for question in self.questions]

    def record(self, at: int, answer: str) -> None:
        """Write the answer to that question, in place of any of theirs. A blank one undoes it."""
        new = self.questions[at] | {"answer": answer, "annotator": self.annotator}

        def is_kept(row: Row) -> bool:
            return _cell(row) != _cell(new) or bool(row.get("answer") and not self._counts(row))

        with atomic_write(self.path) as file:  # Others wait, so none of their answers is lost.
            sheet = Sheet([*filter(is_kept, self._saved()), new])
            file.write(sheet.to_csv(index=False).encode("utf-8-sig"))

    def _counts(self, row: Row) -> bool:
        return row.get("annotator") == self.annotator or "chance" in row

    def _saved(self) -> list[Row]:
        return _rows(self.path) if self.path.exists() else []


def _cell(row: Row) -> tuple[str, str]:
    return row.get("key") or row["item"], row["label"]


def _rows(source: Source) -> list[Row]:
    table = open_table(source, None, {})
    header = list(map(fold, table.header))
    if not {"item", "label"} <= set(header):
        raise ValueError(f"{table.path} needs the columns 'item' and 'label', as a sheet has them.")
    rows = [dict(zip(header, cells, strict=True)) for _, cells in table.rows()]
    if isinstance(source, Sheet):
        return rows
    return [{k: restored(v, k in ("label", "other")) for k, v in row.items()} for row in rows]
