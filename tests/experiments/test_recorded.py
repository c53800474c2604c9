"""The recorded results must be whole, and must be what today's code gives."""

from pathlib import Path

import pytest

from pro_companion import experiments
from pro_companion.experiments import results

FOLDER = Path(__file__).resolve().parents[2] / "book" / "results"
METRICS = ["ranking_loss", "average_precision", "hamming_loss"]
TOLERANCE = 0.002  # Rounding differs between processors, and can tip a choice of step size.


@pytest.mark.parametrize(
    "name", [n for n in experiments.EXPERIMENTS if (FOLDER / f"{n}.csv").exists()]
)
def test_each_run_is_recorded_once_from_a_clean_commit(name):
    experiment, rows = experiments.find(name), results.read(FOLDER / f"{name}.csv", as_text=True)
    keys = [experiment.key(row) for row in rows.to_dict("records")]
    assert len(set(keys)) == len(keys) and set(map(experiment.key, experiment.cells())) <= set(keys)
    assert rows["commit"].str.fullmatch("[0-9a-f]{12}").all()


def test_every_linear_experiment_is_recorded():
    linear = {name for name, e in experiments.EXPERIMENTS.items() if e.linear}
    assert linear <= {path.stem for path in FOLDER.glob("*.csv")}


@pytest.mark.parametrize(("name", "classes"), [("pu-a", 40), ("pu-b", 80)])
def test_a_recorded_synthetic_run_is_reproduced(name, classes):
    only = {"classes": classes, "labels": 2, "features": 100, "seed": 2, "deficit": 0.6}
    fresh = experiments.run(name, results=None, device="cpu", **only).set_index("method")
    stored = experiments.recorded(name).query(" and ".join(f"{k} == {v}" for k, v in only.items()))
    assert len(fresh) == len(stored) >= 5
    assert (fresh[METRICS] - stored.set_index("method")[METRICS]).abs().max().max() < TOLERANCE


def test_all_published_points_are_read():
    columns = [*METRICS, "coverage"]
    counts = [experiments.published(f).filter(columns).count().sum() for f in (1, 2, 3, 4)]
    assert counts == [288, 96, 96, 144]


def test_a_recorded_run_of_the_papers_own_training_is_reproduced():
    only = {"seed": 0, "method": "method-1", "steps": 7200}
    fresh = experiments.run("pu-a-long", results=None, device="cpu", **only)
    stored = experiments.recorded("pu-a-long").merge(fresh[list(only)])
    assert abs(fresh[METRICS] - stored[METRICS]).max(axis=None) < TOLERANCE


def test_the_default_is_as_it_was_when_its_results_were_recorded():
    """On the first small task of the battery with each of three kinds of answer."""
    small = experiments.recorded("battery").query(
        "50 < items < 300 and features in ('dense', 'mixed', 'sparse', 'empty')"
    )
    stored = small.groupby("answers").first().loc[["complete", "one tag", "comparisons"]]
    fresh = experiments.run("battery", results=None, device="cpu", seed=list(stored["seed"]))
    moved = "The default has changed. Record its experiments again."
    assert list(fresh["auto_log_loss"]) == pytest.approx(list(stored["auto_log_loss"]), 0.02), moved
