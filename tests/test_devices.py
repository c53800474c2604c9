import numpy as np
import pytest
import torch

import pro_companion as pc
from pro_companion._support.devices import full_precision, network_device, pick_device
from tests.emulation import emulated_gpu

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120"]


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


def test_full_precision_turns_tf32_off_and_leaves_the_rest():
    cudnn = torch.backends.cudnn
    with cudnn.flags(enabled=True, deterministic=True, allow_tf32=True):
        with full_precision():
            assert not cudnn.allow_tf32 and cudnn.deterministic
        assert cudnn.allow_tf32
