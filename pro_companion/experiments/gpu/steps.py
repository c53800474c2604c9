"""All that needs a GPU, in order of importance, and what it costs."""

import re
from pathlib import Path

import pandas as pd

from .. import EXPERIMENTS, LINEAR, requirements
from ..data.folder import SOURCES

CLONE = Path(__file__).resolve().parents[3]
"""The repository, if the companion runs from one. A wheel has no tests and no chapters."""
CHECKS = ["tests", "estimators"] if (CLONE / "tests" / "emulation").is_dir() else []
CORE = [
    *CHECKS,
    *("bench/stack", "bench/finetune", "run/voc-finetuned", "run/coco-finetuned"),
    *("bench/priors", "bench/linear"),
    *sorted(f"chapter/{text.stem}" for text in CLONE.glob("book/text/*.md")),
]
PROTOCOLS = ["run/voc-paper", "run/pu-images-full", "run/coco-paper"]  # Whole data sets, and days.
SMALL = {
    "tests": "tiny fits",
    "estimators": "3 fits of each, on 2,000 examples",
    "bench/stack": "76,000 steps",
    "bench/finetune": "40,000 images",
    "bench/priors": "640 priors",
}
"""The work of the steps that run no experiment."""
SMALL_MINUTES = 3  # An estimate for each of those.


def choose(names: list[str]) -> list[str]:
    """The steps of those names or kinds, in order; with no name, all."""
    kinds = {step: step.partition("/")[0] for step in CORE + PROTOCOLS}
    if unknown := set(names) - {*kinds, *kinds.values()}:
        raise ValueError(f"There is no step {min(unknown)!r}. There are: {', '.join(kinds)}.")
    return [step for step, kind in kinds.items() if not names or {step, kind} & set(names)]


def experiments_of(*steps: str) -> requirements.Named:
    """What those steps run. A chapter names its own in the cell that calls ``reproduce``."""
    names = []
    for step in steps:
        kind, _, subject = step.partition("/")
        names += {f"run/{subject}": [subject], "bench/linear": LINEAR}.get(step, [])
        if kind == "chapter":
            cells = (CLONE / f"book/text/{subject}.md").read_text("utf-8").split("```")
            code = "".join(cell for cell in cells if "experiments.reproduce(" in cell)
            names += [name for name in re.findall(r'"([\w-]+)"', code) if name in EXPERIMENTS]
    return {name: EXPERIMENTS[name] for name in names}


def costs(steps: list[str]) -> pd.DataFrame:
    """Each step's download, work and time, in full and with one seed."""
    rows = {}
    for step in steps:
        experiments = experiments_of(step)
        small = SMALL.get(step, "live cells"), SMALL_MINUTES, SMALL_MINUTES, "estimated"
        cost = requirements.cost(experiments) if experiments else small
        megabytes = sum(SOURCES[name].megabytes for name in requirements.datasets(experiments))
        rows[step] = [megabytes, *cost]
    return pd.DataFrame(rows, ["MB", "work", "minutes", "one seed", "the time is"]).T


def recipe(steps: list[str]) -> list[str]:
    """The commands that install and fetch all that those steps need, and each data set's size."""
    experiments = experiments_of(*steps)
    extras = ",".join(requirements.extras(experiments))
    install = f'pip install ".[{extras}]"' if extras else "pip install ."
    install += " pytest hypothesis" * ("tests" in steps)
    datasets = requirements.datasets(experiments)
    fetch = f"python -m pro_companion download {' '.join(datasets)}"
    return [install, fetch, f"# {requirements.sizes(experiments)}"] if datasets else [install]
