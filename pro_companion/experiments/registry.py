"""Every experiment, by name."""

from . import (
    battery,
    budget,
    departures,
    glyphs,
    ladder,
    last_block,
    leaderboard,
    people,
    photographs,
    project,
    raters,
    tags,
)
from .runner import Experiment

EXPERIMENTS: dict[str, Experiment] = {
    **tags.EXPERIMENTS,
    **glyphs.EXPERIMENTS,
    **photographs.EXPERIMENTS,
    **last_block.EXPERIMENTS,
    **battery.EXPERIMENTS,
    **leaderboard.EXPERIMENTS,
    **people.EXPERIMENTS,
    **departures.EXPERIMENTS,
    **ladder.EXPERIMENTS,
    **raters.EXPERIMENTS,
    **budget.EXPERIMENTS,
    **project.EXPERIMENTS,
}
