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

    def datasets(self, cell: Cell) -> list[str]:
        """The data sets that a run reads."""
        return [*self.data, cell["dataset"]] if "dataset" in cell else list(self.data)


def _like(example: object, value: object) -> object:
    """``value``, which may be text from the command line, in the type of ``example``."""
    text = str(value).strip()
    if isinstance(example, bool):
        return bool(["false", "true"].index(text.lower()))
    return type(example)(text) if isinstance(example, int | float) else text


def _finished(experiment: Experiment, path: Path | None) -> set[results.Key]:
    return set(map(experiment.key, results.saved(path).to_dict("records"))) if path else set()


def pending(experiment: Experiment, path: Path | None) -> list[Cell]:
    """The runs that the results file lacks."""
    finished = _finished(experiment, path)
    return [cell for cell in experiment.cells() if experiment.key(cell) not in finished]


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
    experiment: Experiment, job: list[Cell], device: torch.device, origin: Mapping[str, object]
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
        | {name: str(value) for name, value in origin.items()}
        for cell, values in zip(job, measured, strict=True)
    ]


def _each_once(experiment: Experiment, table: pd.DataFrame) -> pd.DataFrame:
    """The first row of each run of the grid."""
    wanted = set(map(experiment.key, experiment.cells()))
    keys = pd.Series(map(experiment.key, table.to_dict("records")), table.index, dtype=object)
    table = table[keys.map(wanted.__contains__) & ~keys.duplicated()]
    return results.typed(table) if len(table) else table


def run_grid(
    experiment: Experiment, path: Path | None, device: torch.device, command: str
) -> pd.DataFrame:
    """Do the runs that a results file lacks, saving after each job, and return the grid's rows.

    Under ``torchrun`` the processes take a job each, and the first alone reads and writes.
    Separate commands may share a file too: each skips what the others have saved.

    Parameters
    ----------
    experiment
        The grid.
    path
        The results file. With ``None``, nothing is read or saved.
    device
        Where this process trains.
    command
        What each new row gives as the way to repeat it.
    """
    total = len(experiment.cells())
    if not total:
        raise ValueError("Those values leave the experiment with no run.")
    rank = dist.get_rank() if dist.is_initialized() else 0
    size = dist.get_world_size() if dist.is_initialized() else 1
    path = path if rank == 0 else None
    jobs = _jobs(experiment, from_every_process(pending(experiment, path))[0])
    if path and (jobs or results.waiting_room(path).exists()):
        # Rows that were waiting go in; and a folder that takes no file fails before any work.
        results.append(path, [], experiment.grid)
    origin = results.provenance(command, device)
    rows: list[dict[str, str]] = []
    done = total - sum(map(len, jobs))
    name = path.stem if path else ""
    with tqdm(desc=name, total=total, initial=done, unit="run", disable=not path) as bar:
        for start in range(0, len(jobs), size):
            finished = from_every_process(_finished(experiment, path))[0]
            mine = jobs[start + rank] if start + rank < len(jobs) else []
            mine = [cell for cell in mine if experiment.key(cell) not in finished]
            own = _rows(experiment, mine, device, origin) if mine else []
            rows += [row for part in from_every_process(own) for row in part]
            if path:  # All of them, since a spreadsheet may have saved an older copy meanwhile.
                results.append(path, rows, experiment.grid)
            bar.update(sum(map(len, jobs[start : start + size])))
    return _each_once(experiment, results.saved(path) if path else pd.DataFrame(rows))
