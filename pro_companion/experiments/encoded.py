"""Data sets as a ranker's encoder gives them, with the scores of the labels' names."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from ..datasets.base import Dataset
from ..estimators.encoding import Encoding
from .data import captions, coco, texts, voc
from .data.texts import Texts

SIGLIP = "google/siglip-base-patch16-224"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ENCODERS = {
    **dict.fromkeys(["banking", "hotels", "goemotions"], f"{MINILM} words"),
    **dict.fromkeys(["voc", "coco-subset", "coco-captions"], SIGLIP),
}


class Encoded(NamedTuple):
    """Both parts' features and labels, and their scores of the labels' names."""

    train: Dataset
    test: Dataset
    names: Any
    test_names: Any


def _parts(name: str) -> list:
    """The texts or the photographs. GoEmotions and VOC are cut to what a small project has."""
    match name:
        case "goemotions":
            parts = zip(texts.goemotions(), (3000, 1500), strict=True)
            return [Texts(part.texts[:n], part.Y[:n], part.label_names) for part, n in parts]
        case "voc":
            return [voc.photos(part).take(np.arange(1000)) for part in ("train", "val")]
        case "coco-subset":
            return list(coco.subset())
        case "coco-captions":
            both = zip(coco.subset(), captions.captioned(), strict=True)
            return [photos.take(np.flatnonzero(kept)) for photos, kept in both]
    return list(texts.nlupp(name))


@lru_cache(maxsize=1)
def split(name: str, encoder: str, device: torch.device) -> Encoded:
    """The training and the test part. ``encoder`` may name several, with spaces between them."""
    parts = _parts(name)
    items = [part.texts if isinstance(part, Texts) else part.paths for part in parts]
    encoding = Encoding.open(encoder.split(), parts[0].label_names)
    if not encoding.described:
        raise ValueError(f"{encoder} must read text, as {SIGLIP} does.")
    both = encoding.fit(items[0], device), encoding.features(items[1], device, keep=True)
    data = (Dataset(X.to_numpy(), p.Y, p.label_names) for X, p in zip(both, parts, strict=True))
    return Encoded._make([*data, *map(encoding.name_scores, both)])
