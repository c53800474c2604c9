"""Every method on every real data set. See :doc:`/book/leaderboard`."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.stats
import torch

from ..methods import PRO_METHODS, PU_METHODS
from ..pro.annotators import ask_people, sample_comparisons
from ..pu.deficits import drop_labels, keep_one
from . import encoded
from .contest import Contest
from .data import captions, catalogue, scenes
from .grids import Cell, Experiment
from .rivals import single_positive

K = {"emotions": 4, "scene": 4, "yeast": 8, "enron": 30, "bibtex": 80, "delicious": 100}
K |= {"voc": 16, "coco-subset": 40, "ranked-scenes": 8}
# Comparisons an item. Later sets get as many as the set that is nearest in its number of labels.
LATER = {"corel5k": 100, "cal500": 80}
UNTOUCHED = {"corel16k": 80, "foodtruck": 8}
SEEDS = dict.fromkeys(["bibtex", "delicious", *LATER], 3)  # The others get 5.
DEFICITS = {"none": (0.0, False), "even 80%": (0.8, False), "uneven 80%": (0.8, True)}
MILD = "mild 50%"  # Each label's propensity is uniform on 0.1 to 0.9.
ONE = "one tag"
SINGLE_POSITIVE = [*single_positive.CONVERGED, *single_positive.BY_EPOCHS]
_RIVALS = " ".join([*SINGLE_POSITIVE, "balanced"])
_BY_OWN_LOSS = " ".join(single_positive.BY_OWN_LOSS)
_BLIND = f"auto baseline method-3/naive scikit-learn {_RIVALS} {_BY_OWN_LOSS}"
_USUAL = "auto baseline method-3 scikit-learn assume-negative weak-negative entropy"
ENTRANTS = {
    ONE: f"{_BLIND} auto/full-labels",
    "real": f"{_BLIND} auto/full-labels",
    MILD: _USUAL,
    "even 80%": _USUAL,
    "uneven 80%": f"{_USUAL} auto/prior frequency converged/baseline",
    "none": "auto auto/complete",
}


def weak_labels(name: str, Y: np.ndarray, seed: int, deficit: str | None = None) -> np.ndarray:
    """Tags with that deficit; or else comparisons, which only the ranked scenes do not simulate."""
    rng = np.random.default_rng(seed)
    if deficit == "real":  # One random caption of each photograph, or DocRED's first labels.
        if name == "docred":
            return Y
        tags = captions.tags()
        return tags[np.arange(len(Y)), rng.integers(tags.shape[1], size=len(Y))].astype(np.int8)
    if deficit == ONE:
        return keep_one(Y, rng)
    if deficit == MILD:
        propensity = rng.uniform(0.1, 0.9, Y.shape[1])
        return Y * (rng.random(Y.shape) < propensity)
    if deficit is not None:
        rate, uneven = DEFICITS[deficit]
        return drop_labels(Y, rate, uneven=uneven, random_state=rng)
    if name == "ranked-scenes":
        return ask_people(scenes.rankings("train"), K[name], seed)[0]
    return sample_comparisons(Y, asked(name), random_state=rng)


def asked(name: str) -> int:
    """Comparisons an item."""
    return (K | LATER | UNTOUCHED)[name]


def compare(cells: list[Cell], device: torch.device) -> Iterator[dict[str, object]]:
    """Several methods on the same weak labels."""
    job = cells[0]
    name = job["dataset"]
    if "names" in job:
        train, test, *names = encoded.split(name, encoded.ENCODERS[name], device)
    else:
        train, test = catalogue.split(name, device)
    weak = weak_labels(name, train.Y, job["seed"], job.get("deficit"))
    contest = Contest(train, test, weak, job["seed"], device, *names if job.get("names") else ())
    return (contest.row(cell["method"]) for cell in cells)


def leads(rows: pd.DataFrame, metric: str, rivals: Iterable[str]) -> pd.DataFrame:
    """For each data set: the best of those rivals, and the default's lead over it.

    The ``margin`` is half of Student's 95% interval, paired by seed. The ``verdict`` is a win or a
    loss only if that interval excludes 0.
    """
    sign = -1 if metric.endswith("loss") else 1
    found = {}
    for name, part in rows.groupby("dataset", sort=False):
        runs = sign * part.pivot_table(metric, "seed", "method")
        best = runs.filter(list(rivals)).mean().idxmax()
        gaps = (runs["auto"] - runs[best]).dropna()
        lead = gaps.mean()
        margin = scipy.stats.t.ppf(0.975, len(gaps) - 1) * gaps.sem()
        verdict = "win" if lead > margin else "loss" if lead < -margin else "draw"
        found[name] = best, lead, margin, verdict
    return pd.DataFrame.from_dict(found, "index", columns=["rival", "lead", "margin", "verdict"])


def _affordable(cell: Cell) -> bool:
    """Runs that cost much, or that would nearly repeat another, are left out."""
    name = cell["dataset"]
    method = cell["method"]
    deficit = cell.get("deficit")
    if cell["seed"] in range(3 if deficit in (ONE, "real") else SEEDS.get(name, 5), 5):
        return False
    if (deficit == "real") != (name in ("coco-captions", "docred")):
        return False
    if deficit and method in _PU.split() and method not in ENTRANTS[deficit].split():
        return False
    if method == "auto/full-labels" or deficit == "none" or name == "docred":
        return not cell["seed"]
    if method == "balanced":  # It cannot take the names.
        return not cell.get("names")
    if method == "auto/linear":  # Sparse features get no kernel.
        return name in K and name not in ("enron", "bibtex", "delicious")
    if method == "u-ccmn":  # Its cost grows with the square of the labels.
        return asked(name) <= 16 and name in K
    if method in ("converged/u-pro", "converged/sigmoid") and name not in K:
        return False
    if name == "delicious":  # It has 983 labels.
        cheap = "auto", "baseline", "balanced", "frequency"
        return method in cheap if deficit else not method.startswith("converged/")
    return True


def _experiment(summary: str, datasets: Iterable[str], methods: str, **axes: Any) -> Experiment:
    grid = {"dataset": list(datasets), **axes, "method": methods.split(), "seed": range(5)}
    losses = PU_METHODS if axes else PRO_METHODS
    others = [*losses, "full-labels", "frequency", "auto/full-labels", "auto/linear"]
    others += [f"converged/{loss}" for loss in losses]
    choices = {"method": others, "deficit": list(ENTRANTS)}
    if "names" in axes or not axes:
        choices["dataset"] = list(encoded.ENCODERS if axes else K | LATER | UNTOUCHED)
    extras = ("photos", "text") if "names" in axes else ()
    return Experiment(summary, grid, ("method",), compare, _affordable, False, choices, (), extras)


_PRO = (
    "auto auto/linear auto/logistic u-pro b-pro u-ccmn b-ccmn sigmoid logistic scikit-learn "
    "frequency auto/full-labels converged/u-pro converged/b-pro converged/sigmoid"
)
_PU = " ".join(dict.fromkeys(" ".join(ENTRANTS.values()).split())).replace("auto/full-labels", "")
_DEFICITS = [ONE, MILD, *DEFICITS]

EXPERIMENTS = {
    "leaderboard-pro": _experiment("Learning from comparisons, on nine real data sets", K, _PRO),
    "leaderboard-pu": _experiment("Learning from tags, on the same", K, _PU, deficit=_DEFICITS),
    "untouched-pro": _experiment(
        "Comparisons, on four more, two of which played no part in the default's design",
        LATER | UNTOUCHED,
        _PRO,
    ),
    "untouched-pu": _experiment(
        "Tags, on the same four", LATER | UNTOUCHED, _PU, deficit=_DEFICITS
    ),
    "real-tags": _experiment(
        "Tags that people really left incomplete",
        ["coco-captions", "docred"],
        _BLIND,
        deficit=["real"],
    ),
    "named-tags": _experiment(
        "Tags on the features of an encoder that reads text, with and without the labels' names",
        ["banking", "voc", "coco-subset", "coco-captions"],
        f"auto auto/full-labels {_RIVALS}",
        deficit=[ONE, "real"],
        names=[False, True],
    ),
}
