"""The values that each axis of a grid may take. An axis means the same in every experiment."""

import math
from collections.abc import Callable, Collection
from pathlib import Path

from .._support.checks import check_count
from ..pu.deficits import MAX_UNEVEN_RATE
from .data import catalogue
from .data.figures import FIGURES
from .runner import Cell, Experiment

COUNTS: dict[str, tuple[int, int | None]] = {
    "seed": (0, 2**32 - 1),  # What scikit-learn's random_state takes.
    "epochs": (1, None),
    "epoch": (1, None),
    "pooled": (1, None),
    "steps": (1, None),
    "batch_size": (1, None),
    "examples": (1, None),
    "size": (1, 4096),  # A photograph of that side takes 50 MB.
    "height": (29, 256),  # A glyph of 28 pixels needs room to move; 256 rows take 650 MB.
    "classes": (2, 10_000),  # With 10,000 synthetic examples, either limit asks for gigabytes.
    "features": (1, 100_000),
    "labels": (1, None),
    "raters": (1, None),
}
"""The least and the greatest value of the axes that count. Any other number is at least 0."""


def _check_backbone(name: str) -> None:
    from torchvision import models  # Slow to import.

    if name not in models.list_models(models):
        import timm

        if not timm.is_model(name.removeprefix("timm/")):
            raise ValueError(f"backbone must be a name in torchvision or timm, not {name!r}.")


def _check_weights(name: str) -> None:
    if name != "published" and not Path(name).is_file():
        raise ValueError(f"weights must be 'published' or a file, and there is no file {name!r}.")


def _check_penalties(text: str) -> None:
    try:
        sound = all(0 <= float(word) < math.inf for word in text.split())
    except ValueError:
        sound = False
    if not (text and sound):
        raise ValueError(f"penalties must be numbers between spaces, like '0.1 1', not {text!r}.")


OPEN_ENDED: dict[str, Callable[[str], None]] = {
    "backbone": _check_backbone,
    "weights": _check_weights,
    "penalties": _check_penalties,
}
"""The axes of text whose values cannot be listed."""


def _names(experiment: Experiment, axis: str) -> Collection[str]:
    others = experiment.choices.get(axis, catalogue.NAMES if axis == "dataset" else ())
    return dict.fromkeys([*experiment.grid[axis], *others])


def _check_value(experiment: Experiment, axis: str, value: str | float) -> None:
    if isinstance(value, str):
        if axis in OPEN_ENDED:
            OPEN_ENDED[axis](value)
        elif value not in (names := _names(experiment, axis)):
            raise ValueError(f"{axis} must be one of {', '.join(names)}, not {value!r}.")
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
