"""An emulated CUDA GPU that computes on the CPU. See :doc:`/book/contributing`.

As on CUDA, mixing devices raises, and so does ``.numpy()``, and so does a captured step that waits
for the device or touches host memory. It proves nothing about speed, memory, rounding or races.
"""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest import mock

import torch
from torch.utils._device import _device_constructors

from pro_companion.experiments.gpu.command import EMULATED

from .functions import Functions
from .graphs import Graph
from .operators import Operators
from .state import State, paused, state

__all__ = ["emulated_gpu", "paused"]

MEMORY = 2**33  # What it claims to have, in bytes. Nothing is counted against it.
ARCHITECTURES = ["sm_75", "sm_80", "sm_90"]  # The cards that it claims to have kernels for.


def _answer(value: object) -> Callable[..., object]:
    return lambda *arguments, **options: value


def _cuda(capability: tuple[int, int]) -> dict[str, object]:
    """Stand-ins for the functions of ``torch.cuda``."""
    stream = SimpleNamespace(wait_stream=_answer(None), synchronize=_answer(None))
    answers = {
        "is_available": True,
        "is_bf16_supported": capability >= (8, 0),
        "device_count": 1,
        "current_device": 0,
        "get_device_name": EMULATED,
        "get_device_capability": capability,
        "get_arch_list": ARCHITECTURES,
        "mem_get_info": (MEMORY, MEMORY),
        "get_rng_state": None,
        "set_rng_state": None,
        "current_stream": stream,
        "stream": nullcontext(),
        "device": nullcontext(),
    }
    return {name: _answer(value) for name, value in answers.items()} | {
        "Stream": type("Stream", (), {"__new__": _answer(stream)}),  # Annotations need a class.
        "CUDAGraph": Graph,
        "graph": Graph.capture,
        "synchronize": lambda device=None: state.refuse_in_capture("synchronize"),
        "is_current_stream_capturing": lambda: state.capture is not None,
    }


@contextmanager
def emulated_gpu(capability: tuple[int, int] = (8, 0)) -> Iterator[State]:
    """Inside, this thread sees one GPU. What is yielded counts the work done on it.

    Parameters
    ----------
    capability
        The compute capability that it claims: ``(7, 5)`` is a T4's, which lacks bf16.
    """
    importlib.import_module("torch._dynamo")  # Imported later, it would look for a driver.
    _device_constructors()  # Cached while torch.empty is still the real one.
    empty = torch.empty
    group_by_device = torch._C._group_tensors_by_device_and_dtype  # As optimisers do.
    autocast = torch.autocast.__init__

    def autocast_on_cpu(self: torch.autocast, device_type: str, *rest, **options) -> None:
        autocast(self, "cpu", *rest, **options)

    def by_claimed_device(*arguments: object) -> dict:
        groups = group_by_device(*arguments).items()
        return {(group[0][0][0].device, dtype): group for (_, dtype), group in groups}

    state.operators = 0
    state.replays = 0
    with (
        mock.patch.multiple(torch.cuda, **_cuda(capability)),
        mock.patch("torch.accelerator.current_accelerator", _answer(None)),
        mock.patch("torch.empty", lambda *size, pin_memory=False, **rest: empty(*size, **rest)),
        mock.patch.object(torch.autocast, "__init__", autocast_on_cpu),
        mock.patch("torch._C._group_tensors_by_device_and_dtype", by_claimed_device),
        Functions(),
        Operators(),
    ):
        yield state
