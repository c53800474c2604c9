"""A table of judgements, one row a comparison. See :doc:`/book/your-data`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .._support.names import fold, show
from ..feedback.items import Items
from .columns import names_of, select
from .layout import Layout
from .ledger import Ledger
from .meanings import TIE_WORDS
from .pairs import candidate_columns, outcome_column, side
from .tables import Table, table_of
from .text import Source, read

_COLUMNS = ("item", "winner", "loser")


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Judgements grouped by item, as :func:`~pro_companion.read_comparisons` returns them."""

    items: list[str]
    """The id of the item in each row of ``comparisons``."""
    label_names: list[str]
    """The name of each label index."""
    comparisons: np.ndarray
    """Label indices of shape (n, K, 2), the winner and then the loser, padded with -1."""
    ties: np.ndarray
    """Flags of shape (n, K), true for "about the same"."""


def read_comparisons(
    path: Source,
    *,
    items: Iterable[object] | None = None,
    label_names: Iterable[str] | None = None,
    columns: tuple[str, str, str] = _COLUMNS,
    ignore: Iterable[str] = (),
    encoding: str | None = None,
) -> Comparisons:
    """Read a table with the columns ``item``, ``winner``, ``loser`` and, optionally, ``tie``.

    :doc:`/book/your-data` has a recipe, and :doc:`/book/file-formats` the rules.

    Parameters
    ----------
    path
        The file. Answers may repeat or contradict each other. In place of a winner and a loser it
        may have two candidates, such as ``left`` and ``right``, and a column that says which won.
    items
        The ids of your feature rows, or the paths of your photographs, in order. Row ``i`` of the
        result is then for row ``i`` of the features, and is all padding if that item was never
        judged. Without it, items come in order of first appearance.
    label_names
        Every label, in the order that you want. Without it, those in the file are sorted.
    columns
        What the file calls its item, winner and loser columns, or its item and two candidates.
    ignore
        Columns to leave out, although they look like ties or outcomes.
    encoding
        Needed only if the file is neither Unicode nor Windows-1252.
    """
    table = table_of(*read(path, encoding), columns)
    names = None if label_names is None else names_of(label_names, "label_names")
    ledger = Ledger(None if items is None else Items.given(items, Path(table.path).parent), names)
    roles = {role: [name] for role, name in _roles(table, columns, ignore).items()}
    ledger.add(Layout(table, roles, ignore, ledger.given, names, only_pairs=True))
    feedback = ledger.feedback(as_text=True)
    if not len(feedback.item):
        raise ValueError(f"{table.path}: no row says which label won. Fill in the answers.")
    ids = feedback.items or list(map(str, range(len(feedback))))
    return Comparisons(ids, feedback.label_names or [], *feedback.padded())


def _roles(table: Table, columns: tuple[str, str, str], ignore: Iterable[str]) -> dict[str, str]:
    """``columns`` by role. Its last two are candidates if another column says which won."""
    if tuple(columns[1:]) == _COLUMNS[1:]:
        return {} if columns[0] == "item" else {"item": columns[0]}
    _, first, second = named = select(table.path, table.header, columns)
    taken = {*named, *select(table.path, table.header, ignore), *table.find("tie")}
    free = [j for j in range(len(table.header)) if j not in taken]
    outcome = outcome_column(table, (first, second), free)
    are_sides = candidate_columns(table.header) == (first, second)
    for cells in table.top if outcome is not None else ():
        said = cells[outcome or 0]
        is_named = fold(said) in (fold(cells[first]), fold(cells[second]), *TIE_WORDS)
        if are_sides or is_named or side(said, columns[1:]) is not None:
            return dict(zip(("item", "left", "right"), columns, strict=True))
    if are_sides and free:
        raise ValueError(
            f"{table.path}: does {show(columns[1:2])} win every row? If so, name the other columns "
            "in ignore=. If one of them says which won, call it 'winner'."
        )
    return dict(zip(_COLUMNS, columns, strict=True))
