"""Fine-tuning a network on weak labels. See :doc:`/book/experiments-photographs`."""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from .._support.checks import check_count
from .._support.devices import Device, half_precision, network_device, tuned_convolutions
from .._support.files import atomic_write, cache_folder, check_archive, fingerprint, remove
from .._support.notices import QUIET, warn
from ..datasets.images import Location
from ..encoders.backbones import RESNET18, Backbone, Encoder
from ..objective import Objective
from .pipeline import ImageBank
from .stages import Activations, Stem

CHECKPOINT_VERSION = 1
CHECKPOINT_EVERY = 60  # Seconds, at least. One is written only at the end of an epoch.

Loss = Callable[[Tensor, Tensor], Tensor]
"""Gives the loss, or that of each example, from a batch's scores and its row numbers."""
Notes = dict[str, float]


@dataclass(frozen=True)
class Recipe:
    """How to train. The PRO paper gives SGD, ``lr``, ``l2`` and ``batch_size``, but not the rest.

    Parameters
    ----------
    epochs, lr, batch_size
        The passes over the photographs, the constant step size, and the photographs in a step.
    l2, momentum
        ``l2`` times each parameter is added to its gradient. For Adam, the momentum is its beta 1.
    seed
        Draws the last layer's first weights, the batches and the crops.
    optimiser
        ``"sgd"`` or ``"adam"``.
    patience
        If not 0, train a running average of the weights, and keep its epoch with the least
        ``"loss"`` in the notes. Stop after this many epochs that do no better.
    """

    epochs: int = 50
    lr: float = 0.0001
    l2: float = 0.0001
    batch_size: int = 200
    momentum: float = 0.9
    seed: int = 0
    optimiser: str = field(default="sgd", repr=False)  # Stored checkpoints are named by the repr.
    patience: int = field(default=0, repr=False)

    def __post_init__(self) -> None:
        for name, least in (("epochs", 1), ("batch_size", 1), ("seed", 0)):
            check_count(getattr(self, name), name, least)
        if self.optimiser not in ("sgd", "adam"):
            raise ValueError(f"optimiser must be 'sgd' or 'adam', not {self.optimiser!r}.")

    def optimiser_for(self, weights: list[nn.Parameter]) -> torch.optim.Optimizer:
        """The optimiser of those weights."""
        if self.optimiser == "adam":
            betas = (self.momentum, 0.999)  # The second is Adam's usual one.
            return torch.optim.Adam(weights, self.lr, betas, weight_decay=self.l2, fused=True)
        sgd = torch.optim.SGD(weights, self.lr, self.momentum, weight_decay=self.l2, fused=True)
        for weight in weights:  # Else a first step that overflows in float16 leaves them unset.
            sgd.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        return sgd


class Network(nn.Module):
    """An encoder under a head. ``history`` holds what was noted as it trained."""

    def __init__(self, encoder: nn.Module, head: nn.Module, read: Callable[..., Any]):
        super().__init__()
        self.encoder = encoder
        self.head = head
        self.read = lambda paths: read(paths)  # A function, which copies of the network share.
        self.history: list[Notes] = []

    def forward(self, inputs: Tensor) -> Tensor:
        """The encoder trains in half precision on a GPU. Scores are float32, or they would tie."""
        half = half_precision(inputs.device) if torch.is_grad_enabled() else None
        # Inside another autocast block, cached weights would outlive the step that changes them.
        with torch.autocast(inputs.device.type, half, half is not None, cache_enabled=False):
            features = self.encoder(inputs).float()
        return self.head(features)

    @torch.no_grad()
    def scores(self, photographs: Sequence[Location] | ImageBank | Activations) -> np.ndarray:
        """The (n, q) scores of image files, or of what ``read`` made of them."""
        if not isinstance(photographs, ImageBank | Activations):
            photographs = self.read(photographs)
        training = self.training
        self.eval()
        scores = torch.cat([self(inputs) for inputs in photographs.whole(Recipe.batch_size)])
        self.train(training)
        return scores.cpu().numpy()


