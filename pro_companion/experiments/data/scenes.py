"""Natural scenes, each ranked by ten people. See :doc:`/book/datasets` and :doc:`/book/people`.

The rankings are Geng and Luo's (2014), of photographs collected by Zhou and Zhang (2007).
"""

import json
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from ..._support.devices import Device
from ...datasets.base import Dataset
from ...datasets.images import Photos
from ...encoders.backbones import RESNET18, frozen
from .folder import require

LABELS = ["plant", "sky", "cloud", "snow", "building", "desert", "mountain", "water", "sun"]


def _locate(split: str, name: str) -> tuple[Path, list[int]]:
    """A file of the data set, and the 1-based numbers of the photographs in a split."""
    path, config = require("ranked-scenes", f"ranked_scenes/{name}", "ranked_scenes/config.json")
    return path, json.loads(config.read_bytes())[split]


def rankings(split: str) -> np.ndarray:
    """Where each person placed each label, as integers of shape (n, people, 9).

    The most relevant label has place 0. Those that a person found irrelevant are in no order, so
    they all have place 9. Rows follow ``photos(split)``; ``split`` is ``"train"`` or ``"test"``.
    """
    file, numbers = _locate(split, "pic_scene.mat")
    records = loadmat(file)["pic"][0]
    orders = np.array([records[number - 1][0] for number in numbers])
    q = len(LABELS)
    if (wrong := np.argwhere(np.sort(orders) != np.arange(1, q + 2))).size:
        row, person, _ = wrong[0]
        raise ValueError(
            f"{file}: ranking {person + 1} of photograph {numbers[row]} is not an order of the "
            f"ids 1 to {q + 1}. Restore the file."
        )
    places = orders.argsort()  # The last id is a divider: what follows it is irrelevant.
    return np.where(places[..., :q] < places[..., q:], places[..., :q], q)


def photos(split: str) -> Photos:
    """The photographs of a split. A label is relevant if at least half of the people said so."""
    folder, numbers = _locate(split, "images")
    Y = (rankings(split) < len(LABELS)).mean(axis=1) >= 0.5
    return Photos([folder / f"{number}.jpg" for number in numbers], Y.astype(np.int8), LABELS[:])


def features(device: Device = None) -> tuple[Dataset, Dataset]:
    """ResNet-18 features of the training and the test photographs."""
    return frozen(photos("train"), photos("test"), RESNET18, device)
