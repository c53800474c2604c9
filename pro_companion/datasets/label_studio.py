"""Label Studio's JSON export, as a table of answers. See :doc:`/book/file-formats`."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from .._support import limits
from .._support.names import as_text, fold, show
from .._support.notices import warn
from ..feedback.items import Items
from ..feedback.paths import served_name
from .cells import flatten, short_names
from .columns import select, words
from .layout import ITEM_COLUMNS, Roles, item_column
from .meanings import ANSWER_COLUMNS, TIE_WORDS, UNSURE_WORDS, may_be_answer, yes_or_no
from .pairs import candidate_columns, side
from .tables import Row, Table

Json = dict[str, Any]
# A control with one of these names says nothing of which label it asks about.
_PLAIN_CONTROLS = frozenset([*ANSWER_COLUMNS, "choice", "choices", "label", "labels", "response"])
_YES_NO = frozenset(["yes", "no", "true", "false"])


def json_table(
    path: Path, text: str, roles: Roles, given: Items | None, names: list[str] | None
) -> Table:
    """The tasks, or else the flat records, of a JSON array or of a file with one on each line."""
    records = []
    decoder = json.JSONDecoder()
    end = 0
    try:
        while start := re.compile(r"\S").search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            records += value if isinstance(value, list) else [value]
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Export it again."
        ) from None
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply to be an export of answers.") from None
    if not records or not all(isinstance(record, dict) for record in records):
        raise ValueError(f"{path} must hold a list of tasks, as Label Studio exports them.")
    # Its storage writes each annotation by itself, with the task inside.
    tasks = [
        r["task"] | {"annotations": [r]} if isinstance(r.get("task"), dict) else r for r in records
    ]
    if all(isinstance(task.get("data"), dict) for task in tasks):
        return TaskTable(path, tasks, roles, given, names)
    return Table(path, pd.DataFrame(records, index=range(1, len(records) + 1), dtype=object))


class _Said(NamedTuple):
    label: str
    answer: str
    other: str = ""


class TaskTable(Table):
    """The annotations of exported tasks, in the columns that ``Feedback.to_frame`` writes.

    ``roles`` may name the fields of a task's data that hold its item, label, left and right.
    Those of ``label`` may also be controls, and then no other is read.
    """

    def __init__(
        self,
        path: Path,
        tasks: list[Json],
        roles: Roles,
        given: Items | None,
        label_names: Collection[str] | None,
    ) -> None:
        self.path = path
        self.header = ["item", "label", "answer", "other", "annotator", "text", "key"]
        self._tasks = tasks
        self._roles = roles
        self._asked_in = roles.get("label", ["label"])[0]
        fields = {fold(field) for task in tasks for field in task["data"]}
        wanted = [name for name in roles.get("label", ()) if fold(name) not in fields]
        controls_met = set()
        own_ids = _ids(path, tasks, roles.get("item", []), given)
        self.by_number = own_ids is None
        """Whether the items are the tasks' numbers, which are not the numbers of rows."""
        ids = own_ids or [as_text(task.get("id", place + 1)) for place, task in enumerate(tasks)]
        self._label_names = label_names
        self._unread: Counter[str] = Counter()
        controls: dict[str, list[list[str]]] = defaultdict(list)  # The rows from each Choices.
        self._rows: list[Row] = []
        self.unseen = set(range(len(tasks)))
        for place, task in enumerate(tasks):
            data = task["data"]
            beside = [as_text(data.get("text", data.get("path"))), as_text(data.get("key"))]
            self._rows.append((place, [ids[place], "", "", "", "", *beside]))  # Answered or not.
            try:
                for annotator, results in _annotations(task):
                    self.unseen.discard(place)
                    for result in results:
                        control = as_text(result.get("from_name"))
                        controls_met.add(control)
                        if wanted and control not in wanted:
                            continue
                        for said in self._read(result, data):
                            cells = [ids[place], *said, annotator, *beside]
                            self._rows.append((place, cells))
                            if result["type"] == "choices":
                                controls[control].append(cells)
            except (AttributeError, LookupError, TypeError) as error:
                raise ValueError(
                    f"{self.at(place)} is not as Label Studio exports one ({error!r}). Export the "
                    "project again, as JSON."
                ) from None
            except ValueError as error:
                raise ValueError(f"{self.at(place)}: {error}") from None
        if wanted and controls_met.isdisjoint(wanted) and len(tasks) > 1:
            raise ValueError(f"{path} has no control {show(wanted)}, but {show(controls_met)}.")
        short = short_names({cells[1] for _, cells in self._rows}, label_names)
        for _, cells in self._rows:
            cells[1] = short[cells[1]]
        self._settle(controls)
        if self._unread:
            warn(
                f"{path}: {self._unread.total():,} result(s) of the kinds {show(self._unread)} "
                "are not answers about a whole item, and are left out."
            )

    def rows(self, required: int = 0) -> Iterator[Row]:
        return iter(self._rows)

    def at(self, line: int) -> str:
        return f"{self.path}, task {self._tasks[line].get('id', line + 1)}"

    def _read(self, result: Json, data: Json) -> list[_Said]:
        kind = result["type"]
        value = result.get("value") or {}
        if {"x", "start", "points"} & value.keys() or "item_index" in result:
            self._unread[f"{kind} on a region"] += 1
        elif kind == "choices":
            control = as_text(result.get("from_name"))
            return [self._choice(choice, control, data) for choice in _choices(value)]
        elif kind == "taxonomy":
            return [_Said(path, "tag") for path in flatten({"taxonomy": value["taxonomy"]})]
        elif kind == "pairwise":
            return _pairwise(result, data, self._roles)
        elif kind == "ranker":
            return self._ranker(result, data)
        else:
            self._unread[kind] += 1
        return []

    def _choice(self, choice: str, control: str, data: Json) -> _Said:
        """A tag; or the answer to a question that the task's data, or the control's name, puts."""
        is_unsure = fold(choice) in UNSURE_WORDS
        if titles := _candidates(data, self._roles):
            first, second = (as_text(data[title]) for title in titles)
            won = (first, second).index(choice) if choice in (first, second) else None
            won = side(choice, titles) if won is None else won
            if won is not None:
                return _Said(first, "beats", second) if won == 0 else _Said(second, "beats", first)
            if is_unsure or fold(choice) in TIE_WORDS:
                return _Said(first, choice, second)
        if choice in (self._label_names or ()):
            return _Said(choice, "tag")
        is_answer = is_unsure or yes_or_no(choice) is not None
        asked = self._asked(data)
        if is_answer and control in (self._label_names or ()):
            return _Said(control, choice)
        if is_answer and asked:
            return _Said(asked, choice)
        if fold(choice) not in _YES_NO:
            return _Said(choice, "tag")
        if _may_be_label(control):
            return _Said(control, choice)
        raise ValueError(
            f"{show([choice])} does not say which label it answers for. The task's data has "
            f"{show(data)}: name the label's field with columns={{'label': ...}}."
        )

    def _asked(self, data: Json) -> str:
        """The label that the task's data asks about, if any."""
        return next((as_text(data[key]) for key in data if fold(key) == fold(self._asked_in)), "")

    def _settle(self, controls: dict[str, list[list[str]]]) -> None:
        """Present, Absent or Not sure answer for a control that offers nothing but answers.

        Other choices are tags. They are refused if they stand beside answers, under several
        controls, or under a question in the tasks' data: those are answers in any language.
        """
        asked = {self._asked(task["data"]) for task in self._tasks} - {""}
        offered: Counter[str] = Counter()
        doubtful = set()
        for control, rows in controls.items():
            rows_of_tags = [cells for cells in rows if cells[2] == "tag"]
            tags = {cells[1] for cells in rows_of_tags} - set(self._label_names or ())
            are_answers = {fold(tag) for tag in tags} <= {"present", "absent", *UNSURE_WORDS}
            if are_answers and tags and _may_be_label(control) and not self._label_names:
                for cells in rows_of_tags:
                    cells[1:3] = control, cells[1]
                continue
            offered.update(tags)
            if len(rows_of_tags) < len(rows) or (asked and not asked & tags):
                doubtful |= tags
        doubtful |= {tag for tag in offered if offered[tag] > 1 or may_be_answer(tag)}
        if doubtful:
            raise ValueError(
                f"{self.path}: the choices {show(sorted(doubtful))} look like answers. If they are "
                "labels, list all the labels in label_names=. If not, call them Yes and No, or "
                "name the controls to read: columns={'label': [...]}."
            )

    def _ranker(self, result: Json, data: Json) -> list[_Said]:
        """Every pair of a ranking; or yes and no, from buckets called relevant and irrelevant."""
        buckets = result["value"]["ranker"]
        control = result.get("from_name")
        if isinstance(buckets, list):
            buckets = {control: buckets}
        titles = {
            as_text(entry.get("id")): as_text(entry.get("title"))
            for entries in data.values()
            if isinstance(entries, list)
            for entry in entries
            if isinstance(entry, dict)
        }
        said = []
        for bucket, ids in buckets.items():
            labels = [self._listed(as_text(id_), titles) for id_ in ids]
            if bucket == control:
                pairs = len(self._rows) + len(labels) * (len(labels) - 1) // 2
                limits.check("its ranking", pairs, limits.LINES, "answers so far")
                said += [_Said(better, "beats", worse) for better, worse in combinations(labels, 2)]
            elif (
                answer := yes_or_no(re.sub(r"[-_ ](results|labels|tags)$", "", bucket))
            ) is not None:
                said += [_Said(label, "yes" if answer else "no") for label in labels]
            elif labels and bucket != "_":  # "_" holds what was put in no bucket.
                self._unread[f"bucket {bucket}"] += 1
        return said

    def _listed(self, id_: str, titles: dict[str, str]) -> str:
        """The label that an entry of a list stands for: its title, unless its id is the label."""
        return id_ if id_ in (self._label_names or ()) else titles.get(id_) or id_


