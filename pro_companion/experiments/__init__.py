"""The book's experiments: run one, or read its recorded rows. See :doc:`/book/running`."""

from collections.abc import Iterable
from importlib import import_module

import pandas as pd
import torch

from .._support.devices import Device, pick_device
from . import requirements, runner
from .data.folder import MissingDataError
from .grids import Experiment
from .own_loss import compare_losses
from .results import published, recorded

__all__ = ["compare_losses", "needs", "published", "recorded", "reproduce", "run"]

_PAPERS = ["tags", "glyphs", "photographs", "last_block"]
_OURS = ["battery", "leaderboard", "people", "departures", "ladder", "raters", "budget", "project"]
EXPERIMENTS: dict[str, Experiment] = {}
for _study in _PAPERS + _OURS:
    EXPERIMENTS |= import_module(f".{_study}", __package__).EXPERIMENTS
LINEAR = [name for name, experiment in EXPERIMENTS.items() if experiment.linear]


def find(name: str) -> Experiment:
    """The experiment of that name."""
    if name not in EXPERIMENTS:
        raise ValueError(f"There is no experiment {name!r}. There are: {', '.join(EXPERIMENTS)}.")
    return EXPERIMENTS[name]


def _find_all(names: Iterable[str]) -> dict[str, Experiment]:
    return {name: find(name) for name in ([names] if isinstance(names, str) else names)}


def needs(names: Iterable[str]) -> None:
    """Print what those experiments need in full: data sets, extras, work and time."""
    print(requirements.describe(_find_all(names)))


def run(
    name: str, *, results: runner.Folder = "runs", device: Device = None, **only: object
) -> pd.DataFrame:
    """Run an experiment, or what is left of it, and return one row a run.

    Parameters
    ----------
    name
        ``python -m pro_companion run`` lists the names.
    results
        The folder that holds ``NAME.csv``. With ``None``, nothing is read or saved.
    device
        By default a CUDA GPU if there is one, else the CPU.
    only
        Other values for some axes of the grid, such as ``K=[3, 8], seed=0``. A misspelt name
        or an impossible value is refused before any work.
    """
    return runner.make(name, find(name), results, only).run(pick_device(device))


def reproduce(
    names: Iterable[str],
    *,
    download: bool = False,
    results: runner.Folder = "runs",
    device: Device = None,
    **only: object,
) -> dict[str, pd.DataFrame]:
    """Run what the data at hand allow, and take the book's recorded rows for the rest.

    This is what ``FULL = True`` does in a chapter. It first prints which data sets are missing.

    Parameters
    ----------
    names
        The experiments.
    download
        Whether to fetch the missing data sets first. See :doc:`/book/datasets`.
    results, device
        As in :func:`run`.
    only
        As in :func:`run`. Each experiment takes the axes that it has. Recorded rows are not cut.

    Returns
    -------
    dict
        The rows of each experiment. The column ``recorded`` is true in those that were not run.
    """
    chosen = _find_all(names)
    known = dict.fromkeys(axis for experiment in chosen.values() for axis in experiment.grid)
    if unknown := only.keys() - known:
        raise ValueError(f"There is no axis {min(unknown)!r}. The axes are {', '.join(known)}.")
    planned = {
        name: runner.make(name, e, results, {axis: only[axis] for axis in only if axis in e.grid})
        for name, e in chosen.items()
    }
    where = runner.announced_device(device)
    missing = runner.look_for_data(planned.values(), download)
    for dataset, advice in missing.items():
        print(f"Not run here: {dataset}. Recorded rows stand in, marked so.\n{advice}\n")
    return {name: _run_or_recall(name, plan, missing, where) for name, plan in planned.items()}


def _run_or_recall(
    name: str, plan: runner.Plan, missing: Iterable[str], device: torch.device
) -> pd.DataFrame:
    """A plan's rows. A data set's rows are all the reader's own or all recorded, never a mix."""
    absent = plan.datasets().intersection(missing)
    own = plan.without(absent).run(device).assign(recorded=False)
    if not absent:
        return own
    book = recorded(name).assign(recorded=True)
    if absent.isdisjoint(plan.experiment.data):
        book = book[book["dataset"].isin(absent)]
    if own.empty and book.empty:
        raise MissingDataError(f"{name} has no recorded rows to stand in for {min(absent)}.")
    if own.empty:
        return book.reset_index(drop=True)
    rows = pd.concat([own, book])
    order = plan.experiment.grid["dataset"].index  # As the figures' captions describe it.
    return rows.iloc[rows["dataset"].map(order).argsort(kind="stable")].reset_index(drop=True)
