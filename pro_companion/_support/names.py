"""Ids and label names as text, and matching them: exactly, or with an error."""

import json
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

import numpy as np
import pandas as pd

_SHOWN = 6  # Values that an error message lists.
_SHOWN_END = 60  # Characters kept at each end of a long value: a path's end matters as much.


def as_text(value: object) -> str:
    """A value as a file would hold it. A missing one is empty, and 7.0 is 7."""
    if isinstance(value, str | os.PathLike):
        return unicodedata.normalize("NFC", str(value)).strip()
    if isinstance(value, dict | list | tuple | set | frozenset | np.ndarray):
        return json.dumps(value if isinstance(value, dict) else list(value), default=as_text)
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without the differences that people overlook: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def normal(name: str) -> str:
    """One spelling of an id or a label. pandas writes 7 as 7.0 in a column that has a gap."""
    text = as_text(name)
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def lookup(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """Where each name stands in ``among``, as it is written or else once normalised; or -1."""
    place = {name: at for at, name in enumerate(among)}
    if not all(name in place for name in names):
        place = {normal(name): at for name, at in place.items()} | place
    found = (place[name] if name in place else place.get(normal(name), -1) for name in names)
    return np.fromiter(found, np.int64, len(names))


def places(names: Sequence[str], among: Sequence[str], what: str, remedy: str = "") -> np.ndarray:
    """As :func:`lookup`, with an error for a name that is not there. ``what`` names its source."""
    found = lookup(names, among)
    if missing := [name for name, at in zip(names, found, strict=True) if at < 0]:
        raise ValueError(f"{what}: {show(missing)} is not among [{show(among)}]. {remedy}".strip())
    return found


def distinct(names: Iterable[object], what: object) -> list[str]:
    """Names in a definite order as text, or an error if one is there twice."""
    if isinstance(names, str | set):
        raise ValueError(f"{what} must list the names, in order.")
    texts = list(map(str, names))
    if twice := [name for name, count in Counter(map(as_text, texts)).items() if count > 1]:
        raise ValueError(f"{what} must be distinct. Repeated: {show(twice)}.")
    return texts


def column_names(table: object) -> list[str] | None:
    """The names of a pandas, Polars or Arrow table's columns, unless they are just 0, 1, 2..."""
    names = list(map(str, getattr(table, "column_names", getattr(table, "columns", ()))))
    return None if names == list(map(str, range(len(names)))) else names


def index_of(table: object) -> pd.Index | None:
    """The index of a data frame or a series."""
    return table.index if isinstance(table, pd.DataFrame | pd.Series) else None


def counts_rows(index: pd.Index) -> bool:
    """Whether it is 0, 1, 2..., which pandas gives to rows that have no ids."""
    return index.equals(pd.RangeIndex(len(index)))


def rows_by_id(index: pd.Index | None, among: pd.Index | None, what: str) -> np.ndarray | None:
    """Where the rows of one index stand in another; or None, if either has no ids."""
    if index is None or among is None or index.equals(among):
        return None
    remedy = "Give both the same index, or pass arrays to go by position."
    ids = list(map(str, index))
    if not counts_rows(index) and not counts_rows(among):
        return places(ids, distinct(among, "The ids"), f"The ids of {what}", remedy)
    if ids != (others := list(map(str, among))) and set(ids) == set(others):
        raise ValueError(f"{what} numbers its rows in another order. {remedy}")
    return None


def show(values: Iterable[object]) -> str:
    """The first few values, quoted and shortened, for an error message."""
    shown: list[str] = []
    for text in map(str, islice(values, _SHOWN + 1)):
        if len(text) > 2 * _SHOWN_END:
            text = f"{text[:_SHOWN_END]}...{text[-_SHOWN_END:]}"
        shown.append(repr(text) if len(shown) < _SHOWN else "...")
    return ", ".join(shown)
