"""Choosing the device that computes. See :doc:`/book/running`."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch
from torch.backends import cudnn

from .notices import warn

Device = torch.device | str | None


def _missing_kernels(gpu: torch.device) -> str | None:
    """Why the installed PyTorch cannot run on that card, if it cannot.

    By CUDA's rule, code for ``sm_XY`` runs on a card X.Y or later with the same X, and code for
    ``compute_XY`` on any card from X.Y on. A build for AMD's cards lists neither.
    """
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    card = torch.cuda.get_device_capability(gpu)
    if not built or any(
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in built
    ):
        return None
    return (
        f"PyTorch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(gpu)}, "
        f"of compute capability {card[0]}.{card[1]}. Install a build that has them: "
        "https://pytorch.org/get-started/locally/"
    )


def network_device(device: Device = None) -> torch.device:
    """The device on which a network runs.

    Parameters
    ----------
    device
        ``"cpu"``, ``"cuda"``, ``"cuda:1"`` and so on, or ``"mps"`` for Apple's GPU. By default it
        is a CUDA GPU if PyTorch can use one, and else the CPU.
    """
    if not device:
        if torch.cuda.is_available() and (reason := _missing_kernels(torch.device("cuda"))):
            warn(f"Using the CPU. {reason}")
            return torch.device("cpu")
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"(cpu|cuda|mps|meta)(:\d+)?", str(device)):
        raise ValueError(f"device must be like 'cpu', 'cuda', 'cuda:1' or 'mps', not {device!r}.")
    chosen = torch.device(device)
    count = torch.backends.mps.is_available if chosen.type == "mps" else torch.cuda.device_count
    if chosen.type in ("cuda", "mps") and (chosen.index or 0) >= count():
        raise ValueError(f"device is {device!r}, but PyTorch sees no such GPU. Use 'cpu'.")
    if chosen.type == "cuda" and (reason := _missing_kernels(chosen)):
        raise ValueError(f"device is {device!r}, which cannot be used. {reason}")
    return chosen


def pick_device(device: Device = None) -> torch.device:
    """The device that fits. It is the CPU in place of Apple's GPU, which lacks float64."""
    chosen = network_device(device)
    return torch.device("cpu") if chosen.type == "mps" else chosen


def half_precision(device: torch.device) -> torch.dtype | None:
    """What a card's tensor cores take: bfloat16 from Ampere on, and float16 on a T4 or a V100."""
    generation = torch.cuda.get_device_capability(device)[0] if device.type == "cuda" else 0
    return torch.bfloat16 if generation >= 8 else torch.float16 if generation == 7 else None


@contextmanager
def _setting(owner: object, name: str, value: object) -> Iterator[None]:
    """Set one flag. ``torch.backends.cudnn.flags`` would reset the caller's others."""
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def tuned_convolutions() -> AbstractContextManager[None]:
    """Let cuDNN time its algorithms and keep the fastest, unless it was asked to be repeatable."""
    return _setting(cudnn, "benchmark", cudnn.benchmark or not cudnn.deterministic)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Compute in float32. The caller may be in autocast, and cuDNN rounds to TF32 by default."""
    conv = cudnn.conv  # type: ignore[attr-defined]
    with torch.autocast(device.type, enabled=False), _setting(conv, "fp32_precision", "ieee"):
        yield
