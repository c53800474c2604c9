"""Doing a grid's runs: resumably, and shared out among processes under ``torchrun``."""

import os
import shlex
import time
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import pandas as pd
import torch
import torch.distributed as dist
from tqdm import tqdm

from .._support.devices import Device, pick_device
from . import results
from .data import sources
from .grids import Cell, Experiment, narrow

Folder = str | os.PathLike[str] | None
T = TypeVar("T")


def _rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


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


@dataclass(frozen=True)
class Plan:
    """A checked grid, the file of its results if they are saved, and the command that asks for it.

    Under ``torchrun`` the processes take a job each, and the first alone reads and writes.
    Separate commands may share a file too: each skips what the others have saved.
    """

    experiment: Experiment
    path: Path | None
    command: str

    def pending(self) -> list[Cell]:
        """The runs that the results file lacks."""
        rows = results.saved(self.path).to_dict("records") if self.path and not _rank() else []
        finished = from_every_process(set(map(self.experiment.key, rows)))[0]
        return [c for c in self.experiment.cells() if self.experiment.key(c) not in finished]

    def datasets(self) -> set[str]:
        """The data sets that those runs read."""
        return {name for cell in self.pending() for name in self.experiment.datasets(cell)}

    def without(self, missing: Collection[str]) -> "Plan":
        """The same, less the data sets that are needed and missing."""
        whole = self.experiment
        absent = self.datasets().intersection(missing)

        def keep(cell: Cell) -> bool:
            return whole.keep(cell) and absent.isdisjoint(whole.datasets(cell))

        return replace(self, experiment=replace(whole, keep=keep))

    def run(self, device: torch.device) -> pd.DataFrame:
        """Do the pending runs, saving after each job, and return the rows of all."""
        experiment = self.experiment
        size = dist.get_world_size() if dist.is_initialized() else 1
        path = None if _rank() else self.path
        origin = results.provenance(self.command, device)
        total = len(experiment.cells())
        jobs = experiment.jobs(self.pending())
        rows: list[dict[str, str]] = []
        if path:  # A folder that takes no file fails now, before any work.
            results.append(path, rows, experiment.grid)
        done = total - sum(map(len, jobs))
        with tqdm(desc=path and path.stem, total=total, initial=done, disable=not path) as bar:
            for start in range(0, len(jobs), size):
                turn = jobs[start : start + size]
                left = self.pending()
                mine = [cell for job in turn[_rank() :][:1] for cell in job if cell in left]
                own = _rows(experiment, mine, device, origin) if mine else []
                rows += [row for part in from_every_process(own) for row in part]
                if path:  # All of them, since a spreadsheet may have saved an older copy meanwhile.
                    results.append(path, rows, experiment.grid)
                bar.update(sum(map(len, turn)))
        table = experiment.own(results.saved(path) if path else pd.DataFrame(rows))
        return results.typed(table) if len(table) else table


def make(name: str, experiment: Experiment, folder: Folder, only: Mapping[str, object]) -> Plan:
    """The plan for an experiment with other values on some axes. A wrong value is refused."""
    try:
        chosen = narrow(experiment, **only)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    words = ["python", "-m", "pro_companion", "run", name]
    for axis in only:
        words += ["--only", f"{axis}={','.join(map(str, chosen.grid[axis]))}"]
    path = None if folder is None else Path(folder, f"{name}.csv").expanduser()
    return Plan(chosen, path, shlex.join(words))


def announced_device(device: Device) -> torch.device:
    """The device for a full run. If that is the CPU for want of a GPU, it says so."""
    chosen = pick_device(device)
    if not device and chosen.type == "cpu":
        remedy = "In Colab or Kaggle, choose a GPU in the notebook's settings."
        if not torch.backends.cuda.is_built():  # As is the one that pip installs on Windows.
            remedy = "This PyTorch was built without CUDA: see https://pytorch.org/get-started/."
        print(f"PyTorch sees no GPU, so this runs on the CPU. {remedy}")
    return chosen


def look_for_data(plans: Iterable[Plan], download: bool) -> dict[str, str]:
    """The data sets that the plans need and some process lacks, each with what to do about it."""
    names = sorted({name for plan in plans for name in plan.datasets()})
    reports = from_every_process(sources.missing(names, download))
    return {name: advice for report in reports for name, advice in report.items()}
