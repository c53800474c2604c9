"""Expectation propagation for the probit model of the labels. See :doc:`/book/fitting`."""

import copy
import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..answers import graded
from ..answers.graph import Graph
from ..answers.likelihood import Beliefs, Likelihood
from ..feedback import Feedback
from .annotators import NoiseModel
from .design import TINY
from .prior import Prior

EXTREME = 5.5  # Beyond this z, single precision cannot tell Phi(z) from 1.
WARM_UP = 2  # Sweeps, after which the sites are near enough to their place to be learned from.
MANY_SITES = 2**25  # More are kept in half precision, at 4 bytes each.


def chances(z: Tensor) -> tuple[Tensor, Tensor]:
    """Phi(z) and Phi(-z), each accurate in its tail."""
    x = z.clamp(-EXTREME, EXTREME) / math.sqrt(2)
    return (-x).erfc_().div_(2), x.erfc_().div_(2)


def log_odds(z: Tensor) -> Tensor:
    """Of the chance Phi(z)."""
    return torch.div(*chances(z)).log_()


def derivatives(z: Tensor, likelihood: Likelihood) -> tuple[Tensor, Tensor, Beliefs]:
    """The slope in z of the log of the answers' chance, and minus its second derivative.

    That chance is linear in each p = Phi(z), so both follow from the posterior r.
    """
    z = z.clamp(-EXTREME, EXTREME)
    p, not_p = chances(z)
    beliefs = likelihood.infer((p / not_p).log_())
    r = beliefs.log_odds.sigmoid()
    not_r = (-beliefs.log_odds).sigmoid_()
    density = (z * z).mul_(-0.5).exp_().div_(math.sqrt(2 * math.pi))
    slope = density.mul_(r.div_(p).sub_(not_r.div_(not_p)))
    return slope, (slope + z).mul_(slope), beliefs


class Sites:
    """For each cell of a block of rows, ``exp(shift * f - precision * f^2 / 2)``.

    That Gaussian stands for what was said of the cell, as a function of ``f = w'x + b``.
    """

    def __init__(
        self, rows: Tensor, squares: Tensor, prior: Prior, feedback: Feedback, copies: Tensor
    ) -> None:
        dtype = torch.bfloat16 if math.prod(feedback.shape) > MANY_SITES else squares.dtype
        self.graph = Graph.of(feedback[rows.cpu().numpy()], rows.device)
        self.squares = squares
        self.base = {place: h.to(dtype) for place, h in prior.base_scores(rows).items()}
        self.copies = copies[rows, None]
        self.copied = self.copies[:, 0].nonzero()[:, 0]
        self.weight = 1 / (1 + self.copies)
        self.precision = squares.new_zeros(len(rows), feedback.n_labels, dtype=dtype)
        self.shift = torch.zeros_like(self.precision)

    def with_base(self, f: Tensor, weights: Tensor) -> Tensor:
        """Those scores plus the base scores, each times its weight."""
        for place, h in self.base.items():
            f = f.addcmul(h, weights[place])
        return f

    def slope(self, f: Tensor) -> Tensor:
        """Of the sites' logs, at those scores."""
        return self.shift - self.precision * f

    def match(self, m: Tensor, v: Tensor, g: Tensor, nu: Tensor, step: float) -> None:
        """Move towards the sites that give the cavities the slopes g and the curvatures nu."""
        left = 1 - v * nu
        self.precision.mul_(1 - step).addcdiv_(nu, left, value=step)
        self.shift.mul_(1 - step).addcdiv_(g + nu * m, left, value=step)

    def curve(self, change: Tensor) -> Tensor:
        """How far the weighted slopes fall when the scores change by that much."""
        return change.mul_(self.precision).mul_(self.weight)


