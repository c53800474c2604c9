"""What is known of each item, what to ask, and when to stop. See :doc:`/book/project`."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from .._support import limits
from .._support.checks import check_count
from .._support.names import places, show
from .._support.notices import warn
from ..answers import graded, questions
from ..answers.graph import Graph
from ..answers.likelihood import Likelihood
from ..encoders.maps import BLOCK
from ..feedback import Feedback, Kind
from ..feedback.items import Items
from ..feedback.sheets import sheet
from .assessment import JudgedRanker
from .base import has_probabilities
from .encoding import checked_descriptions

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


# Questions come from a random pool of the items, which has this many open cells for each question,
# and from POOL to MOST_POOLED in all. So their cost does not grow with the number of items.
CELLS_A_QUESTION = 1000
POOL = 2**23
MOST_POOLED = 2**25


class AskingRanker(JudgedRanker):
    """A ranker that completes what was said, and chooses what to ask."""

    @available_if(has_probabilities)
    def posterior(
        self, X: object, feedback: Feedback, *, base_scores: ArrayLike | None = None
    ) -> np.ndarray:
        """P(relevant | the features, and what was said about that item), of shape (n, q)."""
        _, scores, feedback = self._joined(X, feedback, base_scores)
        limits.check_labels("X", *feedback.shape)
        p = np.empty(feedback.shape)
        for rows, part in self._posteriors(scores, feedback, np.arange(len(p))):
            p[rows] = part
        return p

    @available_if(has_probabilities)
    def suggest_tags(
        self,
        X: object,
        feedback: Feedback | None = None,
        n: int = 100,
        *,
        labels: Iterable[object] | None = None,
        base_scores: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """The ``n`` likeliest labels that nobody has given or answered about, the likeliest first.

        The table is that of :meth:`next_questions`, with a column ``probability``. To search the
        items for some labels alone, name them in ``labels``.
        """
        check_count(n, "n", 1)
        items, scores, feedback = self._joined(X, feedback, base_scores)
        wanted = _chosen(labels, self.label_names_, "labels")
        settled = feedback.only(feedback.kind < Kind.BEATS)
        found = []
        for rows, p in self._posteriors(scores, feedback, np.arange(items.n)):
            p = (p * _open_cells(settled[rows]))[:, wanted]
            i, j = questions.largest(p, n)
            found.append(pd.DataFrame({"row": rows[i], "label": wanted[j], "p": p[i, j]}))
        best = pd.concat(found).nlargest(n, "p")
        row, label, p = (column.to_numpy() for _, column in best.items())
        return self._sheet(items, row, label, feedback.items, probability=p)

    @available_if(has_probabilities)
    def next_questions(
        self,
        X: object,
        feedback: Feedback | None = None,
        n: int = 200,
        *,
        labels: Iterable[object] | None = None,
        recheck: Iterable[object] = (),
        base_scores: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Up to ``n`` yes/no questions worth asking, grouped by label. None is answered already.

        Give the sheet to :func:`~pro_companion.ask`, or have its column ``answer`` filled in, and
        :func:`~pro_companion.read_feedback` takes it back. :doc:`/book/file-formats` lists its
        columns. Copies of a text count as one item.

        Parameters
        ----------
        labels
            The labels to ask about, by name. By default, all.
        recheck
            Annotators, such as a machine, whose answers leave a question open.
        """
        check_count(n, "n", 1)
        items, scores, feedback = self._joined(X, feedback, base_scores)
        asked = _chosen(labels, self.label_names_, "labels")
        doubted = _chosen(recheck, feedback.annotator_names, "recheck")
        is_doubted = np.isin(feedback.annotator, doubted)
        closes = (feedback.kind < Kind.BEATS) & np.isin(feedback.label, asked) & ~is_doubted
        original = items.originals()
        settled = feedback.only(closes).at_rows(original, items.n)
        cells = np.unique(settled.item * feedback.n_labels + settled.label)
        rng = np.random.default_rng(int(self._rng().integers(2**62)) + len(cells))  # Each round.
        order = rng.permutation(items.n)
        n_open = len(asked) - np.bincount(cells // feedback.n_labels, minlength=items.n)[order]
        n_open[original[order] != order] = 0
        wanted = max(POOL, min(CELLS_A_QUESTION * n, MOST_POOLED), n)
        pool = order[(n_open.cumsum() - n_open < wanted) & (n_open > 0)]
        if not len(pool):
            warn(
                "Nothing is left to ask: every cell has a tag or an answer. To have people check "
                "an annotator, such as a machine, give its name as recheck=. The feedback names "
                f"{show(feedback.annotator_names) or 'none: see from_answers(annotators=...)'}."
            )
            return self._sheet(items, pool, pool)
        parts = [
            (p[:, asked].astype(np.float32), _open_cells(settled[rows])[:, asked])
            for rows, p in self._posteriors(scores, feedback, pool)
        ]
        p, is_open = map(np.vstack, zip(*parts, strict=True))
        row, label = questions.choose(p, is_open, n, rng)
        order = np.argsort(label, kind="stable")
        return self._sheet(items, pool[row[order]], asked[label[order]], feedback.items)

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

    def _posteriors(
        self, scores: Callable[[Any], np.ndarray], feedback: Feedback, rows: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of those rows, and their posterior probabilities."""
        annotators = self._learned()
        by_label, rates = annotators.rates_for(feedback, self.prior_)
        size = max(1, BLOCK // max(feedback.n_labels, 256))
        for block in np.split(rows, range(size, len(rows), size)):
            f = torch.from_numpy(scores(block)).double()
            graph = Graph.of(by_label[block])
            if annotators.is_graded:
                moved, _ = graded.derivatives(f / graded.LOGIT_SCALE, graph, rates)
                f = f + graded.LOGIT_SCALE * moved
                graph = graded.without_comparisons(graph)
            yield block, Likelihood(graph, rates).posterior(f).sigmoid().numpy()

    def _sheet(
        self, items: Items, rows: np.ndarray, labels: np.ndarray, ids: Any = None, **more: Any
    ) -> pd.DataFrame:
        described = checked_descriptions(getattr(self, "descriptions", None), self.label_names_)
        return sheet(items, rows, [self.label_names_[j] for j in labels], ids, described, **more)


def _open_cells(settled: Feedback) -> np.ndarray:
    is_open = np.ones(settled.shape, bool)
    is_open[settled.item, settled.label] = False
    return is_open


def _chosen(names: Iterable[object] | None, among: Sequence[str], argument: str) -> np.ndarray:
    """The places of one name, of several, or of all."""
    if names is None:
        return np.arange(len(among))
    wanted = [str(names)] if np.isscalar(names) else list(map(str, names))
    return np.unique(places(wanted, among, argument))
