"""How often a relevant label is tagged. See :doc:`/book/tags-alone`."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.special import ndtr

from ..answers.graph import Graph
from ..answers.likelihood import FLOOR
from ..encoders.maps import BLOCK
from ..feedback import Feedback, Kind
from .annotators import NoiseModel
from .curves import LOGITS, C, Curves, Z
from .settings import Settings

SHARES = torch.linspace(0, 1.25, 6)
REFUTED = 2  # Nats below the best evidence, which is the usual 95% limit.
PASSES = 8  # Enough for a coin-tosser's rates to get from the usual ones to a half,
LONGEST_STEP = 0.5  # since they move twice as far in a pass as the log-odds of c may.

Scores = Iterable[tuple[np.ndarray, Tensor, Tensor]]
"""Blocks of rows, with each label's z of a tag as the other items predict it, and their weights."""


def _student(x: Tensor) -> Tensor:
    """The density of Student's t with 4 degrees of freedom, up to a factor."""
    return (1 + x**2 / 4) ** -2.5


def pooled(evidence: Tensor, centres: Tensor, spread: float) -> tuple[Tensor, Tensor]:
    """Each label's total evidence, and its posterior mean log-odds of c, under each of some priors.

    Prior k puts label j at ``centres[k, j]``, give or take ``spread``.
    """
    likelihood = evidence.softmax(1)
    fits = torch.empty_like(centres)  # Made at once, as kept parts would pin the freed memory.
    means = torch.empty_like(centres)
    for some in torch.arange(len(centres)).split(1 + BLOCK // evidence.numel()):
        prior = _student((LOGITS - centres[some, :, None]) / spread)
        joint = prior / prior.sum(2, keepdim=True) * likelihood
        fits[some] = joint.sum(2).log()
        means[some] = joint @ LOGITS / joint.sum(2)
    return fits, means


def from_tags(evidence: Tensor, rates: Tensor, settings: Settings) -> Tensor:
    """The log-odds of each c, with the best-tagged label's and the others' shortfall summed out.

    The tags put a floor under each c. A lower floor means a label that is seldom tagged, or one
    that is hard to recognise. The share due to tagging should leave items their usual few labels.
    """
    is_possible = evidence >= evidence.amax(1, keepdim=True) - REFUTED
    floor = (C[is_possible.byte().argmax(1)] + settings.least_propensity).log()
    share, best = torch.cartesian_prod(SHARES, LOGITS).T
    centres = best[:, None] + share[:, None] * (floor - floor.max())
    fits, found = pooled(evidence, centres, settings.guess_spread)

    frequency = (rates / found.sigmoid()).mean(1) / settings.usual_frequency(len(rates))
    of_share = -((frequency + FLOOR).log() / settings.count_spread).square() / 2
    of_share = of_share.view(len(SHARES), -1).log_softmax(0).flatten()
    of_best = (best.sigmoid() * (-best).sigmoid()).log()  # Uniform in c.
    is_seen = (rates > 0).float()
    votes = is_seen * (settings.witnesses / is_seen.sum()).clamp(max=1)
    guess = (fits @ votes + of_share + of_best).softmax(0) @ found
    most = rates.sqrt().clamp(min=settings.most_propensity)  # So that no frequency reaches 1.
    return guess.minimum(most.logit())


class _Asked(NamedTuple):
    """The cells that checks and comparisons speak of, with their left-out z and their weights."""

    graph: Graph
    z: Tensor
    weight: Tensor

    def evidence(self, curves: Curves, logits: Tensor, noise: NoiseModel) -> Tensor:
        """The log of the answers' chance as each label's c moves, while the others keep theirs."""
        label = self.graph.label
        state = self.graph.tagged[:, None]
        p = ndtr(curves.a[label] * self.z[:, None] + curves.b[label])
        if_untagged = (1 - C) * p / (1 - C * p)
        if_tagged = 1 - noise.settings.error_rate
        relevant = torch.where(state == 0, if_untagged, torch.where(state == 1, if_tagged, p))
        now = (LOGITS - logits[:, None]).abs().argmin(1, keepdim=True)
        before = relevant.gather(1, now[label]).logit(FLOOR)
        likelihood = noise.likelihood(self.graph)
        beliefs = likelihood.infer(before)
        noise.observe(likelihood, beliefs, self.weight)
        ratio = (beliefs.log_odds - before).exp().clamp(FLOOR, 1 / FLOOR)
        each = self.weight[:, None] * (relevant * (ratio - 1)).log1p()
        return torch.zeros_like(curves.a).index_add_(0, label, each)


def estimate(feedback: Feedback, scores: Scores, settings: Settings) -> Tensor:
    """The propensities that the tags suggest, corrected by any other answers."""
    q = feedback.n_labels
    counts = torch.zeros(3, q, len(Z))  # Of the untagged, the tagged and the skipped cells.
    noise = NoiseModel(feedback, torch.ones(q), settings, counts)
    asked = []
    for rows, z, weight in scores:
        block = noise.feedback[rows]
        state = torch.from_numpy(block.tags()).long()
        state[block.skipped] = 2
        level = torch.bucketize(z.contiguous(), (Z[1:] + Z[:-1]) / 2)
        place = level + len(Z) * (q * state + torch.arange(q))
        counts.view(-1).index_add_(0, place.flatten(), weight.expand_as(z).flatten())
        graph = Graph.of(block.only(block.kind != Kind.TAG))
        if len(cell := graph.cell):
            nodes = torch.arange(len(cell))
            graph = graph._replace(cell=nodes, tagged=state.flatten()[cell], tagging=False)
            asked.append(_Asked(graph, z.flatten()[cell], weight[cell // q, 0]))
    curves = Curves.of(counts[1], counts[0])
    rates = torch.from_numpy(feedback.tag_rates()).float()
    guess = from_tags(curves.evidence, rates, settings)

    # A wrong yes looks like a missing tag. So c moves slowly, while the people's rates are learned.
    found = logits = guess
    common = LOGITS - LOGITS.mean()
    of_common = _student(common / settings.guess_error).log()
    for _ in range(PASSES if asked else 0):
        evidence = torch.stack([part.evidence(curves, logits, noise) for part in asked]).sum(0)
        noise.update()
        fits, means = pooled(evidence, guess + common[:, None], settings.guess_error)
        found = (fits @ (rates > 0).float() + of_common).softmax(0) @ means
        logits = logits + (found - logits).clamp(-LONGEST_STEP, LONGEST_STEP)
    return found.sigmoid().double()


def without_features(feedback: Feedback, settings: Settings) -> Tensor:
    """The propensities from the answers alone, as if every item were alike."""
    n, q = feedback.shape
    if not feedback.tagging:
        return torch.ones(q)
    alike = np.arange(n), torch.zeros(1).expand(n, q), torch.ones(n, 1)
    return estimate(feedback, [alike], settings)
