"""Tables of answers, gathered as numbers, so that a million answers take little memory."""

import re
from array import array
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from .._support import limits
from .._support.names import distinct, show
from .._support.notices import warn
from ..feedback import NOBODY, Feedback, Kind
from ..feedback.items import KEY, Items, Origin
from ..feedback.merging import unrepeated
from .layout import Layout
from .tags import label_places

_NUMBER = re.compile(r"(0|[1-9]\d{0,17})(\.0)?")
_WIDTH = 5  # Numbers for an answer: its mention, kind, label, second label and annotator.


class Ledger:
    """The answers read so far. A mention is how a row names its item: a cell, or an ``Origin``."""

    def __init__(self, given: Items | None, label_names: list[str] | None) -> None:
        self.given = given
        self._label_names = label_names
        self._mentions: dict[Any, int] = {}
        self._labels = {"": NOBODY}
        self._people = {"": NOBODY}
        self._where: dict[str, str] = {}  # Each label is first written.
        self._answers = array("i")
        self._ends: list[int] = []  # Of each table's answers.
        self._rows: list[int] = []  # Of the mentions, among items=.
        self._seen: list[int] = []  # The mentions that a tagger looked at,
        self._tells_seen = True  # if every table of tags says so.
        self._are_tasks = False

    def add(self, layout: Layout) -> None:
        """Read one table."""
        table = layout.table
        known = len(self._mentions)
        pattern = itemgetter(*layout.columns)
        meanings: dict[object, list[tuple[Any, int, int]]] = {}
        seen = []
        unsure = 0
        for line, cells in table.rows(layout.required):
            if (said := meanings.get(pattern(cells))) is None:
                said = meanings[pattern(cells)] = self._numbered(layout, line, cells)
            if not (mention := _mention(layout, line, cells)):
                if said:
                    raise ValueError(f"{table.where(line, layout.item)} is empty. Fill it in.")
                continue
            item = self._mentions.setdefault(mention, len(self._mentions))
            name = layout.text(cells, layout.annotator) if said else ""
            person = self._people.setdefault(name, len(self._people) - 1)
            if table.unseen is not None and line not in table.unseen:
                seen.append(item)
            for kind, label, other in said:
                unsure += kind is None
                self._answers.extend(() if kind is None else (item, kind, label, other, person))
        self._ends.append(len(self._answers) // _WIDTH)
        if any(kind == Kind.TAG for said in meanings.values() for kind, *_ in said):
            self._seen += seen
            self._tells_seen &= table.unseen is not None
        # Label Studio numbers its tasks, and those numbers are not rows'.
        is_flat = table.find("annotation_id", "lead_time") and table.header[layout.item] == "id"
        self._are_tasks |= bool(is_flat or getattr(table, "by_number", False))
        if self.given:
            self._place(self.given, layout, list(self._mentions)[known:])
        if unsure:
            warn(f"{table.path}: {unsure:,} answer(s) such as 'N/A' or 'not sure' are left out.")

    def feedback(self, as_text: bool = False) -> Feedback:
        """All that was read, once. Whole numbers are positions, unless they stay ``as_text``."""
        feedback = self._all(as_text)
        self._answers = array("i")  # To make room.
        self._mentions = {}
        kept = unrepeated(feedback)
        for start, end in zip(self._ends, self._ends[1:], strict=False):
            if (feedback.annotator[start:end] == NOBODY).any():
                so_far = np.flatnonzero(kept[:end])
                kept[so_far] = unrepeated(feedback.only(so_far), kept[:start].sum())
        return feedback if kept.all() else feedback.only(kept)

    def _all(self, as_text: bool) -> Feedback:
        answers = np.frombuffer(self._answers, "i").reshape(-1, _WIDTH)
        mention, kind, label, other, person = answers.T
        rows, n_items, ids, origins = self._items(as_text)
        place, n_labels, names = self._label_columns(as_text)
        tagged = np.unique(place[label[kind == Kind.TAG]])
        tells = self._tells_seen and len(tagged) > 0
        return Feedback(
            item=rows[mention],
            kind=kind.astype(np.int64),
            label=place[label],
            other=place[other],
            annotator=person.astype(np.int64),
            n_items=n_items,
            n_labels=n_labels,
            label_names=names,
            items=ids,
            annotator_names=list(self._people)[1:],
            skipped=np.setdiff1d(np.arange(n_items * tells), rows[self._seen]),
            unoffered=np.setdiff1d(np.arange(n_labels if len(tagged) else 0), tagged),
            others_skipped=tells,
            in_order=self.given is not None,
            origin=origins[mention],
        )

    def _numbered(self, layout: Layout, line: int, cells: list[str]) -> list[tuple[Any, int, int]]:
        said, asked = layout.said(line, cells)
        for label in filter(None, [*asked, *(label for _, *pair in said for label in pair)]):
            self._labels.setdefault(label, len(self._labels) - 1)
            self._where.setdefault(label, layout.table.at(line))
        return [(kind, self._labels[label], self._labels[other]) for kind, label, other in said]

    def _place(self, given: Items, layout: Layout, mentions: list[Any]) -> None:
        """Find each mention among ``items=``. A key that holds no id may wait for ``X``, as -1."""
        table = layout.table
        if self._are_tasks and not given.texts:
            raise ValueError(
                f"{table.path}: no field names the item, and a task's id is not a row's number. "
                "Name the field with columns={'item': ...}, or list the tasks' ids in items=."
            )
        if layout.key is None:
            distinct(given.texts or (), "items")
        named = given if given.texts else Items(given.n, pd.RangeIndex(given.n).astype(str))
        rows = named.rows([getattr(mention, "number", mention) for mention in mentions])
        for mention, row in zip(mentions, rows.tolist(), strict=True):
            origin = mention if isinstance(mention, Origin) else Origin(mention)
            if origin.key:
                was = _row(origin) if _row(origin) < given.n else -1
                row = given.row(origin, was) if given.texts else was
            elif origin.id and row >= 0:
                row = given.row(origin, row)
            if row < 0 and not (origin.key and given.texts and not origin.has_id):
                line = next(n for n, cells in table.rows() if _mention(layout, n, cells) == mention)
                raise ValueError(
                    f"{table.at(line)}: item {show([origin.number])} is not in items= "
                    f"({show(named.ids or given.texts or ())}), or fits several. Correct one of "
                    "them. Ids are text, so '007' is not 7: in pandas, read them with dtype=str. "
                    "For rows' numbers from 0, give items=len(X)."
                )
            self._rows.append(row)

    def _items(self, as_text: bool) -> tuple[np.ndarray, int, list[str] | None, np.ndarray]:
        """Each mention's row; the number of rows, and their ids; and each mention's origin."""
        mentions = list(self._mentions)
        cells = [getattr(mention, "number", mention) for mention in mentions]
        are_ids = self.given or as_text or self._are_tasks
        numbers = None if are_ids else _numbers(cells, limits.LINES)
        if self.given:
            rows = np.array(self._rows, np.int64)
            n_items = self.given.n
            ids = self.given.texts
        elif numbers is None:
            rows, names = pd.factorize(np.array(cells, object), size_hint=1)
            n_items = len(names)
            ids = list(names)
        else:
            rows = np.array(numbers, np.int64)
            keyed = [at for at, mention in enumerate(mentions) if getattr(mention, "key", "")]
            rows[keyed] = [_row(mentions[at]) for at in keyed]
            n_items = int(rows.max(initial=-1)) + 1
            limits.check("The sheets", n_items, limits.LINES, "items")
            ids = None
        origins = np.empty(len(mentions), object)
        origins.fill(plain := Origin(is_settled=bool(self.given)))
        for at, mention in enumerate(mentions):
            origin = mention if isinstance(mention, Origin) else plain
            if numbers is not None:
                origins[at] = origin._replace(number=str(numbers[at]))
            elif origin is not plain:
                is_settled = bool(self.given and rows[at] >= 0)
                origins[at] = Origin("", origin.shown, origin.key, is_settled)
            if rows[at] < 0:
                rows[at] = min(_row(origin), n_items - 1)
        return rows, n_items, ids, origins

    def _label_columns(self, as_text: bool) -> tuple[np.ndarray, int, list[str] | None]:
        """Each label's column, and last -1; their number; and their names, if they have any."""
        names = self._label_names
        numbers = None if as_text or names is not None else _numbers(self._where, 10**18)
        if numbers and min(numbers) == 0 and max(numbers) < limits.LABELS:
            return np.array([*numbers, NOBODY]), max(numbers) + 1, None
        names = list(map(str, sorted(set(numbers)))) if numbers else names
        places, names = label_places(self._where, names)
        return np.array([*places.values(), NOBODY]), len(names), names


def _mention(layout: Layout, line: int, cells: list[str]) -> str | Origin:
    cell = layout.text(cells, layout.item)
    key = layout.text(cells, layout.key)
    if key and not KEY.fullmatch(key):
        raise ValueError(
            f"{layout.table.where(line, layout.key or 0)}: {show([key])} is not a key as the sheet "
            "was written with. Restore it, or delete the row."
        )
    # The recipe of 0.1.0 put the row's number before its text.
    shown = layout.text(cells, layout.shown).removeprefix(f"{cell}: ")
    beside = layout.text(cells, layout.id) if cell.isdecimal() and not key else ""
    if key or (cell and (shown or beside)):
        return Origin(cell or key, shown, key, False, beside)  # pandas blanks an id such as NA.
    return cell


def _row(origin: Origin) -> int:
    """The row that a key's item had when its sheet was made."""
    return int(origin.key[1:].partition("-")[0])


def _numbers(cells: Iterable[str], limit: int) -> list[int] | None:
    """The value of each cell, if all are whole numbers below the limit. 007 is not one."""
    numbers = []
    for cell in cells:
        if not (number := _NUMBER.fullmatch(cell)) or int(number[1]) >= limit:
            return None
        numbers.append(int(number[1]))
    return numbers
