"""COCO's captions as real incomplete tags. See :doc:`/book/datasets` and :doc:`/book/real`.

People wrote the captions (Chen et al., 2015). The tags are the labels that a program finds in them,
by the words in ``caption_words.txt``.
"""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path

import numpy as np

from ..._support.devices import Device
from ...datasets.base import Dataset
from ...datasets.images import Location
from . import coco
from .folder import reading, require

WORDS = Path(__file__).with_name("caption_words.txt")
WRITERS = 5  # A few photographs have a sixth or a seventh caption, which is left out.


def read_captions(file: Location) -> dict[int, list[str]]:
    """The captions of each photograph in a ``captions_*.json`` file, by the photograph's id."""
    captions = defaultdict(list)
    with reading(file, "COCO captions"):
        entries = json.loads(Path(file).read_bytes())["annotations"]
        for entry in sorted(entries, key=itemgetter("id")):
            captions[entry["image_id"]].append(entry["caption"])
    return dict(captions)


def named(captions: Sequence[str], label_names: Sequence[str]) -> np.ndarray:
    """Of shape (captions, labels): true where a caption has a label's name, or one of its words.

    Plurals count. The longest phrase wins, so a "hot dog" is no dog. Nothing else is understood:
    an "orange cat" is tagged with the fruit.
    """
    listed = dict(line.split(":") for line in WORDS.read_text().splitlines())
    column = {}
    for j, name in enumerate(label_names):
        for phrase in filter(None, [name, *listed.get(name, "").split(",")]):
            column[phrase.strip()] = j
    longest_first = sorted(column, key=len, reverse=True)
    pattern = re.compile(rf"\b({'|'.join(map(re.escape, longest_first))})(?:e?s)?\b")
    found = np.zeros((len(captions), len(label_names)), bool)
    for row, caption in zip(found, captions, strict=True):
        words = " ".join(re.findall("[a-z]+", caption.lower()))
        row[[column[phrase] for phrase in pattern.findall(words)]] = True
    return found


def _captions_of_subset() -> list[list[list[str]]]:
    """For both parts of the subset, each photograph's captions. Some have none."""
    captions = read_captions(require("coco-captions")[0])
    return [[captions.get(int(path.stem), []) for path in part.paths] for part in coco.subset()]


def captioned() -> list[np.ndarray]:
    """For both parts of the subset, which photographs have a caption from each writer."""
    return [np.array([len(own) >= WRITERS for own in part]) for part in _captions_of_subset()]


def tags() -> np.ndarray:
    """Of shape (n, writers, q): the labels that each caption of each training photograph names."""
    names = coco.subset()[0].label_names
    whole = [own[:WRITERS] for own in _captions_of_subset()[0] if len(own) >= WRITERS]
    found = named([caption for own in whole for caption in own], names)
    return found.reshape(len(whole), WRITERS, len(names))


def features(device: Device = None) -> tuple[Dataset, Dataset]:
    """The captioned photographs of both parts of ``coco-subset``, with their full labels."""
    train, test = map(Dataset.take, coco.subset_features(device), captioned())
    return train, test
