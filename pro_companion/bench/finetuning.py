"""One epoch of fine-tuning ResNet-18, three ways. See :doc:`/book/fast`."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

from .._support.devices import tuned_convolutions
from ..encoders.backbones import IMAGENET, Backbone
from ..methods import METHODS
from ..objective import Supervision
from ..pro.annotators import sample_comparisons
from ..training.finetune import FineTuner, Recipe, Training

LABELS = 20  # As in VOC.


class _Augmented(Dataset):
    """The plain loop's input. Its images too are decoded beforehand, so it pays for no JPEG."""

    def __init__(self, pixels: torch.Tensor, transform: Callable):
        self.images = pixels.permute(0, 3, 1, 2).contiguous()
        self.transform = transform

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, row: int) -> tuple[int, torch.Tensor]:
        return row, self.transform(self.images[row])


def contestants(device: torch.device | str, small: bool = False) -> dict[str, Callable[[], None]]:
    """Functions that each take the same number of steps, on batches of the same size.

    Set-up, and decoding with it, is done here and so is not timed. On a CPU, or if ``small``, the
    work is small.
    """
    from torchvision.models import resnet18
    from torchvision.transforms import v2

    device = torch.device(device)
    gpu = device.type == "cuda" and not small
    steps = 25 if gpu else 4
    batch = 200 if gpu else 16
    size = 224 if gpu else 56
    rng = np.random.default_rng(0)
    recipe = Recipe(batch_size=batch)
    pairs = sample_comparisons(rng.random((steps * batch, LABELS)) < 0.1, 16, random_state=0)
    objective = METHODS["u-pro"](Supervision(torch.as_tensor(pairs), LABELS)).to(device)

    body = resnet18()
    body.fc = torch.nn.Identity()
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{i}.jpg" for i in range(batch)]
        for path in paths:
            Image.fromarray(rng.integers(256, size=(size, size, 3), dtype=np.uint8)).save(path)
        tuner = FineTuner(paths * steps, Backbone(body, size=size), device)
    run = Training(tuner.network(LABELS), objective, recipe)
    resident = next(iter(tuner.bank.epoch(batch, rng)))

    def ours() -> None:
        for rows, pixels in tuner.bank.epoch(batch, rng):
            run.step(rows, pixels)

    def one_batch() -> None:
        for _ in range(steps):
            run.step(*resident)

    network = resnet18(num_classes=LABELS).to(device)
    sgd = torch.optim.SGD(network.parameters(), recipe.lr, recipe.momentum, weight_decay=recipe.l2)
    augment = [v2.RandomCrop(size), v2.RandomHorizontalFlip()]
    normalise = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(**IMAGENET)]
    loader = DataLoader(
        _Augmented(torch.cat(list(tuner.bank.whole(batch))).cpu(), v2.Compose(augment + normalise)),
        batch,
        shuffle=True,
        num_workers=min(8, os.cpu_count() or 1) if gpu else 0,
        pin_memory=gpu,
        persistent_workers=gpu,
    )

    def plain() -> None:
        for rows, images in loader:
            sgd.zero_grad()
            scores = network(images.to(device, non_blocking=True))
            objective(scores, rows.to(device, non_blocking=True)).mean().backward()
            sgd.step()

    loops = {"ours": ours, "fp32 DataLoader loop": plain, "one resident batch": one_batch}
    # ``fit`` lets cuDNN choose its algorithms, so all do.
    return {name: tuned_convolutions()(loop) for name, loop in loops.items()}  # type: ignore
