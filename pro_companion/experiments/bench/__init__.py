"""``python -m pro_companion bench``: ratios measured side by side. See :doc:`/book/fast`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import torch

from ..._support.checks import check_count
from ..._support.devices import pick_device
from .. import results
from ..data.folder import MissingDataError
from . import default, papers
from .timing import Row, race

BENCHMARKS: dict[str, Callable[[torch.device, int], Iterator[Row]]] = {
    "stack": partial(race, papers.stacking),
    "finetune": partial(race, papers.finetuning),
    **{
        f"fit-{kind}-{name}": partial(race, partial(default.fitting, name, kind), warm=False)
        for kind in ("pro", "pu")
        for name in ("bibtex", "delicious")
    },
    "priors": partial(race, papers.priors, warm=False),
    "questions": default.questions,
    "growth": partial(default.scale, default.GROWTH),
    "wide": lambda device, repeats: default.scale(default.WIDE, device, 1),
    "large": lambda device, repeats: default.scale(default.LARGE, device, 1),
    "linear": lambda device, repeats: papers.linear(device),
}
"""From a device and a number of rounds to measurements."""


def report(rows: pd.DataFrame) -> pd.DataFrame:
    """Each contestant's medians, and its time over ours: the median and range over the rounds."""
    measures = rows.columns.drop(["contestant", "repeat", "seed", *results.PROVENANCE])
    table = rows.groupby("contestant", sort=False)[list(measures)].median()
    if "ours" in table.index:
        seconds = rows.pivot_table(values="seconds", index="repeat", columns="contestant")
        ratios = seconds.div(seconds["ours"], axis=0)
        table = table.assign(ratio=ratios.median(), least=ratios.min(), most=ratios.max())
    return table.rename_axis(None)


def run(names: Sequence[str], repeats: int, folder: str, device: str | None) -> None:
    """Measure, print and store benchmarks; with no name, all but ``linear`` that have data."""
    check_count(repeats, "--repeats", 1)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        raise ValueError(f"There is no benchmark {unknown[0]!r}: {', '.join(BENCHMARKS)}.")
    for name in names or [name for name in BENCHMARKS if name != "linear"]:
        where = pick_device("cpu" if name.startswith("fit-") else device)  # As scikit-learn does.
        command = f"python -m pro_companion bench {name} --repeats {repeats}"
        origin = results.provenance(command, where)
        print(f"\n{name}, on {origin['device']}; {origin['versions']}", flush=True)
        try:
            rows = pd.DataFrame(BENCHMARKS[name](where, repeats)).round(5).assign(seed=0, **origin)
        except MissingDataError as error:
            if names:
                raise
            print(f"Not measured. {error}", file=sys.stderr)
            continue
        results.write(Path(folder, "bench", f"{name}-{where.type}.csv"), rows)
        print(report(rows).to_string(float_format="{:.3f}".format, na_rep=""), flush=True)