class Training:
    """The state of one run, and its step."""

    def __init__(self, network: Network, loss: Loss, recipe: Recipe, steps: int = 1):
        self.network = network
        self.loss = loss
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        self.optimiser = recipe.optimiser_for(self.weights)
        # Small gradients round to 0 in float16, unless the loss is scaled up first.
        scaled = half_precision(self.weights[0].device) == torch.float16
        self.scaler = torch.amp.GradScaler(enabled=scaled)
        self.saved: dict[str, Any] = {"network": network, "optimiser": self.optimiser}
        self.saved |= {"scaler": self.scaler} if scaled else {}
        self.average = None
        self.best = network
        if recipe.patience:
            memory = steps / (steps + 2)  # So the average spans about half an epoch.
            self.average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(memory))
            self.best = copy.deepcopy(network)
            self.saved |= {"average": self.average, "best": self.best}

    def step(self, rows: Tensor, inputs: Tensor) -> None:
        """One update. With an ``Objective`` as its loss, it never waits for the device."""
        self.optimiser.zero_grad()
        self.scaler.scale(self.loss(self.network(inputs), rows).mean()).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        if self.average:
            self.average.update_parameters(self.network)

    def note(self, watch: Callable[[Network], Notes]) -> None:
        """Add to the history. With a running average, keep it if it is the best so far."""
        watched = self.average.get_submodule("module") if self.average else self.network
        self.best.history.append(watch(watched))  # type: ignore[arg-type]
        if self.average and not self.epochs_since_best():
            self.best.load_state_dict(watched.state_dict())

    def epochs_since_best(self) -> int:
        """How many of the last notes have no less a loss than an earlier one."""
        losses = [notes["loss"] for notes in self.best.history]
        return len(losses) - 1 - int(np.argmin(losses))

    def save(self, file: Path, epochs: int) -> None:
        """Write a checkpoint."""
        state = {key: part.state_dict() for key, part in self.saved.items()}
        progress = {"version": CHECKPOINT_VERSION, "epochs": epochs, "history": self.best.history}
        with atomic_write(file) as out:
            torch.save(state | progress, out)

    def resume(self, file: Path) -> int:
        """Take up a checkpoint, if there is one, and give the number of its epochs."""
        if not file.exists():
            return 0
        try:
            check_archive(file)
            state = torch.load(file, map_location="cpu", weights_only=True)
        except Exception:  # A flipped bit in a zip file's headers can raise almost any kind.
            warn(f"The checkpoint {file} is damaged. Starting afresh.")
            return 0
        for key in self.saved.keys() & state.keys():
            self.saved[key].load_state_dict(state[key])
        self.best.history = state.get("history", [{}] * state["epochs"])
        return state["epochs"]


