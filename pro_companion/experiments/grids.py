"""An experiment as a grid of runs, and the values that each axis may take in any experiment."""

import itertools
import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
import torch

from .._support.checks import check_count
from ..pu.deficits import MAX_UNEVEN_RATE
from . import results
from .data import catalogue
from .data.folder import FIGURES

Cell = dict[str, Any]
"""One run: a value for each axis of the grid."""
Train = Callable[[list[Cell], torch.device], Iterable[Mapping[str, Any]]]

MAX_CELLS = 1_000_000  # Listing that many takes seconds; the book's largest grid has under 10,000.


@dataclass(frozen=True)
class Experiment:
    """A grid of runs. Every setting is an axis, and so a column of the results."""

    summary: str
    grid: Mapping[str, Sequence[Any]]
    stacked: tuple[str, ...]
    """Runs that differ only on these axes are trained together, as one job."""
    train: Train
    """Gives the measurements of each run of a job, in order. No run may depend on the others."""
    keep: Callable[[Cell], bool] = bool
    """Says which cells of the grid are runs."""
    linear: bool = False
    """Whether it is one of the papers' linear experiments, which ``run linear`` runs."""
    choices: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The names that an axis takes besides those in the grid. Any other name is refused."""
    data: tuple[str, ...] = ()
    """The data sets that every run reads, besides the one that its ``dataset`` axis names."""
    extras: tuple[str, ...] = ()
    """The package's extras that it needs, besides those that its data and its grid show."""

    def only(self, **axes: object) -> "Experiment":
        """The same experiment with other values, one or several, on some axes."""
        grid = dict(self.grid)
        for axis, given in axes.items():
            if axis not in grid:
                raise ValueError(f"There is no axis {axis!r}. The axes are {', '.join(grid)}.")
            values = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
            try:
                grid[axis] = list(dict.fromkeys(_like(grid[axis][0], value) for value in values))
            except ValueError:
                raise ValueError(
                    f"{axis} takes values like {grid[axis][0]}, not {given}."
                ) from None
        return replace(self, grid=grid)

    def cells(self) -> list[Cell]:
        """Every run."""
        if (size := math.prod(map(len, self.grid.values()))) > MAX_CELLS:
            raise ValueError(f"The grid has {size:,} cells, but the limit is {MAX_CELLS:,}.")
        product = itertools.product(*self.grid.values())
        return list(filter(self.keep, (dict(zip(self.grid, c, strict=True)) for c in product)))

    def jobs(self, cells: list[Cell]) -> list[list[Cell]]:
        """Those runs, in the groups that are trained together."""
        jobs: dict[tuple[object, ...], list[Cell]] = {}
        for cell in cells:
            job = tuple(value for axis, value in cell.items() if axis not in self.stacked)
            jobs.setdefault(job, []).append(cell)
        return list(jobs.values())

    def key(self, row: Mapping[Any, object]) -> results.Key:
        """What tells one run from another, in a cell or in a row of a results file."""
        return results.key(row, self.grid)

    def own(self, table: pd.DataFrame) -> pd.DataFrame:
        """The first row that a table has for each run of the grid."""
        wanted = set(map(self.key, self.cells()))
        keys = pd.Series(map(self.key, table.to_dict("records")), table.index, dtype=object)
        return table[keys.map(wanted.__contains__) & ~keys.duplicated()]

    def datasets(self, cell: Cell) -> list[str]:
        """The data sets that a run reads."""
        return [*self.data, cell["dataset"]] if "dataset" in cell else list(self.data)


def _like(example: object, value: object) -> object:
    """``value``, which may be text from the command line, in the type of ``example``."""
    text = str(value).strip()
    if isinstance(example, bool):
        return bool(["false", "true"].index(text.lower()))
    return type(example)(text) if isinstance(example, int | float) else text


