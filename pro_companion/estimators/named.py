"""Feedback in the forms that the papers' losses take."""

import numpy as np
import torch
from torch import Tensor

from ..feedback import Feedback, Kind
from ..methods import PRO_METHODS, PU_METHODS
from ..objective import Supervision

# u-CCMN is given the true flip rates, so it can be run only where the full labels are known.
FROM_COMPARISONS = [name for name in PRO_METHODS if name != "u-ccmn"]
FROM_TAGS = list(PU_METHODS)


def supervision(
    method: str, feedback: Feedback, prior: Tensor | None, rng: np.random.Generator
) -> Supervision:
    """What that method learns from. It knows no "about the same", and tosses a coin instead."""
    from_tags = method in FROM_TAGS
    usable = feedback.kind == Kind.TAG if from_tags else feedback.kind >= Kind.BEATS
    if not usable.all() or not usable.any():
        raise ValueError(
            f"{method} learns from {'tags' if from_tags else 'comparisons'} alone, but it was "
            f"given {feedback}. Only method='auto' takes any mix."
        )
    if from_tags:
        prior = torch.from_numpy(feedback.tag_rates()) if prior is None else prior
        return Supervision(torch.from_numpy(feedback.tags()), feedback.n_labels, prior)
    pairs, tied = feedback.padded()
    swap = tied & (rng.random(tied.shape) < 0.5)
    pairs = np.where(swap[..., None], pairs[..., ::-1], pairs)
    return Supervision(torch.from_numpy(pairs), feedback.n_labels)
