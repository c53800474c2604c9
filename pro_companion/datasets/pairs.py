"""The comparison in a table's row: a winner and a loser, or two candidates and an outcome."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from .._support.names import fold, show
from ..feedback import Kind
from .columns import spelling, words
from .meanings import TIE_WORDS, UNSURE_WORDS, holds_answers, yes_or_no
from .tables import Table

Said = tuple[Kind | None, str, str]  # A kind, or None for "not sure"; a label; and any second one.
RANKED_COLUMNS = (
    *[("winner", "loser"), ("better", "worse"), ("chosen", "rejected"), ("preferred", "rejected")],
    *[("preferred", "other"), ("best", "worst"), ("good", "bad")],
)
OUTCOME_COLUMNS = (
    *("winner", "answer", "choice", "chosen", "selected", "preferred", "preference", "outcome"),
    *("result", "won", "better", "verdict", "response", "decision", "vote", "pick", "which"),
)
_SIDES = (("left", "right"), ("a", "b"), ("first", "second"), ("1", "2"), ("0", "1"))
_SIDE_WORDS = {"left": 0, "right": 1, "l": 0, "r": 1, "a": 0, "b": 1, "first": 0, "second": 1}
_FILLERS = frozenset(["is", "was", "flag", "wins", "won", "win", "better", "preferred", "chosen"])
_NO_LABEL = TIE_WORDS | UNSURE_WORDS | {""}
_NOT_LABELS = frozenset(["score", "scores", "time", "votes", "prob", "probability", "rank"])


def candidate_columns(header: Sequence[str]) -> tuple[int, int] | None:
    """Two columns whose names differ only in a side: left and right, or label_a and label_b."""
    places = {words(name): j for j, name in enumerate(header)}
    found = []
    for name, j in places.items():
        if (_FILLERS | _NOT_LABELS).intersection(name):
            continue
        for first, second in _SIDES:
            twin = tuple(second if word == first else word for word in name)
            if first in name and twin in places:
                found.append((j, places[twin]))
    # Of left_id, right_id, left_label and right_label, the labels are meant.
    found.sort(key=lambda pair: "label" not in words(header[pair[0]]))
    if not found and ("label",) in places and ("other",) in places:
        return places["label",], places["other",]
    return found[0] if found else None


def side(cell: str, titles: Sequence[str]) -> int | None:
    """0 or 1 if the cell names the first or the second of two columns with these titles."""
    said = tuple(word for word in words(cell) if word not in _FILLERS)
    names = [words(title) for title in titles]
    if said in names:
        return names.index(said)
    if len(said) != 1 or cell.startswith("-"):
        return None
    # A number names a side only if a title has it: elsewhere, 1 may be the first or the second.
    has_it = [said[0] in name for name in names]
    if sum(has_it) == 1:
        return has_it.index(True)
    return 0 if said == ("beats",) else _SIDE_WORDS.get(said[0])


@dataclass
class Pairs:
    """Reads comparisons from the columns at these positions."""

    table: Table
    ranked: tuple[int, int] | None
    """The winner's column and the loser's."""
    candidates: tuple[int, int] | None
    outcome: int | None
    """The column that says which won."""
    ties: list[int]
    label_names: Collection[str]

    def __post_init__(self) -> None:
        self.sides = {*(self.ranked or ()), *(self.candidates or ())}
        self.columns = {*self.sides, *self.ties, *[self.outcome] * (self.outcome is not None)}
        # A label may be called "left" or "a". It is meant if every outcome names a candidate.
        first, second = self.candidates or (0, 0)
        self._by_name = self.table.header[second] != "other" and all(
            cells[j] in (cells[first], cells[second]) or fold(cells[j]) in _NO_LABEL
            for _, cells in (self.table.rows() if self.candidates else ())
            if cells[first] and cells[second] and (j := self.outcome) is not None
        )

    def read(self, line: int, cells: list[str]) -> list[Said]:
        """The row's comparison, unless it is not answered yet."""
        is_tie = any(self._is_tie(line, j, cells[j]) for j in self.ties)
        shown = {cells[j] for j in self.candidates or ()} - {""}
        written = {cells[j] for j in self.ranked or ()}
        points = any(fold(cell) in _NO_LABEL or fold(cell) in _SIDE_WORDS for cell in written)
        is_ranked = self.ranked and not (shown and shown != written and points)
        columns = (self.ranked if is_ranked else self.candidates) or ()
        first, second = names = [cells[j] for j in columns]
        are_listed = first != second and first in self.label_names and second in self.label_names
        if not (first and second) or (spelling(first) == spelling(second) and not are_listed):
            empty = [self.table.header[j] for j in columns if not cells[j]]
            fault = f"{show(empty)} is empty" if empty else f"{first!r} is compared with itself"
            raise ValueError(f"{self.table.at(line)}: {fault}. Even a tie names two labels.")
        said = "" if self.outcome is None else cells[self.outcome]
        if is_ranked:
            self._check_ranked(line, names, said)
            is_tie |= said != first and fold(said) in TIE_WORDS
        if is_tie or is_ranked:
            return [(Kind.SAME if is_tie else Kind.BEATS, first, second)]
        return [self._chosen(line, names, said)] if said else []

    def _check_ranked(self, line: int, names: list[str], said: str) -> None:
        if odd := [n for n in names if fold(n) in _NO_LABEL and n not in self.label_names]:
            raise ValueError(
                f"{self.table.at(line)}: {show(odd)} looks like an outcome. For a tie, write both "
                "labels, and yes in a column 'tie'. If it is a label, list it in label_names=."
            )
        if said != names[0] and (said == names[1] or yes_or_no(said) is False):
            raise ValueError(
                f"{self.table.where(line, self.outcome or 0)} denies that the winner won. Correct "
                "the row, or name that column in ignore=."
            )

    def _chosen(self, line: int, names: list[str], said: str) -> Said:
        assert self.candidates and self.outcome is not None
        titles = [self.table.header[j] for j in self.candidates]
        won = None if self._by_name else side(said, titles)
        # A column such as left_won answers yes or no for one side.
        favoured = side(self.table.header[self.outcome], titles)
        if favoured is not None and yes_or_no(said) is not None:
            won = favoured if yes_or_no(said) else 1 - favoured
        if won is None and fold(said) in TIE_WORDS and not (self._by_name and said in names):
            return Kind.SAME, names[0], names[1]
        folded = list(map(fold, names))
        if won is None and fold(said) in folded:
            won = names.index(said) if said in names else folded.index(fold(said))
        if won is not None:
            return Kind.BEATS, names[won], names[1 - won]
        if fold(said) in UNSURE_WORDS:
            return None, names[0], names[1]
        raise ValueError(
            f"{self.table.where(line, self.outcome)}: {show([said])} does not say which of "
            f"{show(names)} won. Write the label, its column's name ({show(titles)}) or 'tie'."
        )

    def _is_tie(self, line: int, column: int, cell: str) -> bool:
        if fold(cell) in TIE_WORDS or fold(cell) == "x":
            return True
        if not cell or (yes_or_no(cell) is not None and not cell.startswith("-")):
            return bool(yes_or_no(cell))
        raise ValueError(
            f"{self.table.where(line, column)}: {show([cell])} is not 0/1, true/false, yes/no or "
            "empty. If the column does not mark ties, name it in ignore=."
        )


