"""Every family of experiments gives on the GPU what it gives on the CPU, on tiny made-up data.

A family is the experiments that share a function to train a job. A new one is run here unasked.
"""

from functools import partial

import numpy as np
import pytest

from pro_companion import experiments
from pro_companion.datasets.base import Dataset
from pro_companion.encoders import pretrained
from pro_companion.experiments import encoded, raters
from pro_companion.experiments.data import (
    brighter,
    captions,
    catalogue,
    generated,
    glyphs,
    scenes,
)
from tests import layouts
from tests.emulation import paused

N = 60
Q = len(scenes.LABELS)
TINY = {"epochs": 5, "steps": 5, "size": 14, "examples": 40, "classes": 10, "batch_size": 2000}
TINY |= {"per_label": 30, "round": 30}
EVERY_VALUE = ("method", "question")  # Axes whose values take different paths through the code.

FAMILIES = {}
for name, experiment in experiments.EXPERIMENTS.items():
    FAMILIES.setdefault((experiment.train, *experiment.grid), name)


@pytest.fixture(autouse=True)
def tiny_data(tmp_path, monkeypatch):
    """Three simulated rankers of nine labels stand in for every table, and drawings for VOC."""
    rng = np.random.default_rng(0)
    places = {}
    parts = {}
    for split in ("train", "test"):
        relevant = (rng.random((N, 1, Q)) < 0.4).repeat(3, axis=1)
        keys = np.where(relevant, rng.random(relevant.shape), np.inf)
        places[split] = np.where(relevant, keys.argsort().argsort(), Q)
        Y = relevant[:, 0].astype(np.int8)
        X = (Y + rng.normal(0, 0.3, Y.shape)).astype(np.float32)
        parts[split] = Dataset(X, Y, scenes.LABELS)
    monkeypatch.setattr(scenes, "rankings", places.get)
    monkeypatch.setattr(scenes, "photos", parts.get)
    monkeypatch.setattr(catalogue, "split", lambda name, device=None: tuple(parts.values()))
    monkeypatch.setattr(generated, "synthetic", partial(generated.synthetic, n=200))
    monkeypatch.setattr(glyphs, "multi_glyphs", lambda name, height: tuple(parts.values()))
    said = (places["train"] < Q) * rng.integers(2, size=(N, 3, Q))
    monkeypatch.setattr(captions, "tags", lambda: said > 0)
    monkeypatch.setattr(brighter, "intensities", lambda split: (said * 1.0, ["rater1", "b", "c"]))
    monkeypatch.setitem(raters.VOTES, "dawid-skene", raters.majority_vote)  # Optional; no tensors.
    named = encoded.Encoded(*parts.values(), parts["train"].X, parts["test"].X)
    monkeypatch.setattr(encoded, "split", lambda name, encoder, device: named)
    monkeypatch.setattr(pretrained, "is_built_in", lambda name: True)
    layouts.write_voc(layouts.folders(tmp_path, monkeypatch), n=10)
    layouts.small_backbones(monkeypatch)


def tiny_grid(experiment):
    first = experiment.cells()[0]
    only = {axis: TINY.get(axis, value) for axis, value in first.items() if axis not in EVERY_VALUE}
    if "method" in first:  # The default is slow here, and test_estimators.py has its variants.
        only["method"] = [m for m in experiment.grid["method"] if not m.startswith("auto/")]
    if "K" in only and 0 in experiment.grid["K"]:
        only["K"] = [0, only["K"]]  # Full labels are run at K = 0.
    if "deficit" in only:
        only["deficit"] = experiment.grid["deficit"][0 if "names" in only else -1]
    return only


@pytest.mark.gpu
@pytest.mark.parametrize("name", FAMILIES.values())
def test_the_gpu_agrees_with_the_cpu(name):
    experiment = experiments.find(name)
    only = tiny_grid(experiment)
    on_gpu = experiments.run(name, results=None, device="cuda", **only)
    assert len(on_gpu) == len(experiment.only(**only).cells())
    assert not on_gpu["device"].str.startswith("CPU").any()
    if "ranking_loss" not in on_gpu:
        return
    assert on_gpu["ranking_loss"].between(0, 1).all()
    if "backbone" not in only:  # A network's dropout and bf16 make another run of it on a GPU.
        with paused():
            on_cpu = experiments.run(name, results=None, device="cpu", **only)
        np.testing.assert_allclose(on_gpu["ranking_loss"], on_cpu["ranking_loss"], atol=0.02)
