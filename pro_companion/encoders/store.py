"""The feature cache. It works item by item, so no subset, order or addition is encoded twice."""

import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from .._support.files import cache_folder, fingerprint
from .._support.notices import QUIET, warn

VERSION = 1
BATCH = 32  # Items encoded and then stored together: an interruption loses at most this many.
PATIENCE = 60  # Seconds to wait for another process that is writing.
# SQLite's codes for a damaged file. Others, as for a full disk, are no reason to delete it.
DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

_CREATE = "CREATE TABLE IF NOT EXISTS items (key PRIMARY KEY, features, crc)"
# The row's own key is checked too, since a damaged index could lead to another item's row.
_FIND = """SELECT features, crc FROM items
    WHERE rowid = (SELECT rowid FROM items WHERE key = :key) AND +key = :key"""


def remembered(
    identity: str,
    items: Sequence[Any],
    keys: Sequence[str],
    encode: Callable[[list[Any]], np.ndarray],
    keep: bool,
    batch: int = BATCH,
) -> np.ndarray:
    """The features of some items, of shape (n, d), encoding only those that are not in the cache.

    ``identity`` differs whenever the encoder's features could, and ``keys`` has a checksum
    of each item. New features are stored if ``keep``.
    """
    file = cache_folder() / f"encoded-v{VERSION}" / f"{fingerprint(identity)}.sqlite"
    missing = {key: place for place, key in enumerate(keys)}
    places = [missing[key] for key in keys]

    def rows() -> Iterator[tuple[str, np.ndarray]]:
        yield from _read(file, list(missing))
        rest = list(missing)
        writes = keep
        for start in tqdm(range(0, len(rest), batch), "encoding", unit=" batches", **QUIET):
            some = rest[start : start + batch]
            features = encode([items[missing[key]] for key in some]).astype("<f4")
            writes = writes and _write(file, some, features)
            yield from zip(some, features, strict=True)

    X = np.empty(0)
    for key, row in rows():
        X = X if X.size else np.empty((len(keys), len(row)), np.float32)
        X[missing.pop(key)] = row
    return X if places == list(range(len(keys))) else X[places]


def _read(file: Path, keys: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    """The sound rows that the file has. One that is missing or cannot be opened has none."""
    try:
        address = f"{file.absolute().as_uri()}?mode=rw"  # Never makes it; reads a protected one.
        with closing(sqlite3.connect(address, timeout=PATIENCE, uri=True)) as table:
            table.execute(_CREATE)
            for key in keys:
                data, crc = table.execute(_FIND, {"key": key}).fetchone() or (None, None)
                if isinstance(data, bytes) and data and zlib.crc32(data) == crc:
                    yield key, np.frombuffer(data, "<f4")
    except (sqlite3.Error, UnicodeError) as error:
        _discard_if_damaged(file, error)


def _write(file: Path, keys: list[str], features: np.ndarray) -> bool:
    """Store some rows, and say whether it is worth storing more."""
    rows = [
        (key, x.tobytes(), zlib.crc32(x.tobytes())) for key, x in zip(keys, features, strict=True)
    ]
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(file, timeout=PATIENCE)) as table, table:
            table.execute(_CREATE)
            table.executemany("REPLACE INTO items VALUES (?, ?, ?)", rows)
    except (sqlite3.Error, UnicodeError, OSError) as error:
        if not _discard_if_damaged(file, error):
            warn(
                f"The cache {file} cannot be written ({error}), so these features are not kept. "
                "Set PRO_COMPANION_CACHE to a folder that has room and may be written."
            )
            return False
    return True


def _discard_if_damaged(file: Path, error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)  # None on garbled text.
    if not isinstance(error, OSError) and code % 256 in DAMAGE:
        with suppress(OSError):
            file.unlink()
            warn(f"The cache file {file} is damaged. Encoding again.")
            return True
    return False
