"""Columns that change what a row means. Each is read or refused, but never passed over."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from .._support.names import fold, show
from .columns import MISSING_WORDS, is_label, label_code, words
from .tables import Table

ANSWER_COLUMNS = ("answer", "answers", "present", "relevant", "applies", "verdict")
NEGATIVE_COLUMNS = ("absent", "negative", "negated", "rejected", "irrelevant", "incorrect", "wrong")
# These hold answers only if their cells say yes and no. The vague ones often mean something else.
_JUDGED = ("response", "relevance", "judgement", "judgment", "vote", "decision", "yes_no")
_VAGUE = ("value", "verified", "correct", "positive", "accepted", "confirmed", "status", "choice")
_GRADES = frozenset(
    ["confidence", "conf", "score", "probability", "prob", "certainty", "relevance"]
)
_VOIDS = frozenset(["skipped", "cancelled", *NEGATIVE_COLUMNS])
_QUALIFIERS = frozenset([*ANSWER_COLUMNS, *_JUDGED, *_VAGUE, *_GRADES, "result", "outcome"])
_YES = frozenset(["y", "t", "present", "relevant", "correct", "positive", "accept", "accepted"])
_NO = frozenset(
    ["n", "f", "not relevant", "not present", "reject", "non-relevant", *NEGATIVE_COLUMNS]
)
# Words that are never read as answers, but seldom name a label.
_DOUBTFUL = frozenset(
    [
        *("maybe", "uncertain", "unclear", "not applicable", "agree", "disagree", "ja", "nein"),
        *("nee", "nej", "nei", "oui", "non", "si", "sí", "sì", "sim", "não", "tak", "nie"),
        *("да", "нет", "是", "否", "はい", "いいえ"),
    ]
)
_FEW = 8  # A column with more different cells than this holds remarks, not outcomes.
TIE_WORDS = frozenset(
    [
        *("tie", "tied", "ties", "draw", "same", "equal", "both", "neither", "="),
        *("about the same", "no preference", "tie (bothbad)", "both good", "both bad"),
    ]
)
UNSURE_WORDS = (MISSING_WORDS - {""}) | {
    *("-", "skip", "skipped", "unsure", "not sure", "unknown", "don't know", "can't tell"),
    *("ignore", "ignored"),
}


@lru_cache(maxsize=256)
def yes_or_no(cell: str) -> bool | None:
    """True for any usual way to write yes, False for no, and None for anything else."""
    word = fold(cell).replace("_", " ").rstrip(".!")
    if is_label(cell) and label_code(cell) in (1, 0, -1):
        return label_code(cell) == 1
    if word in _YES or word == "yes":
        return True
    return False if word in _NO or word == "no" else None


def holds_answers(written: Iterable[str]) -> bool:
    """Whether these cells are yes, no or not answered, and some are answered."""
    given = [cell for cell in written if cell and fold(cell) not in UNSURE_WORDS]
    return bool(given) and all(yes_or_no(cell) is not None for cell in given)


def may_be_answer(cell: str) -> bool:
    """Whether a word is more often an answer than a label."""
    word = fold(cell)
    is_yes_or_no = len(word) > 1 and word[0].isalpha() and yes_or_no(cell) is not None
    is_sentiment = word in ("positive", "negative")
    return (is_yes_or_no and not is_sentiment) or word in UNSURE_WORDS or word in _DOUBTFUL


def named(table: Table, names: Iterable[str]) -> list[int]:
    """The columns with these names, or with "is" before them."""
    return table.find(*(prefix + name for name in names for prefix in ("", "is ")))


def answer_column(table: Table, free: Collection[int], is_vague_enough: bool) -> int | None:
    """The free column, if any, that says whether each row's label fits."""
    for j in named(table, [*ANSWER_COLUMNS, *NEGATIVE_COLUMNS]):
        if j in free:
            return j
    loose = named(table, [*_JUDGED, "confidence", *_VAGUE * is_vague_enough])
    found = (j for j in loose if j in free and not _is_code(table.header[j], table.written(j)))
    return next((j for j in found if holds_answers(table.written(j))), None)


def affirms(table: Table, line: int, column: int, cell: str) -> bool | None:
    """What a cell of that column says of its row's label: None if it is blank or "not sure"."""
    if (said := yes_or_no(cell)) is not None:
        return said != (column in named(table, NEGATIVE_COLUMNS))
    if not cell or fold(cell) in UNSURE_WORDS:
        return None
    raise ValueError(
        f"{table.where(line, column)}: {show([cell])} is not yes/no, true/false, 1/0, tag or "
        "blank, and the row has no second label to compare with. Write yes or no in its place, or "
        "nothing if it is no answer. If the answers are elsewhere, give columns={'answer': ...}."
    )


def unread(table: Table, columns: Iterable[int]) -> dict[int, set[str]]:
    """The different cells of each of those columns, or enough to show that they are many."""
    seen: dict[int, set[str]] = {j: set() for j in columns}
    for _, cells in table.rows() if seen else ():
        for j, written in seen.items():
            if len(written) <= _FEW and cells[j]:
                written.add(fold(cells[j]))
    return seen


def may_deny_tags(name: str, written: set[str], is_one_a_row: bool) -> bool:
    """Whether an unread column may say that a row's tags do not hold, or hold only in part."""
    says_no = any(yes_or_no(cell) is False for cell in written) and not _is_code(name, written)
    is_graded = len(written) > 1 and all(re.fullmatch(r"[-\d.,e%]+", cell) for cell in written)
    if _QUALIFIERS.intersection(words(name)) and says_no:
        return True
    if _GRADES.intersection(words(name)) and is_graded:
        return True
    are_answers = holds_answers(written) and says_no and written != {"0"}
    are_foreign = len(written & _DOUBTFUL) > 1
    return is_one_a_row and "id" not in words(name) and (are_answers or are_foreign)


def may_void(name: str, written: set[str]) -> bool:
    """Whether an unread column may say that a row is no answer at all."""
    return bool(_VOIDS.intersection(words(name))) and any(map(yes_or_no, written))


def doubt(table: Table, column: int) -> ValueError:
    """The error for an unread column that may change what a row means."""
    name = table.header[column]
    return ValueError(
        f"{table.path}: does {show([name])} say whether each label fits, or which won? If so, give "
        f"read_feedback columns={{'answer': {name!r}}}. If not, name it in ignore=, or in the "
        "features= of load."
    )


def _is_code(name: str, written: Iterable[str]) -> bool:
    """Survey tools write a status of 0 for an ordinary response."""
    return "status" in words(name) and set(written) == {"0"}
