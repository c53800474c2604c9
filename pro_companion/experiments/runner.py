"""Running a grid of runs: resumably, and shared out among processes under ``torchrun``."""

import itertools
import math
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import torch
import torch.distributed as dist
from tqdm import tqdm

from . import results

Cell = dict[str, Any]
"""One run: a value for each axis of the grid."""
Train = Callable[[list[Cell], torch.device], Iterable[Mapping[str, Any]]]
T = TypeVar("T")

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


def pending(experiment: Experiment, path: Path | None) -> list[Cell]:
    """The runs that the results file lacks. Only the first process reads it."""
    rows = results.saved(path).to_dict("records") if path and not _rank() else []
    finished = from_every_process(set(map(experiment.key, rows)))[0]
    return [cell for cell in experiment.cells() if experiment.key(cell) not in finished]


def _rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def _jobs(experiment: Experiment, cells: list[Cell]) -> list[list[Cell]]:
    jobs: dict[tuple[object, ...], list[Cell]] = {}
    for cell in cells:
        job = tuple(value for axis, value in cell.items() if axis not in experiment.stacked)
        jobs.setdefault(job, []).append(cell)
    return list(jobs.values())


def from_every_process(value: T) -> list[T]:
    """Each process's ``value``, in the order of their ranks."""
    if not dist.is_initialized():
        return [value]
    values = [value] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def _rows(
    experiment: Experiment, job: list[Cell], device: torch.device, origin: dict[str, str]
) -> list[dict[str, str]]:
    start = time.perf_counter()
    with warnings.catch_warnings():  # An estimator's advice on answers is not for simulated ones.
        warnings.filterwarnings("ignore", category=UserWarning, module=rf"{__package__}\.(?!data)")
        measured = list(experiment.train(job, device))
    seconds = f"{(time.perf_counter() - start) / len(job):.3g}"
    return [
        {axis: str(value) for axis, value in cell.items()}
        | {name: f"{v:.6g}" if isinstance(v, float) else str(v) for name, v in values.items()}
        | {"seconds": seconds}
        | origin
        for cell, values in zip(job, measured, strict=True)
    ]


def run_grid(
    experiment: Experiment, path: Path | None, device: torch.device, command: str
) -> pd.DataFrame:
    """Do the runs that a results file lacks, saving after each job, and return the grid's rows.

    Under ``torchrun`` the processes take a job each, and the first alone reads and writes.
    Separate commands may share a file too: each skips what the others have saved.
    With no ``path`` nothing is read or saved. ``command`` is how each new row can be repeated.
    """
    size = dist.get_world_size() if dist.is_initialized() else 1
    path = None if _rank() else path
    origin = results.provenance(command, device)
    total = len(experiment.cells())
    jobs = _jobs(experiment, pending(experiment, path))
    rows: list[dict[str, str]] = []
    if path:  # A folder that takes no file fails now, before any work.
        results.append(path, rows, experiment.grid)
    done = total - sum(map(len, jobs))
    with tqdm(desc=path and path.stem, total=total, initial=done, disable=not path) as bar:
        for start in range(0, len(jobs), size):
            turn = jobs[start : start + size]
            left = set(map(experiment.key, pending(experiment, path)))
            mine = [c for job in turn[_rank() :][:1] for c in job if experiment.key(c) in left]
            own = _rows(experiment, mine, device, origin) if mine else []
            rows += [row for part in from_every_process(own) for row in part]
            if path:  # All of them, since a spreadsheet may have saved an older copy meanwhile.
                results.append(path, rows, experiment.grid)
            bar.update(sum(map(len, turn)))
    table = experiment.own(results.saved(path) if path else pd.DataFrame(rows))
    return results.typed(table) if len(table) else table
