"""Estimates of each label's prior, P(y_j = 1), from tags. See :doc:`/book/tags-alone`.

Each returns a float64 tensor of shape (q,), between the share of examples given the label and 1.
A label that was never given gets 0.
"""

from typing import Any, TypeAlias

import scipy.sparse
import torch
from sklearn.metrics.pairwise import euclidean_distances
from torch import Tensor

from .._support.checks import as_labels, as_tensor

Points: TypeAlias = Tensor | scipy.sparse.csr_array

CENTRES = 60  # For each label. The time grows with their square.
SHARED_CENTRES = 150  # More, since they have to cover every label.
ROWS_AT_A_TIME = 4096  # Only this many are held in float64 at once.
FOLDS = 5
FEWEST_TAGS = 2 * FOLDS  # With fewer, folds lack tags and even a rare label can get a prior near 1.
WIDTHS = (0.125, 0.25, 0.5, 1, 2)  # Multiples of the median distance to a centre.
PENALTIES = (1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1)


def naive(observed: Any) -> Tensor:
    """The share of examples that were given each label. It assumes that no tag is missing."""
    given = as_labels(observed, "observed")
    return given.sum(0).double() / len(given)


def _clipped(estimate: Tensor, given: Tensor) -> Tensor:
    share = naive(given)
    return torch.where(share > 0, estimate.clamp(max=1).maximum(share), 0)


def _squared_distances(X: Points, centres: Tensor, device: torch.device) -> Tensor:
    """From each row of ``X`` to the rows that ``centres`` lists, in units of their median."""
    if isinstance(X, Tensor):
        at = X[centres].to(device, torch.float64)
        distances = torch.cat([torch.cdist(rows.to(at), at) for rows in X.split(ROWS_AT_A_TIME)])
    else:
        distances = torch.from_numpy(euclidean_distances(X, X[centres.numpy()])).to(device)
    sample = distances[:SHARED_CENTRES]  # The rows are in random order.
    apart = sample[sample > 1e-6 * sample.max()]  # Rounding keeps equal rows a little apart.
    return (distances / (apart.median() if len(apart) else 1)) ** 2


def _fit(H: Tensor, h: Tensor) -> Tensor:
    """alpha = (H + lambda I)^-1 h for every lambda, of shape (penalties, centres, labels)."""
    values, vectors = torch.linalg.eigh(H)
    penalties = H.new_tensor(PENALTIES)[:, None, None]
    return vectors @ (vectors.T @ h / (values[:, None] + penalties))


def _misfit(alpha: Tensor, H: Tensor, h: Tensor) -> Tensor:
    """The ratio's squared error up to a constant: alpha' H alpha / 2 - alpha' h."""
    return (alpha * (H @ alpha / 2 - h)).sum(-2)


def _match(distances: Tensor, given: Tensor) -> Tensor:
    """Pearson's estimates for labels that use the same centres. The rows are in random order."""
    n = len(given)
    folds = [given[fold::FOLDS].to(distances) for fold in range(FOLDS)]
    tags = given.sum(0).double().clamp(min=1)
    held_out = []
    fitted = []
    for width in WIDTHS:
        kernels = [(distances[fold::FOLDS] / (-2 * width**2)).exp_() for fold in range(FOLDS)]
        # Each fold's part of H, the mean of k k' over all examples, and of h, that of k over tags.
        # The rest is many small factorisations, which a GPU would do slowly, one at a time.
        Hs = torch.stack([k.T @ k for k in kernels]).cpu() / n
        hs = torch.stack([k.T @ s for k, s in zip(kernels, folds, strict=True)]).cpu() / tags
        H = Hs.sum(0)
        h = hs.sum(0)
        scores = []
        for fold, (H_fold, h_fold) in enumerate(zip(Hs, hs, strict=True)):
            s = given[fold::FOLDS]
            H_rest = (H - H_fold) * n / max(n - len(s), 1)
            h_rest = (h - h_fold) * tags / (tags - s.sum(0)).clamp(min=1)
            scores.append(_misfit(_fit(H_rest, h_rest), H_fold, h_fold))
        held_out.append(torch.stack(scores).sum(0))
        fitted.append(_misfit(_fit(H, h), H, h))
    best = torch.cat(held_out).argmin(0, keepdim=True)
    return 1 / (2 * torch.cat(fitted).gather(0, best)[0].abs())


def pearson(
    X: Any, observed: Any, *, seed: int = 0, device: Any = None, shared_centres: bool = False
) -> Tensor:
    """Pearson matching: Eq. 19 of Kanehira and Harada, after du Plessis and Sugiyama.

    It fits p(x | s_j = 1) / p(x) with Gaussian kernels, centred on examples that were given
    label j. Their width and penalty are cross-validated for each label. A label with fewer
    than ten tags is too rare for that, and gets the naive estimate. With many tags, the estimate
    is too high wherever a label is uncertain given x. See :doc:`/book/tags-alone`.

    Parameters
    ----------
    X
        The features, of shape (n, d), dense or sparse, on comparable scales.
    observed
        The tags, of shape (n, q).
    seed
        Chooses the centres and the folds.
    device
        Where to compute. The result is on the device of ``observed``.
    shared_centres
        Whether all labels use the same centres, drawn from all examples. One factorisation
        then serves every label, which is far quicker. But a rare label may have no centre
        near it, and its estimate can be far too high. No label gets the naive estimate.
    """
    given = as_labels(observed, "observed")
    X = X.tocsr().astype(float) if scipy.sparse.issparse(X) else as_tensor(X, "X").detach()
    if X.ndim != 2 or X.shape[0] != len(given):
        raise ValueError(f"X must have shape ({len(given)}, features), not {tuple(X.shape)}.")
    if not (X if isinstance(X, Tensor) else torch.from_numpy(X.data)).isfinite().all():
        raise ValueError("X holds NaN or infinity; fill in or remove those values.")
    device = torch.device(given.device if device is None else device)
    order = torch.randperm(len(given), generator=torch.Generator().manual_seed(seed))
    X = X[order.numpy()]
    tags = given.cpu()[order]
    if shared_centres:
        centres = torch.arange(len(tags))[:SHARED_CENTRES]
        estimate = _match(_squared_distances(X, centres, device), tags)
    else:
        estimate = torch.zeros(tags.shape[1], dtype=torch.float64)
        for j in (tags.sum(0) >= FEWEST_TAGS).nonzero()[:, 0].tolist():
            centres = tags[:, j].nonzero()[:CENTRES, 0]
            estimate[j : j + 1] = _match(_squared_distances(X, centres, device), tags[:, j : j + 1])
    return _clipped(estimate.to(given.device), given)
