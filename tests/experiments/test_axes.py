"""A misspelt name or an impossible value is refused before any work."""

from dataclasses import replace

import pytest

from pro_companion import experiments
from pro_companion.experiments import grids
from pro_companion.experiments.data import generated
from pro_companion.experiments.grids import Experiment


@pytest.fixture(autouse=True)
def no_work(monkeypatch):
    def train(cells, device):
        pytest.fail("Work began.")

    for name, experiment in experiments.EXPERIMENTS.items():
        monkeypatch.setitem(experiments.EXPERIMENTS, name, replace(experiment, train=train))


@pytest.mark.parametrize("name", experiments.EXPERIMENTS)
def test_every_axis_refuses_nonsense_and_takes_its_own_values(name):
    experiment = experiments.find(name)
    assert grids.narrow(experiment, **experiment.grid).cells() == experiment.cells()
    for axis, (first, *_) in experiment.grid.items():
        for wrong in ["no_such"] if isinstance(first, str) else ["no_such", -1, "nan", "inf"]:
            with pytest.raises(ValueError, match=f"^{name}: {axis}"):
                experiments.run(name, results=None, **{axis: [first, wrong]})


@pytest.mark.parametrize(
    ("name", "only", "message"),
    [
        ("leaderboard-pro", {"method": "u_pro"}, "one of auto, .*u-pro.*not 'u_pro'"),
        ("leaderboard-pro", {"method": "method-3"}, "method must be"),
        ("leaderboard-pro", {"method": "auto/prior"}, "method must be"),
        ("leaderboard-pu", {"method": "auto/Linear"}, "method must be"),
        ("real-ladder", {"rung": "True"}, "checked, true"),
        ("people-comparisons", {"source": "simulation"}, "people, simulated"),
        ("pu-a", {"method": "method-3/pearsons"}, "method-3/pearson"),
        ("pu-a", {"labels": 0}, "at least 1"),
        ("pu-a", {"classes": 8}, "labels=12 of classes=8"),
        ("pu-a", {"classes": 10**9}, "from 2 to 10000"),
        ("pu-a", {"deficit": 40}, "share below 1"),
        ("pu-a", {"deficit": 0.99}, "at most 0.95"),
        ("pu-a", {"seed": range(10**4)}, "the limit is 1,000,000"),
        ("pu-a", {"seed": []}, "no run"),
        ("glyphs", {"K": [3, 46]}, "10 labels of multi-mnist, .* from 1 to 45"),
        ("glyphs", {"method": "full-labels", "K": 3}, "no run"),
        ("people-comparisons", {"K": 37}, "from 1 to 36"),
        ("budget", {"examples": 2000}, "examples, on yeast"),
        ("budget", {"K": 10}, "9 labels of ranked-scenes, .* from 1 to 9"),
        ("voc-paper", {"dataset": "yeast"}, "dataset must be"),
    ],
)
def test_refusals(name, only, message):
    with pytest.raises(ValueError, match=message):
        experiments.run(name, results=None, **only)


@pytest.mark.parametrize(
    ("name", "only"),
    [
        ("leaderboard-pro", {"method": "u-pro-ramp"}),
        ("leaderboard-pu", {"method": ["any-loss", "frequency"]}),
        ("glyphs-penalty", {"method": "b-pro", "dataset": "digits", "l2": 0}),
        ("pu-b", {"method": "method-1/naive", "deletion": "even", "deficit": 0.99}),
        ("voc-finetuned", {"method": "logistic", "backbone": "resnet50", "dataset": "voc-full"}),
        ("voc", {"penalties": "0 1e-3"}),
        ("people-pairs", {"pair": "sun/sky"}),
        ("budget-spread", {"question": "tag"}),
    ],
)
def test_sound_values_outside_the_recorded_grid_are_taken(name, only):
    assert grids.narrow(experiments.find(name), **only).cells()


def test_false_is_false():
    experiment = Experiment("", {"flag": [True]}, (), print)
    assert experiment.only(flag=["false", True]).grid["flag"] == [False, True]


@pytest.mark.parametrize("labels", [0, -1, 1e-9, 32, float("nan")])
def test_label_counts_that_would_be_redrawn_for_ever(labels):
    with pytest.raises(ValueError, match="classes=8"):
        generated.synthetic(classes=8, labels=labels)