def _ids(path: Path, tasks: list[Json], field: list[str], given: Items | None) -> list[str] | None:
    """Each task's item, from a field of its data; or None if no field names one."""
    data = Table(path, pd.DataFrame([task["data"] for task in tasks], dtype=object))
    if not field and not data.find(*ITEM_COLUMNS):
        if "$undefined$" not in data.header:  # The field of a file that was uploaded by itself.
            return None
        field = ["$undefined$"]
    column = select(path, data.header, field)[0] if field else item_column(data, (), given)
    cells = {place: row[column] for place, row in data.rows()}
    addresses = [cells.get(place, "") for place in range(len(tasks))]
    if given:
        return addresses
    # Two uploads of one name are two items, and keep the addresses that tell them apart.
    counts = Counter(map(served_name, set(addresses)))
    return [served_name(a) if counts[served_name(a)] == 1 else a for a in addresses]


def _annotations(task: Json) -> Iterator[tuple[str, list[Json]]]:
    """Who made each annotation that was not cancelled, and its results."""
    for annotation in task.get("annotations") or task.get("completions") or ():
        if not annotation.get("was_cancelled") and not annotation.get("skipped"):
            person = annotation.get("completed_by")
            if isinstance(person, dict):
                person = person.get("email") or person.get("id")
            yield as_text(person), annotation.get("result") or []


