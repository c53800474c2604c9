"""The chance of each kind of answer, given the true labels. See :doc:`/book/one-model`."""

from typing import NamedTuple

import torch
from torch import Tensor

SLIP = 1e-3  # Even a clear pair may be called a tie, so that no answer is impossible.


class NoiseRates(NamedTuple):
    """How people answer. The first two have an entry for each label, the rest for each annotator.

    The last annotator stands for everyone who is not named.
    """

    propensity: Tensor
    """P(tagged | relevant)."""
    false_tag_rate: Tensor
    """P(tagged | irrelevant)."""
    sensitivity: Tensor
    """P("yes" | relevant)."""
    specificity: Tensor
    """P("no" | irrelevant)."""
    flip_rate: Tensor
    """P(the irrelevant label is preferred | just one of the two is relevant)."""
    tie_rate: Tensor
    """P("about the same" | both or neither is relevant)."""

    def to(self, like: Tensor) -> "NoiseRates":
        """The same rates on the device of ``like``, and in its precision."""
        return NoiseRates(*(rate.to(like) for rate in self))


def tag_chance(y: Tensor | float, rates: NoiseRates) -> Tensor:
    """P(tagged | y), for each label."""
    return rates.propensity * y + rates.false_tag_rate * (1 - y)


def yes_chance(y: Tensor | float, rates: NoiseRates) -> Tensor:
    """P("yes" | y), for each annotator."""
    return rates.sensitivity * y + (1 - rates.specificity) * (1 - y)


def same_chance(y_j: int, y_k: int, rates: NoiseRates) -> Tensor:
    """P("about the same" | y_j, y_k), for each annotator."""
    return rates.tie_rate if y_j == y_k else torch.full_like(rates.tie_rate, SLIP)


def beats_chance(y_j: int, y_k: int, rates: NoiseRates) -> Tensor:
    """P("j beats k" | y_j, y_k), for each annotator."""
    decided = 1 - same_chance(y_j, y_k, rates)
    return decided * (0.5 + (0.5 - rates.flip_rate) * (y_j - y_k))
