from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import torch

from pro_companion import experiments
from pro_companion.experiments import encoded, leaderboard
from pro_companion.experiments.bench.default import fitting
from pro_companion.experiments.data import catalogue, generated
from pro_companion.experiments.rivals.per_label import _columns


@pytest.fixture(autouse=True)
def small_scene(monkeypatch):
    rng = np.random.default_rng(0)
    Y = np.eye(4, dtype=np.int8)[rng.integers(4, size=500)]
    parts = generated.split(Y + 0.3 * rng.normal(size=Y.shape), Y, 300)
    monkeypatch.setattr(catalogue, "split", lambda name, device=None: parts)


@pytest.mark.parametrize("kind", ["pro", "pu"])
def test_every_method_learns_and_none_depends_on_its_neighbours(kind):
    only = {"results": None, "dataset": "scene", "seed": 0}
    only |= {"deficit": "one tag"} if kind == "pu" else {}
    losses = experiments.run(f"leaderboard-{kind}", **only).set_index("method")["ranking_loss"]
    assert len(losses) >= 9 and (losses.drop("frequency", errors="ignore") < 0.12).all()
    method = "sigmoid" if kind == "pro" else "method-3/naive"
    alone = experiments.run(f"leaderboard-{kind}", method=method, **only)
    assert alone["ranking_loss"][0] == losses[method]


def test_every_rival_gains_from_the_names(monkeypatch):
    rng = np.random.default_rng(0)
    parts = [replace(part, X=rng.normal(size=part.X.shape)) for part in catalogue.split("scene")]
    named = [*parts, *(part.Y + 0.3 * rng.normal(size=part.Y.shape) for part in parts)]
    monkeypatch.setattr(encoded, "split", lambda *_: named)
    rows = experiments.run("named-tags", results=None, dataset="voc", names=True, seed=0)
    assert len(rows) == 8 and rows["mean_class_ap"].min() > 0.9


def test_wins_and_defeats_become_rows_for_scikit_learn():
    columns = _columns(np.array([[[0, 2], [2, 1]], [[2, 0], [-1, -1]]]), 4)
    listed = [list(zip(rows, won, strict=True)) for rows, won in columns]
    assert listed == [[(0, 1), (1, 0)], [(0, 0)], [(0, 0), (0, 1), (1, 1)], []]


@pytest.mark.parametrize("kind", ["pro", "pu"])
def test_both_contestants_learn(kind):
    contestants = fitting("scene", kind, torch.device("cpu"))
    losses = {name: fit() for name, fit in contestants.items()}
    assert list(losses) == ["ours", "scikit-learn"] and max(losses.values()) < 0.05


def test_a_lead_is_a_win_only_if_its_paired_interval_excludes_0():
    ours = np.array([0.1, 0.5, 0.3])
    gaps = {"win": [0.01, 0.011, 0.012], "draw": [0.01, 0.1, 0.2], "loss": [-0.01, -0.011, -0.012]}
    rows = pd.concat(
        pd.DataFrame({"dataset": name, "method": method, "seed": range(3), "ranking_loss": losses})
        for name, gap in gaps.items()
        for method, losses in {"auto": ours, "good": ours + gap, "bad": ours + 0.4}.items()
    )
    found = leaderboard.leads(rows, "ranking_loss", ["bad", "good", "absent"])
    assert found["verdict"].tolist() == list(gaps) and (found["rival"] == "good").all()
    low, high = scipy.stats.ttest_rel(ours + gaps["draw"], ours).confidence_interval()
    assert found.loc["draw", ["lead", "margin"]].tolist() == pytest.approx(
        [(high + low) / 2, (high - low) / 2]
    )


def test_the_mild_deficit_keeps_a_tenth_to_nine_tenths_of_each_label():
    Y = np.tile([1] * 100 + [0], (4000, 1))
    *kept, absent = leaderboard.weak_labels("", Y, 0, leaderboard.MILD).mean(0)
    assert 0.07 < min(kept) < 0.15 and 0.85 < max(kept) < 0.93 and absent == 0
