"""Work that is shared among threads is done once, and an error in any of them is heard."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numba import njit

from gputree.backends.numba.crew import Crew, run_shared
from gputree.backends.numba.intrinsics import ordered_add, ordered_load
from gputree.backends.numba.linking import Linker
from gputree.backends.numba.threads import Threads
from tests.conftest import needs_linux


@pytest.fixture
def executor():
    with ThreadPoolExecutor(2) as executor:
        yield executor


@pytest.mark.parametrize("n_threads", [1, 2, 3])
def test_the_spans_of_a_range_have_each_item_once(executor, n_threads):
    random = np.random.default_rng(n_threads)
    for count in [0, 1, 2047, 2048, 2049, *random.integers(1, 300_000, 20).tolist()]:
        spans = []
        Threads(n_threads, executor).over_range(spans.append, count, 10 ** random.uniform(-1, 5))
        spans.sort(key=lambda span: span.start)
        assert [span.start for span in spans] + [count] == [0] + [span.stop for span in spans]


def test_an_error_in_another_threads_span_is_raised(executor):
    both_have_a_span = threading.Barrier(2, timeout=60)
    caller = threading.get_ident()

    def task(span):
        both_have_a_span.wait()
        if threading.get_ident() != caller:
            raise ArithmeticError

    with pytest.raises(ArithmeticError):
        Threads(2, executor).run_spans(task, [slice(0, 1), slice(1, 2)])


@needs_linux
@pytest.mark.slow
def test_an_error_in_a_crews_task_reaches_the_thread_that_waits_for_it(executor):
    this_thread = ctypes.CFUNCTYPE(ctypes.c_int64)(("pthread_self", ctypes.CDLL(None)))

    @njit(nogil=True)
    def task(n_started, leading_thread):
        ordered_add(n_started, 0, 1)
        while ordered_load(n_started, 0) < 2:  # So that each thread has one task.
            pass
        if this_thread() != leading_thread:
            raise ArithmeticError

    @njit(nogil=True)
    def run_both(call):
        run_shared(call, 2)
        return False

    crew = Crew(Threads(2, executor), 2, Linker())
    call = crew.share([partial(task, np.zeros(1, np.int64), this_thread())] * 2)
    with pytest.raises(ArithmeticError):
        crew.lead(partial(run_both, call))
