"""What ``method="auto"`` does, from feedback to a scorer. See :doc:`/book/fitting`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from tqdm import tqdm

from .._support.notices import QUIET
from ..answers.graded import LOGIT_VARIANCE
from ..feedback import Feedback, Kind
from . import propensities
from .annotators import Annotators, NoiseModel, from_frequency, yeses_as_tags
from .calibration import calibration, looks_graded
from .prior import Prior
from .problem import Fitted, Problem, Space
from .sweep import Posterior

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
    feedback = yeses_as_tags(feedback)
    spaces = list(problem.spaces())
    priors = [Prior(problem, space, feedback, base_scores, frequency) for space in spaces]
    if frequency is not None:
        propensity = from_frequency(feedback, frequency.numpy())
    elif propensity is None and feedback.tagging:
        tags = feedback.only(feedback.kind == Kind.TAG)
        first = propagate(problem, priors[0], tags, sweeps=problem.settings.sweeps // 2)
        propensity = propensities.estimate(feedback, first.blocks(), problem.settings)
        del first  # It holds a site for every cell.

    candidates = [propagate(problem, prior, feedback, propensity) for prior in priors]
    best = int(len(candidates) > 1 and candidates[1].criterion() > candidates[0].criterion())
    posterior = candidates[best]
    if looks_graded(posterior):
        posterior = propagate(problem, priors[best], feedback, propensity, graded=posterior.noise)
    fitted = _fitted(spaces[best], posterior)

    rows = slice(None, None, 1 + len(feedback) // PRIOR_ROWS)
    scores = fitted.scorer(problem.X[rows], None if base_scores is None else base_scores[rows])
    found = expit(scores).mean(0, dtype=float) if frequency is None else frequency.numpy().copy()
    return Learned(fitted, posterior.noise.learned(posterior.is_graded), found)


def propagate(
    problem: Problem,
    prior: Prior,
    feedback: Feedback,
    propensity: Tensor | None = None,
    sweeps: int | None = None,
    graded: NoiseModel | None = None,
) -> Posterior:
    """The posterior after some sweeps. Without a ``propensity``, no tag is taken to be missing.

    Given the noise rates of an earlier fit as ``graded``, comparisons follow Bradley-Terry.
    """
    settings = problem.settings
    propensity = torch.ones(problem.q) if propensity is None else propensity
    noise = graded or NoiseModel(feedback, propensity, settings, prior.design.mean)
    posterior = Posterior(prior, noise, problem.original, graded is not None)
    sweeps = sweeps or problem.max_iter
    for done in tqdm(range(1, 1 + (sweeps or settings.most_sweeps)), "fitting", **QUIET):
        before = noise.error_on_checks()
        posterior.sweep()
        may_stop = sweeps is None and done >= settings.sweeps
        if may_stop and noise.error_on_checks() - before < settings.settled:
            break
    return posterior


def _fitted(space: Space, posterior: Posterior) -> Fitted:
    prior = posterior.prior
    stretch, shift = calibration(posterior)
    weight, bias, base_weight = (stretch * part for part in posterior.linear())
    scorer = replace(space.scorer(weight, bias + shift), link="probit")
    if prior.base is not None:
        a = base_weight.cpu().double().numpy() / prior.base.spread
        scorer = replace(scorer, bias=scorer.bias - a * prior.base.mean, base_weight=a)
    return Fitted(scorer, prior.l2 or 1 / (LOGIT_VARIANCE * prior.log_alpha.exp().item()))
