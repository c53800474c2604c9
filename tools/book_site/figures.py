"""What the responding figures of ``book/explore.md`` show, for each setting of their controls."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pro_companion import Feedback, exact, plots
from pro_companion.answers.factors import NoiseRates
from pro_companion.answers.graph import Graph
from pro_companion.answers.likelihood import Likelihood
from pro_companion.pro import losses as pro
from pro_companion.pro import theory
from pro_companion.pu import losses as pu
from pro_companion.pu.theory import best_order

PHOTOS = exact.photos()
NAMES = PHOTOS.label_names
SKY, SNOW, SUN = range(3)
COLOURS = (plots.SKY, plots.GREY, plots.ORANGE)
ESTIMATORS = {
    "unweighted": (pu.given_against_rest, "method-2"),
    "weighted (paper)": (pu.weighted, "method-3"),
    "against all": (pu.against_all, "against-all"),
    "any loss": (pu.any_loss, "any-loss"),
}


class Control(NamedTuple):
    """A slider, or a row of choices: the value for each option's text, and where it starts."""

    title: str
    options: Mapping[str, object]
    start: int = 0
    slider: bool = False

    @property
    def values(self) -> list[object]:
        return list(self.options.values())


class Row(NamedTuple):
    """A line of a panel. If it has a colour, it has a bar, whose full length is 1."""

    label: str
    text: str
    length: float = 0
    colour: str = ""


class Panel(NamedTuple):
    title: str
    rows: list[Row]


def _chances(p: Tensor) -> list[Row]:
    rows = zip(NAMES, p.tolist(), COLOURS, strict=True)
    return [Row(name, f"{chance:.2f}", chance, colour) for name, chance, colour in rows]


def _order(scores: Tensor) -> str:
    return " > ".join(NAMES[j] for j in scores.argsort(descending=True))


def ties(skew: float, rho: float) -> list[Panel]:
    """Each loss's best ranking. At ``skew`` 0 the labels are equally common; at 1, as in PHOTOS."""
    shift = (1 - skew) * (PHOTOS.prior.mean() - PHOTOS.prior)
    world = exact.World.independent(PHOTOS.posterior + shift)
    answers = world.compared(rho)
    best = {
        "unweighted": theory.minimiser(theory.table_of(answers, pro.unweighted)),
        "u-PRO": theory.minimiser(theory.table_of(answers, pro.weighted)),
    }
    panels = [Panel("How common each label is", _chances(world.prior))]
    for x, photo in enumerate(PHOTOS.point_names):
        rows = _chances(world.posterior[x])
        for method, scores in best.items():
            right = _order(scores[x]) == _order(world.posterior[x])
            rows.append(Row(method, f"{_order(scores[x])} {'✓' if right else '✗'}"))
        panels.append(Panel(f"On a {photo}", rows))
    return panels


def bias(expected: Tensor, risk: Tensor) -> float:
    """What is left of an expected loss, over scorers, after the best factor and constant."""
    expected = expected - expected.mean()
    risk = risk - risk.mean()
    left = expected - risk * (expected @ risk) / (risk @ risk)
    return float(left.norm() / expected.norm())


def deficit(lost: float, relative: tuple[float, ...], surrogate: str) -> list[Panel]:
    """Each estimator's bias and best order. Label j loses the share ``lost * relative[j]``."""
    propensity = 1 - lost * torch.tensor(relative, dtype=torch.float64)
    tags = PHOTOS.censored(propensity)
    scorers = PHOTOS.scorers()
    risk = theory.risk(PHOTOS.pair_mass(1, 0), scorers, surrogate)
    biases, risks = [], []
    for name, (method, look) in ESTIMATORS.items():
        colour = plots.style(look)["color"]
        expected = theory.estimates(tags, partial(method, surrogate=surrogate), scorers)
        size = bias(expected, risk)
        biases.append(Row(name, "exact" if size < exact.TOLERANCE else f"{size:.3f}", size, colour))
        reached = float(PHOTOS.risk(best_order(tags, method)))
        risks.append(Row(name, f"{reached:.3f}", reached, colour))
    return [
        Panel("Share of each label that is kept", _chances(propensity)),
        Panel("Ranking risk of its best order (0-1 loss)", risks),
        Panel("Bias", biases),
    ]


def posterior(
    tags: list[int] | None,
    first: tuple[int, int] | None,
    second: tuple[int, int] | None,
    check: float,
    errors: tuple[float, float, float],
) -> list[Panel]:
    """A street's labels, before and after these answers. The rates are those of one-model.md."""
    feedback = Feedback.from_answers([[np.nan, np.nan, check]], label_names=NAMES)
    for pair in filter(None, [first, second]):
        feedback += Feedback.from_comparisons([[pair]], label_names=NAMES)
    if tags is not None:
        feedback += Feedback.from_tags([tags], label_names=NAMES)
    missed, false_yes, flipped = torch.tensor(errors, dtype=torch.float64)[:, None]
    rates = NoiseRates(
        propensity=torch.tensor([0.2, 0.7, 0.5], dtype=torch.float64),
        false_tag_rate=torch.full([3], 0.01, dtype=torch.float64),
        sensitivity=1 - missed,
        specificity=1 - false_yes,
        flip_rate=flipped,
        tie_rate=torch.zeros_like(flipped),
    )
    before = PHOTOS.posterior[-1:]
    after = Likelihood(Graph.of(feedback), rates).posterior(before.logit()).sigmoid()
    return [
        Panel("From the photograph alone", _chances(before[0])),
        Panel("After the answers", _chances(after[0])),
    ]


def _tenths(first: int, last: int) -> dict[str, float]:
    return {f"{tenths / 10:.0%}": tenths / 10 for tenths in range(first, last + 1)}


def _comparison(j: int, k: int) -> Control:
    options = {"not asked": None, NAMES[j]: (j, k), NAMES[k]: (k, j)}
    return Control(f"Which fits better, {NAMES[j]} or {NAMES[k]}?", options)


FIGURES: dict[str, tuple[list[Control], Callable[..., list[Panel]]]] = {
    "ties": (
        [
            Control("Inequality of the frequencies", _tenths(0, 10), slider=True),
            Control("Ties that go to the label listed first", _tenths(1, 9), 4, slider=True),
        ],
        ties,
    ),
    "deficit": (
        [
            Control("Share of sky that is deleted", _tenths(0, 9), 5, slider=True),
            # At 70%, uneven deletion keeps the 0.3, 0.8 and 0.6 of deleted-labels.md.
            Control("Deletion", {"even": (1, 1, 1), "uneven": (1, 2 / 7, 4 / 7)}),
            Control("Loss", {"ramp (symmetric)": "ramp", "hinge (convex)": "hinge"}),
        ],
        deficit,
    ),
    "posterior": (
        [
            Control("Tags", {"not asked": None, "none given": [0, 0, 0], "snow": [0, 1, 0]}),
            _comparison(SKY, SNOW),
            _comparison(SNOW, SUN),
            Control("Is there sun?", {"not asked": np.nan, "yes": 1, "no": 0}),
            Control("The annotator errs", {"seldom": (0.1, 0.05, 0.05), "often": (0.3, 0.3, 0.3)}),
        ],
        posterior,
    ),
}
