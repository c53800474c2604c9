"""Pretrained networks, and their cached features. See :doc:`/book/experiments-photographs`."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from .._support.checks import check_count
from .._support.devices import Device, full_precision, network_device
from .._support.files import fingerprint
from ..datasets.base import Dataset
from ..datasets.images import Location, Photos, checksums, decode_all
from . import migration
from .store import remembered

RESNET18 = "timm/resnet18.a1_in1k"
DECODING = 1  # Raise it whenever a file that could be decoded before gives other pixels.
CHUNK = 256  # Photographs decoded at a time.
FOLDER = "local-dir:"  # Before a path, timm's name for the model in that folder.
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
RESCALED = ("googlenet", "inception_v3")  # Their published weights expect ``transform_input``.


class UnknownBackboneError(ValueError):
    """Neither torchvision nor timm has a network of that name."""


class Encoder(nn.Module):
    """A network without its last layer: from (n, size, size, 3) bytes to (n, d) features."""

    def __init__(self, body: nn.Module, size: int, mean: Sequence[float], std: Sequence[float]):
        super().__init__()
        self.body = body
        self.size = size
        self.scale = nn.Buffer(1 / (255 * torch.tensor(std)))
        self.shift = nn.Buffer(-torch.tensor(mean) / torch.tensor(std))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        # Permuting (n, h, w, 3) moves no memory, and the result is channels-last.
        images = torch.addcmul(self.shift, pixels.float(), self.scale).permute(0, 3, 1, 2)
        return self.body(images).flatten(1)

    @torch.no_grad()
    def read(self, paths: Sequence[Location], device: torch.device, batch_size: int) -> np.ndarray:
        """The features of some image files, in full precision. The network moves to ``device``."""
        pixels = torch.from_numpy(decode_all(paths, self.size)).to(device)
        self.to(device).to(memory_format=torch.channels_last)
        with full_precision(device):
            return torch.cat([self(x) for x in pixels.split(batch_size)]).cpu().numpy()


@dataclass(frozen=True)
class Backbone:
    """Which network to use. Nothing is loaded until it is needed."""

    network: str | nn.Module = RESNET18
    """A torchvision name (``"alexnet"``), a timm name (``"timm/resnet18.a1_in1k"``), or a module
    that maps ImageNet-normalised (n, 3, size, size) images to features."""
    weights: Location | None = None
    """A state dict (``.pth`` or ``.safetensors``) to use in place of the published weights. The
    images are prepared as for those."""
    size: int | None = None
    """The side of the images: by default the network's own, or 224 for a module. A transformer's
    position embeddings are interpolated to it, where timm can do so."""
    prompt: str | None = None
    """For a ``LabelRanker``'s encoder of texts: what it reads before each, as ``"query: "``."""

    def __post_init__(self) -> None:
        if self.size is not None:
            check_count(self.size, "size", 1)

    def identity(self) -> str:
        """Text that differs whenever the features could. A named network is not loaded."""
        size = f"size {self.size or 'default'}"
        if isinstance(self.network, nn.Module):
            encoder = self.load()
            shape = (1, encoder.size, encoder.size, 3)
            with torch.no_grad():  # Two modules can differ in their ``forward`` alone.
                probe = encoder((torch.arange(math.prod(shape)) % 251).view(shape).byte())
            digest = fingerprint(probe, *encoder.state_dict().values())
            return f"{type(self.network).__name__}, {size}, weights {digest}"
        if self.weights is None:
            return f"{self.network}, {size}"
        digest = fingerprint(Path(self.weights).read_bytes())
        # Features that were cached without ``transform_input`` are wrong, and must not be found.
        rescaled = ", transform_input" if self.network in RESCALED else ""
        return f"{self.network}, {size}, weights {digest}{rescaled}"

    def load(self) -> Encoder:
        """A fresh copy of the network, on the CPU and in evaluation mode."""
        if isinstance(self.network, nn.Module):
            body = copy.deepcopy(self.network).cpu()
            size = 224
            colours = IMAGENET
        else:
            body, size, colours = _headless(self.network, pretrained=self.weights is None)
        if self.weights is not None:
            _load_weights(body, Path(self.weights))
        encoder = Encoder(body, self.size or size, **colours).eval()
        if isinstance(self.network, str) and encoder.size != size:
            _adapt_to_size(encoder, self.network, size)
        return encoder


def _adapt_to_size(encoder: Encoder, name: str, own_size: int) -> None:
    """Make a named network take images of ``encoder.size``, or say that it cannot."""
    patches = getattr(encoder.body, "patch_embed", None)
    resize = getattr(encoder.body, "set_input_size", None)
    try:
        if resize and getattr(patches, "strict_img_size", False):
            resize(img_size=(encoder.size, encoder.size))
        with torch.no_grad():
            encoder(torch.zeros(1, encoder.size, encoder.size, 3))
    except (AssertionError, RuntimeError) as error:
        raise ValueError(
            f"{name} cannot take size={encoder.size} ({error}). Its own size is {own_size}."
        ) from error


