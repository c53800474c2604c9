"""The prior on the scores, and how the answers move it. See :doc:`/book/fitting`."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.special import ndtr, ndtri

from ..answers.graded import LOGIT_VARIANCE
from ..feedback import Feedback, Kind
from .design import TINY, Design
from .least_squares import LeastSquares
from .problem import Problem, Space


class Base(NamedTuple):
    """The user's base scores h, which count as ``(h - mean) / spread``."""

    scores: np.ndarray
    mean: np.ndarray
    spread: float


def exposure(feedback: Feedback) -> Tensor:
    """The log of how often each label was compared, over the mean; and 0 if luck explains that.

    It is the posterior mean of a Poisson rate, whose gamma prior has the counts' excess variance.
    """
    pairs = feedback.only(feedback.kind >= Kind.BEATS)
    counts = np.bincount(np.append(pairs.label, pairs.other), minlength=feedback.n_labels)
    mean = counts.mean() + TINY
    trust = max(0, 1 - mean / (counts.var() + TINY))
    rates = trust * counts / mean + 1 - trust
    return torch.from_numpy(np.log(rates))


def newton(
    value: Tensor, slope: Tensor, information: Tensor, usual: Tensor | float, pull: Tensor | float
) -> Tensor:
    """A step of at most 1 up the evidence, under a normal prior of precision ``pull``."""
    step = (slope - pull * (value - usual)) / (information + pull + TINY)
    return value + step.clamp(-1, 1)


