"""How good a model is, with no test labels. See :doc:`/book/project`."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from .._support import limits
from .._support.checks import check_count
from ..answers import audit as sampling
from ..datasets.audits import read_audit
from ..datasets.text import Source
from ..feedback import Kind
from ..feedback.items import Items
from ..feedback.matching import matched
from ..feedback.sheets import Sheet
from .asking import AskingRanker
from .base import has_probabilities

AUDITED_CELLS = 10_000_000  # An audit holds about ten arrays of that size: under 1 GB.
ROUNDING = 0.02  # Chances that a spreadsheet has cut to three digits agree to within this share.


class ReportingRanker(AskingRanker):
    """A ranker that says how good its labels are, and asks the questions that check it."""

    @available_if(has_probabilities)
    def audit_questions(
        self,
        X: object,
        n: int = 300,
        *,
        random_state: int | np.random.Generator | None = None,
        base_scores: ArrayLike | None = None,
        **rule: Any,
    ) -> pd.DataFrame:
        """``n`` yes/no questions, drawn with known chances, by which :meth:`report` is checked.

        The table is as that of :meth:`next_questions`, with a column ``chance``. It is in random
        order, so that its first rows are a smaller audit.
        Use items that the model has not learned from, and at most 10 million items times labels.
        ``rule`` is as in :meth:`report`. ``random_state`` is by default the model's own.
        """
        check_count(n, "n", 1)
        items, p, given = self._forecast(X, base_scores, rule)
        chance = sampling.chances(_weights(p, given), n)
        rng = self._rng() if random_state is None else np.random.default_rng(random_state)
        rows, labels = sampling.draw(chance, rng)
        return self._sheet(items, rows, labels, chance=chance[rows, labels])

    @available_if(has_probabilities)
    def report(
        self,
        X: object,
        *,
        audit: Source | None = None,
        sensitivity: float = 1.0,
        specificity: float = 1.0,
        base_scores: ArrayLike | None = None,
        **rule: Any,
    ) -> pd.DataFrame:
        """How good the labels predicted for ``X`` are: as the model expects, or as an audit shows.

        Parameters
        ----------
        audit
            The table of :meth:`audit_questions` for this ``X``, or its file, filled in. The model
            must not have learned from those answers. Unanswered questions count as left out at
            random.
        sensitivity, specificity
            The chance that the audit's checker says yes to a relevant label, and no to another.
        rule
            The ``aim``, ``recall`` or ``precision`` of :meth:`predict`.

        Returns
        -------
        pandas.DataFrame
            A row for each label, and a last one, ``"all"`` (or ``"(all)"``, if a label has that
            name). It has ``precision``, ``recall`` and ``f1``, from the counts ``predicted``,
            ``relevant`` and ``correct``; and the fit's ``answers`` and ``yeses``, tags included.
            ``no_yes`` flags a label with no yes, whose figures are guesses. An audit makes the
            counts unbiased, so they may be negative. It adds the number ``audited``, and 95%
            intervals: ``f1_low``, ``f1_high`` and so on.
        """
        items, p, given = self._forecast(X, base_scores, rule)
        rates = sensitivity, specificity
        if not (all(isinstance(r, Real) and r <= 1 for r in rates) and sum(rates) > 1):
            raise ValueError(
                "sensitivity and specificity must be shares, such as 0.95, that sum to more than 1."
            )
        y, sample = p, None
        if audit is not None:
            sample = sampling.Sample(*_read(audit, items, self.label_names_, p, given), *rates)
            y = sampling.corrected(p, sample)
        alarms, misses = sampling.errors(y, given)
        predicted = _with_sum(given.sum(0))
        measures = sampling.MEASURES.items()
        overall = "all"
        while overall in self.label_names_:
            overall = f"({overall})"
        table = Sheet(
            {name: sampling.measure(a, predicted, alarms, misses) for name, a in measures},
            pd.Index([*self.label_names_, overall], name="label"),
        )
        if sample is not None:
            table = table.assign(**sampling.intervals(p, given, sample))
            table["audited"] = _with_sum(np.bincount(sample.label, minlength=p.shape[1]))
        table["predicted"] = predicted
        table["relevant"] = predicted - alarms + misses
        table["correct"] = predicted - alarms
        if self._summary is not None:
            table["answers"] = _with_sum(self._summary.answers)
            table["yeses"] = _with_sum(self._summary.yeses)
            table["no_yes"] = table["yeses"] == 0
        return table


def _read(
    source: Source, items: Items, labels: list[str], p: np.ndarray, given: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The items, labels and answers of an audit, and each one's chance of being answered."""
    answers, chance, n_rows = read_audit(source, labels)
    cells = matched(answers, items, "the audit").item, answers.label
    if len(np.unique(np.ravel_multi_index(cells, p.shape))) < len(chance):
        raise ValueError("X holds copies of an item. Keep the order that the audit was drawn from.")

    # This model's own chances tell how many questions were drawn, even if rows were deleted.
    weight = _weights(p, given)
    implied = np.minimum(1, weight * (chance / weight[cells]).max()).sum()
    for n in n_rows, round(implied):
        own = sampling.chances(weight, n)[cells]
        if np.allclose(chance, own, rtol=ROUNDING, atol=0):
            return *cells, answers.kind == Kind.YES, (own * len(own) / n).clip(max=1)

    # Another model drew them. Each stands for 1 / chance cells, so together they stand for all.
    chance = chance * len(chance) / n_rows
    stood_for = np.sum(1 / chance)
    if abs(stood_for - p.size) > 4 * np.sqrt(np.sum(chance**-2) + p.size**2 / len(chance)):
        raise ValueError(
            f"The audit's chances stand for about {stood_for:,.0f} cells, but X has {p.size:,} "
            "(items times labels). Give the items that it was drawn from, and keep all its rows."
        )
    return *cells, answers.kind == Kind.YES, chance


def _with_sum(counts: np.ndarray) -> np.ndarray:
    return np.append(counts, counts.sum())


def _weights(p: np.ndarray, given: np.ndarray) -> np.ndarray:
    advice = "Audit a random sample of the items."
    limits.check("An audit", p.size, AUDITED_CELLS, "items times labels", advice)
    return sampling.weights(p, given)
