"""Risk estimators from incomplete tags.

See :doc:`/book/positive-unlabeled` and :doc:`/book/deleted-labels`.
"""

from typing import Any

import torch
from torch import Tensor

from .. import surrogates
from .._checks import as_labels, as_probabilities, check_scores
from ..objective import Objective, Supervision


def _shapes_are_fixed(scores: Tensor) -> bool:
    return scores.is_meta or (scores.is_cuda and torch.cuda.is_current_stream_capturing())


def tag_loss(
    scores: Tensor,
    tags: Tensor,
    gain: Tensor,
    discount: Tensor,
    weights: Tensor | None = None,
    *,
    surrogate: str,
) -> Tensor:
    """For each example, the sum over tags j and labels k != j of a_j (1 - b_k) w_jk phi(f_j - f_k).

    ``tags`` lists each example's given labels, ``gain`` holds their a and ``discount`` their b;
    b is 0 for the other labels. The work is (tags given) x q, never q x q.
    """
    q, gains = scores.shape[-1], gain.flatten()
    # A CUDA graph cannot skip the pads, whose number varies; their gain is 0 anyway.
    every = torch.arange(len(gains), device=gains.device)
    slot = every if _shapes_are_fixed(scores) else gains.nonzero()[:, 0]
    row, j = slot // tags.shape[-1], tags.flatten()[slot]
    against = torch.ones_like(scores).scatter_add_(-1, tags, -discount)
    against = against.reshape(-1, q).index_select(0, row).scatter_(1, j[:, None], 0)
    if weights is not None:  # One (q, q) matrix for each stacked run.
        table = weights.reshape(-1, q)
        against *= table.index_select(0, (row * q + j) % len(table))
    f = scores.reshape(-1, q)
    margin = (-f).index_select(0, row).add_(f.flatten().index_select(0, row * q + j)[:, None])
    cost = gains[slot] * (against * surrogates.get(surrogate)(margin)).sum(-1)
    return cost.new_zeros(len(f)).index_add(0, row, cost).view(scores.shape[:-1])


def _objective(
    observed: Tensor,
    surrogate: str,
    gain: Tensor | float,
    discount: Tensor | float,
    *shared: Tensor,
) -> Objective:
    (n, q), (row, label) = observed.shape, observed.nonzero().T.contiguous()
    slot = torch.arange(len(row), device=row.device) - torch.searchsorted(row, row)
    width = int(slot.max()) + 1 if len(slot) else 1

    def listed(per_label: Tensor) -> Tensor:
        return per_label.new_zeros(n, width).index_put((row, slot), per_label[label])

    ones = torch.ones(q, dtype=torch.float64, device=row.device)
    rows = listed(torch.arange(q, device=row.device)), listed(gain * ones), listed(discount * ones)
    return Objective(tag_loss, surrogate, rows, shared, terms=width * q)


def tag_rates(data: Supervision) -> Tensor:
    """P(s_j = 1): the share of examples that were given each label."""
    row, label = data.labels.nonzero().unbind(1)
    share = data.share
    return share.new_zeros(data.n_labels).index_add(0, label, share[row])


def propensities(data: Supervision) -> Tensor:
    """c_j = P(s_j = 1) / P(y_j = 1), at most 1; and 1 for a label that was never given."""
    given = tag_rates(data)
    return torch.where(given > 0, (given / data.known("prior")).clamp(max=1), 1)


def pair_weights(data: Supervision) -> Tensor:
    """Eq. 16 of Kanehira and Harada, P(y_j = 1) / P(s_j = 1, s_k = 0); 0 where none occurs."""
    occurs = torch.zeros(data.n_labels, data.n_labels).to(data.share)
    for s, share in zip(data.labels.split(4096), data.share.split(4096), strict=True):
        occurs += (s * share[:, None]).T @ (~s).double()
    return torch.where(occurs > 0, data.known("prior")[:, None] / occurs, 0)


def given_against_rest(data: Supervision, surrogate: str) -> Objective:
    """Their Eq. 9: missing tags count as irrelevant. The baseline (hinge) and Method 2 (ramp)."""
    return _objective(data.labels, surrogate, 1, 1)


def weighted(data: Supervision, surrogate: str) -> Objective:
    """Their Eq. 15: the same pairs, weighted. Method 1 (hinge) and Method 3 (ramp)."""
    return _objective(data.labels, surrogate, 1, 1, pair_weights(data))


def against_all(data: Supervision, surrogate: str) -> Objective:
    """Each tag, weighted 1 / c, against all other labels. Exact for a symmetric loss."""
    return _objective(data.labels, surrogate, 1 / propensities(data), 0)


def any_loss(data: Supervision, surrogate: str) -> Objective:
    """Weights (s_j / c_j)(1 - s_k / c_k). Exact for any loss, if deletions are independent."""
    inverse = 1 / propensities(data)
    return _objective(data.labels, surrogate, inverse, inverse)


def full_labels(data: Supervision, surrogate: str) -> Objective:
    """The ranking risk of the true labels: what every weak-label method tries to estimate."""
    return _objective(data.known("truth"), surrogate, 1, 1)


def pu_loss(
    scores: Tensor, observed: Any, surrogate: str = "sigmoid", propensity: Any = None
) -> Tensor:
    r"""The loss of a batch of incomplete tags, for your own PyTorch loop.

    .. math:: \frac1n \sum_{\text{rows}} \sum_j \frac{s_j}{c_j} \sum_{k \ne j} \varphi(f_j - f_k)

    With a symmetric surrogate, and each relevant label j given with probability :math:`c_j`,
    its expectation is the ranking risk plus a constant. See :doc:`/book/deleted-labels`.

    Parameters
    ----------
    scores
        The model's outputs, of shape (n, q).
    observed
        Of shape (n, q): 1 where the tag was given, and 0 where nothing is known.
    surrogate
        As in :func:`~pro_companion.pro_loss`.
    propensity
        The :math:`c_j`, in (0, 1]: one number, or one a label. The default is 1 for all.
    """
    given = as_labels(observed, "observed")
    check_scores(scores, len(given), "observed")
    if given.shape != scores.shape:
        raise ValueError(f"scores has {scores.shape[1]} labels but observed has {given.shape[1]}.")
    c = as_probabilities(1 if propensity is None else propensity, given.shape[1], "propensity")
    given, c = given.to(scores.device), c.to(scores.device)
    if (impossible := given.any(0) & (c == 0)).any():
        raise ValueError(f"propensity is 0 for label {impossible.nonzero()[0, 0]}, which is given.")
    dtype = torch.promote_types(scores.dtype, torch.float32)
    return _objective(given, surrogate, 1 / c, 0).to(scores.device, dtype)(scores.to(dtype)).mean()