class Prior:
    """``f = a h + w'x + b``, with ``w ~ N(0, alpha K)`` and ``b ~ N(mu, tau^2)``.

    K has the features' principal directions, and a power of their variances. It is scaled so that
    alpha is the variance of w'x. mu and tau are kept in units of ``scale()``, in which they say how
    frequent the labels are, whatever alpha is.

    There are up to two base scores h, each with its weight a: the user's, and a least-squares fit
    to the tags. A label's mu moves with its mean base score, and with its :func:`exposure`. Stated
    frequencies are the mu's, and ``problem.l2`` fixes alpha.
    """

    def __init__(
        self,
        problem: Problem,
        space: Space,
        feedback: Feedback,
        base_scores: np.ndarray | None = None,
        frequency: Tensor | None = None,
    ) -> None:
        self.settings = settings = problem.settings
        self.l2 = problem.l2
        tagged = np.setdiff1d(np.arange(feedback.tagging * len(feedback)), feedback.skipped)
        known = torch.from_numpy(np.union1d(feedback.item, tagged).astype(int)).to(problem.device)
        self.design = design = Design(space.features, known, problem.q, settings.directions)
        new = design.mean.new_tensor

        self.base = self.first = None
        self.levels = design.mean.new_zeros(problem.q)
        has_first = feedback.tagging and self.l2 is None  # It would get round a stated penalty.
        self.base_variance = new([0, has_first])
        if base_scores is not None:
            mean = base_scores.mean(0, dtype=float)
            self.base = Base(base_scores, mean, float(base_scores.std(dtype=float)) or 1.0)
            self.levels = new((mean - mean.mean()) / self.base.spread)
            self.base_variance[0] = base_scores.var(0, dtype=float).mean() / self.base.spread**2
        if has_first:
            self.first = LeastSquares(
                space.features, feedback, problem.original, settings.spectral_power
            )

        self.doubt = 1.0 if frequency is None else settings.stated_doubt
        if frequency is None:
            frequency = torch.full((problem.q,), settings.usual_frequency(problem.q))
        self.usual = ndtri(frequency.to(design.mean).clamp(1e-5, 1 - 1e-5))
        self.exposure = self.doubt * exposure(feedback).to(design.mean)
        principal = design.variances[1:-1]
        self.log_spectrum = (torch.cat([principal[:1], principal]) + TINY).log()

        alpha = settings.score_variance if self.l2 is None else 1 / (LOGIT_VARIANCE * self.l2)
        self.log_alpha = new(math.log(alpha))
        self.log_tau2 = new(math.log(self.doubt * settings.intercept_variance))
        self.power = new(settings.spectral_power)
        self.offset = new(0.0)
        self.usual_weight = new([settings.base_weight, settings.first_weight])
        self.base_weight = self.usual_weight
        self.level_weight = new(settings.base_weight)
        self.exposure_weight = new(settings.exposure_weight)

    def base_scores(self, rows: Tensor) -> dict[int, Tensor]:
        """Those rows' h, each by the place of its weight."""
        found = {}
        if self.base is not None:
            centred = self.base.scores[rows.cpu().numpy()] - self.base.mean
            found[0] = self.usual.new_tensor(centred / self.base.spread)
        if self.first is not None:
            found[1] = self.first.left_out(rows)
        return found

    def scale(self) -> Tensor:
        """The standard deviation of a score plus the probit's noise, over the items."""
        return (1 + self.log_alpha.exp() + self.base_weight**2 @ self.base_variance).sqrt()

    def mean(self) -> Tensor:
        """Of each intercept."""
        level = self.usual * (1 + self.log_tau2.exp()).sqrt() + self.offset
        level = level + self.exposure_weight * self.exposure
        return self.scale() * level + self.level_weight * self.levels

    def first_guess(self, feedback: Feedback, propensity: Tensor) -> Tensor:
        """Each label's share of tags and yeses, with one more answer from the prior.

        That one is raised by the spread of the labels' frequencies, as their leads in comparisons
        show it beyond luck. No frequency is negative, so their mean is about that large at least.
        """

        def count(labels: np.ndarray, *kinds: Kind) -> Tensor:
            chosen = labels[np.isin(feedback.kind, kinds)]
            return self.usual.new_tensor(np.bincount(chosen, minlength=feedback.n_labels))

        wins = count(feedback.label, Kind.BEATS)
        losses = count(feedback.other, Kind.BEATS)
        excess = (wins - losses) ** 2 - wins - losses
        variance = excess.sum() / (1 + (wins + losses).square().sum())
        usual = ndtr(self.usual)
        usual = usual + self.doubt * (1 - usual) * variance.clamp(min=0).sqrt()
        relevant = count(feedback.label, Kind.TAG, Kind.YES) + usual
        offered = feedback.tagging * (len(feedback) - len(feedback.skipped)) * propensity
        asked = offered + count(feedback.label, Kind.YES, Kind.NO)
        return relevant / (1 + torch.maximum(relevant, asked))

    def variances(self) -> Tensor:
        """Of a parameter in each of the design's groups, as a column."""
        K = (self.power * self.log_spectrum).exp()
        K = K / (K * (self.design.variances[:-1] + TINY)).sum()
        tau2 = self.scale() ** 2 * self.log_tau2.exp()
        return torch.cat([self.log_alpha.exp() * K, tau2.view(1, 1)])

    def update(self, theta: Tensor, variances: Tensor, base_sums: Tensor) -> None:
        """Move each hyperparameter, given the posterior's means and variances.

        As in MacKay's updates, the evidence rises with a prior variance while its parameters use
        more of it than the number of them that the answers determine.
        """
        usual = self.settings
        pull = usual.hyper_spread**-2
        firm = usual.firm_spread**-2
        S = self.variances()
        before = self.mean()
        departure = theta[-1] - before
        squares = torch.zeros_like(variances).index_add_(0, self.design.group, theta.square())
        squares[-1] = departure.square()
        determined = 1 - variances / S
        slopes = (squares / S - self.design.sizes * determined).sum(1) / 2
        floored = determined.clamp(min=usual.least_determined)
        information = (self.design.sizes * determined * floored).sum(1) / 2

        if self.l2 is None:
            centre = math.log(usual.score_variance)
            # Scaling up what the answers leave open changes no chance, so that share has no slope.
            share = 1 / (1 + (self.design.variances * variances).sum(0).mean())
            evidence = share * slopes[:-1].sum(), share * information[:-1].sum()
            self.log_alpha = newton(self.log_alpha, *evidence, centre, pull / 2)
        centre = math.log(self.doubt * usual.intercept_variance)
        self.log_tau2 = newton(self.log_tau2, slopes[-1], information[-1], centre, pull / 2)
        x = self.log_spectrum[:, 0]
        x = x - information[:-1] @ x / (information[:-1].sum() + TINY)
        evidence = slopes[:-1] @ x, information[:-1] @ x**2
        self.power = newton(self.power, *evidence, usual.spectral_power, firm)
        self.power.clamp_(min=0)  # Below that, directions of mere rounding would get huge weights.
        held = pull * self.base_variance
        evidence = base_sums[0], base_sums[1]
        self.base_weight = newton(self.base_weight, *evidence, self.usual_weight, held)
        self.base_weight[1].clamp_(min=0)  # Left-out scores of noise lean away from their own tag.

        # The evidence is a parabola in the intercepts' mean, which those steps have moved.
        curvature = determined[-1] / S[-1]

        def along(x: Tensor) -> tuple[Tensor, Tensor]:
            slope = departure / S[-1] - curvature * (self.mean() - before)
            return slope @ x, curvature @ x**2

        evidence = along(self.scale().expand_as(before))
        self.offset = newton(self.offset, *evidence, 0, pull / self.doubt)
        evidence = along(self.scale() * self.exposure)
        self.exposure_weight = newton(self.exposure_weight, *evidence, usual.exposure_weight, firm)
        evidence = along(self.levels)
        held = pull * self.levels.square().mean()
        self.level_weight = newton(self.level_weight, *evidence, usual.base_weight, held)
