"""Multi-label LIBSVM files, parsed by scikit-learn. See :doc:`/book/file-formats`."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from .._support import limits
from .._support.names import show
from .._support.notices import warn
from .columns import Labels, LoadedDataset, names_of


def read_libsvm(
    path: Path, lines: list[str], labels: Labels, features: Sequence[str] | range | None
) -> LoadedDataset:
    """Read the lines of a LIBSVM file. ``features`` is the range of indices to give columns."""
    # One space alone is how an example with no label and no feature is written.
    rows = [(i, line) for i, line in enumerate(lines, 1) if line == " " or line.strip()]
    rows = [(i, line.partition("#")[0]) for i, line in rows if not line.lstrip().startswith("#")]
    d = q = None
    if rows and (header := re.fullmatch(r"\s*" + r"(\d{1,18})\b\s*" * 3, rows[0][1])):
        n, d, q = map(int, header.groups())
        limits.check(path, d, limits.FEATURES, "features")
        limits.check_labels(path, n, q)
        if len(rows) != n + 1:
            raise ValueError(f"{path}: the header says {n:,} rows, but {len(rows) - 1:,} follow.")
        del rows[0]
    if not rows:
        raise ValueError(f"{path} has no rows.")
    X, sets = _parse(path, rows)
    flat = np.array([label for row in sets for label in row], np.int64)
    starts = np.cumsum([0, *map(len, sets)])

    def span(used: np.ndarray, starts: np.ndarray, count: int | None, what: str) -> range:
        """Indices start at 0 or 1: whichever fits the count, or else 1 if 0 is unused."""
        low = int(used.min(initial=1))
        high = int(used.max(initial=0))
        if count is None:
            return range(low, high + 1)
        base = int(low == 1 and high == count)
        if high >= base + count and len(used):
            line = rows[np.searchsorted(starts, used.argmax(), "right") - 1][0]
            raise ValueError(f"{path}, line {line}: index {high} is past the {count:,} {what}.")
        return range(base, base + count)

    own = span(X.indices, X.indptr, d, "features")
    features = own if features is None else features
    if not isinstance(features, range) or features.step != 1 or features.start < 0:
        raise ValueError(f"{path} numbers its features: give a range, such as range(1, 104).")
    limits.check(path, features.stop - features.start, limits.FEATURES, "features")
    used = np.unique(X.indices)
    if outside := np.sum((used < features.start) | (used >= features.stop)):
        warn(
            f"{path}: left out {outside} feature(s) outside {features}. To keep them, load every "
            f"file with features=range({min(own.start, features.start)}, "
            f"{max(own.stop, features.stop)})."
        )
    X.resize(len(rows), features.stop)

    if labels is None or isinstance(labels, int | np.integer):
        labels = span(flat, starts, q if labels is None else abs(labels), "labels")
    if isinstance(labels, range):
        limits.check_labels(path, len(rows), len(labels))
    names = names_of(labels, f"{path}: labels")
    limits.check_labels(path, len(rows), len(names))
    place = {name: j for j, name in enumerate(names)}
    Y = np.zeros((len(rows), len(names)), np.int8)
    for i, row in enumerate(sets):
        if unknown := [label for label in row if str(label) not in place]:
            raise ValueError(
                f"{path}, line {rows[i][0]}: label {unknown[0]} is not among {show(names)}. Load "
                "every file with all the label numbers, as in labels=range(14)."
            )
        Y[i, [place[str(label)] for label in row]] = 1
    return LoadedDataset(X[:, features.start :], Y, names, features)


def _parse(path: Path, rows: list[tuple[int, str]]) -> tuple[sparse.csr_matrix, list[list[int]]]:
    # scikit-learn skips an empty line, but reads a bare query id as an empty example.
    text = "\n".join(re.sub(r",\s+", ",", line).strip() or "qid:0" for _, line in rows)
    try:
        X, sets = load_svmlight_file(io.BytesIO(text.encode()), multilabel=True, zero_based=True)
        if np.isinf(X.data).any() or "_" in text:
            raise ValueError("a value is not a finite number")
        if not all(0 <= label < 2**31 and label % 1 == 0 for row in sets for label in row):
            raise ValueError("labels are whole numbers from 0")
        return X, [list(map(int, row)) for row in sets]
    except (ValueError, OverflowError) as error:
        reason = str(error)[:100].rstrip(".")
    if len(rows) > 1:  # Its errors name no line, so halve the rows until one is left.
        _parse(path, rows[: len(rows) // 2])
        _parse(path, rows[len(rows) // 2 :])
    raise ValueError(
        f"{path}, line {rows[0][0]}: {reason}. A row is 'label,label index:value index:value', "
        f"with rising indices up to {limits.FEATURES:,}."
    )