COUNTS: dict[str, tuple[int, int | None]] = {
    "seed": (0, 2**32 - 1),  # What scikit-learn's random_state takes.
    "size": (1, 4096),  # A photograph of that side takes 50 MB.
    "height": (29, 256),  # A glyph of 28 pixels needs room to move; 256 rows take 650 MB.
    "classes": (2, 10_000),  # With 10,000 synthetic examples, either limit asks for gigabytes.
    "features": (1, 100_000),
    **dict.fromkeys(["epochs", "epoch", "steps", "batch_size", "pooled"], (1, None)),
    **dict.fromkeys(["examples", "labels", "words", "raters"], (1, None)),
}
"""The least and the greatest value of the axes that count. Any other number is at least 0."""


def _is_backbone(name: str) -> bool:
    from torchvision import models  # Slow to import.

    if name in models.list_models(models):
        return True
    import timm

    return timm.is_model(name.removeprefix("timm/"))


OPEN_ENDED: dict[str, tuple[Callable[[str], object], str]] = {
    "backbone": (_is_backbone, "a name in torchvision or timm"),
    "weights": (os.path.isfile, "'published' or a file"),
    "penalties": (re.compile(r"(\d*\.?\d+(e-?\d+)?( |$))+").fullmatch, "numbers, like '0.1 1'"),
}
"""The axes of text whose values cannot be listed: a test of a value, and what it must be."""


def _check_value(experiment: Experiment, axis: str, value: str | float) -> None:
    if isinstance(value, str):
        others = experiment.choices.get(axis, catalogue.NAMES if axis == "dataset" else ())
        names = dict.fromkeys([*experiment.grid[axis], *others])
        is_sound, kind = OPEN_ENDED.get(axis, (names.__contains__, f"one of {', '.join(names)}"))
        if not is_sound(value):
            raise ValueError(f"{axis} must be {kind}, not {value!r}.")
    elif axis in COUNTS and isinstance(value, int):
        check_count(value, axis, *COUNTS[axis])
    elif not 0 <= value < math.inf:
        raise ValueError(f"{axis} must be a finite number of at least 0, not {value}.")
    elif axis in ("deficit", "momentum", "wrong") and value >= 1:
        raise ValueError(f"{axis} must be a share below 1, not {value}.")


def _check_run(cell: Cell, datasets: list[str]) -> None:
    """Refuse values that are sound one by one, but not together or not on that data set."""
    if "classes" in cell and cell.get("labels", 0) > cell["classes"]:
        raise ValueError(
            f"An example cannot have labels={cell['labels']} of classes={cell['classes']}. "
            "Give both axes, with labels no greater than classes."
        )
    if cell.get("deletion") == "uneven" and cell.get("deficit", 0) > MAX_UNEVEN_RATE:
        raise ValueError(f"With uneven deletion, deficit must be at most {MAX_UNEVEN_RATE}.")
    for name in FIGURES.keys() & datasets:
        q = FIGURES[name].labels
        if "K" in cell and cell.get("method") not in ("full-labels", "frequency"):
            most = {"yes-no": q, "tag": None}.get(cell.get("question", "pair"), q * (q - 1) // 2)
            check_count(cell["K"], f"K, for the {q} labels of {name},", 1, most)
        if "examples" in cell:
            check_count(cell["examples"], f"examples, on {name},", 1, FIGURES[name].train)


def narrow(experiment: Experiment, **only: object) -> Experiment:
    """``experiment.only(...)``, or an error if any of its runs is misspelt or impossible.

    It reads no data and trains nothing.
    """
    chosen = experiment.only(**only)
    for axis in only:
        for value in chosen.grid[axis]:
            if value not in experiment.grid[axis]:
                _check_value(experiment, axis, value)
    cells = chosen.cells()
    if not cells:
        raise ValueError(
            "Those values leave the experiment with no run. Not every combination is one: "
            "full labels, for example, run only where K or the deficit is 0."
        )
    for cell in cells:
        _check_run(cell, chosen.datasets(cell))
    return chosen
