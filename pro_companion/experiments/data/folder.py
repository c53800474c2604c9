"""The data folder, and what each public data set has in it. See :doc:`/book/datasets`."""

import os
import tomllib
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tarfile import TarError
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from ..._support.notices import warn

TABLES = tomllib.loads(Path(__file__).with_name("sources.toml").read_text("utf-8"))
SHOWN = 3  # Missing paths that a message names. VOC alone has twenty lists a split.
FETCH = "\nTo fetch it: python -m pro_companion download "
DAMAGE = (KeyError, TypeError, ValueError, EOFError, OSError, BadZipFile, TarError, zlib.error)

Entry = str | list[str]
"""A path in the data folder; or a list of one and then others that are read in its place."""


class MissingDataError(FileNotFoundError):
    """A public data set is not in the data folder. The message says how to get it."""


@dataclass(frozen=True)
class Source:
    """What a public data set consists of."""

    publisher: str
    megabytes: int
    """About how much is fetched."""
    files: Sequence[Entry]
    extras: Sequence[str] = ()
    """The package's extras that its features need."""
    by_hand: Mapping[str, str] = field(default_factory=dict)
    """How to get each path that no download brings."""
    figures: Mapping[str, Any] = field(default_factory=dict)
    """What is published about its size: see :class:`Figures`."""

    @property
    def size(self) -> str:
        """The download's size in words."""
        return f"{self.megabytes:,} MB" + (", and photographs by hand" if self.by_hand else "")


SOURCES: dict[str, Source] = {}
"""The sets that need files. The others are generated, or come with scikit-learn."""
for _name, _fields in TABLES["sets"].items():
    _like = _fields.pop("like", None)
    SOURCES[_name] = (
        replace(SOURCES[_like], **{"figures": {}} | _fields) if _like else Source(**_fields)
    )


def data_folder() -> Path:
    """The folder that ``PRO_COMPANION_DATA`` names, or else ``./data``."""
    return Path(os.environ.get("PRO_COMPANION_DATA") or "data").expanduser()


def find(entry: Entry) -> str:
    """The last of an entry's paths that exists; or, if none does, the first."""
    first, *others = [entry] if isinstance(entry, str) else entry
    return next((path for path in others[::-1] if (data_folder() / path).exists()), first)


def require(dataset: str, *entries: Entry) -> list[Path]:
    """The paths of those files of a data set, by default all; or an error with what to do."""
    source = SOURCES[dataset]
    names = [find(entry) for entry in entries or source.files]
    missing = [name for name in names if not (data_folder() / name).exists()]
    if missing:
        more = f" and {len(missing) - SHOWN} more" if len(missing) > SHOWN else ""
        by_hand = [f"\n{source.by_hand[name]}" for name in missing if name in source.by_hand]
        raise MissingDataError(
            f"Missing data: {', '.join(missing[:SHOWN])}{more}.\n"
            f"Put it under {data_folder().resolve()}, or set PRO_COMPANION_DATA to the folder "
            f"that holds it.\nPublished by {source.publisher}{''.join(by_hand)}"
            + (FETCH + dataset if len(by_hand) < len(missing) else "")
        )
    return [data_folder() / name for name in names]


@contextmanager
def reading(file: object, kind: str) -> Iterator[None]:
    """Name the file in any error that shows it to be damaged, or not of that kind."""
    try:
        yield
    except DAMAGE as error:
        fault = f"it lacks the key or id {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{file} is not a whole {kind} file: {fault}. Fetch it again.") from error


class Figures(NamedTuple):
    """The size of a data set, with the book's split."""

    train: int
    test: int
    labels: int
    mean: float | None = None
    """The mean number of labels an example, if it is published for our reading of the labels."""
    tolerance: float = 0.001
    """How far the files' mean may be from it. Most are published to three decimals."""


FIGURES = {name: Figures(**source.figures) for name, source in SOURCES.items() if source.figures}


def check(name: str, train: np.ndarray, test: np.ndarray) -> None:
    """Warn if the training and test labels differ from the figures of the set called ``name``."""
    if name not in FIGURES:
        return
    expected = FIGURES[name]
    mean = (np.count_nonzero(train) + np.count_nonzero(test)) / (len(train) + len(test))
    counts = {
        "training examples": (len(train), expected.train),
        "test examples": (len(test), expected.test),
        "labels": (train.shape[1], expected.labels),
    }
    faults = [f"{a:,} {what}, not {b:,}" for what, (a, b) in counts.items() if a != b]
    if expected.mean is not None and abs(mean - expected.mean) > expected.tolerance:
        faults.append(f"{mean:.3f} labels an example, not {expected.mean}")
    if faults:
        warn(
            f"These files are not {name} as it is published: they give {'; '.join(faults)}. "
            "Their results cannot be compared with the book's."
        )
