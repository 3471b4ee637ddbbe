"""The stages that a walk calls on large nodes, and that several threads may share."""

from collections.abc import Callable
from typing import NamedTuple

from gputree.backends.numba.gather import gather_call
from gputree.backends.numba.histogram import histogram_call
from gputree.backends.numba.linking import KernelCall
from gputree.backends.numba.partition import partition_call
from gputree.backends.numba.scan_rows import scan_rows_call
from gputree.backends.numba.summarise import summarise_call
from gputree.backends.numba.thin_candidates import thin_candidates_call


class StageCalls(NamedTuple):
    """Functions that prepare a stage's call. By default, the walk's own thread does all the work.

    Those of `shared_calls.py` take the same arguments, for one node at a time.
    """

    summarise: Callable[..., KernelCall] = summarise_call
    histogram: Callable[..., KernelCall] = histogram_call
    partition: Callable[..., KernelCall] = partition_call
    gather: Callable[..., KernelCall] = gather_call
    thin_candidates: Callable[..., KernelCall] = thin_candidates_call
    scan_rows: Callable[..., KernelCall] = scan_rows_call
    #: The pairs that `scan_rows` takes in one call. All improve the same cut.
    n_scanned_pairs: int = 1
