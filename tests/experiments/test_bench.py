"""The benchmarks must compare like with like, and report it rightly. Nothing is timed here."""

import pandas as pd
import pytest
import torch
from torchvision.models import ResNet

from pro_companion import experiments
from pro_companion.__main__ import main
from pro_companion.experiments import bench, results
from pro_companion.experiments.bench import default, papers

gpu = pytest.mark.gpu


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])
def test_the_stack_and_the_plain_loop_reach_the_same_quality(device):
    entered = papers.stacking(torch.device(device), runs=2)
    ours, plain = entered["ours"]()(), entered["plain loop"]()()
    assert ours == pytest.approx(plain, abs=1e-4) and ours < 0.45


def test_ratios_are_taken_within_a_round():
    rows = pd.DataFrame(
        {
            "contestant": ["ours", "slow"] * 3,
            "repeat": [0, 0, 1, 1, 2, 2],
            "seconds": [1, 4, 2, 4, 10, 90],
        }
    ).assign(seed=0, **dict.fromkeys(results.PROVENANCE))
    assert bench.report(rows).loc["slow"].tolist() == [4, 4, 2, 9]


def test_the_command_prints_and_stores_each_round(tmp_path, monkeypatch, capsys):
    def race(device, repeats):
        return bench.race(
            lambda _: {"ours": lambda: 0.25, "other": lambda: lambda: 0.5}, device, repeats
        )

    monkeypatch.setitem(bench.BENCHMARKS, "stack", race)
    assert main(["bench", "stack", "--repeats=2", "--device=cpu", f"--results={tmp_path}"]) == 0
    assert torch.__version__ in capsys.readouterr().out
    assert (
        results.read(tmp_path / "bench" / "stack-cpu.csv")["ranking_loss"].tolist()
        == [0.25, 0.5] * 2
    )
    assert main(["bench", "stak"]) == 1


@pytest.mark.parametrize(("method", "pairs"), [("auto", 2), ("against-all", 0)])
def test_a_scale_problem_has_the_stated_size(method, pairs):
    size = default.Size(60, 40, 9, tags=3, comparisons=pairs, stored=5, method=method, steps=1)
    X, feedback = default._problem(size)
    assert X.shape == (60, 40) and (X.toarray().sum(1) == 5).all()
    assert (feedback.tags().sum(1) == 3).all() and len(feedback.item) == 60 * (3 + pairs)
    assert default.measure(size, "cpu").keys() >= {"seconds", "peak_gb"}


def test_both_ways_of_fine_tuning_do_the_same_work(monkeypatch):
    batches = []

    def cheap_forward(self, images):
        batches.append(images.shape)
        return self.fc(self.conv1(images).mean((2, 3)).repeat(1, 8))

    monkeypatch.setattr(ResNet, "forward", cheap_forward)
    for loop in papers.finetuning(torch.device("cpu")).values():
        batches.clear()
        loop()
        assert batches == 4 * [(16, 3, 56, 56)]


def test_both_ways_of_matching_give_the_same_priors():
    race = papers.priors(torch.device("cpu"), examples=400, labels=8)
    ours = race["ours"]()
    assert ours.shape == (8,) and (ours < 1).any()
    torch.testing.assert_close(ours, race["one fit per label"]())


def test_linear_experiments_are_run_afresh_and_compared_with_the_record(monkeypatch):
    only = {"labels": 2, "seed": 0, "deficit": 0.4, "method": ["baseline", "method-3"]}
    monkeypatch.setitem(experiments.EXPERIMENTS, "pu-a", experiments.find("pu-a").only(**only))
    monkeypatch.setattr(experiments, "LINEAR", ["pu-a"])
    (row,) = papers.linear(torch.device("cpu"))
    assert (row["contestant"], row["runs"]) == ("pu-a", 2) and row["gap"] < 0.002


def test_choosing_questions_is_measured_beside_scoring():
    rows = list(default.questions(torch.device("cpu"), 1, items=600))
    assert [row["contestant"] for row in rows] == ["ours", "scoring every item"]
    assert rows[1]["added_gb"] >= 600 * 1000 * 4 / 1e9
