"""Tables for people to read or fill in, whose text stays text in a spreadsheet."""

import csv
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .items import Items

LONGEST_TEXT = 30_000  # A spreadsheet's cell holds 32,767 characters.
_FORMULA = r"\s*[=+@-](?![\d.]*$)"  # A signed number is harmless.
_CODE = r"(0\d[\d.]*|\d+\.\d*0)$"  # As numbers, the labels 07 and 1.10 would be 7 and 1.1.
_ANY_CELL = re.compile(f"'*{_FORMULA}")
_LABEL = re.compile(f"'*({_FORMULA}|{_CODE})")


def restored(cell: str, is_label: bool = False) -> str:
    """A saved sheet's cell, without the apostrophe that kept it text."""
    return cell[1:] if cell[:1] == "'" and (_LABEL if is_label else _ANY_CELL).match(cell) else cell


class Sheet(pd.DataFrame):
    """A data frame that saves formulas, and labels such as 07, behind an apostrophe."""

    @property
    def _constructor(self) -> type["Sheet"]:
        return Sheet

    def to_csv(self, *args: Any, **kwargs: Any) -> Any:
        if any("\r" in str(cell) for cell in [*self.index, *self.to_numpy().flat]):
            kwargs.setdefault("quoting", csv.QUOTE_NONNUMERIC)  # Python 3.11 would leave it bare.
        return self._inert().to_csv(*args, **kwargs)

    def to_excel(self, *args: Any, **kwargs: Any) -> None:
        self._inert().to_excel(*args, **kwargs)

    def _inert(self) -> pd.DataFrame:
        def inert(cell: object, risky: re.Pattern = _ANY_CELL) -> object:
            return f"'{cell}" if isinstance(cell, str) and risky.match(cell) else cell

        frame = pd.DataFrame(self).map(inert).rename(index=inert, columns=inert)
        for name in {"label", "other"}.intersection(self.columns):
            frame[name] = [inert(cell, _LABEL) for cell in self[name]]
        return frame


def sheet(
    items: Items,
    rows: np.ndarray,
    labels: Sequence[str],
    ids: list[str] | None = None,
    descriptions: Mapping[str, str] | None = None,
    **more: np.ndarray,
) -> Sheet:
    """A question about each of those items and labels, with ``more`` columns after the answer.

    ``item`` holds ``ids``, the feedback's own; else ids that are not numbers; else rows' numbers.
    """
    if ids is None and items.ids and not items.ids[0].isdecimal():
        ids = items.ids
    columns: dict[str, Any] = {"item": rows if ids is None else [ids[row] for row in rows]}
    columns["label"] = labels
    if descriptions:
        columns["description"] = [descriptions.get(label) for label in labels]
    if items.texts:
        # Control characters and lone surrogates would break the file.
        texts = (items.texts[row][:LONGEST_TEXT] for row in rows)
        legible = [re.sub(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]", " ", text) for text in texts]
        columns["path" if items.are_paths else "text"] = legible
    columns["answer"] = np.full(len(rows), None)
    if items.ids and items.ids != items.texts:
        more["id"] = np.array(items.ids, object)[rows]
    return Sheet(columns | more | {"key": [items.key(row) for row in rows]})
