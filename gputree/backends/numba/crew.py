"""Lets a kernel share work among threads without a return to Python.

A booster's tree takes a hundred steps one after another, most of them under a millisecond, and
waking a thread through Python takes a tenth of that. So while such a tree grows, the other threads
wait inside a kernel and watch a *mailbox*. The leading thread posts tasks there, and takes them
itself too, so a thread that is late or never comes only costs time.
"""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import Int64s
from gputree.backends.numba.compiler import inline, kernel
from gputree.backends.numba.entries import empty_aligned
from gputree.backends.numba.intrinsics import load, ordered_add, ordered_load, replace_if
from gputree.backends.numba.linking import KernelCall, Linker, run_untyped
from gputree.backends.numba.threads import Threads

# The words of a mailbox. The first three count all tasks so far, each on a cache line of its own.
_N_CLAIMED = 0
_N_DONE = 8
_N_POSTED = 16
_FIRST_TASK = 17  # The number of the latest job's first task,
_TASKS_ADDRESS = 18  # and where its `SharedCall.tasks` lie.
_IS_DISMISSED = 19
_HAS_FAILED = 20
_MAILBOX_WORDS = 24

#: A thread that has looked this often in vain, for about 0.1 ms, offers its core to others.
_PATIENCE = 1 << 17


class SharedCall(NamedTuple):
    """Calls that differ in their arrays, so that they may run at once."""

    mailbox: Int64s
    tasks: Int64s  #: each call, as `Linker.link_untyped` gives it


@inline
def _take_task(mailbox: Int64s) -> bool:
    """Run a task that nobody has claimed. Return False if there is none."""
    number = ordered_load(mailbox, _N_CLAIMED)
    if number >= ordered_load(mailbox, _N_POSTED):
        return False
    # No job is posted before this task is done, so whoever wins it may read the job's words.
    if replace_if(mailbox, _N_CLAIMED, number, number + 1):
        index = number - ordered_load(mailbox, _FIRST_TASK)
        run_untyped(load(ordered_load(mailbox, _TASKS_ADDRESS) + 8 * index, np.int64))
        ordered_add(mailbox, _N_DONE, 1)
    return True


@inline
def run_shared(call: SharedCall, n_tasks: int) -> None:
    """Make the first `n_tasks` calls, and wait for them all. Only the leading thread may."""
    mailbox = call.mailbox
    if n_tasks == 1:
        run_untyped(call.tasks[0])
        return
    mailbox[_FIRST_TASK] = mailbox[_N_POSTED]
    mailbox[_TASKS_ADDRESS] = call.tasks.ctypes.data
    n_posted = ordered_add(mailbox, _N_POSTED, n_tasks) + n_tasks
    while ordered_load(mailbox, _N_DONE) < n_posted:
        if ordered_load(mailbox, _HAS_FAILED):
            raise RuntimeError("Another thread's task has failed.")
        _take_task(mailbox)


@kernel
def _help(mailbox: Int64s) -> bool:
    """Take tasks until none has come for a while. Return whether more may come."""
    n_idle_looks = 0
    while not ordered_load(mailbox, _IS_DISMISSED):
        n_idle_looks = 0 if _take_task(mailbox) else n_idle_looks + 1
        if n_idle_looks > _PATIENCE:
            return True
    return False


class Crew:
    """The leading thread, and `size - 1` others."""

    def __init__(self, threads: Threads, size: int, linker: Linker) -> None:
        self.size = size
        self._threads = threads
        self._linker = linker
        self._mailbox = empty_aligned(_MAILBOX_WORDS, np.int64)
        self._mailbox.fill(0)

    def share(self, calls: Sequence[KernelCall], *, is_needed: bool = True) -> SharedCall:
        """Link calls that may run at once. Those that are not needed must never run."""
        tasks = [self._linker.link_untyped(call) if is_needed else 0 for call in calls]
        return SharedCall(self._mailbox, np.array(tasks, np.int64))

    def lead(self, go_on: Callable[[], bool]) -> None:
        """Call `go_on` until it returns False, while the other threads watch the mailbox."""
        self._mailbox[_IS_DISMISSED] = 1
        _help(self._mailbox)  # Any compiling is done here, where Ctrl-C and the guard are heard.
        self._mailbox[_IS_DISMISSED] = 0
        others = []
        try:
            for _ in range(self.size - 1):
                others.append(self._threads.start(self._help_until_dismissed))
            while go_on():
                pass
        finally:
            self._mailbox[_IS_DISMISSED] = 1
            for other in others:
                if not other.cancel():
                    other.result()

    def _help_until_dismissed(self) -> None:
        try:
            while _help(self._mailbox):
                time.sleep(0)
        except BaseException:
            self._mailbox[_HAS_FAILED] = 1  # Or the leading thread would wait for this one's task.
            raise