def find_pairs(
    table: Table,
    roles: Mapping[str, int],
    taken: Collection[int],
    labelled: Collection[int],
    label_names: Collection[str],
) -> Pairs | None:
    """The columns of the table's comparisons, if it has any. ``labelled`` may hold labels."""

    def two(first: str, second: str, found: tuple[int, int] | None) -> tuple[int, int] | None:
        """The columns with these roles, or else those found, if they have no other."""
        if first in roles or second in roles:
            named = {role: j for role in (first, second) for j in table.find(role)} | dict(roles)
            return (named[first], named[second]) if {first, second} <= named.keys() else None
        if found and "label" in roles and fold(table.header[found[1]]) not in (second, "other"):
            return None  # The answers are elsewhere, so only a role's own name counts.
        shared = {roles.get("label"), roles.get("answer")}
        return found if found and not (set(taken) - shared) & set(found) else None

    usual = (table.find(a + end, b + end) for a, b in RANKED_COLUMNS for end in ("", " label"))
    ranked = two("winner", "loser", next(((j[0], j[1]) for j in usual if len(j) == 2), None))
    candidates = two("left", "right", candidate_columns(table.header))
    if ranked and candidates and set(ranked) & set(candidates):
        candidates = None
    if not (sides := ranked or candidates):
        return None
    ties = [roles["tie"]] if "tie" in roles else _tie_columns(table, taken)
    taken = {*taken, *ties, *sides, *(labelled if len(labelled) > 1 else ())}
    free = [j for j, name in enumerate(table.header) if name and j not in taken]
    outcome = roles.get("answer", outcome_column(table, None if ranked else sides, free))
    if ranked:
        return Pairs(
            table, ranked, candidates, ranked[0] if candidates else outcome, ties, label_names
        )
    outcome = roles.get("winner", outcome)
    title = table.header[sides[0]]
    if title[-1].isdigit() and labelled and "left" not in roles:  # As x1 and x2, or two tags.
        is_answer = outcome is not None and holds_answers(table.written(outcome))
        if outcome is None or (is_answer and "label" not in words(title)):
            return None
    if outcome is None:
        raise ValueError(
            f"{table.path}: {show(table.header[j] for j in sides)} need a column that says which "
            "won. Name it, as in columns={'winner': 'choice'}; or, if they hold tags, give "
            "columns={'label': [...]}; or name them in ignore=."
        )
    return Pairs(table, None, candidates, outcome, ties, label_names)


def outcome_column(table: Table, candidates: tuple[int, int] | None, free: list[int]) -> int | None:
    """The free column that says which of two candidates won: by its name, or else by its cells."""
    found = [j for j in table.find(*OUTCOME_COLUMNS) if j in free]
    if found or candidates is None:
        return found[0] if found else None
    titles = [table.header[j] for j in candidates]
    for j in free:
        name = table.header[j]
        if _FILLERS.intersection(words(name)) and side(name, titles) is not None:
            return j
        # A column of bare numbers or letters may as well be ids or annotators.
        fits = [
            row[j] in (row[k] for k in candidates)
            or (len(row[j]) > 1 and side(row[j], titles) is not None)
            for row in table.top
            if fold(row[j]) not in _NO_LABEL
        ]
        if fits and all(fits):
            return j
    return None


def _tie_columns(table: Table, taken: Collection[int]) -> list[int]:
    """The columns with a name such as tie, is_tie or "About the same?"."""
    names = [" ".join(w for w in words(name) if w not in _FILLERS) for name in table.header]
    found = [j for j, name in enumerate(names) if j not in taken and name in TIE_WORDS]
    return [j for j in found if names[j].startswith("tie") or holds_answers(table.written(j))]
