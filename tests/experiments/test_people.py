import itertools

import numpy as np
import pytest
import torch

from pro_companion import experiments
from pro_companion.datasets.base import Dataset
from pro_companion.experiments import budget, people
from pro_companion.experiments.data import catalogue, scenes

Q = len(scenes.LABELS)


def simulated_places(n, seed, habit=0.0):
    """Five simulated rankers. With a habit they tend to put later labels first."""
    rng = np.random.default_rng(seed)
    present = rng.random((n, 1, Q)) < np.linspace(0.55, 0.15, Q)
    relevant = present ^ (rng.random((n, 5, Q)) < 0.05)
    keys = np.where(relevant, rng.random((n, 5, Q)) - habit * np.arange(Q), np.inf)
    return np.where(relevant, keys.argsort().argsort(), Q)


@pytest.fixture
def install(monkeypatch):
    def install(habit):
        places = {s: simulated_places(400, i, habit) for i, s in enumerate(("train", "test"))}
        Y = {s: ((p < Q).mean(1) >= 0.5).astype(np.int8) for s, p in places.items()}
        noise = np.random.default_rng(2).normal(0, 0.3, (400, Q))
        parts = tuple(Dataset(y + noise, y, scenes.LABELS) for y in Y.values())
        monkeypatch.setattr(scenes, "rankings", places.get)
        monkeypatch.setattr(scenes, "photos", lambda s: Dataset(None, Y[s], scenes.LABELS))
        monkeypatch.setattr(catalogue, "split", lambda name, device: parts)
        return places["train"], Y["train"]

    return install


def run(name, **only):
    return experiments.run(name, results=None, device=torch.device("cpu"), **only)


def test_the_first_named_label_is_a_random_persons_top_one():
    places = np.tile([[0, 1, 3], [1, 0, 3], [0, 3, 3], [3, 3, 3]], (20_000, 1, 1))
    tags = budget.first_named(places, np.random.default_rng(0))
    assert tags.sum(1).max() == 1 and tags.mean(0) == pytest.approx([0.5, 0.25, 0], abs=0.01)


def test_a_simulated_annotator_names_each_relevant_label_equally_often():
    places = budget.training_places("yeast", np.tile([1, 0, 1, 1], (20_000, 1)))
    tags = budget.first_named(places, np.random.default_rng(0))
    assert tags.mean(0) == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3], abs=0.01)


def test_people_who_copy_each_other_do_not_narrow_an_interval():
    events = np.random.default_rng(0).random((200, 1)) < 0.3
    one = people.share(events, np.ones((200, 1), bool))
    assert people.share(events.repeat(10, 1), np.ones((200, 10), bool)) == pytest.approx(one)
    half = 1.972 * events.std(ddof=1) / 200**0.5
    assert list(one.values()) == pytest.approx(events.mean() + np.array([0, -half, half]), 1e-3)


def test_a_pairs_row_is_what_a_plain_loop_counts(install):
    places, _ = install(habit=0.1)
    row, j, k = run("people-pairs", pair="sky/snow").iloc[0], 1, 3
    first, likelier, alone, neither = [], [], [0, 0], 0
    for photo, person in itertools.product(places, range(5)):
        a, b = photo[person, [j, k]]
        if a < Q and b < Q:
            others = (np.delete(photo, person, 0) < Q).sum(0)
            first.append(a < b)
            likelier.append(0.5 if others[j] == others[k] else others[j] > others[k])
        elif a == b:
            neither += 1
        else:
            alone[int(b < Q)] += 1
    expected = len(first), np.mean(first), np.mean(likelier), alone[0] / sum(alone), neither / 2000
    columns = ["cases", "observed", "likelier", "proportional", "neither"]
    assert row[columns].tolist() == pytest.approx(expected, abs=1e-3)


def test_the_rules_tell_a_coin_from_a_habit(install):
    install(habit=0)
    coin = run("people-rules").set_index("rule")
    assert (coin["observed"] - 0.5).abs().max() < 0.04
    install(habit=0.2)
    rows = run("people-rules").set_index("rule")
    assert rows.loc["habit", "observed"] == pytest.approx(rows.loc["habit", "predicted"], abs=0.02)
    assert rows.loc["proportional", "observed_high"] < 0.5 < rows.loc["proportional", "predicted"]


def test_both_sources_of_comparisons_teach(install):
    install(habit=0.1)
    rows = run("people-comparisons", method="auto", seed=0)
    assert rows["ranking_loss"].nunique() == 2 and rows["ranking_loss"].max() < 0.2
