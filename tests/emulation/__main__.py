"""``python -m tests.emulation MODULE WORDS``: a step of ``gpu``, reduced, on an emulated T4."""

import runpy
import sys
from collections.abc import Mapping
from functools import partial

from pro_companion.experiments import bench, requirements, runner
from pro_companion.experiments.bench import papers
from pro_companion.experiments.data.folder import SOURCES
from pro_companion.experiments.gpu import steps
from pro_companion.experiments.grids import Experiment

from . import emulated_gpu, estimators

T4 = (7, 5)
SHORT = {"seed": 0, "epochs": 1, "steps": 1, "size": 64}  # AlexNet takes no smaller picture.
ENDS = ("K", "deficit")
FIRST = ("labels", "classes", "features", "prominence", "height")
MOST_DATASETS = 2
SLOW = ("corel5k", "corel16k", "docred")  # With a leaderboard's later sets, they take an hour.
OPTIONAL = {
    "crowd": ["crowdkit"],
    "timm": ["timm"],
    "text": ["sentence_transformers", "transformers"],
    "photos": ["timm", "transformers"],
}
"""What each extra lets a step import."""


def reduction(experiment: Experiment) -> dict[str, object]:
    """Axes that cut an experiment to one short repeat at the ends of its ranges."""
    grid = experiment.grid
    first = experiment.cells()[0]
    only = {axis: [grid[axis][0], grid[axis][-1]] for axis in ENDS if axis in grid}
    if "classes" in grid and len(grid["classes"]) == 1:
        only |= {axis: first[axis] for axis in FIRST if axis in grid}
    if "dataset" in grid:
        only["dataset"] = [name for name in grid["dataset"] if name not in SLOW][:MOST_DATASETS]
    if "backbone" in grid:  # Each run needs a network, and one will do.
        only = first
    return only | {axis: value for axis, value in SHORT.items() if axis in grid}


def make_reduced(
    name: str,
    experiment: Experiment,
    results: runner.Folder,
    only: Mapping[str, object],
    make=runner.make,
) -> runner.Plan:
    """Runs that are saved are cut. A chapter's live ones, on which it asserts, are not."""
    return make(name, experiment, results, {**(reduction(experiment) if results else {}), **only})


def leave_only_the_recipe() -> None:
    """Hide the data sets and libraries that the printed recipe lacks, to show that it suffices."""
    experiments = steps.experiments_of(*steps.choose([]))
    for name in SOURCES.keys() - requirements.datasets(experiments):
        del SOURCES[name]
    imported = {name for extra in requirements.extras(experiments) for name in OPTIONAL[extra]}
    for name in {name for names in OPTIONAL.values() for name in names} - imported:
        sys.modules[name] = None


def reduce_every_step() -> None:
    runner.make = make_reduced
    estimators.simulate = partial(estimators.simulate, n=200, d=5, q=4, max_iter=5)
    bench.BENCHMARKS["stack"] = partial(bench.race, partial(papers.stacking, runs=2))
    bench.BENCHMARKS["finetune"] = partial(bench.race, partial(papers.finetuning, small=True))
    bench.BENCHMARKS["priors"] = partial(bench.race, partial(papers.priors, examples=400, labels=9))
    sys.modules["pro_companion.experiments"].LINEAR = ["pu-a"]  # The chapters run the others.


if __name__ == "__main__":
    del sys.argv[0]
    if sys.argv[1:] == ["tests"]:  # They emulate a GPU themselves.
        runpy.run_module(sys.argv[0], run_name="__main__")
    leave_only_the_recipe()
    reduce_every_step()
    with emulated_gpu(T4) as gpu:
        try:
            runpy.run_module(sys.argv[0], run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise
    print(f"{gpu.operators:,} operators and {gpu.replays:,} graph replays were emulated.")
