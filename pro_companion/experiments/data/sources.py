"""Which public data sets are missing, and fetching them. See :doc:`/book/datasets`."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ..._support.files import atomic_write
from . import coco, transfer
from .folder import FETCH, SOURCES, TABLES, MissingDataError, data_folder, find, require

SUBSET_IDS = Path(__file__).with_name("coco_subset_ids.txt")
BATCH = 64  # Photographs asked for at a time. A batch with a failure stops the rest.
_WORDS = Path(__file__).with_name("checksums.txt").read_text().split()
CHECKSUMS = dict(zip(_WORDS[1::2], _WORDS[::2], strict=True))


def remote(path: str) -> transfer.Remote:
    """The addresses and the checksum of a file of the data folder."""
    start = max(filter(path.startswith, TABLES["addresses"]), key=len)
    urls = [address + path.removeprefix(start) for address in TABLES["addresses"][start]]
    return transfer.Remote(path, urls, CHECKSUMS.get(path, "-").strip("-"))


def _provide(path: str) -> None:
    """Put a path in the data folder, unless it is there or can be had only by hand."""
    if (data_folder() / path).exists():
        return
    if path in CHECKSUMS:
        transfer.fetch(remote(path))
    if path.startswith("coco_photos/"):
        _rebuild_coco_subset()
    for archive, contents in TABLES["archives"].items():
        if path in contents["gives"]:
            transfer.unpack(remote(archive), **contents)


def _subset_labels() -> pd.DataFrame:
    """The subset's labels, by the official path of each photograph, in the order of their ids."""
    tables = []
    for split in ("train", "val"):
        file = f"coco/annotations/instances_{split}2014.json"
        _provide(file)
        part = coco.read_instances(data_folder() / file, f"coco/{split}2014")
        tables.append(pd.DataFrame(part.Y, [p.as_posix() for p in part.paths], part.label_names))
    table = pd.concat(tables).sort_index(axis=1)
    ids = table.index.str.extract(r"(\d+)\.jpg$", expand=False).astype(int)
    wanted = np.array(SUBSET_IDS.read_text().split(), int)
    if len(unknown := np.setdiff1d(wanted, ids)):
        raise ValueError(f"The annotations in {data_folder() / 'coco'} lack image {unknown[0]}.")
    return table.iloc[ids.get_indexer(wanted)]


def _rebuild_coco_subset() -> None:
    """Gather the book's subset by its ids. ``labels.csv`` is written last, to mark it whole."""
    table = _subset_labels()
    names = [official.rpartition("_")[2] for official in table.index]
    photographs = []
    for official, name in zip(table.index, names, strict=True):
        photographs.append(remote(official)._replace(path=f"coco_photos/images/{name}"))
        if (data_folder() / official).exists():  # The reader has all of COCO.
            with atomic_write(data_folder() / photographs[-1].path) as copy:
                copy.write((data_folder() / official).read_bytes())
    for start in range(0, len(photographs), BATCH):
        transfer.fetch(*photographs[start : start + BATCH])
    labels = data_folder() / "coco_photos/labels.csv"
    if not labels.exists():
        with atomic_write(labels) as file:
            table.set_axis(names).to_csv(file, index_label="file", lineterminator="\n")


def missing(names: Iterable[str], download: bool = False) -> dict[str, str]:
    """The data sets that are not in the data folder, each with a message that says what to do.

    With ``download`` they are fetched first. A failure does not stop the other sets.
    """
    report = {}
    for name in filter(SOURCES.__contains__, dict.fromkeys(names)):
        failure = ""
        try:
            for entry in SOURCES[name].files if download else ():
                _provide(find(entry))
        except (OSError, ValueError) as error:
            failure = f"{error} The same command carries on from here. Or, by hand:\n"
        try:
            require(name)
        except MissingDataError as error:
            report[name] = failure + (str(error).partition(FETCH)[0] if download else str(error))
    return report
