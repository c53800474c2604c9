"""``LabelRanker`` for one kind of answer, given as a plain array."""

# Each face takes its own arrays where the ranker takes feedback.
# mypy: disable-error-code="override"

import sys
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._support import limits
from .._support.checks import check_count
from ..feedback import Feedback
from ..training import named
from . import inputs
from .assessment import Interval
from .report import ReportingRanker


class _Face(ReportingRanker):
    def _fit_to(self, X: object, feedback: Feedback) -> Self:
        if not len(feedback.item):
            raise ValueError("The answers hold no tag, or only padding. Give at least one.")
        if self.label_names is not None:
            feedback = feedback.with_labels(self.label_names)
        self._fit(X, inputs.for_rows(feedback, inputs.items_of(X, feedback), self.method))
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class PRORanker(_Face):
    """Learn to rank labels from answers to "which of these two fits this example better?".

    It is :class:`~pro_companion.LabelRanker` for an array of comparisons, and has its attributes
    and methods. Wherever those take feedback, the array will do.

    Parameters
    ----------
    method
        ``"auto"`` fits the model of :doc:`/book/one-model`, and is free to improve between
        releases. The losses of :doc:`/book/pairwise` never change: ``"u-pro"``, ``"u-pro-ramp"``,
        ``"u-pro-hinge"``, ``"b-pro"``, ``"b-ccmn"``, ``"sigmoid"`` and ``"logistic"``.
    n_labels
        By default the length of ``label_names``, or else one more than the largest label
        compared. Set one of the two for cross-validation, where a fold may lack a label.
    label_names, l2, kernel, max_iter, top_k, device, random_state
        As in :class:`~pro_companion.LabelRanker`.
    """

    _stored_as = "PRORanker"
    _methods = named.FROM_COMPARISONS

    n_labels: int | None = None

    def fit(self, X: object, comparisons: Any, ties: Any = None) -> Self:
        """Learn from features and comparisons, as in :meth:`Feedback.from_comparisons`.

        A named method knows no "about the same", and tosses a coin for each of ``ties``.
        """
        feedback = self._feedback(comparisons, ties)
        if self.n_labels is not None:
            check_count(self.n_labels, "n_labels", max(2, feedback.n_labels), limits.LABELS)
            feedback += Feedback.none(len(feedback), self.n_labels)
        self._slots = comparisons.shape[1] if isinstance(comparisons, np.ndarray) else 0
        return self._fit_to(X, feedback)

    def _feedback(self, answers: Any, ties: Any = None) -> Feedback:
        if isinstance(answers, Feedback):
            return answers
        return Feedback.from_comparisons(answers, ties)

    @property
    def classes_(self) -> np.ndarray:
        """The number of each label."""
        # cross_val_predict takes the target's K slots for classes, and fails unless there are as
        # many here. scikit-learn has no tag that turns this off.
        is_resampling = sys._getframe(1).f_code.co_name == "_fit_and_predict"
        return np.arange(self._slots) if is_resampling else super().classes_

    def score(self, X: object, comparisons: Any, ties: Any = None) -> float:
        """The share of held-out comparisons that the model agrees with; a tie counts 1/2."""
        return self.agreement(X, comparisons, ties).estimate

    def agreement(self, X: object, comparisons: Any, ties: Any = None) -> Interval:
        """:meth:`score` with its 95% interval. No model agrees with over half of coin tosses."""
        return super().agreement(X, self._feedback(comparisons, ties))

    def risk_difference(
        self, other: object, X: object, comparisons: Any, ties: Any = None
    ) -> Interval:
        """As :meth:`LabelRanker.risk_difference`. It assumes that no answer is wrong."""
        return super().risk_difference(other, X, self._feedback(comparisons, ties))


@dataclass(eq=False, repr=False, kw_only=True)
class PURanker(_Face):
    """Learn to rank labels from tags that are right but incomplete.

    It is :class:`~pro_companion.LabelRanker` for a matrix of tags, and has its attributes and
    methods. Wherever those take feedback, the matrix will do.

    Parameters
    ----------
    method
        ``"auto"`` fits a model of the tagging, and is free to improve between releases. The
        losses of :doc:`/book/positive-unlabeled` and :doc:`/book/deleted-labels` never change:
        ``"baseline"``, ``"method-1"``, ``"method-2"``, ``"method-3"``, ``"against-all"`` and
        ``"any-loss"``. Nor does ``"non-negative"``, from :doc:`/book/networks`.
    prior, propensity, label_names, l2, kernel, max_iter, top_k, device, random_state
        As in :class:`~pro_companion.LabelRanker`. Without a ``prior``, a named method takes the
        share of examples tagged.
    """

    _stored_as = "PURanker"
    _methods = named.FROM_TAGS

    prior: object = None
    propensity: object = None

    def fit(self, X: object, observed: Any) -> Self:
        """Learn from features and tags, as in :meth:`Feedback.from_tags`."""
        return self._fit_to(X, self._feedback(observed))

    def _feedback(self, answers: Any) -> Feedback:
        return answers if isinstance(answers, Feedback) else Feedback.from_tags(answers)

    def score(self, X: object, observed: Any) -> float:
        """The share of the other labels that the model ranks below a held-out tag."""
        return self.agreement(X, observed).estimate

    def agreement(self, X: object, observed: Any) -> Interval:
        """:meth:`score` with its 95% interval, as a named tuple ``(estimate, low, high)``."""
        return super().agreement(X, observed)

    def risk_difference(self, other: object, X: object, observed: Any) -> Interval:
        """As :meth:`LabelRanker.risk_difference`."""
        return super().risk_difference(other, X, observed)
