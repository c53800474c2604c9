"""A table's labels: one column of tag lists, or one column for each label."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from .._support import limits
from .._support.names import fold, show
from ..feedback.sheets import restored
from . import meanings
from .cells import BRACKETED, bare_members, members, short_names, unquoted
from .columns import (
    MISSING_WORDS,
    LabelCoding,
    Labels,
    columns_named,
    is_label,
    label_code,
    select,
    spelling,
    words,
)
from .tables import Table

TAG_COLUMNS = ("tags", "labels", "tag", "label", "keywords", "label_name")
_SEPARATORS = "|;,"
_MOST_PARTS = 20  # Into which its own marks may cut one name.
_SETTLED = re.compile("""[,|;'"]""")
_ASIDE = re.compile(
    r"(?<=[\w\s])[(\[]\w(?:[^()\[\]]|\([^()]*\))*+[)\]]"
)  # As in "Pets (cats, dogs)".
_FRACTION = re.compile(r"0\.\d+|\d(\.\d+)?e-\d+")


class LabelOptions(NamedTuple):
    """The arguments of :func:`load` that bear on a table's labels."""

    labels: Labels
    names: list[str] | None
    ignored: list[int]
    separator: str | None
    coding: LabelCoding


def with_siblings(table: Table, names: Sequence[str]) -> list[int]:
    """The columns that have the first name to be found, numbered or not: tag, tag2, Tag 3."""
    stems = [re.sub(r"\d+$", "", "".join(words(name))) for name in table.header]
    usual = ["".join(words(name)) for name in names]
    stem = next((stem for stem in usual if stem in stems), None)
    return [j for j in range(len(stems)) if stems[j] == stem]


def tag_columns(table: Table, free: list[int], options: LabelOptions) -> list[int]:
    """The columns that hold lists of tags, if the labels are given that way."""
    if options.labels is None:
        found = [j for j in with_siblings(table, TAG_COLUMNS) if j in free]
        are_numbered = not set(found) & set(table.find(*TAG_COLUMNS))
        is_flags = are_numbered and all(is_label(row[j]) for row in table.top for j in found)
        return [] if is_flags else found
    if not isinstance(options.labels, str | list):
        return []
    chosen = select(table.path, table.header, options.labels, table.header_doubt)
    cells = {row[j] for row in table.top for j in chosen} - {""}
    is_text = any(re.search(r"[^\d.,+-]", cell) for cell in cells)
    is_list = is_text and not any(map(options.coding.takes, cells))
    return chosen if is_list or isinstance(options.labels, str) else []


def flag_matrix(table: Table, columns: list[int], coding: LabelCoding) -> np.ndarray:
    """``Y`` from a table that has one column a label."""
    lines = []
    codes = array("b")
    for line, cells in table.rows(len(table.header)):
        lines.append(line)
        try:
            for j in columns:
                codes.append(coding.code(cells[j]))
        except ValueError as error:
            raise ValueError(
                f"{table.where(line, j)}: {error}. {table.header_doubt}Is it a label? Give "
                "labels=['a', 'b'] for 0/1 columns, labels='a' for a column of tag lists, or "
                "unknown= for a value that means 'not known'. For answers, use read_feedback."
            ) from None
    matrix = np.array(codes, np.int8).reshape(len(lines), len(columns))
    return coding.matrix(matrix, lambda i, j: table.where(lines[i], columns[j]))


def tag_matrix(
    table: Table, columns: list[int], answers: int | None, options: LabelOptions
) -> tuple[np.ndarray, list[str]]:
    """``Y`` and its names from lists of tags, without those that a column of answers denies."""
    tags, names = tag_lists(table, columns, options.names, options.separator)
    rows = [
        [tag for j in columns for tag in tags[cells[j]]]
        if answers is None or meanings.affirms(table, line, answers, cells[answers])
        else []
        for line, cells in table.rows()
    ]
    limits.check_labels(table.path, len(rows), len(names))
    place = {name: j for j, name in enumerate(names)}
    Y = np.zeros((len(rows), len(names)), np.int8)
    for i, row in enumerate(rows):
        Y[i, [place[tag] for tag in row]] = 1
    return Y, names


def label_places(
    where: Mapping[str, str], names: list[str] | None
) -> tuple[dict[str, int], list[str]]:
    """The column of each label, which is written at that place; and the columns' names.

    Without ``names``, spellings such as sky and Sky are one label.
    """
    if names is None:
        plainest = sorted(where, key=lambda name: (len(name.encode()), name.swapcase()))
        names = sorted({spelling(name): name for name in reversed(plainest)}.values())
    places = dict(zip(where, columns_named(list(where), names), strict=True))
    for label in (label for label in where if places[label] < 0):
        raise ValueError(
            f"{where[label]}: {show([label])} is not in label_names= ({show(names)}). Add or "
            "correct it."
        )
    limits.check("label_names", len(names), limits.LABELS, "labels", "Keep the commonest ones.")
    return places, names


def tag_lists(
    table: Table, columns: list[int], names: list[str] | None, separator: str | None
) -> tuple[dict[str, list[str]], list[str]]:
    """The tags in each different cell of those columns, and the labels: ``names``, or all found."""
    column = columns[0]
    lines = {cell: line for j in columns for cell, line in table.written(j).items()}
    known = set(names or ())
    parsed = _collections(table, column, {c: n for c, n in lines.items() if c not in known})
    plain = [cell for cell in lines if cell not in parsed]
    bare = [_ASIDE.sub("", cell) for cell in plain if cell not in known]
    marks = [mark for mark in _SEPARATORS if any(mark in cell for cell in bare)]
    fitting = [m for m in marks if all(known.issuperset(_split(c, m, known)) for c in plain)]
    mark = separator or [*fitting, *marks, "\n"][0]
    for cell in plain:
        parsed[cell] = [cell] if cell in known else _split(restored(cell, True), mark, known)
        if any(_is_unclosed(tag) and tag not in known for tag in parsed[cell]):
            raise ValueError(
                f"{table.where(lines[cell], column)}: {show([cell])} starts like a list, but is "
                "not one. Complete it, and put quotes round a cell that holds a comma."
            )
    if width := _vector_width(table, column, lines, parsed):
        names = names or [str(j) for j in range(width)]
        if len(names) != width:
            raise ValueError(
                f"{table.where(min(lines.values()), column)}: {width} flags for {len(names)} "
                "labels. Give label_names= with a name for each flag."
            )
        for cell, flags in parsed.items():
            parsed[cell] = [names[j] for j, flag in enumerate(flags) if label_code(flag) == 1]
    tags = {tag for listed in parsed.values() for tag in listed}
    short = short_names(tags, names)
    if all(re.fullmatch(r"\d+(\.0?)?", tag) for tag in tags):  # Whole numbers, stored as floats.
        short = {tag: tag.partition(".")[0] for tag in tags}
    if names is None:
        # Quotes or commas in a collection settle where its tags end. [sky sun] has neither.
        unsettled = plain if any(map(_SETTLED.search, parsed.keys() - plain)) else list(parsed)
        _check_tags(table, tags, [] if separator else [parsed[cell] for cell in unsettled], mark)
    where = {short[tag]: table.at(lines[c]) for c in reversed(lines) for tag in parsed[c]}
    places, names = label_places(where, names)
    found = {cell: [names[places[short[tag]]] for tag in parsed[cell]] for cell in parsed}
    return found | {"": []}, names


def _collections(table: Table, column: int, lines: dict[str, int]) -> dict[str, list[str]]:
    """The members of each cell that is a collection."""
    # A tool brackets every cell. Among plain cells, [draft] is a tag.
    given = [cell for cell in lines if fold(cell) not in MISSING_WORDS]
    all_bracketed = bool(given) and all(c[0] in "[{" or BRACKETED.fullmatch(c) for c in given)
    parsed = {}
    for cell, line in lines.items():
        try:
            found = members(cell)
        except ValueError as error:
            raise ValueError(
                f"{table.where(line, column)}: {show([cell])} cannot be read: {error}. Write a "
                "list of names, such as sky|snow."
            ) from None
        if found is None and (all_bracketed or "," in cell):
            found = [] if fold(cell) in MISSING_WORDS else bare_members(cell)
        if found is not None:
            parsed[cell] = found
    return parsed


def _split(cell: str, mark: str, known: Collection[str]) -> list[str]:
    """The tags between the marks. A mark in a known name, or in brackets, belongs to its tag."""
    cell = cell.replace("\n", mark)
    asides = [match.span() for match in _ASIDE.finditer(cell)]
    cuts = [match.start() for match in re.finditer(re.escape(mark), cell)] + [len(cell)]
    tags = []
    start = 0
    while start < len(cell):
        ends = cuts[bisect_left(cuts, start) :][:_MOST_PARTS]
        named = (end for end in reversed(ends) if cell[start:end].strip() in known)
        outside = (end for end in ends if not any(a < end < b for a, b in asides))
        end = next(chain(named, outside, ends), len(cell))
        tags.append(cell[start:end].strip())
        start = end + len(mark)
    return [tag if tag in known else unquoted(tag) for tag in tags if tag]


def _is_unclosed(tag: str) -> bool:
    return bool(re.match(r"""\[[^\]]*$|\{[^}]*$|[\[{]+['"]""", tag))


def _vector_width(
    table: Table, column: int, lines: dict[str, int], parsed: dict[str, list[str]]
) -> int:
    """The number of flags, if every cell is a vector such as [0, 1, 1]. Otherwise 0."""
    values = {tag for tags in parsed.values() for tag in tags}
    widths = {len(tags) for tags in parsed.values()}
    if not values or not all(is_label(v) or _FRACTION.fullmatch(v) for v in values):
        return 0
    is_even = len(widths) == 1 and min(widths) > 1
    # With no value twice in a cell, and cells of unlike lengths, 0 and 1 are labels' numbers.
    if not is_even and all(len(set(tags)) == len(tags) for tags in parsed.values()):
        return 0
    codes = {label_code(v) if is_label(v) else None for v in values}
    if is_even and (codes <= {0, 1} or codes <= {-1, 1}):
        return min(widths)
    raise ValueError(
        f"{table.where(min(lines.values()), column)}: the cells look like vectors of flags, but "
        "differ in length or hold more than 0 and 1. Give each label a column of its own."
    )


def _check_tags(table: Table, tags: set[str], unsettled: list[list[str]], mark: str) -> None:
    """Refuse tags that look like answers, or like lists that were split in the wrong places."""
    if answers := sorted(filter(meanings.may_be_answer, tags)):
        raise ValueError(
            f"{table.path}: the tags {show(answers)} look like answers. If they are labels, list "
            "all the labels in label_names=. If they answer for a label, name its column: "
            "columns= in read_feedback, or labels=['name'] in load. Or delete them."
        )
    whole = {tag for listed in unsettled for tag in listed}
    other_marks = r"\s*[^\w\s.'-]+\s*" + r"|\s+" * (mark == "\n")
    parts = {tag: set(re.split(other_marks, _ASIDE.sub("", tag))) - {""} for tag in whole}
    joined = [tag for tag in whole if len(parts[tag]) > 1]
    # Lists reuse their parts, so that those are tags themselves, or are fewer than the lists.
    are_few = len(set().union(*parts.values())) < len(whole)
    odd = [tag for tag in joined if are_few or parts[tag] <= whole or re.search("[|;]", tag)]
    # A form starts each option with a capital, so a piece without one is part of an option.
    if mark == "," and len(unsettled) > 1 and all(t and t[0][0].isupper() for t in unsettled):
        odd += [tag for tag in whole if tag[0].islower()]
    if odd:
        raise ValueError(
            f"{table.path}: is each of {show(sorted(odd))} one whole tag? Say what separates tags "
            "with tag_separator=, or list the labels in label_names=."
        )
