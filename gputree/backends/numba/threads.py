"""Shares a stage's work among threads.

Numba's own `prange` aborts the process after a fork or under concurrent fits, so each fit has
plain threads of its own.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context

import numpy as np

from gputree.backends.ranges import slices, spans

#: Does the work of a span of items.
Task = Callable[[slice], None]

#: Costs are rough nanoseconds. Waking a thread for less than this is a loss.
_MIN_TASK_COST = 1.5e5
#: More than this in one call would keep Ctrl-C waiting.
_MAX_TASK_COST = 3e7
#: With several tasks for each thread, a misjudged one does not leave the others idle for long.
_TASKS_PER_THREAD = 4
#: Items of equal cost are shared out in blocks of this many, so that a span has whole tiles.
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
        self.run_spans(task, list(spans(costs, self._task_cost(costs.sum()))))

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
            if not other.cancel():  # A thread that has yet to wake would find no span left.
                other.result()

    def over_range(self, task: Task, count: int, cost: float) -> None:
        """As `run`, for `count` items of one cost."""
        blocks_per_task = max(int(self._task_cost(count * cost) / (cost * _BLOCK_SIZE)), 1)
        self.run_spans(task, list(slices(count, blocks_per_task * _BLOCK_SIZE)))

    def _task_cost(self, total_cost: float) -> float:
        """Return what one call of a task may cost."""
        if self.count == 1:
            return _MAX_TASK_COST
        even_share = total_cost / (_TASKS_PER_THREAD * self.count)
        return min(max(even_share, _MIN_TASK_COST), _MAX_TASK_COST)