def _headless(name: str, pretrained: bool) -> tuple[nn.Module, int, dict]:
    """A named network without its classifier, its image size and its colour statistics."""
    from torchvision import models  # Slow to import, and cached features do not need it.

    if name in models.list_models(models):
        weights = models.get_model_weights(name)["DEFAULT"]
        options = {"transform_input": True, "init_weights": False} if name in RESCALED else {}
        body = models.get_model(name, weights=weights if pretrained else None, **options)
        layers = [key for key, m in body.named_modules() if isinstance(m, nn.Linear | nn.Conv2d)]
        body.set_submodule(layers[-1], nn.Identity())
        for head in {"aux1", "aux2", "AuxLogits"} & dict(body.named_children()).keys():
            setattr(body, head, None)  # The side classifiers of GoogLeNet and Inception.
            body.aux_logits = False
        preset = weights.transforms()
        return body, preset.crop_size[0], {"mean": preset.mean, "std": preset.std}
    try:
        import timm
    except ImportError as error:
        raise ImportError(
            f"{name!r} is not in torchvision. For timm's: pip install timm"
        ) from error
    if not name.startswith(FOLDER) and not timm.is_model(name.removeprefix("timm/")):
        raise UnknownBackboneError(
            f"Unknown backbone {name!r}. Give a torchvision or timm name, such as 'alexnet' or "
            f"{RESNET18!r}. A file of weights goes in Backbone(name, weights=file)."
        )
    body = timm.create_model(name.removeprefix("timm/"), pretrained=pretrained, num_classes=0)
    config = timm.data.resolve_model_data_config(body)
    return body, config["input_size"][-1], {"mean": config["mean"], "std": config["std"]}


def _load_weights(body: nn.Module, path: Path) -> None:
    """Load a state dict without running any code. Its classifier, if it has one, is ignored."""
    try:
        if path.suffix == ".safetensors":
            state = load_file(path)
        else:
            state = torch.load(path, map_location="cpu", weights_only=True)
        if missing := body.load_state_dict(state, strict=False).missing_keys:
            raise KeyError(f"it lacks {missing[0]}")
    except Exception as error:  # The unpickler raises many kinds.
        raise ValueError(f"{path} is not a state dict of this backbone: {error}") from error


def with_decoding(identity: str) -> str:
    """What names a network's features of photographs in the cache."""
    return identity if DECODING == 1 else f"{identity}, decoding {DECODING}"


def extract_features(
    paths: Sequence[Location],
    backbone: Backbone | str | nn.Module = RESNET18,
    device: Device = None,
    batch_size: int = 32,
    *,
    keep: bool = True,
) -> np.ndarray:
    """The activations that feed a network's last layer, for each photograph.

    Features are cached under ``PRO_COMPANION_CACHE`` as they come, by backbone and by the contents
    of the files. So an interrupted call resumes, a changed photograph is extracted again, and a
    repeated call loads no network. See :doc:`/book/experiments-photographs`.

    Parameters
    ----------
    paths
        The paths of the image files.
    backbone
        The network, as a name or a ``torch.nn.Module``. For a file of weights or another image
        size, pass a ``Backbone``.
    device
        By default, a GPU if there is one.
    batch_size
        How many photographs pass through the network at a time.
    keep
        Whether to add new features to the cache. Turn it off in a service.

    Returns
    -------
    numpy.ndarray
        Features of shape (n, d).
    """
    backbone = backbone if isinstance(backbone, Backbone) else Backbone(backbone)
    device = network_device(device)
    check_count(batch_size, "batch_size", 1)
    sums = checksums(paths)
    paths = list(paths)
    identity = with_decoding(backbone.identity())
    network = cache(backbone.load)

    def encode(places: list[int]) -> np.ndarray:
        rows: dict[int, np.ndarray] = {}
        for number in {place // migration.CHUNK for place in places}:
            rows |= migration.read(identity, paths, sums, number)
        if new := [place for place in places if place not in rows]:
            features = network().read([paths[place] for place in new], device, batch_size)
            rows |= zip(new, features, strict=True)
        return np.stack([rows[place] for place in places])

    return remembered(identity, range(len(paths)), sums, encode, keep, CHUNK)


def frozen(
    train: Photos, test: Photos, backbone: Backbone | str | nn.Module, device: Device = None
) -> tuple[Dataset, Dataset]:
    """Training and test photographs as two data sets of features."""
    first, second = (
        Dataset(extract_features(part.paths, backbone, device), part.Y, part.label_names)
        for part in (train, test)
    )
    return first, second
