"""BRIGHTER's German texts, with each rater's own intensity of six emotions.

They are Muhammad et al.'s (2025). See :doc:`/book/datasets` and :doc:`/book/real`.
"""

import re
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from ...datasets.base import Dataset
from .folder import reading, require
from .texts import Texts, tf_idf

SPLITS = ("train", "dev", "test")
LABELS = ["anger", "disgust", "fear", "joy", "sadness", "surprise"]
# The splits, unlike the ratings, hide users' names and web addresses, and have no line breaks.
UNLIKE = re.compile(r"@<username>|@\w+|##URL##|https?://\S+|\s")


def _read(file: Path | IO[bytes], columns: list[str]) -> pd.DataFrame:
    """Those columns. Only a blank is missing: a text may well be "NA" or "null"."""
    return pd.read_csv(
        file, usecols=columns, dtype={"text": str}, keep_default_na=False, na_values=[""]
    )


def texts(split: str) -> Texts:
    """The texts of ``"train"``, ``"dev"`` or ``"test"``, with track A's official labels."""
    file = require("brighter")[SPLITS.index(split)]
    with reading(file, "BRIGHTER"):
        table = _read(file, ["id", "text", *LABELS])
    if (wrong := ~table[LABELS].isin([0, 1]).all(axis=1)).any():
        raise ValueError(f"{file}: every label must be 0 or 1, but see {table.id[wrong].iloc[0]}.")
    return Texts(table["text"].tolist(), table[LABELS].to_numpy(np.int8), LABELS[:])


def intensities(split: str) -> tuple[np.ndarray, list[str]]:
    """Each rater's intensities, from 0 to 3, and the raters' names.

    The shape is (n, raters, 6), with NaN where a rater gave none. Rows follow ``texts(split)``.
    """
    own = texts(split).texts
    *_, file = require("brighter")
    with reading(file, "BRIGHTER"), zipfile.ZipFile(file) as archive:
        (member,) = (name for name in archive.namelist() if not name.startswith("__MACOSX/"))
        table = _read(archive.open(member), ["text", "emotion", "annotator", "intensity"])
    table = table.dropna(subset="intensity")
    label = pd.Index(LABELS).get_indexer(table["emotion"].str.lower())
    if (wrong := (label < 0) | ~table["intensity"].isin(range(4))).any():
        raise ValueError(
            f"{file}, row {table.index[wrong][0] + 1}: the emotion must be one of "
            f"{', '.join(LABELS)}, and the intensity 0, 1, 2, 3 or blank."
        )
    text, rated = pd.factorize(table["text"])
    rater, raters = pd.factorize(table["annotator"], sort=True)
    ratings = np.full((len(rated), len(raters), len(LABELS)), np.nan)
    ratings[text, rater, label] = table["intensity"]
    row_of = {UNLIKE.sub("", text): row for row, text in enumerate(rated)}
    rows = np.array([row_of.get(UNLIKE.sub("", text), -1) for text in own])
    if (rows < 0).any():
        raise ValueError(f"{file} has no rating of text {rows.argmin() + 1} of the {split} part.")
    return ratings[rows], list(raters)


def features() -> list[Dataset]:
    """The training, dev and test parts, with tf-idf features."""
    return tf_idf(*map(texts, SPLITS))
