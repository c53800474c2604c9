"""The one likelihood, for the user's own network."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from .._support.checks import as_tensor
from ..answers.graph import Graph
from ..answers.likelihood import Likelihood
from ..feedback import Feedback
from ..feedback.items import Items
from ..feedback.merging import unrepeated
from ..fitting import propensities
from ..fitting.annotators import from_frequency, usual_rates
from ..fitting.settings import Settings
from . import inputs
from .base import Ranker

UNLEARNED = Settings(error_rate=0.01)  # Warier than a fit's first guess, as nothing revises it.
ROUNDS = 8  # Of belief propagation. They cost little beside a network's own pass.
EXTREME = 1e4  # Beyond this a score says no more, and differences would be lost to rounding.


class FeedbackLoss(nn.Module):
    """Minus the log of the chance of some items' feedback, averaged over those items.

    Call it as ``loss(scores, rows)``: ``scores`` has shape (batch, q) and holds log-odds, and
    ``rows`` says which items they belong to (by default all, in order). The gradient is the prior
    minus the posterior. It is computed in at least single precision, whatever the scores' type.
    See :doc:`/book/one-model`.

    Parameters
    ----------
    feedback
        What was said about all the training items.
    ranker
        A :class:`~pro_companion.LabelRanker` fitted on the same feedback, for instance with frozen
        features. Its order of labels, its propensities and its annotators' noise rates are used.
        Without one, everyone is taken to err once in a hundred.
    prior, propensity
        In place of a ranker, one of these, as in :class:`~pro_companion.LabelRanker`. With none of
        the three, propensities are estimated without features, which assumes that any checks were
        drawn uniformly.
    items
        The ids, texts or paths of the rows, in order, or their number. It is needed if the
        feedback names its items, and was not read with ``items=``.
    """

    def __init__(
        self,
        feedback: Feedback,
        ranker: Ranker | None = None,
        *,
        prior: object = None,
        propensity: object = None,
        items: object = None,
    ) -> None:
        super().__init__()
        if sum(given is not None for given in (ranker, prior, propensity)) > 1:
            raise ValueError("Give only one of ranker, prior and propensity.")
        feedback = inputs.checked(feedback)
        feedback = feedback if ranker is None else feedback.with_labels(ranker.label_names_)
        self.feedback = feedback = _in_order(feedback, items)
        if ranker is not None:
            self.feedback, self.rates = ranker._learned().rates_for(feedback, ranker.prior_)
            return
        shares = inputs.stated(propensity, "propensity", feedback)
        if (frequency := inputs.stated(prior, "prior", feedback)) is not None:
            shares = from_frequency(feedback, frequency.numpy())
        elif shares is None:
            shares = propensities.without_features(feedback, UNLEARNED)
        self.rates = usual_rates(feedback, shares, UNLEARNED)

    def forward(self, scores: Tensor, rows: ArrayLike | Tensor | None = None) -> Tensor:
        """The mean loss of the items ``rows``, whose scores are given."""
        batch = self.feedback
        if rows is not None:
            batch = batch[as_tensor(rows, "rows").cpu().numpy()]
        if scores.shape != batch.shape:
            raise ValueError(
                f"scores must have a row for each of rows and a column for each label, "
                f"{batch.shape}, not {tuple(scores.shape)}."
            )
        with torch.autocast(scores.device.type, enabled=False):
            f = scores.to(torch.promote_types(scores.dtype, torch.float32)).clamp(-EXTREME, EXTREME)
            likelihood = Likelihood(Graph.of(batch, f.device), self.rates.to(f), ROUNDS)
            return -likelihood.log_chance(f).to(f.dtype) / max(1, len(f))


def _in_order(feedback: Feedback, items: object) -> Feedback:
    """Without ``items``, only the rows' numbers are known, and so must be enough."""
    if items is not None:
        return inputs.for_rows(feedback, Items.given(items))
    origins = set(() if feedback.origin is None else feedback.origin)
    is_named = any(o and not o.is_settled and (o.shown or o.has_id) for o in origins)
    if is_named or not (feedback.in_order or feedback.more_rows):
        raise ValueError("The feedback names its items. List them, in the rows' order, in items=.")
    return feedback.only(unrepeated(feedback))
