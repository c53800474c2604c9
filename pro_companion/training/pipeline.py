"""Feeding photographs to a network quickly. See :doc:`/book/experiments-photographs`."""

import tempfile
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from .._support.files import cache_folder
from ..datasets.images import Location, checksums, decode_all
from ..encoders.backbones import CHUNK

HOST_LIMIT = 2**31  # The most bytes of pixels held in memory when there is no CUDA GPU.


def shuffled(n: int, batch_size: int, rng: np.random.Generator) -> Tensor:
    """The rows of each step. The few that would not fill a last batch sit this epoch out."""
    batch_size = min(batch_size, n)
    return torch.from_numpy(rng.permutation(n)[: n - n % batch_size].reshape(-1, batch_size))


def _room(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else HOST_LIMIT


class ImageBank:
    """Photographs decoded once to a square of ``side``, from which steps crop one of ``crop``.

    They are kept as bytes on the device. If they would take over half of a GPU's free memory, they
    are streamed from a temporary file in the cache folder. The batches are the same.
    """

    def __init__(self, paths: Sequence[Location], side: int, device: torch.device, crop: int):
        self.device = device
        self.crop = crop
        self.checksums = checksums(paths)
        shape = (len(paths), side, side, 3)
        self.resident = np.prod(shape) <= _room(device)
        if self.resident:
            self.pixels = torch.empty(shape, dtype=torch.uint8, device=device)
        else:
            cache_folder().mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=cache_folder()) as file:  # The map outlives the file.
                self.pixels = torch.from_numpy(np.memmap(file, np.uint8, "w+", shape=shape))
        for start in range(0, len(paths), CHUNK):
            rows = slice(start, start + CHUNK)
            self.pixels[rows].copy_(torch.from_numpy(decode_all(paths[rows], side)))

    def __len__(self) -> int:
        return len(self.pixels)

    def whole(self, batch_size: int) -> Iterator[Tensor]:
        """Every photograph in order and as it is, a batch at a time."""
        return (batch.to(self.device) for batch in self.pixels.split(batch_size))

    def epoch(self, batch_size: int, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """Shuffled batches of (row numbers, pixels), each a random crop, mirrored half the time.

        Every choice is made here, up front, so that no step waits for the host.
        """
        order = shuffled(len(self), batch_size, rng)
        corners = rng.integers(self.pixels.shape[1] - self.crop + 1, size=(2, *order.shape, 1))
        ys, xs = corners + np.arange(self.crop)
        xs = np.where(rng.random((*order.shape, 1)) < 0.5, xs[..., ::-1], xs)
        plan = (torch.as_tensor(part, device=self.device) for part in (order, ys, xs))
        slots = torch.arange(order.shape[1], device=self.device)
        for on_host, rows, y, x in zip(order, *plan, strict=True):
            source = self.pixels if self.resident else self._streamed(on_host)
            i = rows if self.resident else slots
            yield rows, source[i[:, None, None], y[:, :, None], x[:, None, :]]

    def _streamed(self, rows: Tensor) -> Tensor:
        """From pinned memory the copy does not wait, so the host reads ahead of the GPU."""
        shape = (len(rows), *self.pixels.shape[1:])
        batch = torch.empty(shape, dtype=torch.uint8, pin_memory=self.device.type == "cuda")
        torch.index_select(self.pixels, 0, rows, out=batch)
        return batch.to(self.device, non_blocking=self.device.type == "cuda")
