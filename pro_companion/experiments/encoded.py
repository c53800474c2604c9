"""Data sets as a ranker's encoder gives them, with the scores of the labels' names."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from ..datasets.base import Dataset
from ..estimators.encoding import Encoding
from .data import captions, coco, goemotions, nlupp, voc
from .data.texts import Texts

SIGLIP = "google/siglip-base-patch16-224"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ENCODERS = {
    **dict.fromkeys(["banking", "hotels", "goemotions"], f"{MINILM} words"),
    **dict.fromkeys(["voc", "coco-subset", "coco-captions"], SIGLIP),
}


class Named(NamedTuple):
    """Features and labels, and the scores of the labels' names."""

    data: Dataset
    scores: np.ndarray


def _parts(name: str) -> list:
    """The texts or the photographs. GoEmotions and VOC are cut to what a small project has."""
    match name:
        case "goemotions":
            parts = zip(goemotions.split(), (3000, 1500), strict=True)
            return [Texts(part.texts[:n], part.Y[:n], part.label_names) for part, n in parts]
        case "voc":
            return [voc.photos(part).take(np.arange(1000)) for part in ("train", "val")]
        case "coco-subset":
            return list(coco.subset())
        case "coco-captions":
            both = zip(coco.subset(), captions.captioned(), strict=True)
            return [photos.take(np.flatnonzero(kept)) for photos, kept in both]
    return list(nlupp.split(name))


@lru_cache(maxsize=1)
def split(name: str, encoder: str, device: torch.device) -> list[Named]:
    """The training and the test part. ``encoder`` may name several, with spaces between them."""
    parts = _parts(name)
    items = [part.texts if isinstance(part, Texts) else part.paths for part in parts]
    encoding = Encoding.open(encoder.split(), parts[0].label_names)
    found = []
    both = encoding.fit(items[0], device), encoding.features(items[1], device, keep=True)
    for part, features in zip(parts, both, strict=True):
        if (scores := encoding.name_scores(features)) is None:
            raise ValueError(f"{encoder} must read text, as {SIGLIP} does.")
        found.append(Named(Dataset(features.to_numpy(), part.Y, part.label_names), scores))
    return found
