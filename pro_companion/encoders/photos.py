"""Photographs as features, through torchvision, timm or transformers. See :doc:`/book/project`."""

import copy
import os
from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from .._support.devices import full_precision
from .._support.files import fingerprint
from ..datasets.images import Location, checksums
from .backbones import IMAGENET, Encoder, with_decoding
from .sources import Source, library
from .store import BATCH, remembered


class PhotoEncoder:
    """Gives each photograph the activations that would feed a network's last layer."""

    def __init__(self, network: Encoder, checksum: str, reader: "_Reader | None" = None) -> None:
        self.network = network.eval()
        self.checksum = checksum
        self.reader = reader
        self.template = None if reader is None else "a photo of a {}"
        scale = network.scale.double()
        self.preprocessing = {
            "inputs": "photographs",
            "size": network.size,
            "resize": "whole frame, bilinear",
            "mean": (-network.shift / (255 * scale)).round(decimals=4).tolist(),
            "std": (1 / (255 * scale)).round(decimals=4).tolist(),
        }

    @classmethod
    def of_transformers(cls, source: Source, size: int | None) -> Self:
        """One in the layout of transformers. If it embeds text too, it can score label names."""
        model = library("transformers", source.name).AutoModel.from_pretrained(
            source.folder, dtype=torch.float32, trust_remote_code=False, use_safetensors=True
        )
        config = source.settings("preprocessor_config.json")
        config = config or source.settings("processor_config.json")["image_processor"]
        sides = config.get("crop_size") or config["size"]
        own_size = min(filter(None, sides.values())) if isinstance(sides, dict) else sides
        mean = config.get("image_mean", IMAGENET["mean"])
        std = config.get("image_std", IMAGENET["std"])
        reader = None
        if hasattr(model, "get_text_features"):
            reader = _Reader(source, model)
        body = _Pooled(model, resized=size not in (None, own_size))
        return cls(Encoder(body, size or own_size, mean, std), source.checksum, reader)

    def tuned(self, weights: bytes) -> "PhotoEncoder":
        """A copy with other weights, given as the contents of a safetensors file."""
        network = copy.deepcopy(self.network)
        network.load_state_dict(safetensors.torch.load(weights))
        return PhotoEncoder(network, fingerprint(self.checksum, weights))

    def features(self, items: Sequence[object], device: torch.device, keep: bool) -> np.ndarray:
        """Of shape (n, d). New ones are cached if ``keep``."""
        paths = checked_paths(items)
        identity = with_decoding(f"{self.checksum} {self.preprocessing}")
        encode = partial(self.network.read, device=device, batch_size=BATCH)
        return remembered(identity, paths, checksums(paths), encode, keep)

    def embed(self, phrases: Sequence[str], device: torch.device) -> np.ndarray:
        """Phrases that describe labels, in the space of the features."""
        assert self.reader is not None
        keys = list(map(fingerprint, phrases))
        encode = partial(self.reader, device=device)
        return remembered(f"{self.checksum} phrases", phrases, keys, encode, keep=True)


def checked_paths(items: Sequence[object]) -> list[Location]:
    """The items, if each is a path."""
    paths: list[Location] = []
    for row, item in enumerate(items):
        if not isinstance(item, str | os.PathLike):
            raise ValueError(
                f"X[{row}] is {item!r:.60}, but this encoder reads photographs. Give the path of "
                "each image file."
            )
        paths.append(item)
    return paths


class _Pooled(nn.Module):
    """The part of a model of transformers that sees, with one vector for each image."""

    def __init__(self, model: nn.Module, resized: bool) -> None:
        super().__init__()
        self.paired = hasattr(model, "get_text_features")
        self.tower = getattr(model, "vision_model", model)
        self.projection = getattr(model, "visual_projection", nn.Identity())
        self.options = {"interpolate_pos_encoding": True} if resized else {}
        # ViT's pooler is no part of its published weights, and would be left at random.
        self.pools = getattr(model.config, "model_type", "") not in ("vit", "deit")

    def forward(self, images: Tensor) -> Tensor:
        output = self.tower(pixel_values=images, **self.options)
        pooled = output.pooler_output if self.pools else output.last_hidden_state[:, 0]
        features = self.projection(pooled.flatten(1))
        return nn.functional.normalize(features) if self.paired else features


class _Reader:
    """The part that reads, in a model such as SigLIP or CLIP."""

    def __init__(self, source: Source, model: nn.Module) -> None:
        self.tokenizer = library("transformers", source.name).AutoTokenizer.from_pretrained(
            source.folder, trust_remote_code=False
        )
        self.tower = model.get_submodule("text_model")
        self.length = self.tower.config.max_position_embeddings  # type: ignore[union-attr]
        self.projection = getattr(model, "text_projection", nn.Identity())

    @torch.no_grad()
    def __call__(self, phrases: list[str], device: torch.device) -> np.ndarray:
        # SigLIP was trained on texts that were padded to its full length.
        tokens = self.tokenizer(
            phrases,
            padding="max_length",
            max_length=self.length,
            truncation=True,
            return_tensors="pt",
        )
        with full_precision(device):
            pooled = self.tower.to(device)(tokens["input_ids"].to(device)).pooler_output
            return nn.functional.normalize(self.projection.to(device)(pooled)).cpu().numpy()
