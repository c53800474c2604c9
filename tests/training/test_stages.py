from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torchvision.models import resnet18

from pro_companion.encoders.backbones import Backbone, extract_features
from pro_companion.training.finetune import FineTuner, Training
from pro_companion.training.stages import _TinyConvolution
from tests import layouts
from tests.training.test_finetune import RECIPE, count_steps, objective


@pytest.fixture
def photos(tmp_path, monkeypatch):
    return layouts.pictures(layouts.folders(tmp_path, monkeypatch), 24)


def chain():
    torch.manual_seed(0)
    late = nn.Conv2d(4, 6, 3, padding=1, bias=False), nn.BatchNorm2d(6), nn.Dropout(0.2)
    return nn.Sequential(
        nn.Conv2d(3, 4, 1), nn.ReLU(), nn.Sequential(*late), nn.AdaptiveAvgPool2d(1)
    )


def tuner(photos, device="cpu"):
    return FineTuner(photos.paths, Backbone(chain(), size=8), device, train_from="2", pooled=2)


def test_the_matrix_product_is_the_convolution():
    torch.manual_seed(0)
    tiny = _TinyConvolution(3, 5, 3, padding=1, bias=False)
    x = torch.randn(4, 3, 2, 2, requires_grad=True)
    outputs = tiny(x), nn.functional.conv2d(x, tiny.weight, padding=1)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.sin().sum(), (x, tiny.weight)) for y in outputs)
    )


@pytest.mark.parametrize(("first", "weights"), [("layer4", 8_393_728), ("layer4.1", 4_720_640)])
def test_a_resnet_that_is_cut_gives_the_whole_ones_features(photos, first, weights):
    torch.manual_seed(0)
    body = resnet18()
    body.fc = nn.Identity()
    backbone = Backbone(body, size=64)  # So the last block sees a map of 2 x 2.
    paths = photos.paths[:3]
    network = FineTuner(paths, backbone, "cpu", train_from=first).network(3)
    whole = network.head(torch.from_numpy(extract_features(paths, backbone, "cpu")))
    np.testing.assert_allclose(network.scores(paths), whole.detach(), atol=1e-4)
    assert sum(weight.numel() for weight in network.encoder.parameters()) == weights


def test_frozen_stages_run_once_and_the_rest_learns(photos, device, monkeypatch):
    tuner(photos, device)
    monkeypatch.setattr("pro_companion.encoders.backbones.decode_all", None)
    network = tuner(photos, device).fit(objective(photos), 3, replace(RECIPE, epochs=15))
    losses = objective(photos)(torch.from_numpy(network.scores(photos.paths)))
    assert losses.mean() < 0.8 * objective(photos)(torch.zeros(24, 3)).mean()


def test_watching_changes_nothing_and_its_notes_survive_an_interruption(photos, monkeypatch):
    def watch(network):
        return {"total": float(network.scores(photos.paths).sum())}

    def fit(**options):
        return tuner(photos).fit(objective(photos), 3, RECIPE, **options)

    def stop():
        raise KeyboardInterrupt

    monkeypatch.setattr("pro_companion.training.finetune.CHECKPOINT_EVERY", 0)
    whole = fit(watch=watch)
    assert len(whole.history) == 4 and whole.history[-1] == watch(fit())
    step = Training.step
    count_steps(monkeypatch, 7, stop)
    with pytest.raises(KeyboardInterrupt):
        fit(watch=watch)
    monkeypatch.setattr(Training, "step", step)
    taken = count_steps(monkeypatch)
    assert fit(watch=watch).history == whole.history and len(taken) == 6


class Skipping(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 3, 1), nn.Conv2d(3, 3, 1)

    def forward(self, x):
        return self.second(self.first(x)) + x


@pytest.mark.parametrize(
    ("network", "options", "message"),
    [
        (chain, {"train_from": "layer4"}, "must be one of 0, 1, 2.0"),
        (chain, {"pooled": 2}, "pooled needs train_from"),
        (chain, {"train_from": "2", "pooled": 0}, "pooled"),
        (Skipping, {"train_from": "second"}, "needs a chain of layers"),
    ],
)
def test_an_impossible_cut_is_refused(photos, network, options, message):
    with pytest.raises(ValueError, match=message):
        FineTuner(photos.paths, Backbone(network(), size=8), "cpu", **options)
