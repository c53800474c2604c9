"""Every experiment, by name."""

from . import (
    ablation,
    additions,
    budget,
    departures,
    glyphs,
    ladder,
    last_block,
    leaderboard,
    mixtures,
    people,
    photographs,
    pitfalls,
    prior_estimates,
    project,
    raters,
    real,
    tags,
)
from .runner import Experiment

EXPERIMENTS: dict[str, Experiment] = {
    **tags.EXPERIMENTS,
    **glyphs.EXPERIMENTS,
    **photographs.EXPERIMENTS,
    **last_block.EXPERIMENTS,
    **leaderboard.EXPERIMENTS,
    **people.EXPERIMENTS,
    **departures.EXPERIMENTS,
    **real.EXPERIMENTS,
    **ladder.EXPERIMENTS,
    **raters.EXPERIMENTS,
    **budget.EXPERIMENTS,
    **project.EXPERIMENTS,
    **prior_estimates.EXPERIMENTS,
    **mixtures.EXPERIMENTS,
    **pitfalls.EXPERIMENTS,
    **additions.EXPERIMENTS,
    **ablation.EXPERIMENTS,
}
