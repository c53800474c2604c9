"""What ``method="auto"`` does, from feedback to a scorer. See :doc:`/book/fitting`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from tqdm import tqdm

from ..answers.graded import LOGIT_VARIANCE
from ..feedback import Feedback, Kind
from ..progress import QUIET
from . import propensities
from .annotators import Annotators, NoiseModel, from_frequency
from .calibration import calibration, looks_graded
from .design import Design
from .prior import Base, Prior, exposure
from .problem import Fitted, Problem, Space, originals
from .sweep import Posterior, log_odds

PRIOR_ROWS = 2000  # Their mean probabilities give each label's frequency to within 0.01.


class Learned(NamedTuple):
    """The model of the labels, that of the people, and how often each label is relevant."""

    fitted: Fitted
    annotators: Annotators
    frequency: np.ndarray


def fit(
    problem: Problem,
    feedback: Feedback,
    frequency: Tensor | None = None,
    base_scores: np.ndarray | None = None,
    propensity: Tensor | None = None,
) -> Learned:
    """Find the propensities, fit each candidate, and keep the one that predicts best."""
    settings = problem.settings
    designs = [(space, _design(problem, feedback, space)) for space in problem.spaces()]
    base = Base.of(base_scores, feedback.shape, designs[0][1].mean)

    if frequency is not None:
        propensity = from_frequency(feedback, frequency.numpy())
    elif propensity is None and propensities.in_doubt(feedback, settings):
        scores = _tag_scores(problem, feedback, designs[0][1], base)
        propensity, _ = propensities.estimate(feedback, scores, settings)
    elif propensity is None:
        propensity = torch.ones(problem.q)

    def candidate(design: Design, binary: Posterior | None = None) -> Posterior:
        prior = Prior(design, base, exposure(feedback), frequency, problem.l2, settings)
        noise = binary.noise if binary else NoiseModel(feedback, propensity, settings, design.mean)
        return propagate(problem, prior, noise, problem.max_iter or settings.sweeps, bool(binary))

    candidates = [(space, candidate(design)) for space, design in designs]
    space, posterior = max(candidates, key=lambda pair: pair[1].criterion())
    if looks_graded(posterior):
        posterior = candidate(posterior.design, posterior)
    fitted = _fitted(space, posterior, base_scores is not None)
    rows = slice(None, None, 1 + len(feedback) // PRIOR_ROWS)
    chances = expit(
        fitted.scorer(problem.X[rows], None if base_scores is None else base_scores[rows])
    )
    found = chances.mean(0, dtype=np.float64) if frequency is None else frequency.numpy().copy()
    return Learned(fitted, posterior.noise.learned(posterior.is_graded), found)


def _design(problem: Problem, feedback: Feedback, space: Space) -> Design:
    """Of the items about which anything is known."""
    tagged = np.setdiff1d(np.arange(feedback.tagging * len(feedback)), feedback.skipped)
    rows = torch.from_numpy(np.union1d(feedback.item, tagged).astype(int)).to(problem.device)
    return Design(space.features, rows, problem.q, problem.settings.directions)


def propagate(
    problem: Problem, prior: Prior, noise: NoiseModel, sweeps: int, is_graded: bool = False
) -> Posterior:
    """The posterior after that many sweeps. Copies of an item share one item's weight."""
    original = originals(problem.X)
    weight = torch.from_numpy(1 / np.bincount(original)[original]).to(prior.design.mean)
    start = _first_guess(noise.feedback, prior, noise.usual.propensity.cpu())
    posterior = Posterior(prior, noise, weight, start, is_graded)
    for _ in tqdm(range(sweeps), "fitting", unit=" sweeps", **QUIET):
        posterior.sweep()
    return posterior


def linear_posterior(problem: Problem, feedback: Feedback, sweeps: int | None = None) -> Posterior:
    """That of a linear scorer with no base scores, if no tag is missing."""
    design = _design(problem, feedback, problem.linear)
    return _plain(problem, feedback, design, Base.of(None, feedback.shape, design.mean), sweeps)


def _plain(
    problem: Problem, feedback: Feedback, design: Design, base: Base, sweeps: int | None
) -> Posterior:
    settings = problem.settings
    prior = Prior(design, base, exposure(feedback), None, None, settings)
    noise = NoiseModel(feedback, torch.ones(problem.q), settings, design.mean)
    return propagate(problem, prior, noise, settings.sweeps if sweeps is None else sweeps)


def _tag_scores(
    problem: Problem, feedback: Feedback, design: Design, base: Base
) -> propensities.Scores:
    """Blocks of rows, and their log-odds of a tag as the other items predict them."""
    tags = feedback.only(feedback.kind == Kind.TAG)
    posterior = _plain(problem, tags, design, base, problem.settings.sweeps // 2)
    for rows, z in zip(design.blocks.rows, posterior.left_out(), strict=True):
        yield rows.cpu().numpy(), log_odds(z).cpu()


def _first_guess(feedback: Feedback, prior: Prior, propensity: Tensor) -> Tensor:
    """Each label's share of tags and yeses, with one more answer from the prior.

    That one is raised by the spread of the labels' frequencies, as their leads in comparisons show
    it beyond luck. No frequency is negative, so their mean is about that large at least.
    """

    def count(labels: np.ndarray, *kinds: Kind) -> Tensor:
        chosen = labels[np.isin(feedback.kind, kinds)]
        return torch.from_numpy(np.bincount(chosen, minlength=feedback.n_labels))

    wins = count(feedback.label, Kind.BEATS)
    losses = count(feedback.other, Kind.BEATS)
    variance = ((wins - losses) ** 2 - wins - losses).sum() / (1 + ((wins + losses) ** 2).sum())
    usual = torch.special.ndtr(prior.usual.cpu())
    usual = usual + prior.doubt * (1 - usual) * variance.clamp(min=0).sqrt()
    relevant = count(feedback.label, Kind.TAG, Kind.YES) + usual
    offered = feedback.tagging * (len(feedback) - len(feedback.skipped)) * propensity
    asked = offered + count(feedback.label, Kind.YES, Kind.NO)
    return relevant / (1 + torch.maximum(relevant, asked))


def _fitted(space: Space, posterior: Posterior, has_base: bool) -> Fitted:
    weight, bias, base_weight = posterior.linear()
    stretch, shift = calibration(posterior)
    weight = stretch * weight
    bias = stretch * bias + shift
    base_weight = stretch * base_weight
    scorer = replace(space.scorer(weight, bias), link="probit")
    if has_base:
        base = posterior.prior.base
        a = base_weight.cpu().double().numpy() / base.spread
        scorer = replace(scorer, bias=scorer.bias - a * base.mean, base_weight=a)
    l2 = posterior.prior.l2 or 1 / (LOGIT_VARIANCE * posterior.prior.log_alpha.exp().item())
    return Fitted(scorer, l2)
