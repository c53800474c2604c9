"""A folder of photographs with a CSV file of their tags. See :doc:`/book/your-data`."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from .._support.names import show
from .._support.notices import warn
from ..feedback.items import Items
from ..feedback.paths import SUFFIXES
from . import meanings
from .columns import LabelCoding, names_of, select
from .images import Photos
from .tables import ID_COLUMNS, Table, table_of
from .tags import TAG_COLUMNS, LabelOptions, flag_matrix, tag_columns, tag_matrix
from .text import Source, read


def read_photos(
    folder: str | os.PathLike[str],
    table: Source | None = None,
    *,
    labels: str | Iterable[str] | None = None,
    label_names: Iterable[str] | None = None,
    item: str | None = None,
    ignore: Iterable[str] = (),
    tag_separator: str | None = None,
    missing_label: int | None = None,
    unknown: Iterable[object] = (),
    encoding: str | None = None,
) -> Photos:
    """Match the rows of a CSV file with the photographs in a folder. No image is opened.

    :doc:`/book/your-data` has a recipe, and :doc:`/book/file-formats` the rules.

    Parameters
    ----------
    folder
        Holds the photographs, in subfolders or not.
    table
        A table with a column of file names, and either a column ``tags`` of lists such as
        ``sky|snow`` or one 0/1 column a label. By default, the one CSV file in ``folder``.
    labels
        The name of the column of tag lists, or a list of the 0/1 columns.
    item
        The column of file names, if it is not the first and has none of the usual names.
    label_names, ignore, tag_separator, missing_label, unknown, encoding
        As for :func:`load`.
    """
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise NotADirectoryError(f"{root} is not a folder. Name the one with the photographs.")
    tables = sorted(root.glob("[!.]*.[cCtT][sS][vV]")) if table is None else [table]
    if len(tables) != 1:
        raise ValueError(f"{root} holds {len(tables)} CSV files. Name the one to read with table=.")
    sheet = table_of(*read(tables[0], encoding), [*ID_COLUMNS, *TAG_COLUMNS])
    file = sheet.path
    if any(name.lower().endswith(SUFFIXES) for name in sheet.header):
        raise ValueError(f"{file} starts with a photograph: put a header, 'file,tags', above it.")
    ids = sheet.id_columns()
    pictured = [j for j, cell in enumerate(sheet.top[0]) if cell.lower().endswith(SUFFIXES)]
    key = [*select(file, sheet.header, item), *pictured, *ids, 0][0]
    paths = _locate(root, sheet, key)

    options = LabelOptions(
        labels if labels is None or isinstance(labels, str) else list(map(str, labels)),
        None if label_names is None else names_of(label_names, "label_names"),
        select(file, sheet.header, ignore),
        tag_separator,
        LabelCoding(missing_label, unknown),
    )
    free = [
        j for j, name in enumerate(sheet.header) if name and j not in {key, *ids, *options.ignored}
    ]
    if columns := tag_columns(sheet, free, options):
        answers = meanings.answer_column(sheet, set(free) - set(columns), True)
        Y, names = tag_matrix(sheet, columns, answers, options)
        for j, written in meanings.unread(sheet, set(free) - {*columns, answers}).items():
            if meanings.may_deny_tags(sheet.header[j], written, Y.sum(1).max() < 2):
                raise meanings.doubt(sheet, j)
    else:
        columns = select(file, sheet.header, options.names or options.labels) or free
        Y = flag_matrix(sheet, columns, options.coding)
        names = [sheet.header[j] for j in columns]
    if not names:
        raise ValueError(f"{file} has no tags. Add some, or name their column with labels=.")

    # A photograph with several rows, as in a file with one tag a row, has the tags of them all.
    merged: dict[Path, np.ndarray] = {}
    for path, row in zip(paths, Y, strict=True):
        merged[path] = np.fmax(merged.get(path, row), row)
    return Photos(list(merged), np.array(list(merged.values())), names)


def _photographs(root: Path) -> list[Path]:
    photos = []
    for parent, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        visible = sorted(name for name in files if not name.startswith("."))
        photos += [Path(parent, name) for name in visible if name.lower().endswith(SUFFIXES)]
    return photos


def _locate(root: Path, sheet: Table, column: int) -> list[Path]:
    """The photograph that each cell of that column names."""
    photos = _photographs(root)
    cells = {line: row[column] for line, row in sheet.rows(column + 1)}
    found = Items(len(photos), None, photos, folder=sheet.path.parent).rows(list(cells.values()))
    if absent := [line for line, row in zip(cells, found, strict=True) if row < 0]:
        raise ValueError(
            f"{sheet.at(absent[0])}: {show(cells[line] for line in absent)} is not a photograph in "
            f"{root}, or fits several. Write its path from that folder, or delete the row."
        )
    paths = [photos[row] for row in found]
    if unlisted := sorted(set(photos) - set(paths)):
        warn(
            f"{sheet.path} has no row for {len(unlisted):,} photograph(s), which are left out: "
            f"{show(path.name for path in unlisted)}. To use one, give it a row with no tags."
        )
    return paths
