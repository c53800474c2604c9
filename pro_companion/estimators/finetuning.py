"""Training the encoder of photographs too, from the frozen fit. See :doc:`/book/project`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import joblib
import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from .._support.checks import check_count
from .._support.devices import Device
from ..datasets.images import Location
from ..encoders.backbones import Encoder
from ..encoders.scorer import Scorer
from ..feedback import Feedback
from ..training.finetune import FineTuner, Loss, Network, Notes, Recipe

LEAST_HELD_OUT = 5  # Items. Fewer could not tell one epoch from another.


@dataclass(frozen=True)
class FineTuning:
    """How a :class:`~pro_companion.LabelRanker` trains its encoder of photographs.

    Parameters
    ----------
    epochs
        The most passes over the photographs that have answers.
    lr, batch_size
        Adam's step size, and the photographs in a step. Memory grows with ``batch_size``.
    depth
        The share of the encoder's layers that train, counted from its output.
    dropout
        The share of the features that each training photograph loses. Without it, the encoder soon
        learns the answers by heart.
    held_out
        The share of the answered photographs that choose the epoch, and train nothing.
    patience
        Training stops after this many epochs that do no better on those answers.
    """

    epochs: int = 10
    lr: float = 0.0001
    batch_size: int = 32
    depth: float = 1.0
    dropout: float = 0.5
    held_out: float = 0.1
    patience: int = 3

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "patience"):
            check_count(getattr(self, name), name, 1)
        for name in ("lr", "depth", "held_out"):
            if not 0 < getattr(self, name) <= 1:
                raise ValueError(f"{name} must lie between 0 and 1, not {getattr(self, name)!r}.")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {self.dropout!r}.")

    def split(self, feedback: Feedback, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The rows that train, and those that are held out."""
        rows = np.arange(len(feedback)) if feedback.tagging else np.unique(feedback.item)
        size = max(LEAST_HELD_OUT, round(self.held_out * len(rows)))
        if len(rows) < size + LEAST_HELD_OUT:
            raise ValueError(
                f"Fine-tuning needs answers about at least {size + LEAST_HELD_OUT} photographs, "
                f"and there are {len(rows)}. Leave finetune out until there are more."
            )
        held, kept = np.split(rng.permutation(rows), [size])
        return np.sort(kept), np.sort(held)


class _Head(nn.Module):
    """A fitted scorer's sums. It stays as it is, and no checkpoint holds it."""

    def __init__(self, scorer: Scorer, names: np.ndarray | None, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.unit_rows = scorer.map.unit_rows
        self.offset = _buffer(scorer.map.offset)
        self.scale = _buffer(scorer.map.scale)
        self.weight = _buffer(scorer.weight)
        self.bias = _buffer(scorer.bias)
        self.names = None if names is None else _buffer(names.T * scorer.base_weight)

    def forward(self, x: Tensor) -> Tensor:
        z = (x - self.offset) * self.scale
        z = nn.functional.normalize(z) if self.unit_rows else z
        if torch.is_grad_enabled():  # Drawn on the host, so every device drops the same features.
            z = z * nn.functional.dropout(torch.ones(z.shape), self.dropout).to(z.device)
        scores = z @ self.weight + self.bias
        return scores if self.names is None else scores + x @ self.names


def _buffer(values: np.ndarray) -> Tensor:
    return nn.Buffer(torch.tensor(values, dtype=torch.float32), persistent=False)


class Part(NamedTuple):
    """Some photographs, the loss of their log-odds given their rows, and any base scores."""

    paths: Sequence[Location]
    loss: Loss
    base: np.ndarray | None = None

    def loss_of_sums(self, scorer: Scorer) -> Loss:
        """The loss as a function of the scorer's sums, to which it adds the base scores."""

        def loss(sums: Tensor, rows: Tensor) -> Tensor:
            rows = rows.cpu()
            sums = sums.cpu()  # The likelihood is many tiny steps, and Apple's GPUs lack some.
            if self.base is not None:
                sums = sums + sums.new_tensor(self.base[rows.numpy()] * scorer.base_weight)
            return self.loss(scorer.log_odds(sums), rows)

        return loss


def fine_tune(
    encoder: Encoder,
    frozen: Scorer,
    names: np.ndarray | None,
    kept: Part,
    held: Part,
    plan: FineTuning,
    device: Device,
    rng: np.random.Generator,
    inputs: object,
) -> tuple[bytes | None, list[float]]:
    """Train the encoder beneath a linear scorer that was fitted to its features.

    The scorer stays as it is, and so do the batch norms' statistics. ``inputs`` are the answers
    and the settings that it was fitted with. They name the checkpoint, as the scorer cannot: on a
    GPU it differs a little from one fit to the next.

    Returns
    -------
    bytes or None
        The best epoch's weights as a safetensors file, or None if no epoch beat the start.
    list of float
        The held-out loss at the start, and after each epoch.
    """
    tuner = FineTuner(kept.paths, encoder, device)
    network = tuner.network(_Head(frozen, names, plan.dropout)).eval()
    weights = list(network.parameters())
    for place, weight in enumerate(weights):
        weight.requires_grad_(place >= int((1 - plan.depth) * len(weights)))
    judged = tuner.read(held.paths)

    def judge(average: Network) -> Notes:
        sums = torch.from_numpy(average.scores(judged))
        return {"loss": held.loss_of_sums(frozen)(sums, torch.arange(len(sums))).item()}

    stopping = {"seed": int(rng.integers(2**63)), "patience": plan.patience}
    recipe = Recipe(plan.epochs, plan.lr, 0, plan.batch_size, optimiser="adam", **stopping)
    name = plan, judged.checksums, joblib.hash(inputs)
    best = tuner.train(network, kept.loss_of_sums(frozen), recipe, name, judge)
    losses = [notes["loss"] for notes in best.history]
    if not np.isfinite(losses).all():
        raise ValueError("Fine-tuning diverged: lr is too large.")
    if np.argmin(losses) == 0:
        return None, losses
    state = {key: value.cpu().contiguous() for key, value in best.encoder.state_dict().items()}
    return safetensors.torch.save(state), losses
