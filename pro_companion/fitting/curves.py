"""What the tags' left-out scores say of each propensity. See :doc:`/book/tags-alone`."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.special import ndtr, ndtri

from ..encoders.maps import BLOCK

# Grids, each finer than what it measures can be known.
Z = torch.linspace(-5.5, 3.5, 46)  # Of left-out scores.
LOGITS = torch.linspace(-11, 4, 61)  # Of the log-odds of a propensity.
C = LOGITS.sigmoid()
STEPS = 8  # Of Fisher scoring, on two numbers.
FALSE_TAGS = 0.05  # The share of tags that may lie anywhere. Real ones are about 93% right.


class Curves(NamedTuple):
    """For each label and each of ``C``, the best ``P(tag) = c Phi(a z + b)``, and its evidence."""

    a: Tensor
    b: Tensor
    evidence: Tensor

    @classmethod
    def of(cls, tagged: Tensor, untagged: Tensor) -> Self:
        """From each label's counts of items at each of ``Z``."""
        # Half a tag, where one is to be expected, keeps every curve finite. Few tags get less.
        expected = (tagged + untagged) * ndtr(Z.double()).float()
        half = ((tagged.sum() + 1) / len(tagged)).clamp(max=1) / 2
        tagged = tagged + half * expected / expected.sum(1, keepdim=True)
        size = BLOCK // (len(C) * len(Z))
        curves = torch.empty(3, len(tagged), len(C), 1)  # Kept parts would pin the freed memory.
        for labels in torch.arange(len(tagged)).split(size):
            curves[:, labels] = torch.stack(_fit(tagged[labels, None], untagged[labels, None]))
        return cls(*curves[..., 0])


def _fit(tagged: Tensor, untagged: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Every array has the axes (label, c, z). The stretch has the prior a ~ N(1, 1)."""
    total = tagged + untagged
    n = total.sum(2, keepdim=True)
    centre = total @ Z[:, None] / n
    x = Z - centre
    powers = torch.cat([x**0, x, x**2], 1).mT
    rate = tagged.sum(2, keepdim=True) / n
    c = C[:, None]
    false = FALSE_TAGS * rate.minimum(c)
    a = torch.ones(len(total), len(C), 1)
    b = ndtri((rate / c).clamp(max=0.99)) * (1 + total @ powers[..., 2:] / n).sqrt()
    for _ in range(STEPS):
        f = a * x + b
        t = false + (c - false) * ndtr(f)
        dt = c * (-f.square().clamp(max=36) / 2).exp() / math.sqrt(2 * math.pi)
        per_tag = dt / (t * (1 - t))
        g_b, g_a, _ = ((tagged - total * t) * per_tag @ powers).split(1, 2)
        h_bb, h_ab, h_aa = (total * dt * per_tag @ powers).split(1, 2)
        g_a = g_a - (a - 1)
        h_aa = h_aa + 1
        step = (g_b - h_ab * g_a / h_aa) / (h_bb - h_ab**2 / h_aa).clamp(min=1e-3)
        step = step.clamp(-1, 1)
        b = b + step
        a = a + (g_a - h_ab * step) / h_aa
    t = false + (c - false) * ndtr(a * x + b)
    fit = (tagged * t.log() + untagged * (-t).log1p()).sum(2, keepdim=True)
    return a, b - a * centre, fit - (a - 1) ** 2 / 2
