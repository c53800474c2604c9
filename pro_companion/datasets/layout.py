"""Which columns of a table hold answers, and what each row says."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import chain
from typing import TypeAlias

from .._support.names import fold, show
from ..feedback import Kind
from ..feedback.items import KEY, Items
from ..feedback.sheets import Sheet, restored
from . import meanings
from .cells import members
from .columns import is_label, label_code, select, words
from .pairs import OUTCOME_COLUMNS, RANKED_COLUMNS, Said, find_pairs, side
from .tables import Table
from .tags import tag_lists, with_siblings

Roles: TypeAlias = Mapping[str, list[str]]
ROLES = ("item", "label", "answer", "annotator", "winner", "loser", "left", "right", "tie")
_THINGS = ("image", "photo", "file", "document", "doc", "text", "sample", "example", "task")
# What a table of answers may call its items, the likeliest first.
ITEM_COLUMNS = (
    *("item", "item_id", "file", "filename", "path", *(f"{thing}_id" for thing in _THINGS)),
    *("image", "photo", "id", "name", "document", "text", "sample", "example", "task", "row"),
)
_VAGUE_LABELS = ("class", "category")
_LABELS = ("label", "labels", "label name", "tags", "tag", "keywords", *_VAGUE_LABELS)
_PERSON = re.compile(
    r"(.* )?(annotator|worker|rater|judge|labell?er|coder|completed by)( ?id| name)?"
)
_OF_SHEETS = ("id", "description", "chance", "probability")
KNOWN_COLUMNS = (*ROLES, *ITEM_COLUMNS, *_LABELS, *OUTCOME_COLUMNS, *RANKED_COLUMNS[1])


def item_column(table: Table, taken: Collection[int], given: Items | None) -> int:
    """The column of items: the first with a usual name, and with cells that are among ``given``."""
    found = [j for j in table.find(*ITEM_COLUMNS) if j not in taken]
    if given and given.ids and len(found) > 1 and not table.find("item"):
        found.sort(key=lambda j: (given.rows([cells[j] for cells in table.top]) < 0).any())
    if not found:
        raise ValueError(
            f"{table.path} has no column of items. Its columns are {show(table.header)}. "
            f"{table.header_doubt}Name it with columns=."
        )
    return found[0]


class Layout:
    """The role of each of a table's columns. The parameters are those of :func:`read_feedback`."""

    def __init__(
        self,
        table: Table,
        roles: Roles,
        ignore: Iterable[str] = (),
        given: Items | None = None,
        label_names: list[str] | None = None,
        tag_separator: str | None = None,
        only_pairs: bool = False,
    ) -> None:
        self.table = table
        self._known = label_names or ()
        self._is_saved = not isinstance(getattr(table, "frame", None), Sheet)
        named = {role: select(table.path, table.header, names) for role, names in roles.items()}
        self._roles = {role: columns[0] for role, columns in named.items()}
        self._taken = {*select(table.path, table.header, ignore), *chain(*named.values())}
        self.item = named["item"][0] if "item" in named else item_column(table, self._taken, given)
        self._taken.add(self.item)
        keys = [j for j in table.find("key") if any(map(KEY.search, table.written(j)))]
        self.key = self._claim("key", keys)
        self.shown = self._claim("shown", table.find("text", "path"))
        self.id = self._claim("id", [] if "item" in named else table.find("id"))
        self._taken.update(table.find(*_OF_SHEETS) if keys else ())
        spelled = enumerate(" ".join(words(name)) for name in table.header)
        people = [j for j, name in spelled if _PERSON.fullmatch(name)]
        self.annotator = self._claim(
            "annotator", people + table.find("user", "user id", "username")
        )

        labelled = [] if only_pairs else named.get("label") or with_siblings(table, _LABELS)
        self.pairs = find_pairs(table, self._roles, self._taken, labelled, self._known)
        self.label, self.answer, self.tags = self._label_columns(labelled)
        self._taken.update(self.columns)
        self._check(only_pairs)
        self._lists = (
            tag_lists(table, self.tags, label_names, tag_separator)[0] if self.tags else {}
        )
        self._check_unread()

    @property
    def columns(self) -> list[int]:
        """Those on which :meth:`said` depends."""
        columns = {self.label, self.answer, *self.tags, *(self.pairs.columns if self.pairs else ())}
        return [j for j in columns if j is not None]

    @property
    def required(self) -> int:
        """How many cells a row must have. Those after them, such as an answer, may be left off."""
        ends = [max(self.pairs.ranked or self.pairs.sides)] if self.pairs else []
        ends += [] if self.label is None else [self.label]
        return 1 + max(self.item, 0 if self.tags else min(ends))

    def text(self, cells: list[str], column: int | None, is_label: bool = False) -> str:
        """The cell of that column, if there is one, as it was before a sheet was saved."""
        cell = "" if column is None else cells[column]
        return restored(cell, is_label) if self._is_saved else cell

    def said(self, line: int, cells: list[str]) -> tuple[list[Said], list[str]]:
        """The answers in a row, and the labels that it names, answered or not."""
        tags = dict.fromkeys(tag for j in self.tags for tag in self._lists[cells[j]])
        said: list[Said] = [(Kind.TAG, tag, "") for tag in tags]
        cells = [self.text(cells, j, True) for j in range(len(cells))]
        labels = self._labels(line, cells)
        if self.pairs and self._is_pair(cells):
            said += self.pairs.read(line, cells)
            labels = [] if self.label in self.pairs.sides else labels
            if not labels:
                return said, [cells[j] for j in self.pairs.candidates or () if cells[j]]
        if self.label is not None and self.answer is not None and (cell := cells[self.answer]):
            kind = self._kind(line, self.answer, cell)
            if not labels and kind is not None:
                raise ValueError(f"{self.table.where(line, self.label)} is empty. Fill it in.")
            said += [(kind, label, "") for label in labels]
        return said, labels

    def _claim(self, role: str, found: Iterable[int | None]) -> int | None:
        """The column that the caller gave this role, or else the first found that has none."""
        column = self._roles.get(role, next((j for j in found if j not in self._taken), None))
        self._taken.update(() if column is None else [column])
        return column

    def _free(self) -> list[int]:
        return [j for j, name in enumerate(self.table.header) if name and j not in self._taken]

    def _label_columns(self, found: list[int]) -> tuple[int | None, int | None, list[int]]:
        """The column of labels and that of their answers; and the columns of tags."""
        table = self.table
        is_told = bool(self._roles.keys() - {"item", "annotator"})
        if self.pairs and "label" not in self._roles:
            # In a table from Feedback.to_frame, the first candidate's column is also the label's.
            found = [j for j in found if j not in self.pairs.columns or j in self._shared]
            # One that is filled in beside every comparison may only describe the item.
            for j in set(found if is_told else table.find(*_VAGUE_LABELS)) - self._shared:
                if all(cells[j] for _, cells in table.rows() if self._is_pair(cells)):
                    found = [k for k in found if k != j]
        if (label := self._claim("label", found)) is None:
            return None, None, []
        written = table.written(label)
        lists = [parts for cell in written if len(parts := re.split(" *[|;,] *", cell)) > 1]
        # A name may hold a comma, and be no list.
        self._has_lists = len(found) > 1 or any(written.keys() & parts for parts in lists)
        usual = meanings.answer_column(table, self._free(), not (is_told or self._has_lists))
        if (answer := self._claim("answer", [usual])) is None and self.key is None:
            return None, None, found
        if len(found) > 1:
            raise ValueError(
                f"{table.path}: which of {show(table.header[j] for j in found)} is answered? Name "
                "one with columns={'label': ...}, or name the answers' column in ignore=."
            )
        beside = table.find("tags", "tag") + ([] if is_told else table.find("keywords"))
        tags = None if "label" in self._roles else self._claim("tags", beside)
        return label, answer, [] if tags is None else [tags]

    @cached_property
    def _shared(self) -> set[int]:
        """The column, if any, that holds both a question's label and a comparison's first."""
        labels = {*self.table.find("label"), self._roles.get("label", -1)}
        return labels & self.pairs.sides if self.pairs else set()

    def _check(self, only_pairs: bool) -> None:
        table = self.table
        flags = len(self.tags) > 1 and all(is_label(row[j]) for row in table.top for j in self.tags)
        if flags or not self.columns:
            needs = "winner and loser, or two candidates and a column that says which won"
            rest = "With a column for each label, use Feedback.from_tags or from_answers."
            raise ValueError(
                f"{table.path} has the columns {show(table.header)}. It needs "
                f"{'' if only_pairs else 'label, or '}{needs}: name them with columns=. "
                f"{'For yes/no answers or tags, use read_feedback.' if only_pairs else rest}"
            )
        # Qualtrics' second row rewords the headings, or puts the questions. Its third is JSON.
        first, second = [*table.top, table.header, table.header][:2]
        spellings = zip(map(words, first), map(words, table.header), strict=True)
        signs = [len(cell) > 1 and cell == name for cell, name in spellings]
        signs.append(any(re.fullmatch(r"Q\d+(_\d+)?", name) for name in table.header))
        signs.append(any(re.fullmatch(r".*\?|(\w+ ){3}[^|;,]+", first[j]) for j in self.columns))
        signs.append(any('"ImportId"' in cell for cell in second))
        if table.top and sum(signs) > 1:
            raise ValueError(
                f"{table.at(next(table.rows())[0])}: {show(first)} looks like a second header row, "
                "as Qualtrics writes one or two. Delete them, or pass pandas.read_csv(path, "
                "dtype=str, skiprows=[1]), with skiprows=[1, 2] for two."
            )

    def _check_unread(self) -> None:
        """Refuse a column that is not read, but may hold the answers or change their meaning."""
        table = self.table
        answers = {} if self.answer is None else table.written(self.answer)
        if {0, -1} <= {label_code(cell) for cell in answers if is_label(cell)}:
            raise ValueError(
                f"{table.path}: {show([table.header[self.answer or 0]])} has both 0 and -1. Write "
                "no in one way, and leave an answer that is not known blank."
            )
        titles = [table.header[j] for j in self.tags]
        for j, written in meanings.unread(table, self._free()).items():
            name = table.header[j]
            is_doubtful = meanings.may_void(name, written)
            if self.pairs:
                is_doubtful |= bool(written & meanings.TIE_WORDS)
            elif self.label is None:
                is_doubtful |= meanings.may_deny_tags(name, written, not self._has_lists)
                sides = [side(cell, titles) for cell in written if len(titles) == 2]
                is_doubtful |= set(sides) == {0, 1}
            elif not answers:  # The sheet may have been ticked somewhere else.
                is_doubtful |= meanings.holds_answers(written)
                is_doubtful |= self.key is not None and bool(written)
            if is_doubtful:
                raise meanings.doubt(table, j)

    def _is_pair(self, cells: list[str]) -> bool:
        return bool(self.pairs and any(cells[j] for j in self.pairs.sides - self._shared))

    def _labels(self, line: int, cells: list[str]) -> list[str]:
        """A question's label, or its labels if the cell is plainly a list."""
        if self.label is None or not (cell := cells[self.label]):
            return []
        if self.key is not None or not cell.startswith(("[", "{")) or cell in self._known:
            return [cell]
        try:
            found = members(cell)
        except ValueError as error:
            raise ValueError(f"{self.table.where(line, self.label)}: {error}.") from None
        return [cell] if found is None else found

    def _kind(self, line: int, column: int, cell: str) -> Kind | None:
        if fold(cell) in ("tag", "tagged"):
            return Kind.TAG
        said = meanings.affirms(self.table, line, column, cell)
        return None if said is None else Kind.YES if said else Kind.NO
