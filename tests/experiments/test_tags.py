from itertools import permutations

import numpy as np
import pytest
import torch

from pro_companion import experiments, metrics
from pro_companion.experiments import tags
from pro_companion.experiments.data import generated
from tests import layouts


def test_the_papers_own_protocol_runs_on_small_copies_of_the_layouts(tmp_path, monkeypatch):
    data = layouts.folders(tmp_path, monkeypatch)
    layouts.write_coco(data, n=80)
    layouts.write_nuswide(data, n=80)
    asked = layouts.small_backbones(monkeypatch)
    rows = experiments.run("pu-images-full", results=None, seed=0, deficit=[0, 0.4], batch_size=8)
    assert set(asked) == {"alexnet"} and len(rows) == 2 * (5 * 2 + 2)
    learned = rows.query("method == 'baseline' and deficit == 0").set_index("dataset")
    assert learned.loc["nuswide-full", "ranking_loss"] < 0.15  # Its three labels are the colours.


def test_the_naive_prior_is_off_by_the_deficit_and_the_true_one_is_not():
    only = {"labels": 2, "seed": 0, "deficit": 0.6, "steps": 1}
    rows = experiments.run("pu-a", results=None, method=["method-3", "method-3/naive"], **only)
    assert rows["prior_error"].tolist() == pytest.approx([0, 0.6], abs=0.02)


@pytest.mark.parametrize(("source", "shared"), [("pearson", False), ("pearson-shared", True)])
def test_a_methods_name_places_pearsons_centres(monkeypatch, source, shared):
    asked = []

    def pearson(X, observed, shared_centres=False):
        asked.append(shared_centres)
        return observed.double().mean(0)

    monkeypatch.setattr(tags.priors, "pearson", pearson)
    only = {"classes": 10, "labels": 2, "seed": 0, "deficit": 0.6, "steps": 1}
    experiments.run("pu-a", results=None, method=f"method-3/{source}", **only)
    assert set(asked) == {shared}


def test_seeds_and_deficits_give_the_same_rows_together_as_apart(monkeypatch):
    only = {"classes": 10, "labels": 2, "features": 20, "steps": 1, "method": "method-3/pearson"}
    only |= {"results": None, "device": "cpu"}
    together = experiments.run("pu-a", seed=[0, 1, 2], deficit=[0.2, 0.6], **only)
    together = together.set_index(["seed", "deficit"])
    assert together["ranking_loss"].nunique() == 6
    for seed, deficit in [(1, 0.6), (2, 0.2)]:
        alone = experiments.run("pu-a", seed=seed, deficit=deficit, **only).iloc[0]
        for column in ("ranking_loss", "step_size", "prior_error"):
            assert together.loc[(seed, deficit), column] == pytest.approx(alone[column], abs=1e-4)


SMALL = {"classes": 6, "labels": 2, "features": 10, "seed": 0, "results": None, "device": "cpu"}


def test_a_row_as_printed_does_not_depend_on_the_other_runs_or_on_later_steps():
    columns = ["average_precision", "step_size", "error_term"]
    many = experiments.run("pu-a-sgd", deficit=[0, 0.4], steps=[14400, 7200], **SMALL)
    alone = experiments.run("pu-a-sgd", deficit=0.4, steps=7200, method="method-1", **SMALL)
    same = many.query("deficit == 0.4 and steps == 7200 and method == 'method-1'")
    np.testing.assert_allclose(alone[columns], same[columns], atol=0.002)
    early = many.query("deficit == 0.4").pivot_table("average_precision", "steps", "method")
    assert early["method-1"].nunique() == 2
    np.testing.assert_allclose(early["warm/method-3"], early["method-1"], atol=0.002)


def test_the_fixed_list_ranks_every_example_by_the_true_frequencies():
    train, test = generated.synthetic(classes=6, labels=2, features=10)
    expected = metrics.average_precision(test.Y, np.tile(train.Y.sum(0), (len(test.Y), 1)))
    rows = experiments.run("pu-a", method="frequency", **SMALL)
    assert rows["average_precision"].item() == pytest.approx(expected, abs=1e-6)


def test_margins_are_counted_as_a_loop_counts_them():
    generator = torch.Generator().manual_seed(0)
    f = 2 * torch.randn(30, 5, generator=generator)
    truth = torch.rand(30, 5, generator=generator) < 0.6
    given = truth & (torch.rand(30, 5, generator=generator) < 0.5)
    cells = [(i, j, k) for i in range(30) for j, k in permutations(range(5), 2)]
    trained = np.array([f[i, j] - f[i, k] for i, j, k in cells if given[i, j] and not given[i, k]])
    both = np.array([f[i, j] - f[i, k] for i, j, k in cells if truth[i, j] and truth[i, k]])
    eq_18 = np.maximum(0, 1 - both) + np.maximum(0, 1 + both) - 1
    expected = [np.mean(abs(trained) > 1), np.mean(trained < -1), eq_18.mean() - 1]
    assert list(tags.margins(f, given, truth).values()) == pytest.approx(expected, abs=1e-5)
