"""The rows of ``X`` as items, and what finds each: an id, a text or path, or a sheet's key."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from torch import Tensor

from .._support import limits
from .._support.names import counts_rows, fold, lookup, normal, show
from .paths import SUFFIXES, UPLOAD, PathFinder

# A row's number, a digest of its contents, and perhaps one of its id. Neither a spreadsheet nor
# pandas takes that for a number or a date. With 48 bits, one of 10 million rows is mistaken for
# another once in 30 million answers. Stored sheets depend on this form: another needs a new letter.
KEY = re.compile(r"r(\d{1,12})-([0-9a-f]{12})(?:-([0-9a-f]{12}))?", re.IGNORECASE)
_DIGEST_BYTES = 6


class Origin(NamedTuple):
    """What an answer's own row of a table said of its item."""

    number: str = ""
    """A whole number: an id if ``X`` has ids, and else a row's number."""
    shown: str = ""
    """The text or path that the annotator saw."""
    key: str = ""
    is_settled: bool = False
    """Whether ``items=`` has given the answer its row, so that the rest is only a check."""
    id: str = ""
    """The cell of a column ``id``, beside the item's."""

    @property
    def has_id(self) -> bool:
        """Whether its key holds one."""
        return self.key.count("-") == 2

    @property
    def mark(self) -> str:
        """What tells its item from others that have the same row for now."""
        return "" if self.is_settled else self.key.partition("-")[2] or self.shown


def listed(X: Any) -> list[Any] | None:
    """The values in a list, an array, a series or a table of one column; else None."""
    shape = getattr(X, "shape", (0,))
    if isinstance(X, Iterator | Tensor | str | bytes | set | dict) or scipy.sparse.issparse(X):
        return None
    if shape[1:] == (1,):
        return listed(X[X.column_names[0]] if hasattr(X, "column_names") else np.asarray(X)[:, 0])
    if len(shape) != 1 or not isinstance(X, Iterable):
        return None
    return X.to_pylist() if hasattr(X, "to_pylist") else list(X)


