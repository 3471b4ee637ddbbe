"""Measures how much of a fit on Numba passes outside the stages that threads can share."""

from collections.abc import Callable
from functools import partial
from unittest.mock import patch

from bench.timing import time_once
from gputree.backends.numba.threads import Threads


def share_outside_stages(fit: Callable[[], object], repeats: int = 5) -> float:
    """Return that share of the time. The fit must not have workers that each grow their own trees.

    A stage is its kernels, and the little Python that calls them.
    """
    run_spans = Threads.run_spans
    stage_seconds = 0.0

    def timed_run(*arguments: object) -> None:
        nonlocal stage_seconds
        seconds, _ = time_once(partial(run_spans, *arguments))
        stage_seconds += seconds

    with patch.object(Threads, "run_spans", timed_run):
        total_seconds, _ = time_once(lambda: [fit() for _ in range(repeats)])
    return 1 - stage_seconds / total_seconds
