"""From what a reader asks for to runs: check the request, look for the data, and then work."""

import os
import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import torch

from .._support.devices import Device, pick_device
from . import axes, runner
from .data import sources
from .runner import Cell, Experiment

Folder = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Plan:
    """A checked grid, the file of its results, and the command that asks for it."""

    experiment: Experiment
    path: Path | None
    command: str

    def datasets(self) -> set[str]:
        """The data sets that the unfinished runs read."""
        cells = runner.pending(self.experiment, self.path)
        return {name for cell in cells for name in self.experiment.datasets(cell)}

    def run(self, device: torch.device, missing: Collection[str] = ()) -> pd.DataFrame:
        """Do the unfinished runs, and return the rows of all; but none that lack their data."""
        whole = self.experiment
        absent = self.datasets().intersection(missing)

        def keep(cell: Cell) -> bool:
            return whole.keep(cell) and absent.isdisjoint(whole.datasets(cell))

        return runner.run_grid(replace(whole, keep=keep), self.path, device, self.command)


def make(name: str, experiment: Experiment, results: Folder, only: Mapping[str, object]) -> Plan:
    """The plan for an experiment with other values on some axes. A wrong value is refused."""
    try:
        chosen = axes.narrow(experiment, **only)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    words = ["python", "-m", "pro_companion", "run", name]
    for axis in only:
        words += ["--only", f"{axis}={','.join(map(str, chosen.grid[axis]))}"]
    path = None if results is None else Path(results, f"{name}.csv").expanduser()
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
    reports = runner.from_every_process(sources.missing(names, download))
    return {name: advice for report in reports for name, advice in report.items()}
