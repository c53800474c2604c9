"""What all the readers share: which columns are labels, and how a label may be written."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from .._support.names import as_text, distinct, fold, lookup, show
from .base import Dataset

Labels = int | str | Iterable[str] | Iterable[int] | None

MISSING_WORDS = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "none"])
# A label's code is 1, 0 or -1 as it is written, or one of these.
MISSING = 2
BLANK = 3
UNKNOWN = 4  # One of the values that the caller has named in unknown=.
_WORDS = {"true": 1, "yes": 1, "false": 0, "no": 0, "": BLANK}


@dataclass(frozen=True, eq=False)
class LoadedDataset(Dataset):
    """A data set that remembers what its file called the columns and the rows."""

    feature_names: Sequence[str] | range
    """The name of each column of ``X``; for LIBSVM, the range of its indices."""
    items: list[str] = field(default_factory=list)
    """The id of each row, as text. Empty unless the file is a table with a column of ids."""
    _id_column: str = field(default="", repr=False)  # For a later load(like=...).


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The words and numbers of a name, however they are joined: isTie, is_tie or "Is tie?"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+", fold(spaced)))


def names_of(names: Iterable[object] | None, what: object) -> list[str]:
    """One name or several, spelled as a file's cells are; or an error if one is there twice."""
    names = () if names is None else [names] if isinstance(names, str) else list(names)
    return list(map(as_text, distinct(names, what)))


def select(where: object, names: Sequence[str], wanted: Labels, fix: str = "") -> list[int]:
    """Positions of the columns with these names, or of the first n (the last, if negative)."""
    if isinstance(wanted, int | np.integer):
        if abs(wanted) > len(names):
            raise ValueError(f"{where}: {abs(wanted):,} labels, but only {len(names):,} columns.")
        return list(range(wanted) if wanted >= 0 else range(len(names) + wanted, len(names)))
    asked = names_of(wanted, f"{where}: the columns asked for")
    found = columns_named(asked, names)
    if absent := [name for name, j in zip(asked, found, strict=True) if j < 0]:
        problem = f"{where} has no column {show(absent)}. Its columns are {show(names)}."
        raise ValueError(f"{problem} {fix}".strip())
    return found


def spelling(name: str) -> str:
    """A name without the slips of typing: case, spacing and a full stop."""
    return fold(name).rstrip(".")


def columns_named(asked: Sequence[str], names: Sequence[str]) -> list[int]:
    """The place of each name, in any spelling if that leaves only one; or -1."""
    counts = Counter(map(spelling, names))
    place = {spelling(name): j for j, name in enumerate(names) if counts[spelling(name)] == 1}
    exact = lookup(asked, names).tolist()
    return [
        j if j >= 0 else place.get(spelling(name), -1) for name, j in zip(asked, exact, strict=True)
    ]


@lru_cache(maxsize=256)
def label_code(text: str) -> int:
    """1, 0, -1, ``MISSING`` or ``BLANK`` for a label as it is written."""
    word = text.lower().replace("\N{MINUS SIGN}", "-")
    if word in _WORDS or word in MISSING_WORDS:
        return _WORDS.get(word, MISSING)
    if number := re.fullmatch(r"([+-]?[01])([.,]0*)?(e[+-]?0+)?", word):
        return int(number[1])
    raise ValueError(f"{show([text])} is not 0/1, -1/+1, true/false or yes/no")


def is_label(text: str) -> bool:
    """Whether a label can be written this way."""
    try:
        label_code(text)
    except ValueError:
        return False
    return True


class LabelCoding:
    """How written labels become 0, 1 or NaN. The parameters are those of :func:`load`."""

    def __init__(self, missing_label: int | None, unknown: object = ()) -> None:
        if missing_label not in (None, 0):
            raise ValueError(
                "missing_label is 0 or None. To keep missing labels as NaN, give unknown=['']."
            )
        self.missing_label = missing_label
        is_many = isinstance(unknown, Iterable) and not isinstance(unknown, str)
        values = list(unknown) if is_many else [unknown]  # type: ignore[call-overload]
        self._unknown = {_plain(as_text(value)) for value in values}
        self.code = lru_cache(maxsize=256)(self._code)

    def _code(self, text: str) -> int:
        return UNKNOWN if _plain(text) in self._unknown else label_code(text)

    def takes(self, text: str) -> bool:
        """Whether a label can be written this way."""
        return is_label(text) or _plain(text) in self._unknown

    def matrix(self, codes: np.ndarray, where: Callable[[int, int], str]) -> np.ndarray:
        """``Y`` from a matrix of codes. ``where`` names a cell's place in the file."""

        def first(mask: np.ndarray) -> str:
            return where(*divmod(int(mask.argmax()), codes.shape[1]))

        has_zero = (codes == 0).any()
        has_minus = (codes == -1).any()
        if has_zero and has_minus:
            raise ValueError(
                f"{first(codes == -1)}: the labels mix -1 with 0. Write them all as 0/1 or as "
                "-1/+1, or say which values mean 'not known', as in unknown=[-1, '']."
            )
        missing = codes == MISSING
        if has_zero or has_minus:  # Where only the 1s are written, a blank is the way to say 0.
            missing |= codes == BLANK
        if self.missing_label is None and missing.any():
            raise ValueError(
                f"{first(missing)}: the label is missing. Fill it in, give missing_label=0 to "
                "read it as not tagged, or keep it as NaN, as in unknown=['', '?']."
            )
        Y = (codes == 1).view(np.int8)
        return np.where(codes == UNKNOWN, np.float32("nan"), Y) if self._unknown else Y


def _plain(text: str) -> str:
    """One spelling for -1, -1.0 and -1,00, and for a word in any case."""
    return re.sub(r"(?<=\d)[.,]0*$", "", fold(text).replace("\N{MINUS SIGN}", "-"))
