"""The papers' training, against plain loops. See :doc:`/book/fast`."""

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader

from ... import experiments, metrics
from ..._support.devices import tuned_convolutions
from ...encoders.backbones import IMAGENET, Backbone
from ...encoders.features import Features
from ...pu.deficits import drop_labels
from ...pu.priors import pearson
from ...training.finetune import FineTuner, Recipe, Training
from ...training.stack import Run, Schedule, Stack, initial_weight
from ..data.generated import synthetic
from ..linear import from_comparisons
from .timing import Contestants, Row, timed


def stacking(device: torch.device, runs: int = 210) -> Contestants:
    """Each call trains every run of a figure of glyphs for one more epoch."""
    n, d, q = 6000, 2352, 10
    l2 = 1e-4
    X = Features(np.random.default_rng(0).standard_normal((n, d), dtype=np.float32), device)
    Y = (X.values[:, :q] > 0.8).cpu().numpy()
    objective = from_comparisons(Y, device)
    objectives = [objective({"method": "sigmoid", "K": 8, "seed": seed}) for seed in range(runs)]
    schedule = Schedule(epochs=1)
    batches = list(schedule.batches(n, device))
    stack = Stack(X, [Run(o, l2, seed) for seed, o in enumerate(objectives)], q, schedule)
    step = stack.stepper()

    def ours() -> Callable[[], float]:
        for index in batches:
            step(index)
        return lambda: metrics.ranking_loss(Y, X.scores(*stack.models()[-1]))

    models = [torch.nn.Linear(d, q, device=device) for _ in range(runs)]
    optimisers = []
    for seed, model in enumerate(models):
        model.load_state_dict({"weight": initial_weight(d, q, seed).T, "bias": torch.zeros(q)})
        groups: list[dict] = [{"params": model.weight, "weight_decay": l2}, {"params": model.bias}]
        optimisers.append(torch.optim.Adam(groups, schedule.lr))

    def plain() -> Callable[[], float]:
        for model, optimiser, own in zip(models, optimisers, objectives, strict=True):
            winners, losers, _ = own.rows
            for index in batches:
                scores = model(X.values[index])
                margin = scores.gather(1, winners[index]) - scores.gather(1, losers[index])
                optimiser.zero_grad()
                torch.sigmoid(-margin).sum(1).mean().backward()
                optimiser.step()
        return lambda: metrics.ranking_loss(Y, models[-1](X.values))

    # In the trainer's layout, a row for each output, which is the fastest on a CPU.
    x = X.rows(batches[0])
    weight = torch.cat([model.weight.T for model in stack.models()])
    scores = weight @ x.T
    gradient = torch.empty_like(weight)

    def products() -> None:
        for _ in batches:
            torch.mm(weight, x.T, out=scores)
            torch.mm(scores, x, out=gradient)

    return {"ours": ours, "plain loop": plain, "bare products": products}


def _collate(transform: Callable, batch: list[tuple[int, torch.Tensor]]) -> list[torch.Tensor]:
    return torch.utils.data.default_collate([(row, transform(image)) for row, image in batch])


def finetuning(device: torch.device, small: bool = False) -> Contestants:
    """An epoch of ResNet-18, on photographs that are already decoded. On a CPU it is small."""
    from torchvision.models import resnet18
    from torchvision.transforms import v2

    gpu = device.type == "cuda" and not small
    steps, batch, size = (25, 200, 224) if gpu else (4, 16, 56)
    q = 20  # As in VOC.
    rng = np.random.default_rng(0)
    recipe = Recipe(batch_size=batch)
    Y = rng.random((steps * batch, q)) < 0.1
    objective = from_comparisons(Y, device)({"method": "u-pro", "K": 16, "seed": 0})
    body = resnet18()
    body.fc = torch.nn.Identity()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "noise.jpg")
        Image.fromarray(rng.integers(256, size=(size, size, 3), dtype=np.uint8)).save(path)
        tuner = FineTuner([path] * len(Y), Backbone(body, size=size), device)
    run = Training(tuner.network(q), objective, recipe)

    def ours() -> None:
        with tuned_convolutions():
            for rows, pixels in tuner.bank.epoch(batch, rng):
                run.step(rows, pixels)

    network = resnet18(num_classes=q).to(device)
    sgd = torch.optim.SGD(network.parameters(), recipe.lr, recipe.momentum, weight_decay=recipe.l2)
    augment = [v2.RandomCrop(size), v2.RandomHorizontalFlip()]
    normalise = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(**IMAGENET)]
    images = torch.cat(list(tuner.bank.whole(batch))).cpu().permute(0, 3, 1, 2).contiguous()
    loader: DataLoader = DataLoader(
        torch.utils.data.TensorDataset(torch.arange(len(images)), images),
        batch,
        shuffle=True,
        num_workers=min(8, os.cpu_count() or 1) if gpu else 0,
        collate_fn=partial(_collate, v2.Compose(augment + normalise)),
        pin_memory=gpu,
        persistent_workers=gpu,
    )

    def plain() -> None:
        with tuned_convolutions():
            for rows, pixels in loader:
                sgd.zero_grad()
                scores = network(pixels.to(device, non_blocking=True))
                objective(scores, rows.to(device, non_blocking=True)).mean().backward()
                sgd.step()

    return {"ours": ours, "fp32 DataLoader loop": plain}


def priors(device: torch.device, examples: int = 8_000, labels: int = 80) -> Contestants:
    """Pearson matching on shared centres: at once, and a label at a time."""
    train, _ = synthetic(classes=labels, n=examples * 5 // 4)
    X = torch.as_tensor(train.X, device=device)
    tags = torch.as_tensor(drop_labels(train.Y, 0.4, random_state=0), device=device).bool()
    match = partial(pearson, X, shared_centres=True)
    return {
        "ours": lambda: match(tags),
        "one fit per label": lambda: torch.cat([match(one) for one in tags.split(1, dim=1)]),
    }


def linear(device: torch.device) -> Iterator[Row]:
    """Each linear experiment, afresh. ``gap`` is how far its ranking losses are from the book's."""
    for name in experiments.LINEAR:
        with tempfile.TemporaryDirectory() as folder:
            run = partial(experiments.run, name, results=folder, device=device)
            rows, times = timed(run, device)
        both = rows.merge(experiments.recorded(name), on=list(experiments.find(name).grid))
        gap = (both["ranking_loss_x"] - both["ranking_loss_y"]).abs().mean()
        yield {"contestant": name, "repeat": 0, "runs": len(rows), **times, "gap": gap}
