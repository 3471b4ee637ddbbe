"""Breaks a fit's time on the card down by the kernels of `kernels/`."""

from collections import defaultdict
from collections.abc import Callable
from time import perf_counter
from typing import Any
from unittest.mock import patch

from bench.timing import time_once


def seconds_by_kernel(fit: Callable[[], object]) -> dict[str, float]:
    """Run a fit, and return the seconds in each kernel and in "the rest".

    It waits for the card before and after each kernel, which makes the sum longer than a plain fit.
    """
    import cupy as cp

    from gputree.backends.cuda.launch import Kernel

    seconds: dict[str, float] = defaultdict(float)
    launch = Kernel.launch

    def timed_launch(kernel: Kernel, *arguments: Any, **keywords: Any) -> None:
        stream = cp.cuda.get_current_stream()
        stream.synchronize()
        started = perf_counter()
        launch(kernel, *arguments, **keywords)
        stream.synchronize()
        seconds[kernel.name] += perf_counter() - started

    with patch.object(Kernel, "launch", timed_launch):
        total_seconds, _ = time_once(fit)
    seconds["the rest"] = total_seconds - sum(seconds.values())
    return seconds
