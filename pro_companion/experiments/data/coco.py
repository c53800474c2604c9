"""MS COCO: the official layout, and the book's subset. See :doc:`/book/datasets`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from ..._support.devices import Device
from ...datasets.base import Dataset
from ...datasets.images import Location, Photos
from ...encoders.backbones import RESNET18, frozen
from .folder import reading, require
from .generated import two_to_one


def read_instances(file: Location, images: Location) -> Photos:
    """Read COCO's annotations. An image with no annotation has no label.

    Parameters
    ----------
    file
        An ``instances_*.json`` file. Rows and columns are in the order of its ids.
    images
        The folder of its photographs.
    """
    with reading(file, "COCO instances"):
        # Dropping the outlines as they are parsed saves gigabytes.
        content = json.loads(
            Path(file).read_bytes(), object_hook=lambda entry: entry | {"segmentation": None}
        )
        pictures = sorted(content["images"], key=lambda entry: entry["id"])
        categories = sorted(content["categories"], key=lambda entry: entry["id"])
        row = {entry["id"]: i for i, entry in enumerate(pictures)}
        column = {entry["id"]: j for j, entry in enumerate(categories)}
        Y = np.zeros((len(pictures), len(categories)), np.int8)
        for entry in content["annotations"]:
            Y[row[entry["image_id"]], column[entry["category_id"]]] = 1
        paths = [Path(images) / entry["file_name"] for entry in pictures]
        return Photos(paths, Y, [entry["name"] for entry in categories])


def photos(split: str) -> Photos:
    """All of COCO 2014's ``"train"`` or ``"val"``."""
    files = f"coco/annotations/instances_{split}2014.json", f"coco/{split}2014"
    return read_instances(*require("coco-full", *files))


def pro_sample(seed: int = 0) -> tuple[Photos, Photos]:
    """The PRO paper's sample: 20,000 labelled photographs of ``train`` and 10,000 of ``val``."""
    rng = np.random.default_rng(seed)
    train, test = (
        part.take(np.sort(rng.permutation(np.flatnonzero(part.Y.any(axis=1)))[:size]))
        for part, size in ((photos("train"), 20_000), (photos("val"), 10_000))
    )
    return train, test


def subset() -> tuple[Photos, Photos]:
    """The photographs in ``coco_photos``, split two to one, the same way every time."""
    file, folder = require("coco-subset")
    table = pd.read_csv(file, index_col=0).sort_index().apply(pd.to_numeric, errors="coerce")
    if (wrong := ~table.isin([0, 1]).all(axis=1)).any():
        raise ValueError(f"{file}: every label must be 0 or 1, but see {table.index[wrong][0]}.")
    whole = Photos([folder / name for name in table.index], table.to_numpy(np.int8), list(table))
    train, test = map(whole.take, two_to_one(len(table)))
    return train, test


def subset_features(device: Device = None) -> tuple[Dataset, Dataset]:
    """ResNet-18 features of the two parts of ``subset()``."""
    return frozen(*subset(), RESNET18, device)


def full_features(device: Device = None) -> tuple[Dataset, Dataset]:
    """The PU paper's features: AlexNet's seventh layer, on all of ``train`` and ``val``."""
    return frozen(photos("train"), photos("val"), "alexnet", device)
