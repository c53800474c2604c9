import numpy as np
import pytest
import torch

import pro_companion as pc
from pro_companion._support.devices import network_device, pick_device
from pro_companion.encoders import backbones
from tests import layouts
from tests.emulation import emulated_gpu

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120"]


@pytest.fixture
def photo(tmp_path, monkeypatch):
    layouts.folders(tmp_path, monkeypatch)
    return layouts.pictures(tmp_path, 1).paths[0]


@pytest.mark.parametrize(
    ("card", "built"),
    [
        ((7, 5), CUDA_13),
        ((8, 9), CUDA_13),
        ((9, 0), CUDA_13),
        ((12, 1), CUDA_13),
        ((12, 0), ["sm_90", "compute_90"]),
        ((9, 4), ["gfx90a", "gfx942"]),
    ],
)
def test_a_card_with_kernels_is_the_default(card, built, emulated, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "get_device_capability", lambda device: card)
        patch.setattr(torch.cuda, "get_arch_list", lambda: built)
        assert pick_device() == pick_device("cuda") == torch.device("cuda")


@pytest.mark.parametrize("card", [(6, 0), (7, 0), (12, 0)])
def test_a_card_without_kernels_leaves_the_fit_to_the_cpu(card):
    with emulated_gpu(card) as gpu:
        with pytest.warns(UserWarning, match=f"Using the CPU.*no kernels.* {card[0]}.0"):
            model = pc.PURanker("against-all", max_iter=2, l2=1.0).fit(np.eye(2), np.eye(2))
        assert model.decision_function(np.eye(2)).shape == (2, 2)
        assert gpu.operators == 0
        with pytest.raises(ValueError, match="no kernels"):
            pick_device("cuda")


@pytest.mark.parametrize("name", ["mps:1", "xpu", "gpu", "cuda:99", 1.5])
def test_other_devices_are_refused_by_name(name):
    with pytest.raises(ValueError, match=f"device.*{name}"):
        pick_device(name)


def test_with_apples_gpu_networks_run_there_and_fits_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert network_device("mps").type == "mps" and pick_device("mps").type == "cpu"
    model = pc.PURanker("against-all", max_iter=2, l2=1.0, device="mps").fit(np.eye(2), np.eye(2))
    assert model.decision_function(np.eye(2)).shape == (2, 2)


class Witness(torch.nn.Module):
    """Gives 1 for each of TF32 and autocast that is on."""

    def forward(self, images):
        flags = torch.backends.cudnn.conv.fp32_precision == "tf32", torch.is_autocast_enabled("cpu")
        return torch.tensor([flags] * len(images)).float()


def test_features_are_extracted_in_float32_whatever_the_caller_has_set(photo):
    with torch.autocast("cpu"):
        assert Witness()([0]).tolist() == [[1, 1]]
        assert pc.extract_features([photo], Witness(), "cpu").tolist() == [[0, 0]]
        assert Witness()([0]).tolist() == [[1, 1]]
    assert torch.backends.cudnn.allow_tf32


def test_apples_gpu_reads_the_photographs(photo, monkeypatch):
    def read(self, paths, device, batch_size):
        devices.append(device.type)
        return np.eye(len(paths), 2)

    devices = []
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(backbones.Encoder, "read", read)
    layouts.small_backbones(monkeypatch)
    paths = layouts.pictures(photo.parent, 4).paths
    model = pc.LabelRanker(encoder="resnet18", device="mps")
    model.fit(paths[:3], pc.Feedback.from_answers(np.eye(3))).predict(paths[3:])
    pc.extract_features(paths, Witness(), "mps")
    assert devices == ["mps"] * 3
