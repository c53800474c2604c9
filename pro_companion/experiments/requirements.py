"""What full runs need: data sets, the package's extras, work and time."""

import math
from collections import Counter
from collections.abc import Mapping
from operator import truediv
from typing import NamedTuple

from . import results
from .data.folder import FIGURES, SOURCES
from .grids import Experiment

Named = Mapping[str, Experiment]

EXTRAS = {
    "timm/": "timm",
    "sentence-transformers/": "text",
    "google/": "photos",
    "facebook/": "photos",
    "dawid-skene": "crowd",
}
"""The extra that an axis's value calls for, by a part of the value."""
# Estimates for a free notebook, which nobody has measured. Training ResNet-18 takes 11 GFLOP an
# image, and we count on a twelfth of a T4's 65 TFLOPS in float16. Two cores decode the files.
TRAINED_A_SECOND = 500
DECODED_A_SECOND = 150


class Cost(NamedTuple):
    """Some experiments' work, their minutes with all seeds and with one, and the minutes' basis."""

    work: str
    minutes: int
    one_seed: int
    basis: str


def datasets(experiments: Named) -> list[str]:
    """The data sets whose files those experiments read."""
    names = (name for e in experiments.values() for cell in e.cells() for name in e.datasets(cell))
    return [name for name in dict.fromkeys(names) if name in SOURCES]


def sizes(experiments: Named) -> str:
    """Those data sets, each with the size of its download."""
    return ", ".join(f"{name} ({SOURCES[name].size})" for name in datasets(experiments))


def extras(experiments: Named) -> list[str]:
    """The extras that those experiments import, for their data, their grids or themselves."""
    found = {extra for name in datasets(experiments) for extra in SOURCES[name].extras}
    for experiment in experiments.values():
        values = str(experiment.grid)
        found.update(experiment.extras, [extra for part, extra in EXTRAS.items() if part in values])
    return sorted(found)


def _work(experiment: Experiment) -> Counter[str]:
    """Its runs; and the steps or the images that they train on, where the grid tells."""
    work: Counter[str] = Counter()
    for cell in experiment.cells():
        lengths = cell.keys() & {"epoch", "steps"}
        if any(cell[axis] < max(experiment.grid[axis]) for axis in lengths):
            continue  # An earlier look at the same run.
        work["runs"] += 1
        if cell.get("method") != "frequency":
            size = FIGURES.get(cell.get("dataset", ""))
            seen = (cell.get("epochs") or cell.get("epoch", 0)) * (size.train if size else 0)
            if "backbone" in cell and seen:
                work["images"] += seen
            else:
                work["steps"] += cell.get("steps", seen // cell.get("batch_size", 1))
    return work


def _seconds(name: str, experiment: Experiment) -> tuple[float, str]:
    """By the recorded runs; or, if there are none, by the photographs."""
    work = _work(experiment)
    if results.has_recorded(name):
        book = results.recorded(name)
        where = " and ".join(book["device"].replace("CPU.*", "a CPU", regex=True).unique())
        rows = experiment.own(book)
        if len(rows) == len(experiment.cells()):
            return rows["seconds"].sum(), f"measured on {where}"
        return book["seconds"].mean() * len(experiment.cells()), f"estimated for {where}"
    sets = [FIGURES[name] for name in datasets({name: experiment}) if name in FIGURES]
    decoded = sum(size.train + size.test for size in sets) * (work["runs"] if work["images"] else 1)
    return work["images"] / TRAINED_A_SECOND + decoded / DECODED_A_SECOND, "estimated for a T4"


def cost(experiments: Named) -> Cost:
    """What those experiments take together."""
    work = sum(map(_work, experiments.values()), Counter())
    seconds, bases = zip(*(_seconds(*each) for each in experiments.items()), strict=True)
    seeds = [len(experiment.grid.get("seed", [0])) for experiment in experiments.values()]
    return Cost(
        ", ".join(f"{count:,} {unit}" for unit, count in work.items()),
        math.ceil(sum(seconds) / 60),
        math.ceil(sum(map(truediv, seconds, seeds)) / 60),
        "; ".join(dict.fromkeys(bases)),
    )


def describe(experiments: Named) -> str:
    """A line each for the data, the extras, the work and the time."""
    work, minutes, one_seed, basis = cost(experiments)
    return (
        f"Data:   {sizes(experiments) or 'none'}\n"
        f"Extras: {', '.join(extras(experiments)) or 'none'}\n"
        f"Work:   {work}\n"
        f"Time:   {minutes:,} min, or {one_seed:,} with one seed; {basis}"
    )