@dataclass(eq=False)
class Items:
    """``n`` items, with what is known of them. A relative path may start from ``folder``."""

    n: int
    index: pd.Index | None = None
    contents: list[Any] | None = None
    """Their texts or paths."""
    features: Callable[[], Any] | None = None
    """Makes their matrix, if it is needed."""
    folder: Path = Path()

    def __post_init__(self) -> None:
        index = self.index
        has_ids = index is not None and index.is_unique and not counts_rows(index)
        self.ids = list(map(str, index)) if index is not None and has_ids else None
        self.texts = None if self.contents is None else list(map(str, self.contents))
        self.are_paths = all(map(_is_path, self.contents or self.ids or [""]))

    @classmethod
    def given(cls, items: Any, folder: Path = Path()) -> "Items":
        """From ``items=``: their number, or a list of which each may be an id, a text or a path."""
        if isinstance(items, Integral):
            limits.check("items", int(items), limits.LINES, "items")
            return cls(int(items))
        names = [items] if isinstance(items, str) else listed(items) or list(items)
        if not names:
            raise ValueError("items is empty. Name the features' ids with load(item=...).")
        if (ids := list(map(str, names))) == list(map(str, range(len(ids)))):
            return cls(len(ids))
        return cls(len(ids), pd.Index(ids, object), names, folder=folder)

    def rows(self, names: Sequence[str]) -> np.ndarray:
        """The one row that has each name as its id, or else as its text or path; or -1."""
        rows = lookup(names, self.ids or ())
        for at in np.flatnonzero(rows < 0).tolist():
            rows[at] = self._find(names[at])
        uploads = {name: row for name, row in zip(names, rows, strict=True) if UPLOAD.match(name)}
        found = [row for row in uploads.values() if row >= 0]
        if len(set(found)) < len(found):
            raise ValueError("Two uploads have one file name. Give their addresses as items=.")
        return rows

    def row(self, origin: Origin, expected: int) -> int:
        """The row of an answer's item, or -1. Its table's rows alone would give ``expected``."""
        if origin.key:
            return self._by_key(origin, expected)
        is_id = origin.number and self.ids
        row = self._by_id.get(_digest(origin.number), -1) if is_id else expected
        if origin.id and self._by_id.get(_digest(origin.id), row) != row:
            raise ValueError(
                f"Item {origin.number} has the id {show([origin.id])} beside it, which is another "
                "item's. Say which column is meant: read_feedback(..., columns={'item': ...})."
            )
        is_comparable = origin.shown and _is_path(origin.shown) == self.are_paths
        if not is_comparable or self.texts is None or self.texts == self.ids:
            return row
        if row >= 0 and fold(self.texts[row]) == fold(origin.shown):
            return row
        found = self._find(origin.shown)
        return found if found == row or not (self.ids or origin.is_settled) else -1

    def key(self, row: int) -> str:
        """What a sheet carries to find that item again."""
        ids = [self._id_digests[row]] if self.ids else []
        return "-".join([f"r{row}", self._content(row), *ids])

    def originals(self) -> np.ndarray:
        """For each row, the first that has the same text or path."""
        if self.texts is None:
            return np.arange(self.n)
        return np.array([self._by_text[normal(text)] for text in self.texts])

    def _by_key(self, origin: Origin, expected: int) -> int:
        """What was judged is the text or the photograph. Features may be computed afresh."""
        _, content, id_digest = [*origin.key.lower().split("-"), ""][:3]
        by_id = self._by_id.get(id_digest, -1)
        for row in (by_id, expected):
            if row >= 0 and self._content(row) == content:
                return row
        if content in self._by_content:
            return self._by_content[content]
        if origin.shown and self.texts not in (None, self.ids):
            return self._find(origin.shown) if self.are_paths else -1
        return by_id if by_id >= 0 or not self.are_paths else self._find(origin.shown)

    def _find(self, name: str) -> int:
        if (row := self._by_text.get(normal(name))) is not None:
            return row
        found = self._finder.find(name) if name and self.are_paths else []
        return found[0] if len({(self.texts or self.ids or [])[row] for row in found}) == 1 else -1

    def _content(self, row: int) -> str:
        """Features give the same digest dense or sparse, in single or double precision."""
        if self.texts or self.features is None:
            return _digest(normal(self.texts[row])) if self.texts else ""
        X = self.matrix
        if isinstance(X, np.ndarray):
            entries = np.stack([np.arange(X.shape[1]), X[row]])
        else:
            stored = slice(*X.indptr[row : row + 2])
            entries = np.stack([X.indices[stored], X.data[stored]])
        with np.errstate(over="ignore"):
            return _digest(entries[:, entries[1] != 0].astype("<f4").tobytes())

    @cached_property
    def matrix(self) -> Any:
        """Their features."""
        return self.features and self.features()

    @cached_property
    def _id_digests(self) -> list[str]:
        """Ids that differ only until they are normalised keep their own spelling."""
        ids = self.ids or []
        plain = list(map(normal, ids))
        return list(map(_digest, plain if len(set(plain)) == len(ids) else ids))

    @cached_property
    def _by_id(self) -> dict[str, int]:
        return {digest: row for row, digest in enumerate(self._id_digests)}

    @cached_property
    def _by_content(self) -> dict[str, int]:
        return {self._content(row): row for row in reversed(range(self.n))}

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {normal(text): row for row, text in reversed(list(enumerate(self.texts or ())))}

    @cached_property
    def _finder(self) -> PathFinder:
        paths = [Path(os.path.abspath(name)) for name in self.texts or self.ids or ()]
        root = Path(os.path.commonpath([path.parent for path in paths]))
        return PathFinder(paths, root, self.folder)


def _is_path(name: object) -> bool:
    return isinstance(name, os.PathLike) or str(name).lower().endswith(SUFFIXES)


def _digest(data: str | bytes) -> str:
    data = data.encode(errors="replace") if isinstance(data, str) else data
    return hashlib.blake2b(data, digest_size=_DIGEST_BYTES).hexdigest()
