"""The command line: ``python -m pro_companion COMMAND``. See :doc:`/book/running`."""

import argparse
import math
import os
import sys
from collections.abc import Sequence
from datetime import timedelta

import torch
import torch.distributed as dist

from . import experiments
from .experiments import bench, requirements, runner
from .experiments.data import sources
from .experiments.data.folder import MissingDataError, data_folder
from .experiments.gpu import command as gpu


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m pro_companion", epilog="PRO_COMPANION_DATA names the data folder (./data)."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="run experiments, or list them")
    run.add_argument("names", nargs="*", metavar="EXPERIMENT", help="with none, list them")
    only = "other values for an axis of the grid, such as K=3,8; may be repeated"
    run.add_argument("--only", action="append", default=[], metavar="AXIS=A,B", help=only)
    run.add_argument("--download", action="store_true", help="fetch missing data sets first")
    fetch = commands.add_parser("download", help="fetch data sets, or list them")
    fetch.add_argument("names", nargs="*", metavar="NAME", help="data sets, or experiments")
    timing = commands.add_parser("bench", help="measure speed and memory")
    timing.add_argument("names", nargs="*", metavar="BENCHMARK", help=", ".join(bench.BENCHMARKS))
    timing.add_argument("--repeats", type=int, default=3, help="default: 3")
    card = commands.add_parser("gpu", help="run all that needs a GPU")
    card.add_argument("names", nargs="*", metavar="STEP", help="steps, or kinds such as bench")
    card.add_argument("--minutes", type=float, default=math.inf, help="a limit; 0 lists the costs")
    mode = card.add_mutually_exclusive_group()
    mode.add_argument("--record", action="store_true", help="then copy the rows into the book")
    mode.add_argument("--rehearse", action="store_true", help="reduced, on an emulated GPU")
    for command in (run, timing, card):
        command.add_argument("--results", default="runs", metavar="FOLDER", help="default: runs")
    for command in (run, timing):
        command.add_argument("--device", help="cpu, cuda, cuda:1; default: a GPU if there is one")
    return parser


def _list() -> None:
    width = max(map(len, experiments.EXPERIMENTS))
    for name, experiment in experiments.EXPERIMENTS.items():
        mark = "*" if experiment.linear else " "
        print(f"{name:{width}} {mark} {len(experiment.cells()):5} runs  {experiment.summary}")
    print(f"{'linear':{width}}   all those marked *")


def _axes(texts: Sequence[str]) -> dict[str, list[str]]:
    """The values that ``--only`` gives each axis. Repeats of an axis add up."""
    axes: dict[str, list[str]] = {}
    for text in texts:
        axis, _, values = text.partition("=")
        if not values.strip(", "):
            raise ValueError(f"--only takes AXIS=VALUES, such as K=3,8, not {text!r}.")
        axes.setdefault(axis.strip(), []).extend(filter(str.strip, values.split(",")))
    return axes


def _experiments(names: Sequence[str]) -> list[str]:
    expanded = (experiments.LINEAR if name == "linear" else [name] for name in names)
    return list(dict.fromkeys(name for group in expanded for name in group))


def _run(options: argparse.Namespace) -> None:
    """Check the whole request and look for all its data; then do every run that has its data."""
    only = _axes(options.only)
    planned = {
        name: runner.make(name, experiments.find(name), options.results, only)
        for name in _experiments(options.names)
    }
    device = options.device
    if dist.is_torchelastic_launched():  # Only rows cross between processes, so gloo is enough.
        dist.init_process_group("gloo", timeout=timedelta(days=2))
        if device in (None, "cuda") and torch.cuda.is_available():
            device = f"cuda:{int(os.environ['LOCAL_RANK']) % torch.cuda.device_count()}"
    print(requirements.describe({name: plan.experiment for name, plan in planned.items()}))
    device = runner.announced_device(device)
    missing = runner.look_for_data(planned.values(), options.download)
    for dataset, advice in missing.items():
        print(f"{dataset}: {advice}\n", file=sys.stderr)
    for name, plan in planned.items():
        print(f"{name}: {len(plan.without(missing).run(device))} runs in {plan.path}")
    if dist.is_initialized():
        dist.destroy_process_group()
    if missing:
        remedy = "See above." if options.download else "See above, or try --download."
        raise MissingDataError(f"The runs on {', '.join(missing)} were left out. {remedy}")


def _download(names: Sequence[str]) -> None:
    """Fetch data sets, or those of experiments. With no name, list them."""
    if not names:
        absent = sources.missing(sources.SOURCES)
        for name, source in sources.SOURCES.items():
            print(f"{name:18} {'missing' if name in absent else 'present'}  {source.size}")
        return
    datasets = []
    for name in _experiments(names):
        if name in experiments.EXPERIMENTS:
            datasets += requirements.datasets({name: experiments.find(name)})
        elif name in sources.SOURCES:
            datasets.append(name)
        else:
            known = ", ".join(sources.SOURCES)
            raise ValueError(f"{name!r} is neither an experiment nor one of {known}.")
    missing = sources.missing(datasets, download=True)
    if present := [name for name in dict.fromkeys(datasets) if name not in missing]:
        print(f"In {data_folder().resolve()}: {', '.join(present)}")
    if missing:
        raise MissingDataError("\n\n".join(f"{name}: {why}" for name, why in missing.items()))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status."""
    options = _parser().parse_args(arguments)
    try:
        if options.command == "gpu":
            return gpu.main(options)
        if options.command == "bench":
            bench.run(options.names, options.repeats, options.results, options.device)
        elif options.command == "download":
            _download(options.names)
        elif options.names:
            _run(options)
        else:
            _list()
    except (ValueError, OSError, ImportError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. The same command carries on from here.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
