"""A loss of your own, in a table beside the papers' methods. See :doc:`/book/your-data`."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .._support.checks import as_labels
from ..datasets.base import Dataset
from ..encoders.maps import Matrix
from ..estimators import PRORanker, PURanker
from ..estimators.inputs import feature_matrix
from ..fitting.problem import Problem
from ..methods import build
from ..objective import Objective, Supervision
from ..pro.annotators import sample_comparisons
from ..pu.deficits import drop_labels
from ..training import named
from .data import catalogue
from .linear import measure

OwnLoss = Callable[[Tensor, Tensor], Tensor]
PAPERS = {
    "comparisons": ("u-pro", "b-pro", "sigmoid", "logistic", "auto"),
    "tags": ("baseline", "method-3", "against-all", "auto"),
}


def _objective(name: str, loss: OwnLoss, weak: Tensor) -> Objective:
    """Each row carries its number plus 1, so that the 0 of a held-out row says "skip me"."""

    def each_run(scores: Tensor, number: Tensor, *, surrogate: str) -> Tensor:
        shape = scores.shape[:-1]
        runs = scores.reshape(len(scores), -1, scores.shape[-1]).unbind(1)
        rows = number.reshape(len(number), -1)[:, 0]
        used = rows > 0
        if not used.any():
            return 0 * scores.sum(-1)
        means = [loss(f[used], weak[rows[used] - 1]) for f in runs]
        if not all(isinstance(mean, Tensor) and mean.isfinite().all() for mean in means):
            raise ValueError(f"The loss {name!r} must return a finite tensor, not {means[0]}.")
        return (torch.stack([mean.mean() for mean in means]) * used[:, None]).view(shape)

    return Objective(each_run, name, (torch.arange(1, len(weak) + 1)[:, None],), whole_batch=True)


def compare_losses(
    losses: Mapping[str, OwnLoss],
    data: str | tuple[Dataset, Dataset] | tuple[tuple[object, object], tuple[object, object]],
    *,
    K: int | None = None,
    deficit: float | None = None,
    uneven: bool = False,
    methods: Iterable[str] | None = None,
    seeds: Iterable[int] = range(3),
) -> pd.DataFrame:
    """Train your losses and the book's methods on the same simulated weak labels, on the CPU.

    Each loss trains a linear scorer just as a named method does: by Adam, with the penalty whose
    held-out loss is least. Methods that need a prior get the true one, and ``"auto"`` gets none.

    Parameters
    ----------
    losses
        By name, functions like :func:`~pro_companion.pro_loss` or :func:`~pro_companion.pu_loss`:
        from a batch's scores and its weak labels to their mean loss, or to each row's.
    data
        The name of one of the book's data sets; or your own training and test parts, each as
        ``(X, Y)`` or as :func:`~pro_companion.load` returns it.
    K, deficit, uneven
        The weak labels: either ``K`` comparisons an item, or the tags that are left by
        :func:`~pro_companion.drop_labels` at the rate ``deficit``.
    methods
        The book's methods to run. By default they are the paper's and the default.
    seeds
        One for each repeat.

    Returns
    -------
    pandas.DataFrame
        A row for each method and seed, with its test metrics and its penalty.
    """
    if (K is None) == (deficit is None):
        raise ValueError("Give either K, for comparisons, or deficit, for tags.")
    known = ["auto", *(named.FROM_TAGS if K is None else named.FROM_COMPARISONS)]
    methods = list(PAPERS["tags" if K is None else "comparisons"] if methods is None else methods)
    if unknown := [method for method in methods if method not in known]:
        raise ValueError(f"methods must be among {', '.join(known)}, not {unknown[0]!r}.")
    if taken := [name for name in losses if name in known]:
        raise ValueError(f"{taken[0]!r} is the name of one of the book's methods. Choose another.")
    train, test = catalogue.split(data) if isinstance(data, str) else map(_dataset, data)

    rows = []
    for seed in seeds:
        if K is not None:
            weak = sample_comparisons(train.Y, K, random_state=seed)
        else:
            weak = drop_labels(train.Y, deficit or 0, uneven=uneven, random_state=seed)
        for name in [*losses, *methods]:
            scores, l2 = _train(name, losses, train, weak, test.X, seed)
            measured = measure(train, test, torch.from_numpy(scores))
            rows.append({"method": name, "seed": seed, **measured, "l2": l2})
    return pd.DataFrame(rows)


def _train(
    name: str,
    losses: Mapping[str, OwnLoss],
    train: Dataset,
    weak: np.ndarray,
    X_test: Matrix,
    seed: int,
) -> tuple[np.ndarray, float]:
    """The test scores, and the penalty that was chosen. All losses hold out the same rows."""
    q = train.Y.shape[1]
    if name == "auto":
        model = PRORanker(n_labels=q) if weak.ndim == 3 else PURanker()
        model.set_params(device="cpu", random_state=seed).fit(train.X, weak)
        return model.decision_function(X_test), model.l2_
    if name in losses:
        objective = _objective(name, losses[name], torch.from_numpy(weak))
    else:
        labels = torch.from_numpy(weak) if weak.ndim == 3 else as_labels(weak)
        objective = build(name, Supervision(labels, q, torch.from_numpy(train.Y.mean(0))))
    rng = np.random.default_rng(seed)
    problem = Problem(train.X, q, "linear", None, None, torch.device("cpu"), rng)
    scorer, l2 = named.train_named(problem, objective)
    return scorer(X_test), l2


def _dataset(part: Dataset | tuple[object, object]) -> Dataset:
    X, Y = (part.X, part.Y) if isinstance(part, Dataset) else part
    features = feature_matrix(X)
    labels = as_labels(Y).numpy().astype(np.int8)
    if features.shape[0] != len(labels):
        raise ValueError(f"X has {features.shape[0]} rows but Y has {len(labels)}.")
    return Dataset(features, labels, list(map(str, range(labels.shape[1]))))
