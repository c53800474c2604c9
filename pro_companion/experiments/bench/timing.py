"""Timing pieces of work side by side."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

Row = dict[str, object]
Contestants = Mapping[str, Callable[[], Any]]
"""Each may return its ranking loss, or a function that works it out off the clock."""


def timed(work: Callable[[], Any], device: torch.device) -> tuple[Any, Row]:
    """The work's result; and its time by the clock, and by this process's use of the processor."""
    start = time.perf_counter()
    used = time.process_time()
    result = work()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    seconds = time.perf_counter() - start
    return result, {"seconds": seconds, "processor_seconds": time.process_time() - used}


def race(
    enter: Callable[[torch.device], Contestants],
    device: torch.device,
    repeats: int,
    warm: bool = True,
) -> Iterator[Row]:
    """Time each contestant in turn, round after round. Setting them up is not timed.

    An untimed round comes first if ``warm``, and always on a GPU, which loads kernels on first use.
    """
    contestants = enter(device)
    for repeat in range(-1 if warm or device.type == "cuda" else 0, repeats):
        for name, work in contestants.items():
            result, times = timed(work, device)
            result = result() if callable(result) else result
            quality = {"ranking_loss": result} if isinstance(result, float) else {}
            if repeat >= 0:
                yield {"contestant": name, "repeat": repeat, **times, **quality}
