"""Judging scores by held-out feedback. See :doc:`/book/fitting`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.stats import rankdata
from sklearn.utils.validation import check_is_fitted

from .._support.names import places
from ..encoders.maps import BLOCK
from ..feedback import Feedback, Kind
from ..feedback.items import Items
from . import inputs
from .base import Ranker

IMAGINED = 1.96**2  # Draws, as in Wilson's interval for a proportion.


class Interval(NamedTuple):
    """An estimate, and the ends of its 95% confidence interval."""

    estimate: float
    low: float
    high: float


def ratio(totals: np.ndarray, counts: np.ndarray, surprise: float = 0) -> Interval:
    """``sum(totals) / sum(counts)``, where each item, not each answer, is one random draw.

    A small sample may by luck hold none of the draws that matter, and so show no spread. The
    spread therefore includes a few imagined draws that are off by ``surprise``.
    """
    if not counts.any():
        raise ValueError("There is no comparison or tag to judge the model by.")
    n = len(counts)
    estimate = float(totals.sum() / counts.sum())
    half = np.inf
    if np.count_nonzero(counts) > 1:
        squares = n * np.var(totals - estimate * counts, ddof=1) + IMAGINED * surprise**2
        quantile = stats.t.ppf(0.975, np.count_nonzero(counts) - 1)
        half = float(quantile * np.sqrt(squares) / counts.sum())
    return Interval(estimate, estimate - half, estimate + half)


class JudgedRanker(Ranker):
    """A ranker that can be set against answers."""

    def _feedback(self, answers: Any) -> Feedback:
        """What :meth:`fit` takes, as feedback."""
        return inputs.checked(answers)

    def _joined(
        self, X: object, answers: Any, base_scores: ArrayLike | None
    ) -> tuple[Items, Callable[[Any], np.ndarray], Feedback]:
        """As ``_scoring``, with the answers in the order of the items and of the model's labels."""
        check_is_fitted(self)
        said = None if answers is None else self._feedback(answers).with_labels(self.label_names_)
        items, scores = self._scoring(X, base_scores, said)
        said = Feedback.none(items.n).with_labels(self.label_names_) if said is None else said
        return items, scores, inputs.for_rows(said, items, self.method)

    def score(self, X: object, feedback: Feedback, base_scores: ArrayLike | None = None) -> float:
        """How far the model agrees with held-out answers, from 0 to 1, with 1/2 for guessing.

        A comparison counts 1 if the winner scores higher, and a tie 1/2. A tag or a yes counts the
        share of the other labels that score lower, and a no the share that score higher. With a
        ``prior``, a tag counts for as many relevant labels as it stands for.
        """
        return self.agreement(X, feedback, base_scores=base_scores).estimate

    def agreement(
        self, X: object, feedback: Feedback, *, base_scores: ArrayLike | None = None
    ) -> Interval:
        """:meth:`score` with its 95% interval, as a named tuple ``(estimate, low, high)``."""
        _, scores, feedback = self._joined(X, feedback, base_scores)
        return agreement(scores(...), feedback, self._stated_prior(feedback))

    def risk_difference(
        self, other: object, X: object, feedback: Feedback, *, base_scores: ArrayLike | None = None
    ) -> Interval:
        """This model's ranking risk minus ``other``'s, as ``(estimate, low, high)``.

        ``other`` is a ranker, or any model's scores of shape (n, q). The unit is misordered
        (relevant, irrelevant) pairs an item, so below 0 this model is the better. Comparisons and
        yes/no questions must have been drawn uniformly, not by :meth:`next_questions`. Tags are
        used only if there is nothing else. Without a ``prior`` they give too small a size, and even
        the sign is right only if every label is tagged equally often. See :doc:`/book/fitting`.
        """
        items, scores, feedback = self._joined(X, feedback, base_scores)
        if isinstance(other, Ranker):
            check_is_fitted(other)
            theirs = other.decision_function(
                X, base_scores=base_scores if other._takes_base_scores else None
            )
            other = theirs[:, places(self.label_names_, other.label_names_, "This model's labels")]
        elif hasattr(other, "fit"):
            raise ValueError("other must be a ranker, or another model's scores of shape (n, q).")
        rival = inputs.score_matrix(other, "other", items, self.label_names_)
        return risk_difference(scores(...), rival, feedback, self._stated_prior(feedback))

    def _stated_prior(self, feedback: Feedback) -> np.ndarray | None:
        prior = inputs.stated(self.prior, "prior", feedback)
        return None if prior is None else prior.numpy()


