"""Every data set of the experiments, by name. See :doc:`/book/datasets`."""

from collections.abc import Callable
from functools import lru_cache, partial

import torch

from ...datasets.base import Dataset
from ...datasets.loading import load
from . import brighter, captions, coco, generated, glyphs, nuswide, scenes, texts, voc
from .folder import SOURCES, check, data_folder, require

Split = tuple[Dataset, Dataset]
MULAN = [name for name, source in SOURCES.items() if "Mulan" in source.publisher]


def _mulan(name: str) -> Split:
    """One of Tsoumakas et al.'s sets, in its official split; or, with none, a fixed two to one."""
    *tables, xml = require(name)
    first, *more = (load(table, labels=str(xml)) for table in tables)
    train, test = [first, *more] if more else map(first.take, generated.two_to_one(len(first.Y)))
    return train, test


def _without_dev(parts: Callable[[], list[Dataset]]) -> Split:
    train, _, test = parts()
    return train, test


_STORED: dict[str, Callable[[], Split]] = {
    "digits": glyphs.two_digits,
    "synthetic": partial(generated.synthetic, classes=20, n=2500),
    **{name: partial(glyphs.multi_glyphs, name) for name in glyphs.SOURCES},
    **{name: partial(_mulan, name) for name in MULAN},
    "docred": partial(_without_dev, texts.docred),
    "brighter": partial(_without_dev, brighter.features),
}
_EXTRACTED: dict[str, Callable[[torch.device | None], Split]] = {
    "voc": voc.features,
    "coco-subset": coco.subset_features,
    "coco-captions": captions.features,
    "ranked-scenes": scenes.features,
    "coco-full": coco.full_features,
    "nuswide-full": nuswide.full_features,
}
NAMES = (*_STORED, *_EXTRACTED)


@lru_cache(maxsize=1)
def _remembered(name: str, device: torch.device | None, place: object) -> Split:
    train, test = _STORED[name]() if name in _STORED else _EXTRACTED[name](device)
    check(name, train.Y, test.Y)
    return train, test


def split(name: str, device: torch.device | None = None) -> Split:
    """The training and the test part of a data set.

    Parameters
    ----------
    name
        One of ``NAMES``. If the labels differ from the set's published figures, there is a warning.
    device
        Where to extract any features that are not in the cache.
    """
    if name not in NAMES:
        raise ValueError(f"dataset must be one of {', '.join(NAMES)}: {name!r}.")
    return _remembered(name, device, data_folder())