class FineTuner:
    """Fine-tunes copies of one backbone on one set of photographs, which it decodes once.

    Parameters
    ----------
    paths : sequence of paths
        The training photographs. A step sees random crops of 7/8 of their side, half mirrored.
    backbone : Backbone, str or torch.nn.Module
        The network to start from. It is never changed.
    device : str or torch.device, optional
        By default, a GPU if there is one.
    train_from : str, optional
        The first layer to train, such as a ResNet's ``"layer4"`` or ``"layer4.1"``. The layers
        before it see each photograph once, whole, and their output is cached and kept in memory.
    pooled : int, optional
        With ``train_from``, average that output down to a map of this side, to save work.
    """

    def __init__(
        self,
        paths: Sequence[Location],
        backbone: Backbone | str | nn.Module = RESNET18,
        device: Device = None,
        *,
        train_from: str | None = None,
        pooled: int | None = None,
    ):
        if pooled and not train_from:
            raise ValueError("pooled needs train_from, which says where to pool.")
        self.device = network_device(device)
        if isinstance(backbone, Encoder):
            self.encoder = backbone
            identity = fingerprint(backbone.size, *backbone.state_dict().values())
        else:
            backbone = backbone if isinstance(backbone, Backbone) else Backbone(backbone)
            self.encoder = backbone.load()
            identity = backbone.identity()
        self.stem = Stem(self.encoder, identity, train_from, pooled) if train_from else None
        self.bank = self.read(paths, self.encoder.size * 8 // 7)
        identity = self.stem.identity if self.stem else identity
        bf16 = half_precision(self.device) == torch.bfloat16
        self._identity = identity, self.bank.checksums, bf16, self.device.type

    def read(self, paths: Sequence[Location], side: int = 0) -> ImageBank | Activations:
        """Image files as the inputs of the layers that train, to be used many times."""
        if self.stem:
            return self.stem.read(paths, self.device)
        return ImageBank(paths, side or self.encoder.size, self.device, self.encoder.size)

    def network(self, head: int | nn.Module) -> Network:
        """A copy of the layers that train, under a head or a random layer with so many outputs."""
        encoder = copy.deepcopy(self.stem.rest if self.stem else self.encoder).to(self.device)
        if isinstance(head, int):
            with torch.no_grad():
                head = nn.Linear(encoder(next(self.bank.whole(1))).shape[1], head)
        network = Network(encoder, head, self.read).to(self.device)
        return network.to(memory_format=torch.channels_last).train()

    def fit(
        self,
        objective: Objective,
        n_labels: int,
        recipe: Recipe,
        watch: Callable[[Network], Notes] | None = None,
    ) -> Network:
        """Train under a new last layer, to minimise a method from ``methods.build``.

        ``watch`` is called after each epoch, and gives the network's ``history``. After an
        interruption, the same call resumes from a checkpoint in the cache folder.
        """
        if (n := len(objective.rows[0])) != len(self.bank):
            raise ValueError(f"There are {len(self.bank)} photographs, but labels for {n}.")
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(recipe.seed)
            network = self.network(n_labels)
        options = recipe.optimiser.removeprefix("sgd") + "watched" * bool(watch)
        loss = objective.loss.__name__, objective.surrogate, *objective.rows, *objective.shared
        inputs = options, n_labels, *loss
        watch = watch or (lambda network: {})
        return self.train(network, objective.to(self.device), recipe, inputs, watch)

    def train(
        self,
        network: Network,
        loss: Loss,
        recipe: Recipe,
        inputs: Sequence[object],
        watch: Callable[[Network], Notes],
    ) -> Network:
        """The loop. ``inputs`` name its checkpoint: all that the head and the loss were made of."""
        run = Training(network, loss, recipe, max(1, len(self.bank) // recipe.batch_size))
        name = fingerprint(self._identity, recipe, *inputs)
        file = cache_folder() / f"checkpoints-v{CHECKPOINT_VERSION}" / f"{name}.pt"
        if recipe.patience:  # The start may be the best.
            run.note(watch)
        written = time.monotonic()
        gpus = [self.device] if self.device.type == "cuda" else []
        with torch.random.fork_rng(gpus), tuned_convolutions():
            for epoch in tqdm(range(run.resume(file), recipe.epochs), "epochs", **QUIET):
                if recipe.patience and run.epochs_since_best() >= recipe.patience:
                    break
                rng = np.random.default_rng([recipe.seed, epoch])  # So no generator needs saving.
                torch.manual_seed(rng.integers(2**63))
                for rows, batch in self.bank.epoch(recipe.batch_size, rng):
                    run.step(rows, batch)
                run.note(watch)
                if not run.weights[-1].isfinite().all():
                    raise ValueError(f"Training diverged in epoch {epoch + 1}: lr is too large.")
                if time.monotonic() - written >= CHECKPOINT_EVERY:
                    run.save(file, epoch + 1)
                    written = time.monotonic()
        remove(file)
        return run.best.eval()
