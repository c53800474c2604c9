"""From probabilities to sets of labels. See :doc:`/book/project`."""

from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from .._support.notices import warn
from ..encoders.maps import Matrix
from ..encoders.scorer import Scorer
from ..feedback import Feedback, Kind

CELLS = 2**23  # Thresholds come from a sample of the training rows with this many scores: 32 MB.
EDGES = np.linspace(-16, 16, 2049)  # Of bins of log-odds, in each of which the odds differ by 1.6%.
LEAST_RECALL = 0.01  # A precision that only fewer of the relevant labels have is not reached.


def aim_at_f1(p: np.ndarray) -> np.ndarray:
    """Flag, in each row, the top labels that give it the best expected F1.

    The top k have an expected F1 of about ``2 * (their sum of p) / (k + the row's sum of p)``.
    Giving none scores 1 if no label is relevant, and else 0.
    """
    ordered = -np.sort(-p, axis=1)
    sizes = np.arange(1, p.shape[1] + 1)
    expected = 2 * ordered.cumsum(1) / (sizes + p.sum(1, keepdims=True))
    least = np.take_along_axis(ordered, expected.argmax(1)[:, None], 1)
    worthwhile = expected.max(1) > np.prod(1 - p, axis=1)
    return (p >= least) & worthwhile[:, None]


def f1_threshold(p: np.ndarray, axis: int | None = None) -> np.ndarray:
    """The probability above which labels give the best expected F1: overall, or by column.

    One more label raises F1 if its probability is above half of F1. So we drop those below, and
    repeat. F1 rises each time, until none is left to drop.
    """
    relevant = p.sum(axis, dtype=float)
    chosen = np.ones(p.shape, bool)
    while True:
        half_f1 = p.sum(axis, dtype=float, where=chosen) / (chosen.sum(axis) + relevant)
        dropped = chosen & (p < half_f1)
        if not dropped.any():
            return half_f1
        chosen &= ~dropped


class FitSummary(NamedTuple):
    """What a fit keeps of its items and answers, so that no row's labels depend on its batch."""

    micro_threshold: np.ndarray
    """The log-odds above which labels give the best expected micro-F1."""
    macro_thresholds: np.ndarray
    """The same for each label's own F1."""
    histogram: np.ndarray
    """How many of the items' scores lie between each two ``EDGES``."""
    answers: np.ndarray
    """For each label, the tags, yes/no answers and comparisons that name it."""
    yeses: np.ndarray
    """For each label, its tags and yeses."""

    @classmethod
    def of(cls, scorer: Scorer, X: Matrix, base: np.ndarray | None, feedback: Feedback) -> Self:
        """Summarise a fit to these features, base scores and answers."""
        n, q = feedback.shape
        rows = np.sort(np.random.default_rng(0).permutation(n)[: max(1, CELLS // q)])
        sample = slice(None) if len(rows) == n else rows
        scores = scorer(X[sample], None if base is None else base[sample])
        scores = scores.clip(EDGES[0], EDGES[-1], dtype=np.float32)
        p = expit(scores)
        named = np.append(feedback.label, feedback.other[feedback.kind >= Kind.BEATS])
        affirmed = feedback.label[np.isin(feedback.kind, [Kind.TAG, Kind.YES])]
        return cls(
            micro_threshold=logit(f1_threshold(p)),
            macro_thresholds=logit(f1_threshold(p, axis=0)),
            histogram=np.histogram(scores, len(EDGES) - 1, (EDGES[0], EDGES[-1]))[0],
            answers=np.bincount(named, minlength=q),
            yeses=np.bincount(affirmed, minlength=q),
        )

    def curve(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Thresholds from high to low, and the precision and recall that each should give."""
        held = np.flatnonzero(self.histogram)[::-1]
        p = expit((EDGES[held] + EDGES[held + 1]) / 2)
        hits = np.cumsum(p * self.histogram[held])
        thresholds = np.append(EDGES[held[:-1]], -np.inf)
        return thresholds, hits / np.cumsum(self.histogram[held]), hits / hits[-1]

    def for_recall(self, wanted: float) -> float:
        """The highest threshold with that expected recall, over all labels."""
        thresholds, precision, recall = self.curve()
        at = np.argmax(recall >= wanted)
        if at == len(recall) - 1:
            warn(
                f"The model can expect a recall of {wanted} only by giving every label to every "
                f"item, at a precision of {precision[at]:.2f}. Ask for less, or add answers."
            )
        return thresholds[at]

    def for_precision(self, wanted: float) -> float:
        """The lowest threshold with that expected precision, over all labels."""
        thresholds, precision, recall = self.curve()
        best = precision[recall >= LEAST_RECALL][0]
        if best >= wanted:
            return thresholds[precision >= wanted][-1]
        warn(
            f"The model cannot expect a precision of {wanted}: its surest labels have {best:.3f}. "
            "It gives only labels that are as likely as you ask, perhaps none. Ask for less, or "
            "add answers."
        )
        return logit(wanted)


def decide(
    scores: np.ndarray,
    summary: FitSummary | None,
    aim: str | None,
    recall: float | None,
    precision: float | None,
) -> np.ndarray:
    """Flag the labels to give, from their log-odds. The rules are those of ``predict``."""
    if aim not in (None, "hamming", "f1", "micro-f1", "macro-f1"):
        raise ValueError(f"aim must be 'hamming', 'f1', 'micro-f1' or 'macro-f1', not {aim!r}.")
    shares = [share for share in (recall, precision) if share is not None]
    if len(shares) + (aim not in (None, "hamming")) > 1:
        raise ValueError("Give only one of aim, recall and precision.")
    if not all(isinstance(share, Real) and 0 < share <= 1 for share in shares):
        name = "precision" if recall is None else "recall"
        raise ValueError(f"{name} must be a share above 0, such as 0.9, not {shares[0]!r}.")
    if aim == "f1":
        return aim_at_f1(expit(scores))
    if not shares and (aim == "hamming" or (aim is None and summary is None)):
        return scores > 0
    if summary is None:
        raise ValueError(
            "This model was saved without thresholds. Fit it again, or give aim='f1' or no aim."
        )
    if recall is not None:
        return scores >= summary.for_recall(recall)
    if precision is not None:
        return scores >= summary.for_precision(precision)
    return scores >= (summary.macro_thresholds if aim == "macro-f1" else summary.micro_threshold)
