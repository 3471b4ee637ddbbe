"""Shares a stage's work among threads.

Numba's own `prange` aborts the process after a fork or under concurrent fits, so each fit has
plain threads of its own.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context

import numpy as np

from gputree.backends.ranges import spans

#: Does the work of a span of items.
Task = Callable[[slice], None]

#: Costs are rough nanoseconds. Waking a thread for less than this is a loss.
_MIN_TASK_COST = 1.5e5
#: More than this in one call would keep Ctrl-C waiting.
_MAX_TASK_COST = 3e7
#: With several tasks for each thread, a misjudged one does not leave the others idle for long.
_TASKS_PER_THREAD = 4
#: Items of equal cost are shared out in blocks of this many, which keeps the list of costs short.
_BLOCK_SIZE = 2048


class Threads:
    """The calling thread, and the `count - 1` others of `executor`."""

    def __init__(self, count: int, executor: ThreadPoolExecutor) -> None:
        self.count = count
        self._executor = executor

    def calling_thread_only(self) -> "Threads":
        return Threads(1, self._executor)

    def start(self, work: Callable[[], None]) -> Future[None]:
        """Have one of the other threads do `work`."""
        return self._executor.submit(copy_context().run, work)

    def run(self, task: Task, costs: np.ndarray) -> None:
        """Call `task` on spans that cover all items, whose `costs` are in rough nanoseconds."""
        self.run_spans(task, list(spans(costs, self._task_cost(costs))))

    def run_spans(self, task: Task, all_spans: list[slice]) -> None:
        """Call `task` on each span, on whichever thread is free."""
        waiting = all_spans[::-1]

        def work() -> None:
            try:
                while True:
                    try:
                        span = waiting.pop()
                    except IndexError:
                        return
                    task(span)
            finally:
                waiting.clear()  # After an error or Ctrl-C, the other threads stop too.

        n_others = min(self.count, len(waiting)) - 1
        others = [self.start(work) for _ in range(n_others)]
        work()
        for other in others:
            other.result()

    def over_range(self, task: Task, count: int, cost: float) -> None:
        """As `run`, for `count` items of one cost."""

        def run_blocks(blocks: slice) -> None:
            task(slice(blocks.start * _BLOCK_SIZE, min(blocks.stop * _BLOCK_SIZE, count)))

        n_blocks = -(-count // _BLOCK_SIZE)
        self.run(run_blocks, np.full(n_blocks, cost * _BLOCK_SIZE))

    def _task_cost(self, costs: np.ndarray) -> float:
        """Return what one call of a task may cost."""
        if self.count == 1:
            return _MAX_TASK_COST
        even_share = costs.sum() / (_TASKS_PER_THREAD * self.count)
        return min(max(even_share, _MIN_TASK_COST), _MAX_TASK_COST)
