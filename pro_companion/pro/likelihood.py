"""A model of the annotator, and the likelihood of their answers. See :doc:`/book/annotator`."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..objective import Objective
from .losses import slots

SLIP = 1e-3  # Even a clear pair may be called a tie.
RARE = 0.02  # The weak prior holds each label to be relevant this often.


def answer_chance(p_j: Any, p_k: Any, tied: Tensor, flip: Any, candour: Any) -> Tensor:
    """The chance of the answer "j beats k" or, where ``tied``, of "about the same".

    A clear pair is reversed with chance ``flip``. A tie is admitted with chance ``candour``, and
    is otherwise decided by a fair coin. With no candour, ``tied`` may be empty.
    """
    beats = 0.5 + (0.5 - flip) * (p_j - p_k)
    if not tied.numel():
        return beats
    admitted = candour * (p_j * p_k + (1 - p_j) * (1 - p_k))
    return torch.where(tied, admitted + SLIP, beats - admitted / 2)


def answer_loss(scores: Tensor, *labels: Tensor, surrogate: str) -> Tensor:
    """For each example, minus the log of the chance of its answers, with p = sigmoid(scores).

    All the answers about one label are explained together, by that label being relevant or not.
    That counts each answer twice, hence the half. ``pull`` draws every p towards ``RARE``, and
    ``doubt``, the posterior variance of a score, charges for the noise that it is free to fit.
    """
    shown, winners, losers, real, tied, flip, candour, pull, doubt = labels
    f = scores.gather(-1, shown)
    p, zeros = f.sigmoid(), torch.zeros_like(f)
    p_winner, p_loser = p.gather(-1, winners), p.gather(-1, losers)

    def log_chance_given(y: int) -> Tensor:
        won = real * answer_chance(y, p_loser, tied, flip, candour).log()
        lost = real * answer_chance(p_winner, y, tied, flip, candour).log()
        return zeros.scatter_add(-1, winners, won).scatter_add_(-1, losers, lost)

    absent, present, softplus = log_chance_given(0), log_chance_given(1), F.softplus(f)
    evidence = absent + F.softplus(f + present - absent) - softplus
    answers = zeros.scatter_add(-1, winners, real).scatter_add_(-1, losers, real)
    prior = pull * (softplus - RARE * f) + doubt / 2 * (p - p * p) ** 2
    return (answers * prior - evidence / 2).sum(-1)


class Answers:
    """Comparisons, arranged so that a loss reads only the labels that were asked about."""

    def __init__(self, comparisons: Tensor, tied: Tensor | None = None) -> None:
        winners, losers, real = slots(comparisons)
        labels, order = torch.cat([winners, losers], 1).sort()
        place = (labels.diff(prepend=labels[:, :1]) > 0).cumsum(1)
        shown = labels.new_zeros(len(labels), int(place.max()) + 1).scatter_(1, place, labels)
        sides = torch.empty_like(place).scatter_(1, order, place).chunk(2, 1)
        tied = tied if tied is not None and tied.any() else real[:, :0]
        self.rows = shown, *(side.contiguous() for side in sides), real.float(), tied

    def likelihood(
        self, flip: float, candour: float = 0.0, pull: float = 0.0, doubt: float = 0.0
    ) -> Objective:
        """The objective for an annotator with those habits."""
        rates = torch.tensor([flip, candour, pull, doubt], dtype=torch.float64).unbind()
        return Objective(answer_loss, "log", self.rows, rates, terms=self.rows[1].shape[1])
