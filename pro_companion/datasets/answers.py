"""Tags, yes/no answers and comparisons, in any mix. See :doc:`/book/file-formats`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..feedback import Feedback
from ..feedback.items import Items
from .columns import names_of
from .label_studio import TaskTable, json_table
from .layout import KNOWN_COLUMNS, ROLES, Layout, Roles
from .ledger import Ledger
from .tables import CsvTable, Table
from .text import Source, read


def read_feedback(
    source: Source | Iterable[Source],
    items: Iterable[object] | int | None = None,
    label_names: Iterable[object] | None = None,
    *,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    ignore: Iterable[str] = (),
    tag_separator: str | None = None,
    encoding: str | None = None,
) -> Feedback:
    """Read tags, yes/no answers and comparisons, one to a row and in any mix.

    :doc:`/book/file-formats` gives the rules.

    Parameters
    ----------
    source
        A table (CSV, a workbook, Parquet or a data frame) or Label Studio's JSON export; or a list
        of them. A table has ``item`` and perhaps ``annotator``, and then ``label`` (tags),
        ``label`` and ``answer`` (a blank one is not answered yet), ``winner`` and ``loser``, or two
        candidates and a column that says which won.
    items
        The ids, texts or paths of the rows of ``X``, in order; or their number, if ``item`` is a
        row's number from 0. Without it, the answers find their rows when they are passed with
        ``X``, which must then have the ids.
    label_names
        Every label, in the order that you want. Without it, those in the table are sorted.
    columns
        What the table calls any of ``item``, ``label``, ``answer``, ``annotator``, ``winner``,
        ``loser``, ``left``, ``right`` and ``tie``, as in ``{"item": "photo"}``. ``label`` may
        list several columns of tags, or the Label Studio controls to read.
    ignore
        Columns to leave out, although they look like answers.
    tag_separator
        What separates the tags of one cell, if the table leaves a doubt.
    encoding
        Needed only if the file is neither Unicode nor Windows-1252.
    """
    if not isinstance(columns, Mapping | None) or not set(columns or ()) <= set(ROLES):
        raise ValueError(f"columns maps any of {', '.join(ROLES)} to a name: {{'item': 'photo'}}.")
    roles = {role: names_of(np.ravel(name), "columns") for role, name in (columns or {}).items()}
    if any(not names or (len(names) > 1 and role != "label") for role, names in roles.items()):
        raise ValueError("columns gives each role one name. Only 'label' may have several.")
    names = None if label_names is None else names_of(label_names, "label_names")
    ignored = set(names_of(ignore, "ignore"))
    is_one = isinstance(source, str | pd.DataFrame) or not isinstance(source, Iterable)
    is_one = is_one or hasattr(source, "read") or hasattr(source, "to_pandas")
    sources: list[Any] = [source] if is_one else list(source)  # type: ignore[arg-type]
    if not sources:
        raise ValueError("read_feedback was given an empty list. Name at least one file.")
    folder = Path(sources[0]).parent if isinstance(sources[0], str | Path) else Path()
    ledger = Ledger(None if items is None else Items.given(items, folder), names)
    for one in sources:
        table = open_table(one, encoding, roles, ledger.given, names)
        own: tuple[Roles, Iterable[str]] = roles, ignored
        if isinstance(table, TaskTable):  # It has applied the roles itself.
            own = {}, ["text"] if ignored & {"text", "path"} else []
        declared = names or getattr(table, "classes", None)
        try:
            ledger.add(Layout(table, *own, ledger.given, declared, tag_separator))
        except ValueError as error:
            if not table.find("annotation_id", "lead_time"):
                raise
            raise ValueError(
                f"{error} This is Label Studio's JSON-MIN or CSV, which loses what each control "
                "asked: export JSON instead."
            ) from None
        del table  # It holds the file.
    return ledger.feedback()


def open_table(
    source: Source,
    encoding: str | None,
    roles: Roles,
    given: Items | None = None,
    label_names: list[str] | None = None,
) -> Table:
    """The table of answers in a file or a data frame."""
    path, contents = read(source, encoding)
    if isinstance(getattr(source, "features", None), Mapping):
        return _ClassTable(path, contents, source.features)  # type: ignore[union-attr]
    if isinstance(contents, pd.DataFrame):
        return Table(path, contents)
    if re.match(r'\s*(\[\s*[{\]]|\{\s*")', contents):
        return json_table(path, contents, roles, given, label_names)
    return CsvTable(path, contents, [*KNOWN_COLUMNS, *(n for ns in roles.values() for n in ns)])


class _ClassTable(Table):
    """A Hugging Face data set, which numbers its classes and writes -1 for "not labelled"."""

    def __init__(self, path: Path, frame: pd.DataFrame, features: Mapping[str, Any]) -> None:
        self.classes: list[str] = []
        self.unseen: set[int] = set()
        for column, feature in features.items():
            if names := getattr(getattr(feature, "feature", feature), "names", None):
                codes = frame[column].explode().dropna()
                named = codes[codes >= 0].astype(int).map(names.__getitem__).groupby(level=0)
                frame[column] = named.agg(list if hasattr(feature, "feature") else "first")
                self.classes += [name for name in names if name not in self.classes]
                self.unseen.update(codes.index[codes < 0])
        super().__init__(path, frame)
