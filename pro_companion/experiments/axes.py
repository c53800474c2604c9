"""The values that each axis of a grid may take. An axis means the same in every experiment."""

import math
import os
import re
from collections.abc import Callable

from .._support.checks import check_count
from ..pu.deficits import MAX_UNEVEN_RATE
from .data import catalogue
from .data.figures import FIGURES
from .runner import Cell, Experiment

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
    elif axis in ("deficit", "momentum", "misses") and value >= 1:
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