def _outranked(scores: np.ndarray) -> np.ndarray:
    """For each label of each item, how many of the others score higher. A tie counts 1/2."""
    above = np.empty(scores.shape, np.float32)
    size = 1 + BLOCK // scores.shape[1]
    for at in range(0, len(scores), size):
        above[at : at + size] = rankdata(-scores[at : at + size], axis=1) - 1
    return above


def _contradicted(scores: np.ndarray, comparisons: Feedback) -> np.ndarray:
    """1 where the loser scores higher, 0 where the winner does, and 1/2 for any kind of tie."""
    winner = scores[comparisons.item, comparisons.label]
    loser = scores[comparisons.item, comparisons.other]
    return np.where(comparisons.kind == Kind.SAME, 0.5, (1 + np.sign(loser - winner)) / 2)


def _stands_for(feedback: Feedback, prior: np.ndarray | None) -> np.ndarray:
    """For each label, the number of relevant items that one tag stands for: 1 / propensity."""
    rates = feedback.tag_rates()
    if prior is None:
        return np.ones_like(rates)
    return np.divide(prior, rates, np.ones_like(rates), where=rates > 0).clip(min=1)


def _by_item(feedback: Feedback, values: np.ndarray) -> np.ndarray:
    return np.bincount(feedback.item, values, len(feedback))


def agreement(scores: np.ndarray, feedback: Feedback, prior: np.ndarray | None) -> Interval:
    """The mean, over the answers, of how far the scores agree with each, from 0 to 1.

    For a tag or a yes that is the share of the other labels that score lower, and for a no the
    share that score higher.
    """
    pairs = feedback.kind >= Kind.BEATS
    agreed = np.empty(len(pairs))
    agreed[pairs] = 1 - _contradicted(scores, feedback.only(pairs))
    if not pairs.all():
        single = feedback.only(~pairs)
        above = _outranked(scores)[single.item, single.label].astype(float) / (scores.shape[1] - 1)
        agreed[~pairs] = np.where(single.kind == Kind.NO, above, 1 - above)
    weight = np.where(feedback.kind == Kind.TAG, _stands_for(feedback, prior)[feedback.label], 1)
    found = ratio(_by_item(feedback, weight * agreed), _by_item(feedback, weight), surprise=0.5)
    return Interval(*np.clip(found, 0, 1).tolist())


def risk_difference(
    scores: np.ndarray, rival: np.ndarray, feedback: Feedback, prior: np.ndarray | None
) -> Interval:
    """The ranking risk of ``scores`` minus that of ``rival``.

    Comparisons and yes/no answers about uniformly drawn labels are each unbiased for it, and are
    pooled. Tags are unbiased only with the prior, so they are used when there is nothing else.
    """
    q = scores.shape[1]
    pairs = feedback.only(feedback.kind >= Kind.BEATS)
    checks = feedback.only((feedback.kind == Kind.YES) | (feedback.kind == Kind.NO))
    extra = _contradicted(scores, pairs) - _contradicted(rival, pairs)
    totals = math.comb(q, 2) * _by_item(pairs, extra)
    counts = _by_item(pairs, np.ones(len(extra)))
    if len(extra) and not len(checks.item):
        return ratio(totals, counts, surprise=math.comb(q, 2))

    # Up to a constant, the risk is the number of labels that outrank each relevant one.
    lost = _outranked(scores) - _outranked(rival)
    far = max(1, float(np.abs(lost).max(1).mean()))
    if len(checks.item):
        yes = checks.kind == Kind.YES
        # An item's lost places sum to 0, so a constant taken from the answers only cuts the noise.
        totals = totals + q * _by_item(checks, (yes - yes.mean()) * lost[checks.item, checks.label])
        counts = counts + _by_item(checks, np.ones(len(yes)))
        return ratio(totals, counts, surprise=math.comb(q, 2) if len(extra) else q * far)
    weight = _stands_for(feedback, prior)[feedback.label]
    totals = _by_item(feedback, weight * lost[feedback.item, feedback.label])
    counts = np.full(len(feedback), len(weight) > 0)
    return ratio(totals, counts, surprise=far * weight.max(initial=1))
