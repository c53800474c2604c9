"""Whether more answers are still worth asking for. See :doc:`/book/project`."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from ..feedback import Feedback, Kind
from .base import has_probabilities
from .report import ReportingRanker

# The first was set on validation parts of training sets, the second on the book's simulated texts.
WORTHWHILE = 0.015  # The share of its F1 that ten more answers a label should add.
FEWEST = 60  # Answers a label. With fewer, a model is too unsure to see how much it has gained.


class Progress(NamedTuple):
    """How far a labelling project has come."""

    expected_f1: float
    """The micro-F1 that the model expects on these items."""
    gain: float
    """How much of that is due to the later half of each label's answers."""
    answers_a_label: float
    """Yes/no answers and comparisons. Tags are not counted."""
    no_yes: list[str]
    """The labels that nobody has said yes to, and that the figures are blind to."""
    done: bool
    """Whether, after 60 answers a label, ten more promise under 1.5% of that F1; or whether
    there are as many answers as questions."""


class StoppingRanker(ReportingRanker):
    """A ranker that says when to stop asking."""

    @available_if(has_probabilities)
    def progress(
        self, X: object, feedback: Feedback | None = None, *, base_scores: ArrayLike | None = None
    ) -> Progress:
        """What the answers have bought, and whether to stop. Give what :meth:`fit` was given.

        It fits once more, without the later half of the answers, and judges both models' labels by
        this model's probabilities. So it needs no history, and the size of a round does not matter.
        """
        items, p, given = self._forecast(X, base_scores, {})
        said = Feedback.none(items.n) if feedback is None else self._feedback(feedback)
        said = said.with_labels(self.label_names_)
        is_asked = said.kind != Kind.TAG
        place = pd.Series(is_asked).groupby(said.label)
        is_later = is_asked & (place.cumsum() > (place.transform("sum") + 1) // 2).to_numpy()
        before = given
        if is_later.any():
            earlier = clone(self).fit(X, said.only(~is_later), base_scores)
            before = earlier._forecast(X, base_scores, {})[2]
        now, then = (
            float(2 * p[flags].sum() / (flags.sum() + p.sum())) for flags in (given, before)
        )
        each = float(is_asked.sum() / said.n_labels)
        affirmed = said.label[np.isin(said.kind, [Kind.TAG, Kind.YES])]
        no_yes = [name for j, name in enumerate(self.label_names_) if j not in affirmed]
        gain = now - then
        # Each doubling of the answers gains about as much as the last.
        done = each >= FEWEST and gain * math.log2(1 + 10 / each) < WORTHWHILE * now
        cells = len(np.unique(items.originals())) * said.n_labels
        is_exhausted = np.sum(said.kind < Kind.BEATS) >= cells
        return Progress(now, gain, each, no_yes, bool(done or is_exhausted))
