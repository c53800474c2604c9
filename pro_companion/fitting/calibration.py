"""What the left-out scores say of the model itself. See :doc:`/book/fitting`."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from ..answers import graded
from .sweep import Posterior, chances, derivatives

STRETCHES = 2.0 ** torch.arange(-1, 4)  # Scores that were fitted to one model may suit another so.
SIGNIFICANT = 3  # Standard errors.


def calibration(posterior: Posterior) -> tuple[Tensor, Tensor]:
    """The stretch and the shift of z under which the left-out scores best predict the answers.

    Real weights are not normal, so those scores can be too bold or too timid. Each step is
    Newton's, with the cells' squared slopes for the information, and no longer than the prior's
    spread. An item's slopes would not do: where it has just one label, they cancel.
    """
    prior = posterior.prior
    settings = prior.settings
    centre = prior.mean().mean() / prior.scale()
    numbers = centre.new_zeros(2)
    pull = 1 / centre.new_tensor([settings.firm_spread**2, prior.doubt * settings.hyper_spread**2])
    for _ in range(settings.calibration_steps):
        gradient = -pull * numbers
        information = pull.diag()
        for sites, z in zip(posterior.sites, posterior.left_out(), strict=True):
            x = (z - centre) * numbers[0].exp()
            likelihood = posterior.noise.likelihood(sites.graph)
            slope, *_ = derivatives(centre + x + numbers[1], likelihood)
            slopes = torch.stack([slope * x, slope])
            weighted = (sites.weight * slopes).flatten(1)
            gradient += weighted.sum(1)
            information += weighted @ slopes.flatten(1).T
        step = torch.linalg.solve(information, gradient)
        numbers += step / (step.abs().max() / settings.firm_spread).clamp(min=1)
    stretch = numbers[0].exp()
    return stretch, centre * (1 - stretch) + numbers[1]


def looks_graded(posterior: Posterior) -> bool:
    """Whether Bradley-Terry predicts the winners from those scores significantly better."""
    rates = posterior.noise.rates()
    gains = []
    for sites, z in zip(posterior.sites, posterior.left_out(), strict=True):
        p_j, p_k, sign = graded.sides(sites.graph, chances(z)[0])
        z_j, z_k, _ = graded.sides(sites.graph, z)
        annotator = sites.graph.comparison_said // 3
        decided = 1 - rates.tie_rate[annotator] * (p_j * p_k + (1 - p_j) * (1 - p_k))
        binary = (0.5 + (0.5 - rates.flip_rate[annotator]) * sign * (p_j - p_k) / decided).log()
        gain = logsigmoid(STRETCHES.to(z)[:, None] * sign * (z_j - z_k)) - binary
        item = sites.graph.cell[sites.graph.ends[0, sites.graph.comparison_edge]] // z.shape[1]
        gains.append(gain.new_zeros(len(gain), len(z)).index_add_(1, item, gain))
    gain = torch.cat(gains, 1)
    return bool((gain.sum(1) > SIGNIFICANT * (1 + gain.square().sum(1)).sqrt()).any())
