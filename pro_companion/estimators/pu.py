"""The estimator that learns from incomplete tags."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._support.devices import Device
from ..feedback import Feedback
from ..identity.items import row_ids
from ..identity.names import lookup
from . import named
from .base import Ranker, Seed
from .intervals import Interval


def _feedback(observed: ArrayLike, X: object) -> Feedback:
    if isinstance(observed, Feedback):
        raise ValueError("observed is a Feedback. Give it to LabelRanker.")
    feedback = Feedback.from_tags(observed)
    if not len(feedback.item):
        raise ValueError("observed holds no tag: put a 1 wherever a label was given.")
    rows = lookup(feedback.items or (), row_ids(X) or ())
    has_moved = ((rows >= 0) & (rows != np.arange(len(rows)))).any()
    return feedback if has_moved else replace(feedback, items=None, in_order=True)


@dataclass(eq=False, repr=False)
class PURanker(Ranker):
    """Learn to rank labels from tags that are right but incomplete.

    It is :class:`~pro_companion.LabelRanker` for a matrix of tags. See :doc:`/book/no-prior`.

    Parameters
    ----------
    method
        ``"auto"`` fits a model of the tagging, and is free to improve between releases. The
        losses of :doc:`/book/positive-unlabeled` and :doc:`/book/deleted-labels` never change:
        ``"baseline"``, ``"method-1"``, ``"method-2"``, ``"method-3"``, ``"against-all"`` and
        ``"any-loss"``. Nor does ``"non-negative"``, from :doc:`/book/networks`.
    prior
        P(y_j = 1), if it is known: one number, or one a label, in order or by name. Without it
        the default method estimates it, and a named method takes the share of examples tagged.
    label_names
        The name of each label, for :meth:`rank_labels`; by default the columns of ``observed``,
        which are matched with these by name.
    propensity, l2, kernel, max_iter, top_k, device, random_state
        As in :class:`~pro_companion.LabelRanker`.

    Attributes
    ----------
    prior_ : numpy.ndarray
        The prior that was used. An estimated one is rough, and so are the probabilities.
    label_names_, l2_, kernel_, n_features_in_
        As in :class:`~pro_companion.LabelRanker`.
    """

    _stored_as = "PURanker"
    _methods = named.FROM_TAGS

    method: str = "auto"
    _: KW_ONLY
    prior: object = None
    propensity: object = None
    label_names: Iterable[object] | None = None
    l2: float | None = None
    kernel: str = "auto"
    max_iter: int | None = None
    top_k: int | None = None
    device: Device = None
    random_state: Seed = None

    def fit(self, X: object, observed: ArrayLike) -> Self:
        """Learn from tags.

        Parameters
        ----------
        X
            Features of shape (n, d) and any scale: an array, data frame, sparse matrix or tensor.
        observed
            Of shape (n, q): 1 where the tag was given, and 0 where nothing is known.
        """
        feedback = _feedback(observed, X)
        self._fit(X, feedback if self.label_names is None else feedback.renamed(self.label_names))
        return self

    def _held_out(self, observed: ArrayLike, X: object) -> Feedback:
        check_is_fitted(self)
        feedback = _feedback(observed, X)
        q = len(self.label_names_)
        if feedback.n_labels != q:
            raise ValueError(f"observed has {feedback.n_labels} labels but the model has {q}.")
        return feedback.renamed(self.label_names_)

    def score(self, X: object, observed: ArrayLike) -> float:
        """The share of the other labels that the model ranks below a held-out tag.

        With a ``prior``, a tag counts for as many relevant labels as it stands for.
        """
        return self.agreement(X, observed).estimate

    def agreement(self, X: object, observed: ArrayLike) -> Interval:
        """:meth:`score` with its 95% interval, as a named tuple ``(estimate, low, high)``."""
        return self._agreement(X, self._held_out(observed, X))

    def risk_difference(self, other: object, X: object, observed: ArrayLike) -> Interval:
        """This model's ranking risk minus ``other``'s, as ``(estimate, low, high)``.

        ``other`` is a ranker, or any model's scores of shape (n, q).
        The unit is misordered (relevant, irrelevant) pairs an example, so below 0 this model is
        the better. Without a ``prior`` the size is too small by the share of labels that were
        given, and even the sign is right only if that share is the same for every label.
        """
        return self._risk_difference(other, X, self._held_out(observed, X))
