"""The feature cache and the checkpoints that release 613693c wrote, kept in ``version-1``.

That release made them from this file's inputs. Each checkpoint is from a run stopped in epoch 3
of 4, and ``scores.npz`` holds what the same runs gave when left to finish.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from pro_companion.encoders import backbones
from pro_companion.methods import PRO_METHODS, build
from pro_companion.objective import Supervision
from pro_companion.training.finetune import FineTuner, Recipe, Training

STORED = Path(__file__).parent / "version-1"
RECIPE = Recipe(epochs=4, lr=0.05, batch_size=4)  # Two steps an epoch.
METHODS = ["u-pro", "b-ccmn", "method-3", "full-labels"]


def write_pictures(folder):
    """Eight uncompressed pictures, so that their bytes depend on no library."""
    paths = [folder / f"{i}.ppm" for i in range(8)]
    for i, path in enumerate(paths):
        path.write_bytes(b"P6 8 8 255\n" + bytes((i + 1) * k * k % 251 for k in range(192)))
    return paths


def headless(name, pretrained):
    body = nn.Sequential(nn.Conv2d(3, 2, 1), nn.AdaptiveMaxPool2d(1))
    nn.utils.vector_to_parameters(torch.linspace(-1, 1, 8), body.parameters())
    return body, 7, backbones.IMAGENET


def fit(paths, method):
    truth = torch.tensor([[i >> j & 1 for j in range(3)] for i in range(8)]).bool()
    pairs = torch.tensor([[[i % 3, (i + 1) % 3], [(i + 1) % 2, i % 2]] for i in range(8)])
    labels = pairs if method in PRO_METHODS else truth
    objective = build(method, Supervision(labels, 3, truth.double().mean(0), truth))
    return FineTuner(paths, "tiny", "cpu").fit(objective, 3, RECIPE).scores(paths)


@pytest.fixture
def paths(tmp_path, monkeypatch):
    monkeypatch.setenv("PRO_COMPANION_CACHE", str(shutil.copytree(STORED, tmp_path / "cache")))
    return write_pictures(tmp_path)


def test_cached_features_are_read_without_the_network(paths):
    X = backbones.extract_features(paths, "tiny", "cpu")  # There is no such network to load.
    (file,) = STORED.glob("features-v1/*/*.npz")
    assert X.shape == (8, 2)
    np.testing.assert_array_equal(X, np.load(file)["features"])


@pytest.mark.parametrize("method", METHODS)
def test_a_checkpoint_resumes_to_that_releases_scores(paths, monkeypatch, method):
    monkeypatch.setattr(backbones, "_headless", headless)
    taken = []
    step = Training.step
    monkeypatch.setattr(Training, "step", lambda *given: taken.append(step(*given)))
    scores = fit(paths, method)
    assert len(taken) == 4
    np.testing.assert_allclose(scores, np.load(STORED / "scores.npz")[method], atol=1e-4)