class Posterior:
    """A normal approximation: the means ``theta``, and ``variances`` for each group and label.

    The principal directions come from the items themselves, so they are not independent of the
    item that a cavity leaves out. As in generalised cross-validation, the correction is the share
    of the items that a label's parameters leave ``unused``: 1 - (degrees of freedom) / n.

    Parameters
    ----------
    original
        For each row, the one that stands for it and its copies.
    is_graded
        Whether comparisons follow Bradley-Terry. The noise rates then stay as they are.
    """

    def __init__(
        self, prior: Prior, noise: NoiseModel, original: np.ndarray, is_graded: bool
    ) -> None:
        self.is_graded = is_graded
        self.prior = prior = copy.copy(prior)
        self.noise = noise
        self.design = design = prior.design
        like = design.mean
        rows = torch.cat(design.blocks.rows).cpu().numpy()
        copies = np.bincount(original[rows], minlength=len(original)).clip(1)[original] - 1
        group = pd.factorize(original[rows][copies[rows] > 0])[0]
        self.group = torch.from_numpy(group).to(like.device)
        self.sites = [
            Sites(rows, squares, prior, noise.feedback, like.new_tensor(copies))
            for rows, squares in zip(design.blocks.rows, design.squares, strict=True)
        ]
        start = prior.first_guess(noise.feedback, noise.usual.propensity)
        self.theta = like.new_zeros(len(design.group), len(start))
        level = torch.special.ndtri(start)
        prior.offset = (level - prior.mean() / prior.scale()).mean()
        # Weights start at 0, and sure. As their doubt grows, chances then err towards a half. From
        # the other side, a rare label's yeses would pass for errors.
        self.theta[-1] = level * (1 + prior.base_weight**2 @ prior.base_variance).sqrt()
        self.variances = torch.zeros_like(prior.variances()).expand(-1, len(start))
        self.unused = torch.ones_like(start)
        self.sweeps = 0

    def sweep(self) -> None:
        """Revise every site, then the hyperparameters, and then the weights."""
        self.information = torch.zeros_like(self.variances)
        self.base_sums = self.theta.new_zeros(2, 2)
        self.slopes_of_copies: list[Tensor] = []
        revised = [partial(self._revise, sites) for sites in self.sites]
        gradient = self.design.gradient(self.theta, revised)
        self.sweeps += 1
        if self.sweeps > WARM_UP:
            self.prior.update(self.theta, self._variances(), self.base_sums)
            if not self.is_graded:
                self.noise.update()
        self.variances = self._variances()
        determined = self.design.sizes * (1 - self.variances / self.prior.variances())
        n = 1 + sum(sites.weight.sum() for sites in self.sites)  # The prior counts as an item.
        self.unused = (n - determined.sum(0)).clamp(min=1) / n
        self._solve(gradient)
        if self.sweeps > WARM_UP and len(self.group):
            self._weigh_copies()

    def _weigh_copies(self) -> None:
        """m copies whose slopes have the correlation rho count as m / (1 + rho (m - 1)) items."""
        slopes = torch.cat(self.slopes_of_copies)
        others = torch.cat([sites.copies[sites.copied] for sites in self.sites])
        totals = torch.zeros_like(slopes).index_add_(0, self.group, slopes)
        shared = totals.square().sum() - slopes.square().sum()
        rho = (shared / ((others * slopes.square()).sum() + TINY)).clamp(0, 1)
        for sites in self.sites:
            sites.weight = 1 / (1 + rho * sites.copies)

    def _variances(self) -> Tensor:
        """From the diagonal of the posterior's precision."""
        information = self.information.clamp(min=0) / (self.design.sizes * self.unused)
        return 1 / (1 / self.prior.variances() + information)

    def cavity(self, sites: Sites, f: Tensor) -> tuple[Tensor, Tensor]:
        """The mean m and the variance v of a block's scores, as the other items predict each."""
        v = sites.squares @ (self.variances / self.unused)
        return f - v * sites.slope(f), v

    def _revise(self, sites: Sites, f: Tensor) -> Tensor:
        """Match a block's sites to its answers, and return their weighted slopes at ``f``."""
        step = self.prior.settings.step
        m, v = self.cavity(sites, f)
        pulls = sites.slope(f)
        self.slopes_of_copies.append(pulls[sites.copied])
        shrink = (1 + v).rsqrt_()
        z = sites.with_base(m, self.prior.base_weight) * shrink
        slope, curvature = self._derivatives(z, sites)

        g = slope.mul_(shrink)
        shrink.square_()
        clipped = curvature.clamp(0, 1).mul_(shrink)
        exact = (sites.weight * curvature.mul_(shrink)).sum(0)
        squared = g.square().mul_(sites.weight)
        # A site needs a curvature from 0 to 1. Clipping adds to a label's total, which is restored.
        total = exact.maximum(squared.sum(0))
        nu = clipped * (total / ((sites.weight * clipped).sum(0) + TINY)).clamp(max=1)
        sites.match(m, v, g, nu, step)

        # A squared slope has the curvature's mean, and is never negative.
        pulls = pulls.square_().mul_(sites.weight) if self.sweeps else squared
        self.information[:-1].addmm_(sites.squares[:, :-1].T, pulls)
        self.information[-1] += total
        # Curvatures that cancel along an intercept do not along h, so its step would overshoot.
        # Two weights that move at once each take half a step.
        for place, h in sites.base.items():
            self.base_sums[0, place] += (sites.weight * h * g).sum()
            self.base_sums[1, place] += (sites.weight * h * h * clipped).sum() * len(sites.base)
        return sites.slope(f).mul_(sites.weight)

    def _derivatives(self, z: Tensor, sites: Sites) -> tuple[Tensor, Tensor]:
        """As :func:`derivatives`, under this posterior's model of comparisons."""
        graph = sites.graph
        if self.is_graded:
            rest = self.noise.likelihood(graded.without_comparisons(graph))
            slope, curvature, _ = derivatives(z, rest)
            pull, information = graded.derivatives(z, graph, self.noise.rates())
            return slope + pull, curvature + information
        likelihood = self.noise.likelihood(graph)
        slope, curvature, beliefs = derivatives(z, likelihood)
        if self.sweeps >= WARM_UP:
            self.noise.observe(likelihood, beliefs, sites.weight[graph.cell // z.shape[1], 0])
        return slope, curvature

    def _solve(self, gradient: Tensor) -> None:
        """The weights given the sites: their variances from the diagonal, and then their means."""
        design = self.design
        S = self.prior.variances()
        stiffness = 1 / S[design.group]
        gradient -= stiffness * self.theta
        gradient[-1] += stiffness[-1] * self.prior.mean()

        def hessian_times(move: Tensor) -> Tensor:
            return design.gradient(move, [sites.curve for sites in self.sites]) + stiffness * move

        steps = self.prior.settings.gradient_steps
        self.theta += conjugate_gradients(
            hessian_times, gradient, self.variances[design.group], steps
        )

    def left_out(self) -> Iterator[Tensor]:
        """For each block, every label's z as the other items predict it."""
        for sites, f in zip(self.sites, self.design.scores(self.theta), strict=True):
            m, v = self.cavity(sites, f)
            yield sites.with_base(m, self.prior.base_weight) / (1 + v).sqrt()

    def blocks(self) -> Iterator[tuple[np.ndarray, Tensor, Tensor]]:
        """Each block's rows, their left-out z and their weights, on the host."""
        for rows, z, s in zip(self.design.blocks.rows, self.left_out(), self.sites, strict=True):
            yield rows.cpu().numpy(), z.cpu().float(), s.weight.cpu().float()

    def criterion(self) -> float:
        """The log of the chance of each item's answers given the others', summed over the items."""
        blocks = zip(self.sites, self.left_out(), strict=True)
        return sum(self.noise.likelihood(s.graph).log_chance(log_odds(z)).item() for s, z in blocks)

    def linear(self) -> tuple[Tensor, Tensor, Tensor]:
        """The weights, intercepts and base weights of z."""
        shrink = (1 + (self.design.variances * self.variances).sum(0) / self.unused).rsqrt()
        weight, bias = self.design.linear(self.theta)
        if self.prior.first is not None:
            more = self.prior.first.weight * self.prior.base_weight[1]
            weight = weight + more
            bias = bias - self.design.mean @ more
        return shrink * weight, shrink * bias, shrink * self.prior.base_weight[0]


def conjugate_gradients(
    times: Callable[[Tensor], Tensor], b: Tensor, inverse_diagonal: Tensor, steps: int
) -> Tensor:
    """Towards the x with ``times(x) = b``, for each column separately. ``b`` is overwritten."""
    x = torch.zeros_like(b)
    direction = torch.zeros_like(b)
    previous = torch.ones_like(b[0])
    for _ in range(steps):
        scaled = inverse_diagonal * b
        size = (scaled * b).sum(0)
        direction = scaled + size / previous * direction
        image = times(direction)
        length = size / ((direction * image).sum(0) + TINY**2)
        x.addcmul_(length, direction)
        b.addcmul_(length, image, value=-1)
        previous = size + TINY**2
    return x
