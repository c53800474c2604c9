"""Freezing a network's early stages. See :doc:`/book/experiments-photographs`."""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from .._support.checks import check_count
from ..datasets.images import Location, checksums
from ..encoders.backbones import Encoder, with_decoding
from ..encoders.store import BATCH, remembered
from .pipeline import shuffled


class Activations:
    """What the frozen stages made of some photographs, on the device."""

    def __init__(self, values: Tensor, sums: list[str]):
        self.values = values
        self.checksums = sums

    def __len__(self) -> int:
        return len(self.values)

    def whole(self, batch_size: int) -> Iterator[Tensor]:
        """Every photograph in order, a batch at a time."""
        return iter(self.values.split(batch_size))

    def epoch(self, batch_size: int, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """Shuffled batches of (row numbers, activations)."""
        for rows in shuffled(len(self), batch_size, rng).to(self.values.device):
            yield rows, self.values[rows]


class _TinyConvolution(nn.Conv2d):
    """A padded 3 x 3 convolution of a 2 x 2 map, as one matrix product that skips the padding."""

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.permute(0, 2, 3, 1)
        windows = [kernel[:, 1 - i : 3 - i, 1 - j : 3 - j] for i, j in product((0, 1), repeat=2)]
        y = x.permute(0, 2, 3, 1).flatten(1) @ torch.cat(windows).flatten(1).T
        return y.view(len(x), 2, 2, -1).permute(0, 3, 1, 2)


def _layers(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    """A module's children in order, with each ``Sequential`` opened."""
    for name, child in module.named_children():
        if isinstance(child, nn.Sequential):
            yield from _layers(child, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", child


class Stem:
    """A chain of layers cut in two: ``encoder`` is frozen, and ``rest`` takes its flat output.

    The arguments are an encoder, its identity, and those of ``FineTuner``.
    """

    def __init__(self, whole: Encoder, identity: str, train_from: str, pooled: int | None):
        names, layers = zip(*_layers(whole.body), strict=True)
        starts = [f"{name}.".startswith(f"{train_from}.") for name in names]
        if not any(starts):
            raise ValueError(f"train_from must be one of {', '.join(names)}, not {train_from!r}.")
        if pooled is not None:
            check_count(pooled, "pooled", 1)
        cut = starts.index(True)
        pool = nn.AdaptiveAvgPool2d(pooled) if pooled else nn.Identity()
        self.identity = f"{identity}, before {names[cut]}, pooled to {pooled}"
        self.encoder = copy.deepcopy(whole)
        self.encoder.body = nn.Sequential(*layers[:cut], pool)
        probe = torch.linspace(-1, 1, 3 * whole.size**2).view(1, 3, whole.size, whole.size)
        try:
            with torch.no_grad():
                chained = nn.Sequential(*layers)(probe).flatten()
                torch.testing.assert_close(chained, whole.body(probe).flatten())
                shape = self.encoder.body(probe).shape[1:]
        except (AssertionError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError("train_from needs a chain of layers, such as a ResNet.") from error
        self.rest = nn.Sequential(nn.Unflatten(1, shape), *layers[cut:], nn.Flatten())
        convolutions = [m for m in self.rest.modules() if type(m) is nn.Conv2d]
        plain = [(3, 3), (1, 1), (1, 1), (1, 1), 1, None]
        if shape[1:] == (2, 2) and all(
            [m.kernel_size, m.stride, m.padding, m.dilation, m.groups, m.bias] == plain
            for m in convolutions
        ):
            for convolution in convolutions:  # Three times as fast on a CPU.
                convolution.__class__ = _TinyConvolution

    def read(self, paths: Sequence[Location], device: torch.device) -> Activations:
        """Pass whole photographs through the frozen stages, unless the cache has the result."""
        sums = checksums(paths)
        encoder = copy.deepcopy(self.encoder)  # Reading moves it to the device.
        encode = partial(encoder.read, device=device, batch_size=BATCH)
        values = remembered(with_decoding(self.identity), paths, sums, encode, keep=True)
        return Activations(torch.from_numpy(values).to(device), sums)