def _may_be_label(control: str) -> bool:
    return bool(control) and " ".join(words(control)) not in _PLAIN_CONTROLS


def _choices(value: Json) -> list[str]:
    """Nested choices are paths, as in a taxonomy."""
    return flatten({"taxonomy": value["choices"]})


def _candidates(data: Json, roles: Roles) -> list[str]:
    """The two fields that hold labels to compare, if the task has them."""
    keys = list(data)
    titles = [roles[role][0] for role in ("left", "right") if role in roles]
    titles = titles or [keys[j] for j in candidate_columns(keys) or ()]
    return titles if len(titles) == 2 and all(as_text(data.get(t)) for t in titles) else []


def _pairwise(result: Json, data: Json, roles: Roles) -> list[_Said]:
    selected = result["value"].get("selected")
    if selected in (None, "none"):
        return []
    # Label Studio writes the control's own name here. Only a result that was imported has two.
    titles = [name.strip() for name in as_text(result.get("to_name")).split(",")]
    if "left" in roles or len(titles) != 2 or not all(title in data for title in titles):
        titles = _candidates(data, roles)
    if not titles:
        raise ValueError(
            f"the export does not say which of {show(data)} were compared. Give "
            "columns={'left': ..., 'right': ...}, in the order of the control's toName."
        )
    left, right = (as_text(data[title]) for title in titles)
    return [{"left": _Said(left, "beats", right), "right": _Said(right, "beats", left)}[selected]]
